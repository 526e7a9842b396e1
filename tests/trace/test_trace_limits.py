"""The memory budgets of trace buffers. A traced program must end as it does untraced."""

import os
import random
import re
import time
from signal import SIGCONT, SIGKILL, SIGSTOP

import pytest
from harness import NOBODY, needs_root, run, wait_until
from tracees import (
    KIB,
    MIB,
    Paused,
    advance,
    as_user,
    begin,
    burst,
    causes,
    end,
    fired_in,
    signal_drainer,
    state_of,
    whole_steps,
)
from traces import as_babeltrace_counts, trace

pytestmark = [pytest.mark.usefixtures("runtime_folder"), pytest.mark.alone]

# In seconds: a program that has slept this long no longer goes by the room that it saw before.
FRESH_READING = 0.1


def test_a_burst_leaves_room_for_the_program_s_shared_memory(tracee, small_runtime):
    small_runtime(16 * MIB)
    begin(drainer=SIGSTOP)
    fired = fired_in(run(tracee, burst(32 * MIB, 8), f"shared-memory={10 * MIB}").stdout)
    assert causes(end(fired).told) == {"file system"}


def test_a_stopped_drainer_gets_no_program_killed_for_memory(tracee, memory_cgroup):
    cgroup = memory_cgroup(64 * MIB)
    begin(drainer=SIGSTOP)
    fired = fired_in(run(*cgroup.prefix, tracee, burst(100 * MIB), f"memory={48 * MIB}").stdout)
    assert causes(end(fired).told) == {"cgroup"}


@pytest.mark.parametrize(
    "steps",
    [[burst(4 * MIB), "exec"] * 4, ["{", "fire=2", "die", "}", "wait"] * 150],
    ids=["bursts", "brief"],
)
def test_what_programs_leave_to_a_dead_drainer_is_bounded(tracee, small_runtime, steps):
    shared = small_runtime(8 * MIB)
    empty = shared.room()
    begin(drainer=SIGKILL)
    room = shared.room()
    fired = sum(fired_in(run(tracee, *steps).stdout) for _ in range(2))
    assert room - shared.room() <= room / 4
    assert end(fired).steps
    wait_until(lambda: empty - shared.room() <= empty - room)


def test_what_programs_leave_to_a_dead_drainer_spares_inodes(tracee, small_runtime):
    run("mount", "-o", "remount,nr_inodes=100", small_runtime(8 * MIB).folder)
    begin(drainer=SIGKILL)
    end(fired_in(run(tracee, *["{", "fire=2", "}", "wait"] * 120, "shared-memory=1").stdout))


@pytest.mark.parametrize("way", ["fork", "_Fork", "syscall"])
@pytest.mark.parametrize(
    "filters, handler",
    [([""], []), ([""], ["handler-fires"]), (['text == "*z"', ""], ["handler-fires"])],
    ids=["plain", "handler-fires", "filter-and-two-channels"],
)
def test_a_child_that_a_handler_forks_inside_a_tracepoint(tracee, way, filters, handler):
    trace("create", "one", "-o", "out")
    for number, text in enumerate(filters):
        trace("enable-channel", "-u", f"channel{number}")
        trace("enable-event", "-u", "app:*", "-c", f"channel{number}", *["-f", text] * bool(text))
    trace("add-context", "-u", "-t", "vpid")
    trace("start")
    printed = run(tracee, "pid", *handler, f"handler-forks={way}").stdout.splitlines()
    trace("destroy")
    assert as_babeltrace_counts()[1] == 0
    by_process = {}
    for step in whole_steps():
        by_process.setdefault(step.pid, []).append((step.who, step.n))
    parent = by_process.pop(int(printed[0].split()[1]))
    assert sorted(parent) == sorted([(0, n) for n in range(fired_in(printed[-1]))] * len(filters))
    assert len(by_process) == 30
    own = sorted([(-2, 0), (-2, 1), (-2, 2), *[(-1, 0)] * len(handler)] * len(filters))
    for child in by_process.values():
        # It may also finish the event that it was forked in.
        assert sorted(child)[: len(own)] == own and len(child) <= len(own) + len(filters)
        assert set(child) - set(own) <= set(parent)


@pytest.mark.parametrize(
    "users, size, room",
    [
        ([0], 16, None),
        ([0] * 12, 16, None),
        ([0, NOBODY, NOBODY - 1, NOBODY - 2] * 2, 24, None),
        ([0, 0, NOBODY], 64, 8),
    ],
    ids=["one", "many-processes", "several-users", "mostly-full"],
)
def test_all_pools_keep_to_a_quarter_of_the_room(tracee, start, small_runtime, users, size, room):
    shared = small_runtime(size * MIB)
    steps = ["pause", burst(8 * MIB, 2), "pause"]
    programs = [Paused(start, *as_user(user), tracee, *steps) for user in users]
    begin(drainer=SIGSTOP)
    if room:
        shared.fill(leaving=room * MIB)
    room = shared.room()
    advance(*programs)
    assert room / 8 < room - shared.room() <= room / 4
    assert causes(end(sum(program.finish() for program in programs)).told) == {"file system"}


