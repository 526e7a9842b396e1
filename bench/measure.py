"""Runs commands and measures them."""

import os
import re
import statistics
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Callable, Sequence, TypeVar

HERE = Path(__file__).resolve().parent
ROUNDS = int(os.environ.get("ROUNDS", 7))

Result = TypeVar("Result")

# Runs under the recorder, and notes the command's own elapsed and CPU time.
WRAPPER = """
TIMEFORMAT='%R %U %S'
{ time "$@" >/dev/null; } 2>"$0"
"""


@dataclass
class Run:
    seconds: float  # of the recorded command alone
    cpu_seconds: float
    peak_megabytes: float  # resident, of the recorder alone


def output(*command: str) -> str:
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def seconds(script: str) -> float:
    start = time.perf_counter()
    output("bash", "-e", "-o", "pipefail", "-c", script)
    return time.perf_counter() - start


def peak_of(pid: int) -> float:
    found = re.search(r"VmHWM:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())
    return int(found[1]) * 1024 / 1e6 if found else 0.0


def run_at_once(recorders: Sequence[Sequence[str]], command: Sequence[str]) -> list[Run]:
    """Runs a copy of the command under each recorder.

    The peak is polled, because the kernel's own figure includes the recorder's children.
    """
    notes = [f"times.{index}" for index in range(len(recorders))]
    processes = [
        subprocess.Popen([*recorder, "bash", "-ec", WRAPPER, note, *command])
        for recorder, note in zip(recorders, notes)
    ]
    peaks = [0.0] * len(processes)
    while any([process.poll() is None for process in processes]):
        peaks = [
            max(peak, peak_of(process.pid) if process.returncode is None else 0)
            for peak, process in zip(peaks, processes)
        ]
        time.sleep(0.01)
    runs = []
    for process, note, peak in zip(processes, notes, peaks):
        if process.returncode:
            raise subprocess.CalledProcessError(process.returncode, process.args)
        elapsed, user, system = map(float, Path(note).read_text().split())
        runs.append(Run(elapsed, user + system, peak))
    return runs


def run_under(recorder: Sequence[str], command: Sequence[str]) -> Run:
    return run_at_once([recorder], command)[0]


def interleaved(rounds: int, *trials: Callable[[], Result]) -> list[list[Result]]:
    """Takes turns, in rotating order, so that drift in the machine's speed hits all alike."""
    results: list[list[Result]] = [[] for _ in trials]
    for turn in range(rounds):
        for step in range(len(trials)):
            index = (turn + step) % len(trials)
            results[index].append(trials[index]())
    return results


def median_with_error(values: Sequence[float]) -> str:
    """The median and its standard error, from the quartiles so that one stall does not count."""
    low, middle, high = statistics.quantiles(values)
    return f"{middle:+.1f} ± {0.93 * (high - low) / len(values) ** 0.5:.1f}"


def share(folded: str, pattern: str) -> float:
    lines = [line.rsplit(" ", 1) for line in folded.splitlines()]
    matching = sum(int(count) for stack, count in lines if re.search(pattern, stack + ";"))
    return 100 * matching / sum(int(count) for _, count in lines)


def whole(folded: str) -> float:
    return 100 - share(folded, r";\[cut\];")
