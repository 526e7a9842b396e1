"""CPU time accounting: samples and [not sampled] rows add up to what the kernel charged."""

import math
import os
import re
import shutil
import signal
import subprocess
import time
from collections import Counter
from pathlib import Path

import pytest
from harness import (
    AS_NOBODY,
    NOBODY,
    SONDE,
    as_ordinary_user,
    cpu_seconds,
    failure,
    fold,
    let_run,
    needs_root,
    printed_times,
    run,
    sonde,
    wait_until,
)

pytestmark = pytest.mark.alone

CPUS = sorted(os.sched_getaffinity(0))
needs_two_cpus = pytest.mark.skipif(len(CPUS) < 2, reason="needs two CPUs")
NOT_SAMPLED = r";\[not sampled\];$"
ORDINARY = {} if os.geteuid() else {"user": NOBODY, "group": NOBODY, "extra_groups": []}
SPIN = "while :; do :; done"


def finish(recorder):
    told = recorder.communicate(timeout=120)[1]
    assert recorder.returncode == 0, told
    return told


def stop(recorder):
    recorder.send_signal(signal.SIGINT)
    return finish(recorder)


def charged_seconds():
    return float(re.search(r"cpu time : ([\d.]+)", sonde("report", "--header-only").stdout)[1])


def descriptors(pid):
    found = []
    for fd in Path(f"/proc/{pid}/fd").iterdir():
        try:
            found.append(os.readlink(fd))
        except FileNotFoundError:
            continue
    return found


def due_samples(printed, frequency):
    return {name: used * frequency / 1e6 for name, used in printed_times(printed).items()}


@pytest.fixture(params=["trackers of tasks", "trackers of CPUs"])
def inside(request):
    """Words before Sonde. In a cgroup of its own, a target is tracked by CPU."""
    return request.getfixturevalue("cgroup").prefix if "CPUs" in request.param else []


@needs_root
@pytest.mark.parametrize(
    "load, frequency, options",
    [
        ("threads 1500 600 200", 999, []),
        ("processes 1500 400 200", 999, []),
        ("threads 1500 600 200", 999, ["--call-graph", "fp"]),
        ("threads 1500 600 200", 999, ["-e", "task-clock"]),
        ("threads 150 20000 7000", 19, []),
    ],
)
def test_brief_tasks_get_their_share(build, inside, load, frequency, options):
    command = [build("brief.c"), *load.split()]
    done = run(*inside, SONDE, "record", "-F", frequency, *options, *command)
    due, stacks = due_samples(done.stdout, frequency), fold()
    total = sum(due.values())
    # Each switch between tasks may gain or lose a part of a period, so noise is at most binomial.
    noise = 4 * math.sqrt(total) / 2
    assert stacks.total - stacks.count(NOT_SAMPLED) >= 0.95 * total - noise, stacks
    assert stacks.total == pytest.approx(total, rel=0.05, abs=noise), stacks
    # A task has its parent's name until it sets its own. A new process takes page faults before
    # that and in its request, and those are slow on some virtual machines.
    forks = load.startswith("processes")
    named = pytest.approx(due["request"], rel=0.25 if forks else 0.15, abs=noise)
    assert stacks.count("^request;") == named, stacks
    tids = Counter(sonde("script", "-G", "-F", "tid").stdout.split())
    first = max(tids.keys() - {"0", "-1"}, key=tids.get)
    brief_ones = stacks.total - fold("--tid", first).total
    assert brief_ones == pytest.approx(due["request"], rel=0.1, abs=noise), stacks
    asked = int(load.split()[1]) * int(load.split()[2]) * frequency / 1e6
    if "fp" not in options:
        margin = max(0.08 * asked, noise)
        most = due["request"] + noise if forks else asked + margin
        assert asked - margin <= stacks.count(";request;") <= most, stacks
        assert stacks.whole > 99, stacks


@pytest.mark.parametrize("mode", ["threads", "processes"])
def test_without_bpf_the_rest_is_a_row_under_its_command(build, mode):
    done = as_ordinary_user("record", build("brief.c"), mode, 1500, 500, 300)
    due, stacks = due_samples(done.stdout, 999), fold()
    assert stacks.total == pytest.approx(sum(due.values()), rel=0.05), stacks
    assert stacks.count("^request;") == pytest.approx(due["request"], rel=0.2), stacks
    assert stacks.count("^request" + NOT_SAMPLED) > 0.1 * due["request"], stacks
    remark = re.search(r"the samples cover \d+% of the target's [\d.]+ s of CPU time", done.stderr)
    assert remark[0] in sonde("report", "--stdio").stdout


