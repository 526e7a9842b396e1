"""Functions, binaries and source files of one name stay apart, in each view, filter and export."""

import json
import os
import re
import shutil
import struct
import zlib
from collections import Counter
from pathlib import Path

import pytest
from harness import PROGRAMS, fold, installed, needs_root, profile, report_rows, run, sonde
from pages import Page
from pprofs import export_pprof
from terminal import Terminal

SOURCES = PROGRAMS / "namesakes"
UNITS = ["main.c", "btree.c", "a/util.c", "b/util.c"]
# Milliseconds of CPU time, which are samples too.
SCANS = {"scan (btree.c)": 120, "scan (a/util.c)": 60, "scan (b/util.c)": 30}
STEPS = {"step (btree.c)": 20, "step (a/util.c)": 40, "step (b/util.c)": 80}


def about(milliseconds):
    return pytest.approx(milliseconds, rel=0.2, abs=8)


def totals(stacks, pattern):
    """The samples under each frame whose name starts so. The kernel's `step_into` does not."""
    counts = Counter()
    for stack, count in stacks.counts.items():
        for name in set(stack.split(";")[1:]):
            counts[name] += count
    return {name: n for name, n in counts.items() if re.match(f"(?:{pattern})(?!_)", name)}


def compile_units(program, *flags, sources=SOURCES):
    Path(program).parent.mkdir(exist_ok=True)
    run("gcc", "-O2", *flags, *(sources / unit for unit in UNITS), "-o", program)
    return Path(program).resolve()


def symbols(*arguments):
    return {row[-1][4:]: int(row[1]) for row in report_rows("-n", "-g", "none", *arguments)}


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    """A folder with the program `one`, its recording, and one of it and another build, `two`."""
    folder = tmp_path_factory.mktemp("namesakes")
    compile_units(folder / "one", "-g")
    compile_units(folder / "two", "-g", "-DSCALE=2")
    sonde("record", "-o", "one.data", "./one", cwd=folder)
    sonde("record", "-o", "both.data", "sh", "-c", "./one; ./two", cwd=folder)
    return folder


@pytest.fixture
def one(made):
    shutil.copy(made / "one.data", "sonde.data")


@pytest.fixture
def both(made):
    shutil.copy(made / "both.data", "sonde.data")


def test_statics_are_apart_and_copies_are_not(one, made):
    stacks = fold()
    assert totals(stacks, "scan") == about(SCANS) and totals(stacks, "step") == about(STEPS)
    assert " halved.cold\n" in run("nm", made / "one").stdout
    assert totals(stacks, "shared|halved") == about({"shared": 45, "halved": 50})
    rows = {row[-1]: row[0] for row in report_rows("--children", "-g", "none")}
    for name, count in totals(stacks, "scan").items():
        assert rows[f"[.] {name}"] == f"{100 * count / stacks.total:.2f}%"
    assert all(f"[.] {name} (inlined)" in rows for name in STEPS)
    assert SCANS.keys() | STEPS.keys() <= {row[-1] for row in report_rows("-s", "caller")}
    tree, script = sonde("report", "--stdio", "-g").stdout, sonde("script").stdout
    sonde("flame", "-o", "flame.svg")
    for name in SCANS:
        assert f"-{name}\n" in tree or f" {name}\n" in tree
        assert f" {name}+0x" in script and f"<title>{name} (" in Path("flame.svg").read_text()
    assert totals(fold("-", input=script), "scan|step") == totals(stacks, "scan|step")


@pytest.mark.parametrize(
    "flags, strip, names",
    [
        ([], [], ["scan (btree.c)", "scan (util.c #1)", "scan (util.c #2)"]),
        (["-g"], ["--strip-debug"], ["scan (#1)", "scan (#2)", "scan (#3)"]),
        (["-g", "-flto"], [], list(SCANS)),
    ],
    ids=["symbols", "no file symbols", "lto"],
)
def test_statics_in_other_builds(flags, strip, names):
    program = compile_units("program", *flags)
    if strip:
        run("strip", *strip, program)
    stacks = profile(program)
    assert totals(stacks, "scan") == about(dict(zip(names, SCANS.values())))
    assert totals(stacks, "halved") == about({"halved": 50})
    assert totals(fold("--symbols", names[1]), "scan").keys() == {names[1]}


