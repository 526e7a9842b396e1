"""HotSpot's frames: on Debian's JDK, or on each under $RUNTIMES."""

import os
import random
import re
import signal
import subprocess
import time
from pathlib import Path

import pytest
from harness import (
    AS_NOBODY,
    EXAMPLES,
    NOBODY,
    PROGRAMS,
    SONDE,
    as_ordinary_user,
    children_of,
    failure,
    fold,
    installed,
    let_run,
    needs_root,
    profile,
    run,
    sonde,
    wait_until,
)

JAVAS = "openjdk-*/bin/java"
DEBIAN = Path("/usr/lib/jvm/default-java/bin/java")


@pytest.fixture(scope="module", params=installed(JAVAS, DEBIAN))
def jdk(request, tmp_path_factory):
    classes = tmp_path_factory.mktemp("classes")
    sources = [EXAMPLES / "Split.java", PROGRAMS / "Shapes.java"]
    run(request.param.with_name("javac"), "-d", classes, *sources)
    return request.param, classes


@pytest.fixture
def java(jdk, folder):
    """The classes are in the test's folder, where any user can read them."""
    run("cp", "-r", f"{jdk[1]}/.", ".")
    folder.chmod(0o777)
    return jdk[0]


@pytest.fixture
def running(java, start):
    """A JVM of an ordinary user."""
    process = start(*AS_NOBODY, java, "Shapes", "forever", stdout=subprocess.PIPE)
    assert process.stdout.readline() == b"ready\n"
    yield process.pid
    Path(f"/tmp/perf-{process.pid}.map").unlink(missing_ok=True)


@pytest.mark.parametrize("options, rounds", [([], 100), (["-Xint"], 10)])
def test_split(java, options, rounds):
    assert profile(java, *options, "Split", rounds).whole >= 99
    stacks = fold("-S", "Split.main")
    main = r"^java;clone3;start_thread;.*;call_stub;Split.main;"
    assert stacks.share(main + "Split.alpha;") == pytest.approx(50, abs=5), stacks
    assert stacks.share(main + "(Split.descend;){200}Split.beta;") == pytest.approx(30, abs=5)
    assert stacks.share(main + r"Split\$\$Lambda(\$1)?.run;Split.gamma;") == pytest.approx(
        20, abs=5
    )
    lines = fold("--lines", "-S", "Split.main")
    assert lines.share(r";Split.main \(Split.java:16\);Split.alpha \(Split.java:7\);") > 45


def test_inlining_jni_and_the_jvms_own_threads(java):
    stacks = profile(java, "Shapes", "mixed")
    whole_chain = ";Shapes.outer;Shapes.middle;Shapes.inner;java.lang.Thread.getStackTrace;"
    assert stacks.count(whole_chain) > 0.8 * stacks.count(";java.lang.Thread.getStackTrace;") > 100
    assert fold("--no-inline").count(whole_chain) < stacks.count(whole_chain)
    assert stacks.count(r";Shapes.squeeze;java.util.zip.Deflater.*;Java_java_util_zip_Defl") > 50
    assert stacks.count(r";CompileBroker::compiler_thread_loop\(\);") > 10
    assert stacks.count(r"^(GC|VM|java).*(G1|PS|Serial|DefNew|MarkSweep)\w*::") > 3
    # How many are unknown depends on how promptly Sonde gets a CPU.
    assert stacks.whole >= 98 and stacks.share("unknown Java") < 20


@pytest.mark.parametrize("java", installed(JAVAS, DEBIAN, since=(21,)))
def test_a_virtual_thread_is_whole_or_marked(java):
    run(java.with_name("javac"), "-d", ".", PROGRAMS / "Shapes.java")
    sonde("record", java, "Shapes", "virtual")
    stacks = fold("-S", "Shapes$Piece0000.step")
    assert (
        stacks.count(r";\[cut\];|;Shapes.lambda\$virtual\$\d;Shapes.resumeOften;") == stacks.total
    )
    assert stacks.total > 100


def is_running(pid):
    return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] == "R"


@pytest.mark.parametrize(
    "mode, classes, steps, lag",
    [
        *((mode, 150, 3000, lag) for mode in ("-Xint", "-Xbatch") for lag in (0, 0.06)),
        # Sonde often reads a sample just after the next class has come.
        ("-Xint", 1200, 150, 0.006),
    ],
)
def test_unloaded_code_lends_no_name(java, start_recorder, mode, classes, steps, lag):
    recorder = start_recorder(java, mode, "-Xmx16m", "Shapes", "churn", classes, steps)
    while lag and recorder.poll() is None:
        recorder.send_signal(signal.SIGSTOP)
        time.sleep(lag)
        recorder.send_signal(signal.SIGCONT)
        # Once it has caught up and sleeps, it reads some samples in time.
        while recorder.poll() is None and is_running(recorder.pid):
            time.sleep(0.001)
        time.sleep(lag)
    assert recorder.wait() == 0
    named = 0
    for stack, count in fold().counts.items():
        if caller := re.search(r";Shapes\.(zero|one|two);", stack):
            for number in re.findall(r"Piece(\d+)\.", stack):
                assert int(number) % 3 == ("zero", "one", "two").index(caller[1]), stack
                named += count
    assert fold().count(r";Shapes\.churn;") > 20
    # A sample that is read after its class was unloaded has no name, so a lag leaves fewer.
    assert named > (50 if lag else 200)


