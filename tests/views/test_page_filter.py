"""The page's filter box, which must keep the events that `trace view --filter` keeps."""

import json
import math
import os
import random
import re
import struct
from pathlib import Path

import pytest
from harness import SAMPLES, sonde
from pages import Page
from traces import events, write_trace

LTTNG = SAMPLES / "lttng-kinds"
SERVER = SAMPLES / "version-1-trace.data"
SEED = int(os.environ.get("SEED", 1))
EXPRESSIONS = int(os.environ.get("EXPRESSIONS", 90))

COMPARISONS = "== != < <= > >=".split()
BITWISE = "& | ^ << >>".split()
NUMBERS = """0 1 2 3 31 32 63 64 010 08 0xff 0XFFul 7U 2147483648 4294967295 9007199254740993
    9223372036854775807 9223372036854775808 0xffffffffffffffff 99999999999999999999
    0.0 .5 1. 2e7 1E-3 1e999 0x1.8p1 0x.8 9007199254740992.0""".split()
STRINGS = ['""', '"*"', '"a*"', '"*a*c*"', r'"\*"', r'"*\n\t*"', r'"*\\"', r'"*\"*"', '"*é*"']
SLIPS = [*'()[]"=+*.$ 9x', "&&", "$ctx.", "0x", "[-1]", "[ +0 ]"]

FILTER_EACH = """
const { events } = sonde.context.data;
return arguments[0].map((filter) => {
    sonde.store.set({ filter });
    const view = sonde.views.get("events"), quoted = view.message.querySelector("code");
    return {
        times: Array.from(view.table.rows, (row) => events.time[row] - events.time[0]),
        message: quoted ? view.message.lastChild.textContent.trim() : "",
        is_wrong: view.field.getAttribute("aria-invalid") === "true",
    };
});
"""


def filtered(page, *filters):
    return page.script(FILTER_EACH, filters)


def write_nested_trace(folder):
    """What LTTng's sample lacks: structures, variants, odd bytes, and one name in three scopes."""
    Path(folder).mkdir()
    Path(folder, "metadata").write_text(
        """/* CTF 1.8 */
        typealias integer { size = 64; align = 8; } := u64;
        typealias integer { size = 64; align = 8; signed = true; } := i64;
        typealias floating_point { exp_dig = 11; mant_dig = 53; align = 8; } := real;
        trace { major = 1; minor = 8; byte_order = le; };
        stream {
            packet.context := struct { u64 cpu_id; i64 n; };
            event.header := struct { u64 id; u64 timestamp; };
            event.context := struct { i64 vtid; u64 ip; string procname; struct { i64 a; } deep; };
        };
        event { name = "nested"; id = 0; context := struct { i64 n; }; fields := struct {
            i64 n; real x; string s;
            struct { i64 a; struct { string s; real row[2]; } inner; } deep;
            enum : u64 { number, text } tag; variant <tag> { i64 number; string text; } choice;
        }; };
        event { name = "other"; id = 1; fields := struct { string n; struct { i64 a; } x[2]; }; };
        """
    )
    integers = [0, 1, -1, 2**31, -(2**31) - 1, 2**53 + 1, -(2**63), 2**63 - 1]
    reals = [0.0, -0.0, 0.5, 2.0**53, math.inf, -math.inf, math.nan]
    texts = [
        b"",
        b"abc",
        b"a*c",
        b"a b,%41=\\",
        b"\x1b",
        b"\\x1b",
        b"\xff\xc3",
        "é\uffff😀".encode(),
    ]
    choose = random.Random(SEED).choice
    makers = {
        "i": lambda: struct.pack("<q", choose(integers)),
        "r": lambda: struct.pack("<d", choose(reals)),
        "s": lambda: choose(texts) + b"\0",
        **{digit: lambda digit=digit: struct.pack("<Q", int(digit)) for digit in "017"},
    }
    stream = struct.pack("<Qq", 1, -1)
    for time in range(60):
        id, members = choose([(0, "iirsisrr0i"), (0, "iirsisrr1s"), (1, "sii")])
        stream += struct.pack("<QQ", id, 10**9 + time)
        stream += b"".join(makers[member]() for member in "7isi" + members)
    Path(folder, "stream").write_bytes(stream)
    return folder


def operands(name, value):
    """Each way to name a part of a value from --json, and that part."""
    if isinstance(value, dict) and "labels" in value:
        value = value["value"]
    yield name, value
    items = list(value.values()) if isinstance(value, dict) else value
    if isinstance(items, list):
        yield from ((f"{name}[{index}]", item) for index, item in enumerate([*items, 0]))
    for member in value if isinstance(value, dict) else []:
        yield from operands(f"{name}.{member}", value[member])


