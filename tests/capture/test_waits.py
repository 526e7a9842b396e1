"""Off-CPU recording, wakers and wall time, against programs that time their own waits."""

import re
import signal
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest
from harness import (
    AS_NOBODY,
    SAMPLES,
    SONDE,
    as_ordinary_user,
    assert_has_every_reason,
    assert_is_waits,
    failure,
    fold,
    needs_root,
    printed_times,
    report_rows,
    run,
    sonde,
    wait_until,
)

pytestmark = pytest.mark.alone

WAITS = SAMPLES / "version-1-waits.data"


def record(*command):
    return sonde("record", "--off-cpu", *command)


def table(title, *arguments):
    text = sonde("report", "--off-cpu", *arguments).stdout
    lines = text.split(f"# {title}")[1].split("\n\n")[0].splitlines()[1:]
    return [re.split(r"  +", line.strip()) for line in lines if not line.startswith("#")]


def wakers_of(caller):
    rows = table("Who woke whom")
    return {(row[2].split("/")[0], row[3]): int(row[1]) for row in rows if row[6] == caller}


def duration():
    return float(re.search(r"duration : (\S+)", sonde("report", "--header-only").stdout)[1]) * 1e6


@pytest.fixture
def stuck(build, start):
    process = start(build("sleepers.c"), "stuck", stdout=subprocess.PIPE)
    assert process.stdout.readline() == b"ready\n"
    return process.pid


@needs_root
def test_totals_reasons_and_wakers(build):
    printed = sonde("record", "--wakers", build("waits.c", "-fomit-frame-pointer")).stdout
    assert_is_waits(fold("--off-cpu"), printed)
    assert fold("--off-cpu").share(r";schedule;__schedule;\[") > 99
    assert wakers_of("take_lock") == {("waits", "release_lock"): 20}
    assert wakers_of("read_pipe") == {("waits", "write_pipe"): 20}
    # A kernel may leave the odd timer's wake-up out. The guest's must report each.
    naps = wakers_of("nap")
    unknown = naps.pop(("[unknown]", "-"), 0)
    assert naps == {("[timer]", "-"): 20 - unknown} and unknown <= 3
    assert fold("--wakers").count(r";\[pipe\];--;try_to_wake_up;.*;write_pipe;partner;.*;waits;$")


@needs_root
def test_two_recorders_at_once_lose_nothing(start):
    """They race to mark the target, and make each other's programs slow to detach."""
    napper = start(sys.executable, "-c", "import time\nwhile True: time.sleep(0.0001)")
    command = [SONDE, "record", "--off-cpu", "--duration", 0.3, "-p", napper.pid, "-o"]
    said = ""
    for _ in range(3):
        other = start(*command, "other.data", stderr=subprocess.PIPE, text=True)
        said += run(*command, "sonde.data").stderr + other.communicate()[1]
        assert min(fold("--off-cpu", name).total for name in ("sonde.data", "other.data")) > 10000
    # The kernel does skip a program now and then.
    assert sum(map(int, re.findall(r"(\d+) waits? lost", said.replace(",", "")))) < 5


@needs_root
def test_every_finished_wait_has_a_waker():
    record(sys.executable, "-c", "import time; [time.sleep(0.002) for _ in range(1500)]")
    stacks = fold("--wakers")
    assert stacks.count(r";\[sleep\];--;\[timer\];$") > 2_500_000
    assert not stacks.count(r";\[sleep\];$")


@needs_root
def test_a_wakers_stack_is_taken_only_on_request(build):
    record(build("waits.c"))
    assert {row[3] for row in table("Who woke whom")} == {"-"}


@needs_root
def test_each_reason(build):
    record(build("sleepers.c"), "reasons")
    is_in_memory = subprocess.check_output(["stat", "-fc%T", "."], text=True) == "tmpfs\n"
    assert_has_every_reason(fold("--off-cpu"), lacks={"disk"} if is_in_memory else ())
    assert [row[2] for row in table("Who woke whom") if row[6] == "receive"][0][:9] == "sleepers/"


@pytest.mark.parametrize("has_bpf", [pytest.param(True, marks=needs_root), False])
def test_the_wall_clock_adds_up_to_each_life(build, has_bpf):
    runner = sonde if has_bpf else as_ordinary_user
    lives = printed_times(runner("record", "--off-cpu", build("sleepers.c"), "lives").stdout)
    stacks = fold("--wall")
    assert len(lives) == 4
    for name, life in lives.items():
        assert stacks.count(f"^{name};") == pytest.approx(life, rel=0.02)
    assert stacks.count(r"^t3;.*;live;(?!.*\[)") > stacks.count(r"^t0;.*;live;(?!.*\[)")


