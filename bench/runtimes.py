"""Python beside py-spy, and Java."""

import os
import re
import subprocess
import zipfile
from functools import partial
from pathlib import Path
from statistics import median
from typing import Sequence

from measure import EXAMPLES, HERE, ROUNDS, interleaved, output, share, whole
from table import add_row

JDK_SOURCES = "/usr/lib/jvm/openjdk-17/lib/src.zip"

# Starts sleeping threads, runs split.py, and writes down how long that took.
TIMED = """
import runpy, sys, threading, time
for _ in range(int(sys.argv.pop())):
    threading.Thread(target=threading.Event().wait, daemon=True).start()
del sys.argv[0]
start = time.perf_counter()
runpy.run_path(sys.argv[0])
open("seconds", "w").write(str(time.perf_counter() - start))
"""


def shares(folded: str) -> str:
    """Of the samples under main. The second counts only stacks with all 200 frames."""
    folded = "\n".join(line for line in folded.splitlines() if re.search(r"[;.]main[ ;]", line))
    parts = [share(folded, name) for name in ("alpha", r"(descend[^;]*;[\w.]*){200}", "gamma")]
    return "/".join(f"{part:.1f}" for part in parts)


def time_split(recorder: Sequence[str], threads: int) -> float:
    """py-spy may fail as its target exits, so its status says nothing."""
    Path("seconds").unlink(missing_ok=True)
    command = ["/usr/bin/python3", "-c", TIMED, str(EXAMPLES / "split.py"), "100", str(threads)]
    subprocess.run([*recorder, *command], capture_output=True)
    return float(Path("seconds").read_text())


def python(sonde: str) -> None:
    folder = os.environ.get("RUNTIMES", "runtimes")
    output(str(HERE.parent / "scripts" / "runtimes"), folder, "py-spy-0.4")
    spy = [f"{folder}/py-spy-0.4/bin/py-spy", "record", "--format", "raw", "--rate"]
    ways = {
        "sonde at 999 Hz": [sonde, "record", "--"],
        "py-spy at 100 Hz": [*spy, "100", "-o", "0.txt", "--"],
        "py-spy --nonblocking at 999 Hz": [*spy, "999", "--nonblocking", "-o", "1.txt", "--"],
        "py-spy at 999 Hz": [*spy, "999", "-o", "2.txt", "--"],
    }
    for threads in (0, 150):
        if threads:  # it would take many minutes
            ways.popitem()
        trials = [partial(time_split, recorder, threads) for recorder in ([], *ways.values())]
        alone, *others = interleaved(ROUNDS, *trials)
        ours = output(sonde, "fold", "sonde.data")
        profiles = [ours, *(Path(f"{index}.txt").read_text() for index in range(3))]
        print(f"{threads} more threads: {median(alone):.2f} s alone; {whole(ours):.1f}% whole")
        ratios = [median(b / a for a, b in zip(alone, times)) for times in others]
        job = f"Run time of Python with {threads + 1} threads" if threads else "Run time of Python"
        for name, ratio, folded in zip(ways, ratios, profiles):
            if name.startswith("py-spy"):
                add_row(job, "times", ratios[0], name, ratio)
            print(f"  {name}: {ratio:.2f} times as long; shares {shares(folded)}", flush=True)


def java(sonde: str) -> None:
    output("javac", "-d", ".", str(EXAMPLES / "Split.java"))
    for options in (["Split", "300"], ["-Xint", "Split", "30"]):
        output(sonde, "record", "java", *options)
        folded = output(sonde, "fold", "sonde.data")
        print(f"java {' '.join(options)}: {whole(folded):.1f}% whole; shares {shares(folded)}")
    with zipfile.ZipFile(JDK_SOURCES) as archive:
        names = [name for name in archive.namelist() if name.startswith("jdk.compiler/com/")]
        archive.extractall("source", names)
    sources = [str(path) for path in Path("source").rglob("*.java")]
    patch = "--patch-module=jdk.compiler=source/jdk.compiler"
    output(sonde, "record", "javac", "-nowarn", patch, "-d", "classes", *sources)
    folded = output(sonde, "fold", "--comms", "javac", "sonde.data")
    print(
        f"javac on {len(sources)} files: {whole(folded):.1f}% of the Java thread's stacks whole;"
        f" {share(folded, 'unknown Java method'):.2f}% with an unknown method"
    )
