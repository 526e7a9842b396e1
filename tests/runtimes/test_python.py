"""CPython's frames: on Debian's Python, or on each under $RUNTIMES."""

import re
import shutil
import subprocess
from pathlib import Path

import pytest
from harness import (
    AS_NOBODY,
    EXAMPLES,
    PROGRAMS,
    PROJECT,
    as_ordinary_user,
    fold,
    installed,
    needs_root,
    profile,
    report_rows,
    run,
    sonde,
)

each_python = pytest.mark.parametrize(
    "python", installed("python-*/bin/python3", "/usr/bin/python3")
)


@pytest.fixture
def script(folder):
    folder.chmod(0o777)
    return shutil.copy(PROGRAMS / "scripted.py", "scripted.py")


@pytest.fixture
def hold_still(start, script):
    def start_one(python, threads, before=()):
        process = start(*before, python, script, "hold_still", threads, stdout=subprocess.PIPE)
        assert process.stdout.readline() == b"ready\n"
        return process.pid

    return start_one


def chain(*names, file="scripted.py"):
    return "".join(rf"{name} \({file}\);" for name in names)


@needs_root
def test_a_deep_stack_keeps_its_share_though_it_is_sampled_less_often():
    script = (EXAMPLES / "split.py").read_text().replace("descend(200)", "descend(900)")
    Path("deep.py").write_text(script)
    stacks = profile("/usr/bin/python3", "deep.py", 600)
    assert stacks.share(r"beta \(") == pytest.approx(30, abs=6), stacks.total
    assert stacks.share(r"gamma \(") == pytest.approx(20, abs=6), stacks.total


@needs_root
@each_python
def test_split(python):
    stacks = profile(python, EXAMPLES / "split.py", 100)
    main = r"^python3;_start;.*" + chain("<module>", "main", file="split.py")
    assert stacks.whole >= 99
    assert stacks.share(main + r"alpha \(") == pytest.approx(50, abs=6), stacks
    assert stacks.share(main + r"(descend \(split.py\);){200}beta") == pytest.approx(30, abs=6)
    assert stacks.share(main + r"(\w*sort\w*;)*gamma") == pytest.approx(20, abs=6), stacks
    assert not stacks.count(r"\.py\);.*PyEval")
    assert fold("--plumbing").share(r";_PyEval_EvalFrameDefault;(\w+;)*<module>.*;alpha \(") > 40
    assert fold("--lines").share(r";main \(split.py:39\);alpha \(split.py:1[34]\);") > 40
    assert report_rows()[0][2:] == ["split.py", "[.] alpha (split.py)"]
    assert fold("-S", "alpha").share(";alpha ") == 100


@each_python
def test_the_layout_is_that_of_the_headers(python):
    made = run(PROJECT / "scripts" / "python-layouts", python).stdout
    row = re.search(r"\t\{\n.*?\t\},\n", made, re.S)[0]
    assert row in (PROJECT / "src/runtimes/python/generated_layouts.c").read_text()


@needs_root
@each_python
def test_generators_coroutines_and_c_between(python, script):
    stacks = profile(python, script, "shapes")
    assert stacks.share(chain("shapes", "relay", "produce", "spin")) > 15, stacks
    assert stacks.share(r"_run \(asyncio/events.py\);.*" + chain("serve", "handle", "spin")) > 15
    assert stacks.share(chain("shapes", r"(\w+\.)?__init__", "spin")) > 15
    assert stacks.share(chain("shapes") + r".*ffi.*qsort.*" + chain("compare", "spin")) > 15
    assert stacks.count(chain("spin") + r".*;do_syscall_64;")
    assert stacks.whole >= 99 and stacks.share(r"\[unknown\]") == 0


@needs_root
@each_python
def test_threads_their_names_and_the_gil(python, script):
    stacks = profile(python, script, "threads")
    assert stacks.share("^wörker with a long name;.*" + chain("größe_計算_𠮷", "spin")) > 35, stacks
    assert stacks.share("^squeezer;.*" + chain("squeeze") + ".*deflate") > 35, stacks
    holding = fold("--gil")
    assert holding.count("größe") > 0.95 * stacks.count("größe") and not holding.count(";deflate;")
    assert not profile(python, script, "squeeze", options=["--gil"]).count(";deflate;")
    recorded = profile(python, script, "threads", options=["--gil"])
    assert recorded.share("größe") > 50 and not recorded.count(";deflate;"), recorded


@needs_root
@each_python
def test_forked_and_started_children(python, script):
    stacks = profile(python, script, "children")
    assert stacks.share(chain("children") + ".*" + chain("forked", "spin")) > 30, stacks
    assert stacks.share(chain("<module>", "spin")) > 30, stacks


@needs_root
@each_python
def test_distant_lines(python, script):
    sonde("record", python, script, "lines")
    stacks = fold("--lines")
    assert stacks.share(r"\(far.py:302\);spin") > 30 and stacks.share(r"\(far.py:603\);spin") > 30


