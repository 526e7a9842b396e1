"""`sonde trace`'s sessions: rules, joining, snapshots, failures and other users."""

import os
import random
import re
import signal
from pathlib import Path

import pytest
from harness import AS_NOBODY, NOBODY, SONDE, failure, needs_root, run, wait_until
from traces import Asked, as_babeltrace_counts, drainer, events, record, steps, trace

pytestmark = pytest.mark.usefixtures("runtime_folder")


def begin(*channel, create=()):
    trace("create", "one", "-o", "out", *create)
    trace("enable-channel", "-u", "chosen", *channel)
    trace("enable-event", "-u", "app:*")
    trace("start")


def test_the_whole_workflow(emitter, start, runtime_folder):
    program = Asked(start, emitter, "asked", 2)
    listed = trace("list", "--userspace", "--fields").stdout
    assert f"PID: {program.process.pid} - Name: {emitter}\n" in listed
    assert "app:step (loglevel: TRACE_INFO (6)) (type: tracepoint)\n        field: who" in listed
    created = trace("create").stdout
    assert re.search(rf"output to {os.getcwd()}/sonde-traces/auto-\d{{8}}-\d{{6}}\n", created)
    trace("enable-event", "--userspace", "app:*")
    trace("add-context", "-u", "-t", "vpid", "-t", "procname")
    for command in "start", "stop", "start", "disable-event -u app:*", "enable-event -u -a":
        program.fire()
        trace(*command.split())
    program.fire()
    assert "[active]" in trace("status").stdout
    assert "app:step" in trace("view").stdout
    run(emitter, "plain", 1)
    trace("destroy")
    program.fire()
    assert steps("sonde-traces") == [(1, 0), (1, 1), (3, 0), (3, 1), (5, 0), (5, 1), (0, 0)]
    found = events("sonde-traces")
    assert found[0]["host"] == os.uname().nodename
    assert found[0]["context"].items() >= dict(vpid=program.process.pid, procname="emitter").items()
    assert any(event["fields"].get("path") == str(emitter) for event in found)
    assert trace("view").stdout.count("\n") == len(found)
    assert not list(runtime_folder.glob("*/pools/*"))
    wait_until(lambda: not drainer(runtime_folder))


@pytest.mark.parametrize(
    "rule, expected",
    [
        (["app:*"], "begin queue end data"),
        (["*", "-x", "lttng*,*end", "-x", "app:queue"], "begin data"),
        (["a*:*e*t_b*,app:data"], "begin data"),
        (["app:*", "--loglevel", "TRACE_INFO"], "data"),
        (["app:*", "--loglevel-only", "debug"], "begin queue end"),
        (["app:*", "--filter", "items[1] == -2 && real < 0.6 && _bytes_length == 3"], "data"),
        (["app:*", "--filter", '$ctx.procname == "emi*" && value'], "queue"),
    ],
)
def test_a_rule(emitter, rule, expected):
    record("-e", *rule, "sh", "-c", f"{emitter} spans 1; {emitter} data 3")
    assert [re.split("[:_]", event["name"])[-1] for event in events()] == expected.split()


def random_filter(generator, depth):
    """As a filter, and as Python."""
    if not depth:
        return (generator.choice(["n", "n", str(generator.randrange(40))]),) * 2
    (left, own_left), (right, own_right) = (random_filter(generator, depth - 1) for _ in "lr")
    sign = generator.choice(["&", "|", "^", "<", ">=", "==", "!=", "&&", "||"])
    own = {"&&": "and", "||": "or"}.get(sign, sign)
    own = f"({own_left} {own} {own_right})"
    return f"({left} {sign} {right})", f"int(bool{own})" if sign in ("&&", "||") else f"int{own}"


def test_random_filters_in_the_program_and_in_the_viewer(emitter):
    generator = random.Random(8)
    record("-e", "app:*", emitter, "plain", 50)
    for number in range(12):
        text, own = random_filter(generator, 3)
        expected = [n for n in range(50) if eval(own)]
        trace("record", "-o", number, "-e", "app:*", "-f", text, emitter, "plain", 50)
        assert [n for _, n in steps(number)] == expected, text
        assert [event["fields"]["n"] for event in events("out", "-f", text)] == expected, text


def test_sessions_do_not_mix_and_record_keeps_to_its_command(emitter):
    begin()
    trace("enable-event", "-u", "app:step", "-f", "n == 0")
    inner = f"{emitter} plain 2; env -u SONDE_TRACE_TAG {emitter} plain 1"
    trace("record", "-o", "own", "-e", "app:*", "-f", 'text == "b*"', "sh", "-c", inner)
    trace("destroy", "one")
    assert steps() == [(0, 0), (0, 1), (0, 0)] and steps("own") == [(0, 1)]


