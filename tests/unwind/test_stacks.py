"""Whole stacks, for what real programs do."""

import re
import shutil

import pytest
from harness import PROGRAMS, assert_is_split, fold, go, needs_root, profile, run, sonde

pytestmark = needs_root

NO_TABLES = ("-fno-asynchronous-unwind-tables", "-fno-unwind-tables")
BUILDS = {
    "gcc": ("gcc",),
    "gcc, not PIE": ("gcc", "-no-pie"),
    "gcc, static": ("gcc", "-static"),
    "gcc, static PIE": ("gcc", "-static-pie"),
    "gcc, 32-bit": ("gcc", "-m32", "-Wno-overflow"),
    "gcc, .debug_frame": ("gcc", "-g", *NO_TABLES),
    "gcc, compressed .debug_frame": ("gcc", "-g", "-gz", *NO_TABLES),
    "gcc, frame pointers": ("gcc", "-fno-omit-frame-pointer", *NO_TABLES),
    "gcc, no tables": ("gcc", *NO_TABLES),
    "clang": ("clang",),
    "clang, lld": ("clang", "-fuse-ld=lld"),
    "clang, lld, static": ("clang", "-fuse-ld=lld", "-static"),
    "clang, .debug_frame": ("clang", "-g", *NO_TABLES),
    "clang, no tables": ("clang", *NO_TABLES),
    "clang, frame pointers": ("clang", "-fno-omit-frame-pointer", *NO_TABLES),
}


@pytest.mark.parametrize("kind", BUILDS)
def test_split(build, kind):
    compiler, *flags = BUILDS[kind]
    stacks = profile(build("split.c", *flags, compiler=compiler), 40)
    assert_is_split(stacks)
    assert stacks.whole >= 99.5
    assert stacks.share(r"^split;_start;") >= 99


@pytest.mark.parametrize(
    "shape, callers",
    [
        ("deep 1000", r";_start;.*;main;deep;(descend;){1000}"),
        ("deep_thread 1000", r";start_thread;deep_in_thread;deep;(descend;){1000}"),
        ("huge_frame", r";_start;.*;main;huge_frame;"),
        ("realigned 100", r";_start;.*;main;realigned;"),
        ("in_signal", r";_start;.*;main;in_signal;raiser;raise;.*;handler;"),
        ("on_alternate_stack", r";main;on_alternate_stack;raise;.*;raiser;raise;.*;handler;"),
        ("fibre 100", r"^shapes;__start_context;deep;(descend;){100}"),
        ("forked", r";_start;.*;main;forked;"),
        ("main_exits 300", r"^first;.*start_thread;run_hot;"),
    ],
)
@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_shape(build, compiler, shape, callers):
    stacks = profile(build("shapes.c", compiler=compiler), *shape.split())
    assert stacks.count(callers + "hot;") == stacks.count(";hot;") > 200, stacks
    assert stacks.whole >= 99


def test_a_fibre_deeper_than_the_first_guess_is_learned(build):
    stacks = profile(build("shapes.c"), "fibre", 600)
    assert stacks.share(r"^shapes;__start_context;deep;(descend;){600}hot;") > 70, stacks


def test_a_fibre_is_whole_after_its_function_has_returned(build):
    stacks = profile(build("shapes.c"), "brief_fibres", options=["-F", 5000])
    ending = "__start_context;setcontext;"
    assert stacks.count("^shapes;" + ending) == stacks.count(ending) > 20, stacks
    assert stacks.count(r";\[cut\];__start_context;") == 0, stacks


def test_a_stack_beyond_the_limit_is_marked_and_explained(build):
    told = sonde("record", build("shapes.c"), "deep", 3000).stderr
    stacks = fold()
    assert stacks.count(r"^shapes;\[cut\];(descend;)+hot;") == stacks.count(";hot;") > 100
    assert "cut for depth (at most 2048 KiB" in told


def test_a_chosen_limit_is_kept(build):
    stacks = profile(build("shapes.c"), "deep", 100, options=["--call-graph", "dwarf,16384"])
    assert stacks.share(r"^shapes;\[cut\];(descend;){15,16}hot;") > 95, stacks


def test_code_with_no_way_to_unwind_is_cut_not_guessed(build):
    told = sonde("record", build("split.c", "-m32", "-Wno-overflow", *NO_TABLES), 30).stderr
    stacks = fold()
    assert stacks.count(r"^split;\[cut\];(descend;)?beta;") == stacks.count(";beta;") > 50, stacks
    assert "neither unwind tables nor frame pointers" in told


def test_frame_pointer_mode_follows_the_kernels_chain(build):
    program = build("shapes.c", "-fno-omit-frame-pointer")
    stacks = profile(program, "deep", 20, options=["--call-graph", "fp"])
    assert stacks.share(r";main;deep;(descend;){20}hot;") > 90, stacks


@pytest.mark.parametrize("flags", [(), ("-fuse-ld=lld",), ("-fcf-protection", "-Wl,-z,ibtplt")])
def test_plt(build, flags):
    stacks = profile(build("plt.c", *flags), options=["-e", "faults:u", "-c", 1])
    assert stacks.count(";_start;.*;main;through_plt;pthread_getspecific@plt;$") == 100, stacks
    assert stacks.count(";pthread_getspecific@plt;") == 100, stacks
    assert stacks.whole >= 99.5, stacks


