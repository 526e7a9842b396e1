"""Symbolizing a CTF trace of a binary with no build id, which may have been rebuilt."""

import os
import re
import shutil
from pathlib import Path

import pytest

from harness import needs_root, run, sonde
from traces import as_babeltrace_counts, events, record, trace

pytestmark = pytest.mark.usefixtures("runtime_folder")

SOURCE = """volatile char padding[PADDING] = { 1 };
__attribute__((noinline)) void NAME(void) { padding[0]++; }
int main(void) { NAME(); }
"""
SMALL, LARGE = 1, 200000


def make(name, padding=SMALL, output="prog", flags=()):
    """Builds with names of one length differ in nothing but their symbols."""
    flags = [*flags, "-finstrument-functions", "-Wl,--build-id=none", f"-DPADDING={padding}"]
    run("gcc", *flags, f"-DNAME={name}", "-xc", "-", "-o", output, input=SOURCE)


def record_functions(*command, has_fingerprints=True):
    record("--preload", "functions", *(command or ["./prog"]))
    for metadata in [] if has_fingerprints else Path("out").rglob("metadata"):
        assert b"checksum" in metadata.read_bytes()
        metadata.write_bytes(metadata.read_bytes().replace(b"checksum", b"whatever"))


def called(folder="out"):
    entries = events(folder, "--symbols", "-e", "*func_entry")
    return " ".join(re.sub(r"0x\w+", "N", entry["fields"]["addr.symbol"]) for entry in entries)


def assert_has_offsets(source="out"):
    assert called(source) == "prog+N prog+N"
    for reader in ["trace", "view", "--symbols"], ["trace", "analyze"], ["fold", "-i"]:
        done = sonde(*reader, source, status=None)
        assert "newer" not in done.stdout
        assert "/prog is missing or has been rebuilt" in done.stderr


@pytest.mark.parametrize("has_fingerprints", [True, False])
@pytest.mark.parametrize("padding", [SMALL, LARGE])
def test_a_rebuilt_binary_gives_offsets(padding, has_fingerprints):
    make("older", padding)
    record_functions(has_fingerprints=has_fingerprints)
    assert called() == "main older" and "older" in trace("analyze", "out").stdout
    before = os.stat("prog")
    make("newer", padding)
    os.utime("prog", ns=(before.st_atime_ns, before.st_mtime_ns))
    assert os.stat("prog").st_size == before.st_size
    assert_has_offsets()


@pytest.mark.parametrize("padding", [SMALL, LARGE])
def test_the_traced_build_may_be_put_back_but_no_earlier_one(padding):
    os.mkdir("earlier")
    os.mkdir("current")
    make("newer", padding, "earlier/prog")
    make("older", padding, "current/prog")
    record_functions("current/prog")
    as_babeltrace_counts()
    os.rename("current", "kept")
    os.rename("earlier", "current")
    assert_has_offsets()
    shutil.copy2("kept/prog", "current/prog")
    assert called() == "main older"


@pytest.mark.parametrize("has_fingerprints", [True, False])
def test_two_builds_in_one_trace(has_fingerprints):
    make("older")
    make("newer", output="next")
    script = "./prog && sleep 0.05 && mv next prog && ./prog"
    record_functions("sh", "-c", script, has_fingerprints=has_fingerprints)
    assert called() == "prog+N prog+N main newer"


@needs_root
def test_the_trace_in_a_recording():
    make("older")
    sonde("record", "--preload", "functions", "./prog")
    assert called("sonde.data") == "main older"
    make("newer")
    assert called("sonde.data") == "prog+N prog+N"


def test_a_plugin_has_a_fingerprint_too():
    make("older", output="plugin.so", flags=["-shared", "-fPIC"])
    host = 'int main() { ((void (*)())dlsym(dlopen("./plugin.so", RTLD_NOW), "older"))(); }'
    run("gcc", "-include", "dlfcn.h", "-xc", "-", "-o", "host", input=host)
    record("--preload", "functions,dl", "./host")
    assert len(events("out", "-e", "*:fingerprint")) == 2
    os.chmod("plugin.so", 0o555)
    assert called() == "older"
    make("newer", output="plugin.so", flags=["-shared", "-fPIC"])
    assert called() == "plugin.so+N"
