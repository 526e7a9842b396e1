"""Recording with Sonde from Debian's packages, from a fresh clone and from the portable build."""

import os
import re
import shutil
import tarfile
from pathlib import Path

import pytest
from harness import (
    EXAMPLES,
    PROJECT,
    SAMPLES,
    SONDE,
    SPLIT,
    Stacks,
    assert_is_split,
    helps,
    needs_root,
    run,
    run_in_guest,
    sonde,
)
from terminal import Terminal

PORTABLE = Path(SONDE).parent / "portable"
PACKAGES = "sonde", "libsonde-trace1", "libsonde-trace-dev"

# What the script changes in the system lasts only as long as its mount namespace.
ON_A_COPY_OF_THE_SYSTEM = """
mkdir layers && mount -t tmpfs layers layers
for folder in usr etc var; do
    new=layers/$folder
    mkdir $new $new.work
    mount -t overlay copy -o lowerdir=/$folder,upperdir=$new,workdir=$new.work /$folder
done
mount -t tmpfs run /run
"""


def folded(path):
    return Stacks(Path(path).read_text())


def packages():
    return [next(PROJECT.glob(f"build-deb/{name}_*.deb")) for name in PACKAGES]


@needs_root
def test_the_packages_install_work_and_leave(build, runtime_folder):
    build("split.c")
    script = f"""{ON_A_COPY_OF_THE_SYSTEM}
        dpkg --force-unsafe-io --no-triggers -i "$@"
        /usr/bin/sonde record ./split 60 && /usr/bin/sonde fold >stacks
        cc {EXAMPLES}/server.c -o server $(pkg-config --cflags --libs sonde-trace)
        /usr/bin/sonde trace record -e 'app:*,*mutex*' --preload pthread -o trace ./server 200
        /usr/bin/sonde trace view trace >events
        id sonde-watch
        test -f /lib/systemd/system/sonde-watch.service
        test -z "$(find /etc/systemd -name 'sonde-watch*')"
        dpkg --no-triggers --purge {' '.join(PACKAGES)}
        find layers/usr -type f -path '*sonde*' >left"""
    run("unshare", "-m", "sh", "-ec", script, "-", *packages())
    assert_is_split(folded("stacks"))
    events = Path("events").read_text()
    assert events.count("app:request_begin") == 200 and "pthread_mutex_lock" in events
    assert Path("left").read_text() == ""


@pytest.fixture
def unpacked(folder, monkeypatch):
    run("dpkg-deb", "-x", packages()[0], ".")
    monkeypatch.setenv("PATH", f"{folder}/usr/bin:{os.environ['PATH']}")
    return folder / "usr" / "share"


def test_each_command_has_a_man_page_with_all_of_its_help(unpacked):
    for command, text in helps().items():
        page = unpacked / "man" / "man1" / f"sonde-{command.replace(' ', '-')}.1.gz"
        shown = run("man", "--warnings", "-l", page, env={**os.environ, "MANWIDTH": "200"})
        assert not shown.stderr
        words = set(re.findall(r"[\w-]+", shown.stdout.lower().replace(f"sonde-{command}-", "")))
        assert set(re.findall(r"[\w-]+", text.lower())) - words == {"usage"}, command


@pytest.mark.parametrize(
    "shell, setup",
    [
        ("bash --norc", ". usr/share/bash-completion/completions/sonde"),
        ("zsh -f", "fpath+=$PWD/usr/share/zsh/vendor-completions; autoload compinit; compinit -Du"),
    ],
    ids=["bash", "zsh"],
)
def test_completion(unpacked, shell, setup):
    Path("night.data").touch()
    terminal = Terminal(program=shell.split())
    terminal.press(f"{setup}; echo $((6 * 7))", "Enter").shows("^42")
    for typed, completed in {
        "sonde rec": "sonde record",
        "sonde record --off": "--off-cpu",
        "sonde trace enable-ch": "enable-channel",
        "sonde trace enable-channel --num": "--num-subbuf",
        "sonde report nig": "night.data",
        "sonde report -i nig": "night.data",
    }.items():
        terminal.press("C-u", "C-l", typed).shows(typed + "$")
        terminal.press("Tab").shows(completed)