@needs_root
def test_without_bpf_brief_threads_get_what_perf_gives_them(build):
    """On one CPU, the kernel hands a running clock on from thread to thread."""
    command = ["taskset", "-c", CPUS[-1], build("brief.c"), "threads", 400, 1500, 500]
    run("perf", "record", "-e", "cpu-clock", "-F", 999, "-o", "perf.data", *command)
    run(build("without_bpf.c"), SONDE, "record", *command)
    assert fold().sampled.total > 0.9 * fold("-i", "perf.data").total > 100


def test_without_bpf_the_row_is_not_shared_with_a_parent_that_only_waits():
    copy = "timeout 60 dd if=/dev/zero of=/dev/null bs=1M count=2000 status=none"
    as_ordinary_user("record", "sh", "-c", f"for i in $(seq 20); do {copy}; done")
    stacks = fold()
    assert stacks.share("^dd;") > 80 and not stacks.count(r"^\[unknown\]"), stacks


@needs_root
def test_without_bpf_a_flood_of_switches_costs_no_samples_and_is_not_guessed_at():
    """Switches go unreported during the flood, and are reported again after it.

    The flood can fill a ring in 12 ms, so Sonde is spared waiting for a CPU.
    """
    copy = "timeout 60 {} if=/dev/zero of=/dev/null bs=1M count=2000 status=none"
    copies = "for i in $(seq {}); do " + copy + "; done"
    flood = f"taskset -c {CPUS[0]} perf bench sched pipe -l 100000000"
    os.chmod(".", 0o777)
    for name in ("during", "after"):
        shutil.copy("/usr/bin/dd", name)
    script = f"""setsid {flood} >/dev/null & {copies.format(40, "./during")}
        kill -- -$!; sleep 1.2; {copies.format(20, "./after")}"""
    shutil.copy(SONDE, "sonde")
    before = ["chrt", "--reset-on-fork", "--fifo", 1, *AS_NOBODY, "prlimit", "--memlock=65536"]
    told = run(*before, "./sonde", "record", "--call-graph", "fp", "bash", "-c", script).stderr
    stacks = fold()
    copied = stacks.count(r"^(during|after|\[unknown\]);")
    assert ", 0 lost" in told and stacks.count(r"^\[unknown\];") > 0.1 * copied, (told, stacks)
    after = stacks.count("^after;")
    assert after > 0.2 * copied and stacks.count("^timeout;") < 0.1 * copied, stacks


def test_without_bpf_a_lone_threads_sleeping_offspring_are_not_charged(start):
    script = """if True:
        import threading, time
        while True:
            threading.Thread(target=time.sleep, args=[0.1]).start()
            time.sleep(0.02)
    """
    os.chmod(".", 0o777)
    target = start("/usr/bin/python3", "-c", script, **ORDINARY)
    as_ordinary_user("record", "-t", target.pid, "--no-inherit", "--duration", 1)
    charged = charged_seconds()
    assert 0 < charged <= cpu_seconds(target.pid) + 0.001


@pytest.mark.parametrize("privileged", [False, pytest.param(True, marks=needs_root)])
def test_time_that_was_missed_before_an_exec_stays_with_the_old_name(privileged):
    """An ordinary user misses the kernel, and a stopped Sonde with no room misses everything."""
    copy = "import os; [os.urandom(1 << 20) for _ in range(20)]; os.execv('/bin/true', ['true'])"
    script = f'for i in $(seq 10); do /usr/bin/python3 -c "{copy}"; done'
    if privileged:
        small = ["prlimit", "--memlock=0", "setpriv", "--bounding-set=-ipc_lock", SONDE]
        script = f"kill -STOP $PPID; {script}; kill -CONT $PPID"
        run(*small, "record", "-F", 20000, "--call-graph", "fp", "sh", "-c", script)
    else:
        as_ordinary_user("record", "sh", "-c", script)
    stacks = fold()
    assert stacks.share("^python3" + NOT_SAMPLED) > 10 and stacks.share("^true;") < 10, stacks


