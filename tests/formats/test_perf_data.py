"""perf.data as a recent perf writes it, and as the kernel's interface allows it to be."""

import os
import random
import shutil
from collections import Counter
from itertools import takewhile
from pathlib import Path

import perf_files as perf
import pytest
from harness import SAMPLES, failure, fold, run, sonde
from perf_files import KERNEL, START, USER, USER_DEFERRED, PerfFile, started

KERNEL_TEXT = 0xFFFFFFFF81000000
IN_READ = KERNEL_TEXT + 0x110
RECORDED = "deferred compressed pipe threads threads-compressed inherited every-part".split()
DEFERS = {"flags": [perf.DEFER_CALLCHAIN, perf.DEFER_OUTPUT]}


@pytest.fixture
def recorded():
    run("tar", "-xf", SAMPLES / "perf-7.2.tar.zst")


def samples_in(script):
    """Each sample's first line, its count of kernel frames, and its functions in crew."""
    found = []
    for block in script.strip().split("\n\n"):
        head, *frames = (line.split() for line in block.splitlines())
        in_kernel = sum(frame[-1] == "([kernel.kallsyms])" for frame in frames)
        # Beyond the C library, only perf could unwind: the sample lacks that file.
        own = takewhile(lambda frame: frame[-1] == "(/sample/crew)", frames[in_kernel:])
        found.append((head, in_kernel, [frame[1] for frame in own]))
    return sorted(found)


def script(path):
    fields = "tid,time,period,event,ip,sym,dso"
    return sonde("script", "-F", fields, "--ns", "--symfs", ".", path)


@pytest.mark.parametrize("name", RECORDED)
def test_the_samples_are_those_that_perf_reads(recorded, name):
    done = script(f"{name}.data")
    theirs = samples_in(Path(f"{name}.txt").read_text())
    assert samples_in(done.stdout) == theirs
    assert sum(functions[:2] == ["in_user", "work"] for *_, functions in theirs) > 20
    assert "skipped" not in done.stderr and "damaged" not in done.stderr


def test_a_folder_by_any_of_its_names(recorded):
    whole = script("threads.data").stdout
    assert script("threads.data/").stdout == script("threads.data/data").stdout == whole
    assert fold("data", cwd="threads.data").total == len(samples_in(whole))
    os.rename("threads.data", "perf.data")
    assert fold().total == len(samples_in(whole))
    assert "name its folder" in failure("fold", "perf.data/data.1")


def test_a_folder_that_is_not_whole(recorded):
    whole = fold("threads.data").total
    shutil.copy("threads.data/data", "alone")
    assert "name the whole folder" in failure("fold", "alone")
    os.truncate("threads.data/data.1", os.path.getsize("threads.data/data.1") - 4)
    assert "cut short" in sonde("fold", "threads.data").stderr
    os.remove("threads.data/data.0")
    assert "lacks data.0" in sonde("fold", "threads.data").stderr
    assert 0 < fold("threads.data").total < whole
    os.remove("threads-compressed.data/data")
    assert "`data` is missing" in failure("fold", "threads-compressed.data")


def folded(made, *options, function="read"):
    """From a folder like that of --kcore, so that kernel frames have names."""
    os.makedirs("made/kcore_dir", exist_ok=True)
    symbols = {0: "_text", 0x100: function, 0x200: "_etext"}
    lines = (f"{KERNEL_TEXT + offset:x} T {name}\n" for offset, name in symbols.items())
    Path("made/kcore_dir/kallsyms").write_text("".join(lines))
    Path("made/data").write_bytes(made.data)
    return sonde("fold", *options, "made")


def sample_in_read(made, cookie, **options):
    chain = made.counted(KERNEL, IN_READ, USER_DEFERRED, cookie)
    made.sample(IN_READ, chain, misc=perf.IN_KERNEL, **options)


