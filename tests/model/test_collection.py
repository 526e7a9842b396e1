"""Garbage collection of interned ids in `watch`, `top` and D: every name must stay right."""

import os
import re
import signal
import subprocess
from collections import Counter
from pathlib import Path
from urllib.request import urlopen

import pytest
from harness import PROGRAMS, PROJECT, SONDE, fold, let_run, needs_root, run, wait_until
from terminal import Terminal

ALWAYS = {**os.environ, "SONDE_COLLECT_ALWAYS": "1"}
# It makes the watch look at its ring ten times a second, and never fires.
OFTEN = ["--on-process", "900,0.3s", "--after", "0", "--cool-down", "0"]


class Live:
    """A command of Sonde's that has begun to sample."""

    def __init__(self, start, name, *arguments, **options):
        self.out, self.told = Path(name + ".out"), Path(name + ".told")
        with self.out.open("w") as out, self.told.open("w") as told:
            self.process = start(SONDE, *arguments, stdout=out, stderr=told, **options)
        self.await_told("watching|sampling|matched")

    def await_told(self, pattern):
        wait_until(lambda: re.search(pattern, self.told.read_text()) or self.process.poll())
        found = re.search(pattern, self.told.read_text())
        assert found, self.told.read_text()
        return found

    def stop(self):
        self.process.terminate()
        assert self.process.wait() == 0
        return self.out.read_text()

    def save(self):
        self.process.send_signal(signal.SIGUSR1)
        return fold(self.await_told(r"saved (\S+\.data)")[1])

    def metric(self, name):
        with urlopen(self.await_told(r"listening on (http://\S+)")[1] + "/metrics") as answer:
            return float(re.search(rf"^{name} (\S+)", answer.read().decode(), re.M)[1])


