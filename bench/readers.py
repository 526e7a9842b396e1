"""Reading other tools' files, beside the tools that read them now."""

import os
import re
import subprocess
import time
from functools import partial
from pathlib import Path
from statistics import median

from measure import (
    HERE,
    ROUNDS,
    cost_of,
    cpu_seconds,
    flamegraph_scripts,
    interleaved,
    output,
    peak_of,
)
from table import add_row

HUNDRED_MEGABYTES = 100_000_000
CLANG = f"clang++ -O2 -c -o /dev/null {HERE / 'compile_me.cpp'}"


def compare(job: str, rounds: int, ours: str, peer: str, theirs: str) -> None:
    runs = interleaved(rounds, partial(cost_of, ours), partial(cost_of, theirs))
    our_cost, their_cost = ([median(values) for values in zip(*each)] for each in runs)
    add_row(job, "s", our_cost[0], peer, their_cost[0])
    add_row("Its memory", "MB", our_cost[1], peer, their_cost[1])


def folding(sonde: str) -> None:
    if not (scripts := flamegraph_scripts()):
        return
    record = f"perf record -q -F 20000 -g -o perf.data node {HERE / 'work.js'}"
    output("bash", "-c", f"{record}; perf script -i perf.data >node.txt")
    for name, source in (
        ("vert.x", f"{scripts}/test/perf-vertx-stacks-01.txt"),
        ("node", "node.txt"),
    ):
        text = Path(source).read_bytes() + b"\n"
        whole = (text * (HUNDRED_MEGABYTES // len(text) + 1))[:HUNDRED_MEGABYTES]
        Path("text").write_bytes(whole[: whole.rindex(b"\n\n") + 2])
        compare(
            f"Fold 100 MB of {name}'s text",
            min(ROUNDS, 3),
            f"{sonde} fold text",
            "Perl script",
            f"perl {scripts}/stackcollapse-perf.pl text",
        )


def reporting(sonde: str) -> None:
    for stacks in ("", "-g"):
        work = f"for i in $(seq 5); do {CLANG} & node {HERE / 'work.js'}; wait; done"
        output("bash", "-c", f"perf record -q -m 16M -F 25000 {stacks} -o perf.data sh -c '{work}'")
        table = output(sonde, "report", "-g", "none", "perf.data")
        samples = int(re.findall(r"# Samples: (\d+)", table)[0])
        compare(
            f"Report on {samples / 1e6:.1f} million samples{' with stacks' if stacks else ''}",
            min(ROUNDS, 3),
            f"{sonde} report --stdio -g none --no-children perf.data",
            "perf",
            # With its trees, perf needs more than 20 GB for this file.
            "perf report --stdio -g none --no-children --no-inline -i perf.data",
        )


def fields(sonde: str) -> None:
    event = "-e syscalls:sys_enter_read"
    work = "dd if=/dev/zero of=/dev/null bs=1 count=200000 status=none"
    output("bash", "-c", f"perf record -q -m 64M {event} -o perf.data {work}")
    compare(
        "Print the fields of 0.2 million hits",
        min(ROUNDS, 3),
        f"{sonde} script -q -F comm,time,event,trace perf.data",
        "perf",
        "perf script -F comm,time,event,trace -i perf.data",
    )


def top(sonde: str) -> None:
    """It watches its own targets. TOP_TARGET=-a adds the whole machine."""
    targets = {
        "idle": ["sleep", "999"],
        "a new compiler every 3 s": ["sh", "-c", f"while {CLANG}; do :; done"],
    }
    if os.environ.get("TOP_TARGET"):
        targets["given"] = os.environ["TOP_TARGET"].split()
    for name, target in targets.items():
        with subprocess.Popen([sonde, "top", *target], stdout=subprocess.DEVNULL) as viewer:
            time.sleep(40)
            began, early = cpu_seconds(viewer.pid), peak_of(viewer.pid)
            time.sleep(60)
            share, late = 100 * (cpu_seconds(viewer.pid) - began) / 60, peak_of(viewer.pid)
            viewer.terminate()
        print(f"{name}: {share:.2f}% of a core; {early:.0f} MB at 40 s, {late:.0f} MB at 100 s")
