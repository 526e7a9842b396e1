"""A large page in headless Chromium."""

import os
import re
import shutil
import time
from pathlib import Path
from statistics import median

from measure import HERE, ROUNDS, build_traced, output, seconds
from selenium import webdriver
from selenium.webdriver.chrome.service import Service

# Each runs in the page. The time ends once the browser has drawn the next frame.
TIMED = """
const done = arguments[0], start = performance.now();
%s;
requestAnimationFrame(() => setTimeout(() => done(performance.now() - start)));
"""
KEY = "document.body.dispatchEvent(new KeyboardEvent('keydown', { key: '%s' }))"
ZOOM = "const view = sonde.views.get('flame'); view.zoomTo(view.rows[%d].slice(-1)[0])"
ACTIONS = {
    "zoom the timeline in": KEY % "w",
    "zoom the timeline out": KEY % "0",
    "zoom the flame graph in": ZOOM % 8,
    "zoom the flame graph out": ZOOM % 0,
    "select a third of the time": "sonde.store.set({ range: [0, sonde.context.data.end / 3] })",
    "select all again": KEY % "Escape",
    "invert": KEY % "i",
    "turn it back": KEY % "i",
}


def open_browser() -> webdriver.Chrome:
    options = webdriver.ChromeOptions()
    flags = "headless disable-gpu disable-quic no-first-run disable-background-networking"
    flags += " disable-component-update disable-sync window-size=1400,1000"
    for flag in flags.split() + ["no-sandbox"] * (os.geteuid() == 0):
        options.add_argument("--" + flag)
    return webdriver.Chrome(service=Service(shutil.which("chromedriver") or ""), options=options)


def time_to_open(browser: webdriver.Chrome, address: str, is_ready: str) -> float:
    browser.get("about:blank")
    start = time.monotonic()
    browser.get(address)
    while not browser.execute_script(f"return Boolean({is_ready})"):
        assert time.monotonic() < start + 60, f"{address} does not open"
        time.sleep(0.01)
    browser.execute_async_script(TIMED % "")
    return time.monotonic() - start


def record(sonde: str) -> None:
    build_traced(sonde, HERE / "brancher.c", "-g")
    output(sonde, "record", "-F", "20000", "--trace", "app:*", "./brancher", "100000", "500000")
    stacks = output(sonde, "fold", "sonde.data").splitlines()
    events = re.findall(r'"count":(\d+)', output(sonde, "trace", "analyze", "--json", "-aevents"))
    print(
        f"{sum(int(line.rsplit(' ', 1)[1]) for line in stacks)} samples, {len(stacks)} stacks,"
        f" the deepest {max(line.count(';') for line in stacks)}; {sum(map(int, events))} events"
    )


def page(sonde: str) -> None:
    record(sonde)
    writing = median(seconds(f"{sonde} view -q sonde.data") for _ in range(3))
    print(f"written in {writing:.2f} s; {os.path.getsize('sonde.html') / 1e6:.1f} MB")
    address = Path("sonde.html").resolve().as_uri()
    with open_browser() as browser:
        times: dict[str, list[float]] = {name: [] for name in ("open", *ACTIONS)}
        for _ in range(ROUNDS):
            times["open"].append(1000 * time_to_open(browser, address, "window.sonde"))
            for name, script in ACTIONS.items():
                times[name].append(browser.execute_async_script(TIMED % script))
        for name, values in times.items():
            print(f"{name}: {median(values):.0f} ms, at worst {max(values):.0f}")
