"""record --switch-output: one capture in several files."""

import os
import re
import signal
from collections import Counter
from pathlib import Path

import pytest
from harness import failure, fold, needs_root, run, sonde, wait_until
from orders import Orders

FAULTS = ["-e", "page-faults:u", "-c", 1, "--call-graph", "dwarf,1024"]


def finished():
    """Named as perf names them."""
    return sorted(name for name in os.listdir() if re.fullmatch(r"sonde\.data\.\d{16}", name))


def switch(recorder):
    earlier = finished()
    recorder.send_signal(signal.SIGUSR2)
    wait_until(lambda: finished()[-1:] > earlier[-1:])
    return finished()[-1]


def end(recorder):
    recorder.terminate()
    said = recorder.communicate()[1]
    assert recorder.returncode == 0, said
    assert not [name for name in os.listdir() if "sonde" in name and name not in finished()]
    return said


def whole(name, *options):
    done = sonde("fold", "-i", name, *options)
    assert not re.search("unfinished|cut short|damaged|lost", done.stderr)
    assert "stale" not in done.stdout
    return fold("-i", name, *options)


def seconds_of(name):
    report = sonde("report", "--stdio", "--wall", "-i", name).stdout
    return float(re.search(r"In ([\d.]+) s, threads spent", report)[1])


@pytest.fixture(autouse=True)
def collect_always(monkeypatch):
    monkeypatch.setenv("SONDE_COLLECT_ALWAYS", "1")


def test_each_file_has_its_own_samples_and_names(build, start, start_recorder):
    target = Orders(build, start, "ab")
    recorder = start_recorder("--switch-output", *FAULTS, "-p", target.pid)
    found = []
    for orders in ["a", "b", "", "ab"]:
        target.give(orders)
        name = switch(recorder)
        content = Path(name).read_bytes()
        stacks = whole(name)
        found.append((stacks.count(";main;.*touch_a;"), stacks.count(";main;.*touch_b;")))
        assert os.stat(name).st_mode & 0o777 == 0o600 and Path(name).read_bytes() == content
    said = end(recorder)
    assert found == [(1000, 0), (0, 1000), (0, 0), (1000, 1000)]
    assert re.findall(r"wrote (\S+)", said) == finished() and len(finished()) == 5
    sizes = [os.path.getsize(name) for name in finished()]
    assert sizes[2] < 600 < sizes[1], "an empty file has none of the earlier files' rows"


def test_no_sample_is_lost_or_doubled_while_files_change(build, start, start_recorder):
    target = Orders(build, start, "a")
    recorder = start_recorder("--switch-output=signal", *FAULTS[:-1], "fp", "-p", target.pid)
    for rounds in range(1, 9):
        recorder.send_signal(signal.SIGUSR2)
        target.give("a")
        wait_until(lambda: len(finished()) == rounds)
    end(recorder)
    assert sum(whole(name).count(";touch_a;") for name in finished()) == 8000


@needs_root
@pytest.mark.alone
@pytest.mark.parametrize("has_bpf", [True, False], ids=["bpf", "switch records"])
def test_each_thread_lives_through_each_file(build, start, start_recorder, has_bpf):
    """The worker's one wait, and the spinner's one run, are divided among the files."""
    target = Orders(build, start, "ns")
    before = [] if has_bpf else [build("without_bpf.c")]
    recorder = start_recorder("--switch-output=0.3s", "--wakers", "-p", target.pid, before=before)
    wait_until(lambda: len(finished()) >= 2)
    end(recorder)
    elapsed, lives = 0, Counter()
    for name in finished():
        stacks, microseconds = whole(name, "--wall"), seconds_of(name) * 1e6
        assert microseconds >= 300_000 or name == finished()[-1]
        waited = stacks.count(r"^worker1;.*;work;.*\[lock\];")
        assert waited == pytest.approx(microseconds, abs=5100) == stacks.count("^orders;")
        # If Sonde is held up at a switch, some running time goes to the earlier file.
        elapsed += microseconds
        lives.update({thread: stacks.count(f"^{thread};") for thread in ("spinner", "napper")})
        assert list(lives.values()) == pytest.approx([elapsed] * 2, abs=150_000)


