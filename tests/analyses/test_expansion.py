from fractions import Fraction
from itertools import combinations

import networkx as nx
import pytest

from mixbound.analyses import expansion
from mixbound.analyses.expansion.sets import StateSet
from mixbound.engine import run, validate
from tests.support.chains import random_case


def ratio(graph, states):
    return Fraction(len(nx.node_boundary(graph, states)), len(states))


def least_ratio(graph):
    sizes = range(1, len(graph) // 2 + 1)
    return min(ratio(graph, states) for size in sizes for states in combinations(graph, size))


def analyse(graph, **request):
    chain = {"type": "graph", "edges": [list(edge) for edge in graph.edges]}
    return run(validate({"chain": chain, "analyses": ["expansion"], **request}))


def check(report, graph, truth):
    for bound in report["bounds"]:
        if bound["quantity"] == "vertex_expansion":
            assert bound["value"] <= truth if bound["side"] == "lower" else bound["value"] >= truth, bound
    section = report["expansion"]
    assert section["size"] == len(section["states"]) <= len(graph) // 2
    assert ratio(graph, section["states"]) == Fraction(section["boundary"], section["size"])
    assert section["vertex_expansion"]["upper"] == pytest.approx(section["boundary"] / section["size"])


@pytest.mark.parametrize("seed", range(40))
def test_any_chain_and_what_its_expansion_implies(seed):
    case = random_case(seed)
    graph = nx.from_numpy_array(case.matrix + case.matrix.T)
    report = run(validate({"chain": case.spec, "analyses": ["expansion", "bottleneck"]}))
    check(report, graph, truth := least_ratio(graph))
    assert report["expansion"]["vertex_expansion"]["value"] == pytest.approx(float(truth), rel=1e-12)
    implied = [bound for bound in report["bounds"] if bound["theorem"].startswith("expansion")]
    assert {"gap", "conductance"} <= {bound["quantity"] for bound in implied}
    assert not case.exact.violations(implied)


@pytest.mark.parametrize("enumerated", [0, 63])
@pytest.mark.parametrize("seed", range(24))
def test_each_exact_method_finds_the_best_set_from_a_poor_one(seed, enumerated, monkeypatch):
    def one_state(study, graph):
        study.bounds.add((found := StateSet.of(graph, [0])).bound())
        return found

    monkeypatch.setattr(expansion, "_search", one_state)
    monkeypatch.setattr(expansion, "MAX_VERTICES", enumerated)
    n, links = 11 + seed % 2, 1 + seed % 3
    ring, hubs = (
        nx.connected_watts_strogatz_graph(n, 2 * links, 0.6, seed=seed),
        nx.barabasi_albert_graph(n, links, seed),
    )
    graph = ring if seed < 12 else hubs
    report = analyse(graph)
    check(report, graph, truth := least_ratio(graph))
    assert report["expansion"]["vertex_expansion"]["value"] == pytest.approx(float(truth), rel=1e-12)


def test_a_large_graph_is_bracketed():
    graph = nx.convert_node_labels_to_integers(nx.grid_2d_graph(40, 12))
    report = analyse(graph)
    check(report, graph, Fraction(12, 240))
    assert report["expansion"]["vertex_expansion"]["upper"] == pytest.approx(12 / 240)


def test_a_graph_in_pieces_does_not_expand():
    section = analyse(nx.Graph([(0, 1), (1, 2), (3, 4)]))["expansion"]
    assert (section["vertex_expansion"]["value"], section["states"]) == (0, [3, 4])
