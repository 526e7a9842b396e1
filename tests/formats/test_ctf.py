"""Reading CTF that others, or earlier releases, have written."""

import random
import shutil
import struct
from pathlib import Path

import pytest
from harness import SAMPLES, failure, run
from traces import as_babeltrace_counts, events, trace, write_raw_trace


@pytest.mark.parametrize("sample", ["lttng-kinds", "sonde-kinds-1"])
@pytest.mark.parametrize("options", ["", "--clock-seconds --no-delta", "--clock-date --clock-gmt"])
def test_a_sample_prints_as_in_babeltrace(sample, options):
    theirs = run("babeltrace2", *options.split(), SAMPLES / sample).stdout
    assert trace("view", *options.split(), SAMPLES / sample).stdout == theirs
    assert theirs.count("\n") == 15


def test_choosing_events():
    sample = SAMPLES / "lttng-kinds"
    lines = trace("view", "--clock-seconds", sample).stdout.splitlines()
    first, last = (line[1 : line.index("]")] for line in (lines[1], lines[3]))
    chosen = events(sample, "--begin", first, "--end", last, "-f", "colour != 10")
    assert [event["fields"]["colour"] for event in chosen] == [
        {"value": 6, "labels": ["some", "six"]},
        {"value": -3, "labels": ["below"]},
    ]
    chosen = events(sample, "-e", "kinds:a*", "-x", "*answered", "-f", 'string == "caf*"')
    assert [event["fields"] for event in chosen] == [{"string": 'café "?"\n\t\x01\\'}]


@pytest.mark.parametrize("seed", range(10))
def test_random_bit_fields(seed):
    generator = random.Random(seed)
    # babeltrace2 prints 0 for hex of 61 to 63 bits.
    sizes = [generator.choice([*range(1, 61), 64]) for _ in range(12)]
    sizes.append(8 - sum(sizes) % 8)
    fields = "".join(
        f"integer {{ size = {size}; align = 1; signed = {generator.randrange(2)};"
        f" base = {generator.choice([2, 8, 10, 10, 16])}; }} f{number};"
        for number, size in enumerate(sizes)
    )
    data = generator.randbytes(sum(sizes) // 8 * 20)
    write_raw_trace(
        f"event {{ name = e; fields := struct {{ {fields} }}; }};", data, "lb"[seed % 2] + "e"
    )
    assert as_babeltrace_counts() == (20, 0)


def test_nested_types_and_a_short_clock():
    declarations = """typealias integer { size = 8; } := byte; typedef byte pair[2];
        clock { name = c; freq = 1000; offset_s = 86400; };
        stream { event.header := struct {
            integer { size = 8; map = clock.c.value; } timestamp; }; };
        variant choice { string a; struct { byte n; pair rows[n]; } b; };
        event { name = "e"; fields := struct {
            enum : byte { a, b = 1 ... 5 } tag; variant choice <tag> v;
            floating_point { exp_dig = 8; mant_dig = 24; byte_order = be; align = 8; } f; }; };"""
    data = b"\xf0\0hi\0" + struct.pack(">f", 1.5) + b"\x10\3\2\1\2\3\4" + struct.pack(">f", -2e9)
    write_raw_trace(declarations, data)
    assert as_babeltrace_counts() == (2, 0)
    assert events()[1]["fields"]["v"] == {"b": {"n": 2, "rows": [[1, 2], [3, 4]]}}


def test_text_stays_text():
    write_raw_trace(
        'event { name = "e\\033"; fields := struct { string s; }; };', b"\x1b[1m\xc2\x9b\xff\0"
    )
    assert trace("view", "out").stdout == 'e\\x1b: { s = "\\e[1m\\xc2\\x9b\\xff" }\n'


@pytest.mark.parametrize(
    "declarations, told",
    [
        ("\nevent { fields := struct { word a; }; };", "line 2: the type 'word' is not declared"),
        ("event { fields := struct { string a[n]; }; };", "'a' needs 'n'"),
        ("event { name = e", "expected ';', and found 'the end'"),
        ("struct {" * 200, "nested more than 100 deep"),
    ],
    ids=["type", "length", "cut", "deep"],
)
def test_bad_metadata(declarations, told):
    write_raw_trace(declarations, b"")
    assert told in failure("trace", "view", "out")


def test_a_cut_trace_gives_what_is_there():
    shutil.copytree(SAMPLES / "sonde-kinds-1", "out")
    (stream,) = Path("out").glob("channel0_*")
    whole = trace("view", "out").stdout
    stream.write_bytes(stream.read_bytes()[:-10])
    done = trace("view", "out")
    assert done.stdout.splitlines() == whole.splitlines()[:-1] and "missing" in done.stderr
