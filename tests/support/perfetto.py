"""Reads a JSON trace as Perfetto's importer does, in src/trace_processor/importers/json."""

import math
from collections import defaultdict, namedtuple

Slice = namedtuple("Slice", "tid name start length")


def nanoseconds(microseconds):
    """A whole number is exact. Any other is a double, which is scaled and then rounded."""
    if microseconds == int(microseconds):
        return int(microseconds) * 1000
    scaled = microseconds * 1000.0
    return math.floor(scaled) + (scaled % 1 >= 0.5)


class Trace:
    """Times are those of the recording again. Slices that do not nest fail an assertion."""

    def __init__(self, exported):
        self.offset = exported["metadata"].get("ts_offset_seconds", 0) * 10**9
        self.slices, self.points, self.arrows = [], [], {}
        self.tracks = defaultdict(list)
        timed = (event for event in exported["traceEvents"] if event["ph"] != "M")
        # At one time, the longest slice comes first, and the rest stay in the file's order.
        for event in sorted(timed, key=lambda e: (nanoseconds(e["ts"]), -e.get("dur", 0))):
            self.add(event, nanoseconds(event["ts"]) + self.offset)

    def add(self, event, time):
        track = self.tracks[event["pid"], event["tid"]]
        if event["ph"] in "Ci":
            self.points.append((event["cat"], event["ph"], time))
        if event["ph"] in "Xi":
            new = Slice(event["tid"], event["name"], time, nanoseconds(event.get("dur", 0)))
            while track and track[-1].start + track[-1].length <= time:
                track.pop()
            assert not track or time + new.length <= track[-1].start + track[-1].length, "overlap"
            track.append(new)
            self.slices += [new] * (event["ph"] == "X")
        # An end of an arrow binds to the slice that began last, even one that is over.
        if event["ph"] == "s":
            self.arrows[event["id"]] = (time, track[-1])
        if event["ph"] == "f":
            self.arrows[event["id"]] += (time, track[-1])
            assert self.arrows[event["id"]][1].start <= track[-1].start, "it points backwards"
