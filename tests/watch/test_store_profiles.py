"""Profiles beyond Pyroscope's limits: truncated for a scrape, and split for a push."""

import random
from collections import Counter
from pathlib import Path

import pytest
from harness import SONDE, run
from pprofs import Profile
from pyroscope import BURST, MOST_FRAMES, MOST_SAMPLES


def many_stacks(generator):
    """`parse` is hot, though each of its stacks is rarer than any of `serve`'s."""
    for number in range(17000):
        outer, count = ("parse", 1) if number % 10 == 0 else ("serve", generator.randint(2, 5))
        yield ("main", outer, f"a{number % 130}", f"b{number // 130}", f"leaf{number % 7}"), count
    yield ("main", "hot", "spot"), 5000


def many_leaves(generator):
    for number in range(17000):
        yield ("main", generator.choice(["parse", "serve"]), f"leaf{number}"), 1
    yield ("main", "hot", "spot"), 5000


def long_names(generator):
    for number in range(300):
        yield ("main", generator.choice(["parse", "serve"]), f"{number:x>9000}", "leaf"), 1
    yield ("main", "hot", "spot"), 5000


def inclusive(stacks, name):
    return sum(count for stack, count in stacks.items() if name in stack)


def fit_and_split(lines):
    folded = "".join(f"{';'.join(stack)} {count}\n" for stack, count in lines)
    run(Path(SONDE).parent / "tests" / "store_profiles", input=folded)
    profiles = [Profile(path.read_bytes()) for path in sorted(Path().iterdir())]
    for each in profiles:
        assert each.sample_count <= MOST_SAMPLES and each.size < BURST
        assert each.deepest <= MOST_FRAMES and each.period == 10**6
    return profiles


def test_a_stack_that_is_too_large_alone_keeps_its_innermost_frame():
    fitted, part = fit_and_split([([*(f"{n:y>3000}" for n in range(800)), "leaf"], 3)])
    assert fitted.stacks == part.stacks == {("leaf", "[truncated]"): 3}


@pytest.mark.parametrize("shape", [many_stacks, many_leaves, long_names])
def test_no_sample_is_lost_and_no_stack_is_made_up(shape):
    lines = list(shape(random.Random(1)))
    truth = Counter({stack[::-1]: count for stack, count in lines})
    fitted, *parts = fit_and_split(lines)

    pushed = sum((part.stacks for part in parts), Counter())
    assert len({part.nanoseconds for part in parts}) == len(parts) > 1
    assert pushed == truth

    assert fitted.stacks.total() == truth.total() and fitted.stacks["spot", "hot", "main"] == 5000
    for name in "main", "parse", "serve":
        assert inclusive(fitted.stacks, name) == inclusive(truth, name)
    beginnings = {stack[cut:] for stack in truth for cut in range(len(stack))}
    for stack, count in fitted.stacks.items():
        if "[truncated]" in stack:
            assert stack[stack.index("[truncated]") + 1 :] in beginnings
        else:
            assert count == truth[stack]
    leaves = Counter()
    for stack, count in truth.items():
        leaves[stack[0]] += count
    assert all(leaves[name] == own for name, own in fitted.leaves.items() if name != "[truncated]")
    assert ("[truncated]" in fitted.leaves) == (shape is many_leaves)
    assert fitted.sample_count > MOST_SAMPLES / 2 or fitted.size > BURST / 4
    assert fitted.comments[0].startswith(f"{inclusive(fitted.stacks, '[truncated]')} samples")
