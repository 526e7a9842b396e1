"""`sonde dtrace` as a command, on processes that the tests start."""

import json
import os
import re
import signal
import subprocess
import time
from pathlib import Path

import pytest
from d_scripts import dtrace, printed
from harness import (
    EXAMPLES,
    PROJECT,
    SONDE,
    as_ordinary_user,
    assert_is_split,
    fold,
    needs_root,
    run,
    wait_until,
)

pytestmark = needs_root

MARK = "syscall::lseek:entry /pid == $target && arg0 == 777/"


@pytest.fixture
def caller(build):
    return build("caller.c")


@pytest.fixture
def start_tracing(start):
    def start_one(*arguments, **options):
        options.setdefault("stdout", subprocess.PIPE)
        tracer = start(SONDE, "dtrace", *arguments, stderr=subprocess.PIPE, text=True, **options)
        assert "matched" in tracer.stderr.readline()
        return tracer

    return start_one


def test_the_matched_line_the_columns_and_the_status():
    done = dtrace("-n", "BEGIN, END { exit(7); }", status=7)
    assert done.stderr == "dtrace: description 'BEGIN, END ' matched 2 probes\n"
    assert done.stdout.startswith("CPU     ID                    FUNCTION:NAME\n")
    assert "no probes specified" in dtrace(status=2).stderr
    assert "no option 'x'" in dtrace("-xx", "-n", "BEGIN", status=1).stderr


def test_listing_by_each_field():
    def listed(*arguments):
        return [line.split()[1:] for line in dtrace("-l", *arguments).stdout.splitlines()[1:]]

    mmap = [["syscall", "vmlinux", "mmap", name] for name in ("entry", "return")]
    assert listed("-f", "mmap") == listed("-n", "sys*::mm[a]?:") == mmap
    assert listed("-n", "syscall::$1:$2", "mmap", "entry") == mmap[:1]
    assert listed("-P", "dtrace") == [["dtrace", name] for name in ("BEGIN", "END", "ERROR")]
    assert len(listed()) > len(listed("-m", "vmlinux")) > 700
    assert listed("-Z", "-n", "nothing") == []


def test_macro_arguments():
    program = 'BEGIN { printf("%d %s %s %s %d", $1 + 1, $$1, $$2, $3, $4); exit(0); }'
    assert printed(program, "--", "-5", "a b", "execname", "0x10") == "-4 -5 a b dtrace 16"
    assert printed('BEGIN { printf("%d[%s]", $1, $$2); exit(0); }', "-xdefaultargs") == "0[]"
    assert printed("BEGIN { trace(execname == $1); exit(0); }", '"dtrace"') == "1"
    assert "write $$1" in dtrace("-n", "BEGIN { trace($1); }", "bash", status=1).stderr
    assert "extraneous argument 'x'" in dtrace("-n", "BEGIN", "x", status=1).stderr


def test_the_preprocessor():
    Path("headers").mkdir()
    Path("headers/pair.h").write_text("struct pair { int a; long b; };\n")
    Path("uses.d").write_text(
        '#!/usr/sbin/dtrace -Cs\n#include <sys/stat.h>\n#include <stdlib.h>\n#include "pair.h"\n'
        'BEGIN { printf("%d %d %d", sizeof(struct stat), sizeof(struct pair), VALUE); exit(0); }\n'
    )
    assert dtrace("-qC", "-Iheaders", "-DVALUE=S_IRUSR", "-s", "uses.d").stdout == "144 16 256\n"
    assert "uses.d:5:" in dtrace("-C", "-Iheaders", "-s", "uses.d", status=1).stderr


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_script_as_windows_saves_it(encoding):
    text = '#pragma D option quiet\r\nBEGIN\r\n{\r\n\ttrace("é");\r\n\texit(0);\r\n}'
    Path("saved.d").write_bytes(text.encode(encoding))
    assert dtrace("-s", "saved.d").stdout == "é\n"


def test_installed_links_run_scripts(folder):
    build = f"BUILD={Path(SONDE).parent}"
    run("make", "-C", PROJECT, "-o", "all", "install-compat", build, f"DESTDIR={folder}")
    assert (folder / "usr/sbin/dtrace").readlink() == Path("/usr/local/bin/sonde")
    for options in ("-qs", "-q -x strsize=9 -s"):
        Path("old.d").write_text(
            f"#!{folder}/usr/local/bin/sonde-dtrace {options}\nBEGIN {{ trace($$1); exit(0); }}\n"
        )
        Path("old.d").chmod(0o755)
        assert run("./old.d", "given").stdout == "given\n"
    (folder / "usr/sbin/dtrace").unlink()
    (folder / "usr/sbin/dtrace").write_text("another's")
    run("make", "-C", PROJECT, "-o", "all", "install-compat", build, f"DESTDIR={folder}")
    assert (folder / "usr/sbin/dtrace").read_text() == "another's"


