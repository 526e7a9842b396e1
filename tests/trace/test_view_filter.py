"""`trace view --filter` says when it names a field that no event has."""

import pytest
from traces import trace, write_trace


@pytest.mark.parametrize(
    "expression, count, said",
    [
        ("ret < 0", 1, None),
        ("ret > 5", 0, None),
        ("$ctx.vtid == 7", 3, None),
        ("rett < 0", 0, "the field rett"),
        ("ret < 0 || tid == 7", 0, "the field tid"),
        ("$ctx.procname == 1", 0, "the context $ctx.procname"),
    ],
)
def test_unknown_fields(expression, count, said):
    write_trace("out", [(1, 7, "a", {"ret": -1}), (2, 7, "a", {"ret": 1}), (3, 7, "b", {"n": 1})])
    done = trace("view", "--filter", expression, "out")
    assert len(done.stdout.splitlines()) == count
    assert said in done.stderr if said else not done.stderr
