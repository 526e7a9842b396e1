"""System call and scheduler events in CTF: calls that never return, and each tracer's names."""

import errno
import json
import random
import re
from collections import Counter
from pathlib import Path

import pytest
from harness import fold, needs_root, run
from traces import analyze, as_babeltrace_counts, events, record, write_trace

END = (10_000, 999, "other", {})


def enter(time, tid, call, **fields):
    return (time, tid, f"syscall_entry_{call}", fields)


def leave(time, tid, call, ret=0, **fields):
    return (time, tid, f"syscall_exit_{call}", dict(fields, ret=ret))


def switch(time, tid, state, to=0):
    fields = dict(prev_comm="t", prev_tid=tid, prev_state=state, next_comm="t", next_tid=to)
    return (time, tid, "sched_switch", fields)


def exiting(time, tid):
    return (time, tid, "sched_process_exit", dict(comm="t", tid=tid))


def self_times(fired):
    """By stack. Like LTTng's, the trace declares a return for every call."""
    names = {name for _, _, name, _ in fired if name.startswith("syscall_entry_")}
    returns = [(0, 999, name.replace("entry", "exit"), dict(ret=1)) for name in names]
    write_trace("trace", [*returns, *fired, END], "kernel")
    times = Counter()
    for stack, time in fold("-e", "calls", "trace").counts.items():
        times[stack.partition(";")[2]] += time
    return +times


@pytest.mark.parametrize("dead", [0x10, 0x20, 0x40, 0x80])
@pytest.mark.parametrize("call", ["exit", "exit_group", "futex"])
def test_a_call_ends_with_its_thread(call, dead):
    life = [enter(100, 1, call), exiting(110, 1), switch(120, 1, 2), switch(130, 0, 0, to=1)]
    assert self_times([*life, switch(150, 1, dead)]) == {call: 50}


@pytest.mark.parametrize(
    "fired, times",
    [
        ([enter(100, 1, "exit"), (130, 1, "kmem_kfree", {})], {"exit": 30}),
        ([enter(100, 1, "read"), exiting(140, 1)], {"read": 40}),
        ([enter(100, 1, "read"), switch(140, 1, 0x40)], {"read": 40}),
        ([enter(100, 1, "read"), switch(140, 1, 0x80)], {"read": 9900}),
        ([enter(100, 1, "read"), enter(170, 2, "exit")], {"read": 9900}),
        ([enter(100, 1, "read"), enter(170, 2, "exit_group")], {"read": 70}),
        ([enter(100, 1, "read"), enter(170, 2, "exit_group"), leave(190, 1, "read")], {"read": 90}),
        ([enter(100, 1, "exit"), enter(500, 1, "read"), leave(520, 1, "read")], {"read": 20}),
        (
            [
                enter(100, 1, "read"),
                (110, 1, "x", {}),
                enter(490, 2, "clone"),
                leave(500, 2, "clone", 1),
                leave(500, 1, "clone"),
            ],
            {"read": 10, "clone": 10},
        ),
        (
            [enter(100, 1, "execveat"), leave(160, 1, "execve"), enter(0, 2, "execve")],
            {"execveat": 60, "execve": 160},
        ),
        ([enter(100, 1, "rt_sigreturn"), enter(0, 2, "pause")], {"pause": 10_000}),
        (
            [enter(100, 1, "rt_sigreturn"), leave(105, 1, "unknown", id=-1)]
            + [enter(200, 1, "unknown"), leave(201, 1, "unknown", id=7)],
            {"rt_sigreturn": 5, "unknown": 1},
        ),
    ],
)
def test_calls_that_do_not_return(fired, times):
    assert self_times(fired) == times


