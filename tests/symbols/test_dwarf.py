"""Compressed, split and dwz DWARF, and the warnings for debug data that cannot be used."""

import os
import re
import shutil
import struct
from pathlib import Path

import pytest

from harness import PROGRAMS, fold, needs_root, profile, run, sonde

pytestmark = needs_root

SOURCE = (PROGRAMS / "inlined.c").read_text()
MARKS = {mark: n for n, line in enumerate(SOURCE.splitlines(), 1) for mark in line.split()[-2:]}
WHOLE = "".join(f"{name} (inlined.c:{MARKS[name]});" for name in ("outer", "middle", "inner"))
# Its unit comes first, so that the hot one starts at no section's beginning. Both have range lists.
OTHER = """static inline int twice(int x) { if (x > 9) __builtin_abort(); return x * 2; }
int other(int x) { for (int i = 0; i < x; i++) x -= twice(i); return x; }
"""


def compile_here(*flags, compiler="gcc", rounds=300000, source=SOURCE):
    """Builds ./prog. Split DWARF stays in the folder 'objects'."""
    os.makedirs("objects", exist_ok=True)
    Path("inlined.c").write_text(source.replace("1500000", str(rounds)))
    Path("other.c").write_text(OTHER)
    for name in "other", "inlined":
        run(compiler, "-O2", "-g", *flags, "-c", f"{name}.c", "-o", f"objects/{name}.o")
    run(compiler, *flags, "objects/other.o", "objects/inlined.o", "-o", "prog")


def record(*command):
    """What the summary says."""
    return sonde("record", "-F", 4000, "--", *(command or ["./prog"])).stderr


def assert_has_inlined_frames():
    done = sonde("report", "--stdio")
    assert not re.search("/prog .*lacks", done.stdout + done.stderr)
    stacks = fold("--lines")
    assert stacks.count(re.escape(WHOLE)) > 0.8 * stacks.count(";outer ") > 20, stacks


def assert_is_read_while_recording():
    assert not re.search("/prog .*lacks", record())
    os.remove("prog")
    assert_has_inlined_frames()


def assert_is_explained(told, reason):
    assert re.search(rf"/prog is in \d+% of stacks, and lacks debug data: .*{reason}", told), told
    assert re.search(f"# warning: .*{reason}", sonde("annotate").stdout)
    stacks = fold()
    assert stacks.count(";main;outer;") > 20 and not stacks.count(";(middle|inner|wrong);"), stacks


def separate(debug):
    os.makedirs(os.path.dirname(debug) or ".", exist_ok=True)
    run("objcopy", "--only-keep-debug", "prog", debug)
    run("objcopy", "--strip-debug", f"--add-gnu-debuglink={debug}", "prog")


def share_with_twin(debug, *options):
    shutil.copy(debug, "twin")
    os.makedirs("common", exist_ok=True)
    run("dwz", *options, "-m", "common/shared.debug", debug, "twin")


def section_offset(path, name):
    listed = run("readelf", "-SW", path).stdout
    return int(re.search(rf" {re.escape(name)} +\w+ +\w+ (\w+)", listed)[1], 16)


def overwrite(path, offset, data):
    with open(path, "r+b") as file:
        file.seek(offset)
        file.write(data)


@pytest.mark.parametrize(
    "method, flags, debug",
    [
        ("zstd", [], "prog"),
        ("zstd", [], "prog.debug"),
        ("zstd", ["-m32", "-I/usr/include/x86_64-linux-gnu"], "prog"),
        ("zlib-gnu", [], "prog"),
    ],
)
def test_compressed_sections(method, flags, debug):
    compile_here(*flags)
    if debug != "prog":
        separate(debug)
    run("objcopy", f"--compress-debug-sections={method}", debug)
    assert re.search("ZSTD|zdebug_info", run("readelf", "-tW", debug).stdout)
    assert_is_read_while_recording()


def test_zstd_debug_frame(build):
    program = build("split.c", "-g", "-fno-asynchronous-unwind-tables")
    run("objcopy", "--compress-debug-sections=zstd", program)
    assert re.search(r"\.debug_frame .* C ", run("readelf", "-SW", program).stdout)
    stacks = profile(program, 10)
    assert stacks.share(r";main;(descend;){200}beta;") > 10 and stacks.whole > 95, stacks


@pytest.mark.parametrize("debug", ["prog", ".debug/prog.debug"])
@pytest.mark.parametrize("options", [["-r"], ["-5"], ["-5", "-r"]])
def test_dwz(options, debug):
    compile_here()
    if debug != "prog":
        separate(debug)
    share_with_twin(debug, *options)
    assert re.search("ref_(sup4|alt)", run("readelf", "--debug-dump=abbrev", debug).stdout)
    assert_is_read_while_recording()


SPLIT_BUILDS = [
    ("gcc", ["-gdwarf-4"], "dwp"),
    ("gcc", ["-gdwarf-5"], None),
    ("clang", ["-gdwarf-4"], "llvm-dwp"),
    ("clang", ["-gdwarf-5", "-ffunction-sections"], "llvm-dwp"),
    ("clang", ["-gdwarf-4", "-fsplit-dwarf-inlining"], None),
]


@pytest.mark.parametrize("compiler, flags, packer", SPLIT_BUILDS)
def test_split_dwarf(compiler, flags, packer):
    compile_here("-gsplit-dwarf", *flags, compiler=compiler)
    assert not re.search("/prog .*lacks", record())
    assert_has_inlined_frames()
    if packer:
        run(packer, "-e", "prog", "-o", "prog.dwp")
        shutil.rmtree("objects")
        assert_is_read_while_recording()


