"""A thread is its host, pid namespace, id and start time, in every reader of a trace."""

import json
import os
import random
import signal
import struct
import subprocess
import uuid
from collections import Counter, defaultdict
from pathlib import Path

import pytest
from harness import (
    PROGRAMS,
    SONDE,
    children_of,
    fold,
    needs_root,
    report_rows,
    run,
    sonde,
    wait_until,
)
from pages import Page
from traces import analyze, as_babeltrace_counts, build_traced, drainer, events, record, trace

pytestmark = pytest.mark.usefixtures("runtime_folder")
MILLISECOND = 10**6
INITIAL = 0xEFFFFFFC
SHARED_PROC = ["unshare", "-pf", "--kill-child"]
OWN_PROC = [*SHARED_PROC, "--mount-proc"]
NO_PROC = [*SHARED_PROC, "-m", "sh", "-c", 'mount -t tmpfs none /proc && exec "$0" "$@"']


@pytest.fixture(scope="module")
def tenant(prefix):
    return build_traced(prefix, PROGRAMS / "tenant.c", "-pthread")


def exported(*inputs):
    return json.loads(sonde("export", "--format", "perfetto", *inputs).stdout)["traceEvents"]


def spans_by_who(*inputs):
    return {e["args"]["who"]: e for e in exported(*inputs) if e.get("cat") == "span"}


def ids_of(span):
    return span["pid"], span["tid"]


def begin_session(*contexts):
    trace("create", "s", "-o", "out")
    trace("enable-event", "-u", "app:*")
    for context in contexts:
        trace("add-context", "-u", "-t", context)
    trace("start")