@needs_root
@pytest.mark.alone
def test_each_file_adds_up_to_its_own_cpu_time(build):
    spin = ["sh", "-c", "while :; do :; done"]
    sonde("record", "--switch-output=0.2s", "--duration", 0.5, *spin)
    assert len(finished()) >= 2
    for name in finished():
        header = sonde("report", "--stdio", "--header", "-i", name).stdout
        (times,) = re.findall(r"cpu time : (\S+) s; the samples stand for (\S+) s", header)
        charged, sampled = map(float, times)
        assert whole(name).total == pytest.approx(max(charged, sampled) * 999, rel=0.06, abs=3)
        assert charged < float(re.search(r"duration : (\S+) s", header)[1]) + 0.15


def test_a_size_switches_and_only_the_latest_files_stay(build, start, start_recorder):
    target = Orders(build, start)
    mine = Path("sonde.data.2000010100000000")
    mine.write_text("not this run's")
    options = ["--switch-output=2K", "--switch-max-files", 2]
    recorder = start_recorder(*options, *FAULTS, "-p", target.pid)
    target.give("aaa")
    wait_until(lambda: len(finished()) >= 2)
    first = finished()[1]
    assert os.path.getsize(first) >= 2048
    later = [switch(recorder) for _ in range(2)]
    assert "never fired" not in end(recorder), "only the last file is empty"
    assert finished()[0] == mine.name and finished()[1] >= later[1] and len(finished()) == 3


@needs_root
def test_a_kill_leaves_the_current_file_with_the_waits_under_way(build, start, start_recorder):
    target = Orders(build, start, "n")
    recorder = start_recorder("--switch-output=0.26s", "--off-cpu", "-p", target.pid)
    wait_until(finished)
    recorder.kill()
    recorder.wait()
    current = [name for name in os.listdir() if name.endswith("sonde.data")] or finished()[-1:]
    assert "worker1" in sonde("report", "--stdio", "--off-cpu", "-s", "comm", "-i", *current).stdout


def test_removing_the_current_file_does_not_end_the_recording(build, start, start_recorder):
    target = Orders(build, start)
    recorder = start_recorder("--switch-output", *FAULTS, "-p", target.pid)
    os.remove("sonde.data")
    recorder.send_signal(signal.SIGUSR2)
    wait_until(lambda: os.path.exists("sonde.data"))
    target.give("a")
    assert "cannot finish sonde.data.2" in end(recorder)
    assert [whole(name).count(";touch_a;") for name in finished()] == [1000]


def test_a_timestamp_alone_and_the_commands_own_signal():
    done = sonde("record", "--timestamp-filename", "sh", "-c", "exit 7", status=7)
    assert os.listdir() == finished() and f"-i {finished()[0]}`" in done.stderr
    whole(finished()[0])
    done = sonde("record", "--switch-output", "grep", "SigBlk", "/proc/self/status")
    assert done.stdout == run("grep", "SigBlk", "/proc/self/status").stdout


@pytest.mark.parametrize(
    "options, reason",
    [
        ("--switch-output=10", "a size in B, K, M or G, or a time in s, m, h or d"),
        ("--switch-output=0s", "cannot be '0s'"),
        ("--switch-output=", "cannot be ''"),
        ("--switch-output -o -", "a file that it can rename"),
        ("--timestamp-filename -o /dev/null", "a file that it can rename"),
        ("--switch-output -o a.svg", "is for recordings"),
        ("--switch-output --trace app:*", "does not go with --trace"),
        ("--switch-max-files 3", "needs --switch-output"),
    ],
)
def test_wrong_uses(options, reason):
    assert reason in failure("record", *options.split(), "true", status=2)
    assert not os.listdir()
