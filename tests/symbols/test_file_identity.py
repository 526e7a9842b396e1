"""Symbolizing binaries that are overwritten, deleted, in a container, or on a hung FUSE mount."""

import os
import random
import re
import shutil
import signal
import struct
import subprocess
import time
from pathlib import Path

import pytest
from harness import (
    AS_NOBODY,
    SONDE,
    await_recorded,
    fold,
    needs_root,
    profile,
    record_in_two_parts,
    report_rows,
    run,
    sonde,
    wait_until,
)
from variants import LARGE, NO_ID, PLUGIN, assert_all_are_named, judge_names, variant

pytestmark = needs_root


def write_script(lines):
    Path("script").write_text("\n".join(lines) + "\n")


def record_late(start_recorder, command, *options):
    """Sonde is stopped before a shell command starts, and goes on only after it has ended."""
    script = f"until [ -e go ]; do sleep 0.02; done; {command}; touch done"
    recorder = start_recorder(*options, "sh", "-c", script)
    recorder.send_signal(signal.SIGSTOP)
    Path("go").touch()
    wait_until(Path("done").exists)
    recorder.send_signal(signal.SIGCONT)
    told = recorder.communicate()[1]
    assert recorder.returncode == 0, told
    return told


@pytest.mark.parametrize("flags", [[], [NO_ID]])
@pytest.mark.parametrize("verb", ["overwrite", "disguise"])
@pytest.mark.parametrize("kind", ["program", "plugin"])
def test_an_overwritten_file_lends_no_names(compiled, build, start_recorder, flags, verb, kind):
    use = "start ./job 80000\nwait - -" if kind == "program" else "load ./job 80000"
    flags = [*flags, *(PLUGIN if kind == "plugin" else [])]
    write_script(f"{verb} {variant(compiled, n, *flags)} job\n{use}" for n in (1, 2))
    told = record_late(start_recorder, f"{build('churn.c')} script")
    named, taken = judge_names()
    assert named["work_1"] == 0 and taken["work_1"] > 30
    assert named["work_2"] > 0.5 * taken["work_2"]
    assert re.search("/job lacks names in .* deleted or replaced", told)
    assert "stacks cut at code whose file could not be read" in told


def test_a_file_that_is_empty_when_sonde_first_looks(compiled, build, start_recorder):
    """That is how a binary looks while it is being overwritten."""
    first, second = (variant(compiled, n, NO_ID, *PLUGIN) for n in (1, 2))
    write_script([f"overwrite {first} job\nload ./job 80000"])
    Path("later").write_text(f"overwrite {second} job\nload ./job 150000\n")
    churn = build("churn.c")
    script = f"kill -STOP $PPID; {churn} script; : >job; kill -CONT $PPID"
    record_in_two_parts(start_recorder, script, "work_1;", f"{churn} later")
    named, taken = judge_names()
    assert named["work_1"] == 0 < taken["work_1"] and named["work_2"] > 0.5 * taken["work_2"]
    assert not fold().count(r"\[JIT\]")


def test_d_gets_no_names_from_an_overwritten_file(compiled):
    first, second = (variant(compiled, n, NO_ID) for n in (1, 2))
    Path("twice").write_text(
        f"kill -STOP $PPID; for v in {first} {second}; do cp $v job; ./job 80000; done;"
        "kill -CONT $PPID"
    )
    script = """profile-999 /progenyof($target) && arg1/ { @[execname, ufunc(arg1)] = count(); }
        END { printa("%s %A\\n", @); }"""
    printed = sonde("dtrace", "-qn", script, "-c", "sh twice").stdout
    assert "work_2 job`work_2" in printed and "work_1 job`work" not in printed
    assert "work_1 " in printed


@pytest.mark.parametrize("flags", [[], ['-DSECTION=".far"', "-Wl,--section-start=.far=0x900000"]])
def test_a_build_that_was_missed_is_named_from_a_copy(compiled, start_recorder, flags):
    os.mkdir("kept")
    shutil.copy(variant(compiled, 1, "-fno-omit-frame-pointer", *flags), "kept/job")
    told = record_late(start_recorder, "cp kept/job job; ./job 80000; rm job")
    assert judge_names()[0]["work_1"] == 0 and "give a copy of that build with --symfs" in told
    assert_all_are_named(1, "--symfs", "kept")
    assert fold("--symfs", "kept").count(";main;run;work_1;") > 30


