"""The pid and USDT providers, and the process's side of proc and sched."""

import os
import re
import subprocess
from pathlib import Path

import pytest
from d_scripts import dtrace, flow_of, printed
from harness import EXAMPLES, PROGRAMS, SONDE, go, needs_root, run, wait_until

pytestmark = needs_root


@pytest.fixture
def probed(build):
    return build("probed.cpp", compiler="g++")


def lines(program, command, *arguments):
    return printed(program, "-c", command, *arguments).split("\n")


def test_arguments_and_results_with_an_exception_passing_through(probed):
    script = """pid$target:a.out:*price*:entry { printf("price %d %d\\n", arg0, arg1); }
        pid$target:a.out:*price*:return, pid$target:a.out:checkout:return
        { printf("= %d\\n", arg1); }"""
    assert lines(script, probed, "-o", "trace") == ["total 22"]
    assert Path("trace").read_text().strip().split("\n") == (
        ["price 3 7", "= 21", "= 23", "price -1 7", "price 0 0", "= 0", "= -1"]
    )


def test_a_flow_keeps_its_depth_when_returns_are_missed(probed):
    dtrace("-s", EXAMPLES / "d" / "user-flow.d", "-c", probed, "-o", "trace", "checkout")
    flow = flow_of(Path("trace").read_text())
    assert flow[6:] == [
        (0, "->", "checkout"),
        (1, "->", "shop::order(long)"),
        (2, "->", "shop::price(long, long)"),
        (1, "->", "shop::price(long, long)"),
        (1, "<-", "shop::price(long, long)"),
        (0, "<-", "checkout"),
    ]


def test_a_flow_with_times_and_sources(build):
    program = build("probed.cpp", "-g", compiler="g++")
    options = ["-F", "-xflowtime", "-xflowsource", "-c", program]
    text = dtrace(*options, "-n", "pid$target::checkout:entry, pid$target::checkout:return").stdout
    assert re.search(r"-> checkout +\S*probed.cpp:3\d", text), text
    assert re.search(r"<- checkout +\d+\.\d{3} us", text), text


def test_an_offset_must_start_an_instruction(probed):
    assert "first" in lines('pid$target::checkout:0 { printf("first\\n"); }', probed)
    listed = dtrace("-ln", "pid$target::checkout:", "-c", probed).stdout
    offsets = {int(name, 16) for name in re.findall(r"checkout ([0-9a-f]+)$", listed, re.M)}
    inside = min(set(range(max(offsets))) - offsets)
    dtrace("-n", f"pid$target::checkout:{inside:x}", "-c", probed, status=1)


def test_a_library_that_is_loaded_later(probed, build):
    library = build("plugin.c", "-shared", "-fPIC", name="plugin.so")
    script = 'pid$target:plugin.so:run:entry { printf("%s", probemod); }'
    assert lines(script, f"{probed} load {library}", "-Z") == ["plugin.so"]


def test_a_string_in_a_page_that_was_never_touched(probed):
    script = "pid$target::show:entry { trace(copyinstr(arg0)); }"
    assert lines(script, f"{probed} untouched") == ["untouched"]


def test_returns_in_go_as_its_stack_grows(folder):
    go("build", "-o", folder / "shelf", cwd=PROGRAMS / "go")
    script = """pid$target::main.descend:entry { @["in"] = count(); @most = max(arg0); }
        pid$target::main.descend:return { @["out"] = count(); }"""
    assert printed(script, "-c", "./shelf").split() == ["in", "1000", "out", "1000", "1000"]


def test_usdt_sites_arguments_and_semaphores(probed):
    script = 'shop$target:::sale { printf("%s %d %d\\n", copyinstr(arg0), arg1, arg2); }'
    assert run(probed, "sell").stdout == "semaphore 0\n"
    assert lines(script, f"{probed} sell", "-o", "trace") == ["semaphore 2"]
    assert Path("trace").read_text().strip() == "pear 9 -3\nplum 16 -4"


def test_usdt_in_python(folder):
    Path("script.py").write_text("def known(): pass\nfor _ in range(77): known()\n")
    script = 'python$target:::function-return /copyinstr(arg1) == "known"/ { @ = count(); }'
    assert printed(script, "-c", "/usr/bin/python3 script.py").split() == ["77"]


def test_usdt_in_java():
    script = """hotspot$target:::class-loaded /copyinstr(arg0, arg1) == "java/lang/Object"/
        { @ = count(); }"""
    dtrace("-Zqn", script, "-c", "java -version", "-o", "trace")
    assert Path("trace").read_text().split() == ["1"]


def test_a_process_goes_on_when_its_tracer_is_killed(start):
    loop = "import os, time\nwhile not os.path.exists('stop'): time.sleep(0.01)"
    target = start("/usr/bin/python3", "-c", loop)
    wait_until(lambda: "libc" in Path(f"/proc/{target.pid}/maps").read_text())
    script = "pid$target:libc*:clock_nanosleep:return, python$target:::line"
    tracer = start(SONDE, "dtrace", "-n", script, "-p", target.pid, stdout=subprocess.PIPE)
    assert any(b"clock_nanosleep:return" in line for line in tracer.stdout)
    tracer.kill()
    tracer.wait()
    Path("stop").touch()
    assert target.wait() == 0


def test_a_process_s_life():
    script = """proc:::create /pid == $target/ { printf("create %d\\n", args[0]->pr_ppid == pid); }
        proc:::exec /pid == $target/ { printf("exec %s\\n", args[0]); }
        proc:::exec-success /pid == $target/ { printf("now %s\\n", execname); }
        proc:::exit /pid == $target/ { printf("exit %d\\n", args[0] == CLD_EXITED); }"""
    assert lines(script, "sh -c '/bin/true; exec /bin/false'")[-4:] == (
        ["create 1", "exec /bin/false", "now false", "exit 1"]
    )


def test_the_example_for_allocations(probed):
    text = dtrace("-s", EXAMPLES / "d" / "allocations.d", "-c", f"{probed} allocate").stdout
    assert re.search(r"`malloc\n +probed`main\+\w+\n.*\n.*\n +1234567$", text, re.M), text


@pytest.mark.parametrize(
    "probes, remark",
    [
        ("pid$target:a.out:with_table:", None),
        ("pid$target:a.out:with_*:return", None),
        ("pid$target::main:entry", None),
        ("pid$target:a.out:starts_*:entry", "starts_with_loop: it starts with a loop"),
        ("pid$target:a.out:starts_*:entry", "starts_with_lock: the kernel cannot probe"),
        ("pid$target:a.out:jumps_*:return", "jumps_on_condition: it has a jump that may"),
        ("pid$target::memcpy:entry", "memcpy: the loader chooses"),
        ("*$target:a.out::m*", "misplaced: its note does not fit"),
    ],
)
def test_awkward_code_is_left_whole_and_named(build, probes, remark):
    options = ["-Z"] if "misplaced" in str(remark) else []
    command = f"{build('awkward.c')} libz.so.1"
    done = dtrace(*options, "-qn", probes + " { x = 1; }", "-c", command)
    assert done.stdout.strip() == "9090c390 11909044 0"
    assert remark in done.stderr if remark else not done.stderr


def test_later_libraries_of_one_name(build):
    for folder in "one", "two":
        os.mkdir(folder)
        build("plugin.c", "-shared", "-fPIC", name=f"{folder}/plugin.so")
    script = "pid$target:plugin.so:frame_dummy:return { @ = count(); }"
    command = f"{build('awkward.c')} one/plugin.so two/plugin.so"
    assert printed(script, "-Z", "-c", command).split()[-1] == "2"
