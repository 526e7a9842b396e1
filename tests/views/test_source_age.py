"""The warning for a source file that has changed since it was built or recorded."""

import os
import shutil
import time
from pathlib import Path

import pytest

from harness import PROGRAMS, SONDE, needs_root, run, sonde
from pages import Page
from terminal import Terminal

pytestmark = needs_root

NEWER = "/hot.c is newer than the "
SECOND = 10**9


def set_age(path, seconds, whole=False):
    modified = (int(time.time()) - seconds) * SECOND + (0 if whole else 1)
    os.utime(path, ns=(modified, modified))


def build_and_record(compiler="gcc"):
    """The source is an hour old, the binary half that, and the recording new."""
    Path("hot.c").write_text((PROGRAMS / "inlined.c").read_text().replace("1500000", "300000"))
    run(compiler, "-O2", "-gdwarf-5", "hot.c", "-o", "hot")
    set_age("hot.c", 3600)
    set_age("hot", 1800)
    sonde("record", "./hot")


def edit(age):
    Path("hot.c").write_text("/* One more line. */\n" + Path("hot.c").read_text())
    set_age("hot.c", age)


def warnings(*options, before=(), **keywords):
    lines = run(*before, SONDE, "annotate", "outer", *options, **keywords).stdout.splitlines()
    return [line for line in lines if line.startswith("# warning: ")]


def page_warnings(browser, *options):
    return Page(browser, *options, fragment="tab=source")["#source-warnings"].text


def test_a_source_newer_than_the_binary(browser):
    build_and_record()
    assert not warnings() and not page_warnings(browser)
    edit(age=900)
    (warning,) = warnings()
    assert NEWER + "binary" in warning and not warnings("--no-source")
    assert NEWER + "binary" in page_warnings(browser)
    assert not page_warnings(browser, "--no-source")
    terminal = Terminal("report")
    terminal.shows("outer")
    terminal.press("a").shows(NEWER + "binary")


def test_a_source_newer_than_the_recording(browser):
    build_and_record()
    edit(age=-60)
    set_age("hot", -120)
    assert NEWER + "recording" in warnings()[0]
    # Copying the recording gives its file a later time, but it knows its own date.
    set_age("sonde.data", -180)
    assert NEWER + "recording" in warnings()[0]
    os.remove("hot")
    assert NEWER + "recording" in page_warnings(browser)


def test_a_checksum_in_dwarf_clears_a_file_that_was_only_touched(browser):
    build_and_record("clang")
    set_age("hot.c", -60)
    assert not warnings() and not page_warnings(browser)
    edit(age=900)
    assert NEWER in warnings()[0] and NEWER in page_warnings(browser)


def test_a_binary_with_a_made_up_time_accuses_no_source():
    build_and_record()
    os.utime("hot", (1, 1))
    assert not warnings()


@pytest.mark.parametrize("is_packaged", [True, False])
def test_a_packages_file_is_not_compared_with_the_binary(is_packaged):
    os.mkdir("src")
    shutil.copy(PROGRAMS / "inlined.c", "src/hot.c")
    mounted = ["unshare", "-m", "sh", "-c", 'mount --bind src /usr/src && exec "$@"', "sh"]
    run(*mounted, "gcc", "-O2", "-g", "/usr/src/hot.c", "-o", "hot")
    set_age("hot", 1800)
    set_age("src/hot.c", 900, whole=is_packaged)
    sonde("record", "./hot")
    assert bool(warnings(before=mounted)) != is_packaged
