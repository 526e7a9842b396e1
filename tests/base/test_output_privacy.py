"""The permissions of output files, and the secrets that must stay out of them."""

import base64
import gzip
import os
import random
import re
import shlex
import shutil
import signal
import stat
import subprocess
import sys
import zlib
from pathlib import Path
from xml.etree import ElementTree

import pytest
from harness import NOBODY, SAMPLES, SONDE, SPLIT, children_of, needs_root, run, sonde, wait_until
from recordings import Recording

SECRET = "hunter2"
FORMATS = ["pprof", "speedscope", "firefox", "perfetto"]
UNDER_SUDO = {**os.environ, "SUDO_UID": str(NOBODY), "SUDO_GID": str(NOBODY)}
# Ids that need no account.
TEAM, OTHER_TEAM, STRANGER = 54321, 54322, 54323


@pytest.fixture(autouse=True)
def usual_umask(folder):
    folder.chmod(0o755)
    earlier = os.umask(0o022)
    yield
    os.umask(earlier)


def mode(path):
    return stat.S_IMODE(os.stat(path).st_mode)


def made_up(path="in.data", permissions=0o644, group=-1, target="./program"):
    recording = Recording(("target", target))
    recording.sample(1000, ("program", 7, 7), "main;work")
    recording.write(path)
    os.chown(path, -1, group)
    os.chmod(path, permissions)
    return path


def page_mode(*inputs, output="out.html", **options):
    sonde("view", "-o", output, *inputs, **options)
    return mode(output)


def may_read(path, user, group):
    ids = dict(user=user, group=group, extra_groups=[])
    return run("cat", path, status=None, text=False, **ids).returncode == 0


def contents(path):
    """With all that is packed in it."""
    data = Path(path).read_bytes()
    if data.startswith(b"\x1f\x8b"):
        data = gzip.decompress(data)
    if data.endswith(b"</html>\n"):
        data += zlib.decompress(base64.b64decode(re.search(rb">\s*(eF[\w+/=]+)\s*<", data)[1]))
    return data.decode(errors="replace")


def write_everything(source, formats=FORMATS):
    sonde("flame", "-i", source, "-o", "out.svg")
    sonde("view", source, "-o", "out.html")
    sonde("diff", source, source, "-o", "diff.svg")
    for name in formats:
        sonde("export", "--format", name, source, "-o", name)
    return ["out.svg", "out.html", "diff.svg", *formats]


def title(svg):
    return ElementTree.fromstring(svg).find(".//*[@id='title']").text


def name_of(target):
    return title(sonde("flame", made_up(target=target)).stdout)


@pytest.mark.parametrize("permissions", [0o600, 0o640, 0o644])
def test_every_output_is_as_readable_as_its_input_whatever_it_replaces(permissions):
    for earlier in ["out.svg", "out.html", "diff.svg", *FORMATS]:
        Path(earlier).touch()
        os.chmod(earlier, 0o666)
    outputs = write_everything(made_up(permissions=permissions))
    assert {path: mode(path) for path in outputs} == dict.fromkeys(outputs, permissions)


def test_the_umask_holds_and_a_group_that_is_shut_out_stays_out():
    assert page_mode(made_up(), umask=0o077) == 0o600
    assert page_mode(made_up(), umask=0o002) == 0o664
    assert page_mode(made_up(permissions=0o640), umask=0o002) == 0o640
    assert page_mode(made_up(permissions=0o604)) == 0o600


def test_the_most_private_of_several_inputs_decides():
    public, private = made_up("public.data"), made_up("private.data", 0o600)
    assert page_mode(public, private) == page_mode(private, public) == 0o600
    sonde("diff", private, public, "-o", "diff.svg")
    assert mode("diff.svg") == 0o600


