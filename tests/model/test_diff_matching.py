"""How `diff` matches functions across builds: two of one name are never taken for one."""

import re
from pathlib import Path

import pytest
from harness import PROGRAMS, needs_root, run, sonde

UTIL = """#include "spin.h"
__attribute__((noinline)) static void scan(void) {{ SPIN({0}); }}
__attribute__((noinline)) static void lone_{1}(void) {{ SPIN(20); }}
void run_{1}(void) {{ scan(); lone_{1}(); }}
"""
MAIN = """#include <string.h>
void run_a(void), run_b(void);
int main(int count, char **words)
{
    if (strchr(words[1], 'a')) run_a();
    if (strchr(words[1], 'b')) run_b();
}
"""
CLOSURES = """use std::hint::black_box;
#[inline(never)] fn call(f: &dyn Fn(u64) -> u64) -> u64 { black_box(f)(30_000_000) }
fn main() {
    call(&|n| (0..n).fold(5, |s, i| s + black_box(i)));
    call(&|n| (0..n).fold(7, |s, i| s ^ black_box(i)));
}
"""


def compile_units(*flags):
    Path("main.c").write_text(MAIN)
    for unit, milliseconds in ("a", 60), ("b", 20):
        Path(unit).mkdir()
        Path(unit, "util.c").write_text(UTIL.format(milliseconds, unit))
        own = [flag.format(Path(unit).resolve()) for flag in flags]
        run("gcc", "-O1", f"-I{PROGRAMS}", *own, "-c", "util.c", cwd=unit)


def record(name, *command):
    sonde("record", "-o", name, *command)


def link(*units, flags=()):
    run("gcc", *flags, "main.c", *(f"{unit}/util.o" for unit in units), "-o", "tool")


def fates(pattern, *options):
    table = sonde("diff", *options, "before", "after").stdout
    rows = re.findall(rf"^ +(\S+) +(\S+) .*\[.\] ((?:{pattern}).*)", table, re.M)
    return {
        name: "new" if before == "new" else "vanished" if after == "vanished" else "matched"
        for before, after, name in rows
    }


@pytest.mark.parametrize(
    "flags, names",
    [
        (["-g"], ["a/util.c", "b/util.c"]),
        ([], ["util.c #1", "util.c #2"]),
        (["-g", "-ffile-prefix-map={}=."], ["util.c #1", "util.c #2"]),
    ],
    ids=["dwarf", "symbols", "mapped alike"],
)
def test_two_runs_of_one_build(flags, names):
    compile_units(*flags)
    link("a", "b")
    record("before", "./tool", "a")
    record("after", "./tool", "b")
    first, second = (f"scan ({name})" for name in names)
    assert fates(r"scan\b") == {first: "vanished", second: "new"}
    record("after", "./tool", "ab")
    assert fates(r"scan\b") == {first: "matched", second: "new"}


@pytest.mark.parametrize("flags", [[], ["-g", "-ffile-prefix-map={}=."]], ids=["symbols", "dwarf"])
def test_the_order_of_linking_matches_nothing(flags):
    compile_units(*flags)
    for name, units in ("before", "ab"), ("after", "ba"):
        link(*units)
        record(name, "./tool", "ab")
    assert fates(r"scan\b|lone_") == {
        "lone_a": "matched",
        "lone_b": "matched",
        "scan (util.c #1, before)": "vanished",
        "scan (util.c #2, before)": "vanished",
        "scan (util.c #1, after)": "new",
        "scan (util.c #2, after)": "new",
    }


def test_closures_with_and_without_dwarf():
    Path("main.rs").write_text(CLOSURES)
    for name, flags in ("before", []), ("after", ["-g"]):
        run("rustc", "-O", *flags, "main.rs")
        record(name, "./main")
    found = fates(r"main::main::{{closure}} ", "--no-inline")
    assert sorted(found.values()) == ["new", "new", "vanished", "vanished"]
    assert all("(main.rs:" in name for name, fate in found.items() if fate == "new")


def record_script(name, text, *arguments):
    Path("job.py").write_text(text)
    record(name, "/usr/bin/python3", "job.py", *arguments)


@needs_root
def test_lambdas_of_an_unchanged_script():
    text = "import sys\n" + "f = lambda: sum(range(5000000))\ng = lambda: sum(range(5000000))\n"
    for name, called in ("before", "f"), ("after", "g"):
        record_script(name, text + "globals()[sys.argv[1]]()\n", called)
    assert fates(r"<lambda> \(job") == {
        "<lambda> (job.py:2)": "vanished",
        "<lambda> (job.py:3)": "new",
    }


GETS = "def get():\n    sum(range(5000000))\nget()\n" * 2


@needs_root
def test_an_edit_that_moves_one_namesake_to_the_line_of_another():
    record_script("before", GETS)
    record_script("after", "\n" + GETS)
    assert fates(r"get \(job") == {"get (job.py:2)": "matched", "get (job.py:5)": "matched"}
    record_script("after", "\n\n\n" + GETS)
    assert fates(r"get \(job") == {
        "get (job.py:1, before)": "vanished",
        "get (job.py:4, before)": "vanished",
        "get (job.py:4, after)": "new",
        "get (job.py:7, after)": "new",
    }
