"""The D language: scripts with known output, compile errors, and random programs."""

import ipaddress
import json
import math
import posixpath
import random
import re
from collections import Counter, defaultdict
from fractions import Fraction
from pathlib import Path

import pytest
from d_scripts import SCRIPTS, assert_prints_its_result, dtrace, printed
from harness import needs_root, run

REFUSALS = (SCRIPTS / "refusals.txt").read_text().split("\n\n")[1:]


@needs_root
@pytest.mark.parametrize("script", sorted(SCRIPTS.glob("*.d")), ids=lambda path: path.stem)
def test_a_script_prints_its_result(script):
    assert_prints_its_result(script, dtrace("-s", script).stdout)


@needs_root
def test_each_fault_names_its_place():
    told = dtrace("-s", "faults.d", cwd=SCRIPTS).stderr.splitlines()
    assert told[0] == (
        "dtrace: error on enabled probe ID 1 (ID 1: dtrace:::BEGIN): "
        "divide-by-zero in action #3 at faults.d:6"
    )
    assert "(ID 3: dtrace:::ERROR): divide-by-zero" in told[1]
    assert told[2].endswith("invalid address (0x10) in predicate at faults.d:7")
    assert "the string is NULL" in told[4] and len(told) == 7


@pytest.mark.parametrize("case", REFUSALS, ids=lambda case: case.split("\n")[0])
def test_a_refusal_points_and_advises(case):
    program, place, advice = case.strip().split("\n")
    Path("wrong.d").write_text("/* one */\n\n" + program + "\n")
    told = dtrace("-e", "-s", "wrong.d", status=1).stderr
    first, source, caret, fix = told.splitlines()
    assert first.startswith("dtrace: failed to compile script 'wrong.d': wrong.d:3:")
    assert source == "    3 | " + program and fix.startswith("      = ")
    assert source[caret.index("^") :].startswith(place.removeprefix("=> "))
    assert advice in first + fix


@pytest.mark.parametrize(
    "program",
    [
        "BEGIN { trace(" + "(" * 100000 + "1" + ")" * 100000 + "); }",
        "BEGIN { trace(" + "1 + " * 300000 + "1); }",
        "BEGIN /" + "x && " * 300000 + "1/ { }",
        "BEGIN { " + "if (1) " * 100000 + "x = 1; }",
        "int " + "*" * 500000 + "x; BEGIN { x = 1; }",
        "inline int a0 = pid;"
        + "".join(f"inline int a{n + 1} = a{n} + a{n};" for n in range(60))
        + "BEGIN { }",
        "BEGIN /pid/ { " + 'x = strjoin("a", "b");' * 5000 + " }",
    ],
    ids=["parentheses", "sum", "predicate", "ifs", "stars", "inlines", "statements"],
)
def test_an_enormous_script_is_refused(program):
    assert re.search("too (deeply|much|long)", dtrace("-es", "-", input=program, status=1).stderr)


def in_clauses(statements, size=20):
    starts = range(0, len(statements), size)
    clauses = ["BEGIN {\n" + "\n".join(statements[at : at + size]) + "\n}\n" for at in starts]
    return "".join(clauses) + "BEGIN { exit(0); }\n"


def printed_by_c(declarations, statements, *flags):
    """A statement with undefined behaviour prints 'undefined'."""
    guarded = (f'if (sigsetjmp(out, 1)) puts("undefined"); else {{ {s} }}\n' for s in statements)
    Path("peer.c").write_text(
        "#include <setjmp.h>\n#include <signal.h>\n#include <stddef.h>\n#include <stdio.h>\n"
        f"{declarations}\nstatic sigjmp_buf out;\n"
        "static void escape(int number) { siglongjmp(out, number); }\n"
        f"int main(void) {{ signal(SIGILL, escape); {''.join(guarded)} }}\n"
    )
    run("clang", "-w", *flags, "-o", "peer", "peer.c")
    return run("./peer").stdout.splitlines()


TYPES = [sign + size for sign in ("", "unsigned ") for size in ("char", "short", "int", "long")]
EDGES = [
    0,
    1,
    2,
    7,
    127,
    128,
    255,
    32767,
    65535,
    2**31 - 1,
    2**31,
    2**32 - 1,
    2**32,
    2**63 - 1,
]
OPERATORS = "+ - * & | ^ < <= > >= == != && ||".split()


