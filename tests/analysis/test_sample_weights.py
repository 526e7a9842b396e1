"""Weighted samples, time that was not sampled, and the recorder's remarks, in every reader."""

import json
import random
import re
from collections import Counter
from pathlib import Path
from xml.etree import ElementTree

import pytest
from harness import SAMPLES, failure, fold, report_rows, run, sonde
from pages import Page
from pprofs import export_pprof
from recordings import PERIOD, Recording
from terminal import Terminal

SERVER = ("server", 10, 11)
REMARK = "samples cover 60% of the target's CPU time; <b>the & rest</b> is \x1b[2J not sampled"
SHOWN_REMARK = REMARK.replace("\x1b", r"\x1b")
NOTES = [SHOWN_REMARK, "one thread was weighted", "a CPU was left out", "7 samples lost because"]
TRUTH = {
    "server;main;shallow": 200,
    "server;main;deep": 400,
    "server;[not sampled]": 100,
    "cc;[not sampled]": 300,
}


@pytest.fixture
def mixed():
    recording = Recording(
        ("cpu time", "1.000 s, 60% sampled"),
        ("remark", REMARK),
        ("note", NOTES[1]),
        ("gap", NOTES[2]),
        lost=7,
    )
    for tick in range(200):
        recording.sample(tick * PERIOD, SERVER, "main;shallow")
    for tick in range(208, 601, 8):
        recording.sample(tick * PERIOD, SERVER, "main;deep", count=8, cpu=1)
    recording.not_sampled(900 * PERIOD, ("server", 10, -1), 100)
    recording.not_sampled(500 * PERIOD, ("cc", 20, -1), 120)
    recording.not_sampled(999 * PERIOD, ("cc", -1, -1), 180)
    return recording.write()


def export(form):
    sonde("export", "--format", form, "-o", "exported")
    return json.loads(Path("exported").read_text())


