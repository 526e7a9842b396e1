"""Counts of discarded events: kept plus lost equals fired, or the untraced process is named."""

import os
import re
import time
from pathlib import Path
from signal import SIGKILL, SIGSTOP

import pytest
from harness import NOBODY, needs_root, run, wait_until
from tracees import (
    KIB,
    MIB,
    Paused,
    account,
    advance,
    as_user,
    begin,
    burst,
    causes,
    end,
    fired_in,
    has_line,
    recorded,
    signal_drainer,
)
from traces import as_babeltrace_counts, record, trace

pytestmark = [pytest.mark.usefixtures("runtime_folder"), pytest.mark.alone]

SQUATTER = NOBODY - 1


@pytest.mark.parametrize("joins", ["before", "after"])
def test_a_full_runtime_folder(tracee, start, small_runtime, joins):
    shared = small_runtime(4 * MIB)
    begin()
    fired = fired_in(run(tracee, "fire=100").stdout)
    steps = ["pause", "fire=1000", "{", "fire=10", "die", "}"]
    program = Paused(start, tracee, *steps) if joins == "before" else None
    signal_drainer(SIGSTOP)
    shared.fill()
    fired += (program or Paused(start, tracee, *steps)).finish()
    result = end(fired)
    assert len(result.steps) >= 100 and causes(result.told) == {"file system"}


def test_a_runtime_folder_that_fills_under_record(tracee, small_runtime):
    filler = small_runtime(4 * MIB).folder / "filler"
    script = f"{tracee} fire=100; cat /dev/zero >{filler} 2>&-; {tracee} fire=1000"
    assert len(recorded("sh", "-c", script).steps) >= 100


@needs_root
@pytest.mark.parametrize("mode", [0o700, 0o755], ids=oct)
def test_a_worker_that_drops_root_under_a_private_runtime_folder(tracee, runtime_folder, mode):
    runtime_folder.chmod(mode)
    result = recorded(tracee, "fire=1", "{", f"user={NOBODY}", "fire=10", "}")
    assert result.steps and causes(result.told) == ({"unreachable"} if result.lost else set())


@needs_root
@pytest.mark.parametrize(
    "steps",
    [
        "chroot=. fire=10",
        "chroot=. fire=10 die",
        "fire=1 chroot=. { fire=10,1,3 quit } fire=5",
        f"chroot=. user={NOBODY} {{ fire=10 }}",
    ],
)
def test_after_chroot(tracee, steps):
    result = recorded(tracee, "{", *steps.split(), "}")
    assert causes(result.told) == ({"unreachable"} if result.lost else set())


@needs_root
def test_a_session_that_starts_after_chroot(tracee, start):
    program = Paused(start, tracee, "chroot=.", "pause", "fire=10")
    begin("--blocking-timeout=inf")
    end(program.finish())


@pytest.mark.parametrize("limit", [0, 4 * KIB, MIB])
@pytest.mark.parametrize("then", [[], ["exec"]], ids=["itself", "inherited"])
def test_a_small_file_size_limit(tracee, limit, then):
    begin(drainer=SIGSTOP)
    result = end(fired_in(run(tracee, f"file-limit={limit}", *then, burst(2 * MIB)).stdout))
    assert causes(result.told) == {"file size"}


@pytest.mark.parametrize("then", ["quit", "descriptors fire=100", "{ fire=100 }"])
def test_without_free_descriptors(tracee, then):
    assert causes(recorded(tracee, "no-descriptors", "fire=10", *then.split()).told) == {
        "descriptors"
    }


def test_losses_before_and_after_the_drainer_was_killed(tracee, start):
    begin("--subbuf-size=4k", "--num-subbuf=2")
    steps = ["pause", "fire=3000", "{", "file-limit=0", "fire=7", "}", "wait"]
    program = Paused(start, tracee, *steps * 3, "pause")
    for _ in range(3):
        advance(program)
        signal_drainer(SIGKILL)
        run(tracee, "file-limit=0", "fire=100")
        assert "had died" in trace("status").stderr
    assert end(program.finish() + 300).lost >= 321


