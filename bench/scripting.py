"""`sonde dtrace` beside bpftrace."""

import re
import shutil
import time
from functools import partial
from pathlib import Path
from statistics import median

from measure import HERE, ROUNDS, interleaved, output

CALLS = 4_000_000

# bpftrace needs tracefs, which is mounted for it alone.
WITH_TRACEFS = [
    "unshare",
    "-m",
    "sh",
    "-c",
    'mount -t tracefs none /sys/kernel/tracing; exec "$@"',
    "-",
]

ENTRY = "syscall::getppid:entry /pid == $target/"
THEIR_ENTRY = "tracepoint:syscalls:sys_enter_getppid /pid == cpid/"
PROBES = {
    "count": ("{ @ = count(); }", "{ @ = count(); }"),
    "count by name": ("{ @[execname] = count(); }", "{ @[comm] = count(); }"),
    "histogram": ("{ @ = quantize(tid); }", "{ @ = hist(tid); }"),
}


def start_and_exit(*command: str) -> tuple[float, float]:
    start = time.perf_counter()
    output("/usr/bin/time", "-f", "%M", "-o", "peak", *command)
    return 1000 * (time.perf_counter() - start), int(Path("peak").read_text()) * 1024 / 1e6


def call_time(*command: str) -> float:
    printed = output(*command)
    if len(command) > 1 and str(CALLS) not in printed:
        raise RuntimeError(f"it did not count every call: {printed}")
    return float(re.findall(r"each (\S+)", printed)[0])


def dtrace(sonde: str) -> None:
    runs = interleaved(
        3 * ROUNDS,
        partial(start_and_exit, sonde, "dtrace", "-n", "BEGIN { exit(0); }"),
        partial(start_and_exit, "bpftrace", "-e", "BEGIN { exit(); }"),
    )
    ours, theirs = ([median(column) for column in zip(*run)] for run in runs)
    print(
        f"start and exit: {ours[0]:.1f} ms, {ours[1]:.1f} MB; bpftrace {theirs[0]:.0f} ms, "
        f"{theirs[1]:.0f} MB; {theirs[0] / ours[0]:.0f} times faster"
    )
    output("gcc", "-O2", "-o", "asker", str(HERE / "asker.c"))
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
        print(
            f"{name}: a call takes {alone:.0f} ns; sonde adds {traced - alone:.0f} ns, "
            f"bpftrace {peer - alone:.0f} ns; {(traced - alone) / (peer - alone):.2f} times as much"
        )


def attaching(sonde: str) -> None:
    shutil.copy(sonde, "sonde")
    shutil.copy(HERE / "attaching.sh", ".")
    rig = str(HERE.parent / "tests" / "rig" / "guest")
    for kernel in ("6.12", "6.1"):
        rounds = output(
            rig, "-k", kernel, "-t", "900", "--", "./attaching.sh", "sonde", str(ROUNDS)
        ).splitlines()
        ours, *theirs = [median(map(float, column)) for column in zip(*map(str.split, rounds))]
        print(f"Linux {kernel}: sonde {ours:.1f} s")
        for key, seconds in zip(("probe", "func"), theirs):
            print(f"  bpftrace by {key}: {seconds:.1f} s, {seconds / ours:.1f} times as long")
