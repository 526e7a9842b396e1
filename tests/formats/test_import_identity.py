"""Importers keep apart what their input keeps apart: events, aggregation keys and CPUs."""

import json
from pathlib import Path

from harness import failure, report_rows, sonde
from traces import write_trace


def write_json(*objects):
    Path("d.json").write_text("".join(json.dumps(each) + "\n" for each in objects))


def firing(time, function, name, provider="pid7", **more):
    probe = dict(provider=provider, module="a.out", function=function, name=name)
    return dict(type="probe", time=time, id=time, pid=7, tid=7, **probe, **more)


def row(key, value, name="@"):
    return dict(type="aggregation", time=1, name=name, keys=[key, ["a.out`main"]], value=value)


def cpus_in(path):
    return [line[-1] for line in report_rows("--sort", "cpu", path)]


def cpus_in_folded_stacks():
    """They name no CPU."""
    Path("folded").write_text("main 1\n")
    return cpus_in("folded")


def test_rows_whose_keys_hash_alike_are_both_counted():
    # The low 32 bits of hash_mix(0, key) are the same for these.
    write_json(row(452636379, 3), row(18435992, 1), row(18435992, 4))
    assert sonde("fold", "d.json").stdout.split()[-1] == "7"


def test_a_call_that_is_open_at_the_end_counts_towards_the_limit_of_events():
    rows = [row(0, 1, f"@a{number}") for number in range(1023)]
    calls = [firing(1, "f", "return"), firing(2, "f", "entry"), firing(9, "g", "tick")]
    write_json(*rows[1:], *calls[1:], {**calls[0], "tid": 8, "time": 10})
    sonde("fold", "-e", "calls", "d.json")
    write_json(*rows, *calls[1:], {**calls[0], "tid": 8, "time": 10})
    assert "1024 or more kinds of event" in failure("fold", "-e", "calls", "d.json")


def test_a_sample_past_the_limit_is_not_printed_under_another_event_s_name():
    lines = (f"app 7 [000] 1.{i:06}: 1 ev{i}:\n\t1 f{i} (/app)\n\n" for i in range(1030))
    Path("text").write_text("".join(lines))
    result = sonde("script", "text", status=1)
    assert "1024 or more kinds of event" in result.stderr
    assert result.stdout.count("ev1023:") <= 1


def test_a_call_on_an_unknown_cpu_is_not_on_cpu_0():
    spans = [(0, 101, "t:a_begin"), (10, 101, "t:a_end")]
    write_trace("out", [(*each, {}) for each in spans])
    assert cpus_in("out") == ["000"]
    metadata = Path("out/metadata")
    metadata.write_text(metadata.read_text().replace("cpu_id", "other"))
    assert cpus_in("out") == cpus_in_folded_stacks()


def test_d_s_rows_and_firings_without_a_cpu_are_not_on_cpu_0():
    write_json(row(1, 3))
    assert cpus_in("d.json") == cpus_in_folded_stacks()
    write_json(firing(1, "f", "tick", output=[["a.out`f"]]))
    assert cpus_in("d.json") == cpus_in_folded_stacks()
