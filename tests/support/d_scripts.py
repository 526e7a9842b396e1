"""Runs D scripts, and compares what they print."""

import os
import re

from harness import PROJECT, sonde

SCRIPTS = PROJECT / "tests" / "dtrace" / "scripts"


def dtrace(*arguments, **options):
    return sonde("dtrace", *arguments, env={**os.environ, "TZ": "UTC"}, **options)


def printed(program, *arguments, **options):
    """What a quiet script prints, which must raise no complaint."""
    done = dtrace("-q", "-s", "-", *arguments, input=program, **options)
    assert not done.stderr
    return done.stdout.strip("\n")


def assert_prints_its_result(script, text):
    """Blanks at the ends of lines, and the CPU's number, do not count."""
    text = re.sub(r"^ +\d+(?= +\d+ +\w*:\w)", "  0", text, flags=re.M)
    assert re.sub(r" +$", "", text, flags=re.M).rstrip() == (
        script.with_suffix(".out").read_text().rstrip()
    )


def flow_of(text):
    """The depth, arrow and function of each entry and return that flowindent printed."""
    found = re.findall(r"^ *\d+  ( *)(->|<-|=>|<=) (\S+(?: \S+)*)", text, re.M)
    return [(len(indent) // 2, arrow, name) for indent, arrow, name in found]
