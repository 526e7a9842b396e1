"""`sonde export`: opened with pprof, speedscope and the Firefox Profiler, or held against rules."""

import base64
import json
import os
import random
import re
from collections import Counter, defaultdict
from pathlib import Path

import pytest
from harness import PROJECT, SAMPLES, failure, fold, run, sonde, wait_until
from pprofs import export_pprof
from traces import analyze, events, random_spans, write_trace

TRACED = SAMPLES / "version-1-trace.data"
SPEEDSCOPE = PROJECT / "tests" / "node_modules" / "speedscope" / "dist" / "release"
FIREFOX_PROFILER = (
    PROJECT / "tests/node_modules/@firefox-devtools/profiler-cli/dist/profiler-cli.js"
)


def export(form, *arguments):
    if form == "pprof":
        return export_pprof(*arguments)
    sonde("export", "--format", form, "-o", "exported", *arguments)
    return json.loads(Path("exported").read_text())


def pprof(*arguments):
    return run("go", "tool", "pprof", *arguments, "exported").stdout


def pprof_stacks(kind):
    stacks = Counter()
    for block in pprof("-traces", "-unit=ns", f"-sample_index={kind}").split("-----------+")[1:-1]:
        thread = re.search(r" thread: +(.*)", block)[1]
        value, frames = re.search(r"^ *(\d+)(?:ns)?   (.*)", block, re.M | re.S).groups()
        stacks[";".join([thread, *map(str.strip, reversed(frames.splitlines()))])] += int(value)
    return +stacks


def assert_same_microseconds(nanoseconds, folded):
    """An export gives a thread its last name throughout, so the names are left out."""
    assert folded.total
    differences = Counter()
    for stack in nanoseconds.keys() | folded.counts.keys():
        differences[stack.partition(";")[2]] += nanoseconds[stack] / 1000 - folded.counts[stack]
    assert {stack: error for stack, error in differences.items() if abs(error) > 8} == {}


def test_pprof_shows_sondes_totals():
    export("pprof", TRACED)
    assert pprof_stacks("samples") == fold(TRACED).counts
    assert pprof_stacks("cpu-clock") == fold(TRACED, "--weight", "period").counts
    assert pprof_stacks("spans") == fold(TRACED, "--calls").counts != {}
    assert_same_microseconds(pprof_stacks("wall"), fold(TRACED, "--wall"))
    heading = pprof("-top", "-lines", "-unit=ns")
    assert "File: server\nType: cpu-clock\nTime: " in heading and "server.c:" in heading
    milliseconds = float(re.search(r"Duration: ([\d.]+)ms", heading)[1])
    assert milliseconds == pytest.approx(analyze(TRACED)["duration_ns"] / 1e6, abs=0.01)
    assert sum(fold("exported", "-e", "samples").counts.values()) == fold(TRACED).total


def test_parca_finds_each_frames_library():
    frames = set(export("pprof", TRACED).frames.values())
    libraries = {name: Path(library).name for name, library in frames}
    assert libraries["work_for"] == "server" and libraries["[lock]"] == ""
    assert libraries["finish_task_switch"] == "[kernel.kallsyms]"


def test_pprof_from_sums_and_back():
    Path("stacks").write_text("a;b 3\na 4\n")
    export("pprof", "stacks")
    assert "of 7 total" in pprof("-top") and fold("exported").counts == fold("stacks").counts


