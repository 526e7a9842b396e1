"""Recordings that are truncated, corrupt or of a later format version."""

import random
import re
from pathlib import Path

import pytest
from harness import SAMPLES, Stacks, failure, fold, sonde

STORED = SAMPLES / "version-1.data"


def test_a_cut_file_keeps_its_whole_chunks():
    Path("cut").write_bytes(STORED.read_bytes()[:-700])
    done = sonde("fold", "-q", "cut")
    assert "cut is unfinished" in done.stderr and done.stderr.count("\n") == 1
    assert 0 < Stacks(done.stdout).total < fold(STORED).total


def test_damage_loses_one_chunk_and_keeps_those_after_it():
    data = bytearray(STORED.read_bytes())
    chunks = [found.start() for found in re.finditer(b"\xc5SCK", data)]
    data[chunks[2] + 40] ^= 1
    Path("damaged").write_bytes(data)
    done = sonde("fold", "-q", "damaged")
    assert "damaged in 1 place" in done.stderr and done.stderr.count("\n") == 1
    assert 0 < fold(STORED).total - Stacks(done.stdout).total < 1100
    assert fold("--time", "1.6,", "damaged").total == fold("--time", "1.6,", STORED).total > 0


def test_no_damage_crashes_a_reader():
    generator = random.Random(2)
    for _ in range(25):
        data = bytearray(STORED.read_bytes())
        start = generator.randrange(16, len(data))
        data[start : start + generator.randrange(600)] = generator.randbytes(generator.randrange(9))
        Path("damaged").write_bytes(data)
        for command in (["report", "-g"], ["fold"], ["flame"]):
            assert re.search("damaged in|unfinished", sonde(*command, "damaged").stderr)


@pytest.mark.parametrize(
    "contents, words",
    [
        (b"", "is empty"),
        (b"hello\n", "is not a Sonde recording"),
        (b"\x89SONDE\r\n\x01", "cut off"),
        (b"\x89SONDE\r\n\x09" + bytes(7), "install a newer Sonde"),
    ],
)
def test_files_that_are_no_recording(contents, words):
    Path("f").write_bytes(contents)
    assert words in failure("report", "f")
