"""The tracepoint library, its headers, helpers and agents, through `sonde trace record`."""

import os
import re
import shutil
from collections import Counter
from pathlib import Path

import pytest
from harness import PROGRAMS, PROJECT, SAMPLES, needs_root, run
from traces import as_babeltrace_counts, events, record, steps, trace

pytestmark = pytest.mark.usefixtures("runtime_folder")
STRICT = ["-Wall", "-Wextra", "-Wshadow", "-Werror", "-DSONDE_SHOW_WARNINGS", "-I", PROGRAMS]
KINDS = "kinds:*,newer:*,lttng_ust_tracef:*,lttng_ust_tracelog:*"


def flags_of(prefix, package):
    environment = dict(os.environ, PKG_CONFIG_PATH=prefix / "lib" / "pkgconfig")
    return run("pkg-config", "--cflags", "--libs", package, env=environment).stdout.split()


def names_and_fields(folder):
    text = run("babeltrace2", "-f", "loglevel,emf", folder).stdout
    return re.sub(r"^\S+ \S+ |\{ cpu_id = \d+ \}", "", text, flags=re.M).splitlines()


@pytest.mark.parametrize(
    "compiler", ["gcc -O2 -std=c99", "gcc -O0", "clang -O2", "g++ -O2 -x c++", "clang++ -O0 -x c++"]
)
def test_every_kind_of_field_is_as_under_lttng(prefix, compiler):
    sources = PROGRAMS / "kinds.c", PROGRAMS / "kinds_probes.c"
    run(*compiler.split(), *STRICT, *sources, *flags_of(prefix, "sonde-lttng"))
    record("-e", KINDS, "./a.out")
    assert names_and_fields("out") == names_and_fields(SAMPLES / "lttng-kinds")
    assert as_babeltrace_counts() == (15, 0)


def test_an_unchanged_makefile_and_the_lttng_command(prefix):
    for name in "kinds.c", "kinds_probes.c", "kinds_tp.h", "newer_tp.h":
        shutil.copy(PROGRAMS / name, ".")
    Path("Makefile").write_text(
        "CFLAGS = -I.\nLDLIBS = -llttng-ust -ldl\nkinds: kinds.o kinds_probes.o\n"
    )
    script = f""". {prefix}/lib/sonde/lttng/env; make; pkg-config --modversion lttng-ust
        lttng create -o out; lttng enable-event -u 'kinds:*,lttng_ust_libc:*'; lttng start
        unset LD_LIBRARY_PATH; ./kinds; . {prefix}/lib/sonde/lttng/env
        LD_PRELOAD=liblttng-ust-libc-wrapper.so ls; lttng destroy"""
    assert "2.13" in run("sh", "-ec", script).stdout
    names = Counter(event["name"] for event in events())
    assert names["kinds:numbers"] == 5 and names["lttng_ust_libc:malloc"]


def test_the_library_needs_libc_alone_and_keeps_its_names_to_itself(prefix):
    library = prefix / "lib" / "libsonde-trace.so.1"
    needed = re.findall(r"NEEDED +(\S+)", run("objdump", "-p", library).stdout)
    assert {"libc.so.6"} <= set(needed) <= {"libc.so.6", "ld-linux-x86-64.so.2"}
    names = run("nm", "-g", "--defined-only", "-j", library.with_name("libsonde-trace.a")).stdout
    assert names and all(name.startswith("sonde_trace_") for name in names.split())


@pytest.mark.parametrize("linking", [["-static"], ["-fuse-ld=lld", "-Wl,--gc-sections"]])
def test_other_ways_of_linking(prefix, linking):
    source = PROGRAMS / "emitter.c"
    run("gcc", "-O2", "-D_GNU_SOURCE", *linking, source, *flags_of(prefix, "sonde-trace"))
    record("./a.out", "plain", 3)
    assert steps() == [(0, 0), (0, 1), (0, 2)]


def test_a_provider_that_is_loaded_and_unloaded_while_it_fires(prefix):
    flags = flags_of(prefix, "sonde-lttng")
    shared = ["-O2", "-shared", "-fPIC", "-DSITES_ARE_ELSEWHERE", "-o", "provider.so"]
    run("gcc", *shared, *STRICT, PROGRAMS / "kinds_probes.c", *flags)
    unlinked = [flag for flag in flags if flag != "-lsonde-trace"]
    run("gcc", "-O2", *STRICT, PROGRAMS / "late_provider.c", *unlinked)
    record("-e", "newer:step", "-f", "count >= 0", "./a.out", "./provider.so")
    assert [event["fields"]["count"] for event in events()] == list(range(100))
    shutil.copy("provider.so", "twin.so")
    trace("record", "-o", "both", "-f", "count >= 0", "./a.out", "./twin.so", "./provider.so")
    assert len(events("both")) == 200


