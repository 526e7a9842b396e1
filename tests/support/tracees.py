"""Runs programs/tracee.c where resources are scarce, and checks that its events add up."""

import os
import re
import select
import signal
import subprocess
from collections import namedtuple
from contextlib import suppress
from pathlib import Path

from harness import run, wait_until
from traces import as_babeltrace_counts, trace

KIB, MIB = 1 << 10, 1 << 20
LETTERS = "abcdefghijklmnopqrstuvwxyz" * 160

Step = namedtuple("Step", "pid who n")
Account = namedtuple("Account", "steps lost told")


def as_user(uid):
    return ["setpriv", f"--reuid={uid}", f"--regid={uid}", "--clear-groups"]


def burst(size, threads=1):
    """A step that fires about that many bytes. Large events keep the trace quick to read."""
    return f"fire={size // 2000 // threads},2000,{threads}"


def fired_in(printed):
    return sum(map(int, re.findall(r"^fired (\d+)$", printed, re.M)))


class Paused:
    """A tracee that has come to its first step `pause`."""

    def __init__(self, start, *command):
        self.process = start(*command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0)
        self.printed = ""
        self.await_pause()

    def await_pause(self):
        line = None
        while line != b"paused\n":
            assert select.select([self.process.stdout], [], [], 60)[0], "it hangs"
            line = self.process.stdout.readline()
            assert line, f"it ended with status {self.process.wait()}"
            self.printed += line.decode()

    def resume(self):
        self.process.stdin.write(b"\n")

    def finish(self):
        """How many events it has fired."""
        self.printed += self.process.communicate(timeout=60)[0].decode()
        assert self.process.returncode == 0
        return fired_in(self.printed)


def advance(*tracees):
    """They run side by side, each to its next pause."""
    for tracee in tracees:
        tracee.resume()
    for tracee in tracees:
        tracee.await_pause()


class FileSystem:
    def __init__(self, folder):
        self.folder = Path(folder)

    def room(self):
        status = os.statvfs(self.folder)
        return status.f_bavail * status.f_frsize

    def fill(self, leaving=0):
        with open(self.folder / "filler", "ab") as filler:
            os.posix_fallocate(filler.fileno(), filler.tell(), self.room() - leaving)


class MemoryCgroup:
    """Of version 1 or 2, with no swap. A command that follows `prefix` runs in it."""

    def __init__(self, folder, limit=None):
        folder.chmod(0o755)
        self.folder = folder
        self.prefix = ["sh", "-c", 'echo $$ >"$0" && exec "$@"', folder / "cgroup.procs"]
        settings = {"max": limit, "swap.max": 0, "limit_in_bytes": limit, "swappiness": 0}
        for name, value in settings.items():
            if value is not None and (folder / f"memory.{name}").exists():
                (folder / f"memory.{name}").write_text(str(value))

    @staticmethod
    def own_folder():
        """This process's cgroup, if its children can have the memory controller."""
        listed = Path("/proc/self/cgroup").read_text()
        old = re.search(r"^\d+:memory:/(.*)", listed, re.M)
        kind = ["cgroup", "-O", "memory"] if old else ["cgroup2"]
        mount = run("findmnt", "-nfo", "TARGET", "-t", *kind, status=None).stdout.strip()
        with suppress(OSError):
            folder = Path(mount, (old or re.search(r"^0::/(.*)", listed, re.M))[1])
            if mount and not old:
                (folder / "cgroup.subtree_control").write_text("+memory")
            if mount and os.access(folder, os.W_OK):
                return folder
        return None

    def remove(self):
        def is_removed():
            for pid in (self.folder / "cgroup.procs").read_text().split():
                with suppress(ProcessLookupError):
                    os.kill(int(pid), signal.SIGKILL)
            with suppress(OSError):
                self.folder.rmdir()
            return not self.folder.exists()

        wait_until(is_removed)


def state_of(pid):
    """As ps gives it."""
    with suppress(OSError):
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0]
    return "X"


def signal_drainer(number):
    """Signals the drainer of the test's one session, and waits until that has taken effect."""
    setting = f"SONDE_RUNTIME_DIR={os.environ['SONDE_RUNTIME_DIR']}".encode()
    found = []
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            if (process / "comm").read_text() == "sonde-drainer\n":
                if setting in (process / "environ").read_bytes().split(b"\0"):
                    found.append(int(process.name))
    (pid,) = found
    os.kill(pid, number)
    states = {signal.SIGSTOP: "T", signal.SIGCONT: "RSD", signal.SIGKILL: "ZX"}[number]
    wait_until(lambda: state_of(pid) in states)
    return pid


def begin(*channel, create=(), drainer=None):
    """Starts a session, and sends that signal to its drainer."""
    trace("create", "one", "-o", "out", *create)
    if channel:
        trace("enable-channel", "-u", "chosen", *channel)
    trace("enable-event", "-u", "app:*")
    told = trace("start").stderr
    if drainer:
        signal_drainer(drainer)
    return told


def whole_steps(*options):
    """The tracee's events. None may be torn."""
    text = trace("view", "-e", "app:step", *options, "out").stdout
    steps, sizes = [], {}
    for line in text.splitlines():
        head, _, letters = line.partition(', text = "')
        pid, who, n = re.search(r"(?:vpid = (\d+) }, )?{ who = (-?\d+), n = (\d+)$", head).groups()
        steps.append(Step(pid and int(pid), int(who), int(n)))
        size = len(letters) - int(n) % 26
        assert LETTERS.endswith(letters[:-3]) and sizes.setdefault(who, size) == size, line
    return steps


def discarded_in(told):
    """The total, which comes before the counts of the causes."""
    found = re.search(r"(\d+) events? (?:was|were) discarded", told)
    return int(found[1]) if found else 0


def account(fired, told, untraced=()):
    """Kept plus lost equals fired, by the summary and by both readers of the trace."""
    kept, lost = as_babeltrace_counts()
    assert (kept + lost, discarded_in(told)) == (fired, lost), (kept, told)
    assert told.count("went untraced") == len(untraced), told
    assert all(has_line(told, pid, "went untraced") for pid in untraced), told
    steps = whole_steps()
    assert len(steps) == kept
    return Account(steps, lost, told)


def end(fired, untraced=()):
    """Ends the session, and accounts for its events."""
    told = trace("stop").stderr
    status = trace("status").stdout
    trace("destroy")
    result = account(fired, told, untraced)
    assert f"Recorded events: {len(result.steps)}\n" in status
    assert f"Discarded events: {result.lost}\n" in status
    return result


def recorded(*command):
    """Accounts for a command under `trace record`."""
    done = trace("record", "-o", "out", "-e", "app:*", "--", *command)
    result = account(fired_in(done.stdout), done.stderr)
    assert not result.steps or f"wrote {len(result.steps)} event" in done.stderr
    return result


def has_line(told, pid, words):
    return any(words in line and re.search(rf"\b{pid}\b", line) for line in told.splitlines())


def causes(told):
    """The limits that a summary names."""
    words = {
        "file system": "a quarter of.*file system",
        "cgroup": "a tenth of.*cgroup",
        "file size": "file size limit",
        "unreachable": "^(?!.*a quarter of).*runtime folder",
        "descriptors": "descriptors",
        "hidden cgroup": "cannot read its memory limit",
        "buffer": "--num-subbuf",
    }
    return {cause for cause, pattern in words.items() if re.search(pattern, told, re.M)}
