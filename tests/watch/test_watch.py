"""`sonde watch`: its triggers, its files and its HTTP server."""

import base64
import os
import re
import signal
import stat
import time
from pathlib import Path

import pytest
from harness import PROJECT, failure, fold, let_run, needs_root, run, sonde, wait_until
from pprofs import Profile
from pyroscope import MOST_FRAMES, series_of

QUICK = ["--after", "0.2", "--cool-down", "0"]


def spikes(ending):
    return sorted(Path("spikes").glob("spike-*." + ending))


def first_row(summary, title):
    return summary.split(title)[1].splitlines()[2].split()


@pytest.mark.alone
def test_one_spike_is_saved_from_its_start_and_named(watch):
    Path("note it").write_text('#!/bin/sh\nprintf "%s|" "$@" "$SONDE_TOKEN" >noted\n')
    os.chmod("note it", 0o755)
    options = ["--on-process", "40,0.6s", "--run", "'./note it' $HOME;", *QUICK]
    watched = watch(*options, env={**os.environ, "SONDE_TOKEN": "secret"})
    time.sleep(1.3)  # the calm before the spike, which the recording must tell from it
    began = watched.order("surge 1800")
    watched.await_told("saved ")
    watched.stop()

    (recording,), (summary,), (page,) = spikes("data"), spikes("txt"), spikes("html")
    samples = sonde("script", "-G", "-F", "time,sym,ip", recording).stdout.splitlines()
    times = [float(line.split(":")[0]) for line in samples if "rebuild_index" in line]
    assert 0 <= times[0] - began < 0.25
    text = summary.read_text()
    assert first_row(text, "by their own time")[-2] == "rebuild_index"
    assert first_row(text, "Threads")[2:] == ["spiker", *[str(watched.target.pid)] * 2]
    assert float(first_row(text, "Threads")[1]) > 40 and "CPU" in first_row(text, "Cores"), text
    assert fold(recording, "--time", re.search(r"--time (\S+)", text)[1]).share("rebuild") > 70
    assert "a process over 40%" in sonde("report", "--header-only", recording).stdout
    assert page.read_text().endswith("</html>\n")
    assert {stat.S_IMODE(path.stat().st_mode) for path in (recording, summary, page)} == {0o600}
    wait_until(lambda: os.path.exists("noted") and os.path.getsize("noted"))
    assert Path("noted").read_text() == f"$HOME;|{recording}||"


@pytest.mark.parametrize(
    "trigger",
    [("--on-function", "rebuild_index=50,0.3"), ("--on-function-below", "poll_queue=50,0.3")],
)
@pytest.mark.alone
def test_a_program_that_is_always_busy_and_the_cool_down(watch, trigger):
    watched = watch(*trigger, "-F", 199, "--after", 0, "--listen", 0, polls=True)
    let_run(watched.target.pid, 0.5)
    assert "saving" not in watched.told
    watched.order("surge 600")
    watched.await_told("saved ")
    let_run(watched.target.pid, 0.5)
    watched.order("surge 600")
    metrics = watched.metrics()
    assert (metrics["sonde_spikes_saved_total"], metrics["sonde_spikes_held_back_total"]) == (1, 1)
    assert first_row(spikes("txt")[0].read_text(), "by their own time")[-2] == "rebuild_index"


def test_the_quota_deletes_only_what_sonde_made_and_nobody_changed(watch):
    os.mkdir("spikes")
    Path("spikes/spike-20200101-000000.data").write_text("the user's")
    watched = watch("--quota", "400K", "--after", 0)
    first = watched.save()
    Path(first + ".txt").write_text("my notes")
    assert "another `sonde watch`" in failure("watch", "-o", "spikes", "true")
    watched.stop()

    watched = watch("--quota", "400K", "--after", 0)
    latest = [watched.save() for _ in range(3)][1:]
    expected = {f"{stem}.{ending}" for stem in latest for ending in ("data", "txt", "html")}
    expected |= {first + ".txt", "spikes/spike-20200101-000000.data"}
    assert set(map(str, spikes("*"))) == expected


def test_a_folder_that_is_moved_away_is_made_anew(watch):
    watched = watch("--after", 0, "--quota", 1, "--on-process", 500)
    os.rename("spikes", "moved")
    watched.save()
    latest = watched.save()
    assert spikes("data") == [Path(latest + ".data")]


