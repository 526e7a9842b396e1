"""What `sonde watch` costs, beside perf's own flight recorder; and whether that stays flat."""

import os
import subprocess
import tempfile
import time
from contextlib import contextmanager
from typing import Iterator

from measure import EXAMPLES, HERE, build, cpu_seconds, peak_of

SETTLING_SECONDS = 10
MEASURED_SECONDS = 60
PROCESSES = 50_000
BINARIES = 20_000
# Sonde keeps samples for up to 30 s, so the run must be several times as long.
BINARIES_A_SECOND = 200
STACKS = """profile-999 /pid == $target/ { @[ustack(), ufunc(arg1)] = count(); }
    tick-1s { printa(@); trunc(@); }"""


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


def footprint(pid: int) -> str:
    descriptors = len(os.listdir(f"/proc/{pid}/fd"))
    return f"{peak_of(pid, 'VmRSS'):.1f} MB, {peak_of(pid):.1f} at the peak, {descriptors} open"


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
                print(f"{done} processes: {footprint(watch.pid)}")


@contextmanager
def mutating(mode: str) -> Iterator[subprocess.Popen[str]]:
    """It ends with its input, and removes its perf maps."""
    pipe = subprocess.PIPE
    command = [os.path.abspath("mutator"), mode, "1000"]
    with tempfile.TemporaryDirectory(dir=".") as folder:
        with subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True, cwd=folder) as process:
            yield process


def forgetting(sonde: str) -> None:
    """Each program has its own build id, function and generated code, and nearly all are sampled.
    D follows one process, so its programs replace each other with exec."""
    build(HERE.parent / "tests/programs/mutator.c", "-D_GNU_SOURCE")
    quietly = ["sh", "-c", 'exec "$@" >/dev/null', "-", sonde]
    with mutating("fork") as forker, mutating("exec") as replacer:
        target = ["-F", "999", "-p", str(forker.pid)]
        with (
            running(
                *quietly, "watch", *target, "--before", "10s", "--on-process", "500,1s"
            ) as watch,
            running(*quietly, "top", *target, "--stdio") as top,
            running(*quietly, "dtrace", "-qn", STACKS, "-p", str(replacer.pid)) as dtrace,
        ):
            time.sleep(2)
            for done in range(BINARIES_A_SECOND, BINARIES + 1, BINARIES_A_SECOND):
                due = time.monotonic() + 1
                for each in forker, replacer:
                    print(BINARIES_A_SECOND, file=each.stdin, flush=True)
                for each in forker, replacer:
                    assert each.stdout and each.stdout.readline() == "done\n"
                time.sleep(max(due - time.monotonic(), 0))
                if done % (BINARIES // 5) == 0:
                    for name, each in {"watch": watch, "top": top, "dtrace": dtrace}.items():
                        print(f"{done} binaries, {name}: {footprint(each.pid)}", flush=True)


def watching(sonde: str) -> None:
    build(HERE.parent / "tests/programs/spiker.c", "-g")
    build(EXAMPLES / "split.c")
    steady_cost(sonde, "split", "./split", "1000000")
    churn(sonde)
