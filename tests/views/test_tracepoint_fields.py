"""Tracepoint fields and fault addresses in samples, and `sonde script`, beside perf's output."""

import glob
import random
import re
import shutil
from pathlib import Path

import pytest
from harness import AS_NOBODY, SAMPLES, SONDE, failure, fold, needs_root, run, sonde
from perf_flags import assert_flags_are_honoured_or_refused
from recordings import Recording

SEEK = "syscalls:sys_enter_lseek"
PERF_RECORD = ["perf", "record", "-N", "-o", "perf.data"]
STORED = SAMPLES / "version-1-fields.data"
MANY = "sched:sched_[ps][rw]*,kmem:k*,timer:hr*,signal:*,task:*,rcu:rcu_util*,raw_syscalls:*"


def script(*arguments, **options):
    return sonde("script", "-q", *arguments, **options).stdout.splitlines()


def offsets(*arguments):
    lines = script("-F", "trace", *arguments)
    return [int(found, 16) for found in re.findall(r"3e7, offset: (\w+),", "\n".join(lines))]


def perf_script(*arguments):
    text = run("perf", "script", *arguments).stdout
    return [line.strip() for line in text.replace("[FAILED TO PARSE] ", "").splitlines()]


@needs_root
@pytest.mark.parametrize("seed", range(3))
def test_each_hit_has_its_own_fields(build, seed):
    numbers = random.Random(seed)
    wanted = [numbers.getrandbits(numbers.randint(1, 62)) for _ in range(150)]
    # Other events come between them, with and without a payload.
    events = [SEEK, "page-faults", "cpu-clock"]
    numbers.shuffle(events)
    sonde("record", "-e", ",".join(events), build("hits.c"), "seek", *wanted)
    assert offsets() == wanted
    assert fold("-e", SEEK).count(";main;seek;") == len(wanted)


@needs_root
def test_fields_are_those_that_perf_prints():
    run(*PERF_RECORD, "-m", "8M", "-e", MANY, "sh", "-c", "sleep 0.01; kill -0 $$")
    ours = script("-F", "event,trace")
    assert [line.strip() for line in ours] == perf_script("-F", "event,trace")
    assert len({line.split()[0] for line in ours}) > 15
    assert any(re.search(r"hrtimer_start: .* function=hrtimer_wakeup ", line) for line in ours)


@needs_root
@pytest.mark.parametrize("options", ["-o -", "-z -g", "--call-graph dwarf"])
def test_fields_in_each_kind_of_perf_data(build, options):
    record = [*PERF_RECORD, "-e", SEEK, *options.split()]
    piped = run(*record, build("hits.c"), "seek", 7, 8, text=False).stdout
    if piped:
        Path("perf.data").write_bytes(piped)
    assert offsets() == [7, 8]


@needs_root
def test_a_recording_names_what_fields_point_to():
    events = "timer:hrtimer_start,kmem:kmalloc,rcu:rcu_utilization"
    sonde("record", "-e", events, "sleep", "0.01")
    shutil.copy(SONDE, "sonde")
    Path(".").chmod(0o755)
    Path("sonde.data").chmod(0o644)
    text = run(*AS_NOBODY, "./sonde", "script", "-F", "trace").stdout
    assert " function=hrtimer_wakeup " in text
    assert re.search(r"^call_site=[\w.]+\+0x", text, re.M) and "call_site=0x" not in text
    assert "Start context switch\n" in text


@needs_root
def test_a_field_stays_text(build):
    name = "./a\x1b[2J\nb"
    shutil.copy("/bin/true", name)
    sonde("record", "-e", "sched:sched_process_exec", build("hits.c"), "exec", name)
    assert script("-F", "trace")[-1].startswith(r"filename=./a\x1b[2J\x0ab pid=")


@needs_root
def test_each_file_of_a_series_has_its_fields(build):
    sonde("record", "-e", SEEK, "--switch-output=1K", build("hits.c"), "count", 1200)
    files = sorted(glob.glob("sonde.data.*"))
    assert len(files) > 1
    assert [offset for name in files for offset in offsets(name)] == list(range(1200))


@needs_root
@pytest.mark.parametrize(
    "filters, wanted",
    [
        (["offset > 17"], [18, 19]),
        (["offset == 3 || offset == 5"], [3, 5]),
        (["offset < 2 || offset > 16", "offset & 1"], [1, 17, 19]),
        (['comm ~ "hi*" && offset == 4'], [4]),
        (['comm ~ "ho*"'], []),
    ],
)
def test_the_kernel_filters_hits(build, filters, wanted):
    options = ["-e", SEEK, *(f"--filter={text}" for text in filters)]
    # In a child, which inherits the event.
    command = ["sh", "-c", f"{build('hits.c')} seek $(seq 0 19); true"]
    sonde("record", *options, *command)
    assert offsets() == wanted
    assert filters[0] in sonde("report", "--header-only").stdout
    assert int(sonde("stat", "-x,", *options, *command).stderr.split(",")[0]) == len(wanted)


@needs_root
def test_flame_and_top_filter_too(build):
    options = ["-e", SEEK, "--filter", "offset > 1"]
    command = ["--", build("hits.c"), "seek", 1, 2, 3]
    sonde("flame", *options, "-o", "out.svg", *command)
    assert ">2 samples" in Path("out.svg").read_text()
    assert "Samples: 2 " in sonde("top", "--stdio", *options, *command).stdout
    assert "(--filter)" in failure("flame", *options, "-i", STORED, status=2)


@needs_root
def test_a_filter_is_for_the_events_just_before_it(build):
    options = ["-e", "syscalls:sys_exit_lseek", "-e", SEEK, "--filter", "offset == 2"]
    sonde("record", *options, "-e", "page-faults", build("hits.c"), "seek", 1, 2, 3)
    assert offsets() == [2]
    assert fold("-e", "syscalls:sys_exit_lseek").total == 3


