"""The fixtures of `sonde watch`'s tests."""

import http.client
import re
import signal
import socket
import subprocess
from pathlib import Path

import pytest
from harness import SONDE, wait_until
from pyroscope import Pyroscope


class Watch:
    """A spiker, and a watch of it."""

    def __init__(self, start, program, *options, polls=False, others=(), **settings):
        pipes = dict(stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
        self.target = start(program, *["polling"] * polls, **pipes)
        with open("told", "w") as told:
            pids = ",".join(str(process.pid) for process in (self.target, *others))
            command = [SONDE, "watch", "-p", pids, "-o", "spikes", *options]
            self.process = start(*command, stderr=told, **settings)
        self.await_told("watching")

    @property
    def told(self):
        return Path("told").read_text()

    def await_told(self, words, count=1):
        wait_until(lambda: self.told.count(words) >= count or self.process.poll() is not None)
        assert self.told.count(words) >= count, self.told

    def order(self, line):
        """Waits until it is done, and gives the time at which it began."""
        print(line, file=self.target.stdin, flush=True)
        began = int(self.target.stdout.readline()) / 1000
        assert self.target.stdout.readline() == "done\n"
        return began

    def save(self):
        count = self.told.count("saved ")
        self.process.send_signal(signal.SIGUSR1)
        self.await_told("saved ", count + 1)
        return re.findall(r"saved (\S+)\.data", self.told)[-1]

    def stop(self):
        self.process.terminate()
        assert self.process.wait() == 0 and self.target.poll() is None
        return self.told

    def request(self, path, method="GET", **headers):
        if unix := re.search(r"listening on (\./\S+)", self.told):
            connection = http.client.HTTPConnection("sonde")
            connection.sock = socket.socket(socket.AF_UNIX)
            connection.sock.connect(unix[1])
        else:
            connection = http.client.HTTPConnection(self.address)
        connection.request(method, path, headers=headers)
        return connection

    @property
    def address(self):
        return re.search(r"listening on http://(\S+)", self.told)[1]

    def status(self, path, **options):
        return self.request(path, **options).getresponse().status

    def scrape(self, query):
        return self.request(f"/debug/pprof/profile?{query}")

    def metrics(self):
        text = self.request("/metrics").getresponse().read().decode()
        values = dict(line.rsplit(" ", 1) for line in text.splitlines() if line[0] != "#")
        assert all(f"# TYPE {name.partition('{')[0]} " in text for name in values)
        return {name: float(value) for name, value in values.items()}


@pytest.fixture
def watch(start, build):
    program = build("spiker.c", "-g")
    return lambda *options, **settings: Watch(start, program, *options, **settings)


@pytest.fixture
def pyroscope():
    started = []
    yield lambda **settings: started.append(Pyroscope(**settings)) or started[-1]
    for server in started:
        server.shutdown()
        server.server_close()