# The compiler scatters the inlined calls, so each needs a list of ranges.
SCATTERED = """#include <stdlib.h>
#define INLINE static inline
static volatile long sink;
INLINE long inner(long x) { if (x == -7) abort(); while (x % 3 == 0) x += sink + 1; return x; }
INLINE long middle(long x) { if (__builtin_expect(x < 0, 0)) sink = inner(-x); return inner(x); }
__attribute__((noinline)) long outer(long n) {
    long sum = 0;
    for (long i = 0; i < n; i++)
        sum += middle(i + sink) * middle(sum & 63);
    return sum;
}
int main(int count, char **words) { sink = outer(count * 4000000); }
"""


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_split_dwarf_names_each_instruction_as_whole_dwarf_does(compiler):
    def listing(*flags):
        compile_here(*flags, compiler=compiler, source=SCATTERED)
        record()
        return re.findall(r"inlined\.c:\d+.*| [0-9a-f]+:", sonde("annotate", "outer").stdout)

    whole = listing()
    assert sum(", in inner" in line for line in whole) > 2
    for version in "-gdwarf-4", "-gdwarf-5":
        assert listing("-gsplit-dwarf", version) == whole
        assert "_ranges" in run("llvm-dwarfdump", "--debug-abbrev", "objects/inlined.dwo").stdout


def test_split_dwarf_is_found_under_the_root_of_the_process(folder):
    compile_here("-gsplit-dwarf", rounds=1500000)
    os.rename("objects", "elsewhere")
    os.mkdir("objects")
    inside = "mount --bind elsewhere objects && exec ./prog"
    assert "/prog is in" not in record("unshare", "-m", "sh", "-c", inside)
    assert fold().count(";outer;middle;inner;") > 20


def spoil(path, how, other_build):
    os.rename(path, "kept")
    if how == "is not a regular file":
        os.mkfifo(path)
    elif how == "is of another build":
        os.rename(other_build, path)


FAULTS = ["is missing", "is not a regular file", "is of another build"]
WRONG = SOURCE.replace("middle", "wrong")


@pytest.mark.parametrize("fault", FAULTS)
def test_a_useless_dwo_is_explained_and_may_be_put_back(fault):
    compile_here("-gsplit-dwarf", source=WRONG)
    os.rename("objects/inlined.dwo", "other_build")
    compile_here("-gsplit-dwarf")
    spoil("objects/inlined.dwo", fault, "other_build")
    assert_is_explained(
        record(), f"objects/inlined.dwo {fault}.* inlined functions are missing; put"
    )
    os.rename("kept", "objects/inlined.dwo")
    assert_has_inlined_frames()


def test_a_stale_dwp_is_explained():
    compile_here("-gsplit-dwarf", "-gdwarf-4", source=WRONG)
    run("dwp", "-e", "prog")
    compile_here("-gsplit-dwarf", "-gdwarf-4")
    shutil.rmtree("objects")
    assert_is_explained(record(), "prog.dwp is of another build")


@pytest.mark.parametrize("fault, option", zip(FAULTS, ["-r", "-r", "-5"]))
def test_a_useless_dwz_file_is_explained_and_may_be_put_back(fault, option):
    compile_here(source=WRONG)
    share_with_twin("prog", option)
    os.rename("common/shared.debug", "other_build")
    compile_here()
    share_with_twin("prog", option)
    spoil("common/shared.debug", fault, "other_build")
    assert_is_explained(record(), f"shared.debug .*{fault}.* and lines are missing; install")
    os.rename("kept", "common/shared.debug")
    assert_has_inlined_frames()


def test_a_debug_file_of_another_build_is_explained():
    compile_here(source=WRONG)
    separate("other_build")
    compile_here()
    separate("prog.debug")
    os.rename("other_build", "prog.debug")
    assert_is_explained(record(), "prog.debug is of another build")


def test_a_reader_explains_the_debug_file_that_it_refuses():
    compile_here()
    separate("prog.debug")
    os.remove("prog.debug")
    assert "/prog is in" not in record()
    shutil.copy("/bin/true", "prog.debug")
    assert_is_explained(sonde("report", "--stdio").stderr, "prog.debug is of another build")


@pytest.mark.parametrize(
    "method, offset, data",
    [("none", 4, b"\x63"), ("zstd", 24, b"no zstd"), ("zstd", 8, struct.pack("<Q", 1 << 45))],
    ids=["version", "zstd", "size"],
)
def test_damaged_dwarf_is_explained(method, offset, data):
    compile_here()
    run("objcopy", f"--compress-debug-sections={method}", "prog")
    overwrite("prog", section_offset("prog", ".debug_info") + offset, data)
    told = record()
    assert re.search("/prog is in .* lacks debug data: the DWARF in .*/prog is damaged", told)
    assert fold().count(";main;outer;") > 20


@pytest.mark.parametrize("debug", ["prog", ".debug/prog.debug"])
@pytest.mark.parametrize("option", ["-r", "-5"])
def test_d_finds_a_functions_source_through_dwz(option, debug):
    def source_of_main():
        script = "pid$target:a.out:main:entry {}"
        shown = sonde("dtrace", "-F", "-x", "flowsource", "-n", script, "-c", "./prog").stdout
        return re.findall(r"\S+\.c:\d+", shown)

    compile_here("-gdwarf-4", rounds=1)
    if debug != "prog":
        separate(debug)
    plain = source_of_main()
    assert len(plain) == 1 and plain[0].startswith(os.path.abspath("inlined.c:"))
    share_with_twin(debug, option)
    assert source_of_main() == plain
