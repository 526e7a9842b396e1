"""The SVG flame graph, as a file and in a browser, also with markup in its names."""

import os
import re
import shutil
import signal
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import pytest
from harness import SAMPLES, SONDE, fold, let_run, report_rows, sonde
from selenium import webdriver
from selenium.webdriver.common.by import By
from selenium.webdriver.common.keys import Keys

SVG = "{http://www.w3.org/2000/svg}"
HOSTILE = {
    b"two words [x] (y) 7": "two words [x] (y) 7",
    b"a;b": "a;b",
    b"<script>window.ran=1</script>&amp;]]>\"'": "<script>window.ran=1</script>&amp;]]>\"'",
    b"bell\x07\x1b[31m": r"bell\x07\x1b[31m",
    b"bad\xff\xc3 \xef\xbf\xbf": r"bad\xff\xc3 \xef\xbf\xbf",
    "größe 日本".encode(): "größe 日本",
}


@pytest.fixture(autouse=True)
def recording(folder):
    shutil.copy(SAMPLES / "version-1.data", "sonde.data")


class Page:
    def __init__(self, browser, *arguments):
        sonde("flame", "-o", "flame.svg", *arguments)
        self.browser = browser
        browser.get(Path("flame.svg").resolve().as_uri())

    def __getitem__(self, id):
        return self.browser.find_element(By.CSS_SELECTOR, "#" + id)

    def text(self, id):
        return self[id].get_property("textContent")

    def type(self, keys):
        webdriver.ActionChains(self.browser).send_keys(keys).perform()

    def frames(self):
        assert self.browser.get_log("browser") == []
        return self.browser.execute_script(
            """return [...document.querySelectorAll("#frames > g")].map((element) => {
                const { x, y, width } = element.querySelector("rect").getBBox();
                const title = element.querySelector("title").textContent;
                const name = title.slice(0, title.lastIndexOf(" ("));
                const fill = getComputedStyle(element.querySelector("rect")).fill;
                return { name, title, x, y, width, fill };
            })"""
        )

    def frame(self, name):
        """The widest one that is not a thread."""
        named = [f for f in self.frames() if f["name"] == name]
        coloured = [f for f in named if len(set(re.findall(r"\d+", f["fill"]))) > 1]
        return max(coloured or named, key=lambda f: f["width"])

    def element(self, name):
        index = self.frames().index(self.frame(name))
        return self.browser.find_element(By.CSS_SELECTOR, f"#frames > g:nth-child({index + 1})")


def static_frames(path):
    """(title, x, y, width) as a viewer with no script sees them."""
    groups = ElementTree.parse(path).find(f"{SVG}g[@id='frames']")
    return [
        (g.find(SVG + "title").text, *(float(g[1].get(a).rstrip("%")) for a in ("x", "y", "width")))
        for g in groups
    ]


def test_the_plain_shapes_are_true_and_nest():
    sonde("flame", "-o", "x.svg")
    frames, stacks = static_frames("x.svg"), fold()
    assert frames[0][0] == f"all ({stacks.total} samples, 100.00%)"
    alpha = next(frame for frame in frames if frame[0].startswith("alpha "))
    assert alpha[3] == pytest.approx(stacks.share(";alpha;"), abs=0.001)
    for _, x, y, width in frames[1:]:
        below = [f for f in frames if f[2] == y + 17]
        assert any(f[1] - 0.001 <= x and x + width <= f[1] + f[3] + 0.001 for f in below)
    assert not re.search(r"href|url\(|@import", Path("x.svg").read_text())


def test_flamegraph_pls_sizes():
    sonde("flame", "--width", 600, "--height=30", "--minwidth=10%", "-o", "x.svg")
    frames = static_frames("x.svg")
    assert ElementTree.parse("x.svg").getroot().get("width") == "600"
    assert frames[0][2] - frames[1][2] == 30 and min(frame[3] for frame in frames) >= 10
    sonde("flame", "--width", 600, "--minwidth", 60, "-o", "x.svg")
    assert [frame[0] for frame in static_frames("x.svg")] == [frame[0] for frame in frames]


def test_a_picture_never_replaces_a_recording():
    assert "ends in .svg" in sonde("flame", "-o", "sonde.data", status=2).stderr
    assert fold().total


def test_a_comparison_in_the_browser(browser):
    Path("a").write_text("main;gone 1.5\nmain;kept 1.5\n")
    Path("b").write_text("main;kept 7\n")
    page = Page(browser, "a")
    assert page.frame("gone")["title"] == "gone (1.5 samples, 50.00%)"
    sonde("diff", "a", "b", "-o", "diff.html")
    browser.get(Path("diff.html").resolve().as_uri())
    assert [f["width"] for f in page.frames() if "vanished" in f["title"]] == [
        page.frame("all")["width"] / 4
    ]