def test_each_cause_has_its_line_and_count(tracee):
    begin("--subbuf-size=4k", "--num-subbuf=2", drainer=SIGSTOP)
    result = end(fired_in(run(tracee, "{", "file-limit=0", "fire=77", "}", burst(8 * MIB)).stdout))
    total, *lines = result.told.splitlines()
    assert not causes(total) and len(lines) == 2
    counts = {causes(line).pop(): int(re.search(r"\d+", line)[0]) for line in lines}
    assert counts == {"file size": 77, "buffer": result.lost - 77}


def test_only_what_would_have_been_kept_counts_as_lost(tracee, start):
    account(3, record("-e", "app:*", "-f", "n < 3", tracee, "file-limit=0", "fire=10").stderr)
    os.rename("out", "filtered")
    program = Paused(start, tracee, "file-limit=0", *["pause", "fire=10"] * 3, "pause")
    begin()
    for command in "stop", "start", "status":
        advance(program)
        trace(command)
    end(20)


def test_each_session_and_snapshot_has_the_count(tracee):
    begin(create=["--snapshot"])
    trace(
        "record", "-o", "own", "-e", "app:*", tracee, "fire=4", "{", "file-limit=0", "fire=9", "}"
    )
    trace("snapshot", "record", "-s", "one")
    assert as_babeltrace_counts("own") == as_babeltrace_counts("out") == (4, 9)


def test_a_later_session_inherits_no_losses(tracee, start):
    program = Paused(start, tracee, "file-limit=0", *["pause", "fire=10"] * 2, "pause")
    for attempt in range(2):
        begin()
        advance(program)
        end(10)
        os.rename("out", f"out-{attempt}")


@needs_root
@pytest.mark.parametrize("drainer", [None, SIGSTOP], ids=["running", "stopped"])
def test_root_s_session_has_a_user_s_very_first_program(tracee, drainer):
    begin(drainer=drainer)
    for user in range(NOBODY - 4, NOBODY):
        run(*as_user(user), tracee, "fire=5", "quit")
    assert len(end(20).steps) == 20


@needs_root
def test_record_has_a_user_s_very_first_program(tracee):
    assert len(recorded(*as_user(NOBODY), tracee, "fire=5").steps) == 5


def with_own(folder):
    """What follows runs with an empty file system there, as in a container."""
    return ["unshare", "-m", "sh", "-c", 'mount -t tmpfs x "$0" && exec "$@"', folder]


@needs_root
@pytest.mark.parametrize("place", ["closed", "read-only", "own-shm", "own-folder"])
def test_record_names_a_process_that_went_untraced(tracee, runtime_folder, place):
    runtime_folder.chmod(0o755 if place == "read-only" else 0o700)
    before = {
        "own-shm": with_own("/dev/shm"),
        "own-folder": with_own(runtime_folder),
    }
    command = [*before.get(place, as_user(NOBODY)), tracee, "pid", "fire=10"]
    done = record("-e", "app:*", "sh", "-c", f'{tracee} fire=3 && "$@"', "sh", *command)
    (pid,) = re.findall(r"pid (\d+)", done.stdout)
    account(3, done.stderr, untraced=[pid])


@needs_root
@pytest.mark.parametrize("ending", ["stop", "destroy"])
def test_a_session_names_a_process_that_it_cannot_trace(tracee, start, runtime_folder, ending):
    runtime_folder.chmod(0o700)
    outside = Paused(start, *as_user(NOBODY), tracee, "pause", "fire=10", "pause")
    inside = Paused(start, tracee, "pause", "fire=3", "pause")
    listed = trace("list", "--userspace")
    told = {"cannot be traced": [listed.stdout + listed.stderr, begin()]}
    advance(outside, inside)
    told["went untraced"] = [trace(ending).stderr]
    for words, texts in told.items():
        assert all(has_line(text, outside.process.pid, words) for text in texts), texts
        assert not any(has_line(text, inside.process.pid, words) for text in texts), texts
    assert as_babeltrace_counts() == (3, 0)


@needs_root
def test_a_session_names_a_brief_process_that_went_untraced(tracee, runtime_folder):
    runtime_folder.chmod(0o700)
    begin()
    pid = run(*as_user(NOBODY), tracee, "pid", "fire=10").stdout.split()[1]
    end(fired_in(run(tracee, "fire=3").stdout), untraced=[pid])