@pytest.mark.parametrize("has_bpf", [pytest.param(True, marks=needs_root), False])
def test_exec_in_a_second_thread_invents_no_time(build, has_bpf):
    (sonde if has_bpf else as_ordinary_user)("record", "--off-cpu", build("sleepers.c"), "exec")
    assert fold("--wall").total - fold("--off-cpu").total < 50000
    assert fold("--off-cpu").count(r"^sleep;.*\[sleep\]") == pytest.approx(2e5, rel=0.1)


def test_a_socket_without_bpf(build):
    as_ordinary_user("record", "--off-cpu", build("sleepers.c"), "reasons")
    assert fold("--off-cpu").count(r";receive;.*\[network\];") > 30000


@needs_root
def test_twenty_thousand_stacks_are_all_kept(build):
    record(build("sleepers.c"), "distinct")
    paths = re.findall(r";((?:left;|right;){15})usleep;", sonde("fold", "--off-cpu").stdout)
    assert len(set(paths)) == 20000


@needs_root
def test_short_waits_are_sampled_without_bias(build):
    done = record(build("sleepers.c"), "hectic", 25000)
    times, stacks = printed_times(done.stdout), fold("--wall")
    assert "short waits sampled" in done.stderr
    assert int(re.search(r"(\d+) waits in", done.stderr)[1]) < 20000
    assert stacks.count(r"^sleepers;(_start|\[no)") == pytest.approx(times["life"], rel=0.02)
    for name in ("ask_easy", "ask_hard"):
        assert stacks.count(f";{name};") == pytest.approx(times[name], rel=0.2)
    assert stacks.count(";ask_rare;") == pytest.approx(times["ask_rare"], rel=0.2)
    assert "short waits sampled" in sonde("report", "--off-cpu").stdout


@needs_root
def test_threads_that_wait_from_start_to_end(stuck):
    record("-p", stuck, "--duration", 0.7)
    stacks = fold("--wall")
    assert stacks.count(r"^stuck;clone3;start_thread;deadlock;.*futex_wait.*\[lock\];") == (
        pytest.approx(duration(), abs=1000)
    )
    assert stacks.total == pytest.approx(5 * duration(), rel=0.005)
    assert [(row[0], row[7]) for row in table("The longest")[:4]] == [
        ("earlier", "(still waiting)")
    ] * 4
    busy = fold("--wall", "--hide-idle")
    assert {stack.split(";")[0] for stack in busy.counts} == {"stuck", "sleepers"}
    assert fold("--wall", "--hide-idle", "--reason", "poll").count("^sleepers;")
    assert "3 idle threads hidden" in sonde("report", "--hide-idle").stdout


@needs_root
def test_one_thread(stuck):
    tasks = Path(f"/proc/{stuck}/task").iterdir()
    tid = next(task.name for task in tasks if (task / "comm").read_text() == "stuck\n")
    record("-t", tid, "--duration", 0.1)
    assert fold("--off-cpu").share("^stuck;.*;deadlock;") == 100


@needs_root
def test_a_killed_recording_has_the_stuck_thread(stuck, start_recorder):
    recorder = start_recorder("--off-cpu", "-p", stuck)

    def seconds_written():
        header = sonde("report", "--header-only", status=None).stdout
        return sum(map(float, re.findall(r"duration : (\S+)", header)))

    wait_until(lambda: seconds_written() > 0.9)
    recorder.send_signal(signal.SIGKILL)
    recorder.wait()
    assert duration() > 9e5
    assert fold("--off-cpu").count(";deadlock;") == pytest.approx(duration(), abs=1000)


@needs_root
def test_a_long_wait_that_ends_counts_once():
    record("sh", "-c", "sleep 1.2; true")
    assert fold("--off-cpu").count(r"^sleep;.*\[sleep\]") == pytest.approx(1.2e6, rel=0.05)
    assert fold("--off-cpu").count(r"^sh;.*\[child\]") == pytest.approx(1.2e6, rel=0.05)


@needs_root
def test_waits_in_a_pid_namespace(build):
    inside = ["unshare", "--pid", "--fork", "--mount-proc", SONDE, "record", "--off-cpu"]
    printed = run(*inside, build("waits.c")).stdout
    assert_is_waits(fold("--off-cpu"), printed)
    assert "waits/2" in {row[4] for row in table("Who woke whom")}


