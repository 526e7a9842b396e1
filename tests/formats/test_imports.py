"""Reading perf.data, perf script, folded stacks, pprof, and bcc's, bpftrace's and DTrace's text."""

import gzip
import os
import random
import re
import shutil
import struct
from collections import Counter
from pathlib import Path

import pytest
from harness import (
    PROGRAMS,
    SAMPLES,
    SONDE,
    Stacks,
    assert_is_split,
    failure,
    fold,
    go,
    needs_root,
    report_rows,
    run,
    sonde,
)

TEXTS = sorted((SAMPLES / "text").glob("*.txt"))


@pytest.fixture(autouse=True)
def private_perf_cache(monkeypatch, folder):
    monkeypatch.setenv("PERF_BUILDID_DIR", str(folder / ".debug"))
    monkeypatch.setenv("HOME", str(folder))


def perf_record(*arguments):
    run("perf", "record", "-o", "perf.data", "-F", 999, "-e", "cpu-clock", *arguments)


def perf_samples(*options):
    return run("perf", "script", "-G", *options).stdout.splitlines()


@needs_root
@pytest.mark.parametrize("options", [[], ["-g"], ["-z"], ["-e", "faults", "-d", "--sample-cpu"]])
def test_perf_data_has_the_samples_and_names_that_perf_finds(build, options):
    perf_record(*options, build("split.c"), 15)
    fields = ["-F", "comm,tid,time,period,event"]
    assert sonde("script", "-G", *fields).stdout.split() == " ".join(perf_samples(*fields)).split()
    theirs = Counter(line.split()[1] for line in perf_samples("-F", "ip,sym"))
    ours = sonde("script", "-G", "-F", "ip,sym", "perf.data").stdout
    for name in ("alpha", "beta", "gamma_"):
        assert ours.count(f" {name}\n") == theirs[name] > 10
    table = report_rows("-n", "--no-children", "-g", "none", "-s", "sym")
    assert [f"{theirs['alpha']}", "[.] alpha"] in [row[1:] for row in table]


@needs_root
@pytest.mark.parametrize("options", [[], ["-z"]])
def test_perfs_stack_copies_go_through_sondes_unwinder(build, options):
    perf_record("--call-graph", "dwarf,65528", *options, build("shapes.c"), "deep", 40)
    if "-z" not in options:
        os.remove("shapes")  # perf's cache has it
    stacks = fold()
    assert stacks.count(r";_start;.*;main;deep;(descend;){40}hot;") == stacks.count(";hot;") > 200
    flat = report_rows("-n", "--no-children", "-g", "none", "-s", "sym")[0]
    assert flat[1:] == [str(stacks.count(";hot;$")), "[.] hot"]


@needs_root
def test_perf_data_from_a_pipe_with_kernel_names(build):
    program = build("shapes.c", "-fno-omit-frame-pointer")
    script = f"perf record -q -g -e cpu-clock -o - {program} in_kernel | {SONDE} fold"
    assert Stacks(run("sh", "-c", script).stdout).share(";read;entry_SYSCALL.*;vfs_read;") > 80


@needs_root
def test_a_group_that_its_leader_samples(build):
    run(
        "perf",
        "record",
        "-o",
        "perf.data",
        "-e",
        "{cpu-clock,faults}:S",
        build("shapes.c"),
        "fault",
        20000,
    )
    fields = ["-F", "period,event"]
    theirs = " ".join(perf_samples(*fields)).split()
    assert sonde("script", *fields).stdout.split() == theirs and "faults:" in theirs


@needs_root
def test_a_rebuilt_binary_does_not_name_a_perf_data(build):
    perf_record("-N", build("split.c"), 20)
    os.makedirs("kept")
    shutil.move("split", "kept")
    build("inlined.c", name="split")
    assert fold().share(r";split\+0x") > 90 and "--symfs" in sonde("fold").stderr
    assert fold("--symfs", "kept").share(";alpha;") > 40


