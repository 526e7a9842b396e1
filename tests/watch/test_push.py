"""`sonde watch --push`, against a stand-in for Pyroscope."""

import base64
import os
import random
import re
import socket
import subprocess
import threading
import time
from collections import Counter, defaultdict
from pathlib import Path

import pytest
from harness import Cgroup, let_run, needs_root, run, sonde, wait_until
from pyroscope import ANSWER_LOST, MOST_FRAMES


def test_pushing_over_tls_with_a_password_and_a_tenant(watch, pyroscope):
    run(
        *"openssl req -x509 -newkey ed25519 -nodes -subj /CN=mock -keyout key -out trusted".split(),
        *("-addext", "subjectAltName=IP:127.0.0.1"),
    )
    Path("both").write_text(Path("key").read_text() + Path("trusted").read_text())
    basic = "Basic " + base64.b64encode(b"me:pass:word").decode()
    server = pyroscope(authorization=basic, tenant="team", certificate="both")
    options = ["--push", server.url, "--push-user", "me", "--tenant", "team", "-F", 199]
    settings = dict(polls=True, env={**os.environ, "SONDE_PUSH_SECRET": "pass:word"})
    watched = watch(
        *options, "--push-ca", "trusted", "--label", "region=a b", "--service", "shop", **settings
    )
    let_run(watched.target.pid, 0.3)
    pushed = int(re.search(r"pushed (\d+) samples, and dropped 0", watched.stop())[1])

    (profile,) = server.profiles
    expected = {"__name__": "process_cpu", "service_name": "shop", "host": socket.gethostname()}
    assert profile.labels.items() >= (expected | {"region": "a b"}).items()
    assert (
        profile.types == [("samples", "count"), ("cpu", "nanoseconds")] and not profile.has_labels
    )
    assert sum(profile.leaves.values()) == pushed and profile.leaves["poll_queue"] > pushed / 2
    assert profile.time + profile.duration == pytest.approx(time.time(), abs=5)

    watched = watch(*options, **settings)
    let_run(watched.target.pid, 0.1)
    assert "certificate" in watched.stop() and len(server.profiles) == 1


@needs_root
@pytest.mark.alone
def test_what_is_too_large_is_split_and_nothing_is_lost(watch, pyroscope):
    server = pyroscope()
    watched = watch("--push", server.url, "-F", 20000, "--listen", 0, "--push-interval", "10m")
    # Each new stack takes about 210 bytes. A weighted sample brings only one.
    enough = {"sonde_samples_total": 20000, "sonde_names_bytes": 4_000_000}

    def has_grown_enough():
        watched.order("branch 300")
        metrics = watched.metrics()
        return all(metrics[name] >= least for name, least in enough.items())

    wait_until(has_grown_enough, seconds=120)
    watched.order("dive 50")
    pushed = int(re.search(r"pushed (\d+) samples, and dropped 0", watched.stop())[1])
    assert sum(server.leaves().values()) == pushed > 20000
    assert len({profile.time for profile in server.profiles}) == len(server.profiles) > 1
    assert max(profile.deepest for profile in server.profiles) == MOST_FRAMES


def test_an_outage_is_waited_out(watch, pyroscope):
    server = pyroscope(authorization="Bearer t0ken")
    server.failure, server.retry_after = 503, 1
    Path("secret").write_text("t0ken\n")
    options = ["--push", server.url, "--push-secret-file", "secret", "--push-interval", 1]
    watched = watch(*options, "--listen", 0, polls=True)
    wait_until(lambda: server.answers)
    server.failure = 429
    wait_until(lambda: len(server.answers) == 2)
    server.failure = None
    watched.await_told("works again")
    (first, _), (second, _), (third, _) = server.answers[:3]
    assert second - first >= 0.25 and third - second >= 1
    assert watched.metrics()["sonde_push_retries_total"] == 2
    assert "dropped 0" in watched.stop()
    assert len(server.profiles) >= 2
    for earlier, later in zip(server.profiles, server.profiles[1:]):
        assert earlier.time + earlier.duration == pytest.approx(later.time, abs=0.01)


def test_what_cannot_be_kept_is_counted(watch, pyroscope):
    server = pyroscope()
    server.failure = 400
    watched = watch(
        "--push", server.url, "--push-interval", 1, "--spool", 1, "--listen", 0, polls=True
    )
    dropped = 'sonde_push_dropped_samples_total{reason="%s"}'
    wait_until(lambda: watched.metrics()[dropped % "rejected"])
    server.failure = 500
    wait_until(lambda: watched.metrics()[dropped % "spool_full"])
    taken = watched.metrics()["sonde_samples_total"]
    watched.target.kill()
    watched.target.wait()
    assert watched.process.wait() == 0
    assert int(re.search(r"pushed 0 samples, and dropped (\d+)", watched.told)[1]) >= taken