def test_without_bpf_any_threads_children_are_named():
    script = """if True:
        import subprocess, sys, threading
        copy = "timeout 60 dd if=/dev/zero of=/dev/null bs=1M count=2000 status=none".split()
        def work():
            print(flush=True)
            open("go").read()
            for _ in range(20):
                subprocess.run(copy)
            open("done", "w").close()
            sys.stdin.read()
        threading.Thread(target=work).start()
    """
    os.chmod(".", 0o777)
    run("mkfifo", "-m", "666", "go", "done")
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(["/usr/bin/python3", "-c", script], **pipes, **ORDINARY) as target:
        target.stdout.readline()
        as_ordinary_user("record", "-p", target.pid, "sh", "-c", "echo >go; cat done")
    stacks = fold()
    assert stacks.share("^timeout;") < 15, stacks
    assert stacks.share("^dd;") > 80 and not stacks.count(r"^\[unknown\]"), stacks


@needs_root
def test_without_bpf_a_users_later_processes_are_found(build, start):
    uid = 40000 + os.getpid() % 10000
    user = {"user": uid, "group": uid, "extra_groups": []}
    os.chmod(".", 0o777)
    shutil.copy(SONDE, "sonde")
    start("sleep", 600, **user)
    recorder = start("./sonde", "record", "-u", uid, stderr=subprocess.PIPE, text=True, **user)
    assert any("recording user" in line for line in recorder.stderr)
    before = descriptors(recorder.pid).count("anon_inode:[perf_event]")
    worker = start(build("brief.c"), "threads", 1, 1, 10**8, **user)
    worker.send_signal(signal.SIGSTOP)
    wait_until(lambda: descriptors(recorder.pid).count("anon_inode:[perf_event]") > before)
    worker.send_signal(signal.SIGCONT)
    let_run(worker.pid, 1)
    worker.send_signal(signal.SIGSTOP)
    told, stacks = stop(recorder), fold()
    assert stacks.count("^brief;") == pytest.approx(999 * cpu_seconds(worker.pid), rel=0.06), told
    assert stacks.count(";main;housekeeping;") > 500 and "idle" not in told


def test_without_bpf_a_running_target_adds_up_too(build, start):
    os.chmod(".", 0o777)
    target = start(build("brief.c"), "threads", 10**6, 500, 300, **ORDINARY)
    told = as_ordinary_user("record", "-p", target.pid, "--duration", 1.5).stderr
    charged = charged_seconds()
    assert 0.1 < charged < 1.6, told
    assert fold().total == pytest.approx(999 * charged, rel=0.05)
    assert fold().share("^request;") == pytest.approx(63, abs=12)


@needs_root
def test_a_deep_stack_is_sampled_less_often_and_weighted(build):
    done = sonde("record", build("brief.c"), "deep", 400, 2000, 2000)
    stacks = fold()
    assert "very deep stacks were sampled less often" in done.stderr
    assert stacks.whole == 100
    deep = stacks.count(";main;(descend;){900,901}housekeeping;")
    assert deep == pytest.approx(800, rel=0.15), stacks
    assert stacks.count(";main;housekeeping;") == pytest.approx(800, rel=0.1), stacks
    taken = len(set(sonde("script", "--ns", "-F", "time").stdout.split()))
    assert taken < stacks.total - deep / 3


@needs_root
@pytest.mark.parametrize("frequency", [700, 850, 999])
def test_each_of_two_clocks_gets_its_own_weighted_samples(build, frequency):
    """Their ticks alternate, and these rates give different strides."""
    command = [build("brief.c"), "deep", 100, 9000, 1]
    told = sonde("record", "-F", frequency, "-e", "cpu-clock,task-clock", *command).stderr
    assert "very deep stacks were sampled less often" in told
    seconds = Counter()
    for line in sonde("script", "-G", "-F", "period,event").stdout.splitlines():
        period, event = line.split()
        seconds[event] += int(period) / 1e9
    due = pytest.approx(charged_seconds(), rel=0.1)
    assert seconds == {"cpu-clock:": due, "task-clock:": due}


