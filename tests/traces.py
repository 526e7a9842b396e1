"""What the tests of `sonde trace` share."""

import json
import re
import subprocess

from harness import run, sonde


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
