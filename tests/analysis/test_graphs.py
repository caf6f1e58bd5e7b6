"""Dominators, loops, frontiers and the call graph, against their definitions on random graphs."""

import random

import pytest

from support.optimising import parsed
from treadle.analysis.call_graph import CallGraph
from treadle.analysis.dominators import dominators_of
from treadle.analysis.frontiers import frontiers_of
from treadle.analysis.loops import loops_of


def random_functions(seed):
    rng, text = random.Random(seed), ""
    for number in range(60):
        count = rng.randint(1, 14)
        text += f"define void @f{number}(i1 %c) {{\n  br label %b0\n"
        for block in range(count):
            near, far = min(block + 1, count), rng.randint(max(block - 4, 0), min(block + 3, count))
            text += f"b{block}:\n  br i1 %c, label %b{rng.choice([near, near, near, far])}, label %b{far}\n"
        text += f"b{count}:\n  ret void\n}}\n"
    return parsed(text).definitions()


def reached(starts, neighbours):
    found, work = set(starts), list(starts)
    while work:
        new = set(neighbours(work.pop())) - found
        found |= new
        work += new
    return found


@pytest.mark.parametrize("seed", range(3))
def test_dominators(seed):
    for function in random_functions(seed):
        tree = dominators_of(function)
        for block in tree.order:
            avoiding = reached([function.entry], lambda at, block=block: [] if at is block else at.successors())
            assert {at for at in tree.order if not tree.dominates(block, at)} == avoiding - {block}


@pytest.mark.parametrize("seed", range(3))
def test_loops(seed):
    for function in random_functions(seed):
        tree, forest = dominators_of(function), loops_of(function)
        want = {}
        for head in tree.order:
            latches = [block for block in head.predecessors() if block.number >= 0 and tree.dominates(head, block)]
            if latches:
                body = reached(latches, lambda block, head=head: [] if block is head else block.predecessors())
                want[head] = {block for block in body if block.number >= 0}
        assert {loop.header: set(loop.blocks()) for loop in forest.loops} == want
        for loop in forest.loops:
            assert {block for block in tree.order if loop.contains(block)} == want[loop.header]
            assert loop.depth == sum(loop.header in body for body in want.values())


@pytest.mark.parametrize("seed", range(3))
def test_iterated_frontiers(seed):
    rng = random.Random(seed)
    for function in random_functions(seed):
        tree = dominators_of(function)

        def frontier(block, tree=tree):
            exits = [to for at in tree.order if tree.dominates(block, at) for to in at.successors()]
            return [to for to in exits if to is block or not tree.dominates(block, to)]

        for _ in range(5):
            blocks = rng.choices(tree.order, k=rng.randint(1, 4))
            want = reached([to for block in blocks for to in frontier(block)], frontier)
            assert set(frontiers_of(function).iterated(blocks)) == want


@pytest.mark.parametrize("seed", range(20))
def test_call_graph(seed):
    rng = random.Random(seed)
    calls = {f"f{n}": [f"f{rng.randrange(12)}" for _ in range(rng.randrange(3))] for n in range(12)}
    bodies = {name: "".join(f"call void @{callee}()\n" for callee in callees) for name, callees in calls.items()}
    graph = CallGraph(
        parsed("".join(f"define void @{name}() {{\n{body}ret void\n}}\n" for name, body in bodies.items()))
    )
    below, order = {name: reached(calls[name], calls.get) for name in calls}, [each.name for each in graph.order]
    assert sorted(order) == sorted(calls)
    assert {each.name for each in graph.recursive} == {name for name in calls if name in below[name]}
    for name, callees in calls.items():
        assert all(order.index(callee) < order.index(name) or name in below[callee] for callee in callees)
