"""The page of `sonde view`, in a browser."""

import random
import re
import shutil
from collections import Counter
from pathlib import Path

import pytest
from harness import EXAMPLES, SAMPLES, failure, fold, needs_root, sonde
from pages import Page
from selenium.webdriver.common.keys import Keys
from traces import random_spans, write_trace

PLAIN = SAMPLES / "version-1.data"
WAITS = SAMPLES / "version-1-waits.data"
TRACED = SAMPLES / "version-1-trace.data"
MARKUP = "</script><img src=//localhost/x onerror=window.ran=1><!--&amp'"


def by_thread(stacks):
    totals = Counter()
    for stack, count in stacks.items():
        totals[stack.split(";")[0]] += count
    return totals


@needs_root
def test_the_slowest_request_leads_to_the_lock_and_its_holder(browser, served):
    page = Page(browser, served)
    page["#tab-spans"].click()
    assert page.rows("#span-names")[0][:2] == ["app:request", "300"]
    assert all("path=/order" in row[3] for row in page.rows("#spans")[:3])
    page.click_row("#spans", 0)

    assert "The longest of 300" in page["#details"].text
    assert page["#longest-wait"].text.startswith("Longest wait: lock")
    assert re.search(r"mutex_lock.*\nappend_to_ledger.*\nhandle_request", page["#wait-stack"].text)
    assert re.fullmatch(r"Released by compactor \d+", page["#waker"].text)
    assert "compact_ledger" in page["#waker-work"].text
    assert re.search(r"mutex_unlock.*\ncompact_ledger", page["#waker-stack"].text)

    page["#tab-flame"].click()
    stacks = page.stacks()
    stack, time = stacks.most_common(1)[0]
    assert re.fullmatch(r"worker;.*;append_to_ledger;.*;\[lock\]", stack)
    assert time > 0.7 * sum(stacks.values())

    page["#tab-source"].click()
    assert page.rows("#lines")[0][4] == "pthread_mutex_lock(&ledger);"
    assert "SONDE_SPAN(app, query" in page["#listing"].text

    page["#show-waker"].click()
    page["#tab-flame"].click()
    assert all(stack.startswith("compactor;") for stack in page.stacks())


@pytest.mark.parametrize(
    "arguments",
    [
        [PLAIN],
        [PLAIN, "--lines", "--no-inline", "--time", "0.1,0.4"],
        [PLAIN, "-S", "alpha,beta", "--weight", "period"],
        [TRACED, "--calls"],
        [SAMPLES / "text" / "offcputime.txt"],
    ],
)
def test_the_flame_graph_has_what_fold_prints(browser, arguments):
    assert Page(browser, *arguments).stacks() == fold(*arguments).counts != {}


@pytest.mark.parametrize(
    "options",
    ["--wall", "--off-cpu --wakers", "--wall --time 0.2,0.5", "--state R", "--wall --hide-idle"],
)
def test_waits_weigh_as_in_fold(browser, options):
    ours, theirs = Page(browser, TRACED, *options.split()).stacks(), fold(TRACED, *options.split())
    assert theirs.total
    for stack in ours.keys() | theirs.counts.keys():
        assert ours[stack] / 1000 == pytest.approx(theirs.counts[stack], abs=8), stack


def test_dragging_and_clicking_select_what_the_filters_would(browser):
    page = Page(browser, PLAIN)
    start, end = page.x_of(100e6), page.x_of(400e6)
    page.mouse("#lanes canvas", start, 8).click_and_hold().move_by_offset(
        end - start, 0
    ).release().perform()
    assert page.state("range") == pytest.approx([100e6, 400e6], abs=3e6)
    time = "{:.9f},{:.9f}".format(*(edge / 1e9 for edge in page.state("range")))
    assert page.stacks() == fold(PLAIN, "--time", time).counts

    track = next(track for track in page.tracks() if track["label"] == "split")
    page.mouse("#lanes canvas", 40, track["top"] + 8).click().perform()
    expected = fold(PLAIN, "--time", time, "--tid", track["idLabel"])
    assert page.stacks() == expected.counts and expected.total

    page["#tab-functions"].click()
    alpha = next(row for row in page.rows("#functions") if row[4] == "alpha")
    assert alpha[2:4] == [f"{expected.share(';alpha;'):.2f}%", str(expected.count(";alpha;"))]
    page.type(Keys.ESCAPE, "1")
    assert page.stacks() == fold(PLAIN).counts
    page.open("cpu=1")
    assert page.stacks() == fold(PLAIN, "-C", "1").counts


