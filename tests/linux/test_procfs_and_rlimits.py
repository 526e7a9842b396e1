"""Another pid namespace's /proc, a low RLIMIT_NOFILE, and `dump` of a process tree."""

import re
import subprocess
from pathlib import Path

import pytest
from harness import SONDE, assert_is_split, children_of, fold, needs_root, run, sonde, wait_until

pytestmark = needs_root
# Its end is the end of every process in it. The leak checker cannot find its threads there.
FOREIGN_PROC = ["env", "LSAN_OPTIONS=detect_leaks=0", "unshare", "--pid", "--fork", "--kill-child"]


def test_a_command_under_a_foreign_proc(build):
    script = f"for i in 1 2 3 4 5 6 7 8; do /bin/true; done; {build('split.c')} 60"
    told = run(*FOREIGN_PROC, SONDE, "record", "sh", "-c", script).stderr
    assert "setuid" not in told
    assert_is_split(fold())


def test_running_processes_under_a_foreign_proc(build):
    build("crowd.c")
    script = f"""
        mkfifo ready go
        sh -c './crowd threads 3 <>go >ready; true' &
        read word <ready
        echo $! >parent
        {SONDE} dump -p $!
        {SONDE} stat -e cs -p $! true
    """
    done = run(*FOREIGN_PROC, "sh", "-c", script)
    parent = int(Path("parent").read_text())
    assert f"counting process {parent} (sh) and its 1 descendant" in done.stderr
    threads = re.findall(r'^Thread (\d+) "(\w+)"', done.stdout, re.M)
    assert [name for _, name in threads] == ["sh"] + ["crowd"] * 4
    assert all(parent <= int(tid) < parent + 10 for tid, _ in threads)
    assert done.stdout.count("    take_turn") == 3


@pytest.mark.parametrize(
    "command",
    [
        ["record", "true"],
        ["record", "--off-cpu", "true"],
        ["dtrace", "-qc", "true", "-n", "profile-97 /pid == $target/ { @[ustack()] = count(); }"],
        ["dtrace", "-qc", "true", "-n", "syscall::exit_group:entry /pid == $target/ { trace(1); }"],
    ],
    ids=["record", "off-cpu", "profile", "syscall"],
)
def test_too_few_descriptors_are_called_that(command):
    told = []
    for limit in range(5, 100):
        done = run("prlimit", f"--nofile={limit}", SONDE, *command, status=None)
        assert not re.search(r"Linux \d|sudo|at fault|doctor", done.stderr), (limit, done.stderr)
        assert "open files" in done.stderr or not done.returncode, (limit, done.stderr)
        told.append(done.stderr)
        if not any("open files" in text for text in told[-3:]):
            break
    assert done.returncode == 0, done.stderr
    assert any("open files; raise `ulimit -n`" in text for text in told)


def test_a_dump_has_each_descendant_under_its_heading(build, start):
    script = f"{build('crowd.c')} threads 2; true"
    parent = start("sh", "-c", script, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    parent.stdout.readline()
    (child,) = children_of(parent.pid)
    wait_until(lambda: "State:\tS" in Path(f"/proc/{child}/status").read_text())
    done, alone = sonde("dump", "-p", parent.pid), sonde("dump", "--no-inherit", parent.pid)
    parent.stdin.close()
    first, second = done.stdout.split(f'\nProcess {child} "crowd"\n\n')
    assert first.startswith(f'Process {parent.pid} "sh"\n\nThread {parent.pid} "sh": waiting')
    assert second.count("Thread ") == 3 and second.count("    take_turn") == 2
    assert "and its 1 descendant" in done.stderr
    assert alone.stdout == first.partition("\n\n")[2] and not alone.stderr
