"""Every reader of text takes UTF-8, and UTF-16 that has its byte order mark."""

import gzip
import os
import random
import shutil
from pathlib import Path

import pytest
from harness import PROGRAMS, SAMPLES, SONDE, failure, fold, needs_root, run, sonde
from perf_files import START, PerfFile

ENCODINGS = ["utf-8", "utf-16-le", "utf-16-be"]
each_encoding = pytest.mark.parametrize("encoding", ENCODINGS)


def as_windows_saves(text, encoding):
    return ("\ufeff" + text.replace("\n", "\r\n")).encode(encoding)


@each_encoding
def test_joined_files_of_any_characters(encoding):
    """Long enough that marks and pairs of surrogates straddle the reads."""
    generator = random.Random(encoding)
    names = ["".join(generator.choices("aé字ｆ😀𐍈", k=generator.randint(1, 9))) for _ in range(50)]
    lines = [f"main;{generator.choice(names)} 1\n" for _ in range(30000)]
    joined = b"".join(as_windows_saves(line, encoding) for line in lines)
    expected = {f"main;{name}": lines.count(f"main;{name} 1\n") for name in names}
    for contents in joined, gzip.compress(joined, 1):
        Path("joined").write_bytes(contents)
        assert fold("joined").counts == expected


def test_a_mark_goes_only_at_the_start_of_a_line():
    assert fold(input="a;b 1\n\ufeffa;b 2\na;\ufeffb 4\n").counts["a;b"] == 3


def test_damaged_utf16():
    saved = "\ufeffa;\ud83dx\udc00 1\na;b 12".encode("utf-16-le", "surrogatepass") + b"3"
    done = sonde("fold", input=saved, text=False)
    assert done.stdout.decode() == "a;\ufffdx\ufffd 1\n" and b"line 2 is skipped" in done.stderr


@pytest.mark.parametrize("encoding", ENCODINGS[1:])
def test_utf16_without_its_mark_is_refused(encoding):
    texts = list((SAMPLES / "text").glob("*.txt"))
    assert texts
    for text in texts:
        Path("unmarked").write_bytes(text.read_text().encode(encoding))
        assert "UTF-16 with a byte order mark" in failure("fold", "unmarked")
    Path("unmarked").write_bytes("BEGIN { exit(0); }".encode(encoding))
    assert "UTF-16 with a byte order mark" in sonde("dtrace", "-s", "unmarked", status=1).stderr
    metadata = Path(shutil.copytree(SAMPLES / "sonde-kinds-1", "trace"), "metadata")
    metadata.write_bytes(metadata.read_text().encode(encoding))
    assert "UTF-16 with a byte order mark" in failure("trace", "view", "trace")


@each_encoding
def test_ctf_metadata(encoding):
    metadata = Path(shutil.copytree(SAMPLES / "sonde-kinds-1", "trace"), "metadata")
    expected = sonde("trace", "view", "trace").stdout
    metadata.write_bytes(as_windows_saves(metadata.read_text(), encoding))
    assert sonde("trace", "view", "trace").stdout == expected != ""


@each_encoding
def test_a_perf_map(encoding):
    made = PerfFile(pid=os.getpid())
    made.event(0)
    made.name(b"jit")
    made.map(b"//anon")
    made.sample(START + 0x10)
    made.sample(START + 0x110)
    Path("made").write_bytes(made.data)
    names = f"{START:x} 100 first\n{START + 0x100:x} 100 zwölf"
    saved = Path(f"/tmp/perf-{made.pid}.map")
    try:
        saved.write_bytes(as_windows_saves(names, encoding))
        assert fold("made").counts == {"jit;first": 1, "jit;zwölf": 1}
    finally:
        saved.unlink()


def test_a_source_file():
    source = Path(shutil.copy(PROGRAMS / "crew.c", "."))
    text, written = source.read_text(), source.stat().st_mtime
    run("gcc", "-g", "-pthread", source, "-o", "crew")
    sonde("record", "./crew")
    expected = sonde("annotate", "--stdio", "in_user").stdout
    assert "for (volatile int i" in expected
    for encoding in ENCODINGS:
        source.write_bytes(as_windows_saves(text, encoding))
        os.utime(source, (written, written))
        assert sonde("annotate", "--stdio", "in_user").stdout == expected


@needs_root
def test_a_file_that_a_d_script_includes():
    Path("uses.d").write_text('#include "saved.h"\nBEGIN { trace(VALUE); exit(0); }', "utf-16")
    Path("saved.h").write_bytes(as_windows_saves("#define VALUE 5\n", "utf-8"))
    assert sonde("dtrace", "-qCs", "uses.d").stdout == "5\n"
    Path("saved.h").write_text("#define VALUE 5\n", "utf-16")
    assert "saved.h:1:1: this file is UTF-16" in sonde("dtrace", "-Cs", "uses.d", status=1).stderr


@needs_root
@pytest.mark.parametrize(
    "line",
    [
        "{link} -s",
        "{link} -qs",
        "{link} -x strsize=9 -Cs \t",
        "/usr/bin/env -S {sonde} dtrace -s",
    ],
)
def test_a_d_script_with_crlf_runs_from_its_first_line(folder, line):
    os.symlink(SONDE, "dtrace")
    first = line.format(link=folder / "dtrace", sonde=SONDE)
    script = f"#!{first}\n#pragma D option quiet\nBEGIN {{ trace($$1); exit(0); }}\n"
    Path("saved.d").write_bytes(script.replace("\n", "\r\n").encode())
    Path("saved.d").chmod(0o755)
    assert run("./saved.d", "given").stdout == "given\n"