@pytest.mark.parametrize(
    "ending, length",
    [
        ([exiting(300, 1)], 200),
        ([switch(300, 1, 0x40)], 200),
        ([enter(300, 2, "exit_group")], 200),
        ([(300, 1, "sched_process_exec", {})], 200),
        ([enter(200, 1, "execve"), leave(300, 1, "execve")], 200),
        ([enter(200, 1, "execve"), leave(300, 1, "execve", -2)], 9900),
    ],
)
def test_a_span_ends_at_an_exit_or_an_exec(ending, length):
    write_trace("user", [(0, 3, "a:job_begin", {}), (0, 3, "a:job_end", {})])
    write_trace("user/more", [(100, 1, "a:job_begin", {}), (0, 3, "a:job_end", {}), END])
    write_trace("user/kernel", ending, "kernel")
    assert fold("-e", "spans", "user").total == length


@pytest.mark.parametrize("moved, length", [("ld-linux-x86-64.so.2", 50), ("plugin.so", 9900)])
def test_a_state_dump_shows_an_exec(moved, length):
    def binary(time, name, address):
        return (time, 2, "lttng_ust_statedump:bin_info", dict(baddr=address, path=f"/lib/{name}"))

    job = [(100, 1, "a:job_begin", {}), (150, 1, "a:step", {}), (0, 3, "a:job_end", {})]
    again = [binary(0, "ld-musl-x86_64.so.1", 4096), binary(120, "ld-musl-x86_64.so.1", 4096)]
    write_trace("trace", [*again, binary(130, moved, 4096), *job, binary(300, moved, 8192), END])
    assert fold("-e", "spans", "trace").total == length


def test_an_exec_in_a_d_script():
    def firing(time, provider, function, name):
        probe = dict(id=time, provider=provider, module="m", function=function, name=name)
        return json.dumps(
            dict(type="probe", time=time, **probe, cpu=0, pid=5, tid=5, output=[]), separators=",:"
        )

    fired = [(100, "pid5", "f", "entry"), (130, "proc", "", "exec-success")]
    fired += [(200, "pid5", "f", "entry"), (205, "pid5", "f", "return")]
    Path("d.json").write_text("".join(firing(*parts) + "\n" for parts in fired))
    assert list(fold("-e", "calls", "d.json").counts.values()) == [35]


DIALECTS = {
    "lttng": ("syscall_entry_{}", "syscall_exit_{}"),
    "compat": ("compat_syscall_entry_{}", "compat_syscall_exit_{}"),
    "old": ("sys_{}", "exit_syscall"),
    "old compat": ("compat_sys_{}", "exit_syscall"),
    "perf": ("syscalls:sys_enter_{}", "syscalls:sys_exit_{}"),
}


@pytest.mark.parametrize("dialect", DIALECTS)
def test_system_calls_in_each_dialect(dialect):
    generator = random.Random(1)
    entry, exit = DIALECTS[dialect]
    fired, wanted = [], {name: Counter() for name in ("read", "write", "openat")}
    for tid in 1, 2, 3:
        time = 0
        for _ in range(100):
            name, length = generator.choice(list(wanted)), generator.randrange(1, 999)
            ret = generator.choice([-11, 0, 5])
            fired.append((time, tid, entry.format(name), {}))
            fired.append((time + length, tid, exit.format(name), dict(ret=ret)))
            wanted[name].update(count=1, total_ns=length, errors=int(ret < 0))
            time += 1000
        fired.append((time, tid, entry.format("exit"), dict(error_code=0)))
    write_trace("trace", fired, "kernel")
    rows = analyze("-a", "syscalls", "trace")["syscalls"]
    assert {row["call"]: {key: row[key] for key in wanted["read"]} for row in rows} == wanted