def without_declarations(data):
    """A recording as release 1.0 wrote it."""

    def take(blocks, at):
        end = next(i for i in range(at, len(blocks)) if blocks[i] < 0x80) + 1
        return sum((byte & 0x7F) << 7 * i for i, byte in enumerate(blocks[at:end])), end

    old, at = data[:16], 16
    while at < len(data):
        sequence, size = struct.unpack_from("<2I", data, at + 4)
        blocks = run("zstd", "-d", input=data[at + 24 :][:size], text=False).stdout
        kept, start = b"", 0
        while start < len(blocks):
            length, body = take(blocks, start + 1)
            kept += blocks[start : body + length] if blocks[start] != 17 else b""
            start = body + length
        packed = run("zstd", input=kept, text=False).stdout
        head = b"\xc5SCK" + struct.pack("<4I", sequence, len(packed), len(kept), zlib.crc32(packed))
        old += head + struct.pack("<I", zlib.crc32(head)) + packed
        at += 24 + size
    return old


def test_a_recording_with_no_declarations_goes_by_its_lines(one):
    Path("old.data").write_bytes(without_declarations(Path("sonde.data").read_bytes()))
    wanted = "scan|shared|halved"
    assert totals(fold("old.data"), wanted) == totals(fold(), wanted)
    assert totals(fold("old.data"), "scan").keys() == SCANS.keys()


@pytest.mark.parametrize(
    "wanted, meant",
    [
        ("scan", SCANS),
        ("scan (a/util.c)", ["scan (a/util.c)"]),
        ("scan (util.c)", ["scan (a/util.c)", "scan (b/util.c)"]),
        ("scan (namesakes/btree.c:3 in one)", ["scan (btree.c)"]),
        ("scan (one)", SCANS),
        ("scan (tree.c)", []),
    ],
)
def test_filters_and_annotate_take_any_qualifier(one, wanted, meant):
    assert totals(fold("--symbols", wanted), "scan").keys() == set(meant)
    assert symbols("--symbols", wanted).keys() == set(meant)
    listing = sonde("annotate", wanted, status=0 if meant else 1).stdout
    assert set(re.findall(r"^# (scan.*) in /", listing, re.M)) == set(meant)


def test_source_paths_are_as_long_as_they_need_to_be(one):
    files = {row[-1] for row in report_rows("-s", "srcfile")}
    assert {"a/util.c", "b/util.c", "btree.c", "main.c", "work.h"} <= files
    assert {"a/util.c:5", "b/util.c:5", "btree.c:5"} <= {
        r[-1] for r in report_rows("-s", "srcline")
    }
    assert totals(fold("--lines"), r"scan .*:5") == about(
        {name.replace(")", ":5)"): count for name, count in SCANS.items()}
    )
    assert re.search(r"^ +b/util.c:5: +SPIN\(30\)", sonde("annotate", "scan").stdout, re.M)


def test_a_program_is_named_only_where_no_column_does_it(both):
    assert totals(fold(), r"main|halved|_start(?! \(ld-)").keys() == {"main", "halved", "_start"}
    for keys in ("comm,sym", "dso,sym"):
        assert [row[-1] for row in report_rows("-s", keys, "-S", "main")] == ["[.] main"] * 2
    assert symbols("-s", "sym", "-S", "main") == about({"main (one)": 20, "main (two)": 40})
    assert symbols("-s", "sym", "-S", "scan (btree.c)") == about(
        {"scan (btree.c in one)": 120, "scan (btree.c in two)": 240}
    )
    assert {row[1] for row in report_rows("-S", "main (two)")} == {"two"}
    assert " main+0x" in sonde("script").stdout and fold("--compat").count("^two;.*;main;") > 400
    sonde("flame", "--reverse", "-o", "flame.svg")
    boxes = re.findall(r"<title>scan \(btree.c\) \((\d+) samples", Path("flame.svg").read_text())
    assert sorted(map(int, boxes))[-2:] == about([120, 240])