@needs_root
def test_a_backlog_costs_few_reads_of_the_jvm(java, start, start_recorder):
    """A reader that read each frame's method anew would never catch up."""
    target = start(java, "-Xint", "-Xmx16m", "Shapes", "churn", 9999, 3000)
    let_run(target.pid, 0.5)
    event = "syscalls:sys_enter_process_vm_readv"
    counter = start_recorder("-p", target.pid, before=[SONDE, "stat", "-x,", "-e", event, "--"])
    (recorder,) = children_of(counter.pid)
    os.kill(recorder, signal.SIGSTOP)
    let_run(target.pid, 1)
    os.kill(recorder, signal.SIGCONT)
    os.kill(recorder, signal.SIGINT)
    reads = int(re.search(rf"^(\d+),,{event}", counter.communicate()[1], re.M)[1])
    samples = fold().sampled.total
    assert samples > 500 and reads < 15 * samples


@pytest.mark.parametrize("runner", [pytest.param(sonde, marks=needs_root), as_ordinary_user])
def test_attaching_and_dumping(running, runner):
    runner("record", "-p", running, "--duration", 0.4)
    stacks = fold("--tid", min(set(map(int, os.listdir(f"/proc/{running}/task"))) - {running}))
    assert stacks.sampled.share(";call_stub;Shapes.main;Shapes.repeat;") > 95, stacks
    text = runner("dump", "-p", running).stdout
    assert re.search(r"Thread.sleep.*\n    Shapes.doze \(Shapes.java:\d+\)\n", text), text
    assert re.search(r"\n    Shapes.main \(Shapes.java:\d+\)\n    call_stub\n", text), text


@needs_root
def test_threads_that_are_held_up_are_not_idle(java, start):
    process = start(java, "Shapes", "stuck", stdout=subprocess.PIPE)
    assert process.stdout.readline() == b"ready\n"
    wait_until(lambda: "R" not in run("ps", "-Lo", "s=", "-p", process.pid).stdout)
    sonde("record", "--off-cpu", "-p", process.pid, "--duration", 0.5)
    assert fold("--off-cpu").count("^pool-")
    busy = fold("--hide-idle")
    assert busy.count("^enterer;") and busy.count("^locker;") and busy.count(";Shapes.doze;"), busy
    assert not busy.count("^pool-|;signal_thread_entry|;JLI_Launch;"), busy


@needs_root
def test_a_jvm_in_a_container(java):
    inside = ["unshare", "--pid", "--fork", "--mount-proc", *AS_NOBODY]
    assert profile(*inside, java, "Split", 30).count(";Split.main;Split.alpha;") > 100


def read_map(pid):
    lines = [line.split(" ", 2) for line in Path(f"/tmp/perf-{pid}.map").read_text().splitlines()]
    ranges = sorted((int(start, 16), int(size, 16)) for start, size, _ in lines)
    assert all(start + size <= after for (start, size), (after, _) in zip(ranges, ranges[1:]))
    return [name for _, _, name in lines]


def test_perfmap(running):
    as_ordinary_user("perfmap", running)
    names = read_map(running)
    assert "Interpreter" in names and "LShapes;::inner" in names
    assert any(name.startswith("StubRoutines") for name in names)
    as_ordinary_user("perfmap", "--unfold", "--dotted", running)
    assert any(re.fullmatch(r"\S+ in Shapes::\w+", name) for name in read_map(running))
    as_ordinary_user("perfmap", "--unfold-all", "--signatures", "--lines", running)
    chain = r"LShapes;::middle\(\)V\(Shapes.java:\d+\)->LShapes;::inner\(\)V"
    assert any(re.search(chain, name) for name in read_map(running))


@needs_root
def test_perf_reads_the_map_and_a_planted_link_is_not_followed(running, folder):
    victim = folder / "victim"
    victim.write_text("precious")
    Path(f"/tmp/perf-{running}.map").symlink_to(victim)
    run("perf", "record", "-e", "cpu-clock", "-g", "-o", "perf.data", "-p", running, "sleep", 0.3)
    # Under sudo, it is the caller's only if the JVM is.
    for caller, owner in (NOBODY, NOBODY), (1234, 0):
        sonde("perfmap", running, env={**os.environ, "SUDO_UID": str(caller), "SUDO_GID": "1234"})
        written = os.stat(f"/tmp/perf-{running}.map")
        assert (written.st_mode & 0o777, written.st_uid) == (0o600, owner)
    assert victim.read_text() == "precious"
    assert not Path(f"/tmp/perf-{running}.map").is_symlink()
    assert re.search(r"L[\w/]+;::\w+", run("perf", "script", "-i", "perf.data").stdout)


@needs_root
def test_garbage_in_a_stopped_jvms_code(running):
    os.kill(running, signal.SIGSTOP)
    dice = random.Random(1)
    maps = Path(f"/proc/{running}/maps").read_text()
    starts = [int(start, 16) for start in re.findall(r"^(\w+)-\w+ rwx", maps, re.M)]
    sizes = []
    with open(f"/proc/{running}/mem", "wb", buffering=0) as memory:
        for _ in range(6):
            sonde("dump", "-p", running)
            sizes.append(len(sonde("perfmap", "--unfold-all", "-o", "-", running).stdout))
            for start in starts * 2000:
                memory.seek(start + dice.randrange(1 << 18) * 4)
                memory.write(dice.randbytes(dice.choice([1, 4])))
    assert sizes[0] > sizes[-1]


def test_perfmap_refuses_what_is_no_jvm(start):
    assert "is no HotSpot JVM" in failure("perfmap", start("sleep", 9).pid)
    assert "one process" in failure("perfmap", status=2)