def test_every_stack_has_its_weight(mixed):
    in_nanoseconds = {stack: count * PERIOD for stack, count in TRUTH.items()}
    script = sonde("script").stdout
    assert fold().counts == fold("-", input=script).counts == TRUTH
    assert fold("--weight", "period").counts == in_nanoseconds
    compatible = fold("--compat")
    assert {stack: 1000 * n // compatible.total for stack, n in compatible.counts.items()} == TRUTH
    assert "4294967295" not in script
    assert "# Samples: 600 " in sonde("report", "-", input=script).stdout


def test_a_stored_recording_keeps_its_counts():
    name = SAMPLES / "version-1-weighted"
    assert sonde("fold", f"{name}.data").stdout == Path(f"{name}.folded").read_text()


def test_a_made_up_count_does_not_make_endless_text():
    recording = Recording()
    recording.sample(0, SERVER, "main", count=2**32 - 1)
    assert sonde("script", "-F", "period", recording.write()).stdout.split() == ["4294967295000000"]


def test_time_that_was_not_sampled_is_no_sample_and_no_stack():
    recording = Recording()
    recording.sample(0, SERVER, "main", count=3)
    recording.sample(1, SERVER, "deep", cut=1)
    recording.not_sampled(2, SERVER, 12)
    report = sonde("report", "--header", recording.write())
    assert "# samples : 4\n" in report.stdout and "# Whole stacks: 75.0%" in report.stdout
    assert "# Samples: 4 of event 'cpu-clock'; 75.0% of the CPU time not sampled" in report.stdout
    assert report.stderr == ""


@pytest.mark.parametrize(
    "key, cells",
    [
        ("cpu", {"000": 200, "001": 400, "unknown": 400}),
        ("tid", {"11:server": 600, "unknown:server": 100, "unknown:cc": 300}),
        ("tgid", {"10": 700, "20": 120, "unknown": 180}),
        ("caller", {"shallow": 200, "deep": 400, "[not sampled]": 400}),
        ("srcline", {"shallow": 200, "deep": 400, "[not sampled]": 400}),
        ("dso", {"up": 600, "[not sampled]": 400}),
    ],
)
def test_what_is_unknown_reads_unknown(mixed, key, cells):
    assert {cell: int(count) for _, count, cell in report_rows("-n", "--sort", key)} == cells


@pytest.mark.parametrize(
    "option, kept, doubtful",
    [("--cpu=0", 200, 400), ("--pid=10", 700, 180), ("--tid=11", 600, 400)],
)
def test_a_filter_says_what_it_cannot_place(mixed, option, kept, doubtful):
    sentence = f"{doubtful} samples of [not sampled] time left out"
    assert fold(option).total == kept and sentence in sonde("fold", option).stderr
    assert sentence in sonde("view", option).stderr
    assert "time left out" not in sonde("fold", "--comms", "cc").stderr


def test_annotate_passes_over_what_has_no_code(mixed):
    assert "no addresses for deep" in sonde("annotate", status=1).stderr
    assert "has no code" in failure("annotate", "-q", "[not sampled]")


def test_pprof_has_the_weights_and_the_notes(mixed):
    export_pprof("--time", "0.2,")
    raw = run("go", "tool", "pprof", "-raw", "exported").stdout
    assert f"Period: {PERIOD}\n" in raw and all(f"Comment: {note}" in raw for note in NOTES)
    rows = re.findall(r"^ +(\d+) +(\d+):.*\n +(.*)", raw, re.M)
    assert {labels: (int(count), int(time) // PERIOD) for count, time, labels in rows} == {
        "pid:[10] thread:[server] tid:[11]": (400, 400),
        "pid:[10] thread:[server]": (100, 100),
        "pid:[20] thread:[cc]": (120, 120),
        "thread:[cc]": (180, 180),
    }


def test_the_other_exports_have_the_weights(mixed):
    leaves = Counter()
    for stack, count in TRUTH.items():
        leaves[stack.rpartition(";")[2]] += count

    profile, found = export("speedscope"), Counter()
    for each in profile["profiles"]:
        for stack, weight in zip(each["samples"], each["weights"]):
            found[profile["shared"]["frames"][stack[-1]]["name"]] += weight / PERIOD
    assert found == leaves

    profile, found = export("firefox"), Counter()
    for thread in profile["threads"]:
        for stack, weight in zip(thread["samples"]["stack"], thread["samples"]["weight"]):
            function = thread["frameTable"]["func"][thread["stackTable"]["frame"][stack]]
            found[profile["shared"]["stringArray"][thread["funcTable"]["name"][function]]] += weight
    assert found == leaves and profile["meta"]["interval"] == 1
    assert SHOWN_REMARK in [entry["value"] for entry in profile["meta"]["extra"][0]["entries"]]

    profile, found = export("perfetto"), Counter()
    assert SHOWN_REMARK in profile["metadata"]["notes"]
    for event in profile["traceEvents"]:
        if event["ph"] == "i":
            assert event["args"]["weight"] == event["args"].get("samples", 1) * PERIOD
            found[event["name"]] += event["args"].get("samples", 1)
    assert found == leaves


@pytest.mark.parametrize(
    "command",
    [
        "report",
        "report --header",
        "fold",
        "fold --compat",
        "script",
        "annotate",
        "flame -o f.svg",
        "view",
        "export --format speedscope -o f",
    ],
)
def test_each_reader_says_each_note_once(mixed, command):
    done = sonde(*command.split(), status=int(command == "annotate"))
    said = done.stdout if command.startswith("report") else done.stderr
    for note in NOTES:
        assert said.count(note) == (done.stdout + done.stderr).count(note) == 1, note


def test_diff_says_whose_notes_they_are(mixed):
    plain = Recording()
    plain.sample(0, SERVER, "main;shallow")
    done = sonde("diff", plain.write("plain"), mixed)
    assert all(done.stderr.count(f"sonde.data: {note}") == 1 for note in NOTES)
    assert re.search(r"new +40.00% +\+40.00 .*\[not sampled\]", done.stdout)
    assert "sonde.data: a CPU was left out" in sonde("diff", "--flame", "plain", mixed).stdout


def test_the_picture_shows_the_notes(mixed, browser):
    sonde("flame", "--width", 500, "-o", "f.svg")
    picture = ElementTree.parse("f.svg")
    notes = picture.find(".//*[@id='notes']")
    assert len(notes) == len(NOTES) and len(notes[0]) > 1
    assert all("".join(shown.itertext()).startswith(note) for shown, note in zip(notes, NOTES))
    frames = picture.findall(".//*[@id='frames']//{*}rect")
    assert int(notes[-1][-1].get("y")) + 8 < min(int(frame.get("y")) for frame in frames)
    subtitle = picture.find(".//*[@id='subtitle']").text
    assert subtitle.startswith("600 samples") and "40.0% of the CPU time not sampled" in subtitle

    browser.get(Path("f.svg").resolve().as_uri())
    shown, bottom, top = browser.execute_script(
        """const [notes, pane] = ["notes", "pane"].map((id) => document.getElementById(id));
        return [notes.innerText, notes.getBoundingClientRect().bottom,
            pane.getBoundingClientRect().top]"""
    )
    assert all(note in shown for note in NOTES) and 0 < bottom <= top


def test_the_page_draws_no_lane_for_what_was_not_sampled(mixed, browser):
    page = Page(browser)
    assert page.stacks() == TRUTH
    assert [track["label"] for track in page.tracks()] == ["server", "CPU 0", "CPU 1"]
    assert all(note in page["#warnings"].text for note in NOTES)
    assert "40.0% not sampled" in page["#health"].text and "600 samples" in page["#subtitle"].text


def test_a_reduced_page_keeps_apart_what_was_not_sampled(browser):
    recording = Recording()
    for tick in range(0, 1000, 2):
        recording.sample(tick * PERIOD, SERVER, "main")
        recording.not_sampled(tick * PERIOD + 1, SERVER, 1)
    page = Page(browser, "--limit", 100, recording.write())
    assert "samples are kept" in page.told
    assert page.stacks() == {"server;main": 500, "server;[not sampled]": 500}


def test_the_browser_shows_the_notes(mixed):
    terminal = Terminal("report")
    terminal.shows(r"^samples cover 60%(.*\n)*\.\.\. w shows all the notes\n600 samples")
    terminal.shows(r"40.00% +40.00% +server .* deep")
    terminal.press("w").shows(r"- a CPU was left out\n- 7 samples lost")
    terminal.press("Escape", "c").shows("40.00%  CPU unknown")
    terminal.find("unknown").press("Enter").shows(r"^0 samples .*CPU unknown", but_not="deep")
    terminal.press("c").find("CPU 1").press("Enter").shows(r"^400 samples .*CPU 1")
    terminal.press("w").shows(r"400 samples of \[not sampled\] time left out")


@pytest.mark.parametrize("option", ["-u root", "--no-inherit", "-D 5", "-a", "-F 99"])
def test_options_for_recording_do_not_go_with_a_file(mixed, option):
    assert f"({option.split()[0]})" in failure("flame", *option.split(), mixed, status=2)


def with_waits(*metadata):
    return Recording(("waits", "made up"), *metadata)


CLOCK = ("clock", "one for each CPU")


def add_requests(recording, chance):
    """A main thread, and 1,000 of 0.6 ms that each have a sample by chance."""
    dice = random.Random(1)
    for tid in range(100, 1100):
        recording.ran(("server", 10, tid), 600_000)
        if dice.random() < chance:
            stack = "request;" + ("parse" if dice.random() < 0.25 else "reply")
            recording.sample((tid - 100) * PERIOD, ("server", 10, tid), stack)
    for tick in range(90):
        recording.sample(tick * PERIOD, SERVER, "main;accept")
    recording.ran(SERVER, 100 * PERIOD)
    recording.sleep(100 * PERIOD, SERVER, 900 * PERIOD)


def test_brief_threads_are_pooled_on_the_wall_clock(browser):
    recording = with_waits(CLOCK)
    add_requests(recording, 0.6)
    recording.ran(("other", 30, 30), 500_000)
    recording.ran(("server", 10, 12), 2 * PERIOD)
    recording.sleep(0, ("server", 10, 12), 998 * PERIOD)
    stacks = fold("--wall", recording.write())
    assert stacks.count(";request;") == pytest.approx(600_000, rel=0.001)
    assert stacks.count(";parse;") == pytest.approx(150_000, rel=0.2)
    assert stacks.count("no stack") == 2500 and not stacks.count("not sampled")
    assert fold("--wall", "--tid", 11).total == fold("--wall", "--tid", 12).total == 1_000_000
    in_page = Page(browser, "--wall").stacks()
    assert {stack: time / 1000 for stack, time in in_page.items()} == pytest.approx(
        dict(stacks.counts), rel=0.001
    )


@pytest.mark.parametrize("has_rows", [False, True])
def test_brief_threads_that_a_clock_cannot_see_read_not_sampled(browser, has_rows):
    recording = with_waits(CLOCK)
    add_requests(recording, 0.05)
    if has_rows:
        recording.not_sampled(999 * PERIOD, ("server", 10, -1), 560)
    stacks = fold("--wall", recording.write())
    assert stacks.count(";request;") == 1000 * fold().count(";request;")
    assert stacks.total == pytest.approx(1_600_000, abs=500) and not stacks.count("no stack")
    assert stacks.count(";accept;") == (90_000 if has_rows else 100_000)
    in_page = Page(browser, "--wall").stacks()
    assert {stack: time / 1000 for stack, time in in_page.items()} == pytest.approx(
        dict(stacks.counts), rel=0.001
    )


def test_a_row_counts_on_the_wall_clock_where_nothing_was_measured():
    recording = with_waits()
    recording.ran(SERVER, 50 * PERIOD)
    recording.not_sampled(600 * PERIOD, SERVER, 50)
    recording.not_sampled(600 * PERIOD, ("alive", 40, -1), 70)
    expected = {"server;[not sampled]": 50_000, "alive;[not sampled]": 70_000}
    assert fold("--wall", recording.write()).counts == expected
    assert fold("--wall", "--time", "0.5,").counts == expected


def test_the_wall_clock_of_1_0_reads_as_it_did():
    recording = with_waits()
    add_requests(recording, 0.6)
    stacks, sampled = fold("--wall", recording.write()), fold().count(";request;")
    assert stacks.count(";request;") == 600 * sampled
    assert stacks.count("no stack") == 600 * (1000 - sampled)
