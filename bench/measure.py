"""Runs commands and measures them."""

import re
import statistics
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Callable, Sequence, TypeVar

Result = TypeVar("Result")

# Runs under the recorder, and notes the command's own time.
WRAPPER = """
start=$EPOCHREALTIME
"$@" >/dev/null
echo "$start $EPOCHREALTIME" >inner.times
"""


@dataclass
class Run:
    total_seconds: float
    own_seconds: float  # of the recorded command alone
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


def run_under(recorder: Sequence[str], command: Sequence[str]) -> Run:
    """The peak is polled, because the kernel's own figure includes the recorder's children."""
    start = time.perf_counter()
    words = [*recorder, "bash", "-e", "-c", WRAPPER, "bash", *command]
    peak = 0.0
    with subprocess.Popen(words, stderr=subprocess.DEVNULL) as process:
        while process.poll() is None:
            peak = max(peak, peak_of(process.pid))
            time.sleep(0.01)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, words)
    began, ended = map(float, Path("inner.times").read_text().split())
    return Run(time.perf_counter() - start, ended - began, peak)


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