@pytest.mark.parametrize(
    "count, held, is_nested",
    [(1, 0, False), (6, 0, False), (1, 40 * MIB, False), (3, 0, True)],
    ids=["one", "many-processes", "mostly-full", "limit-above"],
)
def test_a_cgroup_s_pools_keep_to_a_tenth_of_its_room(
    tracee, start, small_runtime, memory_cgroup, count, held, is_nested
):
    shared, limited = small_runtime(1024 * MIB), memory_cgroup(64 * MIB)
    cgroups = [memory_cgroup(below=limited) if is_nested else limited for _ in range(count)]
    steps = [f"memory={held or 1}", "pause", burst(12 * MIB), "pause"]
    programs = [Paused(start, *cgroup.prefix, tracee, *steps) for cgroup in cgroups]
    begin(drainer=SIGSTOP)
    before, room = shared.room(), 64 * MIB - held
    advance(*programs)
    assert room / 30 < before - shared.room() <= room / 10
    assert causes(end(sum(program.finish() for program in programs)).told) == {"cgroup"}


@pytest.mark.parametrize(
    "steps",
    [
        ["{", "fire=1", "chroot=.", burst(12 * MIB), "}"] * 10 + ["wait", f"memory={40 * MIB}"],
        ["fire=1", "chroot=.", f"memory={58 * MIB}", burst(20 * MIB)],
    ],
    ids=["many-workers", "grown-since"],
)
def test_the_cgroup_s_budget_holds_after_chroot(tracee, small_runtime, memory_cgroup, steps):
    shared, cgroup = small_runtime(1024 * MIB), memory_cgroup(64 * MIB)
    begin(drainer=SIGSTOP)
    room = shared.room()
    fired = fired_in(run(*cgroup.prefix, tracee, *steps).stdout)
    assert room - shared.room() <= 64 * MIB / 10
    end(fired)


def test_the_file_system_s_budget_holds_after_chroot(tracee, start, small_runtime):
    shared = small_runtime(64 * MIB)
    begin(drainer=SIGSTOP)
    program = Paused(start, tracee, "fire=1", "chroot=.", "pause", burst(20 * MIB), "pause")
    shared.fill(leaving=8 * MIB)
    time.sleep(FRESH_READING)
    advance(program)
    assert shared.room() >= 6 * MIB
    end(program.finish())


def test_drained_pages_go_back_and_serve_the_next_burst(tracee, start, small_runtime):
    shared = small_runtime(32 * MIB)
    program = Paused(start, tracee, *["pause", burst(5 * MIB, 8)] * 2, "pause")
    begin()
    room = shared.room()
    for _ in range(2):
        signal_drainer(SIGSTOP)
        advance(program)
        assert room - shared.room() > 4 * MIB
        signal_drainer(SIGCONT)
        wait_until(lambda: room - shared.room() < 256 * KIB)
    assert end(program.finish()).lost == 0


def test_a_thread_whose_pages_went_back_survives_a_full_file_system(tracee, start, small_runtime):
    shared = small_runtime(8 * MIB)
    begin(drainer=SIGSTOP)
    room = shared.room()
    program = Paused(start, tracee, burst(150 * KIB), "pause", burst(MIB), "pause")
    signal_drainer(SIGCONT)
    wait_until(lambda: room - shared.room() < 48 * KIB)
    signal_drainer(SIGSTOP)
    shared.fill()
    advance(program)
    assert causes(end(program.finish()).told) == {"file system"}


def test_idle_programs_leave_the_budget_to_others(tracee, start, small_runtime):
    shared = small_runtime(16 * MIB)
    programs = [Paused(start, tracee, "pause", burst(60 * KIB), "pause") for _ in range(40)]
    begin()
    room = shared.room()
    advance(*programs)
    wait_until(lambda: room - shared.room() <= len(programs) * 24 * KIB)
    end(sum(program.finish() for program in programs))


def test_killed_programs_leave_the_budget_whole(tracee, start, small_runtime):
    shared = small_runtime(8 * MIB)
    begin(create=["--snapshot"])
    room = shared.room()
    for _ in range(20):
        program = Paused(start, tracee, "pause", "fire=1000000000,500,3")
        program.resume()
        wait_until(lambda: room - shared.room() > 200 * KIB)
        program.process.kill()
        program.process.wait()
        signal_drainer(SIGKILL)
        trace("status")
    wait_until(lambda: room - shared.room() < 64 * KIB)
    signal_drainer(SIGSTOP)
    run(tracee, burst(4 * MIB))
    assert room / 5 < room - shared.room() <= room / 4


def test_a_burst_of_two_million_loses_none_where_there_is_room(tracee, small_runtime):
    small_runtime(1024 * MIB)
    begin(drainer=SIGSTOP)
    run(tracee, "fire=2000000")
    assert "discarded" not in trace("stop").stderr
    assert "Recorded events: 2000000\n" in trace("status").stdout
    counted = run("babeltrace2", "out", "-c", "sink.utils.counter", "-p", "step=+0").stdout
    assert re.search(r"^ *2000000 Event messages\n(.*\n)* *0 Discarded event", counted, re.M)


