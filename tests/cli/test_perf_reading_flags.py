"""perf's flags for the commands that read a recording: honoured or refused, and never misread."""

import re
from pathlib import Path

import pytest
from harness import SAMPLES, failure, report_rows, sonde
from perf_flags import assert_flags_are_honoured_or_refused, refusal
from recordings import PERIOD, START, Recording
from terminal import Terminal

EVERY_READER = {"--force": None, "--quiet": None, "--symfs": "/", "--dsos": "a.so", "--cpu": "0-1"}
TASKS = {"--comms": "a,b", "--symbols": "f,g", "--pid": "1", "--tid": "1", "--time": "10%/2"}
ONE_INPUT = {"--input": "a", "--vmlinux": "a", "--stdio": None}
CODE = {"--disassembler-style": "intel", "--source": None}
HONOURED = {
    "report": {
        **EVERY_READER,
        **TASKS,
        **ONE_INPUT,
        **CODE,
        "--sort": "time,overhead,sym",
        "--fields": "+period",
        "--field-separator": ";",
        "--hierarchy": None,
        "--call-graph": "graph,0.5,caller,function,percent",
        "--inverted": None,
        "--children": None,
        "--show-nr-samples": None,
        "--show-total-period": None,
        "--percent-limit": "1",
        "--time-quantum": "10ms",
        "--ns": None,
        "--inline": None,
        "--header": None,
        "--header-only": None,
        "--tui": None,
    },
    "diff": {
        **EVERY_READER,
        **TASKS,
        "--sort": "dso",
        "--compute": "ratio",
        "--order": "0",
        "--period": None,
        "--baseline-only": None,
        "--field-separator": ";",
    },
    "annotate": {
        **EVERY_READER,
        **ONE_INPUT,
        **CODE,
        "--symbol": "f",
        "--print-line": None,
        "--stdio2": None,
    },
}
WORKER, RATIO = ("worker", 10, 11), ("ratio", 20, 20)
WAITS = SAMPLES / "version-1-waits.data"


def table(*arguments, **options):
    text = sonde(*arguments, "-t", "|", **options).stdout
    return [line.split("|") for line in text.splitlines() if line and line[0] != "#"]


@pytest.fixture
def recorded():
    """A second: 'early' for 300 ms, 'late' for 100 ms, and 'other' in another process."""
    recording = Recording()
    for tick in range(300):
        recording.sample(tick * PERIOD, WORKER, "main;early")
    for tick in range(600, 700):
        recording.sample(tick * PERIOD, WORKER, "main;late")
    for tick in range(900, 1000):
        recording.sample(tick * PERIOD, RATIO, "main;other", cpu=1)
    recording.write("sonde.data.old")
    return recording.write()


@pytest.mark.parametrize("command", HONOURED)
def test_each_flag_of_perf_is_honoured_or_refused(command):
    # The check gives a number to a flag that is refused, and -p NUMBER is --pid.
    clashes = {"-p": "1"} if command == "report" else {}
    assert_flags_are_honoured_or_refused(command, HONOURED[command] | clashes)


@pytest.mark.parametrize(
    "words, named",
    [
        ("report -p ^sys_", "--parent"),
        ("report -g fractal,0.5", "-g fractal"),
        ("report -ggraph,address", "-g address"),
        ("report --call-graph=srcline", "-g srcline"),
        ("report -g branch", "-g branch"),
        ("report -s sym,parent", "'parent'"),
        ("report -F overhead_sys", "'overhead_sys'"),
        ("report -s so", "'socket'"),
        ("report -H -s {comm,dso},sym", "braces"),
        ("report -nU", "--hide-unresolved"),
        ("report --no-demangle", "--no-demangle"),
        ("report --no-header", "--no-header"),
        ("report --max-st 3", "--max-stack"),
        ("report --gtk", "--gtk"),
        ("report --latency", "--latency"),
        ("report --time 0%-10%,30%-40%", "gap"),
        ("report --symfs debug,flat", "LAYOUT"),
        ("diff -c wdiff:1,2", "-c wdiff"),
        ("diff -ccycles", "-c cycles"),
        ("diff -o 2", "--order"),
        ("diff -s time", "'time'"),
        ("annotate -M suffix", "--disassembler-style"),
        ("annotate --data-type=int", "--data-type"),
        ("script -d", "--debug-mode"),
        ("script -dG", "--debug-mode"),
        ("script -D", "--dump-raw-trace"),
        ("script --kallsyms a", "--kallsyms"),
    ],
)
def test_values_and_spellings_are_refused_by_name(words, named):
    assert named in (refusal(*words.split()) or "")


@pytest.mark.parametrize(
    "words, named",
    [
        ("report --hier", "short for --hierarchy"),
        ("report -g folded,colour", "-g cannot be 'folded,colour'"),
        ("report -g 1,2.5", "-g cannot be"),
        ("report -t .", "other than '.'"),
        ("report -F +", "names nothing"),
        ("report --time 60%/2", "10%/2"),
        ("report --time 20%-10%", "10%-30%"),
        ("report --time-quantum 0", "10ms"),
        ("report --time-quantum 0.5", "10ms"),
        ("diff --compute worker", "delta or ratio"),
        ("diff a b c", "in perf it is compared with the first too"),
        ("diff -c ratio --flame", "leave out -c ratio"),
    ],
)
def test_mistakes_are_named(words, named):
    assert named in failure(*words.split(), status=2)


