"""The terminal interface of `top` and `report`, driven under tmux."""

import os
import re
import signal
import subprocess
import time
from pathlib import Path

import pytest
from harness import SAMPLES, fold, needs_root, run, sonde, wait_until
from terminal import Terminal

STORED = SAMPLES / "version-1.data"


def test_reports_functions_callers_and_callees():
    stacks, terminal = fold(STORED), Terminal("report", STORED)
    terminal.shows(f"{stacks.total} samples of cpu-clock")
    terminal.shows(
        rf"{stacks.share(';alpha;$'):.2f}% +{stacks.share(';alpha;'):.2f}% +split .*alpha"
    )
    terminal.find("] gamma_").press("Enter").shows(r"^Callers\n +[\d.]+%  compare\nCallees")
    terminal.press("Enter").shows(rf"^Callees\n +{stacks.share(';compare;gamma_;'):.2f}%  gamma_")
    terminal.press("Left", "Left").shows("Self Children")
    terminal.press("q").shows("before\n(.*\n)*restored, status 0")


def test_the_tree_folds():
    terminal = Terminal("report", STORED)
    terminal.press("2").shows(r"- shapes\n(.*\n)*.* - in_turn\n")
    terminal.press("C").shows(r"\+ split", but_not="main")
    terminal.find("split").press("Enter").shows(r"- split\n")
    terminal.press("E").shows(r"- main\n +[\d.]+% +[\d.]+% +[-+ ] alpha")


def test_the_flame_graph_zooms():
    terminal = Terminal("report", STORED)
    terminal.press("3").shows(r"^\|all *\n.*\|shapes +.*\|split")
    terminal.press("Down", "Enter").shows(r"^\|shapes *\n", but_not=r"\|split")
    terminal.press("Escape").shows(r"\|split")


def test_narrowing_and_hiding():
    terminal = Terminal("report", STORED)
    terminal.press("t").find("second").press("Enter")
    terminal.shows(rf"^{fold(STORED).count('^second;')} samples .*, thread \d+", but_not="alpha")
    terminal.press("Escape").shows("alpha")
    terminal.press("U").shows(r"no user code(.*\n)*.*\[k\]", but_not=r"\[\.\]")
    terminal.press("U", "K").shows(r"no kernel(.*\n)*.*\[\.\]", but_not=r"\[k\]")


def test_annotating_in_the_browser(build):
    sonde("record", build("split.c", "-g"), 15)
    terminal = Terminal("report", feed="cat sonde.data |")
    terminal.shows("alpha")
    terminal.press("a").shows(r"WORK\(5\);(.*\n)*.*↑ jne")
    os.remove("split")
    terminal.press("Left", "a").shows("is gone")


def test_names_stay_text_on_the_screen():
    Path("f").write_bytes(b"main;\x1b[2Jbad\xff %s%n 5\n")
    Terminal("report", "f").shows(re.escape(r"\x1b[2Jbad\xff %s%n"))


@pytest.fixture
def top(build, start):
    target = start(build("split.c"), 100000)
    terminal = Terminal("top", "-d", 0.3, "-p", target.pid)
    terminal.shows(r"split +\[\.\] alpha")
    return terminal


def test_top_shows_the_cores_and_narrows_to_one(top):
    top.shows(r"^CPU .* busy user  sys  irq soft steal busiest thread")
    top.shows(r"^ +\d+ \[u+.*\] +\d+% .* split \d+")
    top.press("c").shows(r"Narrow to a CPU\n *[\d.]+%  CPU \d+")
    top.press("Enter").shows(r"samples of cpu-clock\S*, CPU \d+")


def test_top_pauses_and_saves(top):
    top.press("Space").shows("Paused")
    frozen = top.tmux("capture-pane", "-p")
    time.sleep(0.8)
    assert top.tmux("capture-pane", "-p") == frozen
    name = top.press("s").shows(r"Saved \d+ s as (\S+);")[1]
    top.press("Space").shows("alpha", but_not="Paused")
    os.remove("split")
    assert fold(name).share(";main;alpha;") == pytest.approx(50, abs=12)
    assert "unfinished" not in sonde("fold", name).stderr


def test_top_survives_any_size(top):
    for page in "123?":
        top.press(page)
        for width, height in ((3, 2), (200, 60), (20, 5), (80, 24)):
            top.tmux("resize-window", "-x", width, "-y", height)
            top.press("Down", "NPage", "End")
            time.sleep(0.06)
    top.press("1").shows(r"alpha(.*\n)*\? keys")


@pytest.mark.parametrize("name", ["INT", "TERM", "QUIT", "ABRT"])
def test_top_restores_the_terminal(top, name):
    number = getattr(signal, "SIG" + name)
    os.kill(int(Path("pid").read_text()), number)
    status = 0 if name in ("INT", "TERM") else 128 + number
    top.shows(f"before\n(.*\n)*restored, status {status}", but_not="alpha")


def test_top_ends_when_its_terminal_goes(top):
    stat = Path(f"/proc/{int(Path('pid').read_text())}/stat")
    top.tmux("kill-server")
    wait_until(lambda: ") Z" in run("cat", stat, status=None).stdout or not stat.exists())


@needs_root
def test_top_prints_text_without_a_terminal(build):
    text = sonde("top", "-d", 0.1, "-U", build("shapes.c"), "in_kernel").stdout
    assert text.count("busiest thread") == text.count("# Overhead") >= 2
    assert "[k]" in text and "[.]" not in text


def test_a_command_under_top_gets_neither_the_keys_nor_the_screen():
    terminal = Terminal("top", "sh", "-c", "cat; echo noise; exec sleep 100")
    terminal.shows("samples of", but_not="noise")
    terminal.press("q").shows("restored, status 0")


def test_top_says_whose_busiest_thread_it_shows_whatever_the_filters(build, start):
    target = start(build("split.c"), 100000)
    done = sonde("top", "-d", 0.2, "--duration", 0.5, "--comms", "other", "-p", target.pid)
    assert "steal busiest thread in target\n" in done.stdout and "alpha" not in done.stdout
    assert re.search(rf"^ +\d+ \[.* split {target.pid}$", done.stdout, re.M)


def test_top_says_how_many_descendants_it_took(start):
    script = "exec 3<&0; cat <&3 & cat <&3 & echo; wait"
    parent = start("sh", "-c", script, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    parent.stdout.readline()
    told = sonde("top", "--duration", 0.1, "-p", parent.pid).stderr
    assert f"sampling process {parent.pid} (sh) and its 2 descendants" in told
    Terminal("top", "-p", parent.pid).shows(r"^process \d+ \(sh\) and its 2 descendants\nCPU ")
    parent.stdin.close()
