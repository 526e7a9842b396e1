"""`sonde record --trace` traces the tasks that it samples: descendants, new threads, a user's."""

import os
import signal
import subprocess

import pytest
from harness import needs_root, sonde, wait_until
from traces import events

pytestmark = pytest.mark.usefixtures("runtime_folder")


@pytest.fixture
def family(family_program, start):
    def start_one(count, **options):
        pipes = dict(stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
        parent = start(family_program, count, **pipes, **options)
        parent.children = {int(parent.stdout.readline()) for _ in range(count)}
        return parent

    return start_one


def add_task(parent, kind="p"):
    parent.stdin.write(kind)
    parent.stdin.flush()
    return int(parent.stdout.readline())


def traced():
    return {event["fields"]["tid"] for event in events("sonde.data")}


def finish_with(recorder, tids):
    """Ends the recording once it has the events of these tasks, and returns what Sonde said."""
    wait_until(
        lambda: sonde("trace", "view", "sonde.data", status=None).stdout and traced() >= tids
    )
    recorder.send_signal(signal.SIGINT)
    told = recorder.communicate()[1]
    assert traced() == tids
    return told


def test_present_descendants_are_traced_though_one_filter_cannot_list_them(family, start_recorder):
    parent, _ = family(70), family(1)
    told = finish_with(start_recorder("-p", parent.pid, "--trace", "app:*"), parent.children)
    assert "traced" not in told


def test_descendants_that_do_not_fit_are_counted(family, start_recorder):
    parent = family(70)
    patterns = ",".join(["app:*", *(f"other{number}:*" for number in range(6))])
    recorder = start_recorder("-p", parent.pid, "--trace", patterns)
    recorder.send_signal(signal.SIGINT)
    assert "went untraced" in recorder.communicate()[1]


@pytest.mark.parametrize("option, kinds", [("-p", "pp"), ("-t", "tp")])
def test_later_tasks_are_traced_and_their_gap_is_told(family, start_recorder, option, kinds):
    parent, other = family(0), family(0)
    recorder = start_recorder(option, parent.pid, "--trace", "app:*")
    add_task(other)
    told = finish_with(recorder, {add_task(parent, kind) for kind in kinds})
    assert "the target started 2 tasks" in told


def test_no_inherit_leaves_descendants_untraced(family, start_recorder):
    parent = family(1)
    recorder = start_recorder("-i", "-p", parent.pid, "--trace", "app:*")
    add_task(parent)
    assert "target started" not in finish_with(recorder, {add_task(parent, "t")})


@needs_root
def test_a_user_s_processes_are_traced(family, start_recorder):
    uid = 3_000_000 + os.getpid()  # nothing else runs as this user
    first, _ = family(1, user=uid), family(1)
    recorder = start_recorder("-u", uid, "--trace", "app:*")
    finish_with(recorder, first.children | family(1, user=uid).children)


@needs_root
def test_another_user_who_takes_the_id_in_a_user_namespace_is_not_traced(
    family, family_program, start, start_recorder
):
    uid = 3_000_000 + os.getpid()
    first = family(1, user=uid)
    pipes = dict(stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
    other = start("unshare", f"--map-user={uid}", family_program, 1, **pipes)
    assert other.stdout.readline()
    recorder = start_recorder("-u", uid, "--trace", "app:*")
    wait_until(lambda: sonde("trace", "view", "sonde.data", status=None).stdout)
    # By the time of a later process's events, the other user's would be there too.
    finish_with(recorder, first.children | family(1, user=uid).children)
