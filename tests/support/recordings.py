"""Writes recordings whose content is known, by docs/internals/recording-format.md alone."""

import struct
import zlib
from pathlib import Path

from harness import run

PERIOD = 1_000_000
START = 5_000_000_000
UNKNOWN_CPU = 2**32 - 1
NOT_SAMPLED = "[not sampled]"
STRINGS, METADATA, EVENTS, MODULES, LOCATIONS, STACKS, THREADS, NAMES = range(1, 9)
SAMPLES, PROGRESS, END, WAITS, TOTALS, COUNTS = 10, 11, 12, 13, 14, 16
TRACE_PART, ROLES, LABEL_SETS, LABELS, EVENT_STACKS = 15, 20, 21, 22, 23
NATIVE, ASLEEP, SLEEP = 1, ord("S"), 1


def unsigned(*numbers):
    data = bytearray()
    for number in numbers:
        while number > 127:
            data.append(number & 127 | 128)
            number >>= 7
        data.append(number)
    return bytes(data)


def signed(*numbers):
    data = bytearray()
    for number in numbers:
        while not -64 <= number < 64:
            data.append(number & 127 | 128)
            number >>= 7
        data.append(number & 127)
    return bytes(data)


def block(kind, data):
    return unsigned(kind, len(data)) + data


class Recording:
    """A second of cpu-clock at 1,000 Hz. A task is (name, pid, tid); times count from the start."""

    def __init__(self, *metadata, lost=0):
        self.tables = {kind: {} for kind in (STRINGS, MODULES, LOCATIONS, STACKS, THREADS)}
        self.label_sets, self.trace = {}, []
        self.metadata = [unsigned(self.string(key), self.string(value)) for key, value in metadata]
        self.event = unsigned(self.string("cpu-clock"), 1_000_000_000 // PERIOD, 0, 8192)
        self.lost, self.module_kind = lost, NATIVE
        self.names, self.samples, self.waits, self.totals = {}, [], [], []

    def row(self, table, data):
        return self.tables[table].setdefault(data, len(self.tables[table]) + 1)

    def string(self, text):
        return self.row(STRINGS, unsigned(len(text.encode())) + text.encode())

    def thread(self, task):
        return self.row(THREADS, signed(*task[1:]) + unsigned(self.string(task[0])))

    def stack(self, folded):
        stack = 0
        for name in folded.split(";"):
            path, kind = (name, 0) if name == NOT_SAMPLED else ("/made/up", self.module_kind)
            module = self.row(MODULES, unsigned(self.string(path), 0, kind, 0, 0))
            location = self.row(LOCATIONS, unsigned(module, self.string(name), 0))
            self.names[location] = unsigned(location, 0, 1, self.string(name), 0, 0)
            stack = self.row(STACKS, (stack, location))
        return stack

    def labels(self, labels):
        """A value is text, or a number and its unit."""
        rest = 0
        for key, value in (labels or {}).items():
            text, number, unit = (value, 0, "") if isinstance(value, str) else ("", *value)
            key, text, unit = (self.string(word) if word else 0 for word in (key, text, unit))
            row = rest, unsigned(key, text) + signed(number) + unsigned(unit)
            rest = self.label_sets.setdefault(row, len(self.label_sets) + 1)
        return rest

    def sample(self, time, task, folded, count=1, cpu=0, cut=0, labels=None):
        rest = unsigned(0, cpu, self.thread(task), cut, self.stack(folded))
        self.samples.append((START + time, count, rest, self.labels(labels)))

    def not_sampled(self, time, task, count):
        self.sample(time, task, NOT_SAMPLED, count, UNKNOWN_CPU)

    def sleep(self, time, task, length, labels=None):
        where = self.thread(task), 0, self.stack("main;nap")
        rest = unsigned(0, length, 0, ASLEEP, SLEEP, 0, *where, 0, 0, 0)
        self.waits.append((START + time, rest, self.labels(labels)))

    def embed(self, folder):
        for path in Path(folder).iterdir():
            self.trace.append(block(TRACE_PART, path.name.encode() + b"\0\0" + path.read_bytes()))

    def event_stack(self, time, tid, folded, cut=0, labels=None):
        rest = unsigned(cut, self.stack(folded), self.labels(labels))
        self.trace.append(block(EVENT_STACKS, signed(START + time, tid) + rest))

    def ran(self, task, running):
        self.totals.append(unsigned(START + 1000 * PERIOD, running, 0, 0, 0, self.thread(task)))

    def blocks(self):
        stacks = [
            unsigned(own - caller, location)
            for (caller, location), own in self.tables[STACKS].items()
        ]
        for kind, rows in {**self.tables, STACKS: stacks}.items():
            yield block(kind, unsigned(1) + b"".join(rows))
        yield block(METADATA, unsigned(0) + b"".join(self.metadata))
        sets = [unsigned(own - rest) + label for (rest, label), own in self.label_sets.items()]
        yield block(LABEL_SETS, unsigned(1) + b"".join(sets))
        yield block(EVENTS, unsigned(0) + self.event)
        yield block(NAMES, b"".join(self.names.values()))
        yield block(PROGRESS, unsigned(START, START + 1000 * PERIOD, self.lost))
        for time, count, rest, labels in sorted(self.samples):
            if labels:
                yield block(LABELS, unsigned(0, labels))
            if count != 1:
                yield block(COUNTS, unsigned(0, count))
            yield block(SAMPLES, signed(time, count * PERIOD) + rest)
        for time, rest, labels in self.waits:
            if labels:
                yield block(LABELS, unsigned(0, labels))
            yield block(WAITS, signed(time) + rest)
        yield block(TOTALS, b"".join(self.totals))
        yield from self.trace
        yield block(END, b"")

    def write(self, path="sonde.data"):
        plain = b"".join(self.blocks())
        packed = run("zstd", input=plain, text=False).stdout
        chunk = b"\xc5SCK" + struct.pack("<4I", 0, len(packed), len(plain), zlib.crc32(packed))
        chunk += struct.pack("<I", zlib.crc32(chunk))
        Path(path).write_bytes(b"\x89SONDE\r\n" + struct.pack("<2I", 1, 0) + chunk + packed)
        return path
