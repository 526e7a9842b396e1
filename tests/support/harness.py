"""Runs Sonde and other programs, waits for conditions, and parses folded stacks and reports."""

import os
import re
import shutil
import subprocess
import time
from collections import Counter
from functools import cache
from pathlib import Path

import pytest

PROJECT = Path(__file__).resolve().parents[2]
PROGRAMS = PROJECT / "tests" / "programs"
SAMPLES = PROJECT / "tests" / "samples"
EXAMPLES = PROJECT / "examples"
SPLIT = EXAMPLES / "split.c"
SONDE = str(Path(os.environ.get("SONDE", PROJECT / "build" / "sonde")).resolve())
# Shared by all workers and runs, since compiling Go's standard library takes half a minute.
GO_CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache"), "sonde", "go")
NOBODY = 65534
AS_NOBODY = (
    [] if os.geteuid() else ["setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups"]
)

needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="needs root, for BPF or namespaces")
PARANOID = int(Path("/proc/sys/kernel/perf_event_paranoid").read_text())
needs_paranoid_2 = pytest.mark.skipif(PARANOID != 2, reason="needs perf_event_paranoid 2")


def run(*command, status=0, **options):
    """Runs a command to its end. Its output must be valid UTF-8 unless text=False.

    With status=None it may exit with any status, but must not die of a signal.
    """
    if "input" not in options:
        options.setdefault("stdin", subprocess.DEVNULL)
    options.setdefault("text", True)
    words = [word if isinstance(word, bytes) else str(word) for word in command]
    options.setdefault("timeout", 400)
    done = subprocess.run(words, capture_output=True, **options)
    assert done.returncode >= 0 if status is None else done.returncode == status, done.stderr
    return done


def sonde(*arguments, **options):
    return run(SONDE, *arguments, **options)


def go(*arguments, cgo=False, **options):
    """Runs Debian's Go toolchain, or the one that $GO names."""
    settings = dict(CGO_ENABLED=str(int(cgo)), GOCACHE=GO_CACHE, GOFLAGS="-buildvcs=false")
    return run(os.environ.get("GO", "go"), *arguments, env=os.environ | settings, **options)


@cache
def helps(*words):
    """The --help of each command and subcommand, by its name."""
    listed = sonde(*words, "--help").stdout.partition("\nCommands:\n")[2].split("\n\n")[0]
    found = {}
    for name in re.findall(r"^  (\S+)", listed, re.M):
        found[" ".join((*words, name))] = sonde(*words, name, "--help").stdout
        found |= helps(*words, name)
    return found


def failure(*arguments, status=1, **options):
    """The one line that a failing command prints, beside a recording's remark on a busy machine."""
    lines = sonde(*arguments, status=status, **options).stderr.splitlines()
    lines = [line for line in lines if not re.match("sonde: the target ran .* waited for a", line)]
    assert len(lines) == 1 and lines[0].startswith("sonde: "), lines
    return lines[0]


def as_ordinary_user(*arguments, before=(), **options):
    """Runs Sonde with no privileges and 64 KiB of lockable memory, in the current folder."""
    shutil.copy(SONDE, "sonde")
    os.chmod(".", 0o777)
    if os.geteuid() == 0:
        options.update(user=NOBODY, group=NOBODY, extra_groups=[])
    return run("prlimit", "--memlock=65536", *before, "./sonde", *arguments, **options)


def run_in_guest(kernel, folder, *command, options=()):
    rig = [PROJECT / "tests" / "rig" / "guest", "-k", kernel, "-t", 700, *options, "--"]
    done = run(*rig, *command, cwd=folder, status=None, timeout=800)
    assert done.returncode == 0, done.stdout + done.stderr


def installed(pattern, debians, since=()):
    """Parameters: the programs that scripts/runtimes has put in $RUNTIMES, or else Debian's.

    Their mark makes `make test-runtimes` run the test. With `since`, a version such as (3, 11),
    only those from that version on are given, and never Debian's.
    """
    if "RUNTIMES" in os.environ:
        found = sorted(Path(os.environ["RUNTIMES"]).glob(pattern))
        found = [path for path in found if version_of(path) >= since]
        assert found, f"$RUNTIMES has no {pattern} from version {since} on"
    elif since:
        return [pytest.param(None, marks=pytest.mark.not_installed)]
    else:
        found = [Path(debians)]
    return [pytest.param(path, id=path.parts[-3], marks=pytest.mark.runtimes) for path in found]


def version_of(program):
    """(3, 11) for FOLDER/python-3.11/bin/python3."""
    return tuple(map(int, re.findall(r"\d+", program.parts[-3])))


def wait_until(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.01)


def children_of(pid):
    """The pids of the processes that a process's main thread has started."""
    return list(map(int, Path(f"/proc/{pid}/task/{pid}/children").read_text().split()))