def test_perfs_scheduler_and_disks():
    def event(time, name, tid, **fields):
        return (time, -1, name, dict(perf_tid=tid, perf_pid=tid and 7, perf_cpu=3, **fields))

    def perf_switch(time, tid, to):
        fields = dict(prev_comm="a", prev_pid=tid, prev_state=1, next_comm="a", next_pid=to)
        return event(time, "sched:sched_switch", tid, **fields)

    request = dict(dev=8 << 20, sector=64, nr_sector=8, rwbs="WS")
    fired = [
        perf_switch(0, 8, 0),
        event(570, "sched:sched_wakeup", 0, comm="a", pid=8),
        perf_switch(600, 0, 8),
        event(700, "block:block_rq_issue", 8, **request),
        event(900, "block:block_rq_complete", 8, **request),
        perf_switch(1000, 8, 0),
    ]
    write_trace("trace", fired, "kernel")
    found = analyze("trace")
    assert [(row["cpu"], row["busy_percent"]) for row in found["cpus"]] == [(3, 40)]
    assert [(row["pid"], row["tid"], row["total_ns"]) for row in found["sched"]][1:] == [(7, 8, 30)]
    assert [(r["requests"], r["size_bytes"], r["total_ns"]) for r in found["disks"]] == [
        ("8:0 write", 4096, 200)
    ]


@needs_root
@pytest.mark.parametrize("flags, write", [((), "write"), (("-m32",), "unknown_4")])
def test_perfs_own_trace_of_numbered_calls(build, flags, write):
    """It does not say which calls are a 32-bit program's, so those get no name."""
    program = ["dd", "if=/dev/zero", "of=/dev/null", "count=6", "status=none"]
    program = [build("calls32.c", *flags)] if flags else program
    run("perf", "record", "-q", "-N", "-o", "perf.data", "-e", "raw_syscalls:*", *program)
    run("perf", "data", "convert", "--to-ctf", "trace")
    counts = {row["call"]: row["count"] for row in analyze("-a", "syscalls", "trace")["syscalls"]}
    assert counts[write] == 6 and "stat" not in counts
    entries = re.findall("raw_syscalls:sys_enter", run("babeltrace2", "trace").stdout)
    assert sum(counts.values()) == len(entries) - 1


def recorded_calls(*arguments):
    record("--syscall", *arguments)
    as_babeltrace_counts()
    return [(event["name"], event["fields"]) for event in events()]


@needs_root
@pytest.mark.parametrize("flags, own", [((), ""), (("-m32",), "compat_")])
def test_a_rule_takes_a_call_by_its_name_in_either_table(build, runtime_folder, flags, own):
    """The 32-bit write and getpid have the 64-bit numbers of stat and writev."""
    found = recorded_calls("write,stat,writev,unknown", build("calls32.c", *flags))
    assert [name for name, _ in found] == [
        *["compat_syscall_entry_write", "compat_syscall_exit_write"] * 5,
        *(
            f"{own}syscall_{end}_{call}"
            for call in ("write", "unknown")
            for end in ("entry", "exit")
        ),
    ]
    assert [(fields["fd"], fields["count"]) for _, fields in found[:12:2]] == [(7, 3)] * 5 + [
        (7, 4)
    ]
    assert found[-1][1] == {"id": 9999, "ret": -errno.ENOSYS}


@needs_root
@pytest.mark.parametrize("first, second", [((), ("-m32",)), (("-m32",), ())])
def test_calls_that_return_under_another_number(build, runtime_folder, first, second):
    programs = build("calls32.c", *first, name="first"), build("calls32.c", *second, name="second")
    found = [name for name, _ in recorded_calls("*sigreturn,execveat", *programs)]
    assert [name.replace("_entry_", "_exit_") for name in found[::2]] == found[1::2]
    assert [name.rpartition("_")[2] for name in found[::2]] == [
        "sigreturn",
        "execveat",
        "sigreturn",
    ]


@needs_root
@pytest.mark.parametrize("flags", [(), ("-m32",)])
def test_every_call_is_named_as_strace_names_it(build, runtime_folder, flags):
    program = build("calls32.c", *flags)
    run("strace", "-o", "theirs", program)
    theirs = re.findall(r"^(\w+)\(", Path("theirs").read_text(), re.M)[1:]
    ours = [name.partition("_entry_")[2] for name, _ in recorded_calls("*", program)]
    assert list(filter(None, ours)) == [
        name.replace("syscall_0x270f", "unknown") for name in theirs
    ]
