"""Reading other tools' files, beside the tools that read them now."""

import os
import re
import subprocess
import time
from functools import partial
from pathlib import Path
from statistics import median

from measure import HERE, ROUNDS, interleaved, output, peak_of, seconds

HUNDRED_MEGABYTES = 100_000_000
CLANG = f"clang++ -O2 -c -o /dev/null {HERE / 'compile_me.cpp'}"


def measure(command: str) -> tuple[float, float]:
    """Its seconds and its peak megabytes."""
    taken = seconds(f"/usr/bin/time -f %M -o peak {command} >/dev/null")
    return taken, int(Path("peak").read_text()) * 1024 / 1e6


def compare(name: str, rounds: int, theirs: str, *ours: str) -> None:
    runs = interleaved(rounds, *(partial(measure, command) for command in (theirs, *ours)))
    (base, memory), *results = ([median(values) for values in zip(*each)] for each in runs)
    print(f"{name}: the peer takes {base:.3f} s and {memory:.0f} MB")
    for command, (taken, memory) in zip(ours, results):
        arguments = command.split(" ", 1)[1]
        print(f"  {arguments}: {taken:.3f} s, {base / taken:.1f} times faster, {memory:.0f} MB")


def folding(sonde: str) -> None:
    scripts = os.environ.get("FLAMEGRAPH_DIR")
    if not scripts:
        print("skipped: set FLAMEGRAPH_DIR to a checkout of the FlameGraph scripts")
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
            f"{name}, of which {min(len(text), len(whole)) / 1e6:.0f} MB is not repeated",
            ROUNDS,
            f"perl {scripts}/stackcollapse-perf.pl text",
            f"{sonde} fold text",
            f"{sonde} fold --compat text",
        )


def reporting(sonde: str) -> None:
    for stacks in ("", "-g"):
        work = f"for i in $(seq 5); do {CLANG} & node {HERE / 'work.js'}; wait; done"
        output("bash", "-c", f"perf record -q -m 16M -F 25000 {stacks} -o perf.data sh -c '{work}'")
        table = output(sonde, "report", "-g", "none", "perf.data")
        compare(
            f"{re.findall(r'# Samples: ([0-9]+)', table)[0]} samples {stacks}",
            1 if stacks else ROUNDS,
            # With its trees, perf needs more than 20 GB for this file.
            "perf report --stdio -g none --no-children --no-inline -i perf.data",
            f"{sonde} report --stdio -g none --no-children perf.data",
        )


def cpu_seconds(pid: int) -> float:
    tasks = Path(f"/proc/{pid}/task").iterdir()
    return sum(int((task / "schedstat").read_text().split()[0]) for task in tasks) / 1e9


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
