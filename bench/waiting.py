"""What recording waits costs a program that switches often."""

import os
import re
from functools import partial
from statistics import median
from typing import Sequence

from measure import HERE, ROUNDS, WITH_TRACEFS, build, interleaved, median_with_error, output
from table import add_row

# Its file would have gigabytes.
PERF = "perf record -q -e sched:sched_switch --call-graph dwarf -o /dev/null".split()


def own_seconds(*command: str) -> float:
    found = re.search(r"Total time: ([\d.]+)", output(*command))
    assert found
    return float(found[1])


def compare(name: str, sonde: str, command: Sequence[str], switches: int) -> None:
    recorders: list[list[str]] = [[], [sonde, "record", "-q", "--off-cpu"], [*WITH_TRACEFS, *PERF]]
    alone, *others = interleaved(
        ROUNDS, *(partial(own_seconds, *recorder, *command) for recorder in recorders)
    )
    ours, theirs = ([100 * (b / a - 1) for a, b in zip(alone, times)] for times in others)
    add_row(f"Slowdown by waits: {name}", "%", median(ours), "perf sched_switch", median(theirs))
    print(
        f"{name}, {switches / median(alone):,.0f} switches a second:"
        f" slowdown {median_with_error(ours)}% (perf {median_with_error(theirs)}%)",
        flush=True,
    )


def waits(sonde: str) -> None:
    one_cpu = ["taskset", "-c", str(max(os.sched_getaffinity(0)))]
    pipe = ["perf", "bench", "sched", "pipe", "-l"]
    compare("ping-pong", sonde, [*pipe, "60000"], 120000)
    compare("ping-pong on one CPU", sonde, [*one_cpu, *pipe, "300000"], 600000)
    build(HERE / "switcher.c", "-pthread")
    turns = ["./switcher", output("./switcher").strip(), "30000"]
    compare("turns", sonde, turns, 30000)
    compare("turns on one CPU", sonde, [*one_cpu, *turns], 30000)
