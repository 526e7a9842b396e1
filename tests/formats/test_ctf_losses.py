"""Discarded events and steps of the wall clock in a CTF trace, as `trace view` reports them."""

import json
import random
import re
import struct
from pathlib import Path

import pytest
from harness import run
from traces import record, trace

METADATA = """/* CTF 1.8 */
typealias integer { size = 64; align = 8; } := u64;
trace { major = 1; minor = 8; byte_order = le; };
env { %s };
clock { name = c; freq = 1000000000; offset = 5000000000; absolute = true; };
typealias integer { size = 64; align = 8; map = clock.c.value; } := time;
stream {
    packet.context := struct {
        time timestamp_begin; time timestamp_end; u64 content_size; u64 packet_size;
        u64 packet_seq_num; u64 events_discarded; u64 cpu_id;
    };
    event.header := struct { time timestamp; };
};
event { name = "e"; fields := struct { u64 n; }; };
"""


def packet(begin, end, times, number=0, discarded=0, cpu=0):
    bits = 8 * (56 + 16 * len(times))
    header = struct.pack("<7Q", begin, end, bits, bits, number, discarded, cpu)
    return header + b"".join(struct.pack("<QQ", time, 1) for time in times)


def write(*streams, env=""):
    Path("out").mkdir()
    Path("out/metadata").write_text(METADATA % env)
    for cpu, stream in enumerate(streams):
        Path(f"out/s{cpu}").write_bytes(stream)


def lines(*options):
    return list(map(json.loads, trace("view", "--json", "out", *options).stdout.splitlines()))


def losses_in(text):
    found = re.findall(r"(\d+) (event|packet)[a-z ]* between \[(\S+)\] and \[(\S+)\]", text)
    return sorted(
        (kind, int(count), *(int(time.replace(".", "")) for time in times))
        for count, kind, *times in found
    )


def assert_losses_are_babeltraces():
    theirs = losses_in(run("babeltrace2", "--clock-seconds", "out").stderr)
    assert theirs and losses_in(trace("view", "--clock-seconds", "out").stderr) == theirs
    found = lines()
    assert theirs == sorted(
        (line["name"][len("sonde:discarded_") : -1], *list(line["fields"].values())[:3])
        for line in found
        if line["name"].startswith("sonde:discarded_")
    )
    assert [line["time"] for line in found] == sorted(line["time"] for line in found)
    assert all({"name", "time", "host", "context", "fields"} <= line.keys() for line in found)


@pytest.mark.parametrize("seed", range(3))
def test_losses_are_placed_as_babeltrace_places_them(seed):
    generator = random.Random(seed)
    streams = [b""] * 3
    for cpu in range(3):
        time = number = discarded = 0
        for _ in range(30):
            times = sorted(
                time + generator.randrange(999) for _ in range(generator.randrange(2, 6))
            )
            streams[cpu] += packet(times[0], times[-1], times[1:-1], number, discarded, cpu)
            time = times[-1]
            number += generator.choice([1, 1, 1, 2, 9])
            discarded += generator.choice([0, 0, 1, 500])
    write(*streams)
    assert_losses_are_babeltraces()


def test_sondes_own_losses(emitter, runtime_folder):
    record("--subbuf-size=4k", "--num-subbuf=2", emitter, "plain", 20000)
    assert_losses_are_babeltraces()


def test_losses_follow_the_choice_of_events_and_times():
    write(packet(10, 20, [15], discarded=3) + packet(30, 40, [35], 1, 7))
    first, _, second, _ = lines()
    assert list(first["fields"].values()) == [3, None, 5_000_000_020, "out/s0"]
    assert (second["time"], second["context"]) == (5_000_000_020, {"cpu_id": 0})
    for choice in ("-e", "e"), ("-x", "sonde:*"), ("-f", "n == 1"):
        assert [line["name"] for line in lines(*choice)] == ["e", "e"]
        assert "3 events were discarded before [" in trace("view", "out", *choice).stderr
    assert [line["fields"].get("count") for line in lines("--begin", "5.000000036")] == [4]
    assert [line["fields"].get("count") for line in lines("--end", "5.000000019")] == [3, None]


def test_a_suspend_in_the_metadata():
    step = 'sonde_clock_step_1 = "suspend 100 200 5000000000 65000000000";'
    write(packet(0, 300, [100, 150, 200]), env=step + 'sonde_clock_step_2 = "set 1 2 3";')
    assert [line["wall_time"] for line in lines()] == [5_000_000_100, None, 65_000_000_200]
    viewed = trace("view", "--wall-clock", "--clock-seconds", "--begin", "60", "out")
    assert viewed.stdout.startswith("[65.000000200]")
    (told,) = viewed.stderr.splitlines()
    assert "suspended for 60.000 s between [5.000000100] and [5.000000200]" in told
