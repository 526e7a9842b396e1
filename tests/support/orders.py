"""Drives tests/programs/orders.c, which does a known amount of work for each byte on stdin."""

from subprocess import PIPE


class Orders:
    def __init__(self, build, start, first="."):
        self.process = start(build("orders.c", "-g"), stdin=PIPE, stdout=PIPE, bufsize=0)
        self.pid = self.process.pid
        self.give(first)

    def give(self, orders):
        """Returns once they are done."""
        for order in orders.encode():
            self.process.stdin.write(bytes([order]))
            assert self.process.stdout.read(1) == bytes([order])
