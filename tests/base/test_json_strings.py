"""Escaping in JSON output: valid UTF-8 is kept, and different bytes never give one string."""

import json
import random
import re
from pathlib import Path

from d_scripts import dtrace
from harness import fold, needs_root, run, sonde
from traces import write_raw_trace

PIECES = [
    *(bytes([byte]) for byte in b'\r\n\t\x01\x1b\x7f\\"x0d \x80\xc3\xff'),
    *(
        text.encode()
        for text in ["\\x0d", "\\xff", "\\u0000", "é", "\x9b", "\u202e", "\ufffd", "😀"]
    ),
    b"\xed\xa0\x80",
    b"\xc0\x80",
    b"\xf0\x9f\x98",
    b"\xf4\x90\x80\x80",
]


def random_strings(seed):
    generator = random.Random(seed)
    longer = {b"".join(generator.choices(PIECES, k=generator.randint(2, 5))) for _ in range(300)}
    return sorted(longer | set(PIECES))


def objects_in(text):
    assert not re.search("[\0-\t\x0b-\x1f\x7f-\x9f\u202e]", text)
    return [json.loads(line) for line in text.split("\n") if line]


def assert_spells(text, raw):
    assert re.sub(rb"\0\\x(..)", lambda mark: bytes([int(mark[1], 16)]), text.encode()) == raw
    if raw.decode(errors="ignore").encode() == raw:
        assert text == raw.decode()


@needs_root
def test_values_keys_and_printed_text_of_d():
    strings = random_strings(1)
    Path("strings").write_bytes(b"\0".join(strings) + b"\0")
    Path("show.c").write_text(
        """#include <stdio.h>
        void show(const char *text) {}
        int main(void) {
            FILE *file = fopen("strings", "r");
            char *text = NULL;
            for (size_t size = 0; getdelim(&text, &size, 0, file) > 0;) show(text);
        }"""
    )
    run("gcc", "show.c")
    script = """pid$target::show:entry { this->s = copyinstr(arg0);
        trace(this->s); printf("<%s>", this->s); @[this->s, ustack(1)] = count(); }"""
    text = dtrace("--json", "-n", script, "-c", "./a.out").stdout
    lines = objects_in(text)
    for raw, firing in zip(strings, lines[: len(strings)], strict=True):
        traced, printed = firing["output"]
        assert_spells(traced, raw)
        assert_spells(printed["values"][0], raw)
        assert_spells(printed["text"], b"<" + raw + b">")
    keys = [row["keys"][0] for row in lines[len(strings) :]]
    assert sorted(keys) == sorted(firing["output"][0] for firing in lines[: len(strings)])
    assert fold("-", input=text).count("show") == len(strings)


@needs_root
def test_a_nul_that_printf_prints():
    script = r'BEGIN { printf("a%cb", 0); printf("%c\\xff", 0); printf("%c", 255); exit(0); }'
    (firing,) = objects_in(dtrace("--json", "-n", script).stdout)
    assert [item["text"] for item in firing["output"]] == ["a\0b", "\0\\x00\\xff", "\0\\xff"]


def test_the_reader_takes_new_and_old_spellings():
    spellings = {"a\0\\xffb": r"a\xffb", "a\\u0000\\xfe": r"a\u0000\xfe", "1.0\\x0d": r"1.0\x0d"}
    firing = {"type": "probe", "time": 1, "provider": "dtrace", "name": "BEGIN"}
    Path("lines").write_text(json.dumps({**firing, "output": list(spellings)}) + "\n")
    sonde("export", "--format", "perfetto", "-o", "out.json", "lines")
    events = json.loads(Path("out.json").read_text())["traceEvents"]
    (fields,) = (event["args"] for event in events if "BEGIN" in event["name"])
    assert list(fields.values()) == list(spellings.values())


def test_fields_of_a_trace():
    strings = random_strings(2)
    write_raw_trace(
        'event { name = "e"; fields := struct { string s; }; };', b"\0".join([*strings, b""])
    )
    events = objects_in(sonde("trace", "view", "--json", "out").stdout)
    for raw, event in zip(strings, events, strict=True):
        assert_spells(event["fields"]["s"], raw)
