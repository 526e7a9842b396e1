"""What a clock on each CPU costs: a deep target, a bystander, and the drain on a large machine."""

import os
import subprocess
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from statistics import median
from typing import Sequence

from measure import HERE, PERF, ROUNDS, build, interleaved, median_with_error, output
from table import add_row

FIRST_CPU, *_, LAST_CPU = map(str, sorted(os.sched_getaffinity(0)) * 2)
APART = ["taskset", "-c", FIRST_CPU]
SHARED = ["taskset", "-c", LAST_CPU]
# A gap between two readings of the clock that is longer than this was an interruption.
PAUSES = """
import time
last = start = time.perf_counter_ns()
lost = 0
while last < start + 2e9:
    now = time.perf_counter_ns()
    if 1000 < now - last < 100000:
        lost += now - last
    last = now
print(100 * lost / (last - start))
"""


def depth(sonde: str) -> None:
    build(HERE / "worker.c")
    recorders = [[*APART, sonde, "record", "-q"], [*APART, *PERF, "-g"]]
    for size in ("100", "300", "900", "1900"):
        trials = (partial(output, *each, *SHARED, "./worker", size) for each in recorders)
        ours, theirs = ([*map(float, printed)] for printed in interleaved(ROUNDS, *trials))
        print(f"{size} KB: {median_with_error(ours)}% (perf -g {median_with_error(theirs)}%)")
        if size == "900":
            add_row("Added by a 900 KB stack", "%", median(ours), "perf -g", median(theirs))


def interrupted_percent(recorder: Sequence[str], target_cpu: str) -> float:
    with ExitStack() as stack:
        if recorder:
            target = ["taskset", "-c", target_cpu, "sh", "-c", "echo; read _"]
            pipe = subprocess.PIPE
            running = stack.enter_context(
                subprocess.Popen([*APART, *recorder, *target], stdin=pipe, stdout=pipe)
            )
            assert running.stdout
            running.stdout.readline()
            output("sleep", "0.7")
        printed = output(*SHARED, "python3", "-c", PAUSES)
    return float(printed)


def bystander_points(recorder: Sequence[str], target_cpu: str) -> list[float]:
    """What a spinning program loses to interruptions beside an idle target, in each round."""
    alone, beside = interleaved(
        ROUNDS,
        partial(interrupted_percent, [], ""),
        partial(interrupted_percent, recorder, target_cpu),
    )
    return [b - a for a, b in zip(alone, beside)]


def bystander(sonde: str) -> None:
    added = {
        "on the target's CPU": bystander_points([sonde, "record", "-q"], LAST_CPU),
        "on another CPU": bystander_points([sonde, "record", "-q"], FIRST_CPU),
        "under perf": bystander_points([*PERF, "-g"], LAST_CPU),
    }
    for name, points in added.items():
        print(f"{name}: {median_with_error(points)} points")
    ours, _, theirs = (median(points) for points in added.values())
    add_row("A bystander on the target's CPU", "%", ours, "perf -g", theirs)


def drain(sonde: str) -> None:
    for threads in ("1", "2"):
        feeder = str(Path(sonde).parent / "bench" / "drain" / "feeder")
        lines = sorted(output(feeder, threads, "200").strip() for _ in range(ROUNDS))
        print(f"256 CPUs at 999 Hz, on {threads} of Sonde's threads: {lines[len(lines) // 2]}")