def test_a_spike_that_is_under_way_is_saved_at_the_end(watch):
    watched = watch("--after", "1h", "--on-function", "misspelt=5", "-F", 199, polls=True)
    let_run(watched.target.pid, 0.2)
    watched.process.send_signal(signal.SIGUSR1)
    watched.await_told("saving")
    assert "no sample was in misspelt" in watched.stop()
    assert fold(*spikes("data")).share("poll_queue") > 80 and spikes("html")


def test_a_launched_command_keeps_its_status_and_signals():
    done = sonde("watch", "sh", "-c", "grep SigBlk /proc/self/status; exit 3", status=3)
    assert int(done.stdout.split()[1], 16) == 0


def test_pprof_scrapes_it(watch):
    watched = watch("--listen", "127.0.0.1:0", "-F", 99, polls=True)
    address = f"http://{watched.address}/debug/pprof/profile?seconds=1"
    scrape = watched.scrape("seconds=1")
    text = run(
        "go", "tool", "pprof", "-top", address, env={**os.environ, "PPROF_TMPDIR": "."}
    ).stdout
    assert "Type: cpu\n" in text and "Duration: 1s" in text
    assert float(re.search(r"([\d.]+)% .* poll_queue", text)[1]) > 80
    profile = Profile(scrape.getresponse().read())
    assert ("poll_queue", os.path.abspath("spiker")) in profile.frames.values()
    assert (profile.period_types, profile.period) == ([("cpu", "nanoseconds")], 10**9 // 99)
    assert not profile.has_labels and not any("[truncated]" in note for note in profile.comments)
    metrics = watched.metrics()
    assert metrics["sonde_samples_total"] > 20 and metrics["sonde_lost_samples_total"] == 0
    assert metrics["process_open_fds"] == pytest.approx(
        len(os.listdir(f"/proc/{watched.process.pid}/fd")), abs=2
    )
    assert not os.path.exists("spikes")


def test_the_server_has_limits(watch):
    watched = watch("--listen", 0)
    assert watched.address.startswith("127.0.0.1:")
    for seconds in "0", "301", "x", "-1":
        assert watched.status(f"/debug/pprof/profile?seconds={seconds}") == 400
    assert watched.status("/debug/pprof/profile?full=yes") == 400
    assert watched.status("/") == 404 and watched.status("/metrics", method="POST") == 405
    assert watched.status("/metrics", Host="site.example") == 403
    assert watched.status("/metrics", Cookie="x" * 20000) == 431

    waiting = [watched.request("/debug/pprof/profile?seconds=300") for _ in range(4)]
    assert watched.status("/metrics") == 200 and watched.status("/debug/pprof/profile") == 429
    waiting[0].close()
    wait_until(lambda: watched.status("/debug/pprof/profile?seconds=1") == 200)
    watched.stop()
    assert waiting[1].getresponse().status == 503


def test_a_token_and_a_unix_socket(watch):
    Path("token").write_bytes("\ufeffs3cret\r\n".encode())
    watched = watch("--listen", 0, "--token-file", "token")
    basic = "Basic " + base64.b64encode(b"anyone:s3cret").decode()
    for authorization, status in {
        "": 401,
        "Bearer s3cre": 401,
        "Bearer s3cret": 200,
        basic: 200,
    }.items():
        assert watched.status("/metrics", Authorization=authorization) == status
    Path("token").write_text("another", "utf-16")
    assert watched.status("/metrics", Authorization=basic) == 401
    assert watched.status("/metrics", Authorization="Bearer another") == 200
    os.remove("token")
    assert watched.status("/metrics", Authorization="Bearer another") == 401

    for _ in range(2):
        watched.process.kill()
        watched.process.wait()
        watched = watch("--listen", "./socket")
        assert (
            stat.S_IMODE(os.stat("socket").st_mode) == 0o600 and watched.status("/metrics") == 200
        )
    assert "in use" in failure("watch", "--listen", "./socket", "true")
    watched.stop()
    assert not os.path.exists("socket")


@needs_root
@pytest.mark.alone
def test_a_scrape_is_one_series_within_pyroscopes_limits(watch, pyroscope):
    watched = watch("--listen", 0, "-F", 20000)
    for seconds in 2, 4, 8, 16:
        # Both begin in one step of the watch, and after the target has been calm.
        scrapes = [watched.scrape(f"seconds={seconds}&full={full}") for full in (0, 1)]
        watched.metrics()
        watched.order("dive 20")
        watched.order(f"branch {(seconds - 0.7) * 1000:.0f}")
        answers = [scrape.getresponse() for scrape in scrapes]
        fitted, full = (Profile(answer.read(), {}) for answer in answers)
        if full.sample_count > 16000:
            break
    assert full.sample_count > 16000 and full.deepest > MOST_FRAMES and full.has_labels

    # Alloy wants this type, and hands the bytes on with its target's labels.
    assert answers[0].headers["Content-Type"] == "application/octet-stream"
    labels = [("__name__", "process_cpu"), ("service_name", "sonde")]
    assert pyroscope().take(labels, fitted.packed) == 200
    assert len(series_of(fitted)) == 1 and fitted.deepest <= MOST_FRAMES
    for name in "left", "right":
        assert fitted.leaves[name] == pytest.approx(full.leaves[name], rel=0.01)
    truncated = sum(count for stack, count in fitted.stacks.items() if "[truncated]" in stack)
    assert f"{truncated} samples have [truncated]" in "".join(fitted.comments)
    assert sum(stack in full.stacks for stack in fitted.stacks) > 500
    assert fitted.sample_count > 8000 or fitted.size > 750_000
    Path("fitted").write_bytes(fitted.packed)
    top = run("go", "tool", "pprof", "-top", "-sample_index=samples", "fitted").stdout
    assert f"of {fitted.leaves.total()} total" in top


def test_promtool_finds_no_fault_in_the_metrics(watch, pyroscope):
    watched = watch("--listen", 0, "--push", pyroscope().url)
    text = watched.request("/metrics").getresponse().read().decode()
    assert "sonde_push_dropped_samples_total{" in text
    done = run("promtool", "check", "metrics", input=text)
    assert not done.stdout + done.stderr
    documented = set(re.findall(r"`(\w+)`", (PROJECT / "docs/guides/fleets.md").read_text()))
    assert set(re.findall(r"^# TYPE (\w+)", text, re.M)) <= documented


def test_an_empty_profile_is_sound(watch):
    watched = watch("--listen", 0)
    watched.target.send_signal(signal.SIGSTOP)
    profile = Profile(watched.request("/debug/pprof/profile?seconds=1").getresponse().read())
    assert (profile.duration, profile.types[1]) == (1, ("cpu", "nanoseconds"))


def test_the_unit_is_installed_with_its_path():
    unit = (PROJECT / "packaging" / "sonde-watch.service").read_text()
    command = re.search(r"ExecStart=@PREFIX@/bin/sonde (.*) \$OPTIONS", unit)[1].split()
    assert sonde(*command, "--help").stdout.startswith("usage: sonde watch")
    assert (
        len(set(re.findall(r"^(?:AmbientCapabilities|CapabilityBoundingSet)=(.*)", unit, re.M)))
        == 1
    )


@pytest.mark.parametrize(
    "arguments, status, words",
    [
        ("--on-core 101", 2, "such as 90,5s"),
        ("--on-function parse", 2, "parse=30"),
        ("--on-process 50,1ms", 2, "from 0.3s"),
        ("--on-function parse=5,0.4", 2, "raise -F"),
        ("--run absent", 1, "no shell"),
        ("-o /dev/shm", 1, "every user may write"),
        ("-o /dev/null/spikes", 1, "Not a directory"),
        ("--listen 0.0.0.0:0", 2, "needs a token"),
        ("--listen http://x", 2, "PORT"),
        ("--listen 0 --token-file absent", 1, "cannot read absent"),
        ("--token-file /etc/hostname", 2, "add --listen"),
        ("--tenant a", 2, "add --push"),
        ("--push 127.0.0.1:1", 2, "URL"),
        ("--push http://a:b@127.0.0.1:1", 2, "--push-secret-file"),
        ("--push http://127.0.0.1:1 --push-user me", 2, "needs a password"),
        ("--push http://server.invalid --push-secret-file /etc/hostname", 2, "in the clear"),
        ("--push http://127.0.0.1:1 --label 1=2", 2, "NAME=VALUE"),
    ],
)
def test_bad_input_runs_nothing(arguments, status, words):
    told = sonde("watch", *arguments.split(), "touch", "ran", status=status).stderr
    assert words in told and not os.path.exists("ran")