def test_any_range_of_spans_adds_up(browser):
    generator = random.Random(1)
    fired, spans = random_spans(generator, 200)
    write_trace("out", fired)
    page, origin = Page(browser, "out"), min(event[0] for event in fired)
    for _ in range(8):
        low, high = sorted(generator.sample(range(3_000_000), 2))
        expected = Counter()
        for tid, names, start, length in spans:
            inside = max(0, min(start - origin + length, high) - max(start - origin, low))
            expected[";".join((f"[tid {tid}]", *names))] += inside
            expected[";".join((f"[tid {tid}]", *names[:-1]))] -= inside
        page.script(f"sonde.store.set({{ range: [{low}, {high}] }})")
        assert page.stacks() == +expected


def test_the_lanes_show_states_spans_counters_and_arrows(browser):
    page = Page(browser, TRACED)
    kinds = Counter((track["kind"], track["label"]) for track in page.tracks())
    assert kinds[("thread", "worker")] == 3 and kinds[("counter", "app:in_flight")] == 1
    assert kinds[("cpu", "CPU 0")] == 1

    page.type("4")
    page["#spans"].send_keys(Keys.ENTER)
    tid = page.rows("#spans")[0][2].split()[1]
    top = next(track["top"] for track in page.tracks() if track["idLabel"] == tid)
    top -= page.script("return sonde.timeline.scroller.scrollTop")
    middle = sum(page.state("view")) / 2
    assert page.lane_colour(middle, top + 4) == [0xF2, 0x69, 0x5F, 255]
    page.mouse("#lanes canvas", page.x_of(middle), top + 8).click().perform()
    assert page["#details h2"].text == "Wait: lock"

    pixels = "return sonde.timeline.canvas.toDataURL()"
    with_arrows = page.script(pixels)
    page.script("sonde.context.data.waits.waker.fill(-1); sonde.timeline.paint()")
    assert page.script(pixels) != with_arrows


def test_zoom_search_and_inversion(browser):
    page, stacks = Page(browser, PLAIN, command="flame"), fold(PLAIN)
    assert not page["#lanes"].is_displayed()
    full = page.box("all")["width"]
    assert page.box("alpha")["width"] / full == pytest.approx(stacks.share(";alpha;") / 100)
    page.click_box("in_turn")
    assert page.box("in_turn")["width"] == pytest.approx(full)
    assert "alpha" not in [box["name"] for box in page.boxes()]
    page.type(Keys.ESCAPE)

    plain = page.box("alpha")["colour"]
    page.type("/")
    page.type("^(descend|beta|alpha)$")
    assert page["#matched"].text == f"Matched: {stacks.share(';(descend|alpha);'):.2f}%"
    assert plain != page.box("alpha")["colour"] == page.box("descend")["colour"]
    page.type(Keys.ESCAPE, "i")
    inverted = {";".join(reversed(stack.split(";"))): n for stack, n in stacks.counts.items()}
    assert page.stacks() == inverted


def test_flames_options_hold_in_a_page(browser):
    options = "--title T --subtitle S --countname ticks --width 600 --height 30 --minwidth 10%"
    page = Page(browser, PLAIN, *options.split(), "--icicle", "--colors", "green", command="flame")
    assert (page["#title"].text, page["#subtitle"].text) == ("T", "S")
    assert (page.box("all")["width"], page.box("all")["y"], page.box("split")["y"]) == (600, 0, 30)
    assert min(box["width"] for box in page.boxes()) >= 60
    red, green, blue, _ = page.box("main")["colour"]
    assert green > max(red, blue)
    page.mouse("#flame canvas", 50, 8).perform()
    assert f"{fold(PLAIN).total:,} ticks" in page["#tooltip"].text


