"""What it costs to name a program that runs again and again, in a mount namespace and outside."""

import os
import shutil
import statistics
from functools import partial

from measure import ROUNDS, interleaved, run_under

RUNS = 400


def containers(sonde: str) -> None:
    """The Python must have DWARF, as one that pyenv has built does."""
    python = os.environ.get("PYTHON_WITH_DWARF") or shutil.which("python3.11d")
    if not python:
        print("skipped: set PYTHON_WITH_DWARF, or install python3.11-dbg")
        return
    run = f"{python} -S -c pass"
    loops = {
        "outside": f"for i in $(seq {RUNS}); do {run}; done",
        "in one namespace": f"unshare -m sh -c 'for i in $(seq {RUNS}); do {run}; done'",
        "each in its own": f"for i in $(seq {RUNS}); do unshare -m {run}; done",
    }
    trials = [partial(run_under, [sonde, "record", "-q"], ["sh", "-c", x]) for x in loops.values()]
    results = interleaved(min(ROUNDS, 3), *trials)
    peaks = [statistics.median(each.peak_megabytes for each in runs) for runs in results]
    for name, peak in zip(loops, peaks):
        print(f"{RUNS} runs {name}: {peak:.0f} MB, {peak / peaks[0]:.2f} times that outside")
