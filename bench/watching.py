"""What `sonde watch` costs, beside perf's own flight recorder; and whether that stays flat."""

import os
import subprocess
import time
from contextlib import contextmanager
from typing import Iterator

from measure import EXAMPLES, HERE, build, cpu_seconds, peak_of

SETTLING_SECONDS = 10
MEASURED_SECONDS = 60
PROCESSES = 50_000


@contextmanager
def running(*command: str) -> Iterator[subprocess.Popen[str]]:
    pipe = subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=pipe, text=True) as process:
        try:
            yield process
        finally:
            process.terminate()


def steady_cost(sonde: str, name: str, *command: str) -> None:
    """The three watch one process at the same time."""
    perf = "perf record -q -e cpu-clock -F 19 --call-graph dwarf --overwrite -o ring.data -p"
    fleet = ["-o", "fleet", "--listen", "0", "--push", "http://127.0.0.1:1"]
    with running(*command) as target:
        watch = [sonde, "watch", "-p", str(target.pid), "--on-process", "500"]
        with (
            running(*watch) as plain,
            running(*watch, *fleet) as pushing,
            running(*perf.split(), str(target.pid)) as theirs,
        ):
            watchers = {"sonde": plain.pid, "serving and pushing": pushing.pid, "perf": theirs.pid}
            time.sleep(SETTLING_SECONDS)
            before = {label: cpu_seconds(pid) for label, pid in watchers.items()}
            time.sleep(MEASURED_SECONDS)
            for label, pid in watchers.items():
                share = 100 * (cpu_seconds(pid) - before[label]) / MEASURED_SECONDS
                print(f"{name}, {label}: {share:.2f}% of a core, {peak_of(pid):.0f} MB")


def churn(sonde: str) -> None:
    """At this rate nearly every child is sampled, which at 19 Hz none would be."""
    with running("./spiker") as target:
        assert target.stdin and target.stdout
        options = ["-F", "4000", "--before", "0", "--on-process", "500,1s"]
        with running(sonde, "watch", "-p", str(target.pid), *options) as watch:
            time.sleep(1)
            for done in range(PROCESSES // 5, PROCESSES + 1, PROCESSES // 5):
                print(f"breed {PROCESSES // 5}", file=target.stdin, flush=True)
                target.stdout.readline()
                target.stdout.readline()
                descriptors = len(os.listdir(f"/proc/{watch.pid}/fd"))
                print(f"{done} processes: {peak_of(watch.pid, 'VmRSS'):.1f} MB, {descriptors} open")


def watching(sonde: str) -> None:
    build(HERE.parent / "tests/programs/spiker.c", "-g")
    build(EXAMPLES / "split.c")
    steady_cost(sonde, "split", "./split", "1000000")
    churn(sonde)
