"""`sonde record`: its targets and events, the ways that it ends, and its failures."""

import fcntl
import os
import pty
import re
import signal
import stat
import subprocess
import time
from pathlib import Path

import pytest
from harness import (
    NOBODY,
    SONDE,
    Stacks,
    as_ordinary_user,
    await_recorded,
    failure,
    fold,
    let_run,
    needs_paranoid_2,
    needs_root,
    profile,
    run,
    sonde,
    wait_until,
)

pytestmark = pytest.mark.alone


def threads_of(process):
    tasks = Path(f"/proc/{process.pid}/task").iterdir()
    return {(task / "comm").read_text().strip(): int(task.name) for task in tasks}


def finish(recorder):
    told = recorder.communicate(timeout=60)[1]
    assert recorder.returncode == 0, told
    return told


@pytest.fixture
def busy(build, start):
    """A process with the busy threads 'first' and 'second'."""
    process = start(build("shapes.c"), "two_threads")
    wait_until(lambda: {"first", "second"} <= threads_of(process).keys())
    return process


def test_the_summary_and_the_file(build):
    told = sonde("record", "-o", "my run.data", build("shapes.c"), "in_turn").stderr
    samples = int(re.search(r"(\d+) samples in [\d.]+ s, [\d.]+% whole stacks, 0 lost", told)[1])
    assert samples == fold("my run.data").total == pytest.approx(600, rel=0.1)
    assert "`sonde report -i 'my run.data'`" in told
    assert "idle" not in told and "\r" not in told
    assert stat.S_IMODE(os.stat("my run.data").st_mode) == 0o600


def test_quiet_leaves_the_command_its_own_streams():
    done = sonde("record", "-q", "sh", "-c", "cat; echo oops >&2", input="words")
    assert (done.stdout, done.stderr) == ("words", "oops\n")


def test_the_command_inherits_nothing_from_sonde():
    look = ["sh", "-c", "ls /proc/$$/fd; grep -E '^Sig(Blk|Ign)' /proc/self/status; ulimit -n"]
    before = ["prlimit", "--nofile=512:", "env", "--ignore-signal=HUP"]
    assert run(*before, SONDE, "record", *look).stdout == run(*before, *look).stdout


@pytest.mark.parametrize("script, status", [("exit 7", 7), ("kill -USR1 $$", 128 + signal.SIGUSR1)])
@pytest.mark.parametrize("command", ["record", "flame"])
def test_the_commands_status_is_handed_on(command, script, status):
    sonde(command, "--", "sh", "-c", script, status=status)


def test_an_idle_target_is_called_idle():
    assert "mostly idle" in sonde("record", "sleep", 0.4).stderr


def test_progress_shows_on_a_terminal(build):
    program = build("shapes.c")
    pid, terminal = pty.fork()
    if not pid:
        os.execv(SONDE, [SONDE, "record", program, "two_threads"])
    shown = b""
    while b"Ctrl-C ends it" not in shown:
        shown += os.read(terminal, 4096)
    os.write(terminal, b"\x03")
    while b"next:" not in shown:
        shown += os.read(terminal, 4096)
    assert os.waitpid(pid, 0)[1] == 0
    os.close(terminal)
    assert re.search(rb"\r\x1b\[Ksonde: \d+ s, \d+ samples, 0 lost", shown)


def test_an_earlier_recording_is_kept_as_old():
    sonde("record", "true")
    earlier = Path("sonde.data").read_bytes()
    sonde("record", "sleep", 0)
    assert Path("sonde.data.old").read_bytes() == earlier


def test_a_failed_start_leaves_earlier_recordings_alone():
    Path("sonde.data").write_text("precious")
    assert "cannot run no-such-program" in failure("record", "-q", "no-such-program", status=127)
    assert "cannot run /" in failure("record", "-q", "/", status=126)
    assert os.listdir() == ["sonde.data"] and Path("sonde.data").read_text() == "precious"


@needs_root
def test_under_sudo_outputs_belong_to_the_user():
    environment = dict(os.environ, SUDO_UID="1234", SUDO_GID="4321")
    sonde("record", "true", env=environment)
    sonde("flame", "-o", "x.svg", env=environment)
    for name in ("sonde.data", "x.svg"):
        assert (os.stat(name).st_uid, os.stat(name).st_gid) == (1234, 4321)


@needs_root
def test_root_does_not_write_through_another_users_link():
    Path("victim").write_text("precious")
    os.symlink("victim", "sonde.data")
    os.lchown("sonde.data", NOBODY, NOBODY)
    assert "another user's link" in failure("record", "true")
    assert Path("victim").read_text() == "precious"