@needs_root
@pytest.mark.parametrize(
    "options, words",
    [
        (["--filter", "fd > 1", "-e", SEEK], "must follow the -e"),
        (["-e", f"cpu-clock,{SEEK}", "--filter", "fd > 1"], "cpu-clock is none"),
        (["-e", SEEK, "--filter", "size > 1"], "fd, offset, whence"),
        (["-e", SEEK, "--filter", "fd >"], "does not take the filter `fd >`"),
    ],
)
@pytest.mark.parametrize("command", ["record", "stat"])
def test_a_wrong_filter_is_refused(command, options, words):
    assert words in failure(command, *options, "touch", "ran", status=2)
    assert not Path("ran").exists()


def addresses(*arguments):
    return [line.split()[0] for line in script("-F", "addr", "-S", "touch", *arguments)]


@pytest.mark.parametrize("options", [[], ["--call-graph", "fp"]])
def test_a_page_fault_has_its_address(build, options):
    done = sonde("record", "-e", "page-faults", "-c", 1, *options, build("hits.c"), "touch", 40)
    assert addresses() == done.stdout.split()


def test_addresses_in_perf_data(build):
    record = [*PERF_RECORD, "-d", "-e", "page-faults", "-c", 1]
    printed = run(*record, build("hits.c"), "touch", 40).stdout.split()
    assert addresses() == printed
    assert [line.strip() for line in script("-F", "addr")] == perf_script("-F", "addr")
    text = run("perf", "script", "-F", "+addr").stdout
    assert fold(input=text).count(";touch;") == 40


def test_samples_without_an_address_are_called_that():
    assert "no data address" in failure("script", "-qF", "+addr", SAMPLES / "version-1.data")
    assert script("-F", "addr", "-F", "comm", SAMPLES / "version-1.data")


def test_an_event_with_modifiers_is_no_tracepoint():
    text = "job 1 1.000000: 5 inst_retired.any:u: \n\t1 main (job)\n"
    assert script("-F", "comm", "-F", "trace:", input=text) == ["job "]


def test_the_stored_sample():
    assert sonde("script", "-GF", "+addr", STORED).stdout == STORED.with_suffix(".txt").read_text()


@pytest.mark.parametrize("options", [[], ["-G"]])
def test_text_keeps_its_fields_and_frames(options):
    text = sonde("script", *options, STORED).stdout
    wanted = ["-GF", "event,trace,ip,sym"]
    without_ip = [re.sub(r" +[0-9a-f]+ (\S+)$", r" \1", line) for line in script(*wanted, STORED)]
    found = [re.sub(r" +[0-9a-f]+ (\S+)$", r" \1", line) for line in script(*wanted, input=text)]
    assert found == without_ip != []


@needs_root
@pytest.mark.parametrize(
    "damage",
    [b'"%d", REC->fd / 0', b'"%d", REC->fd[999999999]', b'"%s", __get_str(', b"\0"],
)
def test_a_damaged_format_costs_only_its_own_fields(build, damage):
    events = f"{SEEK},syscalls:sys_exit_lseek"
    run(*PERF_RECORD, "-e", events, build("hits.c"), "seek", 1, 2)
    data = Path("perf.data").read_bytes()
    start = data.index(b'"fd: 0x')
    end = data.index(b"\n", start)
    Path("perf.data").write_bytes(data[:start] + damage.ljust(end - start) + data[end:])
    lines = script("-F", "event,trace")
    assert [line.split()[0] for line in lines[::2]] == [f"{SEEK}:"] * 2
    assert lines[1::2] == ["syscalls:sys_exit_lseek: 0xfffffffffffffff7"] * 2


@needs_root
def test_a_format_may_print_a_tab(build):
    """Those of maple_tree do."""
    run(*PERF_RECORD, "-e", SEEK, build("hits.c"), "seek", 1)
    data = Path("perf.data").read_bytes()
    Path("perf.data").write_bytes(data.replace(b'"fd: 0x', b'"fd:\t0x'))
    assert script("-F", "trace")[0].startswith("fd: 0x000003e7, offset: ")


def test_fields_for_each_kind_of_event():
    lines = script("-F", "sw:event", "-F", "trace:", STORED)
    assert set(lines) == {"page-faults: "}
    assert script("-F", "comm", "-F", "event", STORED) == script("-F", "event", STORED)
    assert "hw, sw, trace" in failure("script", "-F", "synth:comm", STORED, status=2)


def test_relative_times_and_short_stacks():
    made = Recording()
    for time in 1000, 3000, 10000:
        made.sample(time * 1000, ("job", 1, 1), "main;outer;inner")
    made.write()
    assert script("-F", "time", "--reltime") == [f"    0.00{n}000: " for n in (0, 2, 9)]
    assert script("-F", "time", "--deltatime") == [f"    0.00{n}000: " for n in (0, 2, 7)]
    lines = script("-F", "ip,sym", "--max-stack", 2)
    assert [line.split()[1] for line in lines if line] == ["inner", "outer"] * 3


def test_each_flag_of_perf_script_is_honoured_or_refused():
    plain = "all-cpus deltatime force header header-only hide-call-graph inline ns reltime"
    honoured = {f"--{name}": None for name in plain.split()}
    honoured |= {f"--{name}": "1" for name in "cpu max-stack pid tid".split()}
    honoured |= {f"--{name}": "a" for name in "comms dsos input symbols symfs vmlinux".split()}
    assert_flags_are_honoured_or_refused("script", honoured | {"--fields": "ip", "--time": "1,2"})