@pytest.mark.parametrize("order", "<>")
def test_deferred_chains_find_their_samples(order):
    """Threads take turns and use the same cookies. Chains come late, early or never."""
    made, generator = started(perf.CALLCHAIN, order, **DEFERS), random.Random(order)
    steps, expected = {}, Counter()
    for tid in range(7, 11):
        made.name(b"t%d" % tid, tid)
        steps[tid] = []
        for cookie in range(1, 40):
            leaf, caller = generator.sample(range(1, 0x1000), 2)
            before, after = generator.randint(1, 3), generator.randint(0, 1)
            chains = [(START + leaf, START + caller + 1)] * (generator.random() < 0.8)
            steps[tid] += [(cookie, chain) for chain in [None] * before + chains + [None] * after]
            user = f"app+{caller:#x};app+{leaf:#x}" if chains else "[cut]"
            expected[f"t{tid};{user};read"] += before + after
    turns = [tid for tid in steps for _ in steps[tid]]
    generator.shuffle(turns)
    for tid in turns:
        cookie, chain = steps[tid].pop(0)
        if chain:
            made.deferred_chain(cookie, *chain, tid=tid)
        else:
            sample_in_read(made, cookie, tid=tid)
    done = folded(made)
    assert sorted(done.stdout.splitlines()) == sorted(f"{s} {n}" for s, n in expected.items())
    missing = sum(count for stack, count in expected.items() if "[cut]" in stack)
    assert f"lacks the deferred user frames of {missing} samples" in done.stderr


def test_a_deferred_chain_is_named_as_of_its_sample():
    made = started(perf.CALLCHAIN, **DEFERS)
    sample_in_read(made, 1)
    made.map(b"/no/later")
    made.name(b"renamed")
    made.deferred_chain(1, START + 0x10)
    assert folded(made).stdout == "app;app+0x10;read 1\n"


def test_the_chain_after_an_exec_is_not_the_old_programs():
    made = started(perf.CALLCHAIN, **DEFERS)
    sample_in_read(made, 1)
    made.name(b"next", misc=perf.COMM_EXEC)
    made.map(b"/no/next")
    sample_in_read(made, 1)
    made.deferred_chain(1, START + 0x10)
    assert folded(made).stdout == "app;[cut];read 1\nnext;next+0x10;read 1\n"


def test_deferred_chains_in_text_find_their_samples():
    """As `perf script --no-merge-callchains` prints them."""
    read = "\tffffffff81000110 read+0x10 ([kernel.kallsyms])\n"

    def sample(tid, cookie, kernel=read):
        head = f"t{tid} {tid} 1.000001: 1 cpu-clock: \n"
        return f"{head}{kernel}\t    {cookie:x} (cookie) ([unknown])\n\n"

    def chain(tid, cookie, leaf):
        head = f"t{tid} {tid} 1.000002: DEFERRED CALLCHAIN [cookie: {cookie:x}]\n"
        return f"{head}\t    1010 {leaf}+0x1 (/app)\n\t    1020 main+0x2 (/app)\n\n"

    first, second, lost = 0x3A8100000002, 0x3A8100000003, 0x3A8300000002
    text = sample(7, first) * 2 + sample(8, second, kernel="") + sample(9, lost)
    text += chain(8, second, "b") + chain(7, first, "a") + sample(7, first)
    done = sonde("fold", input=text)
    assert done.stdout == "t7;main;a;read 3\nt8;main;b 1\nt9;[cut];read 1\n"
    assert "of the events" not in done.stderr
    assert sonde("fold", input=text.replace("\n", " \r\n")).stdout == done.stdout


@pytest.mark.parametrize("call, shown", [("getpid", "__x64_sys"), ("read", "__ia32_sys")])
def test_a_function_of_both_tables_of_calls_has_the_name_that_perf_gives_it(call, shown):
    made = started(0)
    made.sample(IN_READ, misc=perf.IN_KERNEL)
    assert folded(made, function=f"__ia32_sys_{call}").stdout == f"app;{shown}_{call} 1\n"


def with_branches(has_index, asker):
    """One sample in crew's in_user, under work. Only the copy of its stack says so.

    `asker` is the event of its group that asks for branch counters, or 0."""
    symbols = {line.split()[-1]: line[:16] for line in run("nm", "crew").stdout.splitlines()}
    in_user, work = (START + int(symbols[name], 16) for name in ("in_user", "work"))
    made, sp_and_ip = PerfFile(), 3 << 7
    for event in 1, 2:
        branches = perf.BRANCH_ANY | perf.BRANCH_HW_INDEX * has_index
        branches |= perf.BRANCH_COUNTERS * (event == asker)
        parts = perf.CALLCHAIN | perf.RAW | perf.BRANCH_STACK | perf.REGS_USER | perf.STACK_USER
        made.event(parts, config=event - 1, branches=branches, registers=sp_and_ip)
    made.group(0, 2)
    made.name(b"crew")
    made.map(b"/crew", size=0x2000)
    payload = made.pack("I4x", 4)
    branches = made.branches(work, work, work, has_index=has_index, has_counters=asker)
    state = made.words(2, 0x7FFC0000, in_user) + made.words(8, work + 1, 8)
    made.sample(in_user, made.counted() + payload + branches + state)
    return made