@needs_root
def test_ticks_that_pass_during_a_deep_copy_are_named_as_the_cause(build):
    """Copying 900 KB takes several periods at this rate."""
    told = sonde("record", "-F", 40000, build("brief.c"), "deep", 40, 9000, 1).stderr
    assert "[not sampled]: Sonde passed over more ticks" in told
    assert fold().total == pytest.approx(40000 * charged_seconds(), rel=0.01), told


@needs_root
def test_ticks_that_never_reach_sonde_are_not_blamed_on_it(build):
    told = sonde("record", build("map_calls.c")).stderr
    assert "a clock also misses bpf calls" in told
    assert fold().total == pytest.approx(999 * charged_seconds(), rel=0.01), told


@pytest.fixture
def family(start, cgroup):
    """A master that sleeps, with a busy child and a busy grandchild."""
    script = f"sh -c '{SPIN}' & sh -c \"sh -c '{SPIN}' & wait\" & wait"
    master = start(*cgroup.prefix, "sh", "-c", script)
    wait_until(lambda: len((cgroup.folder / "cgroup.procs").read_text().split()) == 4)
    return master


@pytest.mark.parametrize("options", [[], ["--off-cpu"], ["-e", "cpu-clock,faults"]])
def test_a_process_takes_its_descendants(family, cgroup, options):
    told = sonde("record", *options, "-p", family.pid, "--duration", 0.5).stderr
    assert f"recording process {family.pid} (sh) and its 3 descendants" in told
    assert "idle" not in told
    assert sum(count > 50 for count in samples_by_pid().values()) == 2
    assert fold("-e", "cpu-clock").whole > 99


def samples_by_pid():
    pids = sonde("script", "-F", "pid").stdout.split()
    return {pid: pids.count(pid) for pid in set(pids)}


def test_no_inherit_leaves_descendants_out(family):
    told = sonde("record", "--no-inherit", "-p", family.pid, "--duration", 0.3).stderr
    assert " 0 samples" in told and "descendant" not in told and "mostly idle" in told
    assert "left out by --no-inherit" in told


@pytest.mark.parametrize("recorder", [sonde, as_ordinary_user])
def test_no_inherit_keeps_new_threads_and_drops_new_processes(build, recorder):
    recorder("record", "-i", build("brief.c"), "threads", 20, 10000, 10000)
    assert fold().share("^request;") == pytest.approx(50, abs=15)
    recorder("record", "--no-inherit", "./brief", "processes", 20, 10000, 10000)
    assert fold().count("^request;") == 0 and fold().total == pytest.approx(200, rel=0.3)


@pytest.mark.parametrize("recorder", [sonde, as_ordinary_user])
def test_no_inherit_is_not_charged_for_a_lasting_child(build, recorder):
    recorder("record", "--no-inherit", build("brief.c"), "processes", 1, 1000000, 1000)
    assert fold().total < 50, fold()


def test_sonde_never_takes_itself():
    script = f"{SONDE} record -p $$ -- sh -c 'i=0; while [ $i -lt 200000 ]; do i=$((i+1)); done'; :"
    told = run("sh", "-c", script).stderr
    assert "descendant" not in told and " 0 samples" in told


@needs_root
def test_a_neighbour_in_the_cgroup_is_left_out(build, start, cgroup):
    start(*cgroup.prefix, build("brief.c", name="neighbour"), "processes", 10**6, 500, 500)
    run(*cgroup.prefix, SONDE, "record", build("brief.c"), "threads", 50, 5000, 1000)
    assert "neighbour" not in sonde("script").stdout
    assert fold().total == pytest.approx(300, rel=0.25)


@needs_root
def test_a_users_processes_present_and_future(build, start, start_recorder, cgroup):
    uid = 40000 + os.getpid() % 10000
    as_user = [*cgroup.prefix, "setpriv", f"--reuid={uid}", f"--regid={uid}", "--clear-groups"]
    os.chmod(".", 0o755)
    assert f"user {uid} has no process" in failure("record", "-u", uid)
    early = start(*as_user, build("shapes.c", name="early"), "main_exits", 60000)
    stranger = start(*cgroup.prefix, build("shapes.c", name="stranger"), "main_exits", 60000)
    wait_until(lambda: "zombie" in Path(f"/proc/{early.pid}/status").read_text())
    recorder = start_recorder("-u", uid)
    run(*as_user, build("brief.c"), "processes", 100, 3000, 1000)
    assert f"recording user {uid} (1 process)" in stop(recorder)
    stacks = fold()
    assert stacks.count("^request;_start;.*;request;") == pytest.approx(300, rel=0.25), stacks
    assert stacks.count(";run_hot;hot;") > 20
    assert str(stranger.pid) not in samples_by_pid()


