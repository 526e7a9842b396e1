"""Builds of tests/programs/variant.c, and the check that no sample has another's name."""

import re
from collections import Counter

from harness import fold

NO_ID = "-Wl,--build-id=none"
# Too large for Sonde to keep a copy of.
LARGE = "-DPADDING=2200000"
PLUGIN = ("-shared", "-fPIC")


def variant(compiled, number, *flags):
    return compiled("variant.c", "-g", f"-DNAME=work_{number}", *flags)


def judge_names(*arguments):
    """For each variant that ran: the samples that have its name, and all of its samples."""
    named, taken = Counter(), Counter()
    for stack, count in fold(*arguments).sampled.counts.items():
        thread, *frames = stack.split(";")
        ran = re.match(r"work_\d+", thread)
        names = set(re.findall(r"\bwork_\d+", ";".join(frames)))
        assert names <= ({ran[0]} if ran else set()), stack
        if ran:
            taken[ran[0]] += count
            named[ran[0]] += count * len(names)
    return named, taken


def assert_all_are_named(count, *arguments):
    named, taken = judge_names(*arguments)
    assert len(taken) == count and all(named[name] > 0.7 * taken[name] for name in taken), named
