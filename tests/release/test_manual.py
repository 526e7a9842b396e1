"""The commands that the manual and --help show, on an installed Sonde."""

import json
import os
import re
import shutil
import sys
import tempfile
from pathlib import Path

import pytest
import example_runner
from harness import EXAMPLES, PROGRAMS, PROJECT, SONDE, helps, needs_root, run, run_in_guest

PAGES = [PROJECT / "README.md", *sorted(PROJECT.glob("docs/**/*.md"))]

NOT_RUN = {
    r"^make\b": "CI and the other tests here run each target",
    r"^apt |^systemctl |^systemd-sysusers|tee /etc/": "they change the machine",
    r"^offcputime ": "bcc is not installed; tests/samples has its output",
    r"--vmlinux": "a kernel's debug image has gigabytes",
}
STAND_INS = {
    r"\bsudo ": "",
    r"\bbuild/sonde": "sonde",
    r"https://debuginfod\S+": "file:///nowhere",
    r"https://pyroscope\S+": "https://127.0.0.1:1",
    r"/etc/sonde/secret": "secret",
    r"/usr/local/bin/page-me": "true",
    r"-C 2-5": "-C 0-1",
}
IS_CONFINED = r" -p 1234| -c | -l"
WATCHES_EVERYTHING = (
    r"sonde (top|watch|dtrace|(record|stat) (.* )?(-a|-ag|-C) |trace enable-event -k)"
)


def shown():
    """Each example's place and text."""
    for page in PAGES:
        text = page.read_text()
        for index, block in enumerate(re.findall(r"^```sh\n(.*?)^```", text, re.M | re.S)):
            yield f"{page.stem}-{index}", block
    table = (PROJECT / "docs/guides/migrating.md").read_text()
    for index, cell in enumerate(
        re.findall(r"\| `((?:perf script \\\| )?sonde .*)` \|$", table, re.M)
    ):
        yield f"migrating-{index}", cell.replace("\\|", "|")
    for command, text in helps().items():
        yield "help-" + command.replace(" ", "-"), text.split("\nExamples:\n")[1]


def examples():
    for name, text in shown():
        for pattern, stand_in in STAND_INS.items():
            text = re.sub(pattern, stand_in, text)
        lines = [re.sub(r"\s+# .*", "", line).strip() for line in text.splitlines()]
        lines = [line for line in lines if line and not re.search("|".join(NOT_RUN), line)]
        target = "java" if re.search("java|perfmap", name + text) else "native"
        is_wide = any(
            re.search(WATCHES_EVERYTHING, line) and not re.search(IS_CONFINED, line)
            for line in lines
        )
        if lines:
            target = "python" if "python" in name else target
            yield {"name": name, "lines": lines, "target": target, "is_wide": is_wide}


ALL = list(examples())


def make_files():
    """All that the examples take for granted."""
    shop = re.search(r"```c\n(.*?)```", (PROJECT / "docs/guides/tracepoints.md").read_text(), re.S)[
        1
    ]
    Path("shop.c").write_text(shop)
    Path("script.d").write_text("#pragma D option defaultargs\nBEGIN { trace($$1); exit(0); }\n")
    Path("stacks.txt").write_text("main;work 3\n")
    Path("secret").write_text("open-sesame\n")
    Path("Main.java").write_text((EXAMPLES / "Split.java").read_text().replace("Split", "Main"))
    shutil.copy(EXAMPLES / "split.py", "app.py")
    shutil.copy(PROGRAMS / "kinds.c", "main.c")
    shutil.copy(PROGRAMS / "kinds_probes.c", "tp.c")
    for header in PROGRAMS.glob("*_tp.h"):
        shutil.copy(header, ".")
    shutil.copytree(EXAMPLES, "examples")
    os.mkdir("unstripped")
    script = """
        javac Main.java
        library=$(pkg-config --cflags --libs sonde-trace)
        cc -O2 -g -finstrument-functions examples/server.c -o program $library
        sonde record --off-cpu --trace 'app:*' ./program
        cp sonde.data sonde.data.old
        sonde trace record -o trace ./program
        perf record -g -o perf.data ./program
        for name in before after; do
            sonde record -o $name.data ./program
            sonde export --format pprof -o $name.pprof $name.data
        done"""
    run("bash", "-ec", script)


@pytest.fixture(scope="module")
def files():
    with tempfile.TemporaryDirectory(
        prefix="sonde-manual-"
    ) as path, pytest.MonkeyPatch.context() as patch:
        run("make", "-C", PROJECT, "install", f"BUILD={Path(SONDE).parent}", f"PREFIX={path}/usr")
        patch.setenv("PATH", f"{path}/usr/bin:/usr/bin:{os.environ['PATH']}")
        patch.setenv("PKG_CONFIG_PATH", f"{path}/usr/lib/pkgconfig")
        patch.setenv("LD_LIBRARY_PATH", f"{path}/usr/lib")
        patch.setenv("HOME", os.environ["HOME"])
        patch.setenv("SONDE_RUNTIME_DIR", path)
        os.mkdir(f"{path}/files")
        patch.chdir(f"{path}/files")
        make_files()
        yield Path(path) / "files"


@needs_root
@pytest.mark.parametrize(
    "example", [each for each in ALL if not each["is_wide"]], ids=lambda each: each["name"]
)
def test_an_example(files, monkeypatch, example):
    monkeypatch.setenv("HOME", "/nowhere")
    example_runner.run_example(example, files, seconds=1)


@needs_root
@pytest.mark.parametrize("part", range(4))
def test_the_examples_that_watch_a_whole_machine(files, part):
    wide = [each for each in ALL if each["is_wide"]][part::4]
    assert wide
    (files / "wide.json").write_text(json.dumps(wide))
    shutil.copy(example_runner.__file__, files)
    names = "PATH", "PKG_CONFIG_PATH", "LD_LIBRARY_PATH"
    command = [
        "env",
        *(f"{name}={os.environ[name]}" for name in names),
        sys.executable,
        "example_runner.py",
    ]
    options = ["-d", files.parent / "usr"]
    run_in_guest("6.12", files, *command, "wide.json", options=options)


def test_each_kind_of_example_is_found():
    kinds = {example["name"].partition("-")[0] for example in ALL}
    assert {"README", "help", "migrating"} < kinds


def test_the_make_targets_that_it_names_exist():
    text = "".join(page.read_text() for page in [*PAGES, PROJECT / "CONTRIBUTING.md"])
    named = set(re.findall(r"(?:^|`|sudo )make ([a-z-]+)(?:`|  |$)", text, re.M))
    known = set(re.findall(r"^([a-z-]+):", (PROJECT / "Makefile").read_text(), re.M))
    assert {"deb", "portable"} <= named <= known


def test_every_link_leads_somewhere():
    for page in [*PAGES, *PROJECT.glob("C*.md")]:
        for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / path if path else page
            assert target.exists(), (page, path)
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.M) if anchor else [""]
            anchors = [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings]
            assert anchor in anchors, (page, path, anchor)