@pytest.mark.parametrize(
    "options, names",
    [
        ("-c worker", "early late"),
        ("-c ratio", "early late other"),
        ("--comms ratio", "other"),
        ("-C worker", "early late"),
        ("-C 1", "other"),
        ("-p 20", "other"),
        ("-p sonde.data.old sonde.data", "early late other"),
        ("-o 0", "early late other"),
        ("--time 0%-50%:0.5,0.8", "early late"),
    ],
)
def test_the_value_tells_what_a_letter_of_diff_means(recorded, options, names):
    assert sorted(row[-1][4:] for row in table("diff", *options.split())) == names.split()
    assert not Path("0").exists()


def test_diff_ranks_by_what_it_computes():
    Path("a").write_text("up 10\ndown 60\nflat 20\ngone 10\n")
    Path("b").write_text("up 70\ndown 60\nflat 40\nborn 30\n")

    def ranked(*options):
        return " ".join(f"{row[-1][4:]}={row[2]}" for row in table("diff", *options, "a", "b"))

    assert ranked() == "down=-30.00 up=+25.00 born=+15.00 gone=-10.00 flat=+0.00"
    assert ranked("-c", "delta") == "up=+25.00 born=+15.00 flat=+0.00 gone=-10.00 down=-30.00"
    assert ranked("-bc", "ratio") == "up=7.000000 flat=2.000000 down=1.000000 gone=N/A"
    assert ranked("-o0", "--percent-limit", 12) == "down=-30.00 up=+25.00 born=+15.00"


def test_letters_keep_their_own_meaning_where_perf_would_not_take_the_value(recorded):
    assert table("report", "-p", 20, "-F", "sym") == [["[.] other"]]
    assert sonde("script", "-d", "up").stdout == sonde("script").stdout
    assert not sonde("script", "-d", "down").stdout
    assert "--60.00%--early" in sonde("report", "-gn", recorded).stdout


def test_a_file_named_like_a_kind_of_call_graph_is_not_guessed_at(recorded):
    Path("folded").write_text("main;from_text 1\n")
    assert "`-g -i folded`" in failure("report", "-g", "folded", status=2)
    assert "from_text" in sonde("report", "-g", "-i", "folded").stdout
    assert "\n60.00% main;early\n" in sonde("report", "-g", "folded", "-i", recorded).stdout


def test_a_kind_of_call_graph_may_be_cut_to_one_letter(recorded):
    for short, whole in ("n", "none"), ("fl", "flat"), ("g,0.5,c,co", "graph,0.5,caller,count"):
        assert sonde("report", "-g", short).stdout == sonde("report", "-g", whole).stdout
    Path("n").write_text("main;from_text 1\n")
    assert "from_text" in sonde("report", "-g", "n").stdout


def test_a_second_number_limits_the_branches(recorded):
    text = sonde("report", "-g", "graph,0.5,1", "-S", "main", "-c", "worker").stdout
    assert "--75.00%--early" in text and "late" not in text


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_lists_of_names_come_from_files(recorded, encoding):
    Path("names").write_bytes("early\r\n\nmissing".encode(encoding))
    assert table("report", "-S", "file://names,other", "-Fsym") == [["[.] early"], ["[.] other"]]
    assert "cannot read lost" in failure("report", "-c", "file://lost")
    Path("names").write_text("\n")
    assert "lists no names" in failure("report", "-d", "file://names")


def test_an_address_is_not_taken_for_a_name(recorded):
    assert "with an address" in failure("script", "-S", "main,0x4007a0", status=2)
    Path("folded").write_text("main;0x4007a0 1\nmain;other 1\n")
    assert table("report", "-S", "0x4007a0", "-Fsym", "folded") == [["[.] 0x4007a0"]]


@pytest.mark.parametrize("text", ["main 1\n", "app 1/1 1.5: 1 cpu-clock:\n\t1 main (/app)\n\n"])
def test_a_sample_without_a_cpu_is_not_put_on_the_first(text):
    assert table("report", "-F", "cpu,sample", "-", input=text) == [["unknown", "1"]]
    for command in ["report"], ["view"], ["export", "--format=pprof", "-o", "out"]:
        assert "leave out --cpu" in failure(*command, "-C", 0, "-", input=text)


def stamp(seconds):
    return f"{START / 1e9 + seconds:.6f}"


