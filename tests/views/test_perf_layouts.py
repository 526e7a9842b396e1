"""report, diff and annotate beside perf's own, on the same perf.data."""

import re
from collections import Counter
from pathlib import Path

import pytest
from harness import failure, run, sonde
from perf_flags import PERF

# The two may name code outside the program differently.
FUNCTIONS = ["leaf", "light", "heavy", "work", "main"]
OWN = ["--symbols", ",".join(FUNCTIONS)]


@pytest.fixture(scope="module")
def data(compiled, tmp_path_factory):
    folder = tmp_path_factory.mktemp("perf")
    flags = "-O1", "-g", "-fno-omit-frame-pointer", "-fno-optimize-sibling-calls"
    program = compiled("two_threads.c", *flags)
    for name, options, units in ("flat", [], 6), ("longer", [], 20), ("stacks", ["-g"], 6):
        record = "record", "-N", "--no-bpf-event", "-e", "cpu-clock:u", "-F", 2999, *options
        run(PERF, *record, "--timestamp-boundary", "-o", folder / name, program, units)
    return folder


def both(*arguments):
    return sonde(*arguments).stdout, run(PERF, *arguments).stdout


def cells(line, separator=r"\s\s+"):
    return [cell.strip() for cell in re.split(separator, line.lstrip("#").strip())]


def rows(text, separator=r"\s\s+"):
    return [cells(line, separator) for line in text.splitlines() if line and line[0] != "#"]


def heading(text, separator=r"\s\s+"):
    return cells(re.search(r"# Event count.*\n#\n(.*)", text)[1], separator)


@pytest.mark.parametrize(
    "options, ranked_by",
    [
        ("-F overhead,sample,period,sym", 1),
        ("-F sym,overhead", 2),
        ("-F comm,sym,sample", 3),
        ("-F pid,period", 2),
        ("-F sample,comm -s sym", 1),
        ("-F +period,comm -n -s sym", 1),
        ("-s +pid", 1),
        ("-s sym,period,SYM,c", 1),
        ("-s comm -s sym --show-total-period", 1),
        ("-s sym,overhead", 2),
        ("-s time,sym", 1),
        ("-s time,overhead,sym --time-quantum 10ms", 2),
        ("-F time,sample --time-quantum 2500us --ns", 2),
        ("-F sym,sample --time 25%/2", 2),
        ("-F sym,sample --time 30%-100%", 2),
    ],
)
def test_columns_and_their_order(data, options, ranked_by):
    # perf keeps or drops a whole row by its first sample's function.
    own = OWN if re.search(r"sym|\+", options) else []
    ours, perfs = both("report", "--stdio", "-i", data / "flat", *own, *options.split())
    assert heading(ours) == heading(perfs)
    assert rows(ours) and sorted(rows(ours)) == sorted(rows(perfs))
    # Rows that tie may come in any order.
    assert [row[:ranked_by] for row in rows(ours)] == [row[:ranked_by] for row in rows(perfs)]


def test_timestamps_choose_the_same_samples(data):
    times = re.findall(r"[\d.]+", run(PERF, "script", "-i", data / "flat", "-Ftime", "--ns").stdout)
    options = "-i", data / "flat", "-F", "time", "--ns", "--time", f"{times[5]},{times[-9]}"
    for text in both("script", *options):
        assert re.findall(r"[\d.]+", text) == times[5:-8]


def test_a_time_with_two_meanings_is_refused(data):
    times = run(PERF, "script", "-i", data / "flat", "-Ftime", "--ns").stdout.split(":")
    options = "script", "-i", data / "flat", "-F", "time", "--ns", "--time"
    message = failure(*options, f"0.001,{times[9].strip()}", status=2)
    own, perfs = re.findall(r"--time (\S+) for the", message)
    assert sonde(*options, perfs).stdout.count(":") == 10
    assert sonde(*options, own).stdout == sonde(*options, "0.001,").stdout


def test_diff_falls_back_on_perfs_two_files(data):
    Path("perf.data.old").symlink_to(data / "flat")
    Path("perf.data").symlink_to(data / "longer")
    assert sonde("diff").stdout == sonde("diff", "perf.data.old", "perf.data").stdout


