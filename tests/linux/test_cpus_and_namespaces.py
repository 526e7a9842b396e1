"""CPU hotplug, nohz_full, cgroup limits, and time and pid namespaces, in the QEMU guest."""

import json
import re
import shutil
from collections import Counter
from pathlib import Path

import pytest
from harness import PROGRAMS, PROJECT, SONDE, fold, printed_times, run, run_in_guest
from tracees import MIB, causes, discarded_in
from traces import as_babeltrace_counts

pytestmark = pytest.mark.guest

MARKS = "syscalls:sys_enter_getpriority"


@pytest.fixture(scope="module")
def boot(compiled, tmp_path_factory):
    def run_cases(kernel, options, *cases):
        folder = tmp_path_factory.mktemp("guest")
        for name in ("jit", "crowd", "brief", "without_bpf"):
            shutil.copy(compiled(f"{name}.c"), folder / name)
        library = Path(SONDE).parent / "lib" / "libsonde-trace.a"
        for name in ("emitter", "tracee"):
            flags = ["-D_GNU_SOURCE", f"-I{PROJECT}/include", "-o", folder / name]
            run("gcc", *flags, PROGRAMS / f"{name}.c", library)
        shutil.copy(SONDE, folder / "sonde")
        shutil.copy(Path(__file__).with_name("cpu_and_namespace_cases.sh"), folder)
        run_in_guest(kernel, folder, "./cpu_and_namespace_cases.sh", *cases, options=options)
        return folder

    return run_cases


@pytest.fixture(scope="module")
def large(boot):
    """On 6.1, which lets the CPU of D's ticks go offline."""
    return boot("6.1", ["-c", 16], "stat", "timers", "kernel_trace", "sampling")


@pytest.fixture(scope="module", params=["6.1", "6.12"])
def small(request, boot):
    """6.1 has no pidfds for threads, and its exec does not enter a new time namespace."""
    cases = "time_namespaces", "foreign_proc", "cgroups", "memory_limit", "crowd"
    return boot(request.param, [], *cases)


def lines(guest, name):
    return (guest / f"{name}.printed").read_text().splitlines()


def rows(guest, name):
    return [line.split(",") for line in lines(guest, name) if MARKS in line]


def events(guest, name):
    return [json.loads(line) for line in lines(guest, name)]


def assert_is_dated(guest, name, seconds):
    start, end = map(int, (guest / f"{name}.dates").read_text().split())
    assert start <= seconds < end + 1


def assert_every_awaited_change_happened(guest):
    assert (guest / "failures.told").read_text() == ""


def test_every_awaited_change_happens_with_many_cpus(large):
    assert_every_awaited_change_happened(large)


def test_every_awaited_change_happens_with_two(small):
    assert_every_awaited_change_happened(small)


def test_counts_carry_on_through_hotplug(large):
    each = {row[0]: int(row[1]) for row in rows(large, "each")}
    marked = {0: 1, 3: 2, 9: 3, 12: 1, 15: 2}
    assert list(each.items()) == [(f"CPU{cpu}", marked.get(cpu, 0)) for cpu in range(16)]
    assert [row[0] for row in rows(large, "all")] == ["9"]
    assert [row[0] for row in rows(large, "cgroup")] == ["8"]
    assert sum(int(row[1]) for row in rows(large, "some")) == 3


def test_a_cgroup_without_the_controller_is_not_blamed_on_the_event(large):
    assert "no perf_event controller" in (large / "bare-cgroup.told").read_text()


def test_timers_follow_their_cpus(large):
    seen = ["before on 3", "after on 3", "after on 15", "after on 0", "tick on 0", "tick on 1"]
    assert sorted(lines(large, "timers")) == sorted(["begun", *seen, ""])
    assert lines(large, "timer-count") == ["17"]


@pytest.mark.parametrize("name", ["process", "machine", "kept", "no-bpf"])
def test_sampling_follows_cpus(large, name):
    printed = lines(large, "sampled")
    for cpu, times in (3, printed[:2]), (15, printed[2:]):
        due = sum(printed_times("\n".join(times)).values()) * 49 / 1e6
        stacks = fold("--cpu", cpu, "-i", large / f"{name}.data")
        # Other guest CPUs take the emulator's time too, and a timer that is late skips a tick.
        assert 0.6 * due < stacks.count(";(housekeeping|request);") < 1.2 * due, stacks
        assert stacks.count("^brief;_start;.*;main;housekeeping;") > 0.3 * due, stacks