@pytest.mark.parametrize("packing", ["ar rc libtp.a", "gcc -shared -o libtp.so"])
def test_a_provider_in_a_library_is_linked(prefix, packing):
    flags = flags_of(prefix, "sonde-lttng")
    run("gcc", "-c", "-fPIC", "-DSITES_ARE_ELSEWHERE", *STRICT, PROGRAMS / "kinds_probes.c", *flags)
    run(*packing.split(), "kinds_probes.o")
    linking = ["-Wl,--as-needed,-rpath,.", "-L.", "-ltp", *flags]
    run("gcc", "-DTRACEPOINT_DEFINE", *STRICT, PROGRAMS / "kinds.c", *linking)
    record("-e", KINDS, "./a.out")
    assert as_babeltrace_counts() == (15, 0)


def test_strings_from_one_buffer(prefix):
    run("gcc", "-O2", *STRICT, PROGRAMS / "shared_buffer.c", *flags_of(prefix, "sonde-lttng"))
    record("-e", "net:*", "./a.out")
    assert events()[0]["fields"] == {"from": "1.0.0.0", "to": "2.0.0.0"}


def test_a_provider_that_is_there_twice_fires_once(prefix):
    flags = [*STRICT, PROGRAMS / "kinds_probes.c", *flags_of(prefix, "sonde-lttng")]
    run("gcc", "-shared", "-fPIC", "-o", "twin.so", *flags)
    run("gcc", "-rdynamic", PROGRAMS / "kinds.c", *flags)
    record("-e", KINDS, "env", "LD_PRELOAD=./twin.so", "./a.out")
    assert as_babeltrace_counts() == (15, 0)


def test_spans_counters_and_rows(emitter):
    record("-e", "app:*", "sh", "-c", f"{emitter} spans 2; {emitter} data 3")
    assert [(event["name"][4:], event["fields"]) for event in events()] == [
        ("request_begin", {"depth": 1}),
        ("request_begin", {"depth": 2}),
        ("queue", {"value": 7}),
        ("request_end", {}),
        ("request_end", {}),
        (
            "data",
            dict(
                _bytes_length=3, bytes=[0] * 3, _items_length=2, items=[1, -2], real=0.5, flags=255
            ),
        ),
    ]


@pytest.mark.alone
def test_a_burst_of_two_million_loses_none(emitter):
    assert "wrote 2000000 events" in record("-e", "app:*", emitter, "plain", 2000000).stderr
    done = trace("view", "-f", "n > 1999997", "out")
    assert done.stdout.count("\n") == 2 and not done.stderr


@pytest.mark.parametrize(
    "buffers, may_lose",
    [
        ([], False),
        (["--subbuf-size=4k", "--num-subbuf=2"], True),
        (["--subbuf-size=4k", "--num-subbuf=2", "--overwrite"], True),
        (["--subbuf-size=16k", "--num-subbuf=2", "--blocking-timeout=inf"], False),
    ],
)
@pytest.mark.alone
def test_kept_and_lost_add_up_with_threads_and_signals(emitter, buffers, may_lose):
    fired = int(record("-e", "app:*", *buffers, emitter, "signals", 15000).stdout)
    kept, lost = as_babeltrace_counts()
    assert kept + lost == fired and bool(lost) == may_lose
    found = steps()
    assert len(set(found)) == kept
    for thread in range(4):
        numbers = [n for who, n in found if who == thread]
        assert numbers == sorted(numbers)


def test_the_ring_under_thread_sanitizer():
    library = [*(PROJECT / "lib" / "trace").glob("*.c"), *(PROJECT / "lib" / "common").glob("*.c")]
    folders = [f"-I{PROJECT / name}" for name in ("include", "lib", "src")]
    flags = ["-O1", "-g", "-fsanitize=thread", "-D_GNU_SOURCE", *folders]
    run("gcc", *flags, PROGRAMS / "emitter.c", *library)
    for number, mode in enumerate(["--discard", "--overwrite"]):
        command = ["setarch", "-R", "./a.out", "signals", 20000]
        options = ["-o", number, "-e", "app:*", "-f", "n >= 0", "--subbuf-size=4k", mode]
        done = trace("record", *options, *command)
        assert "ThreadSanitizer" not in done.stderr
        assert sum(as_babeltrace_counts(number)) == int(done.stdout)


@pytest.mark.alone
def test_thousands_of_short_threads(emitter):
    record("-e", "app:*", "-t", "vtid", emitter, "threads", 5000)
    found = events()
    assert [event["fields"]["n"] for event in found] == list(range(5000))
    assert len({event["context"]["vtid"] for event in found}) > 4000
    assert len(list(Path("out").rglob("channel0*"))) <= 10 * os.cpu_count()


@pytest.mark.alone
def test_threads_whose_only_events_come_as_they_end(emitter):
    options = ["--preload", "libc", "-e", "lttng_ust_libc:free", "--blocking-timeout", "1s"]
    record(*options, "--subbuf-size=4k", emitter, "idlers", 3000)
    assert as_babeltrace_counts()[1] == 0
    assert {event["name"] for event in events("out", "-e", "*libc*")} == {"lttng_ust_libc:free"}


def test_closing_forking_daemon_and_exec(emitter):
    record("-e", "app:*", "-t", "vpid", "sh", "-c", f"{emitter} changes 10 | cat")
    assert sorted(steps()) == [(who, n) for who in range(5) for n in range(10)]
    assert len({event["context"]["vpid"] for event in events()}) == 3