def test_binaries_of_one_base_name_or_one_path(made):
    for build, folder in ("one", "old"), ("two", "new"):
        os.mkdir(folder)
        shutil.copy(made / build, f"{folder}/tool")
    stacks = profile("sh", "-c", "old/tool; new/tool")
    halved = totals(stacks, "halved")
    # It has the plain name above a callee that happens to be sampled in one build alone.
    assert halved.pop("halved", 0) < 8 and not stacks.count(";halved;$")
    assert halved == about({"halved (old/tool)": 50, "halved (new/tool)": 50})
    assert [row[2] for row in report_rows("-S", "scan (btree.c)")] == ["new/tool", "old/tool"]
    assert {row[2] for row in report_rows("--dsos", "old/tool")} == {"old/tool"}

    stacks = profile("sh", "-c", "ln old/tool job; ./job; ln -f new/tool job; ./job")
    ids = [
        re.search(r"Build ID: (\w{8})", run("readelf", "-n", made / build).stdout)[1]
        for build in ("one", "two")
    ]
    assert totals(stacks, r"scan \(btree.c in") == about(
        {f"scan (btree.c in job@{ids[0]})": 120, f"scan (btree.c in job@{ids[1]})": 240}
    )
    assert stacks.count(";_start;.*;main;btree;scan") == about(360)
    assert [row[2] for row in report_rows("-S", "scan (btree.c)")] == [
        f"job@{each}" for each in reversed(ids)
    ]


def test_diff_matches_functions_across_builds(one):
    """The second build is made elsewhere, has its lines moved, and runs only one `scan`."""
    sources = Path(shutil.copytree(SOURCES, "elsewhere/src")).resolve()
    shutil.copy(PROGRAMS / "spin.h", "elsewhere")
    for unit in UNITS:
        text = re.sub(r"\tin_.\(\);\n", "", (sources / unit).read_text())
        (sources / unit).write_text("\n\n\n" + text)
    sonde("record", "-o", "after.data", compile_units("one", "-g", sources=sources))
    table = sonde("diff", "sonde.data", "after.data").stdout
    rows = re.findall(r"^ +(\S+) +(\S+) .*\[\.\] ((?:scan|halved).*)", table, re.M)
    assert {name: (before[-1], after[-1]) for before, after, name in rows} == {
        "scan (btree.c)": ("%", "%"),
        "halved": ("%", "%"),
        "scan (a/util.c)": ("%", "d"),
        "scan (b/util.c)": ("%", "d"),
    }


def test_exports(both):
    expected = {"main (one)", "main (two)", "scan (a/util.c in one)", "scan (b/util.c in one)"}
    for form in ("speedscope", "firefox", "perfetto"):
        text = sonde("export", "--format", form).stdout
        assert [name for name in expected if name not in text] == [], form
        if form == "speedscope":
            files = {f["name"]: f.get("file") for f in json.loads(text)["shared"]["frames"]}
            assert files["scan (b/util.c in one)"] == str(SOURCES / "b/util.c")
    export_pprof()
    top = run("go", "tool", "pprof", "-top", "-nodefraction=0", "exported").stdout
    assert expected <= set(re.findall(r"% +(\w.*\))$", re.sub(r"(?m)^.*%", "%", top), re.M))


def test_the_page_keeps_each_main_in_its_program(browser, both):
    page = Page(browser, fragment="tab=functions&search=%5Emain")
    assert [row[-2:] for row in page.rows("#functions")] == [["main", "two"], ["main", "one"]]
    page.open("")
    assert page.stacks() == fold().counts
    page.open("tab=source&search=%5Escan")
    assert "a/util.c:5" in {cell for row in page.rows("#lines") for cell in row}
    assert any(";scan (a/util.c:5)" in stack for stack in Page(browser, "--lines").stacks())


def test_the_terminal_browser(both):
    terminal = Terminal("report", "-S", "scan (a/util.c in two)")
    terminal.shows(r"two +two +\[\.\] scan \(a/util.c\)")
    terminal.press("Enter").shows(r"in_a \(two\)", but_not=r"in_b|\(one\)")
    terminal.press("Left").shows("Shared Object")
    terminal.press("a").shows(r"^scan \(a/util.c in two\)$[\s\S]*\d% +\w+:")


