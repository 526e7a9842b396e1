"""Holds a command to perf's own list of its flags: each is honoured, or refused by name.

A test gives `assert_flags_are_honoured_or_refused()` a table of the flags that Sonde honours. Every
other flag that perf lists must be refused. With PERF=PATH the lists are those of another perf.
"""

import os
import re
from dataclasses import dataclass

from harness import run, sonde

PERF = os.environ.get("PERF", "perf")


@dataclass(frozen=True)
class Flag:
    spelling: str  # "-s" or "--sort"
    name: str  # the long spelling, if it has one
    needs_value: bool


def perf_flags(command):
    """Each spelling of each flag, with those that `perf COMMAND -h` hides."""
    usage = run(PERF, command, "-h", status=None)
    flags = {}
    pattern = r"^ {4}(?:(-\w)|  )(?:[, ] (--[\w-]+))?( <)?"
    for letter, name, value in re.findall(pattern, usage.stdout + usage.stderr, re.M):
        for spelling in filter(None, (letter, name)):
            flags.setdefault(spelling, Flag(spelling, name or letter, bool(value)))
    for name in run(PERF, command, "--list-opts", status=None).stdout.split():
        if re.fullmatch(r"--[\w-]+", name):
            flags.setdefault(name, Flag(name, name, False))
    assert len(flags) > 5, usage
    return list(flags.values())


def parse(command, *words):
    """Has Sonde read the words and do nothing, since --help ends the command line."""
    return sonde(command, *words, "--help", status=None)


def refusal(command, *words):
    """The message with which the words are refused as perf's, or None."""
    done = parse(command, *words)
    is_refused = done.returncode == 2 and re.search(r"\bin perf\b", done.stderr)
    return done.stderr if is_refused else None


def fault_of_honoured(command, flag, value, before):
    if flag.needs_value and value is None:
        return "takes a value in perf, and the table has none"
    joint = "=" if flag.spelling.startswith("--") else ""
    forms = [[flag.spelling + joint + value]] if value else [[flag.spelling]]
    if flag.needs_value:
        forms.append([flag.spelling, value])
    for words in forms:
        done = parse(command, *before, *words)
        if done.returncode or not done.stdout.startswith("usage:"):
            return f"is not honoured as {words}: {done.stderr}"
    return None


def fault_of_refused(command, flag):
    message = refusal(command, flag.spelling, *["1"] * flag.needs_value)
    if not message:
        return "is neither in the table nor refused"
    if not re.search(rf"(?<![\w-]){flag.spelling}(?![\w-])", message):
        return f"is refused under another name: {message}"
    return None


def assert_flags_are_honoured_or_refused(command, honoured, before=()):
    """`honoured` maps a flag's long spelling to a value that perf takes for it, or to None.

    The flag's letter goes with it, unless the table maps that letter to False: then it is refused.
    The words of `before` precede each honoured flag.
    """
    faults = []
    for flag in perf_flags(command):
        value = honoured.get(flag.spelling, honoured.get(flag.name, False))
        if value is False:
            fault = fault_of_refused(command, flag)
        else:
            fault = fault_of_honoured(command, flag, value, before)
        if fault:
            faults.append(f"{command} {flag.spelling} {fault}")
    assert not faults, "\n".join(faults)
