"""`sonde trace` beside LTTng, babeltrace2 and uftrace."""

import os
import shutil
import subprocess
import time
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from statistics import median
from typing import Iterator

from measure import HERE, ROUNDS, build, build_traced, cpu_seconds, interleaved, output, seconds
from table import add_row

EVENTS = 2_000_000


@contextmanager
def lttng_daemon() -> Iterator[None]:
    os.environ["LTTNG_HOME"] = os.getcwd()
    with subprocess.Popen(["lttng-sessiond", "--no-kernel", "--quiet"]) as daemon:
        try:
            while subprocess.run(["lttng", "-n", "list"], capture_output=True).returncode:
                time.sleep(0.1)
            yield
        finally:
            daemon.terminate()


def build_tickers(sonde: str) -> None:
    build(HERE / "ticker.c", "-pthread", f"-I{HERE}", "-llttng-ust", "-ldl")
    os.rename("ticker", "theirs")
    build_traced(sonde, HERE / "ticker.c", f"-I{HERE}")
    os.rename("ticker", "ours")


def daemons_seconds() -> dict[str, float]:
    """The CPU time of each drainer and LTTng daemon that has this folder as LTTng's home."""
    home = f"LTTNG_HOME={os.getcwd()}\0".encode()
    found = {}
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            is_daemon = (process / "comm").read_text().startswith(("sonde-drainer", "lttng-"))
            if is_daemon and home in (process / "environ").read_bytes():
                found[process.name] = cpu_seconds(int(process.name))
    return found


def event_cost(tracer: list[str], program: str, threads: int, folder: str) -> tuple[float, float]:
    """In the program alone, and with the daemons until the trace is written."""
    shutil.rmtree(folder, ignore_errors=True)
    output(*tracer, "create", "bench", "-o", folder)
    output(*tracer, "enable-event", "-u", "ticker:*")
    output(*tracer, "start")
    before = daemons_seconds()
    cost = float(output(program, str(EVENTS), str(threads)))
    output(*tracer, "stop")
    draining = sum(after - before.get(pid, 0) for pid, after in daemons_seconds().items())
    output(*tracer, "destroy")
    return cost, cost + 1e9 * draining / EVENTS


def tracepoints(sonde: str) -> None:
    build_tickers(sonde)
    with lttng_daemon():
        for threads in 2, 1:
            costs = interleaved(
                2 * ROUNDS,
                partial(event_cost, [sonde, "trace"], "./ours", threads, "our-trace"),
                partial(event_cost, ["lttng", "-n"], "./theirs", threads, "their-trace"),
            )
            kept = [
                output(sonde, "trace", "view", f"{who}-trace").count("\n")
                for who in ("our", "their")
            ]
            print(f"{threads} threads: Sonde kept {kept[0]} events, and LTTng {kept[1]}")
            for part, job in enumerate(["An enabled tracepoint", "The same with its draining"]):
                ours, theirs = (median(cost[part] for cost in column) for column in costs)
                add_row(job + ", in two threads" * (threads == 2), "ns", ours, "LTTng", theirs)
    ours, theirs = (float(output(name, str(500 * EVENTS), "1")) for name in ("./ours", "./theirs"))
    add_row("A disabled tracepoint", "ns", ours, "LTTng", theirs)
    for whose, folder, count in zip(("Sonde", "LTTng"), ("our-trace", "their-trace"), kept):
        scripts = [
            f"{viewer} {folder} >/dev/null 2>&1"
            for viewer in (f"{sonde} trace view", "babeltrace2")
        ]
        times = interleaved(ROUNDS, *(partial(seconds, script) for script in scripts))
        ours, theirs = (1e9 * median(column) / count for column in times)
        add_row(f"Print an event of {whose}'s trace", "ns", ours, "babeltrace2", theirs)


def call_time(*command: str) -> float:
    shutil.rmtree("calls", ignore_errors=True)
    return float(output(*command))


def functions(sonde: str) -> None:
    build(HERE / "recurser.c", "-finstrument-functions")
    record = [sonde, "trace", "record", "-o", "calls", "--preload"]
    times = interleaved(
        2 * ROUNDS,
        partial(call_time, "./recurser"),
        partial(call_time, "uftrace", "record", "-d", "calls", "./recurser"),
        partial(call_time, *record, "functions", "./recurser"),
        partial(call_time, *record, "functions-fast", "./recurser"),
    )
    alone, theirs, *ours = (median(column) for column in times)
    print(f"a call takes {alone:.1f} ns")
    for name, cost in zip(("functions", "functions-fast"), ours):
        add_row(f"Added to a call by {name}", "ns", cost - alone, "uftrace", theirs - alone)