@pytest.mark.parametrize("has_debug_file", [False, True])
def test_builds_that_differ_only_in_their_dwarf(compiled, has_debug_file):
    for name in ("one", "two"):
        job = shutil.copy(variant(compiled, 1, NO_ID, f"-DINLINED=inlined_{name}"), "job")
        if has_debug_file:
            run("objcopy", "--only-keep-debug", job, f"{name}.debug")
            run("objcopy", "--strip-all", f"--add-gnu-debuglink={name}.debug", job)
        os.rename(job, name)
    stacks = profile("sh", "-c", "for v in one two; do cp $v job; ./job 80000 late; done")
    assert stacks.count(";inlined_one") > 30 and stacks.count(";inlined_two") > 30, stacks


def test_a_build_with_the_same_code_and_other_names_is_refused(compiled):
    shutil.copy(variant(compiled, 1, NO_ID), "job")
    run("strip", "--strip-debug", "job")
    sonde("record", "./job", 80000)
    shutil.copy(variant(compiled, 2, NO_ID), "job")
    assert_all_are_named(1)
    assert "is not the file that was recorded" in sonde("annotate", "work_1", status=1).stderr
    shutil.copy(variant(compiled, 1, NO_ID), "job")
    assert fold("--lines").share(r";work_1 \(variant.c:\d+\)") > 70


def test_builds_that_differ_only_in_their_names_are_two_binaries(compiled):
    for number in (1, 2):
        os.mkdir(str(number))
        shutil.copy(variant(compiled, number, NO_ID), f"{number}/job")
    sonde("record", "sh", "-c", "1/job 50000; 2/job 50000")
    rows = {row[-1]: row[1] for row in report_rows("--sort", "dso,symbol")}
    assert (rows["[.] work_1"], rows["[.] work_2"]) == ("1/job", "2/job")