def test_comparing_two_inputs(browser):
    Path("a").write_text("main;gone 1.5\nmain;kept 1.5\n")
    Path("b").write_text("main;kept 7\n")
    page = Page(browser, "a", "b")
    assert page.stacks() == {"main;gone": 1.5, "main;kept": 8.5}
    page.choose("#compare", "a")
    assert page.box("gone")["width"] == page.box("all")["width"] / 4
    assert page.box("gone")["colour"][2] > 200 > page.box("gone")["colour"][0]
    assert page.box("kept")["colour"][0] > 200 > page.box("kept")["colour"][2]
    page["#tab-functions"].click()
    changes = {row[6]: row[4] for row in page.rows("#functions")}
    assert changes == {"kept": "+50.00", "gone": "−50.00", "main": "+0.00"}


def test_an_input_is_compared_by_a_measure_that_it_has(browser):
    Path("folded").write_text(sonde("fold", PLAIN).stdout)
    page = Page(browser, PLAIN, "folded", fragment="tab=functions")
    page.choose("#compare", "folded")
    assert page.rows("#functions")[0][4] == "+0.00"
    page.choose("#compare", PLAIN.name)
    assert (page.state("input"), page.state("measure")) == (1, 1)


def test_a_lock_is_followed_back_through_its_waiters(browser):
    def switch(time, tid, state, to):
        fields = {"cpu": tid or to, "prev_tid": tid, "prev_state": state, "next_tid": to}
        return time, tid, "sched_switch", fields

    fired = [switch(0, 0, 0, tid) for tid in (1, 2, 3)]
    for tid in 2, 3:
        woken = 1000 + 10 * tid
        fired += [(tid, tid, "syscall_entry_futex", {"cpu": tid}), switch(10 * tid, tid, 1, 0)]
        fired += [(woken, tid - 1, "sched_waking", {"cpu": tid - 1, "tid": tid})]
        fired += [
            switch(woken + 1, 0, 0, tid),
            (woken + 2, tid, "syscall_exit_futex", {"cpu": tid}),
        ]
    write_trace("out", fired, domain="kernel")
    page = Page(browser, "out", fragment="tab=waits")
    page.click_row("#waits", [row[2] for row in page.rows("#waits")].index("[tid 3]"))
    assert (
        page["#waker"].text == "Released by [tid 1]" and "way of [tid 2]" in page["#details"].text
    )


def test_callers_and_callees_count_a_recursion_once(browser):
    Path("a").write_text("main;f;g;f;g 4\nmain;f 2\nmain;h;f;k 1\n")
    page = Page(browser, "a", fragment="tab=functions")
    assert [row[1:5:2] + row[4:5] for row in page.rows("#functions")[:2]] == [
        ["4", "4", "g"],
        ["2", "7", "f"],
    ]
    page.click_row("#functions", 1)
    assert [row[1:] for row in page.rows("#callers")] == [["6", "main"], ["4", "g"], ["1", "h"]]
    assert [row[1:] for row in page.rows("#callees")] == [["4", "g"], ["1", "k"]]


def test_a_row_stays_until_other_rows_come_into_sight(browser):
    Path("a").write_text("".join(f"f{n} {200 - n}\n" for n in range(200)))
    page = Page(browser, "a", fragment="tab=functions")
    first = "document.querySelector('#functions [role=rowgroup] .row')"
    page.script(
        f"window.row = {first}; document.getElementById('functions').style.maxWidth = '90%'"
    )
    assert page.script(f"return row === {first}")
    page.script("document.getElementById('functions').scrollTop = 1e6")
    assert page.rows("#functions")[-1][4] == "f199"


