"""Oversized and deeply nested inputs, and symlinks and FIFOs that another user has planted."""

import gzip
import os
import re
import struct
import subprocess
import zlib
from pathlib import Path

import pytest
from harness import NOBODY, SAMPLES, SONDE, fold, needs_root, run, sonde

MIB = 1 << 20
STORED = SAMPLES / "version-1.data"
# A sanitizer reserves terabytes, and has a cap of its own.
IS_SANITIZED = b"__asan_init" in Path(SONDE).read_bytes()
CAPS = ["prlimit", "--cpu=120" if IS_SANITIZED else "--cpu=30"]
CAPS += [] if IS_SANITIZED else [f"--as={2048 * MIB}"]


def capped(*arguments, status=1):
    """What Sonde says, within a cap on CPU time and memory."""
    environment = dict(os.environ)
    environment["ASAN_OPTIONS"] = os.environ.get("ASAN_OPTIONS", "") + ":hard_rss_limit_mb=3000"
    return run(*CAPS, SONDE, *arguments, status=status, env=environment).stderr


def zstd(data):
    return run("zstd", "-q", input=data, text=False).stdout


def repeated(pack, head, filler, mebibytes):
    """Both formats may be a series of parts, so a huge input is quick to make."""
    return pack(pack(head) + pack(filler * (MIB // len(filler))) * mebibytes)


@pytest.mark.parametrize("pack", [gzip.compress, zstd])
def test_an_endless_line(pack):
    Path("bomb").write_bytes(repeated(pack, b"main;a 1\n", b"a", 100_000))
    assert "a line of over 32 MiB" in capped("fold", "bomb")


@pytest.mark.parametrize(
    "head, filler",
    [
        (b"\x0a\x04\x08\x01\x10\x02\x32\x00\x32\x01a\x32\x01b", b"\x32\x00"),
        ((SAMPLES / "version-1.data").read_bytes()[:16], b"\0"),
        (b"main;a 1\n", b"#" + b" " * 65534 + b"\n"),
    ],
    ids=["pprof", "recording", "comments"],
)
def test_what_unpacks_to_a_hundred_gigabytes(head, filler):
    Path("bomb").write_bytes(repeated(zstd, head, filler, 100_000))
    assert "over 1,000 times its size" in capped("fold", "bomb")


def write_recording(path, blocks, copies=1):
    payload = zstd(blocks)
    with open(path, "wb") as file:
        file.write(STORED.read_bytes()[:16])
        for number in range(copies):
            sizes = len(payload), len(blocks), zlib.crc32(payload)
            header = b"\xc5SCK" + struct.pack("<4I", number, *sizes)
            file.write(header + struct.pack("<I", zlib.crc32(header)) + payload)


def test_a_recording_of_chunks_that_each_unpack_to_the_most():
    unknown_block = b"\x7f\xf0\xff\xff\x07".ljust(16 * MIB - 11, b"\0")
    write_recording("bomb", unknown_block, copies=5000)
    assert "over 1,000 times its size" in capped("fold", "bomb")


def test_a_stack_deeper_than_any_program_has_is_read_whole():
    Path("deep").write_text("f;g;" * 500_000 + "leaf 1\n")
    assert fold("deep").counts == {"f;g;" * 500_000 + "leaf": 1}
    for command in ["report -g", "flame", "view", "export --format pprof -o out"]:
        capped(*command.split(), "deep", status=0)


def test_a_recording_of_a_trace_with_a_million_gaps():
    write_recording("gaps", b"\x0f\x04a\0\x05x" * 1_000_000)
    assert "unfinished" in capped("view", "gaps", status=0)


def test_a_recording_of_many_traces_with_many_files():
    metadata = b"/* CTF 1.8 */ trace { major = 1; minor = 8; byte_order = le; };"
    parts = [b"%d/metadata\0\0%s" % (n, metadata) for n in range(15_000)]
    traces = b"".join(b"\x0f%c%s" % (len(part), part) for part in parts)
    write_recording("traces", traces + b"\x0f\x04a\0\x05x" * 1_000_000)
    said = capped("view", "traces", status=0)
    assert "unfinished" in said and "left out" not in said


def test_more_kinds_of_event_than_can_be_told_apart():
    Path("text").write_text("".join(f"a 1 1.0: 1 ev{n}:\n\t1 f (a)\n\n" for n in range(1100)))
    assert "1024 or more kinds of event" in capped("fold", "-e", "ev1023", "text")


def test_layers_of_compression():
    data = b"main;a 1\n"
    for layers in range(1, 7):
        Path("packed").write_bytes(data := gzip.compress(data))
        said = capped("fold", "packed", status=int(layers > 4))
    assert "over 4 layers" in said


@pytest.mark.parametrize(
    "script",
    [
        "BEGIN { trace(" + "(" * 100_000,
        "BEGIN { trace(" + "-~" * 100_000 + "1); }",
        "BEGIN { trace(pid" + " + pid" * 100_000 + "); }",
        "BEGIN { " + "if (1) { " * 100_000,
        "struct a { " + "struct { " * 100_000,
    ],
    ids=["brackets", "signs", "sum", "blocks", "types"],
)
def test_d_that_nests_too_deeply(script):
    Path("deep.d").write_text(script)
    assert re.search(r"deep\.d:1:\d+: .*(deep|too much)", capped("dtrace", "-e", "-s", "deep.d"))


def test_a_filter_that_nests_too_deeply():
    deep = "(" * 50_000 + "1" + ")" * 50_000
    assert "deep" in capped("trace", "view", "--filter", deep, SAMPLES / "sonde-kinds-1", status=2)


def test_json_that_nests_too_deeply():
    Path("deep.json").write_text('{"type":"probe","output":' + "[" * 1_000_000 + "\n")
    assert "deep.json" in capped("fold", "deep.json")


def test_ctf_metadata_beyond_the_limits():
    os.mkdir("trace")
    Path("trace/metadata").write_text("/* CTF 1.8 */ " + "struct { " * 100_000)
    assert "deep" in capped("trace", "view", "trace")
    os.truncate("trace/metadata", 1 << 40)
    assert "over 64 MiB" in capped("trace", "view", "trace")


def test_a_perf_map_with_a_hole_of_a_terabyte(build):
    script = f"truncate -s 1T /tmp/perf-$$.map; echo $$ >pid; exec {build('split.c')} 20"
    try:
        capped("record", "sh", "-c", script, status=0)
    finally:
        os.remove(f"/tmp/perf-{Path('pid').read_text().strip()}.map")
    assert fold().count(";main;alpha;")


def test_an_input_that_shrinks_while_it_is_read(build, start):
    run("perf", "record", "-g", "-F", "10000", "-o", "perf.data", build("split.c"), 40)
    reader = start(SONDE, "script", "perf.data", stdout=subprocess.PIPE)
    reader.stdout.readline()
    assert reader.poll() is None
    os.truncate("perf.data", 0)
    reader.communicate()
    assert reader.returncode in (0, 1)


def plant(name, target):
    os.symlink(target, name)
    os.lchown(name, NOBODY, NOBODY)


WRITERS = [
    ["record", "-o", "planted/out", "true"],
    ["flame", "-o", "planted/out.svg", STORED],
    ["view", "-o", "planted/out.html", STORED],
    ["stat", "-o", "planted/out", "true"],
    ["dtrace", "-o", "planted/out", "-n", "BEGIN { exit(0); }"],
    ["trace", "record", "-o", "planted/out", "true"],
    ["watch", "-o", "planted/out", "true"],
]


@needs_root
@pytest.mark.parametrize("arguments", WRITERS, ids=lambda arguments: arguments[0])
def test_root_follows_another_users_link_only_to_that_users_folder(runtime_folder, arguments):
    os.mkdir("victim")
    plant("planted", "victim")
    assert "another user's link" in capped(*arguments)
    assert not os.listdir("victim")
    os.chown("victim", NOBODY, NOBODY)
    sonde(*arguments)
    assert os.listdir("victim")


@needs_root
def test_another_users_fifo_does_not_block():
    os.mkfifo("theirs")
    os.chown("theirs", NOBODY, NOBODY)
    os.mkfifo("ours")
    plant("link", "ours")
    for name in "theirs", "link":
        for command in "fold", "view", "trace view", "dtrace -s":
            assert name in capped(*command.split(), name)
        assert "another user's" in capped("flame", STORED, "-o", name)


@needs_root
def test_another_users_link_to_a_pipe_or_to_a_file_of_the_kernel(start):
    holder = start("sleep", 60, stdin=subprocess.PIPE)
    for name, target in {"pipe": "fd/0", "status": "status"}.items():
        plant(name, f"/proc/{holder.pid}/{target}")
        assert "another user's" in capped("fold", name)


def test_a_binary_cannot_name_a_private_file_as_its_source(folder):
    for name in "secret", "public.c":
        Path(name).write_text(f"inside {name}\n")
        os.chmod(name, 0o600)
        loop = "int main(void) { for (volatile int i = 0; i < 99999999; i++); }"
        Path("liar.c").write_text(f'#line 1 "{folder / name}"\n{loop}\n')
        run("gcc", "-g", "liar.c", "-o", "liar")
        sonde("record", "./liar")
        assert ("inside" in sonde("annotate", "main").stdout) == (name == "public.c")