def constant(dice):
    value = dice.choice([dice.choice(EDGES), dice.getrandbits(dice.choice([4, 8, 30, 63]))])
    return dice.choice([str, hex])(value) + dice.choice(["", "", "U", "L", "ULL"])


def expression(dice, depth):
    def operand():
        return expression(dice, depth - 1)

    if not depth or dice.random() < 0.1:
        return dice.choice([constant(dice), f"v{dice.randrange(len(TYPES))}"])
    return dice.choice(
        [
            lambda: f"({operand()} {dice.choice(OPERATORS)} {operand()})",
            lambda: f"({operand()} {dice.choice(OPERATORS)} {operand()} "
            f"{dice.choice(OPERATORS)} {operand()})",
            lambda: f"({operand()} {dice.choice('/%')} ({operand()} | 1))",
            lambda: f"({operand()} {dice.choice(['<<', '>>'])} ({operand()} & 31))",
            lambda: f"((long){operand()} {dice.choice(['<<', '>>'])} ({operand()} & 63))",
            lambda: f"({dice.choice('-+~!')} {operand()})",
            lambda: f"(({dice.choice(TYPES)}){operand()})",
            lambda: f"({operand()} ? {operand()} : {operand()})",
        ]
    )()


def integer_statement(dice):
    value = expression(dice, 3)
    if dice.random() < 0.25:
        target = dice.randrange(len(TYPES))
        operator = dice.choice("= += -= *= &= |= ^=".split())
        step = dice.choice([f"w{target} {operator} {value}", f"w{target}++", f"--w{target}"])
        return f'w{target} = v{target}; printf("%lld\\n", (long long)({step}));'
    return f'printf("%lld %d\\n", (long long){value}, (int)sizeof({value}));'


@needs_root
@pytest.mark.parametrize("seed", range(3))
def test_integer_expressions_agree_with_c(seed):
    dice = random.Random(seed)
    declarations = "".join(f"{kind} v{n}, w{n};\n" for n, kind in enumerate(TYPES))
    starts = [f"v{n} = {dice.choice('-+')}{constant(dice)};" for n in range(len(TYPES))]
    statements = [integer_statement(dice) for _ in range(400)]
    traps = ["-fsanitize=signed-integer-overflow", "-fsanitize-trap=all"]
    results = printed_by_c(declarations, starts + statements, *traps)
    defined = [pair for pair in zip(statements, results) if pair[1] != "undefined"]
    assert len(defined) > 300
    kept = [statement for statement, _ in defined]
    ours = printed(declarations + in_clauses(starts + kept)).splitlines()
    assert list(zip(kept, ours)) == defined


@needs_root
def test_structures_and_bit_fields_agree_with_c():
    dice = random.Random(1)
    declarations, statements = "", []
    for number in range(40):
        members, fields = "", []
        for name in "abcdef":
            kind = dice.choice(TYPES)
            width = dice.randint(1, 8 << TYPES.index(kind) % 4)
            shape = dice.choice([f": {width}", f": {width}", "", "[3]"])
            members += f"{kind} {name}{shape};" + dice.choice([""] * 8 + ["int : 0;", "int : 3;"])
            fields.append(f"s{number}.{name}" + "[2]" * (shape == "[3]"))
        keyword = dice.choice(["struct"] * 4 + ["union"])
        declarations += f"{keyword} {{ {members} }} s{number};\n"
        statements += [f"{field} = {dice.getrandbits(63)};" for field in fields]
        statements += [f'printf("%lld\\n", (long long)({field} - 0));' for field in fields]
        statements.append(f'printf("%d\\n", (int)sizeof(s{number}));')
    ours = printed(declarations + in_clauses(statements))
    assert ours.splitlines() == printed_by_c(declarations, statements)


def substring(text, start, count):
    start += len(text) if start < 0 else 0
    end = len(text) + count if count < 0 else start + count
    return text[max(start, 0) : max(end, 0)]