class Expressions:
    """Random ones, mostly about the fields and values of one event, so that many keep some."""

    def __init__(self, listed):
        self.random = random.Random(SEED)
        self.events = [
            [
                operand
                for prefix, scope in [("", "fields"), ("$ctx.", "context")]
                for name, value in event[scope].items()
                for operand in operands(prefix + name, value)
            ]
            for event in listed
        ]

    def literal(self, value):
        if not isinstance(value, str):
            is_own = isinstance(value, (int, float)) and self.random.random() < 0.7
            return repr(value) if is_own else self.random.choice(NUMBERS)
        value = value.partition("\0")[0]  # --json marks bytes that are not UTF-8 so
        end = self.random.randrange(len(value) + 1)
        escaped = [re.sub(r'["\\*]', r"\\\g<0>", part) for part in (value, value[:end])]
        return self.random.choice([f'"{escaped[0]}"', f'"{escaped[1]}*"'] * 6 + STRINGS)

    def comparison(self, event):
        choose = self.random.choice
        name, value = choose(event if self.random.random() < 0.95 else choose(self.events))
        if isinstance(value, (dict, list)):  # which no operator takes, so try once more
            name, value = choose(event)
        other = choose([self.literal(value)] * 6 + [choose(event)[0], choose(STRINGS)])
        if not isinstance(value, str):
            name = choose(["", "", "", "-", "~", "!", "+"]) + name
            while self.random.random() < 0.3:
                name += f" {choose(BITWISE)} {choose(['', '-', '~'])}{choose(NUMBERS)}"
        sides = self.random.sample([name, other], 2)
        return choose([f" {choose(COMPARISONS)} ".join(sides)] * 9 + [f"({name})"])

    def expression(self, event, depth):
        if not depth:
            return self.comparison(event)
        left, right = (self.expression(event, self.random.randrange(depth)) for _ in "lr")
        operator = self.random.choice(["&&", "||"] * 8 + COMPARISONS + BITWISE)
        form = self.random.choice(["{} {} {}", "{}{}{}", "({}) {} ({})", "!({} {} {})"])
        return form.format(left, operator, right)

    def any(self):
        return self.expression(self.random.choice(self.events), self.random.randrange(4))

    def damaged(self):
        """The parenthesis keeps it from being read as a list of search terms."""
        text = self.any()
        place = self.random.randrange(len(text))
        slip = self.random.choice(SLIPS)
        return f"( {text[:place]}{slip}{text[place + self.random.randrange(3):]})"