def test_a_killed_program_loses_nothing(emitter):
    record(emitter, "killed", 1234, status=137)
    assert steps() == [(0, n) for n in range(1234)]


@pytest.mark.parametrize("size, counts", [(100000, (1, 0)), (1 << 20, (0, 1))])
def test_a_large_event_is_kept_or_counted(emitter, size, counts):
    record("-e", "app:*", emitter, "data", size)
    assert as_babeltrace_counts() == counts


@pytest.mark.parametrize(
    "limit", ["--as=200000000", "--fsize=30000000", "--as=30000000", "--fsize=3000000"]
)
def test_limits_make_the_pool_smaller(emitter, limit):
    record("-e", "app:*", "prlimit", limit, emitter, "plain", 100)
    assert len(steps()) == 100


def test_with_no_usable_folder_it_runs_untraced(emitter):
    assert run(emitter, "signals", 1, env=dict(SONDE_RUNTIME_DIR="/nowhere")).stdout


def test_a_folder_that_others_can_enter_is_not_used(emitter, monkeypatch):
    Path(f"sonde-{os.geteuid()}").mkdir(mode=0o755)
    monkeypatch.setenv("SONDE_RUNTIME_DIR", ".")
    record("-e", "app:*", emitter, "plain", 3)
    assert len(steps()) == 3 and not os.listdir(f"sonde-{os.geteuid()}")


@needs_root
@pytest.mark.parametrize("full", ["run", "disk"])
@pytest.mark.alone
def test_running_out_of_space_harms_nobody_and_leaves_a_trace(emitter, prefix, full):
    script = f"""mkdir run disk; mount -t tmpfs -o size=1m none {full}
        SONDE_RUNTIME_DIR=$PWD/run {prefix}/bin/sonde trace record -o disk/out -e 'app:*' \
            {emitter} plain 300000 || status=$?; cp -r disk/out .; exit $status"""
    done = run("unshare", "-m", "sh", "-ec", script, status=int(full == "disk"))
    kept, _ = as_babeltrace_counts()
    lost = sum(map(int, re.findall(r"(\d+) events were discarded", done.stderr)))
    assert kept and kept + lost == 300000 == int(done.stdout)
    assert ("No space left" in done.stderr) == (full == "disk")


def test_the_helpers_together(build):
    os.mkdir("plugins")
    build("plugin.c", "-shared", "-fPIC", name="plugins/plugin.so")
    program = build("helped.c", "-finstrument-functions", "-Wl,-rpath,$ORIGIN/plugins")
    record("--preload", "libc,pthread,functions,dl", program)
    as_babeltrace_counts()
    found = events("out", "--symbols")
    entry = [event["fields"].get("addr.symbol") for event in found].index("allocate")
    inside = found[entry : entry + 8]
    assert [event["name"].split(":")[1] for event in inside] == [
        *("func_entry", "pthread_mutex_lock_req", "pthread_mutex_lock_acq"),
        *("malloc", "realloc", "free", "pthread_mutex_unlock", "func_exit"),
    ]
    assert inside[0]["fields"]["call_site.symbol"].startswith("main+0x")
    assert inside[3]["context"]["ip.symbol"].startswith("allocate+0x")
    assert inside[3]["fields"] == {"size": 12345, "ptr": inside[4]["fields"]["in_ptr"]}
    (base,) = {e["fields"]["baddr"] for e in found if "plugin" in e["fields"].get("path", "")}
    assert [e["name"][10:] for e in found if e["fields"].get("baddr") == base] == [
        *("dl:dlopen", "dl:build_id", "lib:load", "lib:build_id", "dl:dlclose", "lib:unload")
    ]
    shutil.copy("/bin/true", program)
    assert "has been rebuilt" in trace("view", "--symbols", "out").stderr


def test_python_logging(prefix):
    script = """import logging, lttngust
for name in "shop.till", "shop.noisy", "other":
    logging.getLogger(name).warning("mild")
    logging.getLogger(name).error("no %s\\0", "caf\\xe9")"""
    options = ["--python", "shop.*", "-x", "shop.noisy", "--loglevel", "ERROR"]
    path = f"PYTHONPATH={prefix}/lib/sonde/lttng/python"
    record(*options, "env", path, "python3", "-B", "-c", script)
    (fields,) = (event["fields"] for event in events())
    wanted = dict(msg="no café\\0", logger_name="shop.till", lineno=4, int_loglevel=40)
    assert wanted.items() <= fields.items() and fields["threadName"] == "MainThread"


def test_java_logging(prefix):
    command = ["java", "-cp", prefix / "share" / "java" / "sonde-trace.jar", PROGRAMS / "Logs.java"]
    record("--jul", "shop.*", "--loglevel", "JUL_WARNING", *command)
    (fields,) = (event["fields"] for event in events())
    wanted = dict(msg="no café", class_name="Logs", method_name="main", int_loglevel=1000)
    assert wanted.items() <= fields.items()