def test_output_is_appended_and_code_is_shown():
    for _ in range(2):
        done = dtrace("-qS", "-o", "log", "-n", "BEGIN { trace(12345); exit(0); }")
    assert Path("log").read_text() == "12345\n" * 2
    assert "r0 = 12345\n" in done.stderr and not done.stdout


def test_an_ordinary_user_can_compile_and_is_told_what_tracing_takes():
    as_ordinary_user("dtrace", "-e", "-n", "syscall:::entry { @[execname] = count(); }")
    told = as_ordinary_user("dtrace", "-n", "BEGIN { exit(0); }", status=1).stderr
    assert "run with sudo" in told


def test_probes_are_live_before_constructors_and_see_nothing_of_the_launch(caller):
    program = (
        'syscall::: /pid == $target/ { printf("%s %s %s\\n", execname, probefunc, probename) }'
    )
    lines = printed(program, "-c", f"{caller} marks 1").splitlines()
    assert lines[0].endswith(" entry") and not any("execve" in line for line in lines)
    assert lines.index("caller getpgid entry") < lines.index("caller lseek entry")


def test_a_command_never_runs_unless_it_is_traced():
    dtrace("-n", "syscall::nothing:entry", "-c", "touch ran", status=1)
    dtrace("-n", "BEGIN { exit(0); }", "-c", "touch ran")
    assert not Path("ran").exists()
    assert "cannot run absent" in dtrace("-n", "BEGIN", "-c", "absent", status=1).stderr


def test_a_command_ends_with_the_script(caller):
    pid = printed(MARK + " { trace(pid); stop(); exit(0); }", "-wc", f"{caller} ever 0")
    assert not Path(f"/proc/{int(pid)}").exists()


OPENING = """
syscall::openat:entry /pid == $target/ { self->path = arg1; self->flags = args[2]; }
syscall::openat:return /self->path && copyinstr(self->path) == $$1/ {
    printf("%d %d %d %s", arg0, errno, self->flags == (O_RDONLY | O_CLOEXEC),
        fds[arg0].fi_pathname);
}
"""


def test_a_failed_call_gives_minus_one_and_errno(caller):
    assert printed(OPENING, "-c", f"{caller} open absent", "absent") == "-1 2 1 <none>"


def test_long_paths(caller, folder):
    path = folder.joinpath(*["d" * 200] * 12)
    path.mkdir(parents=True)
    found = printed(OPENING, "-xstrsize=4096", "-c", f"{caller} open {path}", path)
    assert found == f"3 0 1 {path}"


def test_what_a_process_names_stays_text(caller):
    name = "\x1b[2J';touch planted;'$(touch planted)"
    program = """syscall::openat:entry /pid == $target && copyinstr(arg1) == strjoin($$1, "!")/ {
        printf("\\033[1m%s\\n", copyinstr(arg1));
        system("printf '%%s|' %s '%s' \\"%s\\"", copyinstr(arg1), copyinstr(arg1), copyinstr(arg1));
        system(": \\"$(echo %s)\\" `echo %s`", copyinstr(arg1), copyinstr(arg1));
    }"""
    done = dtrace("-wqn", program, "-c", f'{caller} open "{name}!"', name)
    assert done.stdout == f"\x1b[1m\\x1b{name[1:]}!\n" + f"{name}!|" * 3 + "\n"
    assert not Path("planted").exists()


def test_copyin_and_the_command_line(caller):
    program = """syscall::getpgid:entry /pid == $target/ {
        this->words = (uintptr_t *)copyin(curpsinfo->pr_argv, 8 * curpsinfo->pr_argc);
        printf("%s|%s|%s", copyinstr(this->words[1], 4), curpsinfo->pr_psargs, cwd);
    }"""
    assert printed(program, "-c", f"{caller} marks 0") == f"mark|./caller marks 0|{os.getcwd()}"


def test_output_is_in_time_order_and_threads_keep_their_own(caller):
    program = MARK + '{ printf("%d %d %d\\n", timestamp, self->n++, arg1); }'
    text = printed(program, "-b", "16m", "-c", f"{caller} threads 30000")
    rows = [tuple(map(int, line.split())) for line in text.splitlines()]
    assert len(rows) == 60000 and all(own == given for _, own, given in rows)
    assert rows == sorted(rows, key=lambda row: row[0])


