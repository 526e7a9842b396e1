"""Each flag of perf's record, stat, top and list is honoured, or refused by name."""

import os
import re
from pathlib import Path

import pytest
from harness import SONDE, failure, fold, needs_root, run, sonde
from perf_flags import assert_flags_are_honoured_or_refused, parse, refusal

TARGETS = {
    **dict.fromkeys(["--all-cpus", "--no-inherit"]),
    **{"--cpu": "0", "--cgroup": "a", "--pid": "1", "--tid": "1", "--event": "cpu-clock"},
}
SAMPLING = {
    **dict.fromkeys(["-g", "--no-bpf-event"]),
    **{"--count": "100000", "--freq": "max", "--uid": "root", "--call-graph": "dwarf,8192"},
}
HONOURED = {
    "record": {
        **TARGETS,
        **SAMPLING,
        **dict.fromkeys("--data --quiet --off-cpu --timestamp-filename --sample-cpu".split()),
        **dict.fromkeys("--no-buildid-cache --period --raw-samples --timestamp".split()),
        **dict.fromkeys("--compression-level --overwrite".split()),
        **{"--delay": "5", "--output": "a", "--clockid": "mono", "--filter": "fd > 2"},
        **{"--switch-output": "1G", "--switch-max-files": "3"},
    },
    "stat": {
        **TARGETS,
        **dict.fromkeys("--no-aggr --detailed --json-output --append --per-thread --scale".split()),
        **{"--delay": "5", "--interval-print": "100", "--interval-count": "2", "--output": "a"},
        **{"--repeat": "2", "--field-separator": ",", "--log-fd": "1", "--timeout": "100"},
        "--filter": "fd > 2",
    },
    "top": {
        **TARGETS,
        **SAMPLING,
        **dict.fromkeys("--hide_kernel_symbols --hide_user_symbols --zero --children".split()),
        **dict.fromkeys("--stdio --tui --source".split()),
        "--disassembler-style": "intel",
        **{"--delay": "1", "--entries": "5", "--vmlinux": "a", "--sort": "comm,dso"},
        **{"--comms": "a", "--dsos": "a", "--symbols": "a", "--filter": "fd > 2"},
    },
    "list": {"--output": "a"},
}


@needs_root
@pytest.mark.parametrize("command", HONOURED)
def test_perfs_own_list(command):
    to_filter = [] if command == "list" else ["-e", "syscalls:sys_enter_write"]
    assert_flags_are_honoured_or_refused(command, HONOURED[command], before=to_filter)


@pytest.mark.parametrize(
    "words, named",
    [
        ("record -D -1", "-D cannot be '-1'"),
        ("stat --delay=-1", "-D cannot be '-1'"),
        ("record -D 10-20,30-40", "with a range"),
        ("record --call-graph lbr", "--call-graph cannot be 'lbr'"),
        ("top --call-graph fp,32", "--call-graph fp with more"),
        ("record -k realtime", "-k (--clockid)"),
        ("record -z5", "with a level"),
        ("record --compression-level=22", "with a level"),
        ("record -agvF99", "-v (--verbose)"),
        ("record -Tm 512", "-m (--mmap-pages)"),
        ("record --no-timestamp", "--no-timestamp"),
        ("record --user-regs=ip", "--user-regs"),
        ("record -G a,b", "-G (--cgroup) with a list"),
        ("stat -G a,", "-G (--cgroup) with a list"),
        ("watch -G ,a", "-G (--cgroup) with a list"),
        ("stat -e cs -G a -e faults", "between two -e"),
        ("record -e cs -G a -e faults", "between two -e"),
        ("record -e cpu-clock/period=1000/", "cpu-clock/period=1000/"),
        ("record -e sched:sched_switch/call-graph=no/", "between the slashes"),
        ("stat -e mem:0x1000/8:w", "breakpoint"),
        ("stat -e cs:h", ":h alone"),
        ("stat -r 0", "-r cannot be '0'"),
        ("stat -dB", "-B (--big-num)"),
        ("stat --no-scale", "--no-scale"),
        ("top -D --stdio", "-D without"),
        ("top -Dz", "-D without"),
    ],
)
def test_values_that_only_perf_has(words, named):
    assert named in refusal(*words.split())


