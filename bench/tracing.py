"""`sonde trace` beside LTTng, babeltrace2 and uftrace."""

import os
import shutil
import subprocess
import time
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from statistics import median
from typing import Iterator

from measure import HERE, ROUNDS, interleaved, output, seconds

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
    library, headers = Path(sonde).parent / "lib", HERE.parent / "include"
    common = ["gcc", "-O2", "-pthread", f"-I{HERE}", str(HERE / "ticker.c")]
    output(*common, "-o", "theirs", "-llttng-ust", "-ldl")
    output(
        *common,
        *("-o", "ours", f"-I{headers}", f"-I{headers}/sonde-lttng"),
        *(f"-L{library}", f"-Wl,-rpath,{library}", "-lsonde-trace"),
    )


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
            print(
                f"{threads} threads: {ours:.1f} ns, kept {kept[0]}; LTTng {theirs:.1f} ns, "
                f"kept {kept[1]}; {theirs / ours:.1f} times as much"
            )
    ours, theirs = (float(output(name, str(500 * EVENTS), "1")) for name in ("./ours", "./theirs"))
    print(f"disabled: {ours:.2f} ns; LTTng {theirs:.2f} ns")
    for folder, count in zip(("our-trace", "their-trace"), kept):
        scripts = [
            f"{viewer} {folder} >/dev/null 2>&1"
            for viewer in (f"{sonde} trace view", "babeltrace2")
        ]
        times = interleaved(ROUNDS, *(partial(seconds, script) for script in scripts))
        ours, theirs = (count / median(column) / 1e6 for column in times)
        print(
            f"viewing {folder}: {ours:.1f} million events a second; "
            f"babeltrace2 {theirs:.2f}; {ours / theirs:.1f} times as fast"
        )


def call_time(*command: str) -> float:
    shutil.rmtree("calls", ignore_errors=True)
    return float(output(*command))


def functions(sonde: str) -> None:
    output("gcc", "-O2", "-finstrument-functions", "-o", "recurser", str(HERE / "recurser.c"))
    record = [sonde, "trace", "record", "-o", "calls", "--preload"]
    times = interleaved(
        2 * ROUNDS,
        partial(call_time, "./recurser"),
        partial(call_time, "uftrace", "record", "-d", "calls", "./recurser"),
        partial(call_time, *record, "functions", "./recurser"),
        partial(call_time, *record, "functions-fast", "./recurser"),
    )
    alone, theirs, *ours = (median(column) for column in times)
    print(f"a call takes {alone:.1f} ns; uftrace adds {theirs - alone:.0f} ns")
    for name, cost in zip(("functions", "functions-fast"), ours):
        print(f"{name} adds {cost - alone:.0f} ns, {(cost - alone) / (theirs - alone):.2f} of that")
