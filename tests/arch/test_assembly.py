"""Names and callers of hand-written code, which has neither unwind tables nor sizes."""

import re
import shutil
from pathlib import Path

import pytest
from harness import PROGRAMS, SONDE, fold, needs_root, profile, run, sonde

pytestmark = needs_root

STEPPER = Path(SONDE).parent / "tests" / "stepper"
BOTH_WAYS = (
    "pushes",
    "aligned_by_register",
    "aligned_by_slot",
    "calls_assembly;subroutine",
    "tail",
    "switches",
    "over_old_calls",
)
X264 = "ffmpeg -v error -f lavfi -i testsrc2=s=640x360:d=2 -c:v libx264 -preset fast -f null -"


@pytest.fixture(scope="module")
def kernels(tmp_path_factory):
    """Frame pointers make the callers' tables depend on rbp."""
    folder = tmp_path_factory.mktemp("kernels")
    run("nasm", "-felf64", PROGRAMS / "kernels.asm", "-o", folder / "kernels.o")
    exports = [f"-Wl,--export-dynamic-symbol={name}" for name in ("main", "never_called", "_start")]
    flags = "-O2", "-D_GNU_SOURCE", "-fno-omit-frame-pointer", *exports
    run("gcc", *flags, PROGRAMS / "kernels.c", folder / "kernels.o", "-o", folder / "kernels")
    return folder / "kernels"


def addresses_of(program):
    rows = (line.split() for line in run("nm", "--defined-only", program).stdout.splitlines())
    return {name: int(address, 16) for address, _, name in rows}


def assert_has_every_shape(stacks, spell):
    paths = [f"{caller};{rest}" for caller in ("directly", "by_pointer") for rest in BOTH_WAYS]
    for path in *paths, "directly;calls_back;callback":
        frames = ";".join(spell(name) for name in path.split(";"))
        assert stacks.count(f"^kernels;_start;.*;main;{frames};") > 10, (path, stacks)
    callers = f"({spell('directly')}|{spell('by_pointer')})"
    for path in BOTH_WAYS:
        frames = [spell(name) for name in path.split(";")]
        whole = stacks.count(f"^kernels;_start;.*;main;{callers};{';'.join(frames)};")
        assert whole == stacks.count(f";{frames[-1]};"), (path, stacks)
    cut = stacks.count(rf"^kernels;\[cut\];{spell('unknowable')};")
    assert cut >= 0.9 * stacks.count(f";{spell('unknowable')};") > 10, stacks
    assert stacks.count(f";main;{spell('unknowable')};") == 0, stacks
    assert stacks.count("never_called") == 0, stacks


def annotated_addresses(function):
    listing = sonde("annotate", function).stdout
    return [int(address, 16) for address in re.findall(r"\s([0-9a-f]{4,}):\s", listing)]


def test_nasm_functions_have_their_names_and_callers(kernels):
    stacks = profile(shutil.copy(kernels, "."), 100000, 500, options=["-F", 4000])
    assert_has_every_shape(stacks, str)
    assert stacks.count(r"\.loop|\.case|\.\.@") == 0, stacks
    known = addresses_of(kernels)
    listed = annotated_addresses("switches")
    assert listed[0] == known["switches"]
    assert known["switches.case"] < listed[-1] < known["over_old_calls"]


def test_stripped_functions_are_one_row_each(kernels):
    run("strip", kernels, "-o", "kernels")
    known = addresses_of(kernels)
    stacks = profile("./kernels", 100000, 500, options=["-F", 4000])
    assert_has_every_shape(stacks, lambda name: rf"kernels\+{known[name]:#x}")
    rows = set(re.findall(r"kernels\+(0x\w+)", ";".join(stacks.counts)))
    assert rows <= {hex(address) for name, address in known.items() if "." not in name}
    listed = annotated_addresses(f"kernels+{known['pushes']:#x}")
    assert listed[0] == known["pushes"]
    assert known["pushes.done"] < listed[-1] < known["aligned_by_register"]


def test_a_label_does_not_name_the_function_after_it(kernels):
    run("strip", "--keep-symbol=pushes", "--keep-symbol=jumps_away", kernels, "-o", "kernels")
    stacks = profile("./kernels", 100000, 300, options=["-F", 4000])
    assert 5 < stacks.share(";pushes;") < 20, stacks
    assert stacks.share(";jumps_away;") < 1, stacks


def test_the_rule_of_each_instruction_gives_the_registers_that_the_return_does(kernels):
    done = run(STEPPER, "all", kernels, 2, 0)
    (row,) = (line.split() for line in done.stdout.splitlines() if line.startswith(str(kernels)))
    addresses, _, wrong, _, _, _, lost = map(int, row[1:])
    assert addresses > 110 and wrong == lost == 0, done.stderr
    known = addresses_of(kernels)
    for address in re.findall(rf"{kernels} (\w+): no rule", done.stderr):
        assert 0 < int(address, 16) - known["unknowable"] < 32, done.stderr


def assemble(name, *flags, defines=()):
    run("nasm", "-felf64", *defines, PROGRAMS / f"{name}.asm", "-o", f"{name}.o")
    run("gcc", *flags, f"{name}.o", "-o", name)
    return f"./{name}"


def test_a_jump_through_a_variable_is_not_taken_for_a_tail_call():
    stacks = profile(assemble("threaded"), options=["-F", 4000])
    assert stacks.count("innocent;interpret") == 0, stacks
    assert stacks.count("^threaded;_start;.*;main;interpret;") > 10, stacks


def test_a_jump_through_the_got_ends_its_function():
    program = assemble("got_jump")
    known = addresses_of(program)
    run("strip", "-x", program)
    stacks = profile(program, options=["-F", 4000])
    assert stacks.count("^got_jump;_start;.*;main;forward;") > 10, stacks
    assert (
        stacks.count(rf"^got_jump;_start;.*;main;got_jump\+{known['neighbour']:#x};") > 10
    ), stacks


@pytest.mark.parametrize("function, arguments", [("plain", []), ("after_import", ["second"])])
def test_a_cold_part_has_the_frame_of_its_function(function, arguments):
    flags = "-O2", "-fno-omit-frame-pointer", "-fno-asynchronous-unwind-tables"
    run("gcc", *flags, PROGRAMS / "cold_parts.c", "-o", "cold")
    assert f"{function}.cold" in addresses_of("cold")
    stacks = profile("./cold", *arguments, options=["-F", 4000])
    whole = stacks.count(f"^cold;_start;.*;main;{function};die;")
    assert whole == stacks.count(";die;") > 10, stacks


@pytest.mark.parametrize("flag, defines", [("-pie", []), ("-no-pie", ["-DABSOLUTE"])])
def test_the_cases_of_a_jump_table_stay_in_their_function(flag, defines):
    program = assemble("jump_table", flag, defines=defines)
    known = addresses_of(program)
    run("strip", "-x", program)
    stacks = profile(program, options=["-F", 4000])
    assert stacks.count(";main;dispatch;") > 10, stacks
    (unnamed,) = set(re.findall(r";main;jump_table\+(0x\w+)", ";".join(stacks.counts)))
    assert int(unnamed, 16) == known["neighbour"], stacks


def test_x264():
    sonde("record", "--", *X264.split())
    stacks = fold().sampled
    assert stacks.whole >= 97, stacks
    assert stacks.share(r";libx264[^;]*;$") > 20, stacks
    assert stacks.share("trellis_coefn") < 5, stacks
