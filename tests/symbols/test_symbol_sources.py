"""Symbolization from DWARF, debug files, debuginfod, perf maps and jitdump, and its warnings."""

import http.server
import os
import re
import shutil
import threading
from pathlib import Path

import pytest
from harness import (
    PROGRAMS,
    SONDE,
    assert_is_split,
    children_of,
    fold,
    needs_root,
    profile,
    record_in_two_parts,
    report_rows,
    run,
    sonde,
    wait_until,
)

pytestmark = needs_root


def marked_line(mark):
    lines = (PROGRAMS / "inlined.c").read_text().splitlines()
    return next(n for n, line in enumerate(lines, 1) if f"mark: {mark}" in line)


def build_id(program):
    return re.search(r"Build ID: (\w+)", run("readelf", "-n", program).stdout)[1]


def split_debug(program, debug):
    os.makedirs(os.path.dirname(debug) or ".", exist_ok=True)
    run("objcopy", "--only-keep-debug", program, debug)
    run("strip", program)


def assert_has_inlined_frames(stacks):
    assert stacks.share(";main;outer;middle;inner;") > 90, stacks


@pytest.mark.parametrize(
    "compiler, flags",
    [
        ("gcc", ["-g"]),
        ("gcc", ["-gdwarf-4"]),
        ("gcc", ["-g", "-gz"]),
        ("gcc", ["-g", "-flto"]),
        ("clang", ["-g"]),
        ("clang", ["-gdwarf-4", "-fuse-ld=lld"]),
    ],
)
def test_inlined_frames_and_lines(build, compiler, flags):
    sonde("record", build("inlined.c", *flags, compiler=compiler))
    os.remove("inlined")
    assert_has_inlined_frames(fold())
    assert fold("--no-inline").share(";main;outer;$") > 90
    marks = ("main", "outer", "middle", "inner")
    expected = "".join(f"{mark} (inlined.c:{marked_line(mark)});" for mark in marks)
    assert fold("--lines").share(re.escape(expected)) > 90
    assert report_rows("--sort", "srcline")[0][1] == f"inlined.c:{marked_line('inner')}"


def test_a_stripped_file_adds_up_by_function_and_says_what_it_lacks(build):
    program = build("split.c")
    alpha = int(re.search(r"(\w+) t alpha", run("nm", program).stdout)[1], 16)
    run("strip", program)
    told = sonde("record", program, 30).stderr
    top = report_rows()[0]
    assert top[3] == f"[.] split+{alpha:#x}"
    assert float(top[0][:-1]) == pytest.approx(50, abs=7)
    assert re.search(rf"/split lacks names in \d+% .*--symfs.*{build_id(program)}", told)


@pytest.mark.parametrize("flags", [["-g"], ["-g", "-Wl,--build-id=none"]])
@pytest.mark.parametrize("debug", ["inlined.debug", ".debug/inlined.debug"])
def test_debuglink(build, flags, debug):
    program = build("inlined.c", *flags)
    split_debug(program, debug)
    run("objcopy", f"--add-gnu-debuglink={debug}", program)
    sonde("record", program)
    os.remove(debug)
    assert_has_inlined_frames(fold())


@pytest.mark.parametrize("flags", [["-g"], ["-g", "-Wl,--build-id=none"]])
def test_another_builds_debug_file_is_refused(build, flags):
    program = build("inlined.c", *flags)
    split_debug(program, "inlined.debug")
    run("objcopy", "--add-gnu-debuglink=inlined.debug", program)
    build("split.c", *flags, name="inlined.debug")
    assert profile(program).share(r";inlined\+0x\w+;$") > 90


def test_a_debuglink_to_a_fifo_does_not_block(build):
    program = build("inlined.c", "-g")
    split_debug(program, "inlined.debug")
    run("objcopy", "--add-gnu-debuglink=inlined.debug", program)
    os.remove("inlined.debug")
    os.mkfifo("inlined.debug")
    assert profile(program).share(r";inlined\+0x\w+;$") > 90


def test_debug_data_shared_by_dwz(build, folder):
    build("inlined.c", "-g", name="twin")
    run("dwz", "-m", folder / "shared.debug", build("inlined.c", "-g"), "twin")
    assert ".gnu_debugaltlink" in run("readelf", "-SW", "inlined").stdout
    assert_has_inlined_frames(profile("./inlined"))


def test_libc6_dbg_is_found_by_build_id(build):
    assert profile(build("split.c"), 20).share(";msort_with_tmp;compare;") > 10


def test_mini_debug_info(build):
    program = build("split.c")
    split_debug(program, "mini")
    run("xz", "mini")
    run("objcopy", "--add-section", ".gnu_debugdata=mini.xz", program)
    assert_is_split(profile(program, 40))