@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_without_bpf(build, level):
    done = as_ordinary_user("record", "--off-cpu", build("waits.c", level))
    assert "waits lack wakers and kernel stacks" in done.stderr
    stacks, times = fold("--off-cpu"), printed_times(done.stdout)
    assert stacks.count(r"^waits;_start;.*;main;nap;.*\[sleep\];") == pytest.approx(
        times["nap"], rel=0.15
    )
    assert stacks.count(r";main;take_lock;.*\[lock\];") > 0.7 * times["take_lock"]


@needs_root
def test_recording_and_drawing_at_once(build):
    sonde("flame", "--wall", "-o", "wall.svg", "--", build("sleepers.c"), "lives")
    colours = {}
    for frame in ElementTree.parse("wall.svg").iterfind(".//{*}g[@id='frames']/{*}g"):
        name, unit = re.fullmatch(r"(.*) \(\d+ (\w+), .*", frame[0].text).groups()
        assert unit == "us"
        colours[name] = bytes.fromhex(frame[1].get("fill")[1:])
    assert colours["do_nanosleep"][2] > colours["do_nanosleep"][0]
    assert max(red - blue for red, _, blue in colours.values()) > 100


def test_the_stored_sample_reads_as_it_did():
    expected = WAITS.with_suffix(".folded").read_text()
    assert sonde("fold", "--wall", "--wakers", WAITS).stdout == expected


def test_filters():
    everything = fold("--off-cpu", WAITS)
    assert fold("--reason", "pipe", WAITS).total == everything.count(r"\[pipe\]") > 0
    assert fold("--state", "R", WAITS).total == everything.count(r"\[(run queue|preempted)\];$") > 0
    assert fold("--state", "S,D", WAITS).total == everything.total - fold("--state=R", WAITS).total
    long = fold("--min-wait", "15ms", WAITS)
    assert long.count(";nap;") == everything.count(";nap;") > 0 and not long.count(";read_pipe;")
    assert fold("--off-cpu", "-S", "nap", WAITS).total == everything.count(";nap;")
    assert fold("--wall", "--reason", "page-fault", WAITS).total == (
        fold("--wall", WAITS).total - everything.total
    )


def test_a_time_filter_cuts_waits():
    assert fold("--off-cpu", "--time", "0.5,0.505", WAITS).total == pytest.approx(10000, rel=0.1)


def test_the_report():
    rows = report_rows("--off-cpu", "-n", WAITS)
    assert ["20", "waits", "lock", "take_lock"] in [row[2:] for row in rows]
    assert sum(int(row[1]) for row in rows) == fold("--off-cpu", WAITS).total
    lengths = [int(row[1]) + int(row[2]) for row in table("The longest", WAITS)]
    assert len(lengths) == 10 and all(a >= b - 1 > 30000 for a, b in zip(lengths, lengths[1:]))


def test_other_views_show_only_the_samples():
    assert 0 < fold(WAITS).total < 50


@pytest.mark.parametrize(
    "options, status, words",
    [
        (["--wall", SAMPLES / "version-1.data"], 1, "record them with `sonde record --off-cpu`"),
        (["--reason", "bored", WAITS], 2, "sleep, lock"),
        (["--state", "SD", WAITS], 2, "S (asleep)"),
        (["--min-wait", "5", WAITS], 2, "with its unit"),
        (["--wall", "--weight", "samples", WAITS], 2, "microseconds"),
    ],
)
def test_wrong_use(options, status, words):
    assert words in failure("fold", "-q", *options, status=status)


@pytest.mark.parametrize("has_bpf", [pytest.param(True, marks=needs_root), False])
def test_dump_of_a_native_program(build, start, folder, has_bpf):
    folder.chmod(0o777)
    command = [*(() if has_bpf else AS_NOBODY), build("sleepers.c"), "stuck"]
    process = start(*command, stdout=subprocess.PIPE)
    process.stdout.readline()
    text = (sonde if has_bpf else as_ordinary_user)("dump", "-p", process.pid).stdout
    assert text.count("Thread ") == 5 and text.count("\n    await_work ") == 3
    assert re.search(r'"stuck": waiting \(lock\)\n(    .*\n)+    deadlock \(sleepers\)\n', text)
    assert "\n    main " in text and "[kernel]" not in text