def test_speedscope_shows_sondes_totals(browser):
    profile = export("speedscope", TRACED)
    names = [frame["name"] for frame in profile["shared"]["frames"]]
    stacks = Counter()
    for each in profile["profiles"]:
        assert each["unit"] == "nanoseconds"
        for stack, weight in zip(each.get("samples", []), each.get("weights", [])):
            stacks[";".join([each["name"].split()[0], *(names[i] for i in stack)])] += weight
    assert stacks == fold(TRACED, "--weight", "period").counts

    data = base64.b64encode(Path("exported").read_bytes()).decode()
    Path("load.js").write_text(f'speedscope.loadFileFromBase64("exported", "{data}")')
    page = (SPEEDSCOPE / "index.html").as_uri()
    browser.get(f"{page}#localProfilePath={Path('load.js').resolve()}&view=sandwich")

    def shown():
        return browser.execute_script("return document.body.innerText")

    wait_until(lambda: "work_for" in shown())
    name = profile["profiles"][profile["activeProfileIndex"]]["name"]
    own = fold(TRACED, "--weight", "period", "--tid", re.search(r"\((\d+)\)", name)[1])
    total, self = (f"{own.count(pattern) / 1e6:.2f}ms" for pattern in (";work_for;", ";work_for;$"))
    assert name in shown() and re.search(rf"{total} \(.*\s+{self} \(.*\s+work_for", shown())
    browser.get("about:blank")
    browser.get_log("browser")


def random_trace():
    fired, spans = random_spans(random.Random(3), 300)
    write_trace("out", fired)
    origin = min(event[0] for event in fired)
    return origin, Counter((tid, names[-1], start, length) for tid, names, start, length in spans)


def test_speedscopes_events_nest_and_keep_their_times():
    origin, truth = random_trace()
    profile, found = export("speedscope", "out"), Counter()
    for each in profile["profiles"]:
        tid, opened = int(re.search(r"\d+", each["name"])[0]), []
        times = [each["startValue"], *(event["at"] for event in each["events"]), each["endValue"]]
        assert times == sorted(times)
        for event in each["events"]:
            if event["type"] == "O":
                opened.append(event)
                continue
            begin = opened.pop()
            name = profile["shared"]["frames"][begin["frame"]]["name"]
            assert begin["frame"] == event["frame"]
            found[tid, name, begin["at"] + origin, event["at"] - begin["at"]] += 1
    assert found == truth


# The tables of a thread in version 56 of the processed format, from the Firefox Profiler's
# src/types/profile.js: each column, and the table that it points into.
FIREFOX_TABLES = {
    "samples": dict(stack="stackTable", time=None, weight=None),
    "stackTable": dict(frame="frameTable", prefix="stackTable"),
    "frameTable": dict(func="funcTable", category="categories", nativeSymbol="nativeSymbols")
    | dict.fromkeys("address inlineDepth subcategory innerWindowID line column".split()),
    "funcTable": dict(name="strings", fileName="strings", resource="resourceTable")
    | dict.fromkeys("isJS relevantForJS lineNumber columnNumber".split()),
    "resourceTable": dict(name="strings", host="strings", lib="libs", type=None),
    "nativeSymbols": dict.fromkeys("libIndex address name functionSize".split()),
    "markers": dict(name="strings", category="categories")
    | dict.fromkeys("data startTime endTime phase".split()),
}
FIREFOX_THREAD = """processType processStartupTime processShutdownTime registerTime unregisterTime
    pausedRanges name isMainThread pid tid""".split()


def firefox_stacks(profile):
    strings, meta, stacks = profile["shared"]["stringArray"], profile["meta"], Counter()
    assert meta["preprocessedProfileVersion"] == 56 and meta["categories"][0]["color"] == "grey"
    assert meta.keys() >= set("interval startTime processType product stackwalk version".split())
    for thread in profile["threads"]:
        assert thread.keys() >= set(FIREFOX_THREAD) and isinstance(thread["pid"], str)
        sizes = {name: thread[name]["length"] for name in FIREFOX_TABLES}
        sizes.update(strings=len(strings), categories=len(meta["categories"]), libs=0)
        for name, columns in FIREFOX_TABLES.items():
            for column, target in columns.items():
                values = thread[name][column]
                assert len(values) == sizes[name]
                assert not target or all(v is None or -1 <= v < sizes[target] for v in values)
        schemas = {schema["name"] for schema in meta["markerSchema"]}
        assert {data["type"] for data in thread["markers"]["data"]} <= schemas
        assert thread["samples"]["time"] == sorted(thread["samples"]["time"])
        paths = []
        for frame, prefix in zip(thread["stackTable"]["frame"], thread["stackTable"]["prefix"]):
            name = strings[thread["funcTable"]["name"][thread["frameTable"]["func"][frame]]]
            paths.append((thread["name"] if prefix is None else paths[prefix]) + ";" + name)
        for stack, weight in zip(thread["samples"]["stack"], thread["samples"]["weight"]):
            stacks[paths[stack]] += weight
    return stacks


