"""`sonde trace analyze`, and traces as input to the other readers."""

import json
import math
import random
import re
from collections import Counter, defaultdict
from pathlib import Path

import pytest
from harness import SAMPLES, failure, fold, needs_root, run, sonde
from traces import analyze, as_babeltrace_counts, random_spans, record, trace, write_trace

pytestmark = pytest.mark.usefixtures("runtime_folder")
MILLISECOND = 10**6


def named(rows, key="name"):
    return {row[key]: row for row in rows}


def switch(time, cpu, before, state, after):
    names = {"prev_comm": f"t{before}", "next_comm": f"t{after}"}
    fields = {"cpu": cpu, "prev_tid": before, "prev_state": state, "next_tid": after, **names}
    return time, before, "sched_switch", fields


@pytest.mark.parametrize("seed", range(3))
def test_percentiles_histograms_and_folding_of_random_spans(seed):
    fired, spans = random_spans(random.Random(seed), 1500)
    write_trace("out", fired)
    found, lengths, own = analyze("out"), defaultdict(list), Counter()
    for tid, names, _, length in spans:
        lengths[names[-1]].append(length)
        own[";".join((f"[tid {tid}]", *names))] += length
        own[";".join((f"[tid {tid}]", *names[:-1]))] -= length
    assert found["notes"] == [] and named(found["latency"]).keys() == lengths.keys()
    for row in found["latency"]:
        truth = sorted(lengths[row["name"]])
        assert (row["count"], row["total_ns"], row["min_ns"]) == (len(truth), sum(truth), truth[0])
        for key, share in {"p50": 500, "p90": 900, "p99": 990, "p99.9": 999, "max": 1000}.items():
            assert row[key + "_ns"] == truth[math.ceil(share * len(truth) / 1000) - 1]
        for bucket in row["histogram"]:
            assert bucket["count"] == sum(bucket["from_ns"] <= n <= bucket["to_ns"] for n in truth)
        assert sum(bucket["count"] for bucket in row["histogram"]) == len(truth)
    counts = {row["event"]: row["count"] for row in found["events"]}
    assert counts == Counter(event[2] for event in fired)
    assert +fold("out").counts == +own
    parts = [fold("out", "--time", time).counts for time in (",0.004", "0.004,0.009", "0.009,")]
    assert sum(parts, Counter()) == +own and sum(parts[1].values()) <= 3 * 5 * MILLISECOND


def test_rates_and_the_time_filter():
    times = [0, *range(500, 510), 2000]
    write_trace("out", [(time * MILLISECOND, 1, "t:e", {}) for time in times])
    assert analyze("out")["events"] == [
        {"event": "t:e", "count": 12, "per_second": 6, "peak_per_second": 100}
    ]
    assert analyze("out", "--time", "0.505,1.005")["events"][0]["per_second"] == 10
    assert analyze("out", "--tid", "2")["events"] == []


def test_pairs_by_thread_by_key_and_by_field():
    write_trace(
        "out",
        [
            (0, 1, "t:sent", {"id": 1, "kind": "a"}),
            (10, 1, "t:sent", {"id": 2, "kind": "b"}),
            (30, 2, "t:got", {"id": 1}),
            (70, 1, "t:got", {"id": 2}),
            (80, 2, "t:got", {"id": 9}),
        ],
    )
    found = analyze("out", "--pair", "t:sent,t:got", "--key", "id", "--by", "kind")
    assert {row["name"]: row["total_ns"] for row in found["latency"]} == {
        "t:sent -> t:got kind=a": 30,
        "t:sent -> t:got kind=b": 60,
    }
    assert "leave out 1 begin" in found["notes"][0]
    assert analyze("out", "--pair", "t:sent,t:got")["latency"][0]["total_ns"] == 60
    assert analyze("out", "--pair", "t:got,t:got")["latency"][0]["total_ns"] == 50
    text = trace("analyze", "out", "--pair", "t:sent,t:got", "--key", "id").stdout
    assert re.search(r"t:sent -> t:got +2 +90 ns +30 ns .* 60 ns\n", text)
    assert re.search(r" 16 ns \.\. 32 ns +1 #{40}\n", text)


