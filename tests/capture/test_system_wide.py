"""System-wide, per-CPU and cgroup recording, and restrictive sysctls, in the QEMU guest."""

import re
import shutil
import struct
from pathlib import Path

import pytest
from harness import (
    PROJECT,
    SONDE,
    assert_has_every_reason,
    assert_is_waits,
    fold,
    report_rows,
    run,
    run_in_guest,
    sonde,
)
from traces import analyze, as_babeltrace_counts, events

pytestmark = pytest.mark.guest


class Results:
    def __init__(self, folder):
        self.folder = folder

    def text(self, name):
        return (self.folder / name).read_text()

    def told(self, name, status=0):
        told = self.text(name + ".told")
        assert told.endswith(f"status {status}\n"), told
        return told

    def stacks(self, name, *options):
        self.told(name)
        return fold(*options, self.folder / f"{name}.data")

    def unpacked(self, name):
        """The contents of all the recording's chunks, read as its specification says."""
        data, contents = (self.folder / f"{name}.data").read_bytes()[16:], b""
        while data:
            end = 24 + struct.unpack_from("<I", data, 8)[0]
            contents += run("zstd", "-d", input=data[24:end], text=False).stdout
            data = data[end:]
        return contents


@pytest.fixture(scope="module", params=["6.1", "6.12"])
def guest(request, compiled, tmp_path_factory):
    folder = tmp_path_factory.mktemp("guest")
    for name in ("split", "shapes", "busy_bpf", "without_bpf", "waits", "sleepers", "caller"):
        shutil.copy(compiled(name + ".c"), folder / name)
    shutil.copy(SONDE, folder / "sonde")
    shutil.copy(PROJECT / "tests" / "programs" / "scripted.py", folder)
    shutil.copy(Path(__file__).with_name("system_wide_cases.sh"), folder)
    shutil.copy(PROJECT / "packaging" / "sonde-watch.service", folder)
    run_in_guest(request.param, folder, "./system_wide_cases.sh", "./sonde")
    return Results(folder)


READING = r";main;in_kernel;read;entry_SYSCALL_64\w*;.*vfs_read;"


def test_the_whole_machine(guest):
    stacks = guest.stacks("machine")
    assert stacks.count(r"^split;_start;.*;main;(descend;){200}beta;") > 20, stacks
    assert stacks.count(r"^swapper;.*do_idle;") > 20, stacks
    assert stacks.whole >= 99


def test_one_cpu_under_nohup_and_timeout(guest):
    assert guest.stacks("cpu").share("^split;") > 50
    assert [row[1] for row in report_rows("-s", "cpu", guest.folder / "cpu.data")] == ["001"]


@pytest.mark.parametrize("name", ["cgroup", "bare_cgroup"])
def test_a_cgroup_with_and_without_its_controller(guest, name):
    stacks = guest.stacks(name)
    assert stacks.count(r"^split;_start;") >= 0.98 * stacks.total > 30, stacks


def test_idle_cpus(guest):
    assert "mostly idle" in guest.told("idle")
    assert guest.stacks("idle").share("^swapper;") > 50


def test_kernel_modules(guest):
    assert guest.stacks("modules", "--dsos", "[9pnet]").share(";p9_client_") > 50


def test_a_tracepoint_on_the_whole_machine(guest):
    assert guest.stacks("tracepoint").count(r"^shapes;.*execve") == 1


def test_tracepoints_fields_on_the_whole_machine(guest):
    text = sonde("script", "-F", "comm,event,trace", guest.folder / "fields.data").stdout
    seeks = re.findall(r"^(\w+) syscalls:sys_enter_lseek: fd: (\w+),", text, re.M)
    assert seeks == [("caller", "0x00000309")] * 3
    assert re.search(r"^sleep timer:hrtimer_start: .* function=hrtimer_wakeup ", text, re.M)


def test_a_user_who_may_not_have_fields_still_gets_samples(guest):
    assert "the fields of sched:sched_process_exec are not recorded" in guest.told("no_fields")
    assert guest.stacks("no_fields").count("^true;") == 1