def test_where_the_picture_goes():
    assert sonde("flame").stdout.startswith("<?xml") and not os.path.exists("flame.svg")
    assert sonde("flame", "--", "echo", "mine").stdout == "mine\n" and os.path.exists("flame.svg")


@pytest.mark.parametrize("command", [["flame"], ["record"], ["flame", "-F", "499", "-g"]])
def test_recording_and_drawing_in_one_step(build, command):
    sonde(*command, "-o", "x.svg", build("shapes.c"), "in_turn")
    hot = next(frame for frame in static_frames("x.svg") if frame[0].startswith("hot "))
    assert hot[3] == pytest.approx(50, abs=5)


def test_attaching_and_drawing_ends_on_ctrl_c(build, start):
    target = start(build("shapes.c"), "two_threads")
    flame = start(SONDE, "flame", "-p", target.pid, "-o", "x.svg", stderr=subprocess.PIPE)
    while b"Ctrl-C" not in flame.stderr.readline():
        assert flame.poll() is None
    let_run(target.pid, 0.3)
    flame.send_signal(signal.SIGINT)
    assert flame.wait() == 0
    assert any(frame[0].startswith("run_other ") for frame in static_frames("x.svg"))


def test_zoom_and_reset(browser):
    page = Page(browser)
    full, before = page.frame("all")["width"], page.frames()
    assert page.frame("alpha")["width"] / full == pytest.approx(fold().share(";alpha;") / 100)
    page.element("in_turn").click()
    assert page.frame("in_turn")["width"] == full
    assert page.frame("other")["width"] == pytest.approx(full / 2, rel=0.05)
    assert "alpha" not in [frame["name"] for frame in page.frames()]
    page["reset"].click()
    assert page.frames() == before


def test_tooltips_and_details(browser):
    page, stacks = Page(browser), fold()
    expected = f"alpha ({stacks.count(';alpha;')} samples, {stacks.share(';alpha;'):.2f}%)"
    assert page.frame("alpha")["title"] == expected
    webdriver.ActionChains(browser).move_to_element(page.element("alpha")).perform()
    assert page.text("details").startswith(expected)


def test_search_counts_each_stack_once(browser):
    page = Page(browser)
    plain = page.frame("beta")["fill"]
    page.type("/")
    page.type("^(descend|beta")
    assert "not a whole regular expression" in page.text("matched")
    page.type("|gam.*)$")
    assert page.text("matched") == f"Matched: {fold().share(';(descend|gamma_);'):.2f}%"
    assert plain != page.frame("beta")["fill"] == page.frame("gamma_")["fill"]
    page.type(Keys.ESCAPE)
    assert page.frame("beta")["fill"] == plain


def test_the_buttons_give_the_same_forms_as_the_flags(browser):
    page = Page(browser)
    upright = page.frames()
    assert page.frame("alpha")["y"] < page.frame("all")["y"]
    page["reverse"].click()
    assert page.frame("all")["y"] - page.frame("alpha")["y"] == 17
    page["icicle"].click()
    assert page.frame("alpha")["y"] - page.frame("all")["y"] == 17
    by_buttons = page.frames()
    page = Page(browser, "--reverse", "--inverted")
    assert page.frames() == by_buttons
    page["reverse"].click()
    page["icicle"].click()
    assert page.frames() == upright


def test_colours_tell_the_kinds_of_code_apart(browser):
    page = Page(browser)
    for name, strongest in (("alpha", 0), ("generated", 1), ("vfs_read", 2)):
        channels = [int(number) for number in re.findall(r"\d+", page.frame(name)["fill"])]
        assert channels.index(max(channels)) == strongest


def test_an_empty_graph_says_so(browser):
    page = Page(browser, "--comms", "nobody")
    assert page.frames() == [] and "no samples" in page["subtitle"].text


def test_names_stay_one_frame_and_stay_text(browser, build):
    done = sonde("record", "-g", build("jit.c"), "early", *HOSTILE)
    os.remove(f"/tmp/perf-{int(done.stdout)}.map")
    names = set(HOSTILE.values())

    stacks = [stack.split(";") for stack in fold().counts]
    generated = {stack[6] for stack in stacks if stack[4:6] == ["main", "enter"] and stack[6:]}
    assert generated >= {name.replace(";", ":") for name in names}
    assert {row[-1][4:] for row in report_rows("--sort", "sym")} >= names
    assert not re.search("[\x00-\x09\x0b-\x1f]", done.stderr + sonde("report", "--header").stdout)

    page = Page(browser, "--title", "</text><b>&")
    assert {frame["name"] for frame in page.frames()} >= names
    assert page["title"].text == "</text><b>&"
    assert browser.execute_script("return window.ran") is None
    assert {title.rsplit(" (", 1)[0] for title, *_ in static_frames("flame.svg")} >= names