@needs_root
def test_a_groups_input_gives_that_groups_output():
    ours, theirs = made_up("a.data", 0o640, TEAM), made_up("b.data", 0o640, OTHER_TEAM)
    assert page_mode(ours, made_up()) == 0o640 and os.stat("out.html").st_gid == TEAM
    assert page_mode(ours, theirs) == 0o600
    assert page_mode(ours, env=UNDER_SUDO) == 0o640
    assert may_read("out.html", NOBODY, NOBODY) and not may_read("out.html", STRANGER, NOBODY)

    # Its owner is not in that group, and so cannot give the output to it.
    os.chown(ours, NOBODY, TEAM)
    os.chmod(".", 0o777)
    program = shutil.copy(SONDE, "./sonde")
    run(program, "view", ours, user=NOBODY, group=NOBODY, extra_groups=[])
    assert mode("sonde.html") == 0o600


def test_a_folder_protects_the_input_unless_it_protects_the_output_too():
    os.makedirs("home/work")
    os.chmod("home", 0o700)
    os.symlink(made_up("home/work/in.data"), "link")
    assert page_mode("home/work/in.data") == page_mode("link") == 0o600
    assert page_mode("link", output="home/out.html") == 0o644
    os.symlink("../out.html", "home/away.html")
    assert page_mode("link", output="home/away.html") == 0o600
    os.chmod("home", 0o711)
    assert page_mode("link") == 0o644


def test_stdin_is_judged_as_its_file_and_a_pipe_as_private():
    for permissions in 0o600, 0o644:
        with open(made_up(permissions=permissions)) as file:
            assert page_mode("-", stdin=file) == permissions
    assert page_mode("-", input="main;work 1\n") == 0o600


def test_every_file_of_a_trace_counts():
    shutil.copytree(SAMPLES / "lttng-kinds", "trace")
    run("chmod", "-R", "a+rX", "trace")
    assert page_mode("trace") == 0o644
    stream = max(Path("trace").rglob("*"), key=lambda path: path.is_file() * path.stat().st_size)
    for part in Path("trace"), stream, next(Path("trace").rglob("metadata")):
        public = mode(part)
        part.chmod(public & 0o700)
        assert page_mode("trace") == 0o600, part
        part.chmod(public)


@needs_root
def test_whoever_may_read_the_output_may_read_the_input():
    """The kernel is the judge, of seeded modes, groups and ACLs."""
    dice = random.Random(1)
    readers = [(STRANGER, TEAM), (STRANGER, OTHER_TEAM), (NOBODY, TEAM), (NOBODY, NOBODY)]
    entries = [f"u:{STRANGER}", f"g:{TEAM}", f"g:{OTHER_TEAM}", "g:", "m:"]
    outcomes = set()
    for number in range(30):
        inside, outside = Path(f"in{number}"), Path(f"out{number}")
        inside.mkdir(dice.choice([0o755, 0o755, 0o755, 0o750, 0o705]))
        os.chown(inside, -1, dice.choice([TEAM, OTHER_TEAM]))
        outside.mkdir()
        source = made_up(inside / "data", dice.choice([0o644, 0o644, 0o640, 0o600]), TEAM)
        for path, flags in (source, "-m"), (inside, "-m"), (outside, "-dm"):
            if dice.random() < 0.4:
                run("setfacl", flags, dice.choice(entries) + dice.choice([":rx", ":-"]), path)
        sonde("flame", source, "-o", outside / "out.svg")
        outcomes.add(mode(outside / "out.svg"))
        for reader in readers:
            assert may_read(source, *reader) or not may_read(outside / "out.svg", *reader), number
    assert outcomes >= {0o600, 0o640, 0o644}


def test_an_acl_that_only_adds_readers_leaves_an_input_public_and_a_default_acl_is_obeyed():
    run("setfacl", "-m", f"u:{STRANGER}:r", made_up())
    assert page_mode("in.data") == 0o644
    run("setfacl", "-dm", "o::-", ".")
    assert page_mode("in.data") == 0o640


def test_the_file_is_private_from_its_first_byte(start):
    os.mkfifo("input")
    viewer = start(SONDE, "view", "-q", "input")
    with open("input", "w") as pipe:
        opened = Path(f"/proc/{viewer.pid}/fd")
        (output,) = [fd for fd in opened.iterdir() if int(fd.name) > 2 and is_in_folder(fd)]
        assert mode(output) == 0o600
        pipe.write("main;work 1\n")
    assert viewer.wait() == 0


