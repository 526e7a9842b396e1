"""Frame roles: which function is blamed for a wait or a sample, and which threads are idle."""

import struct
import subprocess
from pathlib import Path

import pytest
from harness import PROGRAMS, SAMPLES, go, needs_root, report_rows, run, sonde
from pages import Page
from recordings import END, PERIOD, ROLES, Recording, block, unsigned

NAPPERS = PROGRAMS / "nappers"
RUNTIME, USER = 3, 5
AWAITS_WORK = 1
MODULE_SYMBOLS, SCRIPT, INTERNAL = 9, 4, 2


def callers(*arguments):
    return {row[-1] for row in report_rows("--sort", "caller", "-g", "none", *arguments)}


def prepare_napper(language, build, start):
    """The target to record, and the function that waits."""
    if language == "C":
        return [build("nappers/napper.c", "-static")], "nap"
    if language == "C++":
        return [build("nappers/napper.cpp", "-g", compiler="g++")], "nap()"
    if language == "Rust":
        return [build("nappers/napper.rs", "-g", compiler="rustc")], "napper::nap"
    if language == "Go":
        go("build", "-o", "napper", NAPPERS / "napper.go")
        return ["./napper"], "main.nap"
    if language == "Python":
        return ["/usr/bin/python3", NAPPERS / "napper.py"], "nap (napper.py)"
    run("javac", "-d", ".", NAPPERS / "Napper.java")
    # Its frames are read from its memory, so it must outlive the recording.
    jvm = start("java", "-cp", ".", "Napper", stdout=subprocess.PIPE)
    assert jvm.stdout.readline() == b"ready\n"
    return ["-p", jvm.pid, "--", "sleep", 0.3], "Napper.nap"


@needs_root
@pytest.mark.parametrize("language", ["C", "C++", "Rust", "Go", "Python", "Java"])
def test_the_page_and_the_report_blame_the_same_caller(language, build, start, browser):
    target, nap = prepare_napper(language, build, start)
    sonde("record", "--off-cpu", *target)
    asleep = "--off-cpu", "--state", "S", "-S", nap
    page = Page(browser, *asleep, fragment="tab=waits")
    on_page = {row[-1] for row in page.rows("#waits")}
    assert (on_page, callers(*asleep)) == ({nap}, {nap})


class WithRoles(Recording):
    """One wait in main;nap, with a row of the block of roles for nap."""

    def __init__(self, origin, awaits=0):
        super().__init__(("waits", "made up"))
        self.sleep(0, ("napper", 1, 1), 1000 * PERIOD)
        self.role = unsigned(1, self.string("nap"), 0, 0, origin, awaits)

    def blocks(self):
        yield from (each for each in super().blocks() if each[0] != END)
        yield block(ROLES, self.role) + block(END, b"")


@pytest.mark.parametrize("origin, blamed", [(USER, "nap"), (RUNTIME, "main"), (99, "nap")])
def test_a_stored_role_counts_unless_it_is_a_later_version_s(origin, blamed):
    assert callers("--off-cpu", WithRoles(origin).write()) == {blamed}


@pytest.mark.parametrize("awaits, is_hidden", [(0, False), (AWAITS_WORK, True)])
def test_a_stored_role_tells_an_idle_thread(awaits, is_hidden):
    path = WithRoles(USER, awaits).write()
    assert ("nap" in sonde("fold", "--off-cpu", "--hide-idle", path).stdout) != is_hidden


def test_the_roles_of_a_stored_sample_are_read():
    """It is `WithRoles(RUNTIME, AWAITS_WORK)`. By its name alone, nap would be the user's."""
    stored = SAMPLES / "version-1-roles.data"
    assert callers("--off-cpu", stored) == {"main"}
    assert "nap" in sonde("fold", "--off-cpu", stored).stdout
    assert "nap" not in sonde("fold", "--off-cpu", "--hide-idle", stored).stdout


def test_a_stored_role_cannot_hide_a_script_s_own_frame():
    """A stack would be left with no frame at all."""
    made = Recording(("waits", "made up"))
    made.module_kind = SCRIPT
    made.sleep(0, ("napper", 1, 1), 1000 * PERIOD)
    roles = (unsigned(1, made.string(name), 0, INTERNAL, USER, 0) for name in ("main", "nap"))
    made.trace += [block(MODULE_SYMBOLS, unsigned(1, 0, 0, 1)), block(ROLES, b"".join(roles))]
    folded = sonde("fold", "--off-cpu", "--hide-idle", made.write()).stdout
    assert folded.startswith("napper;main (up);nap (up);")


def blocks_of(path):
    """The type and contents of each block."""
    stored, plain = Path(path).read_bytes()[16:], b""
    while stored:
        (size,) = struct.unpack_from("<I", stored, 8)
        plain += run("zstd", "-d", input=stored[24 : 24 + size], text=False).stdout
        stored = stored[24 + size :]
    stream = iter(plain)
    while kind := take_number(stream):
        yield kind, bytes(next(stream) for _ in range(take_number(stream)))


def take_number(stream):
    number = 0
    for place, byte in enumerate(stream):
        number |= (byte & 127) << 7 * place
        if byte < 128:
            return number
    return None


@needs_root
def test_a_recording_stores_the_roles_of_its_frames(build):
    sonde("record", "--off-cpu", build("nappers/napper.c", "-static"))
    stream = iter(b"".join(data for kind, data in blocks_of("sonde.data") if kind == ROLES))
    origins = list(iter(lambda: take_number(stream), None))[4::6]
    assert {RUNTIME, USER} <= set(origins)


@pytest.mark.parametrize(
    "frames, blamed",
    [
        ("memcpy (/lib/libc.so.6);parse (/bin/app);main (/bin/app)", "parse"),
        ("memcpy (/lib/libc.so.6);PyList_New (/lib/libpython3.11.so.1.0);main (/bin/app)", "main"),
        ("runtime.mallocgc (/bin/app);main.handle (/bin/app)", "main.handle"),
        ("<std::fs::File as std::io::Read>::read (/bin/app);app::load (/bin/app)", "app::load"),
        ("java.lang.String.trim (/tmp/perf-1.map);App.run (/tmp/perf-1.map)", "App.run"),
        (
            "JVM_Sleep (/jdk/libjvm.so);java.lang.Thread.run (/tmp/perf-1.map)",
            "java.lang.Thread.run",
        ),
        (
            "uv_fs_read (/bin/node);JS:~read node:fs:1:2 (/tmp/perf-1.map);"
            "Builtin:ArrayMap (/tmp/perf-1.map);JS:*load /app.js:3:4 (/tmp/perf-1.map)",
            "JS:*load /app.js:3:4",
        ),
        ("epoll_pwait (/lib/libc.so.6);uv__io_poll (/bin/node)", "uv__io_poll"),
        ("__schedule ([kernel.kallsyms]);pipe_read ([kernel.kallsyms])", "pipe_read"),
    ],
)
def test_another_tool_s_frames_get_roles(frames, blamed):
    lines = [f"\t1000 {frame}\n" for frame in frames.split(";")]
    Path("perf.txt").write_text("app 1 1.000000: 1 cpu-clock:\n" + "".join(lines) + "\n")
    assert callers("perf.txt") == {blamed}