@pytest.mark.parametrize("layout", ["by build id", "by path", "flat", "flat, no build id"])
def test_symfs_names_an_existing_recording(build, folder, layout):
    program = build("inlined.c", "-g", *(["-Wl,--build-id=none"] if "no build" in layout else []))
    if layout == "by build id":
        digits = build_id(program)
        split_debug(program, f"names/usr/lib/debug/.build-id/{digits[:2]}/{digits[2:]}.debug")
    else:
        place = f"names{folder}" if layout == "by path" else "names"
        os.makedirs(place)
        shutil.copy(program, place)
        run("strip", program)
    assert profile(program).count(";outer;") == 0
    assert_has_inlined_frames(fold("--symfs", "names"))
    os.remove(program)
    assert_has_inlined_frames(fold("--symfs", "names"))


def test_installing_libc6_dbg_afterwards_names_an_existing_recording(build):
    hide = 'mount -t tmpfs none /usr/lib/debug && exec "$@"'
    told = run(
        "unshare", "-m", "sh", "-c", hide, "sh", SONDE, "record", build("split.c"), 20
    ).stderr
    assert re.search("libc.so.6 lacks names .* install libc6-dbg", told)
    without = run("unshare", "-m", "sh", "-c", hide, "sh", SONDE, "fold").stdout
    assert re.search(r";libc\.so\.6\+0x\w+;compare;", without)
    assert fold().share(";msort_with_tmp;compare;") > 10


def test_a_rebuilt_program_does_not_misname_an_existing_recording(build):
    run("strip", build("inlined.c", "-Wl,--build-id=none"))
    sonde("record", "./inlined")
    build("split.c", "-Wl,--build-id=none", name="inlined")
    assert fold().share(r";inlined\+0x\w+;$") > 90


@pytest.fixture
def debuginfod(folder):
    """Serves the folder 'served', and yields the environment for using it."""

    class Handler(http.server.SimpleHTTPRequestHandler):
        def __init__(self, *arguments):
            super().__init__(*arguments, directory=folder / "served")

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever).start()
        url = f"http://127.0.0.1:{server.server_port}"
        cache = str(folder / "cache")
        yield dict(os.environ, DEBUGINFOD_URLS=url, DEBUGINFOD_CACHE_PATH=cache, no_proxy="*")
        server.shutdown()


@pytest.mark.parametrize("when", ["recording", "reading"])
def test_debuginfod(build, debuginfod, when):
    program = build("inlined.c", "-g")
    split_debug(program, f"served/buildid/{build_id(program)}/debuginfo")
    sonde("record", program, env=debuginfod if when == "recording" else None)
    assert_has_inlined_frames(fold(env=debuginfod if when == "reading" else None))


@pytest.mark.parametrize("fate", ["deleted", "replaced"])
def test_a_binary_that_is_gone_before_recording_starts(build, start, fate):
    target = start(build("split.c"), 10000)
    os.remove("split")
    if fate == "replaced":
        build("inlined.c", name="split")
    sonde("record", "-p", target.pid, "--duration", 0.6)
    assert_is_split(fold())


def test_a_binary_overwritten_between_two_runs(build, start_recorder):
    build("split.c")
    build("inlined.c", "-g")
    first, second = "cp split job; ./job 20", "cat inlined >job; ./job"
    record_in_two_parts(start_recorder, first, ";alpha", second)
    stacks = fold()
    assert stacks.count("^job;.*;main;alpha;") > 50
    assert stacks.count("^job;.*;main;outer;middle;inner;") > 50


CONTAINER = """
mkdir root && mount -t tmpfs none root && mkdir root/app root/tmp root/old
mv "$1" root/app/ && cd root && pivot_root . old && exec /app/"$@"
"""


def in_container(*command):
    return ["unshare", "-mpf", "--kill-child", "sh", "-c", CONTAINER, "sh", *command]


def test_a_program_launched_in_a_container(build):
    sonde("record", "--", *in_container(build("split.c", "-static"), 40))
    # Without the container's setup, whose cost differs between machines.
    assert_is_split(fold("--comms", "split"))


def test_attaching_to_a_container(build, start):
    outer = start(*in_container(build("split.c", "-static"), 10000))
    wait_until(lambda: children_of(outer.pid))
    (pid,) = children_of(outer.pid)
    wait_until(lambda: Path(f"/proc/{pid}/comm").read_text() == "split\n")
    sonde("record", "-p", pid, "--duration", 0.6)
    assert_is_split(fold())


def test_a_perf_map_inside_a_container(build):
    sonde("record", "--", *in_container(build("jit.c", "-static"), "early", "contained"))
    stacks = fold("--comms", "contained")
    assert stacks.share(";main;enter;contained;") > 90, stacks


