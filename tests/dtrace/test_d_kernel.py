"""The fbt, sdt, proc, sched and io providers and the examples, on stock kernels in the guest."""

import re
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from d_scripts import flow_of
from harness import EXAMPLES, SONDE, run_in_guest

pytestmark = pytest.mark.guest

KERNELS = ["6.1", "6.12"]


@pytest.fixture(scope="module")
def guests(compiled, tmp_path_factory):
    """Each takes one thread, and no verdict here depends on speed, so they run side by side."""
    folders = {kernel: tmp_path_factory.mktemp("guest") for kernel in KERNELS}
    for folder in folders.values():
        shutil.copy(compiled("caller.c"), folder / "caller")
        shutil.copy(compiled("tail_calls.cpp", compiler="g++"), folder / "tail_calls")
        shutil.copy(SONDE, folder / "sonde")
        shutil.copytree(EXAMPLES / "d", folder / "d")
        shutil.copy(Path(__file__).with_name("d_kernel_cases.sh"), folder)
    with ThreadPoolExecutor() as pool:
        runs = [
            pool.submit(run_in_guest, kernel, folder, "./d_kernel_cases.sh", options=["-1"])
            for kernel, folder in folders.items()
        ]
    for run in runs:
        run.result()
    return folders


@pytest.fixture(params=KERNELS)
def guest(request, guests):
    return guests[request.param]


def printed(guest, name):
    told = (guest / f"{name}.told").read_text()
    assert told.endswith("status 0\n"), told
    return (guest / f"{name}.printed").read_text()


@pytest.mark.parametrize(
    "example, expected",
    [
        ("opens", r"\d caller +-1 +2 /nowhere$"),
        ("processes", r"(\d+) starts  ./caller marks 3\n *\1 ends    caller after \d+ ms"),
        ("processes", r"dies    sh after"),
        ("call-counts", r"^caller +lseek +3$"),
        ("call-times", r"^  wait4 +microseconds"),
        ("call-errors", r"^caller +lseek +errno 9 +3$"),
        ("signals", r"^sh \((\d+)\) sends signal 15 to sh \(\1\)"),
        ("disk-sizes", r"vda +bytes read *\n.*\n.*\n +65536 \|@{40} 5\b"),
        ("disk-times", r"vda +microseconds"),
        ("run-queue", r"^  sh +microseconds"),
    ],
)
def test_an_example(guest, example, expected):
    text = printed(guest, example)
    assert re.search(expected, text, re.M), text


def test_typed_arguments_and_results_of_a_few_functions(guest):
    words = printed(guest, "few").split()
    totals = dict(zip(words[::2], map(int, words[1::2])))
    assert totals == {"in": 3, "descriptors": 3 * 777, "out": 3 * -9}


def test_each_of_many_functions_has_its_own_name(guest):
    assert printed(guest, "several").split() == [
        *("__x64_sys_lseek", "return", str(3 * -9)),
        *("__x64_sys_lseek", "entry", "3"),
    ]


def test_the_caller_at_one_of_many_returns(guest):
    assert printed(guest, "callers").split()[0].endswith("`ksys_read")


def test_a_tracepoint_s_fields(guest):
    assert printed(guest, "fields").strip() == "caller 1"


def test_spin_locks_are_refused(guest):
    assert "could hang or recurse" in (guest / "locks.told").read_text()


def test_a_system_call_s_flow(guest):
    flow = flow_of(printed(guest, "flow"))
    assert flow[-1] == (0, "<=", "mmap")
    calls, paths = [], set()
    for depth, arrow, name in flow[:-1]:
        if arrow == "<-":
            assert calls.pop() == name
        assert depth == len(calls)
        if arrow == "->":
            calls.append(name)
            paths.add(" ".join(calls))
    assert not calls
    assert any(
        path.endswith("__x64_sys_mmap ksys_mmap_pgoff vm_mmap_pgoff do_mmap") for path in paths
    )


def test_nothing_outlives_kill_9(guest):
    before, during, after = (
        (guest / f"{name}.printed").read_text() for name in ("before", "during", "after")
    )
    assert after == before != during


@pytest.mark.parametrize("probes", ["few", "many"])
def test_a_kernel_function_returns_when_its_tail_call_does(guest, probes):
    assert printed(guest, f"tail-{probes}").split() == ["ksys_read", "__x64_sys_read"]


def test_a_process_s_function_returns_when_its_tail_call_does(guest):
    assert printed(guest, "user-tail").strip() == "t_direct=7 t_chain=7 t_direct=4 t_pointer=4"
