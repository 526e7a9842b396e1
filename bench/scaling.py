"""Whether any cost grows faster than its job."""

import json
import os
import random
import subprocess
import time
from typing import Callable, Iterator

from measure import HERE, PERF, build, build_traced, cost_of, cpu_seconds, output, peak_of, whole
from table import add_row

USUAL_STACKS = 20_000
USUAL_STEPS = 25_000
GROWTH = 10

STACK_READERS = [
    "fold",
    "report --stdio",
    "report --stdio -g --children",
    "flame",
    "script",
    "view -o out.html",
    "diff {}",
    *(f"export -o out --format {name}" for name in ("pprof", "speedscope")),
]
TIME_READERS = [f"export -o out --format {name}" for name in ("firefox", "perfetto")]
TRACE_READERS = ["trace view", "trace analyze", "fold", "view -o out.html", *TIME_READERS]


def stacks(count: int) -> Iterator[tuple[int, list[str]]]:
    """A thread and its frames. Threads and functions grow with the count, as stacks do."""
    generator = random.Random(count)
    for _ in range(count):
        frames = [f"f{generator.randrange(min(3**level, count // 4))}" for level in range(16)]
        yield generator.randrange(count // 100) + 1, frames


def as_folded(_: int, thread: int, frames: list[str]) -> str:
    return f"t{thread};{';'.join(frames)} 3\n"


def as_perf_text(index: int, thread: int, frames: list[str]) -> str:
    lines = "".join(f"\t    1234 {frame}+0x4 (/lib/{frame[:3]}.so)\n" for frame in frames[::-1])
    return f"t{thread} {thread} [000] {index / 1000:.6f}: 1000 cpu-clock: \n{lines}\n"


def as_bcc(_: int, thread: int, frames: list[str]) -> str:
    lines = "".join(f"    {frame}\n" for frame in frames[::-1])
    return f"{lines}    -                t{thread} ({thread})\n        3\n\n"


def as_bpftrace(_: int, thread: int, frames: list[str]) -> str:
    return "@[\n" + "".join(f"    {frame}+4\n" for frame in frames[::-1]) + f", t{thread}]: 3\n"


def as_dtrace(_: int, thread: int, frames: list[str]) -> str:
    lines = "".join(f"              a.out`{frame}+0x4\n" for frame in frames[::-1])
    return f"\n  t{thread}\n{lines}                3\n"


def as_d_json(index: int, thread: int, frames: list[str]) -> str:
    probe = {"type": "probe", "time": index * 1000, "cpu": 0, "id": 1, "provider": "profile"}
    probe |= {"module": "", "function": "", "name": "profile-997", "pid": 1, "tid": thread}
    return json.dumps(probe | {"output": [[f"a.out`{frame}" for frame in frames[::-1]]]}) + "\n"


TEXTS: dict[str, Callable[[int, int, list[str]], str]] = {
    "folded": as_folded,
    "perf-text": as_perf_text,
    "bcc": as_bcc,
    "bpftrace": as_bpftrace,
    "dtrace": as_dtrace,
    "d-json": as_d_json,
}


def make_inputs(sonde: str, scale: int) -> None:
    for name, write in TEXTS.items():
        with open(f"{name}.{scale}", "w") as file:
            file.writelines(write(i, *each) for i, each in enumerate(stacks(USUAL_STACKS * scale)))
    output(sonde, "export", "--format", "pprof", "-o", f"pprof.{scale}", f"folded.{scale}")
    program = ["./brancher", "40000", str(USUAL_STEPS * scale)]
    record = [sonde, "record", "-F", "10000", "--off-cpu", "--trace", "app:*"]
    output(*record, "-o", f"recording.{scale}", *program)
    output(sonde, "trace", "record", "-o", f"ctf.{scale}", *program[:1], "0", program[2])
    output(*PERF, "-F", "10000", "-g", "-o", f"perf-data.{scale}", *program)


def scaling(sonde: str) -> None:
    build_traced(sonde, HERE / "brancher.c", "-g", "-fno-omit-frame-pointer")
    for scale in 1, GROWTH:
        make_inputs(sonde, scale)
    readers = {name: ["fold"] for name in (*TEXTS, "pprof")} | {
        "folded": STACK_READERS,
        "perf-text": ["fold", "fold --compat", "view -o out.html", *TIME_READERS],
        "d-json": ["fold", "trace analyze"],
        "perf-data": ["fold", "report --stdio", "script"],
        "recording": [*STACK_READERS, *TIME_READERS, "fold --wall", "annotate -i", "trace view"],
        "ctf": TRACE_READERS,
    }
    for name, commands in readers.items():
        for command in commands:
            lines = [f"{sonde} {command} {{}}".replace("{}", f"{name}.{n}") for n in (1, GROWTH)]
            usual, large = min(cost_of(lines[0]) for _ in range(2)), cost_of(lines[1])
            print(
                f"{name}, {command}: {large[0]:.2f} s and {large[1]:.0f} MB,"
                f" {large[0] / usual[0]:.1f} and {large[1] / usual[1]:.1f} times the usual",
                flush=True,
            )


def attach_to_crowd(recorder: list[str], *crowd: str) -> tuple[float, float]:
    """The recorder's CPU time and peak memory until its target has ended."""
    pipe = subprocess.PIPE
    with subprocess.Popen(["./crowd", *crowd], stdin=pipe, stdout=pipe) as target:
        assert target.stdin and target.stdout
        target.stdout.readline()
        with subprocess.Popen([*recorder, "-p", str(target.pid)]) as recording:
            time.sleep(3)
            target.stdin.close()
            cost = 0.0, 0.0
            while os.waitid(os.P_PID, target.pid, os.WEXITED | os.WNOHANG | os.WNOWAIT) is None:
                cost = cpu_seconds(recording.pid), peak_of(recording.pid)
                time.sleep(0.02)
            target.wait()
    return cost


def crowds(sonde: str) -> None:
    build(HERE.parent / "tests/programs/crowd.c", "-pthread")
    unlimited = ["prlimit", "--nofile=16384"]
    for kind, count in ("threads", 2000), ("mappings", 50000):
        ours = attach_to_crowd([sonde, "record", "-q"], kind, str(count))
        theirs = attach_to_crowd([*unlimited, *PERF, "-g"], kind, str(count))
        job = f"Record a process with {count:,} {kind}"
        add_row(f"{job}: CPU time", "s", ours[0], "perf -g", theirs[0])
        add_row(f"{job}: memory", "MB", ours[1], "perf -g", theirs[1])
        print(f"{kind}: {whole(output(sonde, 'fold', 'sonde.data')):.1f}% whole")