@needs_root
@each_python
def test_freed_code_lends_no_name(python, script):
    stacks = profile(python, script, "churn")
    right = r"even .*piece\d\d[02468]_|odd .*piece\d\d[13579]_"
    assert stacks.count(right) == stacks.count(";<module> .piece") > 0.7 * stacks.total, stacks
    assert not stacks.count(r"\[unknown\]")


@needs_root
def test_a_wait_has_its_names_though_a_tick_interrupts_its_capture(script):
    sonde("record", "--off-cpu", "-F", 9999, "/usr/bin/python3", script, "brief_naps")
    stacks = fold("--off-cpu", "--state", "S", "-S", "brief_naps")
    assert stacks.count(r";<module> \(nap\d+.py\);") == stacks.total > 100_000, stacks


@needs_root
@each_python
def test_attaching_among_many_threads_with_their_waits(python, hold_still):
    sonde("record", "--off-cpu", "-p", hold_still(python, 150), "--duration", 0.5)
    assert fold().share(chain("hold_still", "spin")) > 98
    waiting = fold("--off-cpu").counts
    assert len({stack.split(";")[0] for stack in waiting if ";await_ever " in stack}) == 150
    assert report_rows("--wall", "-s", "caller")[0][2] == "await_ever (scripted.py)"
    assert not fold("--wall", "--hide-idle").count("^idler")


@each_python
def test_an_ordinary_user(python):
    done = as_ordinary_user("record", python, shutil.copy(EXAMPLES / "split.py", "."), 60)
    assert done.stderr.count("Python frames are approximate") == 1
    stacks = fold()
    assert stacks.share(r"main \(split.py\);alpha") == pytest.approx(50, abs=12), stacks
    assert stacks.share(r"descend \(split.py\);beta") == pytest.approx(30, abs=12), stacks


@each_python
@pytest.mark.parametrize("has_bpf", [pytest.param(True, marks=needs_root), False])
def test_dump(python, hold_still, has_bpf):
    pid = hold_still(python, 2, () if has_bpf else AS_NOBODY)
    threads = (sonde if has_bpf else as_ordinary_user)("dump", "-p", pid).stdout.split("\n\n")
    assert len(threads) == 3
    assert re.match(rf'Thread {pid} "python3": .*hold_still \(scripted.py:\d+\)', threads[0], re.S)
    for i, text in enumerate(threads[1:]):
        assert re.match(rf'Thread \d+ "idler {i}": waiting \(lock\)\n', text), text
        assert re.search(r"wait \(threading.py:\d+\)\n    await_ever .*_bootstrap ", text, re.S)


def test_top_for_an_ordinary_user(hold_still):
    pid = hold_still("/usr/bin/python3", 0, AS_NOBODY)
    done = as_ordinary_user("top", "-p", pid, "-d", 0.3, "--duration", 0.7)
    assert "spin (scripted.py)" in done.stdout and "approximate" in done.stderr


@needs_root
def test_a_subinterpreter_is_marked_as_cut(script):
    stacks = profile("/usr/bin/python3", script, "nested")
    assert stacks.count(r";\[cut\];.*;<module> \(<string>\);inner ") == stacks.count(";inner ") > 50


@needs_root
def test_a_shared_interpreter_in_a_container(build, script):
    flags = run("/usr/bin/python3-config", "--includes", "--ldflags", "--embed").stdout.split()
    host = build("python_host.c", "-Wl,--no-as-needed", *flags)
    Path("inside").mkdir()
    private = f"mount -t tmpfs none inside && cp {host} inside && inside/{host} {script} spin"
    stacks = profile("unshare", "--pid", "--fork", "--mount", "sh", "-c", private)
    assert stacks.share(r"^python_host;_start;.*;main;" + chain("<module>", "spin")) > 50, stacks


@pytest.mark.parametrize("runner", [pytest.param(sonde, marks=needs_root), as_ordinary_user])
@pytest.mark.parametrize("version", ["0x0308ffff", "0x030bffff", "0x030cffff"])
def test_circles_and_garbage_in_memory(build, runner, version):
    runner("record", build("impostor.c", "-rdynamic", f"-DVERSION={version}", name="python"))
    assert fold("--plumbing").share(";main;.*_PyEval_EvalFrameDefault;") > 50


@pytest.mark.parametrize(
    "flag, words", [("-DVERSION=0x0363ffff", "is Python 3.99, so"), ("-DJVM", "is a JVM without")]
)
def test_an_unknown_version_gets_native_stacks_and_one_message(build, flag, words):
    program = build("impostor.c", "-rdynamic", flag)
    assert sonde("record", "sh", "-c", f"{program}; {program}").stderr.count(words) == 1
    assert fold().share("^impostor;_start;.*;main;_PyEval_EvalFrameDefault;") > 50
