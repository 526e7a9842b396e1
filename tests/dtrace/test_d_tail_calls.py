"""D's return probes on functions that end in a tail call."""

import os
import random
import subprocess
from pathlib import Path

import pytest
from d_scripts import dtrace, flow_of, printed
from harness import PROGRAMS, SONDE, go, needs_root, run

pytestmark = needs_root

RESULTS = 'pid$target:a.out:t_*:return { printf("%s %d\\n", probefunc, arg1); }'


@pytest.fixture
def program(build):
    return build("tail_calls.cpp", compiler="g++")


def trace(script, command, *options):
    """The lines that the script prints, and the finished run."""
    done = dtrace("-qn", script, "-o", "trace", "-c", command, *options)
    return Path("trace").read_text().strip().split("\n"), done


@pytest.mark.parametrize(
    "flags", [(), ("-fno-pie", "-no-pie", "-fno-plt", "-fcf-protection", "-s", "-rdynamic")]
)
def test_each_kind_gives_what_the_program_sees(build, flags):
    program = build("tail_calls.cpp", *flags, compiler="g++")
    alone = run(program, "all")
    lines, done = trace(RESULTS, f"{program} all")
    assert (done.stdout, done.stderr) == (alone.stdout, "unwound\n" * 3)
    assert lines == alone.stdout.splitlines()


def test_a_flow_nests_the_callee(program):
    probes = [f"pid$target:a.out:{name}" for name in ("t_*:entry", "t_*:return", "risky:entry")]
    text = dtrace("-Fn", ",".join(probes), "-c", f"{program} chain").stdout
    assert flow_of(text) == [
        step
        for outer in ("t_chain", "t_pointer")
        for step in [
            (0, "->", outer),
            (1, "->", "t_direct"),
            (2, "->", "risky"),
            (1, "<-", "t_direct"),
            (0, "<-", outer),
        ]
    ]


def test_each_return_of_a_chain_is_a_firing_of_its_own(program):
    script = """pid$target:a.out:t_*:return
        { this->n++; printf("%s %d %d", probefunc, this->n, arg0 > 0); ustack(2); }"""
    lines, _ = trace(script, f"{program} chain")
    assert lines[::3] == ["t_direct 1 0", "t_chain 1 1", "t_direct 1 0", "t_pointer 1 0"]
    assert all("`main+" in line for line in lines[2::3])


def test_a_result_that_cannot_be_had_is_an_error(program):
    script = RESULTS + 'pid$target::t_pointer:return { printf("fired"); } ERROR { trace(arg1); }'
    lines, done = trace(script, f"{program} hidden")
    assert lines == ["1fired"]
    assert "t_pointer:return): unknown return value" in done.stderr
    assert "1 early return;" in done.stderr


def test_a_chain_beyond_the_table_still_pairs(program):
    lines, done = trace("pid$target:a.out:t_*:return { @ = count(); }", f"{program} long")
    assert lines == ["70001"]
    assert "early returns" in done.stderr


def test_the_target_goes_on_when_sonde_is_killed_in_a_tail_call(program, start):
    pipes = {"stdout": subprocess.PIPE, "text": True}
    target = start(program, "wait", stdin=subprocess.PIPE, **pipes)
    script = RESULTS + 'BEGIN { printf("ready\\n"); } pid$target::await_input:return {}'
    tracer = start(SONDE, "dtrace", "-qn", script, "-p", target.pid, **pipes)
    assert tracer.stdout.readline() == "ready\n"
    print(file=target.stdin, flush=True)
    assert target.stdout.readline() == "waiting\n"
    tracer.kill()
    tracer.wait()
    assert (target.communicate("A")[0], target.returncode) == ("t_pointer 66\n", 0)


def test_the_c_library_called_from_a_library_that_is_loaded_later():
    Path("late.c").write_text(
        """#include <stdio.h>
        #include <stdlib.h>
        #include <string.h>
        #include <unistd.h>
        __attribute__((constructor)) void start(void) {
            getppid();
            printf("realloc %p\\n", realloc(NULL, 12345));
            printf("strdup %p\\n", strdup("sought"));
            printf("fopen 0x%lx\\n", (long)fopen("/no/such/file", "r"));
        }"""
    )
    Path("main.c").write_text('#include <dlfcn.h>\nint main() { return !dlopen("./late.so", 2); }')
    run("gcc", "-shared", "-fPIC", "-fno-builtin", "late.c", "-o", "late.so")
    run("gcc", "main.c")
    script = """pid$target:libc.so.6:getppid:entry { self->on = 1; }
        pid$target:libc.so.6:realloc:return, pid$target:libc.so.6:strdup:return,
        pid$target:libc.so.6:fopen:return /self->on/ { printf("%s 0x%x\\n", probefunc, arg1); }"""
    lines, done = trace(script, "./a.out", "-Z")
    assert (lines, done.stderr) == (done.stdout.splitlines(), "")


def test_a_tail_call_in_a_library_that_is_loaded_later():
    Path("late.c").write_text(
        "#include <stdlib.h>\nlong t_late(char *s) { return strtol(s, 0, 8); }"
    )
    run("gcc", "-O2", "-shared", "-fPIC", "late.c", "-o", "late.so")
    command = "/usr/bin/python3 -Ic \"import ctypes; ctypes.CDLL('./late.so').t_late(b'17')\""
    assert printed("pid$target:late.so:t_late:return { trace(arg1); }", "-Z", "-c", command) == "15"


