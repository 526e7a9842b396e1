"""Real servers and a real build: a flame graph adds up to the CPU time that the kernel charged.

The truth is cpu.stat of a cgroup that holds the target alone. Sonde and the load stay outside it.
"""

import json
import os
import shutil
import signal
import socket
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import pytest
from harness import AS_NOBODY, PROJECT, SONDE, Stacks, needs_root, run, sonde, wait_until

pytestmark = [needs_root, pytest.mark.alone]

FREQUENCY = 999
# For 4,000 samples of a target that fills half a CPU, the standard error is about 1%.
CPU_SECONDS = 4


def stacks_in(picture):
    """The folded stacks that a flame graph was drawn from."""
    data = json.loads(ElementTree.parse(picture).find(".//*[@id='profile']").text)
    nodes, path, own = data["nodes"], [], {}
    for look, depth, total in zip(nodes[::3], nodes[1::3], nodes[2::3]):
        path[depth:] = [data["looks"][look][0]]
        for stack, change in (path[1:], total), (path[1:-1], -total):
            own[";".join(stack)] = own.get(";".join(stack), 0) + change
    return Stacks("\n".join(f"{stack} {n}" for stack, n in own.items() if stack and n))


def assert_adds_up(stacks, charged):
    due = charged * FREQUENCY
    taken = stacks.total - stacks.count(r";\[not sampled\];")
    print(
        f"charged {charged:.2f} s; the graph has {100 * stacks.total / due:.1f}% of it, "
        f"samples {100 * taken / due:.1f}%; {stacks.whole:.1f}% whole stacks"
    )
    assert stacks.total == pytest.approx(due, rel=0.05)
    assert taken >= 0.95 * due
    assert stacks.whole >= 99


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def succeeds(*command):
    return run(*command, status=None).returncode == 0


@pytest.fixture
def flame_of_server(start, cgroup):
    """Starts a server, and draws its master process while `load` runs again and again."""

    def draw(server, load, is_ready):
        master = start(*cgroup.prefix, *server)
        wait_until(lambda: master.poll() is not None or is_ready())
        assert master.poll() is None
        command = [SONDE, "flame", "-o", "flame.svg", "-p", master.pid]
        flame = start(*command, stderr=subprocess.PIPE, text=True)
        assert any("descendants; Ctrl-C ends it" in line for line in flame.stderr)
        before = cgroup.cpu_seconds()
        while cgroup.cpu_seconds() - before < CPU_SECONDS:
            run(*load)
        charged = cgroup.cpu_seconds() - before
        flame.send_signal(signal.SIGINT)
        print(flame.communicate()[1])
        assert flame.returncode == 0
        # Killed, PostgreSQL would leave its shared memory behind.
        master.terminate()
        master.wait()
        stacks = stacks_in("flame.svg")
        assert_adds_up(stacks, charged)
        return stacks

    return draw


def has_children(cgroup, count):
    return len((cgroup.folder / "cgroup.procs").read_text().split()) > count


NGINX = """
daemon off;
worker_processes 2;
pid nginx.pid;
events {}
http {
    access_log off;
    client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .;
    uwsgi_temp_path .; scgi_temp_path .;
    gzip on;
    gzip_http_version 1.0;
    gzip_types text/plain;
    server { listen 127.0.0.1:PORT; root .; }
}
"""


def test_nginx(flame_of_server, folder, cgroup):
    port = free_port()
    folder.chmod(0o755)
    Path("nginx.conf").write_text(NGINX.replace("PORT", str(port)))
    # The kernel charges a woken task some microseconds before it runs, which no clock can sample.
    # That is 15% of a worker that only sends small files, and 1% of one that compresses this.
    Path("page").write_text(" ".join(str(number**3) for number in range(2000)))
    get = ["ab", "-H", "Accept-Encoding: gzip"]
    url = f"http://127.0.0.1:{port}/page"
    stacks = flame_of_server(
        ["/usr/sbin/nginx", "-p", folder, "-c", "nginx.conf", "-e", "stderr"],
        [*get, "-c", 8, "-n", 500, url],
        lambda: has_children(cgroup, 2) and succeeds(*get, url),
    )
    worker = r"^nginx;_start;.*;main;ngx_master_process_cycle;.*ngx_spawn_process;.*"
    assert stacks.share(worker + "ngx_process_events_and_timers;") > 95, stacks
    assert stacks.share(worker + "ngx_http_core_content_phase;.*;deflate;") > 10, stacks