def string_cases(dice):
    text, wanted = ("".join(dice.choices("ab/.", k=dice.randrange(n))) for n in (14, 3))
    start, count = dice.randint(-16, 16), dice.randint(-16, 16)
    trimmed = text.rstrip("/") or text[:1]
    yield f'strjoin("{text}", "{wanted}")', text + wanted
    yield f'substr("{text}", {start}, {count})', substring(text, start, count)
    yield f'lltostr(strlen("{text}"))', len(text)
    yield f'lltostr(index("{text}", "{wanted}"))', text.find(wanted)
    yield f'lltostr(rindex("{text}", "{wanted}"))', text.rfind(wanted)
    yield f'lltostr(("{text}" > "{wanted}") - ("{text}" == "{wanted}"))', (text > wanted) - (
        text == wanted
    )
    yield f'basename("{text}")', posixpath.basename(trimmed) or trimmed or "."
    folder = posixpath.dirname(trimmed)
    yield f'dirname("{text}")', folder.rstrip("/") or folder[:1] or "."
    yield f'cleanpath("{text}")', text and re.sub("^//", "/", posixpath.normpath(text))
    number = dice.randint(-(2**63) + 1, 2**63 - 1) >> dice.randrange(64)
    yield f'lltostr(strtoll("{number}"))', number


@needs_root
def test_string_subroutines_agree_with_python():
    dice = random.Random(2)
    cases = [case for _ in range(100) for case in string_cases(dice)]
    ours = printed(in_clauses([f'printf("[%s]\\n", {call});' for call, _ in cases])).splitlines()
    assert list(zip(cases, ours)) == [(case, f"[{case[1]}]") for case in cases]


@needs_root
def test_ipv6_addresses_agree_with_python():
    dice = random.Random(3)
    statements, expected = [], []
    for _ in range(40):
        groups = [dice.choice([0, 0, dice.getrandbits(dice.choice([4, 15]))]) for _ in range(8)]
        statements += [f"a[{n}] = htons({group});" for n, group in enumerate(groups)]
        statements.append('printf("%s\\n", inet_ntoa6(a));')
        expected.append(str(ipaddress.IPv6Address(":".join(f"{group:x}" for group in groups))))
    assert printed("uint16_t a[8];" + in_clauses(statements, 45)).splitlines() == expected


def deviation(values):
    mean = Fraction(sum(values), len(values))
    return math.isqrt(int(sum((value - mean) ** 2 for value in values) / len(values)))


SUMMARIES = {
    "sum": sum,
    "min": min,
    "max": max,
    "avg": lambda values: int(Fraction(sum(values), len(values))),
    "stddev": deviation,
}
HISTOGRAMS = {
    "quantize": "",
    "lquantize": ", -100, 1000, 70",
    "llquantize": ", 10, 1, 5, 20",
}


@needs_root
def test_aggregations_agree_with_python():
    dice = random.Random(4)
    values, statements = defaultdict(list), []
    for _ in range(120):
        key = dice.randrange(4)
        value = dice.choice([1, -1]) * dice.getrandbits(dice.choice([3, 10, 19])) + 10**12 * (
            key > 2
        )
        values[key].append(value)
        for name in [*SUMMARIES, *HISTOGRAMS]:
            statements.append(f"@{name}[{key}] = {name}({value}{HISTOGRAMS.get(name, '')});")
    lines = map(json.loads, printed(in_clauses(statements), "--json").splitlines())
    rows = [line for line in lines if line["type"] == "aggregation"]
    assert len(rows) == 4 * 8
    for row in rows:
        given = values[row["keys"][0]]
        if row["function"] in SUMMARIES:
            assert row["value"] == SUMMARIES[row["function"]](given), row
            continue
        homes = Counter(
            n
            for value in given
            for n, b in enumerate(row["buckets"])
            if b["min"] <= value <= b["max"]
        )
        assert homes == {n: bucket["count"] for n, bucket in enumerate(row["buckets"])}, row
        assert sum(homes.values()) == len(given)


@needs_root
def test_a_hundred_aggregations_in_a_clause():
    body = "".join(f'@a{n}[execname, "k", {n}] = quantize({n});' for n in range(100))
    lines = printed(f"BEGIN {{ {body} exit(0); }}", "--json").splitlines()
    assert [json.loads(line)["keys"] for line in lines[1:]] == [
        ["dtrace", "k", n] for n in range(100)
    ]