def test_the_events_keep_their_values_and_can_be_filtered(browser):
    numbers = [-(2**63), -1, 0, 2**53 + 1, 2**63 - 1]
    fired = [(i, 7, "t:n", {"n": n, "half": i / 2, "s": f"a {i}"}) for i, n in enumerate(numbers)]
    write_trace("out", [*fired, (9, 8, "t:other", {"cpu": 1})])
    page = Page(browser, "out")
    assert [row[4] for row in page.rows("#events")][:5] == [
        f"n={n}  half={i / 2:g}  s=a {i}" for i, n in enumerate(numbers)
    ]
    for text, count in {
        "n<0": 2,
        f"n={2**53 + 1}": 1,
        f"n={2**53}": 0,
        'half>=1 -"a 3"': 2,
        's="a 1"': 1,
        "other": 1,
        "-cpu=0": 1,
        "n >= 0 half<": 3,
        "cpu=0 tid=7 event~:N": 5,
    }.items():
        page.type("/")
        page.type(text)
        assert len(page.rows("#events")) == count, text
        page.type(Keys.ESCAPE)


def test_the_keys_reach_everything_and_the_address_keeps_it(browser):
    page = Page(browser, TRACED)
    page.script("document.getElementById('lanes').focus()")
    page.type(Keys.DOWN, Keys.DOWN, Keys.ENTER, "wwdr", "t", "1", Keys.UP, Keys.UP, Keys.ENTER)
    assert "clone" in page["#status"].text
    assert len(page.state("zoom")) == 2 and page.state("range") == page.state("view")
    page.script("document.activeElement.blur()")
    stacks, boxes, fragment = page.stacks(), page.boxes(), page.fragment()
    assert set(by_thread(stacks)) == {"worker"}
    page.open(fragment)
    assert (page.stacks(), page.boxes()) == (stacks, boxes)
    assert page["body"].value_of_css_property("color") == "rgba(228, 231, 236, 1)"

    page.type("n")
    assert page.state("pick")
    page.open(
        "range=5_x_1&lanes=99_-1&pick=constructor:0&measure=77&zoom=9999&tab=x&compare=input:5"
    )
    assert page.stacks() == fold(TRACED).counts


def test_names_and_fields_stay_text_and_nothing_is_fetched(browser):
    fields = {"text": MARKUP + "\x1b\u202e"}
    write_trace("out", [(0, 1, MARKUP + "_begin", fields), (5, 1, MARKUP + "_end", {})])
    Path("<b>stacks").write_text(f"main;{MARKUP} 3\n")
    page = Page(browser, "out", "<b>stacks", "--title", "</title>" + MARKUP)
    assert page["#title"].text == browser.title == "</title>" + MARKUP
    assert page.stacks() == {f"main;{MARKUP}": 3}
    for tab in "functions source about spans".split():
        page[f"#tab-{tab}"].click()
    page.click_row("#spans", 0)
    assert page["#details h2"].text == MARKUP
    page["#tab-events"].click()
    assert page.rows("#events")[0][4] == "text=" + MARKUP + r"\x1b\xe2\x80\xae"
    assert page.script("return [window.ran, document.images.length]") == [None, 0]
    assert page.requests() == [Path("page.html").resolve().as_uri()]


def test_losses_and_cut_stacks_are_in_plain_sight(browser, build):
    write_trace("out", [(0, 1, "t:e", {})], lost=12)
    sonde("record", "--call-graph", "dwarf,4096", build("split.c"), 3)
    Path("short.data").write_bytes(Path(PLAIN).read_bytes()[:-40])
    page = Page(browser, "out", "sonde.data", "short.data")
    cut = fold().count(r";\[cut\];") + fold("short.data").count(r";\[cut\];")
    assert "12 lost" in page["#health"].text and f"{cut} cut stacks" in page["#health"].text
    for words in "out: 12 traced events", "stacks cut", "short.data is unfinished":
        assert words in page["#warnings"].get_property("textContent")


def test_past_the_limit_detail_goes_and_totals_stay(browser):
    page = Page(browser, TRACED, "--limit", 100, "--wall")
    assert "reduced detail" in page["#health"].text and "--limit" in page.told
    assert by_thread(page.stacks()) == pytest.approx(
        by_thread(Page(browser, TRACED, "--wall").stacks())
    )

    page = Page(browser, TRACED, "--limit", 100, fragment="tab=spans")
    assert "path=/order" in page.rows("#spans")[0][3]
    assert "Median" not in page["#span-names"].text
    page.click_row("#spans", 0)
    assert "not here" in page["#details"].text and "compactor" in page["#waker"].text
    page.open("tab=events&filter=compaction")
    assert page["#event-count"].text == "4 events"