@needs_root
def test_a_cut_or_damaged_perf_data(build):
    perf_record("-g", build("split.c"), 20)
    data, generator = Path("perf.data").read_bytes(), random.Random(3)
    start, size = struct.unpack_from("<QQ", data, 40)
    Path("cut").write_bytes(data[: start + size // 2])
    assert "cut short" in sonde("fold", "cut").stderr
    assert 0 < fold("cut").total < fold("perf.data").total
    for _ in range(30):
        damaged = bytearray(data)
        for _ in range(8):
            damaged[generator.randrange(8, generator.choice([600, len(data)]))] ^= 1 << _
        Path("damaged").write_bytes(damaged)
        assert sonde("report", "damaged", status=None).returncode in (0, 1)


@pytest.mark.parametrize("order", "<>")
def test_perf_data_in_either_byte_order_with_an_unknown_record(order):
    def record(kind, mode, body):
        return struct.pack(order + "IHH", kind, mode, 8 + len(body)) + body

    ip, tid, chain, period = 1, 2, 32, 256
    attributes = struct.pack(order + "IIQQQ", 1, 64, 0, 1, ip | tid | chain | period) + bytes(32)
    user = 2**64 - 512
    Path("f").write_bytes(
        struct.pack(order + "QQ", 0x32454C4946524550, 16)
        + record(64, 0, attributes)
        + record(3, 0, struct.pack(order + "II8s", 7, 7, b"router"))
        + record(1, 2, struct.pack(order + "IIQQQ8s", 7, 7, 0x1000, 0x1000, 0, b"/no/app"))
        + record(999, 0, bytes(8))
        + record(9, 2, struct.pack(order + "QIIQQQQQ", 0x1010, 7, 7, 5, 3, user, 0x1010, 0x1021))
    )
    done = sonde("fold", "--weight", "period", "f")
    assert done.stdout == "router;app+0x20;app+0x10 5\n"
    assert "skipped 1 record of kinds" in done.stderr


@needs_root
@pytest.mark.parametrize(
    "options",
    [
        [],
        ["--header", "--ns"],
        ["-F", "+pid,+misc"],
        ["-F", "comm,pid,tid,cpu,time,event,ip,sym,dso"],
        ["-F", "comm,tid,event,ip,sym"],
        ["-F", "comm,tid,ip,sym,dso"],
        ["-F", "+srcline"],
        ["--show-task-events", "--show-mmap-events"],
        ["-G"],
        ["-F", "comm,ip,sym"],
        ["-F", "comm,tid,misc,time,ip,sym"],
        *(["-G", "-F", f"comm,{more}ip,sym"] for more in ("", "tid,", "tid,period,", "event,")),
        *(["-G", "-F", f"comm,tid,time,{more}ip,sym,dso"] for more in ("", "period,")),
    ],
)
def test_perfs_text_in_its_layouts(build, options):
    program = build("split.c", "-fno-omit-frame-pointer", "-no-pie", name="a 1 (b)")
    perf_record("-g", "--sample-cpu", "--all-user", program, 4)
    done = sonde("fold", input=run("perf", "script", *options).stdout)
    stacks, direct = Stacks(done.stdout), fold("perf.data")
    assert "skipped" not in done.stderr and stacks.total == direct.total
    for name in ("alpha", "beta"):
        pattern = rf"^a 1 \(b\);(.*;)?{name};$"
        assert stacks.count(pattern) == direct.count(pattern) > 0, stacks


@pytest.mark.parametrize("path", TEXTS, ids=lambda path: path.stem)
@pytest.mark.parametrize(
    "save",
    [
        lambda text: text.encode(),
        lambda text: text.rstrip("\n").encode(),
        lambda text: ("\n# a comment\n\n" + text + "\n\n").encode(),
        lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
        lambda text: text.replace("\n", "\r").encode(),
        lambda text: text.replace("\n", "\r\n").encode("utf-16"),
        lambda text: ("\ufeff" + text).encode("utf-16-be"),
        lambda text: gzip.compress(text[:40].encode()) + gzip.compress(text[40:].encode()),
        lambda text: run("zstd", input=text.encode("utf-16"), text=False).stdout,
    ],
    ids="plain unended comments windows mac utf16 utf16be gzip zstd".split(),
)
def test_text_however_it_was_saved(path, save):
    done = sonde("fold", "-q", input=save(path.read_text()), text=False)
    assert (done.stdout, done.stderr) == (path.with_suffix(".folded").read_bytes(), b"")


@pytest.mark.parametrize("path", TEXTS, ids=lambda path: path.stem)
def test_every_reader_takes_every_text(path):
    for command in (["report", "-g"], ["script"], ["flame"], ["diff", "--children", path]):
        assert "main" in sonde(*command, path).stdout, command
    assert "+0.00" in sonde("diff", path, path).stdout


@pytest.mark.parametrize("option", "pid tid kernel jit all addrs".split())
def test_compat(option):
    expected = (SAMPLES / "text" / f"perf-script.{option}").read_text()
    assert (
        sonde("fold", "--compat", "--" + option, SAMPLES / "text/perf-script.txt").stdout
        == expected
    )


def test_a_bad_line_is_reported_with_its_number():
    done = sonde("fold", input="a;b 1\na;c 1,5\n\na;d -2\na;b 2\n")
    assert done.stdout == "a;b 3\n"
    assert re.findall(r"stdin: line (\d+) is skipped", done.stderr) == ["2", "4"]


def test_a_stack_that_lacks_its_count_is_not_joined_to_the_next():
    for text in ("    c\n    d\n\n    e\n        4\n", "@[\n    c\n@[\n    e\n]: 4\n"):
        done = sonde("fold", input=text)
        assert done.stdout == "e 4\n" and "is skipped" in done.stderr


def test_records_that_are_no_samples_and_names_that_end_in_a_number():
    text = "swapper     0     0.000000: PERF_RECORD_MMAP -1/0: [0xff(0x1) @ 0]: x [kernel]\n"
    text += "my worker 1 12345 \n\t          401151 spin\n"
    assert fold(input=text).counts == {"my worker 1;spin": 1}
    assert "is not a Sonde" in failure("fold", input="heap profile: 64: 100 [2020: 5] @ heap/1x\n")


def test_counts_survive_a_trip_through_script():
    text = sonde("script", input="a;b 90\na;c 10\n").stdout
    assert sorted(fold(input=text).counts.values()) == [10, 90]


def test_each_bpftrace_map_is_an_event():
    assert fold("-e", "bytes", SAMPLES / "text" / "bpftrace.txt").counts == {"main": 4096}


def test_random_folded_stacks_add_up():
    generator, expected, lines = random.Random(4), Counter(), []
    for _ in range(20000):
        depth = generator.randint(1, 5)
        stack = ";".join(generator.choice(["a", "b c", "f(int) 2", "é"]) for _ in range(depth))
        eighths = generator.randint(1, 800)
        expected[stack] += eighths / 8
        lines.append(f"{stack} {eighths / 8}\n")
    folded = sonde("fold", input="".join(lines)).stdout.splitlines()
    assert {line.rsplit(" ", 1)[0]: float(line.rsplit(" ", 1)[1]) for line in folded} == expected


def test_a_compressed_file_that_is_cut_keeps_its_whole_lines():
    lines = [f"main;f{number} 1000\n" for number in range(50000)]
    packed = gzip.compress("".join(lines).encode())
    done = sonde("fold", input=packed[: len(packed) // 2], text=False)
    assert b"cut short" in done.stderr
    assert set(Stacks(done.stdout.decode()).counts.values()) == {1000}


def test_a_compressed_recording():
    stored = SAMPLES / "version-1.data"
    Path("f").write_bytes(gzip.compress(stored.read_bytes()))
    assert fold("f").counts == fold(stored).counts


def test_pprof_as_go_writes_it(folder):
    go("run", ".", folder / "cpu.pprof", cwd=PROGRAMS / "go")
    table = go("tool", "pprof", "-top", "-sample_index=0", "cpu.pprof").stdout
    stacks = fold("cpu.pprof")
    assert stacks.total == int(re.search(r"of (\d+) total", table)[1])
    assert stacks.count(r";main\.hot;main\.mix;$") == int(
        re.search(r"(\d+) .* main\.mix", table)[1]
    )
    files = go("tool", "pprof", "-top", "-files", "-sample_index=0", "cpu.pprof").stdout
    in_main = re.search(r"^ *(\d+) .*/main\.go\b", files, re.M)[1]
    rows = report_rows("-n", "--no-children", "-g", "none", "-s", "srcfile", "cpu.pprof")
    assert [in_main, "main.go"] in [row[1:] for row in rows], files
    Path("cut").write_bytes(gzip.decompress(Path("cpu.pprof").read_bytes())[:-5])
    assert "cut short" in failure("fold", "cut")


@needs_root
def test_script_then_fold_then_flame(build):
    sonde("record", build("split.c"), 40)
    text = sonde("script").stdout
    assert fold(input=text).counts == fold().counts
    assert_is_split(Stacks(sonde("fold", "--compat").stdout))
    run("sh", "-c", "$0 script | $0 fold | $0 flame >f.svg", SONDE)
    assert f"<title>alpha ({fold().count(';alpha;')} samples" in Path("f.svg").read_text()


def test_offcputime_into_flame():
    text = (SAMPLES / "text" / "offcputime.txt").read_text()
    svg = sonde(
        "flame", "--title=Off-CPU Time", "--colors=io", "--countname", "us", input=text
    ).stdout
    assert ">Off-CPU Time</text>" in svg and "<title>vfs_read (5000 us, 83.33%)" in svg


def test_a_sample_is_kept_wherever_a_read_ends():
    """Its header is a bare name, which only the next line tells from rubbish."""
    sample = "job \n\t            1200 work\n\t            1100 main\n\n"
    for shift in range(len(sample)):
        Path("text").write_text("#" + " " * shift + "\n" + sample * 30000)
        assert fold("text").counts == {"job;main;work": 30000}
