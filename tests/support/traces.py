"""Runs `sonde trace`, compares its output with babeltrace2's, and writes CTF traces."""

import json
import os
import re
import struct
import subprocess
from contextlib import suppress
from pathlib import Path

from harness import run, sonde


def build_traced(prefix, source, *flags):
    """Links a program with the tracepoint library that is installed under `prefix`."""
    library = [
        f"-I{prefix}/include",
        f"-L{prefix}/lib",
        f"-Wl,-rpath,{prefix}/lib",
        "-lsonde-trace",
    ]
    run("gcc", "-O2", "-D_GNU_SOURCE", *flags, source, "-o", prefix / source.stem, *library)
    return prefix / source.stem


def trace(*arguments, **options):
    return sonde("trace", *arguments, **options)


def record(*arguments, **options):
    return trace("record", "-o", "out", *arguments, **options)


def events(folder="out", *options):
    return [
        json.loads(line) for line in trace("view", "--json", folder, *options).stdout.splitlines()
    ]


def steps(folder="out"):
    """The emitter's events as (who, n), each checked against its own text."""
    letters = "abcdefghijklmnopqrstuvwxyz" * 2
    text = trace("view", "-e", "app:step", folder).stdout
    found = re.findall(r'who = (\d+), n = (\d+), text = "(\w*)" }$', text, re.M)
    assert len(found) == text.count("\n")
    assert all(text == letters[int(n) % 50 :] for _, n, text in found)
    return [(int(who), int(n)) for who, n, _ in found]


def as_babeltrace_counts(folder="out"):
    """Kept and lost. Both readers must print the same."""
    theirs = run("babeltrace2", folder)
    ours = trace("view", folder)
    assert ours.stdout == theirs.stdout
    lost = sum(map(int, re.findall(r"Tracer discarded (\d+) event", theirs.stderr)))
    assert len(re.findall("Tracer discarded", theirs.stderr)) == theirs.stderr.count("\n")
    assert f"discarded {lost} event" in ours.stderr if lost else not ours.stderr
    return theirs.stdout.count("\n"), lost


class Asked:
    """An emitter that fires a batch whenever it is told to."""

    def __init__(self, start, *command):
        pipes = dict(stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
        self.process = start(*command, **pipes)
        assert self.process.stdout.readline() == "ready\n"

    def begin(self):
        self.process.stdin.write("\n")
        self.process.stdin.flush()

    def finish(self):
        assert self.process.stdout.readline()

    def fire(self):
        self.begin()
        self.finish()


def analyze(*arguments):
    return json.loads(trace("analyze", "--json", *arguments).stdout)


def write_trace(folder, fired, domain="ust", lost=0):
    """A CTF trace of (nanoseconds, tid, name, fields). The field `cpu` chooses the stream."""
    types = {int: "int64_t", str: "string", float: "double_t"}
    classes, streams = {}, {}
    for time, tid, name, fields in sorted(fired, key=lambda event: event[0]):
        fields = dict(fields)
        stream = streams.setdefault(fields.pop("cpu", 0), [])
        members = "".join(f"{types[type(value)]} _{key};" for key, value in fields.items())
        id = classes.setdefault((name, members), len(classes))
        stream.append(struct.pack("<QQqq", id, 10**9 + time, 100, tid))
        for value in fields.values():
            is_text = isinstance(value, str)
            form = "<d" if isinstance(value, float) else "<q"
            stream.append(value.encode() + b"\0" if is_text else struct.pack(form, value))
    Path(folder).mkdir()
    for cpu, stream in streams.items():
        for_packet = [struct.pack("<QQQ", 192, 0, cpu)] if lost else []
        bits = 8 * (24 + sum(map(len, stream)))
        for_packet += [struct.pack("<QQQ", bits, lost, cpu), *stream]
        Path(folder, f"stream_{cpu}").write_bytes(b"".join(for_packet))
    Path(folder, "metadata").write_text(
        f"""/* CTF 1.8 */
        typealias integer {{ size = 64; align = 8; }} := uint64_t;
        typealias integer {{ size = 64; align = 8; signed = true; }} := int64_t;
        typealias floating_point {{ exp_dig = 11; mant_dig = 53; align = 8; }} := double_t;
        trace {{ major = 1; minor = 8; byte_order = le; }};
        env {{ domain = "{domain}"; }};
        stream {{
            packet.context := struct {{
                uint64_t packet_size; uint64_t events_discarded; uint64_t cpu_id;
            }};
            event.header := struct {{ uint64_t id; uint64_t timestamp; }};
            event.context := struct {{ int64_t _vpid; int64_t _vtid; }};
        }};"""
        + "".join(
            f'event {{ name = "{name}"; id = {id}; fields := struct {{ {members} }}; }};\n'
            for (name, members), id in classes.items()
        )
    )


def random_spans(generator, count, tids=(101, 102, 103)):
    """Their events; and for each span its tid, names from the outermost, start and length."""
    fired, spans = [], []
    for tid in tids:
        time, open_spans = 0, []
        for left in range(count, -100, -1):
            time += generator.choice([0, 1, 500, generator.randrange(100_000)])
            if left > 0 and len(open_spans) < 6 and (not open_spans or generator.random() < 0.5):
                open_spans.append((generator.choice(["t:a", "t:b", "t:c"]), time))
                if open_spans[-1][0] in [name for name, _ in open_spans[:-1]]:
                    open_spans.pop()
                    continue
                fired.append((time, tid, open_spans[-1][0] + "_begin", {"n": left}))
            elif open_spans:
                names = tuple(name for name, _ in open_spans)
                spans.append((tid, names, open_spans[-1][1], time - open_spans[-1][1]))
                fired.append((time, tid, open_spans.pop()[0] + "_end", {}))
    return fired, spans


def write_raw_trace(declarations, data, order="le"):
    Path("out").mkdir(exist_ok=True)
    head = f"/* CTF 1.8 */ trace {{ major = 1; minor = 8; byte_order = {order}; }};"
    Path("out/metadata").write_text(head + declarations)
    Path("out/stream").write_bytes(data)


def drainer(runtime_folder):
    wanted = runtime_folder / f"sonde-{os.geteuid()}"
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            if (process / "comm").read_text() == "sonde-drainer\n":
                if (process / "fd" / "3").readlink() == wanted:
                    return int(process.name)
    return None
