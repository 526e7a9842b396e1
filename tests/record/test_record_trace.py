"""`sonde record --trace`: events in a recording, beside its samples."""

import json
import os
from pathlib import Path

import pytest
from harness import failure, fold, needs_root, sonde, wait_until
from traces import analyze, events

pytestmark = pytest.mark.usefixtures("runtime_folder")


@pytest.fixture(autouse=True)
def own_tmpdir(folder, monkeypatch):
    os.mkdir("tmp")
    monkeypatch.setenv("TMPDIR", str(folder / "tmp"))


def counts(path="sonde.data"):
    return {row["event"]: row["count"] for row in analyze(path)["events"]}


@needs_root
def test_samples_and_waits_fall_inside_the_spans_that_they_belong_to(served):
    exported = json.loads(sonde("export", "--format", "perfetto", served).stdout)["traceEvents"]
    spans = [event for event in exported if event["name"] == "app:request"]
    rendering = [e for e in exported if ";render_page" in e.get("args", {}).get("stack", "")]
    assert len(spans) == 300 and len(rendering) > 20
    for event in rendering:
        tid = event["tid"] % 2**28
        assert any(s["tid"] == tid and 0 <= event["ts"] - s["ts"] <= s["dur"] for s in spans)


def test_every_event_is_kept_and_nothing_is_left_behind(server):
    told = sonde("record", "--trace", "app:request*", "--trace-filter", "id < 7", server, 20).stderr
    assert "7 events" in told and "sonde view" in told
    assert sorted(event["fields"]["id"] for event in events("sonde.data")) == list(range(7))
    assert os.listdir("tmp") == [] and "no available" in sonde("trace", "list").stdout
    assert fold().count("handle_request")


@needs_root
def test_a_thread_s_calls_go_by_the_name_that_it_took(build):
    sonde(
        "record", "--off-cpu", "--preload", "functions", build("costs.c", "-finstrument-functions")
    )
    assert fold("--calls", "-c", "holder").count("^holder;hold;")


def test_attaching_traces_that_process_alone(server, start):
    target, _ = start(server, 10**6), start(server, 10**6)
    wait_until(lambda: sonde("trace", "list", "-u").stdout.count("app:accepted") == 2)
    sonde("record", "-p", target.pid, "--trace", "app:*", "--duration", 0.3)
    assert {event["context"]["vpid"] for event in events("sonde.data")} == {target.pid}
    assert target.poll() is None


def test_a_killed_recorder_leaves_its_events_and_no_folder(server, start, start_recorder):
    target = start(server, 10**6)
    recorder = start_recorder("-p", target.pid, "--trace", "app:*")
    wait_until(lambda: sonde("trace", "analyze", status=None).returncode == 0)
    recorder.kill()
    recorder.wait()
    assert counts()["app:accepted"] > 0
    wait_until(lambda: os.listdir("tmp") == [])
    assert target.poll() is None


def test_lost_events_are_counted(emitter):
    small = ["--subbuf-size", "4k", "--num-subbuf", 2]
    told = sonde("record", "--trace", "app:step", *small, emitter, "steps", 300000).stderr
    found = analyze("sonde.data")
    assert found["lost"] > 0 and found["lost"] + counts()["app:step"] == 300000
    assert f"{found['lost']} traced events" in told


def test_a_pattern_that_matches_nothing_is_pointed_out():
    assert "nothing was traced" in sonde("record", "--trace", "app:*", "true").stderr


@pytest.mark.parametrize(
    "arguments, words",
    [
        (["--trace", "a:*", "-o", "x.svg", "true"], "FILE.html"),
        (["--preload", "libc", "-p", os.getpid()], "command"),
        (["--syscall", "read", "-p", os.getpid()], "-p"),
        (["--trace-filter", "x > 1", "true"], "--trace"),
    ],
)
def test_bad_input(arguments, words):
    assert words in failure("record", *arguments, status=2)
    assert not Path("sonde.data").exists()


def test_a_temporary_folder_that_cannot_be_used(monkeypatch):
    monkeypatch.setenv("TMPDIR", "/nowhere")
    assert "set TMPDIR" in failure("record", "--trace", "app:*", "touch", "ran")
    assert not os.path.exists("ran")