def test_top_and_waits_follow_cpus(large):
    for cpu in ("003", "015"):
        assert re.search(rf"% +{cpu} +brief", "\n".join(lines(large, "top")))
    waits = fold("--off-cpu", "--cpu", "3,15", "-i", large / "process.data")
    assert waits.count(r"^brief;_start;.*;main;.*\[lock\];") > 400000, waits


@pytest.mark.parametrize("name", ["moved", "limited", "limited-cgroup"])
def test_a_quota_is_named(small, name):
    told = (small / f"{name}.told").read_text()
    assert re.search(r"throttled by the CPU quota of cgroup /?limited \(0.2 CPUs\)", told), told
    assert "idle" not in told


def test_a_target_that_leaves_its_cgroup_is_still_tracked(small):
    stacks = fold("-i", small / "moved.data")
    due = sum(printed_times((small / "moved.printed").read_text()).values()) * 99 / 1e6
    assert stacks.count("^(brief|request);_start;.*;main;") > 0.6 * due, stacks


def test_a_crowd_in_the_root_cgroup_needs_no_events_of_its_own(small):
    stacks = fold("-i", small / "crowd.data")
    assert lines(small, "crowd") == ["6"]
    assert stacks.count("^request;.*;fork_at_end_of_input;.*request;") > 10, stacks
    assert not stacks.count("^neighbour;") and not stacks.count(";housekeeping;")


def test_a_poller_on_a_tickless_core_adds_up(boot):
    guest = boot("6.12", ["-a", "nohz_full=1"], "tickless")
    assert_every_awaited_change_happened(guest)
    assert lines(guest, "tickless") == ["1"]
    for name in ("tickless", "tickless-no-bpf"):
        told, stacks = (guest / f"{name}.told").read_text(), fold("-i", guest / f"{name}.data")
        assert stacks.total == pytest.approx(4 * 99, rel=0.05), told
        assert "waited" not in told and "idle" not in told


def test_kernel_tracing_follows_cpus(large):
    def marks(name):
        found = [event for event in events(large, name) if "entry_getpriority" in event["name"]]
        return Counter(event["context"]["cpu_id"] for event in found)

    assert marks("hotplug").keys() == {3, 15} and marks("late") == {15: 1}


@pytest.mark.parametrize("name", ["d-behind", "d-ahead"])
def test_d_in_a_time_namespace(small, name):
    printed = lines(small, name)
    assert printed.count("mark") == 1
    assert_is_dated(small, name, int(printed[0]))


def test_watch_in_a_time_namespace(small):
    assert fold("-i", small / "watch.data").count(";work_alone;") > 20


def test_a_jitdump_from_a_time_namespace(small):
    stacks = fold("-i", small / "jit.data")
    for name in ("first", "second"):
        assert stacks.count(f"^{name};.*;enter;{name};") > 10, stacks
        assert not stacks.count(f"^(?!{name};).*;enter;{name};")


@pytest.mark.parametrize("name, count", [("inner", 4), ("outer", 1), ("nested", 1)])
def test_traces_across_time_namespaces(small, name, count):
    steps = [event for event in events(small, name) if event["name"] == "app:step"]
    pids = [step["context"].get("vpid") for step in steps]
    assert len(steps) == count and pids == sorted(pids)
    for step in steps:
        assert_is_dated(small, name, step["time"] / 1e9)


def test_pools_keep_to_a_tenth_of_a_version_2_cgroup(small):
    told = (small / "scarce.told").read_text()
    assert lines(small, "scarce") == ["fired 40000"] and causes(told) == {"cgroup"}, told
    kept, lost = as_babeltrace_counts(small / "scarce")
    assert kept + lost == 40000 and lost == discarded_in(told)
    assert 64 * MIB / 30 < kept * 2000 <= 64 * MIB / 10


def test_threads_under_a_foreign_proc(small):
    assert "\n".join(lines(small, "foreign")).count("    take_turn") == 3