def test_the_helpers_events_of_a_real_program(build):
    record("--preload", "libc,pthread,functions", build("costs.c", "-g", "-finstrument-functions"))
    found = analyze("out")
    sites = {row["site"].split()[0]: row for row in reversed(found["memory"])}
    assert (sites["leak"]["outstanding_bytes"], sites["leak"]["blocks"]) == (7000, 7)
    grown = [row for row in found["memory"] if row["site"].startswith("grow_and_free (costs.c:")]
    assert sorted((row["allocated_bytes"], row["blocks"]) for row in grown) == [
        (100, 0),
        (300000, 0),
    ]

    lock, held = found["locks"][:2]
    assert (lock["locks"], lock["contended"], held["contended"]) == (5, 1, 0)
    assert lock["site"].startswith("contend (") and lock["holder"] == held["site"]
    assert held["site"].startswith("hold (") and held["held_ns"] >= 100 * MILLISECOND
    assert lock["waited_ns"] == pytest.approx(held["held_ns"], rel=0.5)

    functions = named(found["functions"], "function")
    recurse, main = functions["recurse"], functions["main"]
    assert recurse["calls"] == 4 and recurse["total_ns"] == recurse["self_ns"] >= 20 * MILLISECOND
    others = sum(row["self_ns"] for name, row in functions.items() if name != "hold")
    assert main["total_ns"] == others
    window = named(analyze("out", "--time", "0.05,0.06")["functions"], "function")
    assert window["main"]["total_ns"] == 10 * MILLISECOND
    stacks = fold("out")
    assert stacks.count(";main;(recurse;)+$") == recurse["total_ns"]
    assert stacks.count("^[^;]*;hold;$") == functions["hold"]["total_ns"]
    assert "recurse (" in sonde("flame", "out").stdout


def test_a_realloc_that_is_traced_after_its_address_was_taken_again():
    libc = "lttng_ust_libc:"
    write_trace(
        "out",
        [
            (0, 1, libc + "malloc", {"size": 1, "ptr": 16}),
            (1, 2, libc + "malloc", {"size": 20, "ptr": 16}),
            (2, 1, libc + "realloc", {"in_ptr": 16, "size": 300, "ptr": 64}),
            (3, 1, libc + "realloc", {"in_ptr": 64, "size": 4000, "ptr": 0}),
        ],
    )
    assert analyze("out")["memory"][0]["outstanding_bytes"] == 320


def test_what_a_process_allocated_before_an_exec_is_gone(build):
    record("--preload", "libc", "sh", "-c", f"exec {build('costs.c', '-g')}")
    left = [row["site"].split()[0] for row in analyze("out")["memory"] if row["blocks"]]
    assert "leak" in left and not [site for site in left if "dash" in site]


def test_a_missed_unlock_spoils_one_hold_alone():
    def call(time, tid, what):
        return time, tid, "lttng_ust_pthread:pthread_mutex_" + what, {"mutex": 8}

    fired = [call(0, 1, "lock_acq"), call(5, 2, "unlock")]
    for time in 100, 200:
        fired += [call(time, 1, "lock_acq"), call(time + 10, 1, "unlock")]
    write_trace("out", fired)
    assert [(row["locks"], row["held_ns"]) for row in analyze("out")["locks"]] == [(3, 25)]


@needs_root
def test_system_calls_and_their_bytes(build):
    record("--syscall", "write,clock_nanosleep", build("costs.c"))
    found = analyze("out", "-a", "syscalls,io")
    calls = named(found["syscalls"], "call")
    assert (calls["write"]["count"], calls["write"]["errors"]) == (4, 1)
    assert calls["clock_nanosleep"]["count"] == 5
    assert calls["clock_nanosleep"]["max_ns"] >= 100 * MILLISECOND
    assert [(row["written_bytes"], row["calls"]) for row in found["io"]] == [(3000, 4)]