def test_recording_into_a_pipe(build):
    script = f"{SONDE} record -o - sh -c 'echo noise; {build('shapes.c')} in_turn' | {SONDE} fold"
    assert Stacks(run("sh", "-c", script).stdout).count(";main;in_turn;hot;") > 200


def test_attaching_samples_every_thread(busy):
    sonde("record", "--pid", busy.pid, "--duration", 0.5)
    stacks = fold()
    assert stacks.count("^first;.*;run_hot;hot;") > 100, stacks
    assert stacks.count("^second;.*;run_other;other;") > 100, stacks
    assert stacks.total < 1100 and stacks.whole == 100
    assert busy.poll() is None


def test_one_thread_with_a_command_for_the_duration(busy):
    sonde("record", "-t", threads_of(busy)["second"], "--", "sleep", 0.3)
    stacks = fold()
    assert stacks.count("^second;") == stacks.total > 50


def test_a_process_on_one_cpu_only(busy):
    cpus = sorted(os.sched_getaffinity(0))
    if len(cpus) < 2:
        pytest.skip("needs two CPUs")
    for name, cpu in zip(("first", "second"), cpus):
        os.sched_setaffinity(threads_of(busy)[name], {cpu})
    sonde("record", "-p", busy.pid, "-C", cpus[1], "--duration", 0.3)
    stacks = fold("--cpu", cpus[1])
    assert stacks.count("^second;") == fold().total > 50


def test_what_a_target_starts_later_is_sampled_until_it_exits(build, start, start_recorder):
    target = start(build("shapes.c"), "later", stdin=subprocess.PIPE)
    recorder = start_recorder("-p", target.pid)
    target.stdin.close()
    finish(recorder)
    stacks = fold()
    for callers in ("run_hot;hot", "run_other;other", "later;forked;hot"):
        assert stacks.count(callers) == pytest.approx(300, rel=0.15), stacks


def test_attaching_after_the_main_thread_has_exited(build, start):
    target = start(build("shapes.c"), "main_exits", 60000)
    wait_until(lambda: "zombie" in Path(f"/proc/{target.pid}/status").read_text())
    sonde("record", "-p", target.pid, "--duration", 0.3)
    stacks = fold()
    assert stacks.count(";start_thread;run_hot;hot;") == stacks.total > 100


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_ends_it_cleanly(busy, start_recorder, number):
    recorder = start_recorder("-p", busy.pid, before=["env", "--default-signal=HUP"])
    let_run(busy.pid, 0.3)
    recorder.send_signal(number)
    assert "0 lost" in finish(recorder)
    assert "unfinished" not in sonde("fold").stderr
    assert fold().total > 50 and busy.poll() is None


def test_it_outlives_a_hangup_under_nohup_and_ends_with_timeout(busy, start_recorder):
    recorder = start_recorder("-p", busy.pid, before=["nohup"], stdout=subprocess.DEVNULL)
    recorder.send_signal(signal.SIGHUP)
    await_recorded(";hot")
    assert "unfinished" in sonde("fold").stderr and recorder.poll() is None
    run("nohup", "timeout", 1, SONDE, "record", "-p", busy.pid, "-o", "f", status=124)
    assert "unfinished" not in sonde("fold", "f").stderr and fold("f").total > 100


def test_the_duration_ends_a_launched_command(build):
    script = f"echo $$; exec {build('shapes.c')} two_threads"
    pid = int(sonde("record", "--duration", 0.3, "sh", "-c", script).stdout)
    assert not os.path.exists(f"/proc/{pid}") and fold().total > 100


def test_kill_9_loses_at_most_a_second_and_spares_the_target(build, start_recorder):
    script = f"{build('shapes.c')} main_exits 3000 && touch survived"
    recorder = start_recorder("sh", "-c", script)
    time.sleep(2.3)
    recorder.kill()
    recorder.wait()
    assert "unfinished" in sonde("fold").stderr
    assert float(re.search(r"duration : (\S+)", sonde("report", "--header-only").stdout)[1]) >= 1.3
    os.remove("shapes")
    assert fold().share(";run_hot;hot;") > 95
    wait_until(lambda: os.path.exists("survived"))


