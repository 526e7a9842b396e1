"""Telling binaries apart on btrfs and overlayfs, whose inode numbers repeat, in the QEMU guest."""

import shutil
from pathlib import Path

import pytest
from harness import SONDE, fold, run_in_guest
from variants import LARGE, NO_ID, assert_all_are_named, variant

pytestmark = pytest.mark.guest


@pytest.fixture(scope="module", params=["6.1", "6.12"])
def guest(request, compiled, tmp_path_factory):
    folder = tmp_path_factory.mktemp("guest")
    for number in range(1, 13):
        flags = [LARGE, NO_ID] if (number - 1) % 4 >= 2 else [LARGE]
        shutil.copy(variant(compiled, number, *flags), folder / f"job{number}")
    shutil.copy(SONDE, folder / "sonde")
    shutil.copy(Path(__file__).with_name("filesystem_cases.sh"), folder)
    run_in_guest(request.param, folder, "./filesystem_cases.sh", options=["-f"])
    return folder


@pytest.mark.parametrize("how", ["launched", "late", "attached"])
def test_each_program_has_its_own_names(guest, how):
    """On btrfs, and on overlayfs with and without xino."""
    recording = guest / f"{how}.data"
    assert_all_are_named(12, recording)
    stacks = fold(recording).sampled
    assert stacks.count(r"^work_\d+;_start\b.*;main\b.*;run\b") > 0.9 * stacks.count(
        "^work_"
    ), stacks