def test_cpu_use_scheduling_latency_and_disks():
    request = {"dev": 8 << 20 | 1, "sector": 64, "nr_sector": 8, "rwbs": "WS"}
    fired = [
        switch(0, 0, 0, 0, 1),
        switch(0, 1, 0, 0, 2),
        switch(100, 0, 1, 1, 0),
        (150, 2, "sched_waking", {"cpu": 1, "tid": 1, "comm": "t1"}),
        switch(170, 0, 0, 0, 1),
        switch(200, 1, 2, 0, 3),
        switch(500, 1, 3, 1, 2),
        (600, 2, "block_rq_issue", request),
        (1000, 2, "block_rq_complete", request),
    ]
    write_trace("out", fired, domain="kernel")
    found = analyze("out")
    assert {row["cpu"]: row["busy_percent"] for row in found["cpus"]} == {0: 93, 1: 100}
    assert {row["tid"]: row["running_ns"] for row in found["threads"]} == {1: 930, 2: 700, 3: 300}
    waited = {row["thread"]: row["total_ns"] for row in found["sched"]}
    assert waited == {"[all]": 320, "t1": 20, "t2": 300}
    assert [row["cpu"] for row in analyze("out", "-C", 1)["cpus"]] == [1]
    disk = found["disks"][0]
    assert (disk["requests"], disk["size_bytes"], disk["max_ns"]) == ("8:1 write", 4096, 400)


def test_a_thread_that_ran_unseen_gets_no_long_wait():
    wakings = [(time, 2, "sched_waking", {"tid": 1}) for time in (100, 5000)]
    write_trace("out", [switch(0, 0, 1, 1, 2), *wakings, switch(5017, 0, 2, 1, 1)], domain="kernel")
    assert analyze("out")["sched"][0]["max_ns"] == 17


def test_spans_are_paired_by_thread_with_no_context(server):
    record("-e", "app:*", server, 100)
    assert as_babeltrace_counts() == (702, 0) and "tid" not in trace("view", "out").stdout
    found = analyze("out", "--by", "path")
    assert found["notes"] == []
    assert named(found["latency"])["app:request path=/order"]["min_ns"] > 10 * MILLISECOND
    assert named(found["latency"])["app:request path=/search"]["count"] == 99


@needs_root
def test_the_json_of_a_d_script(build):
    script = """pid$target:a.out:recurse:entry, pid$target:a.out:recurse:return { trace(7) }
        pid$target:a.out:leak:entry { @leaks[ustack()] = sum(5) }"""
    Path("d.json").write_text(
        sonde("dtrace", "--json", "-c", build("costs.c", "-O0"), "-n", script).stdout
    )
    recurse = analyze("d.json")["functions"][0]
    assert recurse["calls"] == 4 and recurse["total_ns"] >= 20 * MILLISECOND
    assert fold("d.json", "-e", "calls").count(";recurse;$") == recurse["total_ns"]
    assert fold("d.json", "-e", "@leaks").count("main;.*leak;$") == 5


def test_the_sample_recording_with_a_trace_reads_as_it_did():
    name = SAMPLES / "version-1-trace"
    assert analyze(f"{name}.data") == json.loads(Path(f"{name}.json").read_text())


def test_lttngs_own_trace_is_counted_as_babeltrace_prints_it():
    folder = SAMPLES / "lttng-kinds"
    names = re.findall(
        r"^\S+ \S+ \S+ (\S+): ",
        run("babeltrace2", folder, text=False).stdout.decode("latin1"),
        re.M,
    )
    assert {row["event"]: row["count"] for row in analyze(folder)["events"]} == Counter(names)


@pytest.mark.parametrize(
    "arguments, status, words",
    [
        (["out", "-a", "memory"], 1, "--preload libc"),
        (["out", "-a", "colour"], 2, "some of events"),
        (["out", "--pair", "t:e"], 2, "two events"),
        (["out", "--pair", "t:e,t:x"], 1, "--pair names in full"),
        (["out", "--pair", "t:e,t:e", "--key", "id"], 1, "lack the field"),
        (["out", "-a", "events", "-c", "name"], 1, "context procname"),
        (["out", "--key", "id"], 2, "add --pair"),
        ([SAMPLES / "version-1.data"], 1, "holds no traced events"),
        (["absent"], 1, "absent"),
    ],
)
def test_bad_input(arguments, status, words):
    write_trace("out", [(0, 1, "t:e", {})])
    assert words in failure("trace", "analyze", *arguments, status=status)