@needs_root
@pytest.mark.parametrize("options", [[], ["--call-graph", "fp"]])
def test_samples_are_kept_or_counted_when_sonde_is_stalled(build, start, start_recorder, options):
    script = f"read _; exec {build('brief.c')} deep 100 9000 1"
    target = start("sh", "-c", script, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL)
    rate = 20000
    before = ["prlimit", "--memlock=0", "setpriv", "--bounding-set=-ipc_lock"]
    recorder = start_recorder("-F", rate, *options, "-p", target.pid, before=before)
    recorder.send_signal(signal.SIGSTOP)
    target.stdin.close()
    target.wait()
    recorder.send_signal(signal.SIGCONT)
    lost = int(re.search(r"(\d+) lost", finish(recorder))[1])
    assert lost > 0
    report = sonde("report", "--header").stdout
    assert f"# Total Lost Samples: {lost}\n" in report
    due, stacks = float(re.search(r"cpu time : ([\d.]+)", report)[1]) * rate, fold()
    missing = stacks.count(r";\[not sampled\];")
    assert stacks.total - missing + lost == pytest.approx(due, rel=0.2)
    assert stacks.total == pytest.approx(due, rel=0.05)


@pytest.mark.parametrize("options, samples", [(["-F", 199], 120), (["-c", 2000000], 300)])
def test_the_rate(build, options, samples):
    stacks = profile(build("shapes.c"), "in_turn", options=options)
    assert stacks.total == pytest.approx(samples, rel=0.1)
    assert fold("--weight", "period").total == pytest.approx(600e6, rel=0.1)


@pytest.mark.parametrize("period", [1, 10])
def test_page_faults_are_counted_exactly(build, period):
    stacks = profile(build("shapes.c"), "fault", 200, options=["-e", "faults", "-c", period])
    assert stacks.count(";main;fault;$") == pytest.approx(200 / period, abs=period > 1)


@needs_root
@pytest.mark.parametrize(
    "event", ["context-switches", "sched:sched_switch", "syscalls:sys_enter_clock_nanosleep"]
)
def test_events_in_the_kernel(build, event):
    stacks = profile(build("shapes.c"), "nap", 20, options=["-e", event, "-c", 1])
    assert 20 <= stacks.count(";_start;.*;main;nap;usleep;") <= 23, stacks


def test_several_events_at_once(build):
    sonde("record", "-e", "task-clock,page-faults:u", build("shapes.c"), "in_turn")
    assert fold().share(";in_turn;") > 95
    assert fold("-e", "page-faults:u").share(";hot;") < 20
    assert len(re.findall("of event", sonde("report").stdout)) == 2
    assert "it has task-clock" in sonde("fold", "-e", "cycles", status=1).stderr


@pytest.mark.counters
def test_hardware_counters(build):
    done = sonde("record", "-e", "cycles", build("shapes.c"), "in_turn", status=None)
    if "cannot sample the hardware event" in done.stderr:
        pytest.skip("this machine has no hardware counters")
    assert fold().share(";main;in_turn;") > 90


@needs_paranoid_2
def test_an_ordinary_user(build):
    told = as_ordinary_user("record", build("split.c"), 40).stderr
    stacks = fold()
    assert stacks.share(r"^split;_start;.*;main;alpha;") == pytest.approx(50, abs=7)
    assert stacks.share(r"^split;\[cut\];(descend;){25,}beta;") == pytest.approx(30, abs=7)
    assert re.search(r"stacks deeper than \d+ KiB are cut, because this user may not use BPF", told)
    assert "time in the kernel is not sampled" in told
    assert "of event 'cpu-clock:u'" in sonde("report").stdout


@needs_root
@needs_paranoid_2
def test_what_an_ordinary_user_is_refused(busy):
    for arguments, advice in [
        (["-p", busy.pid], "belongs to another user; run with sudo"),
        (["-e", "cpu-clock:k", "true"], "run with sudo, or set it to 1"),
        (["-e", "context-switches", "true"], "run with sudo, or set it to 1"),
        (["-e", "sched:sched_switch", "true"], "run with sudo"),
        (["-o", "/sonde.data", "true"], "Permission denied; choose another place"),
    ]:
        told = as_ordinary_user("record", *arguments, status=1).stderr
        assert advice in told and told.count("\n") == 1


@needs_root
def test_a_full_disk_keeps_what_was_written_and_spares_the_command(build):
    script = f"""
        mkdir disk && mount -t tmpfs -o size=8k none disk
        {SONDE} record -F 1999 -o disk/f sh -c '{build("shapes.c")} main_exits 2500; touch survived'
        status=$?; cp disk/f sonde.data; exit $status
    """
    told = run("unshare", "-m", "sh", "-c", script, status=1).stderr
    assert "No space left on device; free some space" in told and told.count("\n") == 1
    assert os.path.exists("survived")
    assert fold().count(";hot;") > 300