@needs_root
@needs_two_cpus
def test_a_user_who_starts_a_program_on_another_cpu(build, start, start_recorder):
    uid = 40000 + os.getpid() % 10000
    os.chmod(".", 0o777)
    as_user = ["setpriv", f"--reuid={uid}", f"--regid={uid}", "--clear-groups"]
    start("taskset", "-c", CPUS[0], *as_user, "sleep", 600)
    wait_until(lambda: run("pgrep", "-u", uid, status=None).stdout)
    recorder = start_recorder("-u", uid)
    command = ["taskset", "-c", CPUS[1], *as_user, build("brief.c"), "deep", 1, 1, 60000]
    due = sum(due_samples(run(*command).stdout, 999)["brief"] for _ in range(8))
    told = stop(recorder)
    assert fold().count(";housekeeping;") == pytest.approx(due, rel=0.15), told


@needs_root
@pytest.mark.parametrize("options", [[], ["--call-graph", "fp"]])
def test_a_late_timer_neither_loses_nor_stretches_samples(build, options):
    """At this rate, a virtual machine's timer often comes more than a period late."""
    told = sonde("record", "-F", 20000, *options, build("brief.c"), "deep", 20, 1, 9000).stderr
    charged = charged_seconds()
    assert fold().total == pytest.approx(20000 * charged, rel=0.05), told
    if "fp" in options:
        assert set(sonde("script", "-G", "-F", "period").stdout.split()) == {"50000"}
        assert ", 0 lost" in sonde("record", "-F", 20000, *options, "sleep", 0.3).stderr


@needs_root
def test_a_users_workers_that_never_exec_in_a_cgroup_made_anew(
    build, start, start_recorder, cgroup
):
    uid = 40000 + os.getpid() % 10000
    first = start(*cgroup.prefix, build("brief.c"), "processes", 1, 10**8, 1, uid)
    wait_until(lambda: run("pgrep", "-u", uid, status=None).stdout)
    recorder = start_recorder("-u", uid)
    cgroup.remove()
    first.wait()
    time.sleep(1.1)  # Sonde looks twice a second, and should find the user with no process
    cgroup.folder.mkdir()
    done = run(*cgroup.prefix, build("brief.c", name="second"), "processes", 100, 8000, 1, uid)
    stop(recorder)
    due = due_samples(done.stdout, 999)["request"]
    stacks = fold("-i", "sonde.data", "-d", "second")
    found = stacks.count(r"^request;_start( \(second\))?;.*;request( \(second\))?;")
    assert found == pytest.approx(due, rel=0.15), fold()
    assert not stacks.count(r";housekeeping\b")


@needs_root
@pytest.mark.parametrize("options", [[], ["--off-cpu"]])
def test_a_thread_that_io_uring_starts(build, options):
    done = sonde("record", *options, build("brief.c"), "io_uring", 0, 0, 500000, status=None)
    if done.returncode == 77:
        pytest.skip("this kernel refuses io_uring")
    due = due_samples(done.stdout, 999)["request"]
    assert fold().count("^iou-sqp") == pytest.approx(due, rel=0.1), fold()
    assert not options or fold("--wall").count("^iou-sqp") > 900 * due


@pytest.mark.parametrize("recorder", [sonde, as_ordinary_user])
def test_a_delay(build, recorder):
    script = f"{build('brief.c', name='early')} threads 1 1 20000; sleep 2; {build('brief.c')}"
    recorder("record", "-D", 1500, "sh", "-c", script + " threads 20 1 10000")
    stacks = fold()
    assert not stacks.count("^early;") and stacks.count("^brief;_start;.*;housekeeping;") > 100
    assert "delay : 1500 ms" in sonde("report", "--header-only").stdout
    assert "over before the delay" in recorder("record", "-D", 60000, "true").stderr