class Tenant:
    """One that holds its two spans open, in a container."""

    def __init__(self, start, container, program, who):
        pipes = dict(stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
        self.process = start(*container, program, who, "hold", **pipes)
        assert self.process.stdout.readline() == "ready\n"
        (self.pid,) = children_of(self.process.pid)
        (self.worker,) = {int(tid) for tid in os.listdir(f"/proc/{self.pid}/task")} - {self.pid}

    def end(self):
        self.process.stdin.close()
        assert self.process.wait() == 0


@needs_root
@pytest.mark.parametrize(
    "contexts", [(), ("vpid",), ("vtid",), ("vpid", "vtid", "pid_ns")], ids=str
)
def test_containers_keep_their_spans_and_get_the_host_s_ids(start, tenant, contexts):
    begin_session(*contexts)
    containers = {10: OWN_PROC, 20: SHARED_PROC, 30: NO_PROC}
    tenants = {who: Tenant(start, each, tenant, who) for who, each in containers.items()}
    wait_until(lambda: trace("view", "out", status=None).stdout.count("\n") == 6)
    for each in tenants.values():
        each.end()
    trace("destroy")
    spans = spans_by_who("out")
    for who, each in tenants.items():
        assert ids_of(spans[who]) == (each.pid, each.pid)
        assert ids_of(spans[who + 1]) == (each.pid, each.worker)
    ends = [spans[who]["ts"] + spans[who]["dur"] for who in containers]
    assert ends == sorted(ends) and analyze("out")["notes"] == []
    assert {stack.count(";") for stack in fold("out").counts} == {1}
    assert as_babeltrace_counts() == (12, 0)
    told = run("babeltrace2", "out").stdout
    assert (told.count("vtid = 1 ") + told.count("vtid = 1,")) == (6 if "vtid" in contexts else 0)


@needs_root
def test_containers_that_are_gone_before_the_drainer_looks(start, tenant, runtime_folder):
    begin_session("vtid")
    stopped = drainer(runtime_folder)
    os.kill(stopped, signal.SIGSTOP)
    try:
        shared = Tenant(start, SHARED_PROC, tenant, 0)
        shared.end()
        for who in range(10, 100, 10):  # so their namespaces' inodes come round again
            run(*(OWN_PROC if who % 20 else NO_PROC), tenant, who, "leave")
        successor = Tenant(start, OWN_PROC, tenant, 100)
    finally:
        os.kill(stopped, signal.SIGCONT)
    trace("destroy")
    spans = spans_by_who("out")
    assert len({span["tid"] for span in spans.values()}) == len(spans) == 22
    assert len({span["pid"] for span in spans.values()}) == 11
    assert all(spans[who]["pid"] == spans[who + 1]["pid"] for who in range(0, 110, 10))
    assert ids_of(spans[1]) == (shared.pid, shared.worker)
    assert ids_of(spans[101]) == (successor.pid, successor.worker)
    assert {stack.count(";") for stack in fold("out").counts} == {1}


@needs_root
def test_a_container_that_ends_between_two_drainers_keeps_its_spans(start, tenant, runtime_folder):
    begin_session()
    held = Tenant(start, OWN_PROC, tenant, 0)
    wait_until(lambda: trace("view", "out", status=None).stdout.count("\n") == 2)
    trace("stop")  # so that the checkpoint is past both events
    trace("start")
    os.kill(drainer(runtime_folder), signal.SIGKILL)
    wait_until(lambda: not drainer(runtime_folder))
    held.end()
    trace("destroy")
    found = analyze("out")
    assert [row["count"] for row in found["latency"]] == [2] and found["notes"] == []


@needs_root
@pytest.mark.parametrize("contexts", [(), ("-t", "vpid,vtid")], ids=str)
def test_an_id_that_is_given_out_again_is_another_thread(tenant, contexts):
    command = ["trace", "record", "-o", "out", "-e", "app:*", *contexts, tenant, 1, "reuse"]
    run(*OWN_PROC, SONDE, *command)
    spans = spans_by_who("out")
    assert len({span["tid"] for span in spans.values()}) == 6
    assert sorted(Counter(span["pid"] for span in spans.values()).values()) == [1, 1, 1, 3]
    assert spans[1]["tid"] == 77 and as_babeltrace_counts() == (6, 0)


def test_an_exec_keeps_its_thread(tenant):
    record(tenant, 0, "exec")
    spans = spans_by_who("out")
    assert ids_of(spans[0]) == ids_of(spans[10]) != ids_of(spans[11])


@pytest.mark.parametrize("container", [[], pytest.param(SHARED_PROC, marks=needs_root)], ids=len)
def test_only_a_thread_s_first_event_grows(emitter, container):
    record("-e", "app:step", "--", *container, emitter, "plain", 1000)
    fired = events()
    plain = sum(4 + 6 + 16 + len(event["fields"]["text"]) + 1 for event in fired)
    content = 0
    for path in Path("out").rglob("channel*"):
        data, at = path.read_bytes(), 0
        while at < len(data):
            used, whole = struct.unpack_from("<QQ", data, at + 48)
            content, at = content + used // 8 - 84, at + whole // 8
    assert len(fired) == 1000 and 0 < content - plain <= 3 * 18


@needs_root
@pytest.mark.parametrize("container", [OWN_PROC, SHARED_PROC], ids=["own", "shared"])
def test_a_container_s_spans_share_a_lane_with_its_samples(start, tenant, container):
    pipes = dict(stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
    command = [*container, tenant, 0, "spin"]
    recorder = start(SONDE, "record", "--trace", "app:*", "--", *command, **pipes)
    wait_until(lambda: trace("view", "sonde.data", status=None).stdout.count("\n") == 2)
    recorder.communicate()
    sampled = {ids_of(e) for e in exported() if ";spin" in e.get("args", {}).get("stack", "")}
    assert len(sampled) == 2 and sampled == {ids_of(span) for span in spans_by_who().values()}


@needs_root
@pytest.mark.parametrize("option", ["-p", "-t"])
def test_a_running_container_is_traced_by_the_host_s_id(start, start_recorder, tenant, option):
    wanted, other = (Tenant(start, OWN_PROC, tenant, who) for who in (0, 10))
    recorder = start_recorder(
        "--trace", "app:*", option, wanted.pid if option == "-p" else wanted.worker
    )
    wait_until(lambda: "[active]" in trace("list").stdout)
    other.end()
    wanted.end()
    recorder.communicate()
    tids = sorted(event["context"]["vtid"] for event in events("sonde.data"))
    assert tids == ([1, 2] if option == "-p" else [2])


@needs_root
def test_a_container_s_spans_share_a_lane_with_its_kernel_events(tenant):
    record("-e", "app:*", "--syscall", "read", "--", *SHARED_PROC, tenant, 0, "hold")
    calls = {(e["tid"] % 2**28) for e in exported("out") if e["name"] == "read"}
    spans = spans_by_who("out")
    assert len(spans) == 2 and {span["tid"] for span in spans.values()} <= calls


@needs_root
def test_a_tracer_in_a_container_keeps_the_scheduler_s_ids_from_its_own(tenant):
    """The kernel gives the host's ids in fields, and one of those is made the program's own."""
    record = [SONDE, "trace", "record", "-o", "out", "-e", "app:*", "-k", "sched_switch"]
    run(*OWN_PROC, *record, tenant, 0, "spin")
    own = spans_by_who("out")[0]["tid"]
    outer = {e["fields"]["prev_tid"] for e in events() if e["name"] == "sched_switch"}
    for stream in Path("out/kernel").glob("*_*"):
        data = stream.read_bytes()
        for tid in outer:
            name = b"tenant".ljust(16, b"\0")
            data = data.replace(name + struct.pack("<i", tid), name + struct.pack("<i", own))
        stream.write_bytes(data)
    assert own in {e["fields"].get("prev_tid") for e in events()}
    switched = {e["tid"] for e in exported("out") if e["name"] == "sched_switch"}
    assert switched and not switched & {span["tid"] for span in spans_by_who("out").values()}


def write(folder, fired, host="alpha", domain="ust", boot=None, until=None, **settings):
    """A trace as LTTng's, of (milliseconds, contexts, name, fields), all on CPU 0."""

    def declare(values):
        text = ""
        for key, value in values.items():
            if isinstance(value, list):
                text += f"number __{key}_length; number _{key}[__{key}_length];"
            else:
                text += f"{'string' if isinstance(value, str) else 'number'} _{key};"
        return text

    def pack(value):
        if isinstance(value, list):
            return b"".join(map(pack, [len(value), *value]))
        return value.encode() + b"\0" if isinstance(value, str) else struct.pack("<q", value)

    classes, data = {}, pack(0) + (pack(until * MILLISECOND) if until else b"")
    for time, contexts, name, fields in sorted(fired, key=lambda event: event[0]):
        id = classes.setdefault((name, declare(fields)), len(classes))
        data += b"".join(map(pack, [id, time * MILLISECOND, *contexts.values(), *fields.values()]))
    settings.update(hostname=host, domain=domain)
    Path(folder).mkdir(parents=True)
    Path(folder, "stream").write_bytes(data)
    Path(folder, "metadata").write_text(
        f"""/* CTF 1.8 */
        typealias integer {{ size = 64; align = 8; signed = true; }} := number;
        trace {{ major = 1; minor = 8; byte_order = le; uuid = "{uuid.uuid4()}"; }};
        env {{ {"".join(f"{key} = {json.dumps(value)};" for key, value in settings.items())} }};
        clock {{ name = "monotonic"; {f'uuid = "{uuid.UUID(int=boot)}";' if boot else ""} }};
        stream {{
            packet.context := struct {{ number cpu_id; {"number timestamp_end;" * bool(until)} }};
            event.header := struct {{ number id; number timestamp; }};
            event.context := struct {{ {declare(fired[0][1])} }};
        }};"""
        + "".join(
            f'event {{ name = "{name}"; id = {id}; fields := struct {{ {members} }}; }};\n'
            for (name, members), id in classes.items()
        )
    )


def span(who, start, end, **contexts):
    return [(start, contexts, "a:r_begin", {"who": who}), (end, contexts, "a:r_end", {})]


def switch(time, before, after, name, state=1):
    fields = {"prev_tid": before, "prev_comm": name, "prev_state": state}
    return time, {}, "sched_switch", {**fields, "next_tid": after, "next_comm": name}


def runs(tid, name, starts, length, state=1):
    pairs = ([switch(at, 0, tid, name), switch(at + length, tid, 0, name, state)] for at in starts)
    return sum(pairs, [])


def fork(time, tid, pid, inode=INITIAL, inner=()):
    fields = {"child_tid": tid, "child_pid": pid, "child_comm": "child", "vtids": [tid, *inner]}
    return time, {}, "sched_process_fork", {**fields, "child_ns_inum": inode}


def lengths(*inputs):
    return {who: span["dur"] / 1000 for who, span in spans_by_who(*inputs).items()}


@pytest.mark.parametrize(
    "one, other",
    [
        (dict(vpid=1, vtid=1, pid_ns=4026532001), dict(vpid=1, vtid=1, pid_ns=4026532002)),
        (dict(vtid=7, pid_ns=INITIAL), dict(vtid=7, pid_ns=4026532002)),
        (dict(vpid=1, vtid=7), dict(vpid=5, vtid=7)),
        (dict(vpid=1), dict(vpid=5)),
        (dict(tid=100, vtid=1), dict(tid=200, vtid=1)),
    ],
    ids=str,
)
def test_lttng_s_contexts_tell_threads_apart(one, other):
    write("out", span(1, 1, 2001, **one) + span(2, 1501, 3501, **other))
    assert lengths("out") == {1: 2000, 2: 2000}


@pytest.mark.parametrize(
    "contexts", [{}, {"vtid": 1}, {"vtid": 3}, {"vpid": 2, "vtid": 3}], ids=str
)
@pytest.mark.parametrize("pids", [(2, 2), (500, 600)], ids=str)
def test_lttng_s_per_pid_buffers_tell_threads_apart(contexts, pids):
    write("out/a", span(1, 1, 2001, **contexts), vpid=pids[0], procname="a")
    write("out/b", span(2, 1501, 3501, **contexts), vpid=pids[1], procname="b")
    assert lengths("out") == {1: 2000, 2: 2000}
    assert len({span["pid"] for span in spans_by_who("out").values()}) == 2


def test_lttng_s_kernel_events_say_which_host_thread_a_container_s_is():
    listed = {"tid": 400, "vtid": 1, "ns_level": 1, "ns_inum": 4026532001}
    kernel = [(1, {}, "lttng_statedump_process_pid_ns", listed), *runs(1, "init", [2], 1)]
    kernel += [fork(10, 500, 500, 4026532002, [1]), *runs(500, "first", [11], 8, state=16)]
    kernel += [fork(30, 600, 600, 4026532002, [1]), *runs(600, "second", [31], 8, state=16)]
    write("out/kernel", kernel, domain="kernel")
    inodes = {5: 4026532001, 12: 4026532002, 32: 4026532002, 50: 4026532002, 60: 4026532003}
    fired = [span(at, at, at + 1, vpid=1, vtid=1, pid_ns=inode) for at, inode in inodes.items()]
    write("out/ust", sum(fired, []))
    write("out/own", span(70, 70, 71, vpid=1, vtid=1), vpid=700, procname="own")
    tids = {who: span["tid"] for who, span in spans_by_who("out").items()}
    assert [tids[who] for who in (5, 12, 32, 70)] == [400, 500, 600, 700]
    assert len({1, *tids.values()}) == 7


@pytest.mark.parametrize("sign", ["fork", "end"])
def test_the_kernel_s_events_show_that_an_id_is_reused(sign):
    fired = runs(9, "job", [10], 5, state=16 if sign == "end" else 1) + runs(9, "job", [30], 7)
    write("out", fired + [fork(20, 9, 9)] * (sign == "fork"), domain="kernel")
    rows = analyze("out")["threads"]
    assert [row["running_ns"] // MILLISECOND for row in rows] == [7, 5]
    assert len({(row["thread"], row["pid"], row["tid"]) for row in rows}) == 2


def test_containers_keep_their_mutexes_and_blocks_apart():
    fired = []
    for at, inode in enumerate([4026532001, 4026532002]):
        own = dict(vpid=1, vtid=1, pid_ns=inode)
        lock = "lttng_ust_pthread:pthread_mutex_"
        fired += [(at + 1, own, "lttng_ust_libc:malloc", {"size": 10 + at, "ptr": 4096})]
        fired += [(at + 10, own, lock + "lock_acq", {"mutex": 64})]
        fired += [(at * 5 + 20, own, lock + "unlock", {"mutex": 64})]
    write("out", fired)
    found = analyze("out")
    assert [row["outstanding_bytes"] for row in found["memory"]] == [21]
    assert sorted(row["held_ns"] // MILLISECOND for row in found["locks"]) == [10, 14]


@pytest.fixture
def two_hosts():
    write("out/a", runs(100, "web", range(0, 1000, 100), 40), "alpha", "kernel")
    write("out/b", runs(100, "db", range(50, 1000, 100), 40), "beta", "kernel")
    write("out/c", span(1, 10, 70, vtid=100), "alpha")
    write("out/d", span(2, 60, 80, vtid=100), "beta")


def test_two_hosts_keep_their_cpus_and_threads(two_hosts):
    found = analyze("out")
    cpus = {row["host"]: round(row["busy_percent"]) for row in found["cpus"]}
    assert cpus == {"alpha": 40, "beta": 43} and found["notes"] == []
    threads = {(row["host"], row["thread"], row["running_ns"]) for row in found["threads"]}
    assert threads == {("alpha", "web", 400 * MILLISECOND), ("beta", "db", 400 * MILLISECOND)}
    assert "  alpha    0          40.4" in trace("analyze", "out").stdout
    assert fold("out").counts == {
        "web@alpha;a:r": 60 * MILLISECOND,
        "db@beta;a:r": 20 * MILLISECOND,
    }
    assert [row[-1] for row in report_rows("-i", "out", "--sort", "cpu")] == [
        "000@alpha",
        "000@beta",
    ]
    names = {e["tid"]: e["args"]["name"] for e in exported("out") if e["name"] == "thread_name"}
    on_cpus = Counter(
        (names[e["tid"]], e["name"]) for e in exported("out") if e.get("cat") == "cpu"
    )
    assert on_cpus == {("CPU 0@alpha", "web@alpha (100)"): 10, ("CPU 0@beta", "db@beta (100)"): 10}
    assert [names[span["tid"]] for span in spans_by_who("out").values()] == ["web@alpha", "db@beta"]
    assert "host" not in analyze("out/a")["cpus"][0] and "@" not in json.dumps(exported("out/a"))


def test_the_page_shows_each_host_with_its_own_cpus(two_hosts, browser):
    page = Page(browser, "out")
    tracks = page.script("return sonde.timeline.tracks.map((t) => [t.label, t.runs.length, t.cpu])")
    assert [track[:2] for track in tracks] == [
        ["alpha", 0],
        ["web@alpha", 10],
        ["CPU 0@alpha", 10],
        ["beta", 0],
        ["db@beta", 10],
        ["CPU 0@beta", 10],
    ]
    page.script("sonde.store.set({ cpu: arguments[0], tab: 'events' })", tracks[-1][2])
    assert "CPU 0@beta" in page["#selection"].text
    assert {"db@beta 100"} <= {cell for row in page.rows("#events") for cell in row}
    assert "alpha" not in str(page.rows("#events"))


def test_a_host_is_its_name_and_boot_and_ends_with_its_packets():
    busy = [switch(10, 0, 100, "web")]
    write("out/a", busy, "localhost", "kernel", boot=1, until=30)
    write("out/b", runs(100, "db", [5000], 40), "localhost", "kernel", boot=2, until=6000)
    write("out/c", span(1, 12, 20, vtid=100)[:1] + span(2, 11, 11, vtid=5), "localhost", boot=1)
    Path("out/c").rename("c")
    busy = {row["host"]: row["busy_ns"] // MILLISECOND for row in analyze("out")["cpus"]}
    assert busy == {"localhost": 20, "localhost#2": 40}
    Path("c").rename("out/c")
    assert fold("out").count("^web@localhost;a:r;")


@pytest.mark.parametrize("seed", range(3))
def test_hosts_read_together_give_what_each_gives_alone(seed):
    generator, hosts = random.Random(seed), ["alpha", "beta", "gamma"]
    for host in hosts:
        fired, times = [], iter(sorted(generator.sample(range(1, 5000), 600)))
        for _ in range(100):
            tid, own = generator.choice([7, 8]), {"dev": 8 << 20, "sector": 64, "nr_sector": 8}
            fired += [
                switch(next(times), 0, tid, f"t{tid}"),
                (next(times), {}, "syscall_entry_read", {"fd": 3}),
                (next(times), {}, "block_rq_issue", {**own, "rwbs": "R"}),
                (next(times), {}, "block_rq_complete", own),
                (next(times), {}, "syscall_exit_read", {"ret": generator.randrange(999)}),
                switch(next(times), tid, 0, f"t{tid}", state=0),
            ]
        edges = [switch(time, 0, 0, "idle") for time in (0, 5000)]
        write(f"out/{host}", fired + edges, host, "kernel")
    together, apart = analyze("out"), {host: analyze(f"out/{host}") for host in hosts}
    for table in ["cpus", "threads", "sched", "io", "disks"]:
        by_host = defaultdict(list)
        for row in together[table]:
            by_host[row.pop("host")].append(row)
        for host in hosts:
            alone = [row for row in apart[host][table] if row.get("thread") != "[all]"]
            assert alone and by_host[host] == alone
    pair = ["--pair", "block_rq_issue,block_rq_complete", "--key", "sector"]
    for table, options in {"syscalls": [], "latency": pair}.items():
        rows = [analyze(f"out/{host}", *options)[table][0] for host in hosts]
        (row,) = analyze("out", *options)[table]
        assert row["total_ns"] == sum(each["total_ns"] for each in rows)
        assert row["max_ns"] == max(each["max_ns"] for each in rows)


@pytest.mark.parametrize("domain, pairs", [("ust", 1), ("kernel", 0)])
def test_only_a_program_s_own_key_pairs_events_across_hosts(domain, pairs):
    write("out/a", [(1, {"vtid": 1}, "sent", {"id": 5})], "alpha", domain)
    write("out/b", [(4, {"vtid": 1}, "got", {"id": 5})], "beta", domain)
    options = ["--pair", "sent,got", "--key", "id", "-a", "events"]
    assert len(analyze("out", *options).get("latency", [])) == pairs