def test_a_disk_that_is_full_already_stops_the_command_from_running():
    assert "No space left" in failure("record", "-o", "/dev/full", "touch", "ran")
    assert not os.path.exists("ran")


@pytest.mark.parametrize(
    "arguments, status, words",
    [
        ([], 2, "nothing to record"),
        (["-p", "4194000"], 1, "there is no process 4194000"),
        (["-t", "4194000"], 1, "there is no thread 4194000"),
        (["-p", "nginx"], 2, "-p cannot be 'nginx'"),
        (["-p", "4194000", "4194001"], 2, "separate ids with commas"),
        (["-u", "no such user"], 2, "-u cannot be 'no such user'"),
        (["-u", "0", "-a"], 2, "do not go with -a or -G"),
        (["-D", "-1", "true"], 2, "-D cannot be '-1'"),
        (["-C", "60000"], 1, "CPU 60000 is not online"),
        (["-G", "no/such/group"], 1, "cgroup"),
        (["-e", "cycels", "true"], 2, "unknown event 'cycels'"),
        (["-e", "cpu-clock:z", "true"], 2, "unknown modifier"),
        (["-F", "0", "true"], 2, "-F cannot be '0'"),
        (["-F", "99999999", "true"], 1, "perf_event_max_sample_rate"),
        (["-F", "9", "-c", "9", "true"], 2, "give one of them"),
        (["-c", "1", "true"], 2, "in nanoseconds"),
        (["--call-graph", "lbr", "true"], 2, "fp, dwarf"),
        (["--duration", "soon", "true"], 2, "seconds"),
        (["--duration"], 2, "needs a value"),
        (["--frobnicate"], 2, "unknown option --frobnicate"),
        (["-o", "no/folder/f", "true"], 1, "cannot write no/folder/f"),
    ],
)
def test_bad_input(arguments, status, words):
    assert words in failure("record", *arguments, status=status)
    assert os.listdir() == []


def test_a_thread_given_as_a_process(busy):
    assert f"-p {busy.pid} for the process" in failure("record", "-p", threads_of(busy)["first"])


@needs_root
def test_a_file_system_can_be_unmounted_once_its_program_has_exited(build):
    script = f"mkdir m; mount -t tmpfs m m; cp {build('split.c')} m; m/split 9; sleep 0.5; umount m"
    run("unshare", "-m", SONDE, "record", "sh", "-ec", script)
    assert fold().count(";alpha;") > 10


def test_a_reader_that_leaves_does_not_lose_the_commands_status():
    script = (
        f"({SONDE} record -q -o - sh -c 'sleep 1.2; exit 7'; echo $? >&2) | head -c 1 >/dev/null"
    )
    assert run("sh", "-c", script).stderr == "7\n"


def is_stalled_in_a_write(pid):
    """Only such a write polls one descriptor for 500 ms."""
    call = Path(f"/proc/{pid}/syscall").read_text().split()
    return "poll" in Path(f"/proc/{pid}/wchan").read_text() and call[2:4] == [hex(1), hex(500)]


def test_a_signal_ends_it_though_nobody_reads_its_output(busy, start):
    reader, writer = os.pipe()
    fcntl.fcntl(writer, fcntl.F_SETPIPE_SZ, 4096)
    os.write(writer, bytes(4096))
    recorder = start(SONDE, "record", "-q", "-o", "-", "-p", busy.pid, stdout=writer)
    wait_until(lambda: is_stalled_in_a_write(recorder.pid))
    recorder.terminate()
    assert recorder.wait(timeout=30) == 1
    os.close(reader)
    os.close(writer)


@pytest.mark.parametrize("attaches", [False, True], ids=["launched", "attached"])
@pytest.mark.parametrize(
    "crowd, stack, least",
    [
        ("threads 2000", ";start_thread;take_turn;", 2000),
        ("mappings 50000", ";_start;.*;mappings;work_alone;", 300),
    ],
)
def test_a_process_of_unusual_size(
    build, start, start_recorder, cgroup, attaches, crowd, stack, least
):
    command = [build("crowd.c"), *crowd.split()]
    if attaches:
        target = start(*cgroup.prefix, *command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        target.stdout.readline()
        recorder = start_recorder("-p", target.pid)
        target.stdin.close()
    else:
        recorder = start_recorder(*command)
    said = recorder.communicate()[1]
    stacks = fold()
    assert recorder.returncode == 0, said
    assert stacks.count(stack) > least and stacks.whole > 99, stacks
