from dataclasses import replace

import networkx as nx
import numpy as np
import pytest

from mixbound.analyses import bottleneck
from mixbound.analyses.bottleneck import flows
from mixbound.analyses.bottleneck.search import slow_order, sweep
from mixbound.core.bounds import Bound, Quantity, Side
from mixbound.numerics.cuts.halving import halve
from mixbound.numerics.routing.edges import reversed_edges
from tests.support.chains import Case, random_case
from tests.support.flows import grid, report


def proven(found, theorem):
    return next(bound["value"] for bound in found["bounds"] if bound["theorem"] == theorem)


def with_cut(case):
    study = case.study()
    return study, sweep(study, slow_order(study)).best


@pytest.mark.parametrize("seed", range(60))
def test_packed_trees_hold_and_are_close(seed):
    case = random_case(seed)
    best = max(bound.value for bound in flows.packing_bounds(*with_cut(case), 512, flows.QUICK))
    assert case.exact.conductance / 3 <= best <= case.exact.conductance


@pytest.mark.parametrize("seed", range(60))
def test_halving_holds_however_stiff_the_chain(seed, monkeypatch):
    monkeypatch.setattr(flows, "_VISIT_COST", 1e-13)
    case = random_case(seed, decades=(1, 3, 12, 100)[seed % 4])
    study, cut = with_cut(case)
    study.bounds.add(Bound(Quantity.GAP, Side.LOWER, float(case.exact.gap) / 2, "path-gap"))
    best = max((bound.value for bound in flows.halving_bounds(study, cut, 1.0)), default=0)
    assert case.exact.conductance / 6 * (seed % 4 < 2) <= best <= case.exact.conductance


@pytest.mark.parametrize("seed", range(30))
def test_halving_pays_for_the_variance_of_every_set(seed):
    """With any unit of capacity, so that parts of any size go unsplit, and with weights that ruin the solves."""
    rng, n = np.random.default_rng(seed), 12
    graph = nx.barabasi_albert_graph(n, 1 + seed % 3, seed=seed)
    half = nx.to_scipy_sparse_array(graph, dtype=float)
    half.data = 10.0 ** rng.uniform(-(0, 2, 40)[seed // 3 % 3], 0, half.nnz) * 10.0 ** rng.uniform(-2, 1)
    capacity, pi = (half + half.T).sorted_indices(), rng.dirichlet(np.full(n, 0.5))
    indptr, heads = capacity.indptr.astype(np.int32), capacity.indices.astype(np.int32)
    network = indptr, heads, reversed_edges(indptr, heads), capacity.data, capacity.data
    parts = np.zeros(n, np.int32), np.full(n + 2, seed % n), np.array([1, 0])
    loads, unmet = np.zeros(heads.size), np.zeros(n)
    halve(network, pi, rng.normal(), parts, loads, unmet)

    sets = (np.arange(2**n)[:, None] >> np.arange(n) & 1).astype(bool)
    leaving = sets[:, np.repeat(np.arange(n), np.diff(indptr))] & ~sets[:, heads]
    rounding = 1e-13 * (1 + loads.max())
    assert np.isnan(unmet).any() or ((sets @ pi) * (~sets @ pi) <= leaving @ loads + sets @ unmet + rounding).all()
    assert seed // 3 % 3 == 2 or (unmet <= 0.1 * pi).all()


@pytest.mark.parametrize(("exact", "width"), [(False, 1.3), (True, 1.1)])
def test_a_grid_is_bracketed_closely(exact, width):
    """The best cut halves the long side: 12 edges, over half of the 2 × 448 ends of edges."""
    found = report(grid(12, 20), bottleneck={"exact": exact}, time_limit=2)
    assert 12 / 448 / width <= proven(found, "tree-packing") <= 12 / 448


def test_optimal_routing_asks_for_more_trees(monkeypatch):
    monkeypatch.setattr(bottleneck, "QUICK", replace(flows.QUICK, trees=0))
    found = report(grid(12, 20), "bottleneck", paths={"routing": "optimal"}, time_limit=1)
    assert 12 / 448 / 1.1 <= proven(found, "tree-packing") <= 12 / 448


def test_a_cut_too_wide_for_trees_is_bracketed_by_halving(monkeypatch):
    monkeypatch.setattr(bottleneck, "QUICK", replace(flows.QUICK, seconds=0.15))
    edges = nx.convert_node_labels_to_integers(nx.grid_graph([22, 21, 21])).edges
    found = report({"type": "graph", "edges": list(edges)}, "bottleneck")
    assert 21**2 / len(edges) / 3 <= proven(found, "halving-flows") <= 21**2 / len(edges)


def test_halving_borrows_the_time_that_it_needs():
    study, cut = with_cut(Case(nx.to_numpy_array(nx.grid_2d_graph(20, 24)), continuous=True))
    study.budget.begin("bottleneck", 1e-5)
    study.bounds.add(Bound(Quantity.GAP, Side.LOWER, 0.017, "path-gap"))  # It is 2 − 2cos(π/24).
    flows.by_flows(study, cut, replace(flows.QUICK, trees=0, seconds=0))
    assert 20 / 240 / 4 <= study.bounds.lower(Quantity.CONDUCTANCE).value <= 20 / 240


@pytest.mark.parametrize("scale", [1e-290, 1e290])
def test_rates_of_any_scale(scale):
    forwards = np.roll(np.eye(40), 1, axis=1)
    study, cut = with_cut(Case(scale * forwards, continuous=True))
    for bounds in (flows.packing_bounds(study, cut, 512, flows.QUICK), flows.halving_bounds(study, cut, 1.0)):
        assert scale / 20 / 2 <= max(bound.value for bound in bounds) <= scale / 20
