"""Measures Sonde beside its peers, in one run, and prints one table. The details go to stderr.

docs/reference/performance.md has the method and the figures.
"""

import os
import sys
import tempfile
from contextlib import redirect_stdout

from containers import containers
from measure import own_cgroup
from profiling import elapsed, memory, pipeline, programs, split
from readers import fields, folding, reporting, top
from runtimes import java, python
from sampling import bystander, depth, drain
from scaling import crowds, scaling
from scripting import attaching, dtrace
from table import print_table
from tracing import functions, tracepoints
from viewing import page
from waiting import waits
from watching import forgetting, watching

USUAL = (
    split,
    pipeline,
    programs,
    depth,
    bystander,
    drain,
    crowds,
    waits,
    python,
    folding,
    reporting,
    fields,
    dtrace,
    tracepoints,
    functions,
)
# These take minutes each, and most have no peer.
ON_REQUEST = (
    elapsed,
    memory,
    top,
    java,
    attaching,
    page,
    watching,
    forgetting,
    containers,
    scaling,
)


def main() -> None:
    known = {function.__name__: function for function in (*USUAL, *ON_REQUEST)}
    names = sys.argv[2:] or [function.__name__ for function in USUAL]
    if names == ["all"]:
        names = list(known)
    if len(sys.argv) < 2 or not set(names) <= known.keys():
        sys.exit(f"usage: run.py SONDE [all | BENCHMARK...]\nThe benchmarks: {' '.join(known)}")
    sonde = os.path.abspath(sys.argv[1])
    with tempfile.TemporaryDirectory() as folder, redirect_stdout(sys.stderr), own_cgroup():
        os.chdir(folder)
        for name in names:
            print(f"== {name}", flush=True)
            known[name](sonde)
    print_table()


if __name__ == "__main__":
    main()
