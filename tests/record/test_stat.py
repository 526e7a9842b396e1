"""`sonde stat` and `sonde list`, against known counts and against perf."""

import json
import os
import re
import signal
import subprocess
from pathlib import Path

import pytest
from harness import AS_NOBODY, SONDE, as_ordinary_user, failure, needs_root, run, sonde, wait_until

pytestmark = pytest.mark.alone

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
    assert stat.stderr.readline()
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
        (["-D", "soon", "true"], "-D cannot be"),
    ],
)
def test_bad_input(arguments, words):
    assert words in failure("stat", *arguments, status=2)


def count_while(*options, event=SLEEPS):
    """Counts a running target from when it is told to go until it says that it is done."""
    return sonde("stat", "-e", event, *options, "sh", "-c", "echo >go; cat done").stderr


@pytest.fixture
def family(build, start):
    """A shell that will nap twice in a new child, and its grandchild, which will nap 7 times."""
    build("shapes.c")
    os.chmod(".", 0o777)
    for name in ("ready", "go", "done"):
        run("mkfifo", "-m", "666", name)
    grandchild = "echo >ready; read word <go; exec ./shapes nap 7"
    script = f"(sh -c '{grandchild}'; true); ./shapes nap 2; echo >done; exec cat go"
    groups = []

    def start_one(**options):
        groups.append(start("timeout", 60, "sh", "-c", script, process_group=0, **options).pid)
        Path("ready").read_text()
        return groups[-1]

    yield start_one
    for group in groups:
        os.killpg(group, signal.SIGKILL)


@needs_root
def test_a_process_comes_with_its_descendants(family):
    assert count_while("-x,", "-p", family()).splitlines()[0].split(",")[0] == "9"


@needs_root
def test_people_are_told_of_the_descendants(family):
    pid = family()
    told = count_while("-p", pid).splitlines()[0]
    assert told == f"sonde: counting process {pid} (timeout) and its 3 descendants"


@needs_root
def test_a_users_processes(family):
    unused = 2_000_000 + os.getpid()
    family(user=unused, group=unused, extra_groups=[])
    assert counts(count_while("-x,", "-u", unused)) == {SLEEPS: "9"}


@needs_root
def test_a_users_later_processes_are_counted_once(build, start):
    """One is an orphan, which has inherited counters, and root starts the other."""
    uid = 2_000_000 + os.getpid()
    user = {"user": uid, "group": uid, "extra_groups": []}
    os.chmod(".", 0o777)
    run("mkfifo", "-m", "666", "fork", "go", "done", "later")
    nap = f"{build('shapes.c')} nap"
    orphan = f"read word <go; {nap} 3; echo >done"
    first = start("sh", "-c", f"read word <fork; ( ({orphan}) & ); exec cat fork", **user)
    with open("told", "w") as told:
        counter = start(SONDE, "stat", "-x,", "-e", SLEEPS, "-u", uid, "-o", "counts", stderr=told)
    wait_until(Path("counts").exists)
    Path("fork").write_text("\n")
    # With the orphan there first, Sonde opens counters on all three as it notices the last.
    wait_until(lambda: Path(f"/proc/{first.pid}/comm").read_text() == "cat\n")
    later = start("sh", "-c", f"read word <later; {nap} 4", **user)
    fds = Path(f"/proc/{counter.pid}/fd")
    wait_until(lambda: len(run("find", fds, "-lname", "*perf*", status=None).stdout.split()) >= 3)
    Path("go").write_text("\n")
    Path("done").read_text()
    Path("later").write_text("\n")
    later.wait()
    counter.send_signal(signal.SIGINT)
    assert counter.wait() == 0 and counts(Path("counts").read_text()) == {SLEEPS: "7"}
    assert "from when Sonde notices it" in Path("told").read_text()


@needs_root
def test_a_users_later_crowd_is_not_left_out_in_silence(build, start):
    uid = 2_000_000 + os.getpid()
    user = {"user": uid, "group": uid, "extra_groups": []}
    os.chmod(".", 0o777)
    crowd = build("crowd.c")
    start("sleep", 600, **user)
    stat = ["prlimit", "--nofile=64:64", SONDE, "stat", "-e", SLEEPS, "-u", uid, "-o", "counts"]
    with open("told", "w") as told:
        counter = start(*stat, stderr=told)
    wait_until(Path("counts").exists)
    counter.send_signal(signal.SIGSTOP)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    start(crowd, "threads", 300, **pipes, **user).stdout.readline()
    counter.send_signal(signal.SIGCONT)
    wait_until(lambda: "new processes are not counted" in Path("told").read_text())
    counter.send_signal(signal.SIGINT)
    assert counter.wait() == 0 and SLEEPS in Path("counts").read_text()


@needs_root
def test_sonde_is_not_among_its_parents_descendants(build):
    script = f"{SONDE} stat -x, -e {SLEEPS} -p $$ {build('shapes.c')} nap 3; true"
    assert counts(run("sh", "-c", script).stderr) == {SLEEPS: "0"}


@needs_root
def test_no_inherit_leaves_out_processes_but_not_threads(build, family):
    assert counts(count_while("-x,", "--no-inherit", "-p", family())) == {SLEEPS: "0"}
    exits = "syscalls:sys_enter_exit"
    script = f"./shapes nap 3; exec {build('crowd.c')} threads 5"
    told = sonde("stat", "-x,", "--no-inherit", "-e", f"{SLEEPS},{exits}", "sh", "-c", script)
    assert counts(told.stderr) == {SLEEPS: "0", exits: "5"}


@needs_root
def test_a_delay_leaves_out_the_start(build, start):
    os.mkfifo("go")
    script = f"{build('shapes.c')} nap 1; read word <go; ./shapes nap 4"
    options = ["-x,", "-D", 1500, "-I", 20, "-e", SLEEPS]
    stat = start(SONDE, "stat", *options, "sh", "-c", script, stderr=subprocess.PIPE, text=True)
    rows = [stat.stderr.readline()]
    Path("go").write_text("\n")
    assert sum(int(row.split(",")[1]) for row in rows + stat.stderr.readlines()) == 4
    told = sonde("stat", "-D", 100_000, "-e", SLEEPS, "true").stderr
    assert "<not counted>" in told and "within the delay" in told


@needs_root
@pytest.mark.parametrize("limit", ["64:64", "64:4096"])
def test_a_crowd_needs_descriptors(build, start, limit):
    crowd = start(build("crowd.c"), "threads", 300, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    crowd.stdout.readline()
    exits = "syscalls:sys_enter_exit"
    command = ["prlimit", f"--nofile={limit}", SONDE, "stat", "-x,", "-e", exits, "-p", crowd.pid]
    if limit == "64:64":
        told = run(*command, status=1).stderr
        assert "1 event on 301 threads" in told and "only 64 open files; raise `ulimit -n`" in told
        return
    stat = start(*command, "-I", 20, stderr=subprocess.PIPE, text=True)
    rows = [stat.stderr.readline() for _ in range(5)]
    crowd.stdin.close()
    assert sum(int(row.split(",")[1]) for row in rows + stat.stderr.readlines()) == 300


@needs_root
def test_a_descendant_that_may_not_be_counted_is_left_out(start):
    """A parent that has given up root, and its child that has not."""
    script = f"cat <&0 & exec {' '.join(AS_NOBODY)} sh -c 'echo; read word'"
    parent = start("bash", "-c", script, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    parent.stdout.readline()
    told = as_ordinary_user("stat", "-e", "faults:u", "-p", parent.pid, "true").stderr
    parent.stdin.close()
    assert "1 of the processes cannot be counted" in told and re.search(r"\d +faults:u", told)
