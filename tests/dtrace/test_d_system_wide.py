"""D on stock kernels in the QEMU guest, with the probes that watch a whole machine."""

import re
import shutil
from pathlib import Path

import pytest
from d_scripts import SCRIPTS, assert_prints_its_result
from harness import SONDE, fold, run_in_guest

pytestmark = pytest.mark.guest


@pytest.fixture(scope="module", params=["6.1", "6.12"])
def guest(request, compiled, tmp_path_factory):
    folder = tmp_path_factory.mktemp("guest")
    shutil.copy(compiled("caller.c"), folder / "caller")
    shutil.copy(SONDE, folder / "sonde")
    shutil.copytree(SCRIPTS, folder / "d")
    shutil.copy(Path(__file__).with_name("d_system_wide_cases.sh"), folder)
    run_in_guest(request.param, folder, "./d_system_wide_cases.sh")
    return folder


def printed(guest, name):
    told = (guest / f"{name}.told").read_text()
    assert told.endswith("status 0\n"), told
    return (guest / f"{name}.printed").read_text()


@pytest.mark.parametrize("script", sorted(SCRIPTS.rglob("*.d")), ids=lambda path: path.stem)
def test_a_script_prints_its_result(guest, script):
    assert_prints_its_result(script, printed(guest, script.stem))


def test_drops_in_a_timer_are_counted(guest):
    assert sum(map(int, re.findall(r"(\d+) dynamic", (guest / "drops.told").read_text()))) == 3


def test_kernel_variables(guest):
    assert printed(guest, "symbols") == "swapper/0 2 1\n"
    assert "as in extern int nr_cpu_ids" in (guest / "undeclared.told").read_text()


def test_a_profile_of_every_cpu(guest):
    text = printed(guest, "profile")
    assert [line.split()[0] for line in text.split("\n")[1:4]] in (list("010"), list("100")), text
    assert re.search(r"^ {14}vmlinux`do_idle\+0x", text, re.M)


def test_user_stacks_of_a_process_that_came_and_went(guest):
    stacks = fold("-", input=printed(guest, "stacks"))
    assert stacks.count(r"^caller;_start;.*;main;mark_all;mark;syscall;") == 3, stacks


def test_all_system_calls_take_one_program_and_leave_the_tracer_out(guest):
    names = {line.split()[-1] for line in printed(guest, "everything").splitlines()[1:] if line}
    assert "sleep" in names and "dtrace" not in names
    # The other is BEGIN's. None outlives kill -9.
    assert (guest / "programs.printed").read_text().split() == ["2", "0"]
