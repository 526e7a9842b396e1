"""Writes the first inputs of each fuzz target, from the tests' samples and from real tools.

usage: seeds.py SONDE FOLDER
"""

import gzip
import struct
import subprocess
import sys
import tempfile
from pathlib import Path

HERE = Path(__file__).resolve().parent
TESTS = HERE.parent
SAMPLES = TESTS / "samples"
RECORDINGS = sorted(SAMPLES.glob("*.data"))

sys.path.insert(0, str(TESTS / "support"))
import perf_files  # noqa: E402
from recordings import PERIOD, Recording  # noqa: E402


def output(*command, **options):
    words = [str(word) for word in command]
    return subprocess.run(words, check=True, capture_output=True, **options).stdout


def build(work, *flags):
    output(
        "gcc", "-O2", "-Wl,-z,noseparate-code", *flags, HERE / "seed_program.c", "-o", work / "a"
    )
    return work / "a"


def blocks_of(recording):
    offset, blocks = 16, b""
    while offset < len(recording):
        (size,) = struct.unpack_from("<I", recording, offset + 8)
        blocks += output("zstd", "-d", input=recording[offset + 24 : offset + 24 + size])
        offset += 24 + size
    return blocks


def weighted_blocks():
    made = Recording(("waits", "made up"), ("cpu time", "made up"), ("remark", "a remark"))
    for tid in range(2, 6):
        made.sample(tid * PERIOD, ("brief", 1, tid), "main;work", count=tid - 1)
        made.ran(("brief", 1, tid), tid * PERIOD)
    made.not_sampled(9 * PERIOD, ("brief", 1, -1), 200)
    return b"".join(made.blocks())


def recording(sonde, work):
    program = build(work, "-g", "-static")
    output(sonde, "record", "-F", 200, "--wakers", "-o", work / "small", program)
    for path in *RECORDINGS, work / "small":
        yield blocks_of(path.read_bytes())
    yield (work / "small").read_bytes()
    yield weighted_blocks()


def rare_perf_parts(order):
    """An LBR call stack with branch counters, in a group with the event of --off-cpu."""
    kind = perf_files.BRANCH_CALL_STACK | perf_files.BRANCH_COUNTERS
    made = perf_files.started(perf_files.CALLCHAIN | perf_files.BRANCH_STACK, order, branches=kind)
    made.event(perf_files.RAW, config=10)
    made.name_event(2, b"offcpu-time")
    made.group(0, 2)
    chain = made.counted(perf_files.USER, perf_files.START)
    made.sample(perf_files.START, chain + made.branches(perf_files.START, has_counters=True))
    made.sample(0, made.pack("IIIQ", 16 + len(chain), made.pid, made.pid, 5) + chain, event=2)
    return made.data


def perf_data(sonde, work):
    record = ["perf", "record", "-N", "-F", 200, "-e", "cpu-clock:u"]
    program = build(work, "-g", "-static")
    for options in ("-g", "--call-graph dwarf,512", "-z -g", "-e task-clock:u -d --sample-cpu"):
        output(*record, *options.split(), "-o", work / "perf.data", program)
        yield (work / "perf.data").read_bytes()
    yield output(*record, "-g", "-o", "-", program)
    for path in work / "perf.data", "-":
        piped = output("perf", "record", "-N", "-e", "sched:sched_process_exec", "-o", path, "true")
        yield piped or path.read_bytes()
    for name in "deferred", "compressed", "pipe", "inherited", "every-part":
        yield output("tar", "-xOf", SAMPLES / "perf-7.2.tar.zst", f"{name}.data")
    for order in "<>":
        yield rare_perf_parts(order)


def pprof(sonde, work):
    for path in RECORDINGS[0], SAMPLES / "version-1-labels.data", *(SAMPLES / "text").glob("*.txt"):
        yield gzip.decompress(output(sonde, "export", "--format", "pprof", path))


def text(sonde, work):
    for path in (SAMPLES / "text").glob("*.txt"):
        yield path.read_bytes()
    folded = (SAMPLES / "text" / "folded.txt").read_text()
    yield folded.encode("utf-16")
    yield ("\ufeffa;😀 1\n" * 2).encode("utf-16-be")
    yield gzip.compress(folded.encode(), mtime=0)
    yield output("zstd", input=folded.encode())
    yield output(sonde, "script", "-F", "+pid,+cpu,+srcline", RECORDINGS[-1])[:3000]
    yield (HERE / "seed_flow.json").read_bytes()
    yield output(sonde, "script", "-GF", "+addr", SAMPLES / "version-1-fields.data")[-1000:]
    sample = "job 1 1.000001: 9 cycles:\n\tffffffff81000010 read ([kernel.kallsyms])\n"
    chain = "job 1 1.000002: DEFERRED CALLCHAIN [cookie: 7a]\n\t    1200 main (/job)\n"
    yield f"{sample}\t    7a (cookie) ([unknown])\n\n{chain}\n".encode()


def ctf(sonde, work):
    for trace in SAMPLES.glob("*-kinds*"):
        yield b"\n=stream=\n".join(
            (trace / name).read_bytes() for name in ("metadata", "channel0_0")
        )
    step = b'env {\n\tsonde_clock_step_1 = "set 1 2 3 4";'
    metadata, stream = (SAMPLES / "sonde-kinds-1" / name for name in ("metadata", "channel0_0"))
    yield metadata.read_bytes().replace(b"env {", step) + b"\n=stream=\n" + stream.read_bytes()


def d(sonde, work):
    for path in *(TESTS / "dtrace").rglob("*.d"), *(TESTS.parent / "examples" / "d").glob("*.d"):
        yield path.read_bytes()
    yield from (TESTS / "dtrace/scripts/refusals.txt").read_bytes().splitlines()


