"""A traced program's shared memory while the drainer stalls, dies or frees its pages."""

import fcntl
import struct
import time
from signal import SIGCONT, SIGKILL, SIGSTOP

import pytest
from harness import SONDE, needs_root, run, wait_until
from tracees import (
    KIB,
    MIB,
    Paused,
    advance,
    begin,
    burst,
    end,
    fired_in,
    signal_drainer,
    state_of,
    whole_steps,
)
from traces import trace

pytestmark = [pytest.mark.usefixtures("runtime_folder"), pytest.mark.alone]


def test_a_session_that_ends_takes_no_page_from_under_an_event(tracee, start, small_runtime):
    shared = small_runtime(16 * MIB)
    programs = [Paused(start, tracee, "pause", "fire=20000000,3000") for _ in range(4)]
    begin("--overwrite", drainer=SIGSTOP)
    room = shared.room()
    for program in programs:
        program.resume()
        wait_until(lambda: shared.room() < room - 512 * KIB)
        program.process.send_signal(SIGSTOP)
        wait_until(lambda: state_of(program.process.pid) == "T")
        signal_drainer(SIGCONT)
        wait_until(lambda: room - shared.room() < 256 * KIB)
        drainer = signal_drainer(SIGSTOP)
        room = shared.room()
    trace("destroy")
    wait_until(lambda: state_of(drainer) in "ZX")
    shared.fill()
    for program in programs:
        program.process.send_signal(SIGCONT)
        assert program.finish() == 20000000


def test_a_chunk_with_a_hole_does_not_keep_the_budget_spent(tracee, start, small_runtime):
    shared = small_runtime(8 * MIB)
    trickle = ["fire=1", "pause"] * 4000
    program = Paused(start, tracee, "pause", "fire=1000", "pause", "fire=60000", *trickle)
    begin("--subbuf-size=2M", "--num-subbuf=4")
    room = shared.room()
    advance(program)
    wait_until(lambda: room - shared.room() <= 32 * KIB)
    advance(program)

    def has_gone_back_while_it_fires():
        advance(program)
        return room - shared.room() < 200 * KIB

    wait_until(has_gone_back_while_it_fires)
    end(program.finish())


@needs_root
def test_a_lock_on_root_s_public_file_holds_nothing_up(runtime_folder):
    begin()
    (public,) = runtime_folder.glob("sonde-control-*")
    with public.open() as file:
        fcntl.flock(file, fcntl.LOCK_SH)
        trace("stop", timeout=20)
    trace("destroy")
    assert not list(runtime_folder.glob("sonde-control-*"))


@pytest.mark.parametrize("taken", [2**64 - 20000, 2**63 - 20000])
def test_counters_that_wrap_round_hold_nothing_up(tracee, runtime_folder, taken):
    begin(drainer=SIGSTOP)
    with next(runtime_folder.glob("sonde-*/counters")).open("r+b") as counters:
        counters.write(struct.pack("QQ", taken, taken))
    assert not end(fired_in(run(tracee, burst(MIB), timeout=20).stdout)).lost


def test_record_replaces_a_dead_drainer_that_its_command_waits_for(tracee, start):
    blocking = ["--subbuf-size=16k", "--num-subbuf=2", "--blocking-timeout=inf"]
    record = [SONDE, "trace", "record", "-o", "out", "-e", "app:*", *blocking]
    program = Paused(start, *record, tracee, "pause", burst(MIB))
    signal_drainer(SIGKILL)
    fired = program.finish()
    assert len(whole_steps()) == fired


def test_a_thread_that_has_waited_long_for_the_drainer_drops_nothing(tracee, start, small_runtime):
    shared = small_runtime(8 * MIB)
    program = Paused(start, tracee, "pause", burst(6 * MIB, 4))
    begin("--blocking-timeout=inf", drainer=SIGSTOP)
    room = shared.room()
    program.resume()
    wait_until(lambda: room - shared.room() > MIB)
    time.sleep(1.1)
    signal_drainer(SIGCONT)
    assert not end(program.finish()).lost
