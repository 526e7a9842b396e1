"""Runs the C unit tests, which the build puts beside the program."""

from pathlib import Path

import pytest
from harness import PROJECT, SONDE, run

NAMES = sorted(source.stem for source in PROJECT.glob("tests/*/test_*.c"))


@pytest.mark.parametrize("name", NAMES)
def test_unit(name):
    done = run(Path(SONDE).parent / "tests" / name, status=None)
    assert done.returncode == 0, done.stdout + done.stderr
