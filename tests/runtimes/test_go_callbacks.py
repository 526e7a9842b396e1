"""Stacks that pass from Go to C and back. GO names another toolchain than Debian's."""

import re

import pytest

from harness import PROGRAMS, as_ordinary_user, fold, go, needs_root, profile, sonde

pytestmark = needs_root

FROM_GO = r"main\._Cfunc_c_enter;runtime\.cgocall;runtime\.asmcgocall;"
CALL_BACK = (
    r"c_enter;c_call_back;callback;crosscall2;runtime\.cgocallback;(runtime\.cgocallbackg[^;]*;)+"
    r"_cgoexp_\w+;main\.callback;"
)
MAIN = r"^callbacks;runtime\.goexit;runtime\.main;main\.main;"
THREAD = r"^callbacks;clone3?;start_thread;c_thread;"
CALLERS = [
    rf"{MAIN}main\.once;{FROM_GO}{CALL_BACK}",
    rf"{MAIN}main\.nested;({FROM_GO}{CALL_BACK}){{40}}",
    rf"{THREAD}{CALL_BACK}",
    rf"{THREAD}{CALL_BACK}{FROM_GO}{CALL_BACK}",
]


@pytest.fixture
def program(folder):
    go("build", "-o", folder / "callbacks", cwd=PROGRAMS / "go_callbacks", cgo=True)
    return "./callbacks"


def test_samples_and_waits_have_all_their_callers(program):
    sonde("record", "--off-cpu", program)
    samples, waits = fold(), fold("--off-cpu")
    for callers in CALLERS:
        assert samples.count(callers + r"main\.spin;") > 15, samples
        assert samples.count(callers + r"main\._Cfunc_c_spin;.*asmcgocall;c_spin;") > 15, samples
        assert waits.count(callers + r"main\.nap;") > 10000, waits


def test_no_instruction_of_a_callback_gives_a_whole_stack_with_a_gap(program):
    stacks = profile(program, "brief", options=["-F", 10000])
    inside = stacks.count(";crosscall2;")
    assert inside > 300 and stacks.whole > 95, stacks
    for stack in stacks.counts:
        # From Go 1.21 on, the end of a thread calls back too, to give up what Go lent it.
        if "runtime.cgocallback" in stack and not re.search(r";\[cut\];|deallocate_tsd", stack):
            assert re.match(rf"{MAIN}main\.(once|nested);{FROM_GO}c_enter;|{THREAD}c_enter;", stack)
            entries = stack.count(";c_enter;c_call_back;callback;crosscall2;runtime.cgocallback")
            assert entries == (stack + ";").count(";runtime.cgocallback;"), stack


def test_a_callback_is_cut_where_the_system_stack_is_not_at_hand(program):
    as_ordinary_user("record", program)
    stacks = fold()
    assert stacks.count(r";\[cut\];.*main\.spin;") == stacks.count(r";main\.spin;") > 50, stacks
    stacks = profile(program, options=["--call-graph", "fp"])
    assert stacks.count(r";\[cut\];.*main\.spin;") == stacks.count(r";main\.spin;") > 50, stacks