def test_firefox_has_the_tables_of_its_format():
    profile = export("firefox", TRACED)
    assert firefox_stacks(profile) == fold(TRACED).counts
    assert profile["meta"]["interval"] == pytest.approx(1000 / 999)
    first = events(TRACED, "-e", "app:accepted")[0]["time"] / 1e6
    markers = next(thread for thread in profile["threads"] if thread["isMainThread"])["markers"]
    place = markers["name"].index(profile["shared"]["stringArray"].index("app:accepted"))
    assert profile["meta"]["startTime"] + markers["startTime"][place] == pytest.approx(
        first, abs=0.01
    )
    assert markers["data"][place]["_id"] == 0

    profile = export("firefox", TRACED, "--wall")
    assert {thread["samples"]["weightType"] for thread in profile["threads"]} == {"tracing-ms"}
    nanoseconds = Counter({stack: 1e6 * time for stack, time in firefox_stacks(profile).items()})
    assert_same_microseconds(nanoseconds, fold(TRACED, "--wall"))


@pytest.fixture
def firefox_profiler(folder, start):
    """Loads an export in the Profiler's own code, and gives a function that asks it."""
    environment = {**os.environ, "PROFILER_CLI_SESSION_DIR": str(folder / "sessions")}

    def call(*words, **options):
        return run("node", FIREFOX_PROFILER, *words, "--session", "s", env=environment, **options)

    def load(*arguments):
        export("firefox", *arguments)
        # Its own `load` gives this daemon only half a second. It listens on a Unix socket, and
        # would ask the symbol server only for names that the profile lacks.
        words = "--daemon", folder / "exported", "--session", "s"
        closed = "--symbol-server", "http://127.0.0.1:1"
        daemon = start("node", FIREFOX_PROFILER, *words, *closed, env=environment)
        log = folder / "sessions" / "s.log"
        wait_until(
            lambda: daemon.poll() or log.exists() and re.search("loaded|ERROR", log.read_text())
        )
        assert "Profile loaded successfully" in log.read_text()
        return lambda *words: json.loads(call(*words, "--json").stdout)

    return load


def assert_same_functions(rows, stacks, scale, error):
    """The Profiler has a row for each library's function of one name, and `fold` has one."""
    own, total, shown = Counter(), Counter(), defaultdict(list)
    for stack, weight in stacks.counts.items():
        names = stack.split(";")[1:]
        own[names[-1]] += weight
        total.update(dict.fromkeys(names, weight))
    for row in rows:
        shown[row["name"]].append((row["selfSamples"] * scale, row["totalSamples"] * scale))
    assert shown.keys() == total.keys()
    for name, figures in shown.items():
        owns, totals = zip(*figures)
        assert sum(owns) == pytest.approx(own[name], abs=error), name
        assert max(totals) - error <= total[name] <= sum(totals) + error, name


def test_the_firefox_profiler_shows_sondes_samples_and_events(firefox_profiler):
    ask = firefox_profiler(TRACED)
    (process,) = ask("profile", "info", "--all")["processes"]
    threads = {thread["name"]: thread for thread in process["threads"]}
    assert len(process["threads"]) == 5 and threads.keys() == {"server", "worker", "compactor"}
    for thread in threads.values():
        shown = ask("thread", "functions", "--thread", thread["threadHandle"], "--limit", 0)
        assert_same_functions(shown["functions"], fold(TRACED, "--tid", thread["tid"]), 1, 0)

    shown = ask("thread", "markers", "--thread", threads["server"]["threadHandle"])["byType"]
    markers = {kind["markerName"]: kind for kind in shown}
    for name in "app:accepted", "app:in_flight":
        fired = events(TRACED, "-e", name)
        times = [each["time"] for each in fired if each["context"]["procname"] == "server"]
        assert markers[name]["count"] == len(times)
        longest = max(later - earlier for earlier, later in zip(times, times[1:]))
        assert markers[name]["rateStats"]["maxGap"] * 1e6 == pytest.approx(longest, abs=1)