def test_a_snapshot_has_the_latest_events_and_counts_the_rest(emitter):
    begin("--subbuf-size=16k", "--num-subbuf=2", create=["--snapshot"])
    run(emitter, "plain", 50000)
    trace("snapshot", "record")
    kept, lost = as_babeltrace_counts()
    assert kept + lost == 50000 and 100 < kept < 50000
    assert steps()[-100:] == [(0, n) for n in range(49900, 50000)]
    first = events()[0]
    assert first["name"] == "sonde:discarded_events"
    assert first["fields"]["end"] <= events("out", "-e", "app:*")[-100]["time"]
    assert first["fields"]["begin"] < events("out", "-e", "app:*")[0]["time"]
    trace("snapshot", "record", "--max-size=8k", "-n", "small", "elsewhere")
    assert 0 < as_babeltrace_counts("elsewhere")[0] < kept
    trace("snapshot", "record", "again")
    assert steps("again") == steps()


def test_snapshots_take_no_room_from_the_buffered_events(emitter):
    begin("--subbuf-size=16k", "--num-subbuf=2", create=["--snapshot"])
    run(emitter, "plain", 50000)
    trace("snapshot", "record", "first")
    # A packet's header for each of them would come to more than a page.
    for number in range(60):
        trace("snapshot", "record", f"between-{number}")
    trace("snapshot", "record", "last")
    assert as_babeltrace_counts("last") == as_babeltrace_counts("first")
    run(emitter, "plain", 10)
    trace("snapshot", "record", "later")
    assert sum(as_babeltrace_counts("later")) == 50010
    assert steps("later")[-12:] == [(0, n) for n in (49998, 49999, *range(10))]


def test_the_folder_of_pools_is_made_again(emitter, runtime_folder):
    begin()
    next(runtime_folder.glob("*/pools")).rmdir()
    run(emitter, "plain", 3)
    trace("stop")
    assert len(steps()) == 3


def test_losses_before_a_file_s_first_write_are_counted_in_it(emitter, runtime_folder):
    begin()
    writer, on_one_cpu = drainer(runtime_folder), ["taskset", "-c", min(os.sched_getaffinity(0))]
    run("prlimit", "--pid", writer, "--fsize=0:unlimited")
    run(*on_one_cpu, emitter, "plain", 100)
    assert "File too large" in trace("status").stderr
    os.kill(writer, signal.SIGSTOP)
    wait_until(lambda: "(stopped)" in Path(f"/proc/{writer}/status").read_text())
    run("prlimit", "--pid", writer, "--fsize=unlimited")
    run(*on_one_cpu, emitter, "plain", 5)
    trace("stop")
    assert as_babeltrace_counts() == (5, 100)


def test_a_stopped_drainer_stalls_nobody(emitter, runtime_folder):
    begin("--subbuf-size=4k", "--num-subbuf=2")
    os.kill(drainer(runtime_folder), signal.SIGSTOP)
    run(emitter, "plain", 100000)
    told = trace("stop").stderr
    kept, lost = as_babeltrace_counts()
    assert kept + lost == 100000 and f"{lost} events were discarded" in told
    assert f"Discarded events: {lost}\n" in trace("status").stdout


def test_killed_drainers_leave_a_trace_and_the_next_goes_on_exactly(emitter, start, runtime_folder):
    begin()
    program = Asked(start, emitter, "asked", 100000)

    def size():
        return sum(file.stat().st_size for file in Path("out").rglob("chosen_*"))

    for _ in range(3):
        earlier, victim = size(), drainer(runtime_folder)
        program.begin()
        wait_until(lambda: size() > earlier)
        os.kill(victim, signal.SIGKILL)
        program.finish()
        wait_until(lambda: not drainer(runtime_folder))
        assert not trace("view", "-e", "none", "./out").stderr
        assert "had died" in trace("status").stderr
    trace("destroy")
    assert steps() == [(batch, n) for batch in range(3) for n in range(100000)]


def test_a_killed_recorder_s_session_ends_itself(emitter, start, runtime_folder):
    program = Asked(start, SONDE, "trace", "record", "-o", "out", emitter, "asked", 5)
    program.fire()
    program.process.kill()
    program.process.wait()
    wait_until(lambda: not list(runtime_folder.glob("*/sessions/*")))
    program.process.stdin.close()
    assert len(steps()) == 5