def is_in_folder(descriptor):
    try:
        return descriptor.is_file() and os.readlink(descriptor).startswith(os.getcwd())
    except FileNotFoundError:
        return False


def test_stdout_and_fifos_keep_their_modes(start):
    with open("redirected", "w") as file:
        command = [SONDE, "flame", "-q", made_up(permissions=0o600), "-o", "/dev/stdout"]
        assert start(*command, stdout=file).wait() == 0
    os.mkfifo("fifo.svg")
    reader = start("cat", "fifo.svg", stdout=subprocess.DEVNULL)
    sonde("flame", "in.data", "-o", "fifo.svg")
    assert reader.wait() == 0 and mode("redirected") == mode("fifo.svg") == 0o644


@needs_root
@pytest.mark.parametrize(
    "words",
    [
        "record -o out.svg true",
        "flame -o out.html -- true",
        "stat -o out.txt -e task-clock true",
        "dtrace -o out.txt -qn BEGIN{trace(1);exit(0)}",
        "trace record -o out true",
    ],
)
def test_what_is_taken_live_is_private_and_the_sudo_users(words, runtime_folder):
    Path("out.txt").touch()
    environment = {**UNDER_SUDO, "SONDE_RUNTIME_DIR": str(runtime_folder)}
    sonde(*words.split(), env=environment)
    output = Path(re.search(r"-o (\S+)", words)[1])
    for path in output, *output.rglob("*"):
        assert (mode(path) & 0o077, path.stat().st_uid) == (0, NOBODY), path


@needs_root
@pytest.mark.parametrize("permissions, owner", [(0o644, NOBODY), (0o640, 0), (0o600, 0)])
def test_appending_under_sudo_neither_shuts_the_caller_out_nor_lets_them_in(permissions, owner):
    Path("log").write_text("earlier\n")
    os.chmod("log", permissions)
    sonde("stat", "--append", "-o", "log", "-e", "task-clock", "true", env=UNDER_SUDO)
    assert (mode("log"), os.stat("log").st_uid) == (0o600, owner)


NAMES = {
    "./server --token=$ $": "./server",
    "'./my server' 'it'\\''s $'": "'./my server'",
    "python3 -u -X dev -Wignore app.py $": "python3 app.py",
    "/opt/bin/python3.13t -X $ 'my app.py' $": "/opt/bin/python3.13t 'my app.py'",
    "python -um http.server $": "python -m http.server",
    "python -mpip $": "python -m pip",
    "python -c $ $.py": "python",
    "python -uc$ $": "python",
    "python - $": "python",
    "python --new-option $ app.py": "python",
    "python -X": "python",
    "python3-config $": "python3-config",
    "java -Dpassword=$ -Xmx1g -cp $:b com.shop.Main $": "java com.shop.Main",
    "java --add-opens $ -jar '-Dkey=a $' app.jar $": "java -jar app.jar",
    "java -p $ -m shop/shop.Main $": "java -m shop/shop.Main",
    "java --module=shop/shop.Main $": "java",
    "java @options $": "java",
    "node --max-old-space-size=99 -r $ app.js $": "node app.js",
    "node --eval=$ $": "node",
    "node -p $": "node",
    "perl -w -I $ -M$ job.pl $": "perl job.pl",
    "perl -lne $ $": "perl",
    "perl '-i.bak -e1' $": "perl",
    "ruby -We $": "ruby",
    "php -- $": "php",
    "bash -eo pipefail build.sh $": "bash build.sh",
    "sh -ec $ $": "sh",
    "bash -s $": "bash",
    "bash +o $": "bash",
    "env -u $ TOKEN=$ ./server $": "./server",
    "env -S $ $": "env",
    "nice ./a=b $": "nice",
    "sudo -u $ A=$ timeout -s INT 5 taskset -c 0,1 nice -n 5 python3 a.py $": "python3 a.py",
    "sudo /opt/a=b $": "sudo",
    "chrt -o ./server $": "chrt",
    "perf record -ag -F 99 -o $ --call-graph dwarf -- python3 a.py $": "perf record python3 a.py",
    "perf record ./server -- $": "perf record ./server",
    "perf record --new-option $ ./server": "perf record",
    "perf kvm $": "perf",
    "user add $": "user",
    "user 'a ($)'": "user",
    "cgroup --key=$": "cgroup",
    "process 12 $": "process",
}
RUNNING = [
    "process 12 (my server), 13 (nginx) and their 2 descendants",
    "thread 14 (worker), CPU 0, 1",
    "user www-data (3 processes)",
    "cgroup /system.slice/a.service",
    "the whole machine",
    "CPU 3",
]