@pytest.mark.parametrize("compiler", ["g++", "clang++"])
def test_cpp_functions_with_no_linkage(build, compiler):
    program = build("namesakes.cpp", "-g", compiler=compiler)
    stacks = profile(program, options=("-e", "page-faults", "-c", 1))
    steps = totals(stacks, r"\(anonymous namespace\)::")
    assert {name.split("::")[1]: n for name, n in steps.items()} == {"Parser": 90, "Writer": 30}
    assert sorted(totals(stacks, r"main::.*operator\(\)").values()) == [60, 120]
    assert totals(stacks, "both_ways") == {"both_ways(int)": 50}
    assert fold("--symbols", "step").total == sum(steps.values())
    assert fold("--symbols", "Writer::step").total == min(steps.values())


VIEWS = """import time
def spin(seconds):
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        sum(range(3000))
def get(seconds):
    spin(seconds)
"""
SHOP = """import json, orders.views, users.views
class Orders:
    def get(self):
        users.views.spin(0.12)
class Users:
    def get(self):
        users.views.spin(0.06)
users.views.spin(0.05)
Orders().get(), Users().get(), orders.views.get(0.09), users.views.get(0.03)
json.loads("{}", object_hook=lambda _: users.views.spin(0.03))
"""


@needs_root
@pytest.mark.parametrize("python", installed("python-*/bin/python3", "/usr/bin/python3"))
def test_python(python):
    for package in ("orders", "users"):
        os.mkdir(package)
        Path(package, "views.py").write_text(VIEWS)
    Path("shop.py").write_text(SHOP)
    stacks = profile(python, "shop.py")
    has_classes = run(python, "-c", "print(hasattr(compile('', '', 'exec'), 'co_qualname'))").stdout
    methods = ["Orders.get (shop.py)", "Users.get (shop.py)"]
    if has_classes != "True\n":
        methods = ["get (shop.py:3)", "get (shop.py:6)"]
    gets = dict(zip([*methods, "get (orders/views.py)", "get (users/views.py)"], [120, 60, 90, 30]))
    pattern = r"(\w+\.)?get \((shop|\w+/views)"
    assert totals(stacks, pattern) == about(gets)
    assert stacks.count(r";loads \(json/__init__.py\);.*decode \(json/decoder.py\);") == about(30)
    assert totals(fold("--symbols", "get"), pattern).keys() == gets.keys()
    assert totals(fold("--symbols", "get (views.py)"), pattern).keys() == gets.keys() - {*methods}
    assert totals(fold("--symbols", methods[1]), pattern).keys() == {methods[1]}
    script = "profile-199 /pid == $target/ { @[ustack()] = count() }"
    printed = sonde("dtrace", "-qn", script, "-c", f"{python} shop.py").stdout
    assert "`get (orders/views.py)\n" in printed


@needs_root
@pytest.mark.parametrize("java", installed("openjdk-*/bin/java", "/usr/bin/java"))
def test_java_overloads(java):
    run(java.with_name("javac"), "-d", ".", PROGRAMS / "Overloads.java")
    stacks = profile(java, "Overloads")
    works = {"Overloads.work(int)", "Overloads.work(java.lang.String[], long)"}
    assert totals(stacks, r"Overloads\.").keys() == {"Overloads.main", "Overloads.spin", *works}
    assert totals(fold("-S", "Overloads.work"), "Overloads.work").keys() == works
    assert totals(fold("-S", "Overloads.work(int)"), "Overloads.work").keys() == {
        "Overloads.work(int)"
    }


def test_statics_whose_names_hash_alike_are_not_namesakes():
    # The low 32 bits of hash_bytes() are the same for the two names.
    Path("hashed.c").write_text(
        """#include <time.h>
        #ifdef BOTH
        static void fdnfhhw(void) {}
        #endif
        static void fceetrj(void) {
            while (clock() < CLOCKS_PER_SEC / 20)
                for (volatile int i = 0; i < 100000; i++);
        }
        int main(void) { fceetrj(); }"""
    )
    for name, flags in ("one.data", []), ("two.data", ["-DBOTH"]):
        run("gcc", "-O0", *flags, "hashed.c", "-o", "hashed")
        sonde("record", "-o", name, "./hashed")
    assert sonde("diff", "one.data", "two.data").stdout.count("fceetrj") == 1
