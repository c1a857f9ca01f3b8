from collections import Counter

import numpy as np
import pytest

from mixbound.sources.fields.edges import Edges
from tests.sources.support import assert_is, assert_law, built, normalised, refused
from tests.support.exact import mp


def graph(edges, **fields):
    return {"type": "graph", "edges": edges, **fields}


@pytest.mark.parametrize("directed", [False, True])
@pytest.mark.parametrize("seed", range(15))
def test_both_walks_on_a_multigraph(seed, directed):
    rng = np.random.default_rng(seed)
    ends = rng.integers(6, size=(12, 2))
    if not directed:
        ends.sort(axis=1)
    edges = [[f"v{u}", f"v{v}", 10 ** rng.uniform(-50, 50)][: rng.integers(2, 4)] for u, v in ends]
    weight = Counter()
    for u, v, *given in edges:
        for pair in {(u, v)} if directed else {(u, v), (v, u)}:
            weight[pair] += mp.mpf(*given or [1])
    nodes = list(dict.fromkeys(node for edge in edges for node in edge[:2]))
    table = [[weight[u, v] for v in nodes] for u in nodes]

    simple = built(graph(edges, directed=directed))
    assert simple.labels == nodes
    stuck = [[weight or (x == y and not any(row)) for y, weight in enumerate(row)] for x, row in enumerate(table)]
    assert_is(simple, normalised(stuck))
    assert bool(simple.notes) == (stuck != table)
    if not directed:
        assert_law(simple.known_law, [mp.fsum(row) for row in table])

    slots = max(sum(map(bool, row)) for row in table) + 1
    even = [[int(x != y and weight > 0) for y, weight in enumerate(row)] for x, row in enumerate(table)]
    for x, row in enumerate(even):
        row[x] = slots - sum(row)
    assert_is(built(graph(edges, directed=directed, walk="uniform")), normalised(even))


def test_an_edge_listed_both_ways_is_one_edge():
    edges = [[0, 1, 2], [1, 0, 1], [1, 0, 1], [1, 2], [2, 2, 5]]
    assert_is(built(graph(edges)), normalised([[0, 2, 0], [2, 0, 1], [0, 1, 5]]))


def test_a_star_has_no_loop_and_a_tiny_error():
    chain = built(graph([[0, leaf, 0.1] for leaf in range(1, 50_001)]))
    assert chain.period == 2
    assert abs(chain.moves.data[0] * 50_000 - 1) <= chain.error < 1e-14


@pytest.mark.parametrize(
    ("edges", "labels"),
    [
        ([[5, 2], [2, 9]], [2, 5, 9]),
        ([[2, 1], [3.0, 1]], [1, 2, 3]),
        ([[10**15, -1]], [-1, 10**15]),
        ([["b", 3], ["3", "a"]], ["b", 3, "a"]),
        (np.array([[4, 2, 0.5]]), [2, 4]),
        (np.array([["x", "a"]]), ["x", "a"]),
        (Edges(np.array([2]), np.array([0]), np.float32([2]), ["c", "alone", "a"]), ["c", "alone", "a"]),
    ],
)
def test_numbers_are_in_ascending_order_and_names_as_they_come(edges, labels):
    found = list(built(graph(edges)).labels)
    assert found == labels
    assert list(map(type, found)) == list(map(type, labels))


@pytest.mark.parametrize(
    ("edges", "pointer", "word"),
    [
        ([[0, 1, 2], [1, 0, 3]], "", "directed"),
        ([[0, 1], [1, 2, -1]], "/1/2", "negative"),
        ([[0, 1], [1, 2, "3"]], "/1/2", "number"),
        ([[0, 1, 1e308], [0, 1, 1e308]], "", "Scale"),
        ([[0, 1], [True, 2]], "/1/0", "True"),
        ([[0, 1], [1, 2**64]], "/1/1", "digits"),
        ([[0, 1], "ab"], "/1", "[u, v]"),
        ([[0, 1, 1, 1]], "/0", "[u, v]"),
        ([], "", "list of edges"),
        (Edges(np.array([0]), np.array([2]), None, "ab"), "", "outside"),
    ],
)
def test_refusals(edges, pointer, word):
    refused(graph(edges), "/edges" + pointer, word)