def test_nothing_is_lost_between_cpus_or_intervals(caller):
    program = (
        MARK
        + """{ @all = count(); @part = count(); total++; }"""
        + MARK
        + """{ if (arg1 % 5000 == 0) { printa("%@d\\n", @part); trunc(@part); } }
        END { printa("%@d\\n", @part); printa("all %@d ", @all); trace(total); }"""
    )
    *parts, last = printed(program, "-c", f"{caller} threads 200000").splitlines()
    assert sum(map(int, parts)) == 400000 and last == "all 400000 400000"


def test_an_aggregation_cleared_at_every_event(caller):
    program = MARK + "{ @cleared = count(); clear(@cleared); @kept = count(); }"
    assert printed(program, "-c", f"{caller} marks 20000").split() == ["0", "20000"]


def test_shared_entries_keep_their_own_values(caller):
    program = MARK + "{ a[0] = 1; b[0] = 2; n[0]++; @[a[0], b[0]] = count(); } END { trace(n[0]); }"
    assert printed(program, "-c", f"{caller} threads 100000").split() == [
        "200000",
        "1",
        "2",
        "200000",
    ]


def test_an_interrupted_call_has_eintr(caller):
    program = """syscall::clock_nanosleep:entry /pid == $target/ { raise(SIGUSR1); }
    syscall::clock_nanosleep:return /pid == $target/ { printf("%d %d", arg0, errno == EINTR); }"""
    assert printed(program, "-wc", f"{caller} ever 0") == "-1 1"


def test_tens_of_thousands_of_keys(caller):
    program = MARK + "{ seen[arg1] = 1; @[lltostr(arg1), execname] = sum(seen[arg1]); }"
    assert len(printed(program, "-c", f"{caller} marks 50000").splitlines()) == 50000


@pytest.mark.parametrize(
    "action, setting, kind",
    [
        ('printf("%d\\n", 1)', "bufsize=4k", "drop"),
        ("@[arg1] = count()", "aggsize=4k", "aggregation drop"),
        (
            'seen[arg1] = 1; if (seen[arg1]) { printf("1\\n"); }',
            "dynvarsize=4k",
            "dynamic variable drop",
        ),
    ],
)
def test_every_drop_is_counted(caller, action, setting, kind):
    done = dtrace("-qx", setting, "-n", f"{MARK} {{ {action} }}", "-c", f"{caller} marks 20000")
    dropped = sum(map(int, re.findall(rf"^dtrace: (\d+) {kind}s?; ", done.stderr, re.M)))
    assert dropped and dropped + len(done.stdout.strip().splitlines()) == 20000


def test_vtimestamp_stands_still_off_the_cpu(caller):
    program = (
        f"{MARK} {{ if (arg1) {{ trace((vtimestamp - self->start) * 100 / arg1); }}"
        " self->start = vtimestamp; }"
    )
    program = "self uint64_t start; " + program
    # It slept ten times as long. Time that the host takes from this machine counts as on the CPU.
    assert 90 <= int(printed(program, "-c", f"{caller} clock 0")) < 500


def test_walltimestamp():
    assert int(printed("BEGIN { trace(walltimestamp); exit(0); }")) / 1e9 == pytest.approx(
        Path(run("mktemp", "-p", ".").stdout.strip()).stat().st_mtime, abs=60
    )


def test_ids_in_a_pid_namespace(caller):
    program = MARK + '{ printf("%d %d %d %d %d", $target, pid, tid, ppid, progenyof(1)); }'
    command = [SONDE, "dtrace", "-qn", program, "-c", f"{caller} marks 1"]
    assert run("unshare", "-pf", "--mount-proc", *command).stdout == "2 2 2 1 1\n"


def test_flowindent(caller):
    program = (
        "syscall::lseek: /pid == $target/ {} syscall::lseek:entry /pid == $target/ { trace(arg0) }"
    )
    lines = dtrace("-Fn", program, "-c", f"{caller} marks 1").stdout.splitlines()
    assert [line[3:].rstrip() for line in lines[:4]] == [
        " FUNCTION",
        "  => lseek",
        "    | lseek:entry" + " " * 43 + "777",
        "  <= lseek",
    ]


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM, "exit"])
def test_a_running_process_until_a_signal_or_its_end(caller, start, start_tracing, ending):
    process = start(caller, "ever", 0)
    program = MARK + "{ trace(pid); @ = count(); } END { trace(0xe0d); }"
    tracer = start_tracing("-p", process.pid, "-n", program)
    assert tracer.stdout.readline() and tracer.stdout.readline().split()[-1] == str(process.pid)
    process.kill() if ending == "exit" else tracer.send_signal(ending)
    rest = tracer.stdout.read().split()
    assert tracer.wait() == 0 and rest[-2] == str(0xE0D) and int(rest[-1]) > 0
    assert ending == "exit" or process.poll() is None