@pytest.mark.parametrize("reconnects", [False, True], ids=["lasting", "brief"])
def test_postgresql(flame_of_server, folder, reconnects):
    programs = max(Path("/usr/lib/postgresql").glob("*/bin"), key=lambda p: float(p.parent.name))
    port = free_port()
    folder.chmod(0o777)
    run(*AS_NOBODY, programs / "initdb", "--no-sync", "-A", "trust", "-U", "sonde", "data")
    Path("query").write_text("select sum(n) from generate_series(1, 10000) n;")
    address = ["-h", "127.0.0.1", "-p", port]
    clients = ["-C", "-t", 50] if reconnects else ["-t", 200]
    stacks = flame_of_server(
        [*AS_NOBODY, programs / "postgres", "-D", "data", "-k", "", *address],
        [programs / "pgbench", *address, *"-U sonde -n -f query -c 2 postgres".split(), *clients],
        lambda: succeeds(programs / "pg_isready", *address, "-U", "sonde", "-d", "postgres"),
    )
    backend = r"^postgres;_start;.*;main;PostmasterMain;.*PostgresMain;.*"
    assert stacks.share(backend + ("InitPostgres;" if reconnects else "PortalRun;")) > 15, stacks


# A worker runs on for some microseconds after the kernel has begun to charge the client that it
# woke. With a page a fifth as long, it has 4% more samples than are due.
APPLICATION = """
import json

def render_page():
    return json.dumps([{"row": row, "text": str(row) * 3} for row in range(5000)]).encode()

def application(environment, start_response):
    start_response("200 OK", [("Content-Type", "application/json")])
    return [render_page()]
"""


def test_gunicorn(flame_of_server, cgroup):
    address = f"127.0.0.1:{free_port()}"
    Path("shop.py").write_text(APPLICATION)
    stacks = flame_of_server(
        ["/usr/bin/gunicorn", "--preload", "-w", 2, "-b", address, "shop"],
        ["ab", "-c", 4, "-n", 400, f"http://{address}/"],
        lambda: has_children(cgroup, 2) and succeeds("ab", f"http://{address}/"),
    )
    worker = r"^gunicorn;.*;Arbiter.spawn_worker \(gunicorn/arbiter.py\);.*"
    assert stacks.share(worker + r"SyncWorker.run \(gunicorn/workers/sync.py\);") > 95, stacks
    assert stacks.share(worker + r"application \(shop.py\);render_page \(shop.py\);") > 15, stacks


MAKEFILE = """
all: $(patsubst %.c,%.o,$(wildcard src/base/*.c src/model/*.c))
%.o: %.c
\tgcc -O2 -g -D_GNU_SOURCE -Isrc -c $< -o $@
"""


def test_a_build(cgroup):
    shutil.copytree(PROJECT / "src", "src")
    Path("Makefile").write_text(MAKEFILE)
    alone = {key: value for key, value in os.environ.items() if not key.startswith("MAKE")}
    print(sonde("flame", "-o", "flame.svg", "--", *cgroup.prefix, "make", "-j2", env=alone).stderr)
    stacks = stacks_in("flame.svg")
    assert_adds_up(stacks, cgroup.cpu_seconds())
    assert stacks.share(r"^cc1;_start;.*;main;toplev::main.*;c_parse_file") > 5, stacks
    assert stacks.share(r"^cc1;_start;.*;main;toplev::main.*;execute_one_pass") > 20, stacks
    assert stacks.count("^as;") and stacks.count("^gcc;") and stacks.count("^make;")