@needs_root
def test_5000_threads_take_few_descriptors(build, start, start_recorder, cgroup):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    target = start(*cgroup.prefix, build("brief.c"), "crowd", 5000, 400000, 0, **pipes)
    target.stdout.readline()
    recorder = start_recorder("-p", target.pid)
    assert len(descriptors(recorder.pid)) < 70 + 3 * os.cpu_count()
    target.stdin.close()
    finish(recorder)
    assert fold().count("^request;.*;fork_at_end_of_input;.*request;") > 150


@needs_root
@needs_two_cpus
def test_only_cpus_that_the_target_may_use_get_a_timer(start, start_recorder):
    def events():
        return descriptors(recorder.pid).count("anon_inode:[perf_event]")

    target = start("taskset", "-c", CPUS[0], "sh", "-c", SPIN)
    wait_until(lambda: os.sched_getaffinity(target.pid) == {CPUS[0]})
    recorder = start_recorder("-p", target.pid)
    with_one = events()
    os.sched_setaffinity(target.pid, CPUS[:2])
    wait_until(lambda: events() == with_one + 1)
    os.sched_setaffinity(target.pid, {CPUS[0]})
    wait_until(lambda: events() == with_one)
    os.sched_setaffinity(target.pid, {CPUS[1]})
    let_run(target.pid, 0.3)
    target.kill()
    finish(recorder)
    assert fold("--cpu", CPUS[1]).total > 270


@pytest.mark.parametrize("recorder", [sonde, as_ordinary_user])
def test_a_starved_target_is_not_called_idle(build, start, recorder):
    on_one = ["taskset", "-c", CPUS[0]]
    for _ in range(5):
        start(*on_one, "sh", "-c", SPIN)
    told = recorder("record", *on_one, build("brief.c"), "deep", 20, 1, 10000).stderr
    share = re.search(r"waited for a CPU (\d+)% of the time", told)
    assert int(share[1]) >= 70 and "idle" not in told and "quota" not in told
    assert share[0] in sonde("report", "--stdio").stdout


def test_top_says_that_its_target_is_starved(start):
    spinners = [start("taskset", "-c", CPUS[0], "sh", "-c", SPIN) for _ in range(4)]
    pipes = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE, "text": True}
    top = start(SONDE, "top", "-d", 0.2, "--duration", 60, "-p", spinners[0].pid, **pipes)
    assert any("at times the target waited for a CPU" in line for line in top.stderr)


@needs_root
def test_a_setuid_program_is_sampled(build, inside):
    os.chown(build("split.c"), 65534, 65534)
    os.chmod("split", 0o4755)
    os.chmod(".", 0o755)
    script = f"mkdir m; mount -t tmpfs m m; cp -p split m; {SONDE} record m/split 30"
    told = run(*inside, "unshare", "-m", "sh", "-ec", script).stderr
    assert "setuid" not in told and "idle" not in told
    assert fold().share("^split;_start;.*;main;") > 90


@needs_root
def test_the_setuid_note_is_for_events_that_end_there(build):
    os.chown(build("split.c"), 65534, 65534)
    os.chmod("split", 0o4755)
    os.chmod(".", 0o755)
    script = f"mkdir m; mount -t tmpfs m m; cp -p split m; {SONDE} record -e faults m/split 30"
    assert "ran a setuid" in run("unshare", "-m", "sh", "-ec", script).stderr


@needs_root
def test_a_reader_that_falls_behind_lowers_the_rate_evenly(build, start, start_recorder):
    target = start(build("shapes.c"), "later", stdin=subprocess.PIPE)
    recorder = start_recorder("-F", 7000, "-p", target.pid)
    recorder.send_signal(signal.SIGSTOP)
    target.stdin.close()
    target.wait()
    recorder.send_signal(signal.SIGCONT)
    told = finish(recorder)
    assert "lowered the rate" in told and ", 0 lost" in told
    for callers in ("run_hot;hot", "run_other;other", "later;forked;hot"):
        assert fold().count(callers) == pytest.approx(2100, rel=0.15), fold()


def test_several_threads_unwind_as_one_does():
    feeder = Path(SONDE).parent / "bench" / "drain" / "feeder"
    # The feeder exits without freeing its scene.
    leaky = os.environ | {"LSAN_OPTIONS": "detect_leaks=0"}
    alone, helped = (run(feeder, threads, 10, env=leaky).stdout for threads in (1, 4))
    assert "100.0% whole, 60 frames" in alone
    assert alone.partition("a second")[2] == helped.partition("a second")[2] != ""
