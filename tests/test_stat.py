"""stat and list."""

import json
import os
import re
import signal
import subprocess
import time
from pathlib import Path

import pytest
from harness import SONDE, as_ordinary_user, failure, needs_root, run, sonde

SLEEPS = "syscalls:sys_enter_clock_nanosleep"


def counts(text):
    return {row[2]: row[0] for row in (line.split(",") for line in text.splitlines())}


@needs_root
def test_repeatable_counts_and_the_layout_agree_with_perf(build):
    script = f"{build('shapes.c')} nap 7; ./shapes fault 500; ./shapes many_threads 9"
    events = f"{{{SLEEPS},sched:sched_process_fork}},raw_syscalls:sys_enter,page-faults:u"
    arguments = ["stat", "-x,", "-e", events, "setarch", "-R", "sh", "-c", script]
    ours, theirs = sonde(*arguments).stderr, run("perf", *arguments).stderr
    assert [line.count(",") for line in ours.splitlines()] == [6] * 4
    ours, theirs = counts(ours), counts(theirs)
    assert ours.keys() == theirs.keys() and ours[SLEEPS] == theirs[SLEEPS] == "7"
    for event in ours:
        assert int(ours[event]) == pytest.approx(int(theirs[event]), rel=0.03)


def test_the_usual_table(build):
    done = sonde("stat", build("shapes.c"), "in_turn")
    assert done.stdout == "" and "stats for './shapes in_turn'" in done.stderr
    assert float(re.search(r"([\d.]+) msec task-clock", done.stderr)[1]) == pytest.approx(
        600, rel=0.2
    )
    for words in (
        "CPUs utilized",
        "context-switches",
        "cpu-migrations",
        "page-faults",
        "seconds user",
    ):
        assert words in done.stderr
    assert done.stderr.count("no hardware counters") == ("cycles" not in done.stderr)


def test_repeats_show_the_mean_and_its_error(build):
    script = f"echo >>runs; {build('shapes.c')} fault $(($(wc -l <runs) * 10000))"
    row = json.loads(sonde("stat", "-j", "-r", 3, "-e", "faults:u", "sh", "-c", script).stderr)
    assert float(row["counter-value"]) == pytest.approx(20000, rel=0.03)
    assert row["variance"] == pytest.approx(100 * 10000 / 3**0.5 / 20000, rel=0.03)


@needs_root
def test_intervals_add_up(build):
    sonde("stat", "-I", 50, "-x", ";", "-o", "out", "-e", SLEEPS, build("shapes.c"), "nap", 60)
    rows = [line.split(";") for line in Path("out").read_text().splitlines()]
    assert len(rows) > 4 and sum(int(row[1]) for row in rows) == 60
    assert [float(row[0]) for row in rows] == sorted(float(row[0]) for row in rows)


def test_a_running_process_until_ctrl_c(build, start):
    target = start(build("shapes.c"), "two_threads")
    stat = start(SONDE, "stat", "-I", 100, "-p", target.pid, "-x,", stderr=subprocess.PIPE)
    assert float(stat.stderr.readline().split(b",")[1]) > 20
    time.sleep(0.1)
    stat.send_signal(signal.SIGINT)
    assert stat.wait() == 0 and target.poll() is None


def test_the_commands_status_is_handed_on():
    assert "task-clock" in sonde("stat", "sh", "-c", "exit 3", status=3).stderr
    assert "cannot run" in sonde("stat", "-e", "cs", "absent", status=127).stderr


@needs_root
def test_an_ordinary_user():
    told = as_ordinary_user("stat", "true").stderr
    assert "page-faults:u" in told and "kernel are not counted" in told


@pytest.mark.counters
def test_hardware_counts_agree_with_perf(build):
    arguments = ["stat", "-x,", "-e", "instructions:u,branches:u", build("split.c"), 5]
    ours = counts(sonde(*arguments).stderr)
    if ours["instructions:u"] == "<not supported>":
        pytest.skip("this machine has no hardware counters")
    for event, value in counts(run("perf", *arguments).stderr).items():
        assert int(ours[event]) == pytest.approx(int(value), rel=0.01)


@needs_root
def test_every_listed_kind_of_event_can_be_counted():
    names = [line.split()[0] for line in sonde("list", "sw").stdout.splitlines()]
    names += [
        line.split()[0] for line in sonde("list", "sched:sched_process_*").stdout.splitlines()
    ]
    names += ["msr/tsc/"] * os.path.exists("/sys/bus/event_source/devices/msr/events/tsc")
    assert {"page-faults", "sched:sched_process_exec"} < set(names)
    listed = sonde("list").stdout
    found = counts(sonde("stat", "-x,", "-e", ",".join(names), "true").stderr)
    assert all(f"  {name} " in listed and float(found[name]) >= 0 for name in names)


@pytest.mark.parametrize(
    "arguments, words",
    [
        ([], "nothing to count"),
        (["-e", "nosuch/x/", "true"], "no PMU 'nosuch'"),
        (["-e", "{cs,faults", "true"], "not closed"),
        (["-A", "true"], "needs whole CPUs"),
        (["-r", "0", "true"], "-r cannot be"),
        (["-x,", "-j", "true"], "two layouts"),
    ],
)
def test_bad_input(arguments, words):
    assert words in failure("stat", *arguments, status=2)