def churn_script(compiled, chance):
    """Few paths, and builds that differ in little but their names."""
    kinds = [(), (NO_ID,), (LARGE,), (LARGE, NO_ID)]
    numbers = range(2 * len(kinds))
    programs = [variant(compiled, n, *kinds[n // 2]) for n in numbers]
    plugins = [variant(compiled, n, *kinds[n // 2], *PLUGIN) for n in numbers]
    os.makedirs("objects", exist_ok=True)
    objects = [shutil.copy(variant(compiled, n, "-c"), f"objects/{n}.o") for n in (0, 1)]
    for _ in range(250):
        is_plugin = chance.random() < 0.5
        path = f"./{'plugin' if is_plugin else 'job'}{chance.randrange(2)}"
        source = chance.choice(plugins if is_plugin else programs)
        if not is_plugin and chance.random() < 0.05:
            yield f"link {chance.choice(objects)} {path}"
        elif chance.random() < 0.25:
            yield f"overwrite {source} new\nrename new {path}"
        else:
            yield f"{chance.choice(['overwrite', 'disguise'])} {source} {path}"
        yield f"{'load' if is_plugin else 'start'} {path} {chance.choice([300, 2000, 20000])}"
        if chance.random() < 0.3:
            yield chance.choice([f"remove {path} -", f"rename {path} old", f"chmod {path} -"])
        if not is_plugin:
            yield "wait - -"


@pytest.mark.parametrize("bpf", [True, False])
def test_churn(compiled, build, start_recorder, bpf):
    chance = random.Random(int(os.environ.get("SEED", 0)) * 2 + bpf)
    write_script(churn_script(compiled, chance))
    before = [] if bpf else [build("without_bpf.c")]
    recorder = start_recorder("-F", 2999, build("churn.c"), "script", before=before)
    while recorder.poll() is None:
        recorder.send_signal(signal.SIGSTOP)
        time.sleep(chance.choice([0.001, 0.01, 0.1]) * chance.random())
        recorder.send_signal(signal.SIGCONT)
        time.sleep(chance.choice([0.001, 0.01, 0.1]) * chance.random())
    assert recorder.returncode == 0, recorder.stderr.read()
    named, taken = judge_names()
    assert len(named) == 8 and named.total() > 0.15 * taken.total() > 100, (named, taken)


def test_lost_records_leave_no_wrong_names(compiled, build, start_recorder):
    """The flood fills the ring, so Sonde never hears of the second plugin's mapping."""
    first, second = (variant(compiled, n, *PLUGIN) for n in (1, 2))
    write_script([f"load {first} 0"] * 6000 + [f"load {second} 100000"])
    told = record_late(start_recorder, f"taskset -c 0 {build('churn.c')} script")
    assert "process records lost" in told
    assert judge_names()[1]["work_2"] > 30


def test_lost_records_spare_what_a_program_started_with(build, start_recorder):
    told = record_late(start_recorder, f"taskset -c 0 {build('crowd.c')} mappings 50000")
    assert "process records lost" in told
    stacks = fold("--comms", "crowd").sampled
    assert stacks.count(";_start;.*;mappings;work_alone;") > 300, stacks


def spoil_dwarf(program):
    """Leaves a file that has the same build id and layout, and no DWARF that can be unpacked."""
    place = re.search(r"\.debug_info +\w+ +\w+ (\w+)", run("readelf", "-SW", program).stdout)[1]
    with open(program, "r+b") as file:
        file.seek(int(place, 16) + struct.calcsize("IIQQ"))
        file.write(bytes(16))


@pytest.mark.parametrize("has_debug_file", [False, True])
def test_dwarf_is_kept_between_containers_without_their_mounts(compiled, has_debug_file):
    os.mkdir("first")
    os.mkdir("m")
    with_dwarf = shutil.copy(variant(compiled, 1, "-gz", LARGE), "first/job")
    if has_debug_file:
        with_dwarf += ".debug"
        run("objcopy", "--only-keep-debug", "--compress-debug-sections", "first/job", with_dwarf)
        run("objcopy", "--strip-all", f"--add-gnu-debuglink={with_dwarf}", "first/job")
    shutil.copytree("first", "second")
    spoil_dwarf(with_dwarf.replace("first", "second"))
    # A Sonde that lags behind the first container would rightly read the second one's copy.
    script = """run() {
        mount -t tmpfs m m && cp $1/* m || exit
        m/job 1000000000 $2 &
        until ls -l /proc/$PPID/fd 2>/dev/null | grep -q /m/job$; do sleep 0.02; done
        m/job 60000 $2
        kill $!
        until umount m 2>/dev/null; do sleep 0.02; done
    }
    run first; run second late"""
    told = sonde("record", "--duration", 30, "unshare", "-m", "sh", "-c", script).stderr
    assert_all_are_named(1)
    assert fold().count(";main;late;inlined_late;") > 20, told


@pytest.fixture
def fuse(start, folder):
    """The folder 'real' as the FUSE mount 'm', for commands that follow the daemon's `prefix`."""
    os.mkdir("real")
    os.mkdir("m")
    daemon = start("unshare", "-m", "bindfs", "-f", "real", "m")
    wait_until(lambda: f"{folder}/m fuse" in Path(f"/proc/{daemon.pid}/mounts").read_text())
    daemon.prefix = ["nsenter", "-m", "-t", daemon.pid, f"--wdns={folder}"]
    yield daemon
    daemon.kill()


def start_working(start, *command):
    target = start(*command, 10**9)
    wait_until(lambda: Path(f"/proc/{target.pid}/comm").read_text().startswith("work_"))
    return target


@pytest.mark.parametrize("flags", [[], [NO_ID]])
@pytest.mark.parametrize("inside", [False, True])
def test_a_binary_on_fuse(compiled, fuse, flags, inside):
    shutil.copy(variant(compiled, 1, *flags), "real/job")
    run("objcopy", "--only-keep-debug", "real/job", "real/job.debug")
    run("objcopy", "--strip-all", "--add-gnu-debuglink=real/job.debug", "real/job")
    record = [SONDE, "record", "--"]
    run(*(fuse.prefix + record if inside else record + fuse.prefix), "m/job", 300000)
    assert fold("--lines").share(r";main \(variant.c:\d+\);run .*;work_1 \(variant") > 50


@pytest.mark.parametrize("ending", ["duration", "signal"])
def test_a_hung_mount_costs_only_its_own_names(compiled, fuse, start, start_recorder, ending):
    shutil.copy(variant(compiled, 1), "real/job")
    targets = [start_working(start, *fuse.prefix, "m/job")]
    targets.append(start_working(start, variant(compiled, 2)))
    fuse.send_signal(signal.SIGSTOP)
    pids = ",".join(str(target.pid) for target in targets)
    limit = ["--duration", 0.7] if ending == "duration" else []
    recorder = start_recorder("-p", pids, *limit, before=fuse.prefix)
    if ending == "signal":
        await_recorded("work_1")
        recorder.terminate()
    told = recorder.communicate(timeout=30)[1]
    assert re.search("/m/job lacks names .* did not answer in time", told)
    named, taken = judge_names()
    assert named["work_2"] > 0.7 * taken["work_2"] > 0
    assert named["work_1"] == 0 < taken["work_1"]
    assert "work_2" in run(*fuse.prefix, SONDE, "report", "--stdio", timeout=30).stdout
    fuse.kill()


def test_annotate_does_not_wait_for_a_hung_mount(compiled, fuse):
    shutil.copy(variant(compiled, 1), "real/job")
    sonde("record", "--", *fuse.prefix, "m/job", 100000)
    fuse.send_signal(signal.SIGSTOP)
    told = run(*fuse.prefix, SONDE, "annotate", "work_1", status=1, timeout=30).stderr
    assert "/m/job is on a file system that does not answer" in told


def test_names_come_once_a_mount_answers_again(compiled, fuse, start, start_recorder):
    shutil.copy(variant(compiled, 1), "real/job")
    target = start_working(start, *fuse.prefix, "m/job")
    fuse.send_signal(signal.SIGSTOP)
    start_recorder("-p", target.pid)
    await_recorded(";job+0x")
    fuse.send_signal(signal.SIGCONT)
    await_recorded(";main;run;work_1")


def test_a_perf_map_on_fuse(build, fuse):
    """The program's /tmp is the mount."""
    shutil.copy(build("jit.c", "-static"), "real/jit")
    contain = ["unshare", "-m", "sh", "-c", 'mount --bind m /tmp && exec /tmp/jit "$@"', "-"]
    sonde("record", "--", *fuse.prefix, *contain, "early", "first")
    assert fold("--comms", "first").sampled.share(";main;enter;first;") > 90


@pytest.mark.parametrize("mode", ["dump", "buffered"])
def test_a_jitdump_on_fuse(build, fuse, mode):
    """The dump is deleted, and its mount namespace out of reach, before its end is read."""
    script = f"cd m; {os.path.abspath(build('jit.c'))} {mode} first second third; rm jit-*"
    sonde("record", "--", *fuse.prefix, "sh", "-c", script)
    stacks = fold()
    for name in ("first", "second", "third"):
        assert stacks.count(f"^{name};.*;enter;{name};") > 100, stacks
        assert not stacks.count(f"^(?!{name};).*;enter;{name};")


@pytest.mark.parametrize("hangs_from, then_answers", [("the start", True), ("later", False)])
def test_a_jitdump_on_a_hung_mount(build, fuse, start, start_recorder, hangs_from, then_answers):
    target = start(*fuse.prefix, "env", "-C", "m", os.path.abspath(build("jit.c")), "dump", "+ever")
    wait_until(lambda: any(path.stat().st_size for path in Path("real").iterdir()))
    if hangs_from == "the start":
        fuse.send_signal(signal.SIGSTOP)
    recorder = start_recorder("-p", target.pid)
    if hangs_from == "later":
        await_recorded(";enter;+ever")
        fuse.send_signal(signal.SIGSTOP)
    await_recorded(";enter;[JIT]")
    if then_answers:
        named = fold().count(r";enter;\+ever;")
        fuse.send_signal(signal.SIGCONT)
        wait_until(lambda: fold().count(r";enter;\+ever;") > named + 20)
    recorder.terminate()
    assert "jitdump is on a FUSE or network mount" in recorder.communicate(timeout=30)[1]
    fuse.kill()


def test_perf_data_of_an_overwritten_program(compiled):
    shutil.copy(variant(compiled, 1, NO_ID), "job")
    run("perf", "record", "-N", "-e", "cpu-clock", "-F", 999, "-o", "perf.data", "./job", 80000)
    assert_all_are_named(1, "perf.data")
    wait_until(lambda: time.time() > os.stat("perf.data").st_mtime + 0.05)
    shutil.copy(variant(compiled, 2, NO_ID), "job")
    assert judge_names("perf.data")[1]["work_1"] > 30


@pytest.mark.parametrize("way", ["unmounted", "ordinary user", "link"])
def test_other_ways_to_meet_a_hung_mount(compiled, fuse, start, way):
    shutil.copy(variant(compiled, 1), "real/job")
    shutil.copy(SONDE, "sonde")
    os.chmod(".", 0o777)
    prefix = fuse.prefix + (AS_NOBODY if way == "ordinary user" else [])
    if way == "link":
        run("objcopy", "--only-keep-debug", "real/job", "real/job.debug")
        run("objcopy", "-S", "--add-gnu-debuglink=real/job.debug", "real/job", "job")
        os.symlink("m/job.debug", "job.debug")
    target = start_working(start, *prefix, "./job" if way == "link" else "m/job")
    fuse.send_signal(signal.SIGSTOP)
    if way == "unmounted":
        run(*prefix, "umount", "--lazy", "--no-canonicalize", os.path.abspath("m"))
    run(*prefix, "./sonde", "record", "-p", target.pid, "--duration", 0.3, timeout=30)
    assert fold().count(r"^work_1;.*job\+0x") > 10


def test_a_remote_file_is_asked_of_the_task_that_was_sampled(fuse):
    run("mkfifo", "ready", "go")
    work = "echo >ready; read _ <go; while [ $((n += 1)) -lt 200000 ]; do :; done"
    script = f"cp /bin/sh real; m/sh -c '{work}' & read _ <ready; m/sh -c :; echo >go; wait"
    told = sonde("record", "--", *fuse.prefix, "sh", "-c", script).stderr
    assert fold().sampled.whole > 90, told


def test_brief_visitors_to_a_container(compiled, start, start_recorder):
    os.mkdir("m")
    job = variant(compiled, 1, LARGE)
    script = f'mount -t tmpfs m m && cp {job} m/job && exec m/job "$0"'
    resident = start_working(start, "unshare", "-m", "sh", "-c", script)
    visit = f"nsenter -m -t {resident.pid} {os.path.abspath('m/job')} 80000 late"
    script = f"until [ -e go ]; do sleep 0.02; done; {visit}; touch done; exec sleep 1000"
    visitors = start("sh", "-c", script)
    recorder = start_recorder("-p", f"{resident.pid},{visitors.pid}")
    recorder.send_signal(signal.SIGSTOP)
    Path("go").touch()
    wait_until(Path("done").exists)
    recorder.send_signal(signal.SIGCONT)
    recorder.terminate()
    told = recorder.communicate()[1]
    assert recorder.returncode == 0, told
    assert fold().count(";main;late;inlined_late;") > 30


@pytest.mark.parametrize("place", ["container", "deleted", "deleted plugin"])
def test_annotate_finds_the_binary_of_a_running_process(compiled, build, start, place):
    os.mkdir("m")
    script = f'mount -t tmpfs m m && cp {variant(compiled, 1)} m/job && exec m/job "$0"'
    if place == "container":
        target = start_working(start, "unshare", "-m", "sh", "-c", script)
    elif place == "deleted":
        target = start_working(start, shutil.copy(variant(compiled, 1), "m/job"))
    else:
        write_script([f"load {shutil.copy(variant(compiled, 1, *PLUGIN), 'm/job')} {10**9}"])
        target = start_working(start, build("churn.c"), "script")
    Path("m/job").unlink(missing_ok=True)
    sonde("record", "-p", target.pid, "--duration", 0.2)
    assert re.search(r"variant.c:\d+: +WORK", sonde("annotate", "work_1").stdout)
    target.kill()
    target.wait()
    assert "/m/job is gone" in sonde("annotate", "work_1", status=1).stderr


@pytest.mark.parametrize("memory", ["anonymous", "memfd", "headers"])
@pytest.mark.parametrize("attaches", [False, True])
def test_moved_text(build, start, memory, attaches):
    program = build("moved_text.c")
    if attaches:
        target = start(program, memory, 10**6, stdout=subprocess.PIPE)
        assert target.stdout.readline() == b"moved\n"
        sonde("record", "-p", target.pid, "--duration", 0.2)
    else:
        sonde("record", program, memory, 200)
    assert fold().sampled.share(";_start;.*;main;serve;leaf;") > 80, fold()


def test_moved_text_that_differs_from_the_file_has_no_name(build):
    stacks = profile(build("moved_text.c", "-fno-omit-frame-pointer"), "altered", 200).sampled
    assert stacks.count(";leaf;") == 0
    assert stacks.share(r";main;(serve;)?\[JIT\];") > 80, stacks
