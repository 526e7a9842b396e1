"""Reads a pprof, and holds it to the rules of the stores. Every pprof of Sonde's goes through here.

Parca's rules are those of its pkg/normalizer/validate.go. Pyroscope adds that all text is UTF-8.
"""

import gzip
from collections import Counter, defaultdict
from functools import cached_property
from pathlib import Path

from harness import sonde


def varints(data):
    value = shift = 0
    for byte in data:
        value, shift = value | (byte & 127) << shift, shift + 7
        if byte < 128:
            yield value
            value = shift = 0


def fields(data):
    """A protocol buffer's values, by the numbers of their fields."""
    found, place = defaultdict(list), 0

    def number():
        nonlocal place
        start = place
        while data[place] > 127:
            place += 1
        place += 1
        return next(varints(data[start:place]))

    while place < len(data):
        tag, value = number(), number()
        if tag & 7 == 2:
            value, place = data[place : place + value], place + value
        found[tag >> 3].append(value)
    return found


def number_in(message, field):
    return (message[field] or [0])[-1]


def numbers_in(message, field):
    """A repeated field, packed or not."""
    return [n for each in message[field] for n in ([each] if type(each) is int else varints(each))]


def check_table(name, rows, text_fields, strings):
    ids = [number_in(row, 1) for row in rows]
    assert ids == list(range(1, len(rows) + 1)), f"{name} id is not sequential"
    assert all(number_in(row, field) < len(strings) for row in rows for field in text_fields)


class Profile:
    def __init__(self, packed, labels=None):
        raw = gzip.decompress(packed)
        parts = fields(raw)
        self.strings = strings = [text.decode() for text in parts[6]]
        self.mappings, self.locations, self.functions = (
            list(map(fields, parts[field])) for field in (3, 4, 5)
        )
        self.samples = [
            (numbers_in(each, 1), numbers_in(each, 2), list(map(fields, each[3])))
            for each in map(fields, parts[2])
        ]
        self.types, self.period_types = (
            [(self.text(each, 1), self.text(each, 2)) for each in map(fields, parts[field])]
            for field in (1, 11)
        )
        self.check()
        self.packed, self.labels = packed, labels
        self.size, self.sample_count = len(raw), len(self.samples)
        self.nanoseconds, self.period = number_in(parts, 9), number_in(parts, 12)
        self.time, self.duration = self.nanoseconds / 1e9, number_in(parts, 10) / 1e9
        self.comments = [strings[id] for id in numbers_in(parts, 13)]
        self.deepest = max((len(stack) for stack, _, _ in self.samples), default=0)
        self.has_labels = any(labels for _, _, labels in self.samples)

    def text(self, message, field):
        assert number_in(message, field) < len(self.strings), "invalid string index"
        return self.strings[number_in(message, field)]

    def check(self):
        assert self.strings[0] == ""
        check_table("mapping", self.mappings, (5, 6), self.strings)
        check_table("function", self.functions, (2, 3, 4), self.strings)
        check_table("location", self.locations, (), self.strings)
        for location in self.locations:
            assert number_in(location, 2) <= len(self.mappings)
            assert all(number_in(fields(line), 1) <= len(self.functions) for line in location[4])
        assert self.types or not self.samples
        for stack, values, labels in self.samples:
            assert len(values) == len(self.types)
            assert not stack or 1 <= min(stack) and max(stack) <= len(self.locations)
            for label in labels:
                assert number_in(label, 1), "a label has no key"
                assert max(number_in(label, 1), number_in(label, 2)) < len(self.strings)

    @cached_property
    def frames(self):
        """Each location's function and library. Parca takes an id for a place in the table."""
        files = ["", *(self.text(mapping, 5) for mapping in self.mappings)]
        return {
            id: (self.text(self.functions[fields(each[4][0])[1][0] - 1], 2), files[each[2][0]])
            for id, each in enumerate(self.locations, 1)
        }

    @cached_property
    def stacks(self):
        """The first type's values, by the names from the innermost."""
        found, names = Counter(), {id: name for id, (name, _) in self.frames.items()}
        for stack, values, _ in self.samples:
            found[tuple(map(names.get, stack))] += values[0]
        return found

    @cached_property
    def leaves(self):
        found = Counter()
        for stack, values, _ in self.samples:
            found[self.frames[stack[0]][0]] += values[0]
        return found


def export_pprof(*arguments):
    """Writes the file `exported`."""
    sonde("export", "--format", "pprof", "-o", "exported", *arguments)
    return Profile(Path("exported").read_bytes())
