"""stat --per-thread, on threads whose page faults are known."""

import json
import os
import re
from pathlib import Path

import pytest
from harness import SONDE, failure, run, sonde, wait_until
from orders import Orders

# The command only sets the duration. It says that counting has begun, and waits for the test.
HOLD = ["--", "sh", "-c", "touch begun; read word <finish"]


class Counting:
    def __init__(self, start, *options, tool=SONDE):
        os.mkfifo("finish")
        self.process = start(tool, "stat", "--per-thread", "-o", "counts", *options, *HOLD)
        wait_until(lambda: os.path.exists("begun") and os.path.exists("counts"))

    def finish(self):
        Path("finish").write_text("now\n")
        assert self.process.wait() == 0
        os.remove("finish")
        os.remove("begun")
        return [line for line in Path("counts").read_text().splitlines() if line[:1] not in "#"]


def tid_of(target, name):
    tasks = Path(f"/proc/{target.pid}/task").iterdir()
    return next(task.name for task in tasks if (task / "comm").read_text() == name + "\n")


def faults(lines, column=0):
    """By thread, summed over the intervals."""
    sums = {}
    for thread, count, *_ in (line.split(",")[column:] for line in lines if "page-faults" in line):
        name = re.sub(r"-\d+$", "", thread)
        sums[name] = sums.get(name, 0) + int(count)
    return sums


@pytest.mark.parametrize("layout", [[], ["-x,"], ["-j"]], ids=["plain", "separated", "json"])
def test_the_rows_are_perfs(build, start, layout):
    target = Orders(build, start, "nnawa")
    found = []
    for tool in ["perf", SONDE]:
        counting = Counting(start, "-e", "page-faults", "-p", target.pid, *layout, tool=tool)
        target.give("waaa")
        rows = [line for line in counting.finish() if "page-faults" in line]
        if layout == ["-j"]:
            found.append({(r["thread"], r["counter-value"]) for r in map(json.loads, rows)})
        else:
            found.append({tuple(re.split("[ ,]+", row.strip())[:3]) for row in rows})
    assert found[0] == found[1]
    first = re.search(r"(\w+)-(\d+)\D+(\d+)", rows[0]).groups()
    assert first == ("orders", str(target.pid), "3000") and len(rows) == 3


def test_threads_that_start_and_end_have_rows_and_all_adds_up(build, start):
    target = Orders(build, start, "nw")
    counting = Counting(start, "-x,", "-I", 20, "-e", "page-faults,task-clock", "-p", target.pid)
    target.give("n")
    wait_until(lambda: "worker2" in Path("counts").read_text())
    target.give("we")
    # These are too brief to be found, or at least to be found at once.
    target.give("nwe" * 5)
    lines = counting.finish()
    sums = faults(lines, column=1)
    assert sums["worker1"] == 6000 and sums["orders"] < 50 and sums["worker2"] >= 2000
    assert 12000 <= sums["worker2"] + sums["[unknown]"] < 12050
    assert {len(line.split(",")) for line in lines} == {9}


def test_a_named_thread_alone(build, start):
    target = Orders(build, start, "nnw")
    counting = Counting(start, "-x,", "-e", "page-faults", "-t", tid_of(target, "worker2"))
    target.give("wa")
    assert faults(counting.finish()) == {"worker2": 2000}


def test_busy_threads_leave_nothing_unknown(build, start):
    target = Orders(build, start, "s")
    options = ["-j", "-I", 20, "--interval-count", 10, "-e", "task-clock,cs", "-p", target.pid]
    rows = [
        json.loads(line) for line in sonde("stat", "--per-thread", *options).stderr.splitlines()
    ]
    assert {row["thread"].split("-")[0] for row in rows} == {"orders", "spinner", "napper"}
    assert len({row["interval"] for row in rows}) == 10


def test_a_command_and_a_name_that_holds_the_separator(build):
    program = build("orders.c", "-g", name="a,b\tc")
    done = sonde("stat", "--per-thread", "-x,", "-e", "page-faults", program, input="ab")
    assert 2000 < faults(done.stderr.splitlines())[r"a_b\x09c"] < 2200


def test_too_few_descriptors_are_an_error_and_no_missing_row(build, start):
    target = Orders(build, start, "n" * 20)
    drop = ["setpriv", "--bounding-set=-sys_resource"] * (os.geteuid() == 0)
    command = [SONDE, "stat", "--per-thread", "-e", "cs", "-p", target.pid, "true"]
    assert "open file" in run("prlimit", "--nofile=70", *drop, *command, status=1).stderr


def test_wrong_uses():
    assert "--per-thread with -a" in failure("stat", "--per-thread", "-a", "true", status=2)
    assert "does not go with -r" in failure("stat", "--per-thread", "-r2", "true", status=2)