@pytest.mark.parametrize("trace", [LTTNG, SERVER, None], ids=["lttng", "server", "nested"])
def test_random_expressions_keep_the_command_lines_events(browser, trace):
    trace = trace or write_nested_trace("out")
    listed = events(trace)
    make = Expressions(listed)
    filters = [make.any() for _ in range(EXPRESSIONS)]
    filters += [make.damaged() for _ in range(EXPRESSIONS // 3)]
    page = Page(browser, trace, fragment="tab=events")
    selective = refused = 0
    for text, shown in zip(filters, filtered(page, *filters)):
        printed = sonde("trace", "view", "--json", f"--filter={text}", trace, status=None)
        if printed.returncode:
            column, fault = re.search(r"wrong at column (\d+); (.*)", printed.stderr).groups()
            column = len(text.encode()[: int(column) - 1].decode()) + 1
            assert shown["is_wrong"] and shown["message"] == f"Column {column}: {fault}", text
            refused += 1
            continue
        lines = printed.stdout.split("\n")[:-1]
        times = [json.loads(line)["time"] - listed[0]["time"] for line in lines]
        if shown["is_wrong"]:
            assert "no event has" in shown["message"] and not times, text
        else:
            assert shown["times"] == times, text
        selective += 0 < len(times) < len(listed)
    assert selective > EXPRESSIONS // 6 and refused > EXPRESSIONS // 10


def test_expressions_on_lttngs_trace_keep_the_known_events(browser):
    counts = {
        "colour == 6 || colour == -3": 2,
        "wide == 18446744073709551613 && wide < 0": 1,
        "tiny & 2 == 2": 3,
        "_sequence_length == 3 && sequence[1] == -2": 1,
        r'string == "caf*\n\t*\\"': 1,
        "$ctx.cpu_id == 0": 15,
        "!truth": 3,
        "(" * 99 + "1" + ")" * 99: 15,
    }
    shown = filtered(Page(browser, LTTNG), *counts)
    assert {text: len(each["times"]) for text, each in zip(counts, shown)} == counts
    assert not any(each["message"] for each in shown)


def write_counting_trace(folder, count):
    """A context and a nested field that differ in each event, and a sequence of any length."""
    Path(folder).mkdir()
    Path(folder, "metadata").write_text(
        """/* CTF 1.8 */
        typealias integer { size = 64; align = 8; } := u64;
        trace { major = 1; minor = 8; byte_order = le; };
        stream {
            event.header := struct { u64 id; u64 timestamp; };
            event.context := struct { u64 cycles; string procname; };
        };
        event { name = "e"; id = 0; fields := struct { u64 n; u64 row[n]; struct { u64 a; } d; }; };
        """
    )
    with open(Path(folder, "stream"), "wb") as stream:
        for i in range(count):
            stream.write(struct.pack("<3Q", 0, 10**9 + i, 7 * i))
            stream.write(b"late\0" if i >= count - 2 else b"la\0")
            stream.write(struct.pack(f"<{i % 3 + 2}Q", i % 3, *[i] * (i % 3), i // 2))


def test_events_share_operand_lists_whatever_their_values(browser):
    write_counting_trace("out", 3000)
    kept = {
        "$ctx.cycles == 0 || $ctx.cycles == 14000": [0, 2000],
        '$ctx.procname == "late"': [2998, 2999],
        "d.a == 700": [1400, 1401],
        "row[1] < 9": [2, 5, 8],
    }
    page = Page(browser, "out")
    assert [shown["times"] for shown in filtered(page, *kept)] == list(kept.values())
    assert page.script("return new Set(sonde.context.data.events.operandList).size") < 10
    page = Page(browser, "--time", "0.000002,", "out")
    assert filtered(page, "$ctx.cycles == 14007 && d.a == 1000")[0]["times"] == [1]


def test_json_gives_a_shadowed_context_its_full_name():
    lines = sonde("trace", "view", "--json", "-e", "nested", write_nested_trace("out")).stdout
    event = dict(json.loads(lines.split("\n")[0], object_pairs_hook=list))
    keys = [key for key, _ in event["context"]]
    assert keys == ["cpu_id", "stream.packet.context.n", "vtid", "ip", "procname", "deep", "n"]
    assert event["context"][1][1] == -1


def test_the_box_searches_and_says_what_it_does_not_understand(browser):
    fired = [
        (0, 7, "app:get", {"cpu": 1, "size": 64, "path": "/a b"}),
        (1, 7, "app:get", {"cpu": 0, "size": 8, "path": "/order"}),
        (2, 8, "app:put", {"cpu": 1, "size": 0, "path": "size"}),
        (3, 8, "app:spawn", {"cpu": 0, "thread": 5}),
    ]
    write_trace("out", fired)
    everything = [0, 1, 2, 3]
    kept = {
        "cpu == 1 && tid == 7": [0],
        'event == "app:*t" && $ctx.vtid != 7': [2],
        "ORDER": [1],
        '-"a b" -put': [1, 3],
        "size>=8 path~ORD": [1],
        'path="/a b"': [0],
        "event=app:get -cpu=0": [0],
        "-size>=64 tid=7": [1],
        "size=64": [0],
        "size!=64": [1, 2],
        "size<8": [2],
        "size<=8 size>0": [1],
        "cpu=0": [1, 3],
        '-path="/a b" -path~order -event=app:spawn': [2],
    }
    remarked = {
        "size": ([2], 1, "to test the field, compare it"),
        "size > 0 order": ([1], 10, "searched for as a word"),
        "path!=/order": ([0, 2], 7, "taken as a string"),
        "path == 5": ([], 6, "compares a string with a number"),
        "size[0] == 1": ([], 1, "no item with that index"),
        "size > 0 && thread == 5": ([], 13, "no selected event has both"),
        "thread == 5": ([3], 1, "only events with a field thread"),
        "-size>=64": ([], 1, "negates a number"),
    }
    wrong = {
        "size > 0 && sise < 9": (13, "no event has the field sise"),
        "sise=1": (1, "no event has the field sise"),
        "size > sise": (8, "no event has the field sise"),
        "path == order": (9, "a string needs double quotes"),
        "vtid == 7": (1, "try $ctx.vtid"),
        "$ctx.size == 7": (1, "no event has the context $ctx.size; try size"),
        "size=big": (6, "expected a number"),
        "size >": (7, "expected a field"),
        "size = 8 && cpu = 0": (6, "expected an operator"),
        "size > 0 and cpu == 0": (10, "expected an operator"),
        "size + 1 > 2": (6, "no arithmetic"),
        'path == "/a': (12, "a string has no end"),
        "(" * 100 + "1" + ")" * 100: (101, "nested too deeply"),
        "1||(" * 16 + "1" + ")" * 16: (66, "nested too deeply"),
        "size == <b>": (9, "expected a field"),
    }
    page = Page(browser, "out")
    for text, shown in zip(kept, filtered(page, *kept)):
        assert shown == {"times": kept[text], "message": "", "is_wrong": False}, text
    told = {**remarked, **{text: (everything, *fault) for text, fault in wrong.items()}}
    for text, shown in zip(told, filtered(page, *told)):
        times, column, words = told[text]
        assert (shown["times"], shown["is_wrong"]) == (times, text in wrong), text
        assert shown["message"].startswith(f"Column {column}: "), text
        assert words in shown["message"], text
    assert page["#filter-message code"].text == "size == <b>"
    assert page["#filter-message mark"].text == "<"
