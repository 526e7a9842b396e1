"""Fixtures that all the tests share."""

import hashlib
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

pytest.register_assert_rewrite("harness")
from harness import EXAMPLES, PROGRAMS, SONDE, run, wait_until  # noqa: E402

os.environ.pop("DEBUGINFOD_URLS", None)
os.environ.pop("SUDO_UID", None)


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(item):
    """In CI, a skipped test is a failure unless it needs hardware counters."""
    report = (yield).get_result()
    if report.skipped and os.environ.get("CI") and not item.get_closest_marker("counters"):
        report.outcome = "failed"
        report.longrepr = f"skipped in CI: {report.longrepr}"


@pytest.fixture(autouse=True)
def folder(monkeypatch):
    """Each test runs in its own folder, which other users can reach."""
    with tempfile.TemporaryDirectory(prefix="sonde-test-") as path:
        monkeypatch.chdir(path)
        yield Path(path)
        monkeypatch.undo()


@pytest.fixture(scope="session")
def compiled(tmp_path_factory):
    """Compiles a source once for each set of flags, and returns the cached program."""
    cache = tmp_path_factory.mktemp("programs")

    def compile_once(source, *flags, compiler="gcc"):
        source = EXAMPLES / source if (EXAMPLES / source).exists() else PROGRAMS / source
        program = cache / hashlib.sha1(repr((source, flags, compiler)).encode()).hexdigest()
        usual = ["-O"] if compiler == "rustc" else ["-O2", "-D_GNU_SOURCE", "-pthread"]
        if not program.exists():
            run(compiler, *usual, *flags, source, "-o", program)
        return program

    return compile_once


@pytest.fixture
def build(compiled):
    """Puts a compiled program in the test's folder, and returns './NAME'."""

    def build_here(source, *flags, compiler="gcc", name=None):
        return shutil.copy(
            compiled(source, *flags, compiler=compiler), f"./{name or Path(source).stem}"
        )

    return build_here


@pytest.fixture
def start():
    """Starts processes in the background, and ends them with the test."""
    started = []

    def start_one(*command, **options):
        options.setdefault("stdin", subprocess.DEVNULL)
        started.append(subprocess.Popen([str(word) for word in command], **options))
        return started[-1]

    yield start_one
    for process in started:
        process.kill()
        process.wait()


@pytest.fixture
def start_recorder(start):
    """Starts `sonde record`, and returns once it is sampling."""

    def start_one(*arguments, before=(), **options):
        options.update(stderr=subprocess.PIPE, text=True)
        recorder = start(*before, SONDE, "record", *arguments, **options)
        wait_until(lambda: os.path.exists("sonde.data") or recorder.poll() is not None)
        return recorder

    return start_one