def test_bpf_disabled(guest):
    assert guest.stacks("no_bpf").share(READING) > 60
    assert "deeper than 64 KiB are cut, because BPF is disabled" in guest.told("no_bpf")
    assert re.search("missing +whole stacks.*\n.*BPF is disabled", guest.text("no_bpf.doctor"))


def test_btf_hidden(guest):
    assert guest.stacks("no_btf").share(READING) > 60
    assert "deeper than 64 KiB are cut, because the kernel's BTF" in guest.told("no_btf")
    assert guest.stacks("no_btf_deep").share(r"^shapes;\[cut\];(descend;){60,64}hot;") > 60


def test_kernel_names_under_kptr_restrict(guest):
    assert guest.stacks("restricted").share(READING) > 60
    assert guest.stacks("restricted_bpf").count(r";bpf_prog_\w+_busy_filter;") > 0
    assert guest.text("kptr_restrict") == "2\n"


def test_hidden_kernel_names_are_explained(guest):
    assert guest.stacks("restricted_no_bpf").share(r";in_kernel;read;\[kernel\];") > 60
    assert "hides its symbols" in guest.told("restricted_no_bpf")


@pytest.mark.parametrize("name", ["restricted", "restricted_bpf", "restricted_no_bpf", "modules"])
def test_no_kernel_address_is_stored(guest, name):
    contents = guest.unpacked(name)
    assert b"[kernel.kallsyms]" in contents
    assert guest.text("text_start")[:10].encode() not in contents
    # In LEB128, any address in the kernel's half ends in these bytes.
    assert b"\xff\xff\xff\x01" not in contents


def test_refusals_name_the_setting(guest):
    assert "perf_event_paranoid is 3; run with sudo" in guest.told("paranoid_3", status=1)
    assert "may not profile whole CPUs" in guest.told("paranoid_2", status=1)


def test_a_process_whose_mappings_are_hidden_is_explained(guest):
    assert "add CAP_SYS_PTRACE" in guest.told("capabilities")


def test_top_finds_the_saturated_core(guest):
    text = guest.text("top.told")
    assert re.search(r"^  1 \[u+.*\] +(100|9\d)% .* split \d+$", text, re.M), text
    assert re.search(r"% +split +\[\.\] alpha", text)


def test_counting_by_cpu_and_by_cgroup(guest):
    rows = [line.split(",") for line in guest.text("stat.told").splitlines()]
    assert [row[0] for row in rows] == ["CPU0", "CPU1"] * 2
    assert int(rows[2][1]) + int(rows[3][1]) == 2 and int(rows[2][1]) >= 1
    assert 100 < float(guest.text("stat_cgroup.told").split(",")[0]) < 1500


# An emulated CPU spends milliseconds in a system call.
EMULATED_RUNNING = 0.35


def test_waits_and_wakers_on_kernels_that_need_the_self_interrupt(guest):
    stacks = guest.stacks("waits", "--wakers")
    assert_is_waits(stacks, guest.told("waits"), running=EMULATED_RUNNING)
    assert stacks.count(r";take_lock;.*;--;.*;release_lock;") > 0.8 * stacks.count(";take_lock;")
    assert stacks.count(r";nap;.*;--;\[timer\];$") and not stacks.count(r";nap;.*;--;\[unknown\];$")
    assert stacks.whole >= 99 and not stacks.count("no stack")
    assert_has_every_reason(guest.stacks("reasons", "--off-cpu"), lacks={"disk"})


def test_every_self_interrupt_takes_its_stack(guest):
    assert "100.0% whole stacks, 0 lost" in guest.told("hectic")
    assert "before a stack" not in guest.told("hectic")


STUCK = r"^stuck;.*;deadlock;.*\[lock\];"


def test_waits_of_the_whole_machine(guest):
    stacks = guest.stacks("waits_machine", "--wall")
    assert_is_waits(stacks, guest.told("waits_machine"), running=EMULATED_RUNNING)
    assert stacks.count(STUCK) > 1e6 and stacks.count("^kthreadd;") > 1e6
    assert not stacks.count("^swapper")
    busy = guest.stacks("waits_machine", "--wall", "--hide-idle")
    assert busy.count(STUCK) and not busy.count("^(kthreadd|pool);")


