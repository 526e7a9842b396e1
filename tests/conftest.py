"""Fixtures that all the tests share."""

import hashlib
import os
import shutil
import subprocess
import tempfile
from contextlib import ExitStack
from pathlib import Path

import pytest
from selenium import webdriver
from selenium.webdriver.chrome.service import Service

pytest.register_assert_rewrite("harness", "pages", "tracees", "traces", "variants")
from harness import EXAMPLES, PROGRAMS, PROJECT, SONDE, Cgroup, run, wait_until  # noqa: E402
from terminal import Terminal  # noqa: E402
from tracees import FileSystem, MemoryCgroup  # noqa: E402
from traces import build_traced  # noqa: E402

os.environ.pop("DEBUGINFOD_URLS", None)
os.environ.pop("SUDO_UID", None)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    """Deselects the tests of a runtime that only `make test-runtimes` has. A skip would fail CI."""
    absent = [item for item in items if item.get_closest_marker("not_installed")]
    config.hook.pytest_deselected(items=absent)
    items[:] = [item for item in items if item not in absent]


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
        Terminal.close_all()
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
def cgroup():
    """A fresh cgroup, which ends with all that is in it."""
    mount = run("findmnt", "-nfo", "TARGET", "-t", "cgroup2", status=None).stdout.strip()
    if not mount or not os.access(mount, os.W_OK):
        pytest.skip("needs root, and a cgroup2 mount")
    made = Cgroup(Path(tempfile.mkdtemp(prefix="sonde-test-", dir=mount)))
    yield made
    made.remove()


@pytest.fixture
def start_recorder(start):
    """Starts `sonde record`, and returns once it is sampling."""

    def start_one(*arguments, before=(), **options):
        options.update(stderr=subprocess.PIPE, text=True)
        recorder = start(*before, SONDE, "record", *arguments, **options)
        wait_until(lambda: os.path.exists("sonde.data") or recorder.poll() is not None)
        return recorder

    return start_one


@pytest.fixture(scope="session")
def prefix():
    """Sonde with its tracepoint library, installed where every user can reach it."""
    with tempfile.TemporaryDirectory(prefix="sonde-prefix-") as path:
        os.chmod(path, 0o755)
        run("install", "-D", SONDE, f"{path}/bin/sonde")
        run(PROJECT / "scripts" / "install-tracing", Path(SONDE).parent, path)
        yield Path(path)


@pytest.fixture(scope="session")
def emitter(prefix):
    return build_traced(prefix, PROGRAMS / "emitter.c")


@pytest.fixture(scope="session")
def family_program(prefix):
    return build_traced(prefix, PROGRAMS / "family.c")


@pytest.fixture(scope="session")
def tracee(prefix):
    return build_traced(prefix, PROGRAMS / "tracee.c")


@pytest.fixture(scope="session")
def server(prefix):
    return build_traced(prefix, EXAMPLES / "server.c", "-g")


@pytest.fixture(scope="session")
def served(server, tmp_path_factory):
    """A recording of 300 requests to the example server."""
    path = tmp_path_factory.mktemp("served") / "served.data"
    with tempfile.TemporaryDirectory(prefix="sonde-test-", dir="/dev/shm") as runtime:
        options = ["--trace", "app:*", "--off-cpu", "--wakers", "-o", path]
        run(
            SONDE, "record", *options, server, 300, env={**os.environ, "SONDE_RUNTIME_DIR": runtime}
        )
    return path


@pytest.fixture
def runtime_folder(folder, monkeypatch):
    """The test's own sessions and home. Its drainers end when the folder goes."""
    with tempfile.TemporaryDirectory(prefix="sonde-test-", dir="/dev/shm") as path:
        os.chmod(path, 0o1777)
        monkeypatch.setenv("SONDE_RUNTIME_DIR", path)
        monkeypatch.setenv("HOME", str(folder))
        yield Path(path)
        run(SONDE, "trace", "destroy", "--all")


@pytest.fixture
def tmpfs():
    """Mounts file systems of a given size, until the test ends."""
    if os.geteuid() != 0:
        pytest.skip("needs root, to mount")
    with ExitStack() as mounted:

        def mount(path, size):
            run("mount", "-t", "tmpfs", "-o", f"size={size}", "sonde-test", path)
            mounted.callback(run, "umount", "--lazy", os.path.abspath(path))
            return FileSystem(path)

        yield mount


@pytest.fixture
def small_runtime(runtime_folder, tmpfs):
    """Gives the runtime folder a file system of its own, of a given size."""
    yield lambda size: tmpfs(runtime_folder, size)
    run(SONDE, "trace", "destroy", "--all")


@pytest.fixture
def memory_cgroup():
    """Makes cgroups below this process's own, which end with all that is in them."""
    own = MemoryCgroup.own_folder()
    if not own:
        pytest.skip("needs root, in a cgroup whose children can have the memory controller")
    with ExitStack() as made:

        def make(limit=None, below=None):
            parent = below.folder if below else own
            cgroup = MemoryCgroup(Path(tempfile.mkdtemp(prefix="sonde-test-", dir=parent)), limit)
            made.callback(cgroup.remove)
            return cgroup

        yield make


@pytest.fixture(scope="session")
def browser(tmp_path_factory):
    options = webdriver.ChromeOptions()
    flags = "headless disable-gpu disable-quic no-first-run disable-background-networking"
    flags += " disable-component-update disable-sync window-size=1300,800"
    for flag in flags.split() + ["no-sandbox"] * (os.geteuid() == 0):
        options.add_argument("--" + flag)
    options.add_argument(f"--user-data-dir={tmp_path_factory.mktemp('browser')}")
    options.set_capability("goog:loggingPrefs", {"browser": "ALL", "performance": "ALL"})
    with webdriver.Chrome(service=Service(shutil.which("chromedriver")), options=options) as driver:
        yield driver