@pytest.mark.parametrize("separator", [",", ";", "\t"])
def test_separators(data, separator):
    ours, perfs = both("report", "--stdio", "-i", data / "flat", *OWN, "-n", "-t", separator)
    assert heading(ours, separator) == heading(perfs, separator)
    assert sorted(rows(ours, separator)) == sorted(rows(perfs, separator))
    assert ("work.er" if separator == "," else "work,er") in ours


def paths(text):
    """Each row of a hierarchy, as it is printed, with those that it stands under."""
    found, above = set(), {}
    for line in filter(None, map(str.rstrip, re.sub("^#.*", "", text, flags=re.M).splitlines())):
        indent = line.index("%")
        above = {depth: row for depth, row in above.items() if depth < indent} | {indent: line}
        if set(re.findall(r"\[\.\] (.*)", "\n".join(above.values()))) <= set(FUNCTIONS):
            found.add(tuple(above.values()))
    return found


@pytest.mark.parametrize("options", ["", "-n", "-s sym,comm", "-s time,comm,sym"])
def test_hierarchies(data, options):
    options = "--stdio", "-i", data / "flat", "--hierarchy", *options.split()
    ours, perfs = both("report", *options)
    assert heading(ours) == heading(perfs)
    assert len(paths(ours)) > 4 and paths(ours) == paths(perfs)


def stacks_by_row(text):
    """Of -g folded or flat, with only the program's own functions in them."""
    found = Counter()
    for function, below in re.findall(r"\[\.\] (\w+) *\n((?:(?!.*\[\.\]|#).*\n)*)", text):
        for count, names in re.findall(r"^ *(\d+)\s((?:(?! *\d+\s).*\n?)*)", below, re.M):
            own = [name for name in re.split(r"[;\s]+", names) if name in FUNCTIONS]
            found[function, *own] += int(count)
    return {path: count for path, count in found.items() if path[0] in FUNCTIONS}


@pytest.mark.parametrize(
    "options",
    [
        "-g folded,0,count",
        "-g folded,0,callee,period",
        "-g folded,0,count --no-children",
        "-g fold,0,count --no-children -G",
        "-g flat,0,count --no-children",
    ],
)
def test_folded_and_flat_call_graphs(data, options):
    options = "--stdio", "-i", data / "stacks", "-s", "sym", *OWN, *options.split()
    ours, perfs = map(stacks_by_row, both("report", *options))
    assert len(ours) >= 4 and ours == perfs


@pytest.mark.parametrize("compute", ["delta", "delta-abs", "ratio"])
def test_diff_computes_the_same(data, compute):
    options = "-c", compute, "-p", "-t", ";", "-s", "symbol", data / "flat", data / "longer"
    ours, perfs = (
        {row[-1]: row for row in rows(text, ";") if row[-1] in ("[.] leaf", "[.] heavy")}
        for text in both("diff", *options)
    )
    assert len(ours) == 2
    for name, (before, _, computed, base_period, period, _) in ours.items():
        assert [before[:-1], base_period, period] == [perfs[name][i] for i in (0, 1, 3)]
        assert float(computed) == pytest.approx(float(perfs[name][2].strip("%") or 0), abs=0.011)


def hot_instructions(text):
    """Those over 0.5%, as (share, address, mnemonic, source line or "")."""
    found = re.findall(r"^ +([\d.]+)[% :]+([0-9a-f]+):\W+(\w+).*?(?: // (\S+))?$", text, re.M)
    return [instruction for instruction in found if float(instruction[0]) > 0.5]


def with_every_line_named(instructions):
    """perf leaves out a source line that it has just named."""
    line = None
    for *rest, named in instructions:
        line = named or line
        yield (*rest, line)


def test_annotate_ranks_the_same_lines_in_intel_syntax(data):
    ours, perfs = both("annotate", "--stdio", "-i", data / "flat", "-l", "-M", "intel", "leaf")
    summaries = [re.findall(r"^ +([\d.]+) (two_threads.c:\d+)$", t, re.M) for t in (ours, perfs)]
    assert summaries[0] and sorted(summaries[0]) == sorted(summaries[1])
    assert summaries[0] == sorted(summaries[0], key=lambda line: -float(line[0]))
    assert hot_instructions(ours) == list(with_every_line_named(hot_instructions(perfs))) != []
    loads = r"([0-9a-f]+):\W+mov +(\w+), ?qword ptr \[rip ?\+ ?(\w+)\]"
    assert re.findall(loads, ours) == re.findall(loads, perfs.lower()) != []