@pytest.fixture
def services(start, compiled, cgroup):
    """Starts a calm spiker in a systemd service of each name."""
    groups = []

    def start_one(name):
        folder = cgroup.folder / f"{name}.service"
        folder.mkdir()
        groups.append(Cgroup(folder))
        process = start(compiled("spiker.c", "-g"), stdin=subprocess.PIPE)
        (folder / "cgroup.procs").write_text(str(process.pid))
        return process

    yield lambda names: list(map(start_one, names))
    for group in groups:
        group.remove()


class Trouble:
    """Refuses one service for good. Until it is over, it limits one, keeps one waiting, and fails
    the others at random."""

    FLAKY = [f"flaky{number}" for number in range(4)]
    SERVICES = ["sound", "limited", "invalid", "stuck", *FLAKY]

    def __init__(self, seed):
        self.generators = {name: random.Random(f"{seed} {name}") for name in self.FLAKY}
        self.over, self.verdicts = threading.Event(), defaultdict(list)

    def __call__(self, profile):
        name, status = profile.labels["service_name"], 200
        if name == "stuck":
            self.over.wait()
        if name == "invalid":
            status = 400
        elif name == "limited" and not self.over.is_set():
            status = 429
        elif name in self.FLAKY and not self.over.is_set():
            status = self.generators[name].choice([200, 400, 429, 500, 503, ANSWER_LOST])
        self.verdicts[name, profile.nanoseconds].append((status, profile))
        return status

    def ending_in(self, status):
        last = [attempts[-1] for attempts in list(self.verdicts.values())]
        return [profile for verdict, profile in last if verdict == status]


def count_samples(profiles):
    return sum(profile.leaves.total() for profile in profiles)


@needs_root
@pytest.mark.parametrize("seed", range(int(os.environ.get("SEEDS", 1))))
def test_each_profile_is_stored_once_whatever_befalls_the_others(watch, pyroscope, services, seed):
    server = pyroscope()
    server.judge = trouble = Trouble(seed)
    options = ["--push", server.url, "--push-interval", 1, "-F", 1999, "--listen", 0]
    watched = watch(*options, others=services(Trouble.SERVICES))

    def stored():
        return Counter(profile.labels["service_name"] for profile in server.compacted())

    try:
        wait_until(lambda: stored()["sound"] >= 2)
        assert not stored().keys() & {"limited", "invalid", "stuck"}
        wait_until(
            lambda: watched.metrics()["sonde_push_profiles_total"] == len(trouble.ending_in(200))
        )
    finally:
        trouble.over.set()
    told = watched.stop()

    for attempts in trouble.verdicts.values():
        *earlier, last = (status for status, _ in attempts)
        assert last in (200, 400) and not {200, 400} & set(earlier)
        assert len({profile.packed for _, profile in attempts}) == 1
    pushed, dropped = (count_samples(trouble.ending_in(status)) for status in (200, 400))
    assert f"pushed {pushed} samples, and dropped {dropped}\n" in told
    for name in "sound", "limited", "stuck":
        own = [each for each in server.profiles if each.labels["service_name"] == name]
        assert len(own) == stored()[name] >= 2
        assert own[0].time == pytest.approx(min(each.time for each in server.profiles), abs=0.01)
        for earlier, later in zip(own, own[1:]):
            assert earlier.time + earlier.duration == pytest.approx(later.time, abs=0.01)


def push_once(server):
    """Gives what a short watch says. A 429 ends its last tries, by asking for a long pause."""
    server.retry_after = 60
    busy = "i=0; while [ $i -lt 20000 ]; do i=$((i + 1)); done"
    return sonde("watch", "--push", server.url, "-F", 1999, "--", "sh", "-c", busy).stderr


@pytest.mark.parametrize(
    "kind, text, is_taken",
    [
        ("TEXT/HTML", b"<p>Log in", False),
        ("Text/Html; charset=UTF-8", b"", False),
        (None, b"<p>Log in", False),
        ("Application/PROTO ; x=y", b"\x08\x01", True),
        (None, b"", True),
    ],
)
def test_only_pyroscopes_own_answer_counts_as_delivered(pyroscope, kind, text, is_taken):
    server = pyroscope()
    server.success = kind, text
    server.judge = lambda profile: 429 if server.answers else 200
    pushed, dropped = re.search(
        r"pushed (\d+) samples, and dropped (\d+)", push_once(server)
    ).groups()
    assert int(pushed if is_taken else dropped) >= count_samples(server.profiles) > 0
    assert is_taken or pushed == "0"


def test_a_profile_whose_answer_was_lost_is_not_said_to_be_missing(pyroscope):
    server = pyroscope()
    server.judge = lambda profile: 429 if server.answers else ANSWER_LOST
    told = push_once(server)
    assert f" {count_samples(server.profiles)} of the dropped samples were sent but got no" in told
