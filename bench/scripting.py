"""`sonde dtrace` beside bpftrace."""

import re
import shutil
from functools import partial
from statistics import median

from measure import HERE, ROUNDS, WITH_TRACEFS, build, cost_of, interleaved, output
from table import add_row

CALLS = 4_000_000

ENTRY = "syscall::getppid:entry /pid == $target/"
THEIR_ENTRY = "tracepoint:syscalls:sys_enter_getppid /pid == cpid/"
PROBES = {
    "count": ("{ @ = count(); }", "{ @ = count(); }"),
    "count by name": ("{ @[execname] = count(); }", "{ @[comm] = count(); }"),
    "histogram": ("{ @ = quantize(tid); }", "{ @ = hist(tid); }"),
}


def call_time(*command: str) -> float:
    printed = output(*command)
    if len(command) > 1 and str(CALLS) not in printed:
        raise RuntimeError(f"it did not count every call: {printed}")
    return float(re.findall(r"each (\S+)", printed)[0])


def dtrace(sonde: str) -> None:
    runs = interleaved(
        3 * ROUNDS,
        partial(cost_of, f"{sonde} dtrace -n 'BEGIN {{ exit(0); }}'"),
        partial(cost_of, "bpftrace -e 'BEGIN { exit(); }'"),
    )
    ours, theirs = ([median(column) for column in zip(*run)] for run in runs)
    add_row("Start and exit of a script", "ms", 1000 * ours[0], "bpftrace", 1000 * theirs[0])
    add_row("Its memory", "MB", ours[1], "bpftrace", theirs[1])
    build(HERE / "asker.c")
    for name, (our_body, their_body) in PROBES.items():
        times = interleaved(
            ROUNDS,
            partial(call_time, "./asker"),
            partial(call_time, sonde, "dtrace", "-qn", ENTRY + our_body, "-c", "./asker"),
            partial(
                call_time,
                *WITH_TRACEFS,
                "bpftrace",
                "-e",
                THEIR_ENTRY + their_body,
                "-c",
                "./asker",
            ),
        )
        alone, traced, peer = (median(column) for column in times)
        print(f"{name}: a call takes {alone:.0f} ns")
        add_row(f"Added to a system call: {name}", "ns", traced - alone, "bpftrace", peer - alone)


def attaching(sonde: str) -> None:
    shutil.copy(sonde, "sonde")
    shutil.copy(HERE / "attaching.sh", ".")
    rig = str(HERE.parent / "tests" / "rig" / "guest")
    for kernel in ("6.12", "6.1"):
        rounds = output(
            rig, "-k", kernel, "-t", "900", "--", "./attaching.sh", "sonde", str(ROUNDS)
        ).splitlines()
        ours, *theirs = [median(map(float, column)) for column in zip(*map(str.split, rounds))]
        for key, seconds in zip(("probe", "func"), theirs):
            add_row(f"Attach to vfs_* on {kernel}", "s", ours, f"bpftrace by {key}", seconds)