def test_reduced_stacks_are_fair_estimates(browser):
    generator = random.Random(2)
    lines = [
        f"{'ab'[i % 2]};f{i};g {generator.randrange(1, 4 + 9 * (i % 2))}" for i in range(20000)
    ]
    Path("many").write_text("\n".join([*lines, "c;heavy 5000"]))
    stacks, truth = Page(browser, "many", "--limit", 2000).stacks(), fold("many").counts
    assert sum(stacks.values()) == sum(truth.values()) and stacks["c;heavy"] == 5000
    assert by_thread(stacks) == pytest.approx(by_thread(truth), rel=0.1)
    assert len(stacks) < 2000 and any(stack.endswith("[left out]") for stack in stacks)


def test_a_stack_of_3000_frames(browser):
    Path("deep").write_text(";".join(f"f{i}" for i in range(3000)) + " 1\n")
    page = Page(browser, "deep", "--reverse", command="flame")
    assert [box["name"] for box in page.boxes()][1::2999] == ["f2999", "f0"]


def test_inputs_share_lanes_only_if_they_were_recorded_together(browser):
    write_trace("a", [(0, 7, "t:a", {}), (100, 7, "t:a", {})])
    write_trace("b", [(50, 7, "t:b", {}), (200, 7, "t:b", {})])
    write_trace("c", [(9000, 7, "t:c", {})])
    page = Page(browser, "a", "b", "c")
    labels = [track["label"] for track in page.tracks() if track["kind"] != "cpu"]
    assert labels == ["a, b", "[tid 7]", "c", "[tid 7]"]
    times = [(row[3], int(row[0][2:-2])) for row in page.rows("#events")]
    assert sorted(times) == [("t:a", 0), ("t:a", 100), ("t:b", 50), ("t:b", 200), ("t:c", 0)]


def test_source_is_only_code_and_only_if_wanted(browser, build):
    shutil.copy(EXAMPLES / "split.c", "secret.txt")
    sonde("record", build(Path("secret.txt").resolve(), "-g", "-xc", name="hidden"), 3)
    assert Page(browser).script("return sonde.context.data.header.sources") == {}
    sonde("record", "-o", "page.html", build("split.c", "-g"), 3)
    page = Page(browser, "--", "./split", "3", command="flame", fragment="tab=source")
    assert page.rows("#lines")[0][4].startswith("WORK(")
    page = Page(
        browser, "--no-source", "--", "./split", "3", command="flame", fragment="tab=source"
    )
    assert "--no-source" in page["#lines"].text


def test_an_empty_page_and_a_damaged_one_say_so(browser):
    page = Page(browser, WAITS, "--comms", "nobody")
    assert "nothing to show" in page.told and "no samples" in page["#panels"].text
    text = Path("page.html").read_text()
    Path("page.html").write_text(re.sub(r'(octet-stream">.{40}).{8}', r"\1", text))
    with pytest.raises(AssertionError, match="cannot be read"):
        page.open("")


@pytest.mark.parametrize(
    "arguments, status, words",
    [
        (["absent"], 1, "absent"),
        ([PLAIN, "-o", "x.data"], 2, "ends in .html"),
        ([PLAIN, "--limit", "5"], 2, "from 100 up"),
        ([PLAIN, PLAIN], 2, "named twice"),
        ([PLAIN, "--wall"], 1, "holds no waits"),
        ([PLAIN, "-e", "nope"], 1, "it has cpu-clock"),
    ],
)
def test_bad_input_leaves_the_last_page(arguments, status, words):
    Path("sonde.html").write_text("earlier")
    assert words in failure("view", "-q", *arguments, status=status)
    assert Path("sonde.html").read_text() == "earlier"