def test_a_scribbled_or_shrunken_pool_does_not_spoil_the_trace(emitter, start, runtime_folder):
    begin()
    program = Asked(start, emitter, "asked", 1000)
    os.kill(drainer(runtime_folder), signal.SIGSTOP)
    program.fire()
    (pool,) = runtime_folder.glob("*/pools/*")
    opened = os.open(pool, os.O_WRONLY)
    generator = random.Random(8)
    with pool.open("r+b") as file:
        data = file.read(20 << 20).index(b"abcdefgh")
        for _ in range(20):
            file.seek(data + generator.randrange(40000))
            file.write(generator.randbytes(3))
    trace("status")
    program.process.kill()
    program.process.wait()
    os.ftruncate(opened, 0)
    os.close(opened)
    assert "had died" not in trace("destroy").stderr
    assert run("babeltrace2", "out", text=False).stdout


@needs_root
def test_users_are_kept_apart_and_root_sees_all(emitter, prefix, start, runtime_folder):
    as_nobody = [*AS_NOBODY, prefix / "bin" / "sonde", "trace"]
    os.chmod(".", 0o777)
    theirs, roots = Asked(start, *AS_NOBODY, emitter, "asked", 1), Asked(start, emitter, "asked", 2)
    begin()
    run(*as_nobody, "create", "theirs", "-o", "their-trace")
    run(*as_nobody, "enable-event", "-u", "app:*")
    run(*as_nobody, "start")
    assert "no session named one" in run(*as_nobody, "stop", "one", status=1).stderr
    assert "only root" in run(*as_nobody, "--user", "root", "list", status=1).stderr
    assert str(roots.process.pid) not in run(*as_nobody, "list", "-u").stdout
    assert f"PID: {theirs.process.pid} " in trace("list", "-u").stdout
    theirs.fire()
    roots.fire()
    trace("--user", NOBODY, "destroy", "theirs")
    trace("destroy")
    assert steps("their-trace") == [(0, 0)] and steps() == [(0, 0), (0, 0), (0, 1)]
    assert "Permission denied" in run(*as_nobody, "view", "./out", status=1).stderr


@needs_root
def test_a_command_s_kernel_events_are_on_the_same_clock(emitter):
    options = ["-e", "app:*", "-k", "sched_process_ex*", "--syscall", "write", "-t", "procname"]
    record(*options, emitter, "plain", 1)
    as_babeltrace_counts()
    found = [event for event in events() if event["fields"].get("fd", 1) == 1]
    assert [event["name"] for event in found if event["fields"].get("ret", 2) == 2] == [
        *("sched_process_exec", "app:step", "syscall_entry_write", "syscall_exit_write"),
        "sched_process_exit",
    ]
    assert found[0]["fields"]["filename"] == str(emitter)
    assert found[-1]["fields"]["prio"] == 20 + os.nice(0) and found[-1]["fields"]["tid"]
    assert found[-1]["context"]["procname"] == "emitter"


@pytest.mark.parametrize(
    "command, status, told",
    [
        ("enable-event app:*", 2, "give --userspace"),
        ("enable-event -u", 2, "a name is missing"),
        ("enable-event -u a --loglevel LOUD", 2, "give one of EMERG"),
        ("enable-event -u a -f n==", 2, "wrong at column 4; expected a field"),
        ("enable-event -u a -f $ctx.net_ns", 2, "cannot test $ctx.net_ns"),
        ("enable-event -u a -f $ctx.vpdi", 2, "unknown context 'vpdi'"),
        ("enable-event -u a -s other", 1, "no session named other"),
        ("disable-event -u app:step", 1, "no rule is for"),
        ("enable-channel -u chosen --overwrite", 1, "cannot change"),
        ("add-context -u -t vpid", 1, "fixed once a session has started"),
        ("snapshot record", 1, "create --snapshot"),
        ("create one", 1, "there already"),
        ("create two -o out", 1, "writes to"),
        ("create ../two", 2, "no slash"),
        ("record -o out true", 1, "holds a trace already"),
        ("record -o /proc/none true", 1, "cannot make the folder"),
        ("view -f n+1 out", 2, "no arithmetic"),
        ("view /proc/sys/vm", 1, "no CTF trace"),
    ],
)
def test_a_mistake_is_named_and_changes_nothing(command, status, told):
    begin()
    before = trace("status").stdout
    assert told in failure("trace", *command.split(), status=status)
    assert trace("status").stdout == before
