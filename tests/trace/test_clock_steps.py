"""Sessions under which the wall clock is stepped, in the QEMU guest."""

import re
import shutil
from pathlib import Path

import pytest
from harness import SONDE, run, run_in_guest
from traces import events, trace

pytestmark = pytest.mark.guest


@pytest.fixture(scope="module")
def guest(prefix, emitter, tmp_path_factory):
    folder = tmp_path_factory.mktemp("guest")
    for program in SONDE, emitter, Path(__file__).with_name("clock_cases.sh"):
        shutil.copy(program, folder)
    run_in_guest("6.12", folder, "./clock_cases.sh", options=["-d", prefix])
    return folder


def steps_in(text):
    """To the nearest ten seconds, since `date -s` takes time of its own."""
    return [round(float(size), -1) for size in re.findall(r"was stepped by (\S+) s between", text)]


def are_dated(guest, name, key):
    """For each event, whether that time lies between the dates that were read around it."""
    dates = list(map(int, (guest / f"{name}.dates").read_text().split()))
    fired = events(guest / name, "-e", "app:step")
    assert len(fired) == len(dates) // 2
    return [start < e[key] < end for e, start, end in zip(fired, dates[::2], dates[1::2])]


def test_a_step_before_the_start_or_after_the_stop_does_no_harm(guest):
    assert are_dated(guest, "early", "time") == [True]
    assert (guest / "early.told").read_text() == trace("view", guest / "early").stderr == ""


@pytest.mark.parametrize(
    "name, steps, tellings",
    [
        ("both", [3600, -7200], 2),
        ("revived", [100, 200], 1),
        ("snapshot", [3600], 1),
        ("recorded", [-60], 1),
    ],
)
def test_each_step_is_told(guest, name, steps, tellings):
    assert steps_in((guest / f"{name}.told").read_text()) == steps * tellings
    viewed = trace("view", guest / name)
    assert steps_in(viewed.stderr) == steps_in(trace("analyze", guest / name).stderr) == steps
    theirs = run("babeltrace2", guest / name)
    assert (theirs.stdout, theirs.stderr) == (viewed.stdout, "")


@pytest.mark.parametrize("name", ["both", "revived", "snapshot"])
def test_wall_times_are_right_and_durations_stay(guest, name):
    assert all(are_dated(guest, name, "wall_time"))
    fired = events(guest / name, "-e", "app:step")
    assert all(0 < b["time"] - a["time"] < 99e9 for a, b in zip(fired, fired[1:]))
    text = trace("view", "--wall-clock", "--clock-seconds", "-e", "app:step", guest / name).stdout
    shown = [int(time.replace(".", "")) for time in re.findall(r"^\[(\S+)\]", text, re.M)]
    assert shown == [event["wall_time"] for event in fired]


def test_a_snapshot_is_dated_by_its_last_event(guest):
    assert are_dated(guest, "snapshot", "time") == [False, True]