def test_a_command_is_named_without_its_arguments():
    assert {line: name_of(line.replace("$", SECRET)) for line in NAMES} == NAMES
    assert [name_of(target) for target in RUNNING] == RUNNING


def test_no_output_has_the_arguments_but_the_header_does():
    made_up(target=f"env TOKEN={SECRET} python3 app.py --key '{SECRET} too'")
    for path in write_everything("in.data"):
        assert SECRET not in contents(path), path
    for path in "out.svg", "out.html", "speedscope", "firefox":
        assert "python3 app.py" in contents(path), path
    assert f"--key '{SECRET} too'" in sonde("report", "--header-only", "in.data").stdout


@pytest.mark.parametrize(
    "line, name",
    [
        ("python3 -X $ -B job $", "python3 job"),
        ("python3 -Bm this $", "python3 -m this"),
        ("python3 -c '\"$\"' $", "python3"),
        ("node --title=x -e '\"$\"' $", "node"),
        ("env KEY=$ timeout 60 perl -I $ job $", "perl job"),
        ("bash -o pipefail job $", "bash job"),
        ("java -Dkey=$ --dry-run --version $", "java"),
        ("cgroup $", "cgroup"),
    ],
)
def test_real_interpreters(line, name, folder):
    Path("job").write_text("# It is empty in every language.\n")
    os.symlink(shutil.which("true"), "cgroup")
    words = shlex.split(line.replace("$", SECRET))
    path = f"{os.path.dirname(sys.executable)}:{os.environ['PATH']}:{folder}"
    sonde("record", "-o", "out.html", "--", *words, env={**os.environ, "PATH": path})
    assert f"<title>{name}</title>" in contents("out.html") and SECRET not in contents("out.html")


@needs_root
def test_perfs_command_line_stays_out_even_where_its_text_has_it_on_several_lines():
    code = f"key = '{SECRET}'\nfor i in range(10**6):\n    {SECRET} = 1\n{SECRET} = 2"
    run("perf", "record", "-Ng", "-e", "cpu-clock", "-o", "perf.data", sys.executable, "-c", code)
    Path("perf.txt").write_text(run("perf", "script", "--header", "-i", "perf.data").stdout)
    assert SECRET in Path("perf.txt").read_text()
    for source in "perf.txt", "perf.data":
        for path in write_everything(source, ["pprof", "firefox"]):
            assert SECRET not in contents(path), (source, path)
    assert title(contents("out.svg")) == f"perf record {sys.executable}"


@needs_root
def test_outputs_quote_a_filter_but_hold_no_fields_of_samples():
    os.symlink(os.path.dirname(shutil.which("true")), SECRET)
    events = ["-e", "sched:sched_process_exec,sched:sched_process_exit", "--filter", "pid != 1"]
    sonde("record", *events, "sh", "-c", f"./{SECRET}/true; true")
    assert f"filename=./{SECRET}/true" in sonde("script").stdout
    note = "hits that fail the filter `pid != 1` are not recorded"
    assert sonde("report").stdout.count(note) == 1
    for path in write_everything("sonde.data"):
        assert SECRET not in contents(path), path
        assert (note in contents(path)) == (path != "speedscope"), path