@pytest.mark.parametrize("name", ["waits_cpu", "waits_cgroup"])
def test_waits_of_a_cpu_and_a_cgroup(guest, name):
    stacks = guest.stacks(name, "--off-cpu", "--reason", "sleep,lock")
    assert stacks.count(STUCK) > 1e6 and not stacks.count("^sleep;.*nanosleep"), stacks


def test_a_wait_is_divided_among_the_files_of_a_machine(guest):
    guest.told("switched")
    files = sorted(guest.folder.glob("switched.data.*"))
    assert len(files) >= 2
    for file in files:
        header = run(SONDE, "report", "--header-only", file).stdout
        seconds = float(re.search(r"duration : (\S+) s", header)[1])
        assert fold("--off-cpu", file).count("^kthreadd;") == pytest.approx(seconds * 1e6, abs=2e5)


def test_waits_of_the_whole_machine_without_bpf(guest):
    stacks = guest.stacks("waits_no_bpf", "--off-cpu")
    assert stacks.count(STUCK) > 1e6
    # An emulated Sonde may get to this wait only when it is over, too late for its stack.
    assert 0.95e6 < stacks.count("^sleep;") < 2e6, stacks


def test_python_frames(guest):
    assert guest.stacks("python").count(r"^squeezer;.*;squeeze \(scripted.py\);.*deflate") > 10
    # The first of two joins may begin before an emulated Sonde has found the interpreter.
    waits = guest.stacks("python", "--off-cpu")
    assert waits.count(r";threads \(scripted.py\);Thread.join ") > 2e5


def test_yama_is_named(guest):
    assert "Python frames are missing" in guest.told("yama")
    assert "ptrace_scope is 1; run with sudo, let Sonde start" in guest.told("yama")


def test_dump_where_perf_events_are_refused(guest):
    assert "await_ever (scripted.py:" in guest.text("dump.told")
    assert "no stack, because this user may not profile" in guest.text("dump.told")


def test_a_session_of_the_kernel_s_events(guest):
    folder = guest.folder / "session"
    assert as_babeltrace_counts(folder)[1] == 0, guest.text("session.told")
    found = events(folder)
    (started,) = (event for event in found if event["fields"].get("filename") == "./caller")
    calls = [event for event in found if event["name"] == "syscall_entry_lseek"]
    assert [(call["context"]["procname"], call["context"]["tid"]) for call in calls] == [
        ("caller", started["fields"]["tid"])
    ] * 3
    assert any(event["fields"].get("prev_tid") == started["fields"]["tid"] for event in found)
    assert any(event["fields"].get("name") == "kthreadd" for event in found)
    assert {event["context"]["cpu_id"] for event in found} == {0, 1}


def test_the_analyses_of_the_kernel_s_events(guest):
    found = analyze(guest.folder / "session")
    assert {row["cpu"] for row in found["cpus"]} == {0, 1}
    assert sum(row["busy_ns"] for row in found["cpus"]) == sum(
        row["running_ns"] for row in found["threads"]
    )
    assert all(0 < row["seen_ns"] / found["duration_ns"] <= 1 for row in found["cpus"]), found[
        "notes"
    ]
    assert {"caller", "dd"} <= {row["thread"] for row in found["threads"]}
    assert next(row["count"] for row in found["sched"] if row["thread"] == "dd") >= 1
    assert [(row["size_bytes"], row["count"]) for row in found["disks"]] == [(5 * 65536, 5)]


def test_a_watch_of_a_core_or_of_pressure(guest):
    told = guest.text("watch.told")
    assert re.search(r"Trigger +(a core over 90% for 2 s: CPU 1|CPU pressure over 50%)", told), told
    assert re.search(r"core\n.* CPU 1\n", told) and re.search(
        r" (alpha|beta|gamma_) +split\n", told
    ), told
    stacks = fold(guest.folder / "watch.data")
    assert stacks.count("^split;_start;.*;main;") > 0.5 * stacks.count("^split;") > 0, stacks