def test_past_the_budget_overwrite_keeps_the_latest(tracee, start, small_runtime):
    shared = small_runtime(8 * MIB)
    program = Paused(start, tracee, "pause", "fire=8000,2000", "pause")
    begin("--overwrite", drainer=SIGSTOP)
    room = shared.room()
    advance(program)
    assert room - shared.room() <= room / 4
    steps = end(program.finish()).steps
    assert [step.n for step in steps[-300:]] == list(range(7700, 8000))


def test_past_the_budget_a_blocking_channel_waits(tracee, start, small_runtime):
    shared = small_runtime(8 * MIB)
    program = Paused(start, tracee, "pause", burst(6 * MIB))
    begin("--blocking-timeout=inf", drainer=SIGSTOP)
    room = shared.room()
    program.resume()
    wait_until(lambda: room - shared.room() > room / 8 and state_of(program.process.pid) in "SZ")
    assert room - shared.room() <= room / 4 and program.process.poll() is None
    signal_drainer(SIGCONT)
    assert end(program.finish()).lost == 0


def test_past_the_budget_a_blocking_channel_gives_up_in_time(tracee, small_runtime):
    small_runtime(8 * MIB)
    begin("--blocking-timeout=10", drainer=SIGSTOP)
    assert causes(end(fired_in(run(tracee, burst(2500 * KIB)).stdout)).told) == {"file system"}


def random_steps(generator, depth=0, taken=frozenset()):
    """What one process does. `taken` has the steps that rule out some later ones."""
    steps, taken = [], set(taken)
    for _ in range(generator.randint(2, 5)):
        fires = f"fire={generator.choice([1, 30, 500])},{generator.choice([1, 100, 3000])}"
        choices = [f"{fires},{generator.choice([1, 1, 2, 6])}"] * 6
        choices += ["{"] * 4 * (depth < 2) + ["wait", "no-descriptors", "descriptors"]
        if "file-limit" not in taken:
            choices += [f"file-limit={generator.choice([0, 4 * KIB, MIB, 20 * MIB])}"]
        if "user" not in taken:
            choices += [f"user={NOBODY - generator.randrange(2)}", "chroot=."]
            kinds = ["cgroup", "ipc", "mount", "net", "pid"] + ["user"] * ("chroot" not in taken)
            choices += [f"namespace={generator.choice(kinds)}"] * 2
        if taken <= {"fire", "wait", "{", "exec", "descriptors"}:
            choices += ["exec"]
        step = generator.choice(choices)
        taken.add("user" if step == "namespace=user" else step.partition("=")[0])
        steps += [step, *random_steps(generator, depth + 1, taken), "}"] if step == "{" else [step]
    return [*steps, "fire=3", *generator.choice([[], [], ["quit"], ["die"]])]


def seeds():
    """SEEDS=N tries the first N, and SEED=N that one."""
    if "SEED" in os.environ:
        return [int(os.environ["SEED"])]
    return range(int(os.environ.get("SEEDS", 8)))


@needs_root
@pytest.mark.parametrize("seed", seeds())
def test_random_hardships(tracee, start, small_runtime, memory_cgroup, seed):
    generator = random.Random(seed)
    size, limit = (generator.choice(sizes) * MIB for sizes in ([4, 8, 64, 1024], [32, 64, 1024]))
    shared, cgroup = small_runtime(size), memory_cgroup(limit)
    shared.folder.chmod(generator.choice([0o1777, 0o1777, 0o755, 0o700]))
    command = [*cgroup.prefix, tracee, "pause"]
    for _ in range(2):
        command += ["{", *random_steps(generator), "}", burst(generator.choice([0, 3 * MIB]))]
        command += ["pause"]
    command += ["wait", f"shared-memory={min(size // 4, 4 * MIB)}", f"memory={20 * MIB}"]
    print(f"{size=} {limit=} mode={shared.folder.stat().st_mode:o}", *command[4:])
    untraced = fired_in(run(*command).stdout)

    early = Paused(start, *command) if generator.random() < 0.5 else None
    begin(*generator.choice([[], [], ["--overwrite"], ["--subbuf-size=8k", "--num-subbuf=4"]]))
    program = early or Paused(start, *command)
    if size <= 64 * MIB and generator.random() < 0.3:
        shared.fill(leaving=size // 2)
    is_dead = False
    for _ in range(2):
        number = generator.choice([SIGCONT, SIGCONT, SIGSTOP, SIGKILL])
        delay = generator.choice([None, generator.uniform(0, 0.02)])
        print(number.name, delay)
        if delay:
            program.resume()
            time.sleep(delay)
        if is_dead and number == SIGCONT:
            trace("status")
        elif not is_dead:
            signal_drainer(number)
        is_dead = number == SIGKILL or (is_dead and number == SIGSTOP)
        if not delay:
            program.resume()
        program.await_pause()
    assert program.finish() == untraced
    result = end(untraced)
    assert len(set(result.steps)) == len(result.steps)
    assert bool(causes(result.told)) == bool(result.lost), result.told