@pytest.mark.parametrize(
    "words",
    [
        "record --overwrite true",
        "stat record true",
        "stat -e cs rep",
        "list sdt",
        "list sw metricgroup",
    ],
)
def test_uses_that_only_perf_has(words):
    assert "is not supported: in perf it" in failure(*words.split(), status=2)
    assert not os.listdir()


@pytest.mark.parametrize(
    "words", ["stat -e cs,faults -G a,a", "stat -G a -e cs -e faults", "top -D 500", "top -D500"]
)
def test_forms_that_work_here(words):
    assert parse(*words.split()).returncode == 0


def test_flags_that_ask_for_what_is_done_anyway():
    """The word after -z or --switch-output is the command."""
    script = "import time; print(time.monotonic()); sum(range(2000000)); print(time.monotonic())"
    flags = "-TPRN -k mono --sample-cpu --no-bpf-event -i --inherit -z".split()
    done = sonde("record", *flags, "sh", "-c", '/usr/bin/python3 -c "$0"; true', script)
    start, end = map(float, done.stdout.split())
    lines = sonde("script", "-F", "cpu,time,period").stdout
    times = [float(time) for time in re.findall(r"\[\d+\] +([\d.]+): +1001001", lines)]
    assert any(start < time < end for time in times) and fold().count("^python3;")
    assert Path("sonde.data").read_bytes().count(b"\x28\xb5\x2f\xfd"), "zstd's frames"


def test_stat_appends_and_writes_to_a_descriptor():
    for _ in range(2):
        sonde("stat", "-x,", "-e", "faults", "--append", "-o", "counts", "true")
    assert Path("counts").read_text().count(",faults") == 2
    done = sonde("stat", "-x,", "-e", "faults", "--log-fd", 1, "--timeout", 20, "sleep", 100)
    assert ",faults" in done.stdout and not done.stderr


def test_stat_runs_a_program_named_record_after_dashes(monkeypatch):
    os.symlink("/bin/true", "record")
    monkeypatch.setenv("PATH", ".")
    sonde("stat", "--", "record")


@pytest.mark.parametrize("flag", ["-d", "-dd", "-ddd"])
def test_each_d_adds_perfs_events(flag):
    def caches(tool):
        rows = run(tool, "stat", "-x,", "-e", "cs", flag, "true").stderr
        return set(re.findall(r"\b(?:L1-.cache|LLC|.TLB)-[a-z-]+", rows))

    assert caches(SONDE) == caches("perf") != set()


@pytest.mark.parametrize("modifiers", ["G", "H", "GH", "uH"])
def test_host_and_guest_reach_the_kernel(modifiers):
    options = ["-e", "trace=perf_event_open", "-v", "-o", "calls"]
    traceable = {**os.environ, "ASAN_OPTIONS": "detect_leaks=0"}
    run("strace", *options, SONDE, "stat", "-e", f"cs:{modifiers}", "true", env=traceable)
    (call,) = re.findall(".*CONTEXT_SWITCHES.*", Path("calls").read_text())
    assert ("exclude_host=1" in call) == ("H" not in modifiers)
    assert ("exclude_guest=1" in call) == ("G" not in modifiers)


@pytest.mark.parametrize(
    "flags, has_children",
    [("-g", True), ("--no-children -g", False), ("--children --no-children", False)],
)
def test_top_with_g_shows_children(flags, has_children):
    spin = ["sh", "-c", "while :; do :; done"]
    done = sonde("top", "--stdio", "-d", 0.1, "--duration", 0.15, *flags.split(), *spin)
    assert ("Children" in done.stdout) == has_children and "Shared Object" in done.stdout


def test_list_takes_several_words():
    sonde("list", "--no-desc", "-o", "events", "cpu-clock", "major")
    assert re.findall(r"^ +(\S+)", Path("events").read_text(), re.M) == [
        "cpu-clock",
        "major-faults",
    ]
