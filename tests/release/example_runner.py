"""Runs the manual's commands in a shell, on the host or in a guest.

usage: example_runner.py EXAMPLES.json, from a folder that holds the files which the examples name
"""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

HAS_AN_END = r" sleep \d| --duration | -c | -l"
RUNS_UNTIL_STOPPED = r"sonde (top|watch|dtrace|(record|flame|stat) (.* )?(-p|-a) )"
OLD = 1_000_000  # the time of each file that was there before
TARGETS = {
    "python": ["python3", "app.py", "100000"],
    "java": ["java", "Main", "100000"],
    "native": ["./program", "10000000"],
}


@contextmanager
def started(*command, **options):
    with subprocess.Popen(command, stdin=subprocess.DEVNULL, **options) as process:
        try:
            yield process
        finally:
            process.kill()


def awaits_interrupt(process):
    status = Path(f"/proc/{process.pid}/status").read_text()
    blocked = int(re.search(r"SigBlk:\s+(\w+)", status)[1], 16)
    return re.match(r"Name:\t(sonde|dtrace)", status) and blocked >> (signal.SIGINT - 1) & 1


def has_started(target, cpu_seconds):
    """The native program mostly sleeps, so its threads tell. A runtime's CPU time does."""
    fields = Path(f"/proc/{target.pid}/stat").read_text().rpartition(") ")[2].split()
    user_ticks, system_ticks, threads = (int(fields[index]) for index in (11, 12, 17))
    if target.args[0] == TARGETS["native"][0]:
        return threads > 1
    return user_ticks + system_ticks >= cpu_seconds * os.sysconf("SC_CLK_TCK")


def await_start(target, cpu_seconds):
    deadline = time.monotonic() + 60
    while not has_started(target, cpu_seconds):
        assert target.poll() is None and time.monotonic() < deadline, f"{target.args} never started"
        time.sleep(0.02)


def start_line(stack, line, is_endless):
    said = stack.enter_context(tempfile.TemporaryFile("w+", errors="replace"))
    shell = ["bash", "-o", "pipefail", "-c", "exec " * is_endless + line]
    process = stack.enter_context(started(*shell, stdout=subprocess.DEVNULL, stderr=said))
    deadline = time.monotonic() + 60
    while is_endless and process.poll() is None and not awaits_interrupt(process):
        assert time.monotonic() < deadline, f"{line}\nit never got going"
        time.sleep(0.05)
    return process, said


def run_lines(lines, target_kind, seconds):
    """A command that serves runs beside those after it. Any other endless one gets Ctrl-C
    after `seconds`."""

    def finish(line, process, said, is_endless):
        if is_endless:
            process.send_signal(signal.SIGINT)
        process.wait(timeout=120)
        said.seek(0)
        assert process.returncode == 0, f"{line}\nstatus {process.returncode}: {said.read()}"
        for name in re.findall(r"(?: -o| >) ([a-z][\w.-]*)", line):
            assert (
                os.path.exists(name) and os.path.getmtime(name) > OLD
            ), f"{line}\nit did not write {name}"

    with ExitStack() as stack:
        if any(" 1234" in line for line in lines):
            target = stack.enter_context(started(*TARGETS[target_kind]))
            stack.callback(Path(f"/tmp/perf-{target.pid}.map").unlink, missing_ok=True)
            lines = [line.replace(" 1234", f" {target.pid}") for line in lines]
            await_start(target, seconds / 2)
        servers = []
        for line in lines:
            print(time.strftime("%M:%S"), line, flush=True)
            is_endless = bool(re.search(RUNS_UNTIL_STOPPED, line))
            is_endless = is_endless and not re.search(HAS_AN_END, line)
            running = line, *start_line(stack, line, is_endless), is_endless
            time.sleep(seconds * is_endless)
            if "--listen" in line:
                servers.append(running)
            else:
                finish(*running)
        for running in servers:
            finish(*running)


def run_example(example, files, seconds):
    """In a copy of the files, with sessions of its own."""
    with tempfile.TemporaryDirectory(prefix="sonde-test-", dir="/dev/shm") as home:
        shutil.copytree(files, f"{home}/work")
        os.chdir(f"{home}/work")
        for name in os.listdir():
            if name.endswith((".data", ".txt")):
                os.utime(name, (OLD, OLD))
        if any("-o trace " in line for line in example["lines"]):
            shutil.rmtree("trace")
        os.environ.update(HOME=home, SONDE_RUNTIME_DIR=home)
        try:
            run_lines(example["lines"], example["target"], seconds)
        finally:
            subprocess.run(["sonde", "trace", "destroy", "--all"], capture_output=True)
            os.chdir(files)


if __name__ == "__main__":
    for each in json.loads(Path(sys.argv[1]).read_text()):
        print(each["name"], flush=True)
        run_example(each, Path.cwd(), seconds=4)