@pytest.mark.parametrize("lack", ["room", "file size"])
def test_a_user_s_first_program_that_cannot_make_its_folder_is_named(tracee, small_runtime, lack):
    shared = small_runtime(4 * MIB)
    begin()
    if lack == "room":
        shared.fill()
    limit = ["prlimit", "--fsize=0"] if lack == "file size" else []
    pid = run(*as_user(NOBODY), *limit, tracee, "pid", "fire=10").stdout.split()[1]
    (shared.folder / "filler").unlink(missing_ok=True)
    end(0, untraced=[pid])


def take_name(name, kind):
    """As another user. Returns a folder of that user's, in which nothing must appear."""
    os.chmod(".", 0o777)
    theirs = name if kind == "folder" else Path("theirs").absolute()
    run(*as_user(SQUATTER), "mkdir", "-m", 777, theirs)
    if kind != "folder":
        run(*as_user(SQUATTER), *(["touch"] if kind == "file" else ["ln", "-s", theirs]), name)
    return theirs


@needs_root
@pytest.mark.parametrize("kind", ["folder", "file", "link"])
@pytest.mark.parametrize("user, tracer", [(0, 0), (NOBODY, NOBODY), (NOBODY, 0)])
def test_taking_a_folder_s_name_denies_nothing(
    tracee, prefix, start, runtime_folder, kind, user, tracer
):
    name = runtime_folder / f"sonde-{user}"
    theirs = take_name(name, kind)
    command = [*as_user(tracer), prefix / "bin" / "sonde", "trace"]
    early = Paused(start, *as_user(user), tracee, "pause", "fire=5")
    assert f"PID: {early.process.pid} " in run(*command, "list", "-u").stdout
    for words in "create one -o out", "enable-event -u app:*", "start":
        run(*command, *words.split())
    early.finish()
    run(*as_user(user), tracee, "fire=3")
    assert not os.listdir(theirs)
    # Giving the name up must not part programs from their sessions either.
    run(*as_user(SQUATTER), "rm", "-r", name)
    run(*as_user(user), tracee, "fire=2")
    run(*command, "destroy")
    assert as_babeltrace_counts() == (10, 0)


def test_record_fails_after_a_full_disk(tracee, tmpfs):
    os.mkdir("disk")
    tmpfs("disk", 256 * KIB)
    done = trace("record", "-o", "disk/out", "-e", "app:*", tracee, "fire=1000,1000", status=1)
    assert fired_in(done.stdout) == 1000 and "No space left on device" in done.stderr
    kept = run("babeltrace2", "disk/out").stdout.count("\n")
    assert f"{1000 - kept} events were discarded" in done.stderr


@pytest.mark.parametrize("limit", ["buffer", "file system"])
@pytest.mark.parametrize("drained", [0, 10], ids=["at-first", "later"])
def test_a_loss_is_dated_after_the_events_that_were_kept(
    tracee, start, small_runtime, limit, drained
):
    small_runtime(1024 * MIB if limit == "buffer" else 12 * MIB)
    three_mib = ["--subbuf-size=16k", f"--num-subbuf={max(2, 192 // os.cpu_count())}"]
    begin(*(three_mib if limit == "buffer" else []))
    on_one_cpu = ["taskset", "-c", min(os.sched_getaffinity(0))]
    program = Paused(start, *on_one_cpu, tracee, f"fire={drained}", "pause", burst(20 * MIB))
    wait_until(lambda: f"Recorded events: {drained}\n" in trace("status").stdout)
    signal_drainer(SIGSTOP)
    fired, ended = program.finish(), time.time()
    result = end(fired)
    done = run("babeltrace2", "--clock-seconds", "out")
    last_kept = float(re.match(r"\[([\d.]+)\]", done.stdout.splitlines()[-1])[1])
    losses = re.findall(r"discarded \d+ events? between \[([\d.]+)\]", done.stderr)
    assert last_kept <= min(map(float, losses)) <= ended, done.stderr
    kept = [step.n for step in result.steps[drained:]]
    assert kept == list(range(len(kept))) and causes(result.told) == {limit}