@pytest.mark.parametrize(
    "time, count",
    [
        ("0.25,0.65", 100),
        (f"{stamp(0.25)},{stamp(0.65)}", 101),  # perf's range includes its end
        (f"{stamp(-0.5)},{stamp(0.0995)}", 100),
        (f",{stamp(0.0995)}", 100),
        (f"{stamp(0.8)},", 100),
        (f"{stamp(-0.5)},", 500),
        (f"0.8,{stamp(50)}", 100),
        ("10%", 100),
        ("25%/2", 50),
        ("10%/7,10%/8", 100),
        ("65%-100%", 150),
    ],
)
def test_time_takes_timestamps_and_percentages(recorded, time, count):
    assert table("report", "--time", time, "-s", "dso", "-F", "sample")[0][0] == str(count)
    assert len(sonde("script", "-G", "--time", time).stdout.splitlines()) == count


@pytest.mark.parametrize("time", ["1.2,", f"1.2,{stamp(50)}"])
def test_seconds_past_the_end_are_not_taken_for_an_early_timestamp(recorded, time):
    named = sonde("script", "--time", time)
    with open(recorded) as stdin:
        piped = sonde("script", "--time", time, stdin=stdin)
    for done in named, piped:
        assert not done.stdout and "the recording is 1.00 s long" in done.stderr


def test_time_says_when_it_cannot_tell(recorded):
    both = sonde("report", "--time", f"0.5,{stamp(0.7)}")
    assert "for timestamps, as in perf, give --time 0.000000000s,0.700000001s" in both.stderr
    assert not sonde("report", "--time", f"0.5s,{stamp(0.7)}s").stderr
    with open(recorded) as stdin:
        message = failure("report", "--time", "10%/2", stdin=stdin, status=2)
    assert "--time 0.100000000s,0.200000000s" in message
    Path("folded").write_text("main 1\n")
    assert "no span of time" in failure("report", "--time", "10%", "folded")
    assert table("report", "-F", "time,sample", "folded") == [["unknown", "1"]]


def test_a_wait_is_shared_among_the_slices_that_it_covers():
    recording = Recording(("waits", "yes"))
    recording.sleep(50 * PERIOD, WORKER, 270 * PERIOD)
    recording.write()
    options = "report", "--off-cpu", "-F", "time,period,sample"
    assert table(*options)[:4] == [
        [stamp(0), "50000", "1"],
        [stamp(0.1), "100000", "0"],
        [stamp(0.2), "100000", "0"],
        [stamp(0.3), "20000", "0"],
    ]
    cut = table(*options, "--time", "0.15,0.23")
    assert cut[:2] == [[stamp(0.1), "50000", "1"], [stamp(0.2), "30000", "0"]]
    assert "longer --time-quantum" in failure(*options, "--time-quantum", "100ns")


@pytest.mark.parametrize("view", ["--wall", "--off-cpu --hide-idle", "--state R --time 0.2,0.5"])
def test_slices_of_waits_add_up_to_the_whole(view):
    options = "report", WAITS, *view.split(), "-g", "none", "--no-children", "-F", "period,sample"
    whole, sliced = (sonde(*options, "-s", keys).stdout for keys in ("reason", "reason,time"))
    compared = 0
    for reason in ("sleep", "lock", "pipe", "preempted", "running"):
        parts, once = (
            [int(time) for time in re.findall(rf"^ +(\d+) +\d+  {reason}\b", text, re.M)]
            for text in (sliced, whole)
        )
        assert sum(parts) == pytest.approx(sum(once), abs=5 * len(parts))
        compared += len(parts)
    assert compared
    assert sliced.count("\n") > whole.count("\n")
    assert sliced.split("# The longest")[1] == whole.split("# The longest")[1]


def test_a_separator_reaches_the_tables_of_waits():
    text = sonde("report", WAITS, "--off-cpu", "-t", ",", "-g", "none").stdout
    tables = re.findall(r"^# (.*,.*)\n((?:[^#\n].*\n)+)", text, re.M)
    assert len(tables) == 3
    for heading, rows in tables:
        assert {row.count(",") for row in rows.splitlines()} == {heading.count(",")}
        assert not re.search(r"^ |, | ,", rows, re.M)


def test_a_hierarchy_counts_a_stack_once_in_each_row(recorded):
    assert report_rows("-H", "--children", "-s", "comm,sym", "--percent-limit", 30) == [
        ["80.00%", "80.00%", "worker"],
        ["80.00%", "0.00%", "[.] main"],
        ["60.00%", "60.00%", "[.] early"],
    ]
    assert "no entry >= 70.00%" in sonde("report", "-H", "--percent-limit", 70).stdout


def test_calls_are_not_put_in_one_slice():
    trace = SAMPLES / "version-1-trace.data"
    assert "cannot be sorted by time" in failure("report", "--calls", "-s", "time", trace)


@pytest.mark.parametrize("options", ["-H", "-F sym", "-t ,", "-g folded", "-s time,overhead,sym"])
def test_a_layout_that_the_browser_lacks_is_printed_on_a_terminal(recorded, options):
    Terminal("report", *options.split()).shows(r"early(.*\n)*restored, status 0")


def test_the_browser_sorts_by_time(recorded):
    terminal = Terminal("report", "-s", "time,sym", "--time-quantum", "500ms")
    terminal.shows(rf"60.00% +60.00% +{stamp(0)} +\[\.\] early")
    terminal.press("q").shows("restored, status 0")
