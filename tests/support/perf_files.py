"""Writes perf.data by the kernel's perf_event.h, for what the machine at hand cannot record."""

import struct

IP, TID, TIME, ADDR, READ, CALLCHAIN, ID, CPU, PERIOD, STREAM_ID = (1 << bit for bit in range(10))
RAW, BRANCH_STACK, REGS_USER, STACK_USER = (1 << bit for bit in range(10, 14))
IDENTIFIER = 1 << 16
BRANCH_ANY, BRANCH_CALL_STACK, BRANCH_HW_INDEX, BRANCH_COUNTERS = (1 << n for n in (3, 11, 17, 19))
FORMAT_ID, FORMAT_GROUP = 4, 8
INHERIT, SAMPLE_ID_ALL, DEFER_CALLCHAIN, DEFER_OUTPUT = 1, 18, 38, 39
KERNEL, USER, USER_DEFERRED = (2**64 - number for number in (128, 512, 640))
IN_KERNEL, IN_USER, IN_GUEST_USER, COMM_EXEC = 1, 2, 5, 1 << 13
# In every sample, and at the end of every other record.
COMMON = IDENTIFIER | IP | TID | TIME
PID = 7
START = 0x400000


class PerfFile:
    """In pipe mode. Each record is a microsecond after the last. Event ids count from 1."""

    def __init__(self, order="<", pid=PID):
        self.order, self.pid, self.time, self.events = order, pid, 0, 0
        self.data = self.words(0x32454C4946524550, 16)

    def pack(self, layout, *values):
        return struct.pack(self.order + layout, *values)

    def words(self, *values):
        return self.pack(f"{len(values)}Q", *values)

    def counted(self, *values):
        return self.words(len(values), *values)

    def record(self, kind, body, misc=0):
        body += bytes(-len(body) % 8)
        self.data += self.pack("IHH", kind, misc, 8 + len(body)) + body

    def side_record(self, kind, body, misc=IN_USER, tid=None):
        self.time += 1000
        ending = self.pack("IIQQ", self.pid, tid or self.pid, self.time, 1)
        self.record(kind, body + bytes(-len(body) % 8) + ending, misc)

    def event(self, parts, flags=(), config=0, read_format=0, branches=0, registers=0):
        """A software event. `flags` are the numbers of bit-fields."""
        self.events += 1
        bits = bytearray(8)
        for flag in SAMPLE_ID_ALL, *flags:
            bits[flag // 8] |= 1 << flag % 8 if self.order == "<" else 0x80 >> flag % 8
        head = self.pack("IIQQQQ", 1, 128, config, 1, COMMON | parts, read_format) + bits
        tail = self.pack("24xQQI36x", branches, registers, 512 if parts & STACK_USER else 0)
        self.record(64, head + tail + self.words(self.events))

    def name_event(self, event, name):
        self.record(78, self.words(2, event) + name + b"\0")

    def group(self, leader, members):
        self.record(80, self.words(17) + self.pack("II8sII", 1, 8, b"group", leader, members))

    def name(self, name, tid=None, misc=0):
        body = self.pack("II", self.pid, tid or self.pid) + name + b"\0"
        self.side_record(3, body, misc, tid)

    def map(self, path, start=START, size=0x1000, offset=0, misc=IN_USER):
        body = self.pack("IIQQQ", self.pid, self.pid, start, size, offset) + path + b"\0"
        self.side_record(1, body, misc)

    def sample(self, ip, rest=b"", tid=None, event=1, misc=IN_USER):
        self.time += 1000
        head = self.pack("QQIIQ", event, ip, self.pid, tid or self.pid, self.time)
        self.record(9, head + rest, misc)

    def deferred_chain(self, cookie, *addresses, tid=None):
        self.side_record(22, self.words(cookie) + self.counted(*addresses), tid=tid)

    def branches(self, *sources, has_index=False, has_counters=False):
        entries = b"".join(self.words(source, source + 0x40, 0) for source in sources)
        counters = self.words(*[0x0302] * len(sources)) if has_counters else b""
        return self.words(len(sources)) + self.words(5) * has_index + entries + counters


def started(parts, order="<", **attributes):
    """With one event, and a process named app whose code is a file that is not there."""
    made = PerfFile(order)
    made.event(parts, **attributes)
    made.name(b"app")
    made.map(b"/no/app")
    return made
