"""Counting and sampling on a simulated hybrid CPU, whose PMU events count nanoseconds."""

import os

import pytest
from harness import SONDE, fold, needs_root, run
from hybrid import on_hybrid_cpu

pytestmark = [needs_root, pytest.mark.alone]


@pytest.fixture
def count(compiled, build):
    """Each row's count and percent running, for 400 ms on a large core and 800 on a small one."""
    work = f"{build('crowd.c')} mappings 1"
    both = f"taskset -c 0 {work}; taskset -c 1 {work}; taskset -c 1 {work}"

    def count_once(events, **environment):
        stat = [SONDE, "stat", "-x,", "-e", events, "sh", "-c", both]
        told = run(*on_hybrid_cpu(compiled), *stat, env=os.environ | environment).stderr
        rows = [line.split(",") for line in told.splitlines()]
        return {row[2]: (row[0], float(row[4])) for row in rows}

    return count_once


def assert_is_split(rows, name="cycles/"):
    """Beside the kernel's own total, since a clock also counts what a hypervisor steals."""
    core, atom = (int(rows[f"{pmu}/{name}"][0]) / 1e6 for pmu in ("cpu_core", "cpu_atom"))
    assert core + atom == pytest.approx(float(rows["task-clock"][0]), rel=0.02)
    assert core / (core + atom) == pytest.approx(1 / 3, abs=0.08)


def test_each_kind_of_core_has_its_own_unscaled_row(count):
    rows = count("task-clock,cycles,r3c:u,mem-loads,slots,LLC-loads")
    for name in ("cycles/", "r3c/u", "mem-loads/"):
        assert_is_split(rows, name)
    assert "cpu_atom/slots/" not in rows and rows["cpu_atom/LLC-loads/"][0] == "<not supported>"
    for name in ("cpu_core/slots/", "cpu_core/LLC-loads/"):
        assert int(rows[name][0]) == pytest.approx(int(rows["cpu_core/cycles/"][0]), rel=0.01)


def test_only_multiplexing_is_scaled(count):
    rows = count("task-clock,cycles", HYBRID_MULTIPLEX="cpu_core")
    assert_is_split(rows)
    assert rows["cpu_core/cycles/"][1] == pytest.approx(50, abs=1)
    assert rows["cpu_atom/cycles/"][1] == pytest.approx(100, abs=1)


def test_groups_are_split_by_pmu(count):
    rows = count("{cycles,task-clock,instructions},{cpu_atom/branches/,cpu_core/branches/}")
    assert [name.rstrip("/") for name in rows][:5] == [
        "cpu_core/cycles",
        "cpu_core/instructions",
        "cpu_atom/cycles",
        "cpu_atom/instructions",
        "task-clock",
    ]
    for name in ("cycles/", "instructions/", "branches/"):
        assert_is_split(rows, name)
    assert rows["task-clock"][1] == 100


def test_the_list_names_the_pmus(compiled):
    listed = run(*on_hybrid_cpu(compiled), SONDE, "list").stdout
    labels = {line.split()[0]: line.partition("[")[2] for line in listed.splitlines()}
    assert labels["instructions"] == "Hardware event. Unit: cpu_core, cpu_atom]"
    assert labels["LLC-loads"] == "Hardware cache event. Unit: cpu_core]"
    assert "cpu_core/slots/" in labels


@pytest.mark.parametrize(
    "event, samples",
    [("cycles", [400, 800]), ("r3c", [400, 800]), ("cpu_atom/cycles/", [0, 800])]
    + [("slots", [400, 0]), ("LLC-loads", [400, 0])],
)
def test_sampling_covers_each_kind_of_core_that_has_the_event(compiled, build, event, samples):
    work = f"{build('crowd.c')} mappings 1"
    both = f"taskset -c 0 {work}; taskset -c 1 {work}; taskset -c 1 {work}"
    run(*on_hybrid_cpu(compiled), SONDE, "record", "-e", event, "sh", "-c", both)
    found = [fold("--cpu", cpu).count(";work_alone;") for cpu in (0, 1)]
    assert found == pytest.approx(samples, rel=0.15)