def test_an_interrupt_does_not_wait_for_a_slow_reader(caller, start_tracing):
    program = MARK + "{ trace(execname); @ = count(); }"
    tracer = start_tracing("-n", program, "-c", f"{caller} marks 1000000000")
    lines = [tracer.stdout.readline() for _ in range(20000)]
    tracer.send_signal(signal.SIGINT)
    for line in tracer.stdout:
        lines.append(line)
        time.sleep(0.0002)
    losses = re.findall(r"^dtrace: (\d+) (drop|unprinted)", tracer.stderr.read(), re.M)
    assert tracer.wait() == 0 and losses[-1][1] == "unprinted"
    assert sum("caller" in line for line in lines) + sum(int(n) for n, _ in losses) == int(
        lines[-1]
    )


def test_raise(caller, start):
    process = start(caller, "ever", 0)
    printed(MARK + "{ raise(SIGUSR1); }", "-wp", process.pid)
    assert process.wait() == -signal.SIGUSR1


def test_a_closed_pipe_ends_it_quietly(caller, start_tracing):
    tracer = start_tracing("-n", MARK + "{}", "-c", f"{caller} ever 0")
    tracer.stdout.close()
    wait_until(lambda: tracer.poll() is not None)
    assert tracer.returncode == 0 and not tracer.stderr.read()


def test_json_lines(caller):
    program = (
        MARK + '{ trace(arg1); printf("a\\n\\"%s", execname); ustack(2); @[probefunc] = sum(5); }'
    )
    program += "END { trace(*(int *)8); }"
    text = dtrace("--json", "-n", program, "-c", f"{caller} marks 1").stdout
    probe, error, row = map(json.loads, text.splitlines())
    assert (probe["type"], probe["function"], probe["name"]) == ("probe", "lseek", "entry")
    assert probe["output"][:2] == [0, {"text": 'a\n"caller', "values": ["caller"]}]
    assert probe["output"][2][1].startswith("caller`mark+0x") and probe["pid"] == probe["tid"] > 0
    assert error["type"] == "error" and "invalid address (0x8)" in error["message"]
    assert (row["name"], row["function"], row["keys"], row["value"]) == ("@", "sum", ["lseek"], 5)


def test_stacks_and_symbols_of_a_process_that_has_exited(caller):
    program = (
        MARK
        + """{
        @[execname, stack(), ustack()] = count();
        printf("%s %s %s\\n", ufunc(ucaller), umod(uregs[R_PC]), usym(uregs[R_PC]));
    }"""
    )
    text = printed(program, "-c", f"{caller} marks 3")
    assert text.splitlines()[:3] == ["caller`mark libc.so.6 libc.so.6`syscall"] * 3
    stacks = fold("-", input=text.split("\n", 3)[3])
    assert stacks.count(r"^caller;.*;main;mark_all;mark;syscall;.*do_syscall_64") == 3, stacks


PROFILE = "profile-997 /pid == $target/ { @[execname, %s()] = count(); }"


def test_a_profile_with_no_frame_pointers_makes_a_flame_graph(build):
    dtrace("-n", PROFILE % "ustack", "-o", "out", "-c", f"{build('split.c')} 100")
    assert_is_split(fold("out"))
    run(SONDE, "flame", "out", "-o", "out.svg")
    assert "gamma_" in Path("out.svg").read_text()


def test_python_frames():
    command = f"/usr/bin/python3 {EXAMPLES / 'split.py'}"
    stacks = fold("-", input=dtrace("-qn", PROFILE % "ustack", "-c", command).stdout)
    assert stacks.share(r";main \(split.py\);alpha \(split.py\);") > 35, stacks


def test_java_frames():
    run("javac", "-d", ".", EXAMPLES / "Split.java")
    stacks = fold("-", input=dtrace("-qn", PROFILE % "jstack", "-c", "java Split").stdout)
    assert stacks.share(r";Split.main;Split.alpha;") > 30, stacks
