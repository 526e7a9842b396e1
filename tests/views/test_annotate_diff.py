"""`sonde annotate`, `sonde diff` and the fields of `sonde script`."""

import os
import re
import shutil
from pathlib import Path

import pytest
from harness import SAMPLES, failure, fold, needs_root, run, sonde

STORED = SAMPLES / "version-1.data"


def instructions(text):
    """Each address with its share and the rest of its line."""
    rows = re.findall(r"^ *(?:([\d.]+)%)? +([0-9a-f]+):([> ] .*)$", text, re.M)
    return {int(address, 16): (float(share or 0), rest) for share, address, rest in rows}


@pytest.mark.parametrize("flags", [[], ["-m32"], ["-no-pie"]])
def test_annotate_agrees_with_objdump_and_with_the_samples(build, flags):
    sonde("record", build("split.c", "-g", "-Wno-overflow", *flags), 20)
    text = sonde("annotate", "alpha").stdout
    found = instructions(text)
    listing = run("objdump", "--disassemble=alpha", "--no-show-raw-insn", "split").stdout
    assert list(found) == [int(address, 16) for address in re.findall(r"^ +(\w+):", listing, re.M)]
    hits = re.findall(r"(\w+) alpha$", sonde("script", "-G", "-F", "ip,sym").stdout, re.M)
    for address, (share, _) in found.items():
        assert share == pytest.approx(100 * hits.count(f"{address:x}") / len(hits), abs=0.01)
    assert re.search(r"split\.c:\d+:  WORK\(5\);", text)
    loop = int(re.search(r"↑ jne +(\w+)", text)[1], 16)
    assert found[loop][1].startswith(">")


def test_annotate_names_calls_and_finds_inlined_functions(build):
    sonde("record", build("shapes.c", "-g"), "in_turn")
    assert re.search(r"→ callq +clock_gettime@plt", sonde("annotate", "hot").stdout)
    sonde("record", build("inlined.c", "-g"))
    assert re.match(r"# outer in .* it has inlined inner", sonde("annotate", "inner").stdout)
    assert "no sample fell in absent" in failure("annotate", "absent")


def test_annotate_refuses_other_code(build, monkeypatch):
    monkeypatch.delenv("HOME", raising=False)  # perf's cache may have a copy
    sonde("record", build("split.c"), 10)
    os.mkdir("kept")
    shutil.move("split", "kept")
    assert "is gone" in failure("annotate", "alpha")
    build("split.c", "-O1")
    assert "not the file that was recorded" in failure("annotate", "alpha")
    assert instructions(sonde("annotate", "--symfs", "kept", "alpha").stdout)
    assert "generated code" in failure("annotate", "-i", STORED, "generated")
    assert "--vmlinux" in failure("annotate", "-i", STORED, fold_leaf_in_kernel())


def fold_leaf_in_kernel():
    return next(stack for stack in fold(STORED).counts if ";vfs_read;" in stack).split(";")[-1]


@needs_root
def test_annotate_a_perf_data_and_a_stripped_function(build):
    run("strip", build("split.c"))
    run("perf", "record", "-o", "perf.data", "-N", "-e", "cpu-clock", "./split", 10)
    assert re.search(r"^# split\+0x\w+ in .*imulq", sonde("annotate").stdout, re.S)


@pytest.fixture
def two_profiles():
    Path("a").write_text("main;keep 50\nmain;shrink 30\nmain;old;gone 20\n")
    Path("b").write_text("main;keep 500\nmain;shrink 100\nmain;fresh 400\n")


def test_the_table_of_changes(two_profiles):
    rows = [line.split() for line in sonde("diff", "a", "b").stdout.splitlines() if line[0] != "#"]
    assert sorted(rows) == [
        ["20.00%", "vanished", "-20.00", "[.]", "gone"],
        ["30.00%", "10.00%", "-20.00", "[.]", "shrink"],
        ["50.00%", "50.00%", "+0.00", "[.]", "keep"],
        ["new", "40.00%", "+40.00", "[.]", "fresh"],
    ]
    assert rows[0][-1] == "fresh"
    assert re.search(r"20.00% +vanished .* old\n", sonde("diff", "--children", "a", "b").stdout)
    assert "give two profiles" in failure("diff", "a", status=2)


def test_the_differential_flame_graph(two_profiles):
    sonde("diff", "a", "b", "-o", "d.svg")
    pattern = r'<title>(\w+) \((.*)\)</title>.*?width="([\d.]+)%".*?fill="#(..)..(..)"'
    frames = {row[0]: row[1:] for row in re.findall(pattern, Path("d.svg").read_text())}
    assert frames["gone"][:2] == ("20.00% before, 0.00% after, -20.00, vanished", "10.0000")
    assert frames["fresh"][:2] == ("0.00% before, 40.00% after, +40.00, new", "20.0000")
    assert frames["fresh"][2] > frames["fresh"][3] and frames["shrink"][2] < frames["shrink"][3]


def test_diff_compares_the_last_two_recordings_whatever_the_programs_are_called(build):
    sonde("record", build("shapes.c", name="old"), "in_turn")
    sonde("record", build("shapes.c", name="new"), "deep", 1)
    assert re.search(r"vanished +-[45]\d\.\d+ +\[\.\] other", sonde("diff").stdout)
    assert re.search(r"<title>main \(\d\d+\.\d+% before, \d\d+", sonde("diff", "--flame").stdout)


def test_scripts_fields():
    lines = sonde("script", "-G", STORED).stdout.splitlines()
    usual = (
        r" *split +\d+ \[\d{3}\] +\d+\.\d{6}: +1001001 cpu-clock: +\w+ alpha\+0x\w+ \(/.*/split\)"
    )
    assert len(lines) == fold(STORED).total
    assert sum(bool(re.fullmatch(usual, line)) for line in lines) == fold(STORED).count(";alpha;$")
    times = sonde("script", "-F", "time", "--ns", STORED).stdout.replace(":", "").split()
    assert times == sorted(times, key=float) and re.fullmatch(r"\d+\.\d{9}", times[0])
    assert re.match(r" *\S+ +\d+/\d+ +\d+\.", sonde("script", "-F", "+pid,-cpu", STORED).stdout)
    assert re.search(r"generated\+0x\w+ \(/tmp/perf-\d+\.map\)", sonde("script", STORED).stdout)
    assert "unknown field 'colour'" in failure("script", "-F", "colour", status=2)