def record_jit(build, *arguments):
    done = sonde("record", build("jit.c"), *arguments)
    Path(f"/tmp/perf-{int(done.stdout)}.map").unlink(missing_ok=True)
    return done.stderr


def test_a_perf_map_follows_reused_addresses(build):
    record_jit(build, "early", "before", "after")
    stacks = fold()
    assert stacks.share("^before;_start;.*;main;enter;before;") == pytest.approx(50, abs=6), stacks
    assert stacks.share("^after;_start;.*;main;enter;after;") == pytest.approx(50, abs=6), stacks


def test_a_perf_map_written_at_exit(build):
    record_jit(build, "late", "at_exit")
    assert fold().share(";enter;at_exit;") > 90


def test_generated_code_without_a_map(build):
    assert re.search(r"/tmp/perf-\d+\.map does not exist", record_jit(build, "never", "x"))
    assert fold().share(r";main;enter;\[JIT\];") > 90


@pytest.mark.parametrize(
    "plant, complaint",
    [
        ("touch $map; chown 12345 $map", "belongs to neither"),
        ("touch real; ln -s $PWD/real $map", "is not a regular file"),
    ],
)
def test_a_planted_perf_map_is_refused(build, plant, complaint):
    script = f"map=/tmp/perf-$$.map; {plant}; exec {build('jit.c')} never x"
    done = sonde("record", "sh", "-c", script)
    os.remove(f"/tmp/perf-{int(done.stdout)}.map")
    assert complaint in done.stderr


@pytest.mark.parametrize("mode", ["dump", "buffered"])
def test_jitdump_names_each_sample_as_of_its_time(build, mode):
    stacks = profile(build("jit.c"), mode, "first", "second", "third")
    for name in ("first", "second", "third"):
        assert stacks.count(f"^{name};.*;enter;{name};") > 100, stacks
        assert not stacks.count(f"^(?!{name};).*;enter;{name};")


def test_a_jitdump_that_is_held_back_is_named_as_the_cause(build):
    told = sonde("record", "--duration", 0.3, build("jit.c"), "buffered", "+ever").stderr
    assert "the jitdump does not list that code" in told


@pytest.mark.parametrize(
    "command", [["node", "work.js"], ["./work.js"], ["node", "--perf-prof", "work.js"]]
)
def test_node(folder, command):
    (folder / "work.js").write_text(
        "#!/usr/bin/env node\n"
        "function fib(n) { return n < 2 ? n : fib(n - 1) + fib(n - 2); }\n"
        "for (const start = process.cpuUsage(); process.cpuUsage(start).user < 7e5; ) fib(25);\n"
        "console.log(process.pid + ' ' + process.argv.slice(2).join());\n"
    )
    (folder / "work.js").chmod(0o755)
    pid, argument = sonde("record", *command, "--log-level").stdout.split()
    stacks = fold()
    assert stacks.share(r";_start;.*node::Start.*[*~^]fib \S*work\.js:2") > 50, stacks
    assert stacks.whole >= 98 and argument == "--log-level"
    if "--perf-prof" not in command:
        os.remove(f"/tmp/perf-{pid}.map")
        assert sorted(os.listdir()) == ["sonde.data", "work.js"]


def test_bpf_programs(build):
    stacks = profile(build("busy_bpf.c"))
    assert stacks.share(r";bpf_prog_\w+_busy_filter;") > 50, stacks


def test_a_binary_overwritten_at_once_lends_no_names_to_another(build, start_recorder):
    build("shapes.c", name="one")
    build("split.c", name="two")
    # Only the first round leaves time for sure to read the names.
    script = "for i in $(seq 15); do cp two a; ./a 1; cp one a; ./a brief; done; cp two a; ./a 1"
    record_in_two_parts(start_recorder, "cp one a; ./a brief", ";hot", script, "-F", 4999)
    rows = run(SONDE, "script", "-F", "tid,ip,sym").stdout.split("\n\n")
    names = {}
    for row in filter(None, rows):
        names.setdefault(row.split()[0], set()).update(row.split())
    assert all(any(name in seen for seen in names.values()) for name in ("hot", "alpha"))
    assert not any(seen & {"hot", "brief"} and seen & {"alpha", "beta"} for seen in names.values())


def test_a_link_to_shared_debug_data_is_never_opened_unchecked(build, folder):
    os.mkfifo("trap")
    Path("link").write_bytes(bytes(folder / "trap") + bytes(1) + b"x" * 20)
    build("inlined.c", "-g", name="twin")
    run("dwz", "-m", "shared.debug", build("inlined.c", "-g"), "twin")
    run("objcopy", "-R", ".gnu_debugaltlink", "--add-section", ".zgnu_debugaltlink=link", "inlined")
    assert profile("./inlined").share(";outer;") > 90
