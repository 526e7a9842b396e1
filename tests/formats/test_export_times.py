"""The exports' times survive a reader that holds numbers as doubles, whatever the clock says."""

import json
import random
from collections import Counter
from pathlib import Path

import perfetto
import pytest
import recordings
from harness import SAMPLES, sonde
from recordings import ASLEEP, SLEEP, Recording, unsigned
from traces import random_spans, write_trace

DAY = 86400 * 10**9
ODD = 123_456_789
# The last is a date, counted from 1970.
CLOCKS = [49 * DAY, 50 * DAY - 1_124_000_000, 52 * DAY, 110 * DAY, 20_800 * DAY]
PING, PONG = ("ping", 10, 10), ("pong", 10, 11)


def export(form, source):
    return json.loads(sonde("export", "--format", form, source).stdout)


def assert_arrows_join_runs(arrows):
    for woken, source, runs, target in arrows:
        assert source.name in ("running", "wakes") and target.name in ("running", "resumes")
        assert source.start <= woken <= source.start + source.length and target.start == runs


def ping_pong():
    """Two threads wake each other and sleep: who is woken, by whom, when, and when it runs."""
    generator, time = random.Random(5), 1000
    for turn in range(200):
        runs = time + generator.randrange(2, 900)
        yield *((PING, PONG) if turn % 2 else (PONG, PING)), time, runs
        time = runs + generator.randrange(2, 5000)


@pytest.mark.parametrize("clock", CLOCKS)
def test_a_recordings_arrows_and_samples_keep_their_nanoseconds(monkeypatch, clock):
    start = clock + 10**9 + ODD
    monkeypatch.setattr(recordings, "START", start)
    recording, asleep_from = Recording(("waits", "recorded")), {PONG: 1}
    stack = recording.stack("main;nap")
    for task, waker, woken, runs in ping_pong():
        lengths = 0, woken - asleep_from[task], runs - woken, ASLEEP, SLEEP, 0
        who = recording.thread(task), 0, stack, recording.thread(waker), 0, stack
        recording.waits.append((start + asleep_from[task], unsigned(*lengths, *who), 0))
        recording.sample(runs + 1, task, "main")
        asleep_from[waker] = woken + 1
    trace = perfetto.Trace(export("perfetto", recording.write()))

    samples = [time - start for kind, _, time in trace.points if kind == "cpu-clock"]
    assert samples == [runs + 1 for *_, runs in ping_pong()]
    arrows = list(trace.arrows.values())
    assert [(woken - start, runs - start) for woken, _, runs, _ in arrows] == [
        turn[2:] for turn in ping_pong()
    ]
    assert_arrows_join_runs(arrows)
    assert (arrows[0][1].name, arrows[1][1].name) == ("wakes", "running")
    assert (trace.offset == 0) == (clock < 50 * DAY - 2 * 10**9)


def switch(time, task, is_in):
    own, idle = (task[0], task[2]), ("swapper", 0)
    before, after = (idle, own) if is_in else (own, idle)
    fields = dict(zip(["prev_comm", "prev_tid", "next_comm", "next_tid"], before + after))
    return time, before[1], "sched_switch", fields | dict(prev_state=int(not is_in), cpu=task[2])


@pytest.mark.parametrize("clock", CLOCKS)
def test_a_schedulers_arrows_join_the_right_runs(clock):
    start = clock + ODD
    fired = [switch(start, PING, True), switch(start, PONG, True), switch(start + 1, PONG, False)]
    for task, waker, woken, runs in ping_pong():
        fields = dict(comm=task[0], tid=task[2], target_cpu=task[2], cpu=waker[2])
        fired.append((start + woken, waker[2], "sched_waking", fields))
        fired += [switch(start + woken + 1, waker, False), switch(start + runs, task, True)]
    write_trace("out", [*fired, switch(start + runs + 5, task, False)], domain="kernel")
    arrows = perfetto.Trace(export("perfetto", "out")).arrows.values()
    zero = start + 10**9
    assert [
        (one.name, one.start + one.length - zero, other.name, other.start - zero)
        for _, one, _, other in arrows
    ] == [("running", woken + 1, "running", runs) for *_, woken, runs in ping_pong()]


def test_perfetto_binds_the_arrows_of_a_real_recording():
    trace = perfetto.Trace(export("perfetto", SAMPLES / "version-1-trace.data"))
    assert len(trace.arrows) > 100
    assert_arrows_join_runs(trace.arrows.values())


def write_spans(*clocks):
    """The same spans and a counter at each clock. Gives the spans, and the counter's times."""
    fired, spans = random_spans(random.Random(3), 100)
    fired += [(time, 101, "t:level", {"value": time}) for time in range(0, 10**6, 9973)]
    write_trace("out", [(clock + time, *rest) for clock in clocks for time, *rest in fired])
    metadata = Path("out/metadata")
    named = '"t:level";'
    metadata.write_text(
        metadata.read_text().replace(named, named + 'model.emf.uri = "sonde:counter";')
    )
    starts = [10**9 + clock for clock in clocks]
    return (
        Counter((tid, names[-1], at + t, size) for at in starts for tid, names, t, size in spans),
        [at + time for at in starts for time in range(0, 10**6, 9973)],
    )


@pytest.mark.parametrize("clock", CLOCKS)
def test_spans_and_counters_keep_their_nanoseconds(clock):
    spans, readings = write_spans(clock + ODD)
    trace = perfetto.Trace(export("perfetto", "out"))
    assert Counter(trace.slices) == spans
    assert trace.points == [("event", "C", time) for time in readings]

    starts = sorted(start - readings[0] for _, _, start, _ in spans.elements())
    edges = [edge for each in export("speedscope", "out")["profiles"] for edge in each["events"]]
    assert sorted(float(edge["at"]) for edge in edges if edge["type"] == "O") == starts
    tables = [thread["markers"] for thread in export("firefox", "out")["threads"]]
    markers = [row for each in tables for row in zip(each["startTime"], each["phase"])]
    assert sorted(round(time * 1e6) for time, is_interval in markers if is_interval) == starts


def test_a_trace_of_months_has_whole_microseconds_that_still_nest():
    spans, _ = write_spans(ODD, 200 * DAY + ODD)
    assert Counter(perfetto.Trace(export("perfetto", "out")).slices) == Counter(
        (tid, name, start // 1000 * 1000, ((start + length) // 1000 - start // 1000) * 1000)
        for tid, name, start, length in spans.elements()
    )


def test_the_times_of_perfs_text_count_from_its_first_sample():
    seconds = 400 * 86400
    text = "".join(
        f"app 1/1 [000] {seconds}.00000{n}001: 1 cpu-clock:\n\t1 main (/app)\n\n" for n in range(5)
    )
    Path("text").write_text(text)
    times = [time for _, _, time in perfetto.Trace(export("perfetto", "text")).points]
    assert times == [seconds * 10**9 + n * 1000 + 1 for n in range(5)]
    assert export("firefox", "text")["threads"][0]["samples"]["time"] == [
        n / 1000 for n in range(5)
    ]