def test_go_as_its_stacks_move(folder):
    go("build", "-o", folder / "wrappers", cwd=PROGRAMS / "go_tail_calls")
    script = "pid$target::main.*outer*Depth:return { @calls = count(); @sum = sum(arg1); }"
    assert printed(script, "-c", "./wrappers").split() == ["2000", "2004", str(4 * sum(range(501)))]


def test_a_rust_panic(build):
    script = "pid$target::forward:return { trace(arg1); }"
    lines, done = trace(script, build("tail_calls.rs", compiler="rustc"))
    assert (lines, done.stdout) == (["9"], "-1\n9\n")


class Maze:
    """Functions that take their way out from their argument's lowest digit, and a model of them."""

    WAYS = {
        "return": "return rest + {own};",
        "jump": "return {callee}(rest);",
        "pointer": "return pointer_{callee}(rest);",
        "call": "return {callee}(rest) + 1;",
        "leave": "longjmp(escape, 1);",
    }

    def __init__(self, generator):
        self.names = [f"{generator.choice('ttu')}_{number}" for number in range(12)]
        self.ways = {
            name: [
                (way, generator.choice([other for other in self.names if other != name]))
                for way in generator.choices(list(self.WAYS), [2, 8, 2, 2, 1], k=4)
            ]
            for name in self.names
        }
        self.calls = [(generator.choice(self.names), generator.getrandbits(16)) for _ in range(200)]

    def source(self, names):
        text = "#include <setjmp.h>\nextern jmp_buf escape;\n"
        for name in self.names:
            text += f"long {name}(long); static long (*volatile pointer_{name})(long) = {name};\n"
        for name in names:
            text += f"__attribute__((noipa)) long {name}(long path) {{ long rest = path / 4;\n"
            text += "if (!path) return 0;\n"
            for digit, (way, callee) in enumerate(self.ways[name]):
                statement = self.WAYS[way].format(own=digit, callee=callee)
                text += f"if (path % 4 == {digit}) {statement}\n"
            text += "return 0; }\n"
        return text

    def main(self):
        calls = "".join(f"{{ {name}, {path} }}," for name, path in self.calls)
        return f"""jmp_buf escape;
            struct {{ long (*function)(long); long path; }} calls[] = {{ {calls} }};
            int main(void) {{ for (volatile int i = 0; i < {len(self.calls)}; i++)
                if (!setjmp(escape)) calls[i].function(calls[i].path); }}"""

    def simulate(self, name, path, returns):
        way, callee = self.ways[name][path % 4] if path else ("return", None)
        if way == "leave":
            return None
        if way == "return":
            result = path // 4 + path % 4
        elif (result := self.simulate(callee, path // 4, returns)) is None:
            return None
        result += way == "call"
        if name.startswith("t"):
            returns.append((name, result))
        return result

    def has_pointer(self, name, path):
        way, callee = self.ways[name][path % 4] if path else ("return", None)
        if way in ("return", "leave"):
            return False
        return way == "pointer" or self.has_pointer(callee, path // 4)


@pytest.mark.parametrize("seed", [0, 21, 59, *range(100, 100 + int(os.environ.get("SEEDS", 0)))])
def test_random_programs_never_give_a_wrong_result(seed):
    maze = Maze(random.Random(seed))
    flags = [["gcc", "-O2"], ["clang", "-Os", "-fno-plt"], ["gcc", "-Os"], ["clang", "-O2"]][
        seed % 4
    ]
    optimizer = [] if flags[0] == "gcc" else ["-Dnoipa=noinline", "-fsemantic-interposition"]
    Path("far.c").write_text(maze.source(maze.names[6:]))
    Path("near.c").write_text(maze.source(maze.names[:6]) + maze.main())
    run(*flags, *optimizer, "-fPIC", "-shared", "far.c", "-o", "far.so")
    run(*flags, *optimizer, "-fPIC", "near.c", "./far.so")
    script = """pid$target::_setjmp:entry { printf("|"); }
        pid$target::t_*:return { printf("%s=%d ", probefunc, arg1); } ERROR { printf("? "); }"""
    (line,), _ = trace(script, "./a.out")
    for (name, path), seen in zip(maze.calls, line.split("|")[-len(maze.calls) :], strict=True):
        returns = []
        has_returned = maze.simulate(name, path, returns) is not None
        expected = [f"{function}={result}" for function, result in returns]
        if not maze.has_pointer(name, path):
            assert seen.split() == expected
        rest = iter(expected)
        assert all(word in rest for word in seen.split() if word != "?")
        assert len(seen.split()) == len(expected) or not has_returned


def test_a_leaf_that_a_signal_handler_abandons_owes_no_return():
    Path("main.c").write_text(
        """#include <setjmp.h>
        #include <signal.h>
        static sigjmp_buf back;
        static void leave(int number) { siglongjmp(back, number); }
        __attribute__((noipa)) long leaf(long *place) { return *place; }
        __attribute__((noipa)) long outer(long *place) { return leaf(place); }
        __attribute__((noipa)) long attempt(long (*call)(long *), long *place) {
            return sigsetjmp(back, 1) ? -1 : call(place) + 1;
        }
        int main(void) {
            long values[] = { 777, 888 };
            signal(SIGSEGV, leave);
            return attempt(outer, 0) + attempt(leaf, values) + attempt(outer, values + 1) != 1666;
        }"""
    )
    run("gcc", "-O2", "main.c")
    lines, _ = trace('pid$target:a.out:outer:return { printf("%d\\n", arg1); }', "./a.out")
    assert lines == ["888"]