@pytest.fixture
def mutator(start, build):
    """Starts it, and gives its pid and a function that has it run so many programs."""
    started = []

    def start_one(mode, microseconds):
        pipes = dict(stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
        process = start(build("mutator.c"), mode, microseconds, **pipes)
        started.append(process)

        def mutate(count):
            print(count, file=process.stdin, flush=True)
            assert process.stdout.readline() == "done\n"

        return process.pid, mutate

    yield start_one
    # It removes its perf maps as it ends.
    for process in started:
        process.communicate()


def copies_named(records):
    """Checks that each record has one copy's names alone. Gives the copies that have them all."""
    named = set()
    for record in records:
        assert "stale id" not in record
        found = set(re.findall(r"\b(p|work_|jit_)(\d{6})\b", record))
        assert len({number for _, number in found}) <= 1, record
        named |= {number for _, number in found if len(found) == 3}
    return named


@needs_root
def test_watch_and_top_keep_names_right_though_they_always_collect(start, mutator):
    pid, mutate = mutator("fork", 2000)
    target = ["-p", pid, "-F", 1999]
    watch = Live(start, "watch", "watch", *target, *OFTEN, "--listen", 0, env=ALWAYS)
    table = ["--stdio", "-d", 0.1, "-E", 10000, "--children", "-s", "comm,sym"]
    top = Live(start, "top", "top", *target, *table, env=ALWAYS)
    mutate(200)
    assert watch.metric("sonde_collections_total") > 3
    assert len(copies_named(watch.save().counts)) > 150

    def fewest_named(rows):
        return min(len(set(re.findall(rf"p(\d+) .*\b{n}_\1", rows))) for n in ("work", "jit"))

    # A table waits only briefly for names, so on a slow machine the first ones lack theirs.
    wait_until(lambda: fewest_named(top.out.read_text()) > 150 or mutate(20))
    rows = [line for line in top.stop().splitlines() if re.match(r" +[\d.]+%", line)]
    assert len(rows) > 300
    copies_named(rows)


# On a busy machine, a remark stands between the two lines.
PAUSED_COUNT = r"Paused(?:.*\n)+?(\d+) samples"


def test_a_paused_top_shows_the_same_samples_after_a_collection(build, start):
    target = start(build("split.c"), 100000)
    top = Terminal("top", "-d", 0.2, "-p", target.pid, feed="SONDE_COLLECT_ALWAYS=1")
    top.shows(r"split +\[\.\] alpha")
    let_run(target.pid, 0.05)
    shown = top.press("Space").shows(PAUSED_COUNT)[1]
    let_run(target.pid, 0.5)
    assert top.shows(PAUSED_COUNT, but_not="stale")[1] == shown


@needs_root
def test_d_keeps_names_right_though_it_always_collects(start, mutator):
    pid, mutate = mutator("exec", 2000)
    script = """profile-1999 /pid == $target/ { @[execname, ustack(), usym(arg1)] = count(); }
        profile-1999 /pid == $target && arg1/ { trace(execname); jstack(); ufunc(arg1); }
        tick-100ms { printa(@); trunc(@); }"""
    dtrace = Live(start, "d", "dtrace", "--json", "-n", script, "-p", pid, env=ALWAYS)
    mutate(200)
    # In the middle of an exec, the thread's name and its stack are not of one program.
    lines = [line for line in dtrace.stop().splitlines() if re.search("work_|stale id", line)]
    for kind in "probe", "aggregation":
        assert len(copies_named(line for line in lines if f'"type":"{kind}"' in line)) > 150


def watch_to_the_end(start, *command):
    """The stacks of a whole command, which is collected over and over."""
    script = '"$@" && kill -USR1 $PPID && read -r line'
    words = ["watch", "-F", 999, *OFTEN, "--", "sh", "-c", script, "-", *command]
    watch = Live(start, "watch", *words, env=ALWAYS, stdin=subprocess.PIPE)
    stacks = fold(watch.await_told(r"saved (\S+\.data)")[1])
    watch.stop()
    assert not stacks.count("stale id"), stacks
    return stacks.sampled


def d_to_the_end(*command):
    words = " ".join(map(str, command))
    script = "profile-1999 /pid == $target/ { @[ustack()] = count(); }"
    text = run(SONDE, "dtrace", "-qn", script, "-c", words, env=ALWAYS).stdout
    assert "stale id" not in text
    return fold("-", input=text)


@needs_root
def test_python_keeps_its_names(start):
    script = PROGRAMS / "scripted.py"
    stacks = watch_to_the_end(start, "/usr/bin/python3", script, "threads")
    for thread, function in ("wörker with a long name", "größe_計算_𠮷"), ("squeezer", "squeeze"):
        assert stacks.count(f"^{thread};") * 0.9 < stacks.count(f"^{thread};.*;{function} "), stacks
        assert stacks.count(f"^{thread};") > 100, stacks
    stacks = d_to_the_end("/usr/bin/python3", script, "churn")
    right = r"even .*piece\d\d[02468]_|odd .*piece\d\d[13579]_"
    assert stacks.count(right) == stacks.count(r"<module> .piece") > 0.6 * stacks.total, stacks


@needs_root
def test_java_keeps_its_names():
    tools = Path("/usr/lib/jvm/default-java/bin")
    run(tools / "javac", "-d", ".", PROGRAMS / "Shapes.java")
    stacks = d_to_the_end(tools / "java", "-Xmx16m", "Shapes", "churn", 30, 10000)
    right = 0
    for stack, count in stacks.counts.items():
        if caller := re.search(r"Shapes\.main;.*Shapes\.(zero|one|two);", stack):
            for number in re.findall(r"Piece(\d+)\.run", stack):
                assert int(number) % 3 == ("zero", "one", "two").index(caller[1]), stack
                right += count
    assert right > 200, stacks


@needs_root
def test_watch_collects_thousands_of_binaries_and_jit_processes(start, mutator):
    pid, mutate = mutator("fork", 300)
    options = ["-F", 3999, "--before", 0, *OFTEN, "--listen", 0]
    watch = Live(start, "watch", "watch", "-p", pid, *options, env=ALWAYS)
    descriptors = watch.metric("process_open_fds")
    mutate(2000)
    # What is left are the target's own files, and the idle binaries that may be run again.
    wait_until(lambda: watch.metric("sonde_ring_samples") == 0)
    wait_until(lambda: watch.metric("sonde_modules") < 150)
    assert watch.metric("process_open_fds") < descriptors + 3 * 150
    mutate(100)
    assert watch.metric("sonde_samples_total") > 4000
    assert len(copies_named(watch.save().counts)) > 50


NOT_ROOTS = {
    "raw_sample.h: known": "lives in one draining",
    "usage_readings.c: name": "lives in one reading",
    "resymbolize.c: id": "lives in one call",
    "symbolizer_cache.c: id": "is for reading traces, which never collects",
    "services.h: name": "is in a table of its own",
    "services.h: container": "is in a table of its own",
}


# The folders of src/ that keep ids while `watch`, `top` or D runs.
HOLDERS = ["capture", "dtrace", "record", "runtimes", "symbols", "unwind", "watch"]


def test_every_member_that_is_an_id_is_shown_to_the_collector():
    """If this fails, read src/model/collector.h."""
    kinds = "(string|module|location|stack|thread)"
    exempt = set()
    for part in HOLDERS:
        held, shown = Counter(), Counter()
        sources = list((PROJECT / "src" / part).rglob("*.[ch]"))
        assert sources, part
        for path in sources:
            text = path.read_text()
            for body in re.findall(r"^struct \w+ {$(.*?)^};", text, re.M | re.S):
                for kind, member in re.findall(rf"\b{kinds}_id\)? \*?(\w+)[;\[]", body):
                    if f"{path.name}: {member}" in NOT_ROOTS:
                        exempt.add(f"{path.name}: {member}")
                    else:
                        held[kind, member] += 1
            shown.update(re.findall(rf"visitor->{kinds}\([^;]*[>.](\w+)(?:\[\w+\])?\);", text))
        assert not held - shown, part
    assert exempt == NOT_ROOTS.keys()