def test_the_firefox_profiler_shows_sondes_wall_time(firefox_profiler):
    options = TRACED, "--wall", "--comms", "compactor"
    shown = firefox_profiler(*options)("thread", "functions", "--limit", 0)
    assert shown["weightType"] == "tracing-ms"
    assert_same_functions(shown["functions"], fold(*options), 1000, 8)


def nanoseconds(microseconds):
    return round(1000 * microseconds)


def test_perfetto_follows_the_trace_event_format():
    exported = export("perfetto", TRACED)["traceEvents"]
    needs = {"X": {"ts", "dur"}, "i": {"ts", "s"}, "C": {"ts", "args"}, "M": {"args"}}
    needs |= dict.fromkeys("sf", {"ts", "id", "cat"})
    tracks = defaultdict(list)
    for event in exported:
        assert event.keys() >= {"name", "pid", "tid"} | needs[event["ph"]]
        if event["ph"] == "X" and event["cat"] != "cpu":
            start = nanoseconds(event["ts"])
            tracks[event["pid"], event["tid"]].append((start, start + nanoseconds(event["dur"])))
    assert tracks.keys() <= {(e["pid"], e["tid"]) for e in exported if e["name"] == "thread_name"}
    assert tracks
    for slices in tracks.values():
        ends = []
        for start, end in sorted(slices, key=lambda each: (each[0], -each[1])):
            ends = [outer for outer in ends if outer > start]
            assert not ends or end <= ends[-1]
            ends.append(end)
    starts, finishes = ({e["id"]: e["ts"] for e in exported if e["ph"] == ph} for ph in "sf")
    assert starts and starts.keys() == finishes.keys()
    assert all(starts[id] <= finishes[id] for id in starts)
    assert sum(event.get("cat") == "cpu-clock" for event in exported) == fold(TRACED).total
    assert sum(event["ph"] == "C" for event in exported) == len(
        events(TRACED, "-e", "app:in_flight")
    )


def test_perfetto_keeps_every_span_to_the_nanosecond():
    _, truth = random_trace()
    assert truth == Counter(
        (event["tid"], event["name"], nanoseconds(event["ts"]) - 10**9, nanoseconds(event["dur"]))
        for event in export("perfetto", "out")["traceEvents"]
        if event["ph"] == "X"
    )


def test_odd_fields_stay_valid_json():
    fields = {"type": '"\\\n\x01', "big": 2**63 - 1, "low": -5, "nan": float("nan")}
    write_trace("out", [(0, 1, "t:e", fields)])
    expected = {"type": '"\\\\x0a\\x01', "big": str(2**63 - 1), "low": -5, "nan": None}
    assert export("perfetto", "out")["traceEvents"][-1]["args"] == expected
    data = export("firefox", "out")["threads"][0]["markers"]["data"][0]
    assert data == {"type": "event-0"} | {"_" + key: value for key, value in expected.items()}


@pytest.mark.parametrize(
    "arguments, status, words",
    [
        (["stacks"], 2, "--format"),
        (["--format", "svg", "stacks"], 2, "pprof, speedscope"),
        (["--format", "pprof", "out"], 1, "perfetto or firefox"),
        (["--format", "perfetto", "stacks"], 1, "only sums"),
        (["--format", "pprof", "-o", "stacks", "stacks"], 2, "would be lost"),
    ],
)
def test_bad_input(arguments, status, words):
    Path("stacks").write_text("a;b 3\n")
    write_trace("out", [(0, 1, "t:e", {})])
    assert words in failure("export", *arguments, status=status)
    assert Path("stacks").read_text() == "a;b 3\n"
