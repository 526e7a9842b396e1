"""Labels on samples, waits and events, and events' stacks, from each source to the exports."""

import json
import re
from collections import Counter
from pathlib import Path

import pytest
from harness import PROGRAMS, SAMPLES, go, needs_root, run, sonde
from pprofs import Profile, export_pprof, number_in
from recordings import PERIOD, START, Recording, block, unsigned
from traces import write_trace

MOST_LABELS = 64
TASK = ("server", 100, 101)
LOCK = {"lock": (2**62 + 1, "address"), "task": "pay"}


def labelled_recording():
    """What tests/samples/version-1-labels.data holds."""
    made = Recording(("waits", "made up"), ("trace", "app:*"))
    made.sample(1 * PERIOD, TASK, "main;work", labels={"task": "pay"})
    made.sample(2 * PERIOD, TASK, "main;work", count=2, labels={"task": "ship"})
    made.sample(4 * PERIOD, TASK, "main;work", count=4)
    made.sleep(10 * PERIOD, TASK, 5 * PERIOD, labels=LOCK)
    made.sleep(20 * PERIOD, TASK, 7 * PERIOD)
    fired = [(30, 101, 1), (30, 102, 2), (31, 101, 3), (32, 101, 4), (33, 101, 5)]
    write_trace("trace", [(START - 10**9 + at, tid, "app:e", {"n": n}) for at, tid, n in fired])
    made.embed("trace")
    made.event_stack(30, 101, "main;open", labels={"file": "a.txt"})
    made.event_stack(31, 101, "deep", cut=1)
    made.event_stack(32, 101, "one")
    made.event_stack(32, 101, "other")
    return made.write()


@pytest.fixture(params=["written", "stored"])
def recording(request):
    return labelled_recording() if request.param == "written" else SAMPLES / "version-1-labels.data"


def weights_by_labels(profile):
    """The chosen measure, by the labels that are not a thread's."""
    found = Counter()
    for _, values, labels in profile.samples:
        pairs = {
            profile.text(label, 1): profile.text(label, 2)
            or (number_in(label, 3), profile.text(label, 4))
            for label in labels
        }
        own = (pair for pair in pairs.items() if pair[0] not in ("thread", "pid", "tid"))
        found[frozenset(own)] += values[-1]
    return +found


def perfetto_arguments(path, category):
    events = json.loads(sonde("export", "--format", "perfetto", path).stdout)["traceEvents"]
    return [event["args"] for event in events if event.get("cat") == category]


def test_pprof_adds_up_samples_and_waits_by_their_labels(recording):
    assert weights_by_labels(export_pprof(recording)) == {
        frozenset({("task", "pay")}): PERIOD,
        frozenset({("task", "ship")}): 2 * PERIOD,
        frozenset(): 4 * PERIOD,
    }
    assert weights_by_labels(export_pprof("--off-cpu", recording)) == {
        frozenset(LOCK.items()): 5 * PERIOD,
        frozenset(): 7 * PERIOD,
    }


def test_other_views_add_up_across_labels(recording):
    assert sonde("fold", recording).stdout == "server;main;work 7\n"


def test_perfetto_has_the_labels_of_each_kind_and_the_stacks_of_events(recording):
    samples, waits = (perfetto_arguments(recording, kind) for kind in ("cpu-clock", "wait"))
    assert [each.get("labels") for each in samples] == [{"task": "pay"}, {"task": "ship"}, None]
    assert [each.get("labels") for each in waits] == [
        {"lock": str(2**62 + 1), "task": "pay"},
        None,
    ]
    events = {
        each["n"]: (each.get("event_stack", ""), each.get("labels"))
        for each in perfetto_arguments(recording, "event")
    }
    assert events == {
        1: ("main;open", {"file": "a.txt"}),
        2: ("", None),
        3: ("[cut];deep", None),
        4: ("", None),
        5: ("", None),
    }


def numbered(count):
    return {f"key{number}": "value" for number in range(count)}


@pytest.mark.parametrize("count", [MOST_LABELS, MOST_LABELS + 1])
def test_a_recording_s_set_of_too_many_labels_is_damage(count):
    """Each of a chain's sets is sorted anew, so a long chain would take quadratic memory."""
    made = Recording()
    made.sample(PERIOD, TASK, "main", labels=numbered(count))
    result = sonde("export", "--format", "perfetto", made.write(), status=None)
    assert ("damaged" in result.stderr) == (count > MOST_LABELS), result.stderr
    assert result.stdout.count('"value"') == (count if count <= MOST_LABELS else 0)


def test_a_pprof_s_labels_beyond_the_limit_are_left_out_and_told():
    def field(number, data):
        return block(number << 3 | 2, data)

    texts = ["", "cpu", "nanoseconds", "value", *numbered(MOST_LABELS + 5)]
    labels = b"".join(field(3, unsigned(8, key, 16, 3)) for key in range(4, len(texts)))
    profile = field(1, unsigned(8, 1, 16, 2)) + field(2, unsigned(16, 7) + labels)
    Path("many").write_bytes(profile + b"".join(field(6, text.encode()) for text in texts))
    assert f"more than {MOST_LABELS} labels" in sonde("fold", "many").stderr
    kept = frozenset(numbered(MOST_LABELS).items())
    assert weights_by_labels(export_pprof("many")) == {kept: 7}


def tags(path):
    """As `go tool pprof` adds them up. It lists values of equal weight in no fixed order."""
    text = run("go", "tool", "pprof", "-tags", "-sample_index=cpu", path).stdout
    return sorted(re.sub(r"\s+", " ", line) for line in text.splitlines() if line)


def test_the_labels_date_and_period_of_gos_own_profile_survive_an_export():
    profile = Path("cpu.pprof").resolve()
    go("run", ".", profile, cwd=PROGRAMS / "go")
    exported, own = export_pprof("cpu.pprof"), Profile(Path("cpu.pprof").read_bytes())
    assert (exported.period, exported.nanoseconds) == (10_000_000, own.nanoseconds)
    assert any(line.endswith(": descend") for line in tags("cpu.pprof"))
    assert tags("exported") == tags("cpu.pprof")


@needs_root
def test_a_d_firing_carries_its_stack(build):
    script = "pid$target:a.out:alpha:entry { ustack(); exit(0); }"
    lines = sonde("dtrace", "--json", "-o", "fired.json", "-n", script, "-c", build("split.c"))
    assert '"alpha' in Path("fired.json").read_text(), lines.stderr
    (firing,) = perfetto_arguments("fired.json", "event")
    assert re.search(r";main;.*alpha$", firing["event_stack"])