@pytest.mark.parametrize("has_index", [False, True])
@pytest.mark.parametrize("asker", [0, 1, 2], ids=["none", "itself", "its sibling"])
def test_branch_counters_are_stepped_over(recorded, has_index, asker):
    done = folded(with_branches(has_index, asker), "--symfs", ".")
    assert done.stdout == "crew;[cut];work;in_user 1\n"


@pytest.mark.parametrize("order", "<>")
def test_callers_from_the_lbr(order):
    kind = perf.BRANCH_CALL_STACK | perf.BRANCH_HW_INDEX
    made = started(perf.CALLCHAIN | perf.BRANCH_STACK, order, branches=kind)
    calls = made.branches(START + 0x20, START + 0x30, has_index=True)
    made.sample(START + 0x10, made.counted(USER, START + 0x10, START + 0x999) + calls)
    chain = made.counted(KERNEL, IN_READ, USER, START + 0x10)
    made.sample(IN_READ, chain + calls, misc=perf.IN_KERNEL)
    stack = "app;app+0x30;app+0x20;app+0x10"
    assert folded(made).stdout == f"{stack} 1\n{stack};read 1\n"


def test_off_cpu_samples_are_in_their_payloads():
    made = started(perf.PERIOD | perf.RAW, config=10)
    made.name_event(1, b"offcpu-time")
    made.name(b"sleeper", tid=8)
    payload = made.pack("IIQ", made.pid, 8, 5000) + made.counted(USER, START + 0x10, START + 0x21)
    rest = made.words(1) + made.pack("I", len(payload) + 12) + payload + bytes(12)
    made.sample(IN_READ, rest, misc=perf.IN_KERNEL)
    made.time = 0xFFFFFFFF << 32
    made.sample(START + 0x10, rest)
    assert folded(made, "--weight", "period").stdout == "sleeper;app+0x20;app+0x10 10000\n"
    assert len(set(sonde("script", "-G", "-F", "time", "made").stdout.split())) == 1


def test_a_guests_address_is_not_the_hosts():
    made = started(0)
    made.map(b"/no/guest", misc=perf.IN_GUEST_USER)
    made.sample(START + 0x10, misc=perf.IN_GUEST_USER)
    made.sample(START + 0x10)
    assert folded(made).stdout == "app;[unknown] 1\napp;app+0x10 1\n"


def test_what_a_filter_drops_is_not_lost():
    made = started(0)
    made.sample(START)
    made.side_record(13, made.words(5), misc=0)
    made.side_record(13, made.words(700), misc=1 << 15)
    assert " 5 samples" in folded(made).stderr


def test_a_sample_of_an_unknown_event_is_not_the_first_events():
    made = started(0)
    made.event(perf.PERIOD, config=2)
    made.sample(START + 0x10)
    made.sample(START + 0x20, event=3)
    done = folded(made)
    assert done.stdout == "app;app+0x10 1\n" and "skipped 1 damaged sample" in done.stderr


def test_stack_copies_of_another_cpu_are_reported():
    made = started(perf.REGS_USER | perf.STACK_USER, ">")
    made.sample(START + 0x10, made.words(0, 0))
    assert "user callers are missing" in folded(made).stderr


@pytest.mark.parametrize(
    "parts, attributes, named",
    [
        (1 << 25, {}, "bit 25 of sample_type"),
        (perf.READ, {"read_format": 1 << 5}, "bit 5 of read_format"),
        (perf.BRANCH_STACK, {"branches": 1 << 20}, "bit 20 of branch_sample_type"),
    ],
)
def test_an_unknown_part_of_a_sample_is_an_error(parts, attributes, named):
    made = started(parts, **attributes)
    made.sample(START, bytes(32))
    Path("made").write_bytes(made.data)
    assert named in failure("fold", "made")
