"""Names of inlined, anonymous and generic functions, and which functions a typed name matches."""

import re
from collections import Counter
from pathlib import Path

import pytest
from harness import fold, go, installed, needs_root, profile, run, sonde


def callees(stacks, caller, pattern):
    """The samples in each frame that matches `pattern` right under `caller`."""
    counts = Counter()
    for stack, count in stacks.counts.items():
        if found := re.search(f";{caller};({pattern}[^;]*)", stack):
            counts[found[1]] += count
    return counts


def test_folded_code_lends_no_name_to_inlined_calls(build):
    flags = "-g", "-fno-ipa-icf", "-ffunction-sections", "-fuse-ld=gold", "-Wl,--icf=all"
    stacks = profile(build("folded.cc", *flags, compiler="g++"))
    for caller, name in {
        "in_parser": "Parser::step",
        "in_writer": "Writer::step",
        "in_int": "Box<int>::step",
        "in_char": "Box<char>::step",
        "in_alone": "Alone<long>::step(int)",
    }.items():
        assert callees(stacks, caller, r"\(anon").keys() == {f"(anonymous namespace)::{name}"}


def test_scopes_are_found_among_many_siblings():
    loop = "for (int i = 0; i < 5000000; i++) sink++;"
    step = f"static inline __attribute__((always_inline)) void step() {{ {loop} }}"
    classes = "".join(f"struct S{i} {{ {step} }};\n" for i in range(50))
    calls = "".join(f"S{i}::step();" for i in range(50))
    Path("many.cc").write_text(
        f"volatile long sink; namespace {{ {classes} }} int main() {{ {calls} }}"
    )
    run("g++", "-O1", "-g", "many.cc", "-o", "many")
    names = callees(profile("./many", options=["-F", 5000]), "main", "[^;]*step(?!_)")
    assert len(names) > 40
    assert names.keys() <= {f"(anonymous namespace)::S{i}::step" for i in range(50)}


@pytest.mark.parametrize(
    "wanted, count",
    [("get", 7), ("Orders.get", 3), ("get (d.py)", 1), ("py", 0), ("et", 0), ("m.G", 16)]
    + [("m.(*List).Push", 64), ("m.G.func1", 32)],
)
def test_names_in_folded_stacks(wanted, count):
    names = ["Orders.get (d.py)", "Orders.get (e.py:3)", "Cart.get (e.py:9 #2)", "java.Map.get"]
    names += ["m.G[...]", "m.G[...].func1", "m.(*List[go.shape.[]int]).Push"]
    Path("in.folded").write_text("".join(f"p;{name} {1 << i}\n" for i, name in enumerate(names)))
    assert fold("in.folded", "--symbols", wanted).total == count


NAMESAKES = """
from dataclasses import make_dataclass
def lambdas(): short(1000000), long(3000000)
def generators(n): sum(0 for i in range(n)), sum(1 for i in range(3 * n))
def classes():
    for fields in "abcdefgh", "ijklmnopqrstuvwx":
        made = make_dataclass("Made", list(fields))
        for i in range(150000): made(*fields)
short, long = lambda n: sum(range(3 * n)), lambda n: sum(range(3 * n))
lambdas(), generators(700000), classes()
"""


@needs_root
@pytest.mark.parametrize("python", installed("python-*/bin/python3", "/usr/bin/python3"))
def test_python_namesakes_are_apart_and_alike_in_each_process(python):
    Path("app.py").write_text(NAMESAKES)
    stacks = profile("sh", "-c", f"{python} app.py; {python} app.py")
    assert len(callees(stacks, r"classes \(app.py\)(?:;\w+)*?", "[^;]*__init__ .<s")) == 2
    if run(python, "-c", "import sys; print(sys.version_info >= (3, 11))").stdout == "True\n":
        for caller, name in ("lambdas", "<lambda>"), ("generators", "<genexpr>"):
            counts = callees(stacks, rf"{caller} \(app.py\)(?:;\w+)*?", f"[^;]*{name}")
            left, right = sorted(counts)
            assert left.endswith(" #1)") and right.endswith(" #2)")
            assert counts[right] > 1.3 * counts[left], counts


GENERIC = """package main
//go:noinline
func G[T int | float64](n int) (sum T) {
    for i := 0; i < n; i++ { sum = sum*3 + T(i) }
    return
}
func main() { G[int](50000000); G[float64](20000000) }
"""


def test_a_go_generic_is_meant_without_its_brackets():
    Path("generic.go").write_text(GENERIC)
    go("build", "generic.go")
    count = profile("./generic").count(r";main\.G\[[^;]*;$")
    assert count > 10 and fold("-S", "main.G").total >= count
    assert re.search(r"^# main\.G\[", sonde("annotate", "main.G").stdout, re.M)