def cpu_seconds(pid):
    """The CPU time of a process's living threads."""
    tasks = Path(f"/proc/{pid}/task").glob("*/schedstat")
    return sum(int(task.read_text().split()[0]) for task in tasks) / 1e9


def let_run(pid, seconds):
    """Waits until a process has used that much more CPU time."""
    end = cpu_seconds(pid) + seconds
    wait_until(lambda: cpu_seconds(pid) >= end)


def await_recorded(text):
    """Waits until the folded stacks of a recording that is still being written hold the text."""
    wait_until(lambda: text in sonde("fold", status=None).stdout)


def record_in_two_parts(start_recorder, first, awaited, second, *options):
    """Records two shell commands. The second starts once the recording holds the text `awaited`."""
    os.mkfifo("proceed")
    recorder = start_recorder(*options, "sh", "-c", f"{first}; read _ <proceed; {second}")
    await_recorded(awaited)
    Path("proceed").write_text("\n")
    told = recorder.communicate()[1]
    assert recorder.returncode == 0, told


class Cgroup:
    """Of version 2. A command that follows `prefix` runs in it."""

    def __init__(self, folder):
        folder.chmod(0o755)
        self.folder = folder
        self.prefix = ["sh", "-c", 'echo $$ >"$0" && exec "$@"', folder / "cgroup.procs"]

    def cpu_seconds(self):
        return int((self.folder / "cpu.stat").read_text().split()[1]) / 1e6

    def remove(self):
        (self.folder / "cgroup.kill").write_text("1")
        wait_until(lambda: "populated 0" in (self.folder / "cgroup.events").read_text())
        self.folder.rmdir()


class Stacks:
    """Folded stacks. Patterns are regular expressions on 'thread;outer;...;inner;'."""

    def __init__(self, text):
        self.counts = Counter()
        for line in text.splitlines():
            stack, count = line.rsplit(" ", 1)
            assert stack not in self.counts
            self.counts[stack] = int(count)
        self.total = sum(self.counts.values())

    def count(self, pattern):
        return sum(n for stack, n in self.counts.items() if re.search(pattern, stack + ";"))

    def share(self, pattern):
        return 100 * self.count(pattern) / self.total

    @property
    def whole(self):
        return 100 - self.share(r";\[cut\];")

    @property
    def sampled(self):
        """Without the rows for the time that samples missed."""
        rows = (f"{stack} {n}" for stack, n in self.counts.items() if "[not sampled]" not in stack)
        return Stacks("\n".join(rows))

    def __repr__(self):
        return "\n".join(f"{n} {stack[-400:]}" for stack, n in self.counts.most_common(8))


def fold(*arguments, **options):
    return Stacks(sonde("fold", *arguments, **options).stdout)


def profile(*command, options=()):
    sonde("record", *options, "--", *command)
    return fold()


def assert_is_split(stacks, depth=200):
    """The profile of examples/split.c, with room for the noise of a short run."""
    assert stacks.share(r";main;alpha;") == pytest.approx(50, abs=7), stacks
    assert stacks.share(rf";main;(descend;){{{depth}}}beta;") == pytest.approx(30, abs=7), stacks
    assert stacks.share(r";main;.*compare;gamma_;") == pytest.approx(20, abs=7), stacks


def printed_times(text):
    """The lines 'NAME MICROSECONDS' of a test program."""
    return {name: int(time) for name, time in re.findall(r"^(\w+) (\d+)$", text, re.M)}


def assert_is_waits(stacks, printed, running=0.05):
    """The waits of examples/waits.c, against the totals that it printed.

    Those include the time that the calls ran, which may be up to the share `running`."""
    for name, reason in {"nap": "sleep", "take_lock": "lock", "read_pipe": "pipe"}.items():
        found = stacks.count(rf"^waits;_start;.*;main;{name};.*\[{reason}\];")
        assert 1 - running < found / printed_times(printed)[name] < 1.05, stacks


def assert_has_every_reason(stacks, lacks=()):
    """The waits of `sleepers reasons`."""
    for function, reason in {
        "receive": "network",
        "poll_socket": "network",
        "poll_pipe": "pipe",
        "poll_nothing": "sleep",
        "poll_counter": "poll",
        "await_child": "child",
        "stop_self": "stopped",
        "touch_page": "page fault",
        "compete": "preempted",
        "write_through": "disk",
    }.items():
        if reason not in lacks:
            within = stacks.count(rf"^sleepers;_start;.*;{function};")
            found = stacks.count(rf"^sleepers;_start;.*;{function};.*\[{reason}\];")
            assert found > 0.5 * within and found > (50 if reason == "disk" else 10000), function


def report_rows(*arguments):
    """The table's rows, each split into its columns."""
    lines = sonde("report", "--stdio", *arguments).stdout.splitlines()
    return [re.split(r"  +", line.strip()) for line in lines if re.match(r" +[\d.]+%", line)]
