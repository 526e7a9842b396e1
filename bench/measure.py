"""Runs commands and measures them."""

import os
import re
import statistics
import subprocess
import time
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Callable, Iterator, Sequence, TypeVar

HERE = Path(__file__).resolve().parent
EXAMPLES = HERE.parent / "examples"
ROUNDS = int(os.environ.get("ROUNDS", 7))

PERF = ["perf", "record", "-q", "-e", "cpu-clock", "-F", "999", "-o", "perf.data"]
# For perf and bpftrace. The mount ends with the namespace.
WITH_TRACEFS = [
    "unshare",
    "-m",
    "sh",
    "-c",
    'mount -t tracefs none /sys/kernel/tracing; exec "$@"',
    "-",
]

Result = TypeVar("Result")

# Runs under the recorder, and writes down the command's own elapsed and CPU time.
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


@contextmanager
def own_cgroup() -> Iterator[None]:
    """As any service or login has under systemd. Sonde then tracks its target by CPU."""
    mount = output("findmnt", "-nfo", "TARGET", "-t", "cgroup2").strip()
    home = Path(mount + Path("/proc/self/cgroup").read_text().split("0::")[1].strip())
    made = home / f"sonde-bench-{os.getpid()}"
    made.mkdir()
    (made / "cgroup.procs").write_text(str(os.getpid()))
    try:
        yield
    finally:
        for pid in (made / "cgroup.procs").read_text().split():
            (home / "cgroup.procs").write_text(pid)
        made.rmdir()


def seconds(script: str) -> float:
    start = time.perf_counter()
    output("bash", "-e", "-o", "pipefail", "-c", script)
    return time.perf_counter() - start


def build(source: Path, *flags: str) -> None:
    output("gcc", "-O2", str(source), "-o", source.stem, *flags)


def build_traced(sonde: str, source: Path, *flags: str) -> None:
    library, headers = Path(sonde).parent / "lib", HERE.parent / "include"
    finding = [f"-I{headers}", f"-I{headers}/sonde-lttng", f"-L{library}", f"-Wl,-rpath,{library}"]
    build(source, "-pthread", *flags, *finding, "-lsonde-trace")


def flamegraph_scripts() -> str | None:
    scripts = os.environ.get("FLAMEGRAPH_DIR")
    if not scripts:
        print("skipped: set FLAMEGRAPH_DIR to a checkout of the FlameGraph scripts")
    return scripts


def cost_of(command: str) -> tuple[float, float]:
    """Its seconds and its peak megabytes."""
    start = time.perf_counter()
    output("sh", "-c", f"exec /usr/bin/time -f %M -o peak {command} >/dev/null")
    return time.perf_counter() - start, int(Path("peak").read_text()) * 1024 / 1e6


def cpu_seconds(pid: int) -> float:
    tasks = Path(f"/proc/{pid}/task").glob("*/schedstat")
    return sum(int(task.read_text().split()[0]) for task in tasks) / 1e9


def peak_of(pid: int, key: str = "VmHWM") -> float:
    found = re.search(rf"{key}:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())
    return int(found[1]) * 1024 / 1e6 if found else 0.0


def run_under(recorder: Sequence[str], command: Sequence[str]) -> Run:
    """The peak is polled, because the kernel's own figure includes the recorder's children."""
    process = subprocess.Popen([*recorder, "bash", "-ec", WRAPPER, "times", *command])
    peak = 0.0
    while process.poll() is None:
        peak = max(peak, peak_of(process.pid))
        time.sleep(0.01)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, process.args)
    elapsed, user, system = map(float, Path("times").read_text().split())
    return Run(elapsed, user + system, peak)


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