def test_a_clone_builds_and_draws(folder):
    run("git", "-c", "safe.directory=*", "clone", "--depth=1", PROJECT.as_uri(), "clone")
    plain = {name: os.environ[name] for name in ("PATH", "HOME")}
    run("make", "-C", "clone", "demo", env=plain)
    assert "gamma_" in Path("clone/build/demo.svg").read_text()


def test_the_portable_program_alone_in_a_bare_guest(build, folder):
    build("split.c", "-static")
    shutil.copy(PORTABLE / "sonde", ".")
    Path("wide").write_text("é;😀 1\n", "utf-16")
    script = """
        test ! -e /etc -a ! -e /usr/lib
        ./sonde fold wide >narrow
        ./sonde doctor >doctor
        ./sonde record ./split 100 && ./sonde fold >stacks && ./sonde view
        ./sonde dtrace -qn 'syscall::write:entry { trace(arg2); }' -c 'echo four' -o written
        ./sonde trace record -k sched_switch -o trace sleep 0.1
        ./sonde trace view trace >events
        ./split 1000000 &
        ./sonde watch -p $! --duration 5 --on-process 20,1s --after 0 -o spikes
        kill $!
        ! ./sonde watch --listen 0 true 2>refusal"""
    run_in_guest("6.1", folder, "sh", "-ec", script, options=["-b"])
    assert_is_split(folded("stacks"))
    doctor = Path("doctor").read_text()
    assert re.search(r"ok +whole stacks", doctor) and re.search(r"missing .*--preload", doctor)
    assert doctor.count("the portable build leaves out") >= 3
    assert Path("written").read_text().strip() == "5"
    assert Path("narrow").read_text() == "é;😀 1\n"
    assert 'prev_comm = "sleep"' in Path("events").read_text()
    assert "alpha" in next(folder.glob("spikes/*.txt")).read_text()
    assert "the portable build leaves out --listen" in Path("refusal").read_text()


def test_the_portable_program_advises_only_what_it_can_do(build):
    program = build("split.c", "-s")
    assert "debuginfod" in sonde("record", program, 30).stderr
    advice = run(PORTABLE / "sonde", "record", program, 30).stderr
    assert "--symfs" in advice and "debuginfod" not in advice


@needs_root
def test_the_portable_browser_needs_no_terminfo(unpacked):
    shutil.copy(PORTABLE / "sonde", "portable")
    shutil.copy(SAMPLES / "version-1.data", "sonde.data")
    alone = "mkdir proc; mount -t proc proc proc; exec chroot . /portable report /sonde.data"
    Terminal(program=["unshare", "-m", "sh", "-c", alone]).shows(r"Self Children(.*\n)*.*alpha")


def test_the_archive_has_the_notices_and_links_again_with_a_changed_library():
    with tarfile.open(next(PORTABLE.glob("*.tar.gz"))) as archive:
        archive.extractall()
    os.chdir(next(Path().glob("sonde-*")))
    libraries = [line.split()[0] for line in Path("LIBRARIES").read_text().splitlines()]
    assert {"libc6-dev", "libelf-dev", "libbpf-dev"} <= set(libraries)
    assert {*libraries, "LGPL-2.1", "LGPL-3"} <= set(os.listdir("notices"))
    original = Path(run("gcc", "-print-file-name=libelf.a").stdout.strip()).read_bytes()
    Path("libelf.a").write_bytes(
        original.replace(b"invalid ELF file data", b"CHANGED ELF file data")
    )
    os.remove("sonde")
    run("relink/relink", "-L", ".")
    assert b"CHANGED ELF file data" in Path("sonde").read_bytes()
    assert run("./sonde", "--version").stdout == sonde("--version").stdout
    run("gcc", "-O2", SPLIT, "-o", "split")
    run("./sonde", "record", "./split", 30)
    assert ";main;alpha " in run("./sonde", "fold").stdout


def test_the_changelogs_newest_release_is_this_version():
    newest = re.search(r"^## (\d.*)", (PROJECT / "CHANGELOG.md").read_text(), re.M)[1]
    assert sonde("--version").stdout == f"sonde {newest}\n"