def filters(sonde, work):
    yield b'text == "so*\\*" && !(a[3] << 2 >= 0x10) || $ctx.vpid != -1.5e3'
    yield b"(~a & 7 ^ b | real >> 1) < 010"


def target_name(sonde, work):
    yield b"perf record -gF 99 -- sudo -u web env A=b timeout 5 python3 -X dev -m shop 'it'\\''s'"
    yield b"taskset -c 0 java -Dkey=1 -cp a:b -jar app.jar word"
    yield b"process 12 (server) and its 2 descendants, CPU 0"


def python_lines(sonde, work):
    for function in (output, blocks_of, filters, main):
        yield function.__code__.co_linetable


def jit(sonde, work):
    yield b"100 80 first\r\n0x140 200 second [inlined]\n1000 10 last"
    yield "100 80 first\r\n".encode("utf-16")
    load = struct.pack("<IIQQQQQQ", 0, 64, 5, 0, 0x100, 0x100, 0x80, 1) + b"loaded\0\0"
    move = struct.pack("<IIQQQQQQQ", 1, 64, 500, 0, 0, 0x100, 0x800, 0x80, 1)
    yield struct.pack("<6I2Q", 0x4A695444, 1, 40, 62, 0, 1, 0, 0) + load + move


def code(sonde, work):
    output("nasm", "-felf64", TESTS / "programs" / "kernels.asm", "-o", work / "kernels.o")
    for source in work / "kernels.o", build(work):
        output("objcopy", "-O", "binary", "--only-section=.text", source, work / "text")
        yield (work / "text").read_bytes()


def unwind(sonde, work):
    for flags in (
        "-s",
        "-g",
        "-fno-asynchronous-unwind-tables",
        "-gdwarf-4 -gz -fno-asynchronous-unwind-tables",
        "-m32 -Wl,--no-eh-frame-hdr -I/usr/include/x86_64-linux-gnu",
        "-s -no-pie -DWITH_GO_TABLE",
    ):
        yield build(work, *flags.split()).read_bytes()


def dwarf(sonde, work):
    """dwarf.c has the layout."""
    source = TESTS / "programs" / "inlined.c"
    flags = f"-O2 -g -Wl,-z,noseparate-code {source} -o a"
    for script in (
        f"gcc {flags} -gsplit-dwarf -gdwarf-4 && dwp -e a",
        f"clang {flags} -gsplit-dwarf && llvm-dwp -e a -o a.dwp",
        f"gcc {flags} && cp a b && dwz -r -m a.dwp a b",
        f"gcc {flags} && cp a b && dwz -5 -r -m a.dwp a b",
        f"gcc {flags} && cp a b && dwz -5 -r -m a.dwp a b"
        " && objcopy --compress-debug-sections=zstd a",
        f"gcc {flags} -gsplit-dwarf -dumpbase a -dumpdir '' && mv a*.dwo a.dwp"
        r" && sed -i 's/a\.dwo/a.dwp/' a",
    ):
        output("sh", "-c", f"{script} && rm -f *.dwo", cwd=work)
        binary = (work / "a").read_bytes()
        yield struct.pack("<I", len(binary)) + binary + (work / "a.dwp").read_bytes()


def rings(sonde, work):
    """lib/common/protocol.h has the layouts, and rings.c the steps."""

    def step(action, offset, data=b""):
        return struct.pack("<BHB", action, offset, len(data)) + data

    def field(name, kind, size, length_size=0, count=0, labels=bytes(4)):
        return struct.pack("<4BI", kind, size, 0, length_size, count) + name + b"\0" + labels

    def entry(name, *fields):
        body = b"\x0d" + name + b"\0\0" + b"".join(fields) + b"\0"
        return struct.pack("<I", len(body) + 4) + body

    def record(event, payload):
        return struct.pack("<QIHH", 1000 + len(payload), 16 + len(payload), event, 0) + payload

    labelled = field(b"e", 1, 1, labels=struct.pack("<IQQ", 1, 0, 5) + b"low\0")
    catalog = entry(b"a:b", field(b"n", 1, 4), field(b"s", 3, 1)) + entry(
        b"a:c", labelled, field(b"f", 2, 4), field(b"r", 4, 1, count=2), field(b"q", 5, 2, 1)
    )
    for context, caller in (255, b""), (2, b""), (5, bytes(8)):
        events = record(0, caller + b"1234hi\0") * 2 + record(1, caller + b"\x011234ab\x01xy")
        records = record(0xFFFF, bytes(56)) + events
        yield b"".join(
            [
                bytes([context]),
                step(0, 16, struct.pack("<II", 2, len(catalog))),
                step(2, 0, catalog),
                step(3, 0, records),
                step(1, 0, struct.pack("<Q", 3 << 24 | len(records))),
                step(4, 0),
                step(3, len(records), events),
                step(1, 0, struct.pack("<Q", 6 << 24 | len(records + events))),
            ]
        )


def main():
    sonde, corpus = (Path(word).resolve() for word in sys.argv[1:])
    makers = code, ctf, d, dwarf, filters, jit, perf_data, pprof, python_lines, recording, rings
    makers += target_name, text, unwind
    for maker in makers:
        folder = corpus / ("filter" if maker is filters else maker.__name__)
        folder.mkdir(parents=True, exist_ok=True)
        # perf.data names its program, so that stays.
        work = Path(tempfile.mkdtemp(prefix="programs-", dir=corpus))
        seeds = list(maker(sonde, work))
        assert seeds, f"{maker.__name__} has no seeds"
        for number, seed in enumerate(seeds):
            (folder / f"seed-{number}").write_bytes(seed)


if __name__ == "__main__":
    main()
