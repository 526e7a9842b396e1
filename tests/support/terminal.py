"""Drives a program under tmux."""

import re
import shlex
import time
from pathlib import Path

from harness import SONDE, run


class Terminal:
    """80 by 24. After the command it notes the status, and whether the modes are as they were."""

    sockets = set()

    def __init__(self, *arguments, feed="", program=(SONDE,)):
        self.sockets.add(Path("socket").absolute())
        command = shlex.join(str(word) for word in (*program, *arguments))
        Path("start").write_text(f"echo $$ >pid; exec {command}")
        script = f"ulimit -c 0; echo before; a=$(stty -g); {feed} sh start; s=$?;"
        script += ' [ "$a" = "$(stty -g)" ] && echo "restored, status $s"; exec sleep 300'
        self.tmux("new-session", "-d", "-x", 80, "-y", 24, "sh", "-c", script)

    @classmethod
    def close_all(cls):
        """Kills the programs first: a hangup during LeakSanitizer's check makes it spin."""
        while cls.sockets:
            tmux = "tmux", "-S", cls.sockets.pop()
            panes = run(*tmux, "list-panes", "-aF", "#{pane_pid}", status=None).stdout
            for session in panes.split():
                run("pkill", "-KILL", "--session", session, status=None)
            run(*tmux, "kill-server", status=None)

    @staticmethod
    def tmux(*arguments, status=0):
        return run(
            "tmux", "-u", "-f", "/dev/null", "-S", "socket", *arguments, status=status
        ).stdout

    def shows(self, pattern, but_not=None):
        deadline = time.monotonic() + 30
        while True:
            screen = self.tmux("capture-pane", "-p")
            found = re.search(pattern, screen, re.M)
            if found and not (but_not and re.search(but_not, screen, re.M)):
                return found
            assert time.monotonic() < deadline, screen
            time.sleep(0.03)

    def press(self, *keys):
        self.tmux("send-keys", *keys)
        return self

    def find(self, text):
        return self.press("/", text, "Enter")
