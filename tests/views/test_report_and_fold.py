"""`sonde report` and `sonde fold` of a stored recording: layouts, filters and inputs."""

import os
import re
import shutil
import subprocess
from collections import Counter

import pytest
from harness import SAMPLES, SONDE, Stacks, failure, fold, report_rows, run, sonde

STORED = SAMPLES / "version-1.data"


@pytest.fixture(autouse=True)
def recording(folder):
    shutil.copy(STORED, "sonde.data")


def leaves(stacks):
    counts = Counter()
    for stack, count in stacks.counts.items():
        counts[stack.split(";")[-1]] += count
    return counts


def test_format_version_1_reads_as_it_always_has():
    assert sonde("fold", "--lines").stdout == (SAMPLES / "version-1.folded").read_text()


def test_the_flat_report():
    text = sonde("report", "--stdio").stdout
    assert text.startswith("# Total Lost Samples: 0\n")
    assert f"# Samples: {fold().total} of event 'cpu-clock'\n" in text
    assert re.search(r"^# Overhead +Command +Shared Object +Symbol$", text, re.M)
    assert re.search(r"^ +[\d.]+%  shapes +\[kernel\.kallsyms\] +\[k\] \w+$", text, re.M)
    assert re.search(r"^ +[\d.]+%  split +split +\[\.\] alpha$", text, re.M)
    assert "|" not in text
    shares = [float(row[0][:-1]) for row in report_rows()]
    assert shares == sorted(shares, reverse=True) and sum(shares) == pytest.approx(100, abs=0.5)


def test_self_counts_agree_with_the_folded_stacks():
    rows = report_rows("-n", "--sort", "symbol")
    assert {row[2][4:]: int(row[1]) for row in rows} == leaves(fold("--no-inline"))


def test_children_count_a_recursive_function_once():
    rows = {row[2]: row for row in report_rows("--children", "--sort", "sym")}
    stacks = fold()
    for name in ("descend", "compare"):
        assert rows[f"[.] {name}"][0] == f"{stacks.share(f';{name};'):.2f}%"
    assert rows["[.] main (split)"][0] == f"{stacks.share('^split;.*;main;'):.2f}%"
    assert rows["[.] middle (inlined)"][1] == "0.00%"


def test_the_tree_of_callees():
    text = sonde("report", "-g", "--sort", "sym", "--symbols", "in_turn").stdout
    stacks = fold()
    assert re.search(r"^# Children +Self", text, re.M) and "---in_turn\n" in text
    for name in ("hot", "other"):
        assert f"--{stacks.share(f';in_turn;{name};'):.2f}%--{name}\n" in text


def test_the_tree_of_callers():
    text = sonde("report", "-g", "callee", "--no-children", "-S", "beta").stdout
    assert re.search(r"---beta\n( +descend\n){200} +main\n", text)


def test_trees_follow_the_way_it_was_recorded(build):
    sonde("record", "-g", build("shapes.c"), "in_turn")
    assert "%--hot" in sonde("report").stdout
    assert "%--hot" not in sonde("report", "-g", "none").stdout


def test_the_header():
    header = sonde("report", "--header-only").stdout
    for line in ("captured on : 20", "event : cpu-clock at 999 Hz", f"samples : {fold().total}\n"):
        assert "# " + line in header
    assert sonde("report", "--header").stdout == header + sonde("report").stdout


@pytest.mark.parametrize("key, option", [("tgid", "--pid"), ("tid", "--tid"), ("cpu", "--cpu")])
def test_a_filter_selects_what_the_sort_key_counts(key, option):
    rows = report_rows("-n", "--sort", key)
    assert len(rows) > 1
    expected = Counter()
    for _, samples, cell in rows:
        expected[int(cell.split(":")[0])] += int(samples)
    assert {number: fold(option, number).total for number in expected} == expected


def test_filters_by_name():
    stacks = fold()
    assert fold("--comms", "first,second").total == stacks.count("^(first|second);") > 0
    assert fold("--symbols", "compare").total == stacks.count(";compare;") > 0
    assert {row[2] for row in report_rows("--dsos", "split")} == {"split"}
    assert [row[3] for row in report_rows("-S", "beta,alpha")] == ["[.] alpha", "[.] beta"]
    assert "no sample matches" in sonde("report", "-S", "nothing").stderr


def test_time_ranges_divide_the_samples():
    early, late = fold("--time", ",0.1"), fold("--time", "0.1,")
    assert early.counts + late.counts == fold().counts
    assert early.count("^split;") > 80 and early.count("^first;") == 0


def test_each_way_of_naming_the_input():
    expected = fold().counts
    os.rename("sonde.data", "moved")
    for script in ("$0 fold moved", "$0 fold -i moved", "$0 fold <moved", "cat moved | $0 fold -"):
        assert Stacks(run("sh", "-c", script, SONDE).stdout).counts == expected
    sonde("record", "true")
    assert Stacks(run("sh", "-c", "cat moved | $0 fold", SONDE).stdout).counts == expected
    os.rename("moved", "sonde.data")
    assert fold(input="").counts == expected


@pytest.mark.parametrize("command", ["fold", "report", "flame"])
def test_a_closed_pipe_ends_it_quietly(command):
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run(
        ["env", "--ignore-signal=PIPE", SONDE, command, "-q", "sonde.data"],
        stdout=writer,
        stderr=subprocess.PIPE,
    )
    os.close(writer)
    assert (done.returncode, done.stderr) == (0, b"")


@pytest.mark.parametrize(
    "arguments, status, words",
    [
        (["report", "absent"], 1, "absent"),
        (["report", "."], 1, "no CTF trace in or below ."),
        (["report", "a", "b"], 2, "unexpected argument 'b'"),
        (["report", "--sort", "colour"], 2, "choose from comm"),
        (["report", "--time", "3,1"], 2, "FROM,TO"),
        (["report", "--symfs", "absent"], 1, "--symfs takes a folder"),
        (["fold", "--weight", "heavy"], 2, "samples or period"),
        (["flame", "--colors", "tartan"], 2, "one of hot"),
        (["flame", "-i", "sonde.data", "--", "true"], 2, "one or the other"),
        (["frobnicate"], 2, "unknown command"),
    ],
)
def test_bad_input(arguments, status, words):
    assert words in failure(*arguments, status=status)
