"""`sonde trace` beside LTTng, babeltrace2 and uftrace."""

import os
import shutil
import subprocess
import time
from contextlib import contextmanager
from functools import partial
from statistics import median
from typing import Iterator

from measure import HERE, ROUNDS, build, build_traced, interleaved, output, seconds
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


def event_cost(tracer: list[str], program: str, threads: int, folder: str) -> float:
    shutil.rmtree(folder, ignore_errors=True)
    output(*tracer, "create", "bench", "-o", folder)
    output(*tracer, "enable-event", "-u", "ticker:*")
    output(*tracer, "start")
    cost = float(output(program, str(EVENTS), str(threads)))
    output(*tracer, "destroy")
    return cost


def tracepoints(sonde: str) -> None:
    build_tickers(sonde)
    with lttng_daemon():
        for threads in 2, 1:
            costs = interleaved(
                2 * ROUNDS,
                partial(event_cost, [sonde, "trace"], "./ours", threads, "our-trace"),
                partial(event_cost, ["lttng", "-n"], "./theirs", threads, "their-trace"),
            )
            ours, theirs = (median(column) for column in costs)
            kept = [
                output(sonde, "trace", "view", f"{who}-trace").count("\n")
                for who in ("our", "their")
            ]
            print(f"{threads} threads: Sonde kept {kept[0]} events, and LTTng {kept[1]}")
            job = "An enabled tracepoint" + " in two threads" * (threads == 2)
            add_row(job, "ns", ours, "LTTng", theirs)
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
