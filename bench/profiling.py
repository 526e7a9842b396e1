"""Recording CPU profiles, beside perf."""

import os
import random
import re
import subprocess
from functools import cache, partial
from statistics import median
from typing import Sequence

from measure import (
    EXAMPLES,
    HERE,
    PERF,
    ROUNDS,
    build,
    flamegraph_scripts,
    interleaved,
    median_with_error,
    output,
    run_under,
    seconds,
    share,
    whole,
)
from sampling import APART, SHARED
from table import add_row

MAGNIFIED = 10


def perf_reaches_main() -> float:
    samples = output("perf", "script", "--no-inline", "-F", "ip,sym").strip().split("\n\n")
    return 100 * sum(bool(re.search(r" main$", sample, re.M)) for sample in samples) / len(samples)


def split(sonde: str) -> None:
    build(EXAMPLES / "split.c")
    output(*PERF, "-g", "./split", "300")
    print(f"perf -g: {perf_reaches_main():.1f}% reach main")
    output(*PERF, "--call-graph", "dwarf", "./split", "300")
    cut_by_perf = 100 - perf_reaches_main()
    output(sonde, "record", "./split", "300")
    folded = output(sonde, "fold", "sonde.data")
    shares = [share(folded, name) for name in (";alpha;", ";main;(descend;){200}beta;", ";gamma_;")]
    print(f"sonde: {whole(folded):.1f}% whole; shares " + "/".join(f"{s:.1f}" for s in shares))
    os.remove("split")
    print("the same once the binary is deleted:", folded == output(sonde, "fold", "sonde.data"))
    add_row("Cut stacks in a deep program", "%", 100 - whole(folded), "perf dwarf", cut_by_perf)
    ours, theirs = (os.path.getsize(f"{name}.data") / 1000 for name in ("sonde", "perf"))
    add_row("Its recording", "KB", ours, "perf dwarf", theirs)


def pipeline(sonde: str) -> None:
    if not (scripts := flamegraph_scripts()):
        return
    build(EXAMPLES / "split.c")
    draw = f"perf script | {scripts}/stackcollapse-perf.pl | {scripts}/flamegraph.pl >perf.svg"
    ways = {
        "alone": "./split 100",
        "sonde": f"{sonde} flame -o sonde.svg -- ./split 100",
        "perf -g": f"{' '.join(PERF)} -g ./split 100; {draw}",
        "perf dwarf": f"{' '.join(PERF)} --call-graph dwarf ./split 100; {draw}",
    }
    times = interleaved(ROUNDS, *(partial(seconds, script) for script in ways.values()))
    added = {name: median(values) - median(times[0]) for name, values in zip(ways, times)}
    print(f"alone: {median(times[0]):.3f} s; sonde adds {added['sonde']:.3f} s")
    for name in ("perf -g", "perf dwarf"):
        job = "Time added from command to SVG"
        add_row(job, "s", added["sonde"], f"{name}, Perl scripts", added[name])


def make_history() -> None:
    """A seeded repository of 1,500 commits, each of which edits one of 20 long files."""
    generator = random.Random(1)
    files = [[f"line {generator.random()}\n" for _ in range(2000)] for _ in range(20)]
    output("git", "init", "-q", "-b", "main", "history")
    command = ["git", "-C", "history", "fast-import", "--quiet"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, text=True) as importer:
        assert importer.stdin
        for commit in range(1500):
            lines = files[commit % len(files)]
            for _ in range(30):
                lines[generator.randrange(len(lines))] = f"edit {generator.random()}\n"
            text = "".join(lines)
            importer.stdin.write(
                f"commit refs/heads/main\ncommitter bench <> {commit} +0000\ndata 0\n"
                f"M 644 inline file{commit % len(files)}\ndata {len(text)}\n{text}\n"
            )


@cache
def real_programs() -> dict[str, list[str]]:
    make_history()
    return {
        "clang": ["clang++", "-O2", "-c", "-o", "/dev/null", str(HERE / "compile_me.cpp")],
        "node": ["node", str(HERE / "work.js")],
        "git log -p": ["git", "-C", "history", "log", "-p"],
    }


def compare(rounds: Sequence[Sequence[float]]) -> str:
    """Each round has the time alone, under Sonde and under perf."""
    ours = [100 * (sonde / alone - 1) for alone, sonde, _ in rounds]
    theirs = [100 * (perf / alone - 1) for alone, _, perf in rounds]
    difference = [a - b for a, b in zip(ours, theirs)]
    return (
        f"slowdown {median_with_error(ours)}% (perf -g {median_with_error(theirs)}%),"
        f" difference {median_with_error(difference)} points"
    )


def programs(sonde: str) -> None:
    """A shared machine's noise exceeds the slowdown, so it is measured at ten times the rate."""
    usual = [[*APART, sonde, "record", "-q"], [*APART, *PERF, "-g"]]
    fast = [APART, *([*recorder, "-F", str(999 * MAGNIFIED)] for recorder in usual)]
    for name, program in real_programs().items():
        command = [*SHARED, *program]
        runs = interleaved(ROUNDS, *(partial(run_under, each, command) for each in fast))
        times = [
            [turn[0].cpu_seconds * (MAGNIFIED - 1) + run.cpu_seconds for run in turn]
            for turn in zip(*runs)
        ]
        slowdowns = [median(100 * (each[i] / each[0] - 1) for each in times) for i in (1, 2)]
        ours, theirs = (run_under(recorder, command).peak_megabytes for recorder in usual)
        add_row(f"Slowdown of {name}", "%", slowdowns[0], "perf -g", slowdowns[1])
        add_row(f"Memory to record {name}", "MB", ours, "perf -g", theirs)
        whole_percent = whole(output(sonde, "fold", "sonde.data"))
        print(f"{name}: {whole_percent:.2f}% whole;", compare(times), flush=True)


def elapsed(sonde: str) -> None:
    """One copy at a time. This includes all effects, and all of the machine's noise."""
    recorders: list[list[str]] = [[], [sonde, "record", "-q"], [*PERF, "-g"]]
    for name, command in real_programs().items():
        runs = interleaved(ROUNDS, *(partial(run_under, each, command) for each in recorders))
        print(
            f"{name}:", compare([[run.seconds for run in turn] for turn in zip(*runs)]), flush=True
        )


def memory(sonde: str) -> None:
    build(EXAMPLES / "split.c")
    for rounds in ("300", "3000"):
        ours = run_under([sonde, "record", "-q"], ["./split", rounds])
        theirs = run_under([*PERF, "-g"], ["./split", rounds])
        print(
            f"{ours.seconds:.1f} s: {ours.peak_megabytes:.1f} MB"
            f" (perf -g {theirs.peak_megabytes:.1f} MB),"
            f" {len(output(sonde, 'fold', 'sonde.data').splitlines())} distinct stacks"
        )