def test_a_skipped_line_is_quoted_on_the_terminal_alone():
    Path("stacks").write_text(f"$ ./program --key={SECRET}\nmain;work 1\n")
    assert SECRET in sonde("fold", "stacks").stderr
    write_everything("stacks", ["pprof"])
    for path in "out.html", "pprof":
        assert "line 1 is skipped" in contents(path) and SECRET not in contents(path)


@pytest.fixture
def recorded():
    """A public recording of a program whose source has a secret on each line."""
    os.mkdir("code")
    Path("code/split.c").write_text(SPLIT.read_text().replace(";\n", f"; /* {SECRET} */\n"))
    run("gcc", "-O1", "-g", "-pthread", "code/split.c", "-o", "split")
    sonde("record", "./split", 5)
    os.chmod("sonde.data", 0o644)
    return Path("code/split.c")


def test_source_in_a_page_is_announced_and_counts_for_its_mode(recorded):
    announcement = r"the page holds source code from \d+ files?; (.*) leaves it out"
    for command in ["view"], ["flame", "-i", "sonde.data", "-o", "sonde.html"]:
        assert re.search(announcement, sonde(*command).stderr)[1] == "--no-source"
        assert SECRET in contents("sonde.html") and mode("sonde.html") == 0o644
    recorded.chmod(0o600)
    assert page_mode() == 0o600
    assert "source code" not in sonde("view", "--no-source").stderr
    assert SECRET not in contents("sonde.html") and mode("sonde.html") == 0o644
    told = sonde("record", "-o", "live.html", "./split", 5).stderr
    assert re.search(announcement, told)[1] == "`sonde flame --no-source`"


@needs_root
def test_under_sudo_a_page_holds_only_source_that_the_caller_may_read(recorded, folder):
    def has_source(*options, before=()):
        told = run(*before, SONDE, "view", *options, env=UNDER_SUDO, extra_groups=[0]).stderr
        has_it = SECRET in contents("sonde.html")
        assert ("leaves out 1 source file that the user who ran sudo" in told) != has_it
        assert may_read("sonde.html", NOBODY, NOBODY)
        return has_it

    assert has_source()
    recorded.chmod(0o640)
    assert not has_source()
    run("setfacl", "-m", f"u:{NOBODY}:r", recorded)
    assert has_source()
    recorded.parent.chmod(0o700)
    assert not has_source()
    recorded.parent.chmod(0o755)

    # Through a group that is not the caller's first.
    run("setfacl", "-b", recorded)
    os.chown(recorded, 0, TEAM)
    Path("groups").write_text(f"team:x:{TEAM}:nobody\n")
    joined = ["unshare", "-m", "sh", "-c", 'mount --bind groups /etc/group && exec "$@"', "sh"]
    assert not has_source() and has_source(before=joined)

    # Root may enter the folder of --symfs, where the caller may not.
    copy = Path(f"hidden/root{folder}/code")
    shutil.copytree("code", copy)
    (copy / "split.c").chmod(0o644)
    os.chmod("hidden", 0o700)
    assert not has_source("--symfs", "hidden/root")


@needs_root
def test_a_spike_names_no_arguments_and_is_the_sudo_users(recorded, start):
    with open("told", "w") as told:
        command = ["--after", "0.2", "timeout", "60", "./split", "9999", SECRET.upper()]
        watcher = start(SONDE, "watch", "-o", "spikes", *command, stderr=told, env=UNDER_SUDO)
    wait_until(lambda: "watching" in Path("told").read_text())
    (child,) = children_of(watcher.pid)
    try:
        while "`sonde view --no-source` leaves it out" not in Path("told").read_text():
            saved = Path("told").read_text().count("saved ")
            assert saved < 20
            watcher.send_signal(signal.SIGUSR1)
            wait_until(lambda: Path("told").read_text().count("saved ") > saved)
    finally:
        os.kill(child, signal.SIGTERM)
    watcher.wait()
    files = list(Path("spikes").glob("spike-*"))
    assert {path.suffix for path in files} == {".data", ".txt", ".html"}
    for path in files:
        assert (mode(path), path.stat().st_uid) == (0o600, NOBODY)
        assert path.suffix == ".data" or SECRET.upper() not in contents(path)
