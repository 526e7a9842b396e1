"""Drives the page that `sonde view` writes."""

import json
from collections import Counter
from pathlib import Path

from harness import sonde, wait_until
from selenium.webdriver import ActionChains
from selenium.webdriver.common.by import By

# Every box of the flame graph, however narrow, as the folded stack that it would have.
FOLD = """
const tree = sonde.views.get("flame").tree, lines = [], left = [[tree.root, ""]];
while (left.length) {
    const [node, path] = left.pop(), children = tree.childrenOf(node);
    lines.push([path.slice(1), children.reduce((own, child) => own - child.now, node.now)]);
    for (const child of children) left.push([child, `${path};${tree.nameOf(child)}`]);
}
return lines.filter(([, own]) => Math.abs(own) > 1e-3);
"""


class Page:
    def __init__(self, browser, *arguments, command="view", fragment=""):
        self.told = sonde(command, "-o", "page.html", *arguments).stderr
        self.browser = browser
        self.open(fragment)

    def open(self, fragment):
        self.browser.get("about:blank")
        self.browser.get_log("performance")
        self.browser.get(Path("page.html").resolve().as_uri() + "#" + fragment)
        wait_until(
            lambda: self.script("return 'sonde' in window") or "cannot" in self["#loading"].text
        )
        assert self["#loading"].text == ""

    def await_frame(self):
        """A view whose size has changed is drawn again only then."""
        self.browser.execute_async_script("requestAnimationFrame(() => setTimeout(arguments[0]))")

    def script(self, text, *arguments):
        self.await_frame()
        result = self.browser.execute_script(text, *arguments)
        assert [line for line in self.browser.get_log("browser") if line["level"] == "SEVERE"] == []
        return result

    def __getitem__(self, selector):
        return self.browser.find_element(By.CSS_SELECTOR, selector)

    def type(self, *keys):
        ActionChains(self.browser).send_keys(*keys).perform()

    def choose(self, menu, title):
        self[menu].find_element(By.XPATH, f"option[. = '{title}']").click()

    def state(self, key):
        return self.script("return sonde.store.state[arguments[0]]", key)

    def rows(self, table):
        return self.script(
            """return [...document.querySelectorAll(`${arguments[0]} [role=rowgroup] .row`)]
                .map((row) => [...row.children].map((cell) => cell.textContent))""",
            table,
        )

    def click_row(self, table, place):
        self.await_frame()
        self[f"{table} [role=rowgroup] .row:nth-child({place + 1})"].click()

    def stacks(self):
        return Counter(dict(self.script(FOLD)))

    def boxes(self):
        """Those that are laid out, with the colour that the canvas has in the middle of each."""
        return self.script(
            """const view = sonde.views.get("flame"), pen = view.canvas.getContext("2d");
            return view.rows.flat().map(({ node, x, width }) => {
                const y = view.topOf(node.depth) - view.scroller.scrollTop;
                const colour = [...pen.getImageData(x + width / 2, y, 1, 1).data];
                return { name: view.tree.nameOf(node), x, y, width, colour };
            })"""
        )

    def box(self, name):
        return max((box for box in self.boxes() if box["name"] == name), key=lambda b: b["width"])

    def mouse(self, selector, x, y):
        """At a point from the element's top left corner."""
        self.await_frame()
        element = self[selector]
        x, y = x - element.size["width"] / 2, y - element.size["height"] / 2
        return ActionChains(self.browser, duration=0).move_to_element_with_offset(element, x, y)

    def click_box(self, name):
        box = self.box(name)
        self.mouse("#flame canvas", box["x"] + box["width"] / 2, box["y"] + 8).click().perform()

    def tracks(self):
        return self.script(
            """return sonde.timeline.tracks.map(({ kind, label, idLabel, top }) =>
                ({ kind, label, idLabel, top }))"""
        )

    def x_of(self, time):
        start, end = self.state("view")
        width = self.script("return sonde.timeline.width")
        return self["#lanes canvas"].size["width"] - width * (end - time) / (end - start)

    def lane_colour(self, time, y):
        return self.script(
            """const pen = sonde.timeline.canvas.getContext("2d");
            return [...pen.getImageData(arguments[0], arguments[1], 1, 1).data]""",
            self.x_of(time),
            y,
        )

    def fragment(self):
        self.script("sonde.store.save()")
        return self.browser.current_url.partition("#")[2]

    def requests(self):
        logged = [json.loads(e["message"])["message"] for e in self.browser.get_log("performance")]
        sent = [entry for entry in logged if entry["method"] == "Network.requestWillBeSent"]
        return [entry["params"]["request"]["url"].partition("#")[0] for entry in sent]
