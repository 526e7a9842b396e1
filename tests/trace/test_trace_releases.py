"""Programs that were built with release 1.0's tracepoint library, under today's Sonde."""

import os

import pytest
from harness import PROGRAMS, SAMPLES, run
from tracees import Paused, begin, end, fired_in, has_line, recorded
from traces import as_babeltrace_counts, events, record, trace

pytestmark = pytest.mark.usefixtures("runtime_folder")

BUSY = "fire=300,1,3 { fire=20,3000 exec fire=5 } fire=1".split()
BUSY_COUNT = 926


@pytest.fixture(scope="module")
def old(tmp_path_factory):
    """A folder with programs that are built with 1.0's headers and libraries."""
    folder = tmp_path_factory.mktemp("release")
    run("tar", "-xf", SAMPLES / "library-1.0.tar.zst", cwd=folder)

    def gcc(*arguments):
        run("gcc", "-D_GNU_SOURCE", "-Iinclude", "-Ilib", "-Isrc", *arguments, cwd=folder)

    gcc("-r", "-fPIC", "-fvisibility=hidden", *folder.glob("lib/*/*.c"), "-o", "library.o")
    run("objcopy", "--localize-hidden", folder / "library.o")
    linking = "-Wl,-soname,libsonde-trace.so.1,--version-script=lib/trace/exports.map"
    gcc("-shared", linking, "library.o", "-o", "library.so")
    gcc("-O2", "-c", PROGRAMS / "tracee.c")
    gcc("tracee.o", "library.so", "-o", "tracee-shared")
    gcc("tracee.o", "library.o", "-o", "tracee-static")
    kinds = PROGRAMS / "kinds.c", PROGRAMS / "kinds_probes.c"
    gcc("-Iinclude/sonde-lttng", "-I", PROGRAMS, *kinds, "library.so", "-o", "kinds-shared")
    return folder


@pytest.fixture
def upgraded(prefix, monkeypatch):
    """Today's shared library is the one that programs find."""
    monkeypatch.setenv("LD_LIBRARY_PATH", str(prefix / "lib"))


def test_the_shared_library_s_programs_are_listed_and_join_a_session(old, upgraded, start):
    program = Paused(start, old / "tracee-shared", "pause", *BUSY)
    listed = trace("list", "--userspace")
    assert f"PID: {program.process.pid} " in listed.stdout and "app:step" in listed.stdout
    assert "link it again" not in listed.stdout + listed.stderr
    begin()
    assert len(end(program.finish()).steps) == BUSY_COUNT


def test_the_shared_library_s_programs_record_every_kind_of_field(old, upgraded):
    def contents(folder):
        return [(event["name"], event["loglevel"], event["fields"]) for event in events(folder)]

    expected = contents(SAMPLES / "lttng-kinds")
    record("-e", ",".join({name for name, _, _ in expected}), old / "kinds-shared")
    assert contents("out") == expected


def test_the_shared_library_s_programs_keep_to_today_s_rules(old, upgraded):
    result = recorded(old / "tracee-shared", "{", "file-limit=0", "fire=10", "}", "fire=4")
    assert (len(result.steps), result.lost) == (4, 10)
    os.rename("out", "earlier")
    printed = record("-e", "app:*", old / "tracee-shared", "handler-forks=fork").stdout
    assert 0 <= as_babeltrace_counts()[0] - fired_in(printed) <= 30


@pytest.mark.parametrize("first", ["program", "session"])
def test_the_static_library_s_programs_run_unharmed_and_are_named(old, tracee, start, first):
    if first == "session":
        begin()
    program = Paused(start, old / "tracee-static", "pause", *BUSY)
    if first == "program":
        begin()
    listed = trace("list", "--userspace")
    assert has_line(listed.stdout + listed.stderr, program.process.pid, "link it again")
    assert program.finish() == BUSY_COUNT
    run(tracee, "fire=7")
    trace("destroy")
    assert as_babeltrace_counts() == (7, 0)


def test_the_static_library_s_programs_run_unharmed_under_record(old):
    done = record("-e", "app:*", old / "tracee-static", *BUSY, "handler-forks=fork")
    assert fired_in(done.stdout) > BUSY_COUNT and "wrote" not in done.stderr