@pytest.mark.parametrize("flags", [(), ("-m32",)])
def test_vdso(build, flags):
    sonde("record", build("shapes.c", *flags), "in_vdso")
    stacks = fold("--dsos", "[vdso]")
    assert stacks.count(";main;in_vdso;") >= 0.95 * stacks.total > 20, stacks


def test_kernel_and_user_parts_are_joined(build):
    stacks = profile(build("shapes.c"), "in_kernel")
    assert stacks.share(r";main;in_kernel;read;entry_SYSCALL_64\w*;.*vfs_read;") > 90, stacks


def test_libraries_that_reuse_an_address(build):
    build("plugin.c", "-shared", "-fPIC", name="first.so")
    build("plugin.c", "-shared", "-fPIC", "-DNAME=second_work", "-DFRAME=96", name="second.so")
    addresses = sonde("record", build("shapes.c"), "plugins").stdout.split()
    assert len({int(address, 16) // 4096 for address in addresses}) == 1
    stacks = fold()
    for name in ("first", "second"):
        callers = f";main;plugins;use_plugin;run;{name}_work;"
        assert stacks.share(callers) == pytest.approx(50, abs=6), stacks


def test_exec_from_a_second_thread(build):
    build("split.c")
    stacks = profile(build("shapes.c"), "exec_from_thread")
    assert stacks.count(r"^shapes;.*;exec_from_thread;hot;") > 200
    assert stacks.count(r"^split;_start;.*;main;alpha;") > 30
    assert stacks.whole >= 99.5


def test_processes_that_live_10_ms(build):
    stacks = profile("sh", "-c", f"for i in $(seq 50); do {build('shapes.c')} brief; done")
    assert stacks.count(r"^shapes;_start;.*;main;brief;hot;") > 400, stacks
    assert stacks.whole >= 99.5


def test_the_births_and_deaths_of_threads_and_processes(build):
    script = f"{build('shapes.c')} many_threads 3000; for i in $(seq 200); do env true; done"
    stacks = profile("sh", "-c", script, options=["-F", 20000])
    assert stacks.total > 1000
    assert stacks.whole >= 99.5, stacks


@pytest.mark.parametrize("compiler", ["g++", "clang++"])
def test_cpp(build, compiler):
    stacks = profile(build("shelf.cpp", "-g", compiler=compiler))
    method = re.escape("store::Shelf<long>::sort(int, long const&)")
    assert stacks.share(rf";_start;.*;main;.*{method};") > 95, stacks


@pytest.mark.parametrize("flags", [(), ("-Csymbol-mangling-version=v0", "-g")])
def test_rust(build, flags):
    stacks = profile(build("shelf.rs", *flags, compiler="rustc"))
    assert stacks.share(r";start_thread;.*;shelf::work;<?shelf::store::Shelf>?::sort;") > 95, stacks
    assert stacks.whole >= 99


@pytest.mark.parametrize(
    "cgo, flags",
    [("0", []), ("0", ["-ldflags=-s -w"]), ("0", ["-buildmode=pie", "-ldflags=-s"]), ("1", [])],
)
def test_go(folder, cgo, flags):
    go("build", *flags, "-o", folder / "shelf", cwd=PROGRAMS / "go", cgo=cgo == "1")
    stacks = profile("./shelf")
    root = r"^shelf;runtime\.goexit;"
    assert stacks.count(root + r"main\.main\.func1;(main\.descend;){1000}main\.hot;main\.mix;") > 50
    assert stacks.count(root + r".*main\.allocate;.*runtime\.systemstack;.") > 0, stacks
    assert (
        stacks.count(root + r".*main\.watchClock;.*runtime\.nanotime1;.*clock_gettime") > 20
    ), stacks
    assert (stacks.count(root + r".*main\.callC;.*;hot_in_c;") > 20) == (cgo == "1")
    assert stacks.whole >= 99


def test_a_real_compiler(folder):
    shutil.copy(PROGRAMS / "shelf.cpp", folder)
    stacks = profile("clang++", "-O2", "-I", PROGRAMS, "-c", "shelf.cpp")
    assert stacks.share(";_start;.*;main;") > 50
    assert stacks.whole >= 99


@pytest.mark.parametrize(
    "case, function, expected",
    [
        ("skipped", "no_frame", r"^bare;_start;.*_main;main;outer;no_frame;"),
        ("syscall", "after_syscall", r"^bare;_start;.*_main;main;after_syscall;"),
        ("null", "handler", r"^bare;\[cut\];"),
    ],
)
def test_no_guess_makes_a_false_stack_whole(build, case, function, expected):
    stacks = profile(build("bare.c", "-fno-omit-frame-pointer"), case)
    assert stacks.count(expected) >= stacks.count(f";{function};") > 10, stacks


@pytest.mark.parametrize("flags", [(), ("-m32",)])
def test_prologues_and_epilogues_without_tables(build, flags):
    stacks = profile(build("edges.c", "-fno-omit-frame-pointer", *flags))
    assert stacks.count(";_start;.*;main;outer;edges;") == stacks.count(";edges;") > 30, stacks


def test_debug_frame_in_a_separate_file(build):
    program = build("split.c", "-g", *NO_TABLES)
    run("objcopy", "--only-keep-debug", program, "split.debug")
    run("objcopy", "--strip-all", "--add-gnu-debuglink=split.debug", program)
    assert_is_split(profile(program, 40))
