import pytest

from mixbound.analyses.paths.optimal import descent
from mixbound.analyses.paths.optimal.balancer import Balancer
from tests.support import flows
from tests.support.chains import random_case
from tests.support.flows import report


def assert_encloses_the_optimum(section, exact):
    demand, capacity = flows.all_pairs(exact), flows.capacities(exact)
    for key in ("rho", "rho_bar"):
        least = flows.least_congestion(demand, capacity, by_length=key == "rho_bar")
        assert section[f"{key}_floor"] <= least * (1 + 1e-6)
        assert least <= section[key] * (1 + 1e-6)


@pytest.mark.parametrize("seed", range(40))
def test_floors_and_flows_enclose_the_linear_program(seed):
    case = random_case(seed, states=3 + seed % 5, decades=(1, 2, 4)[seed % 3])
    section = report(case.spec, paths={"routing": "optimal"})["paths"]
    assert_encloses_the_optimum(section, case.exact)
    assert section["rho"] <= 1.01 * section["rho_floor"]
    assert section["rho_bar"] <= 1.01 * section["rho_bar_floor"]


@pytest.mark.parametrize("seed", range(20))
def test_rho_bar_is_near_its_floor_on_stiff_chains(seed):
    section = report(random_case(seed, decades=20).spec, paths={"routing": "optimal"})["paths"]
    assert section["rho_bar_floor"] <= section["rho_bar"] <= 1.01 * section["rho_bar_floor"]


@pytest.mark.parametrize("seed", range(18))
def test_the_methods_for_larger_chains_enclose_it_too(seed, monkeypatch):
    monkeypatch.setattr(descent, "_PROGRAM_STATES", 0)
    if seed % 3:
        monkeypatch.setattr(descent, "_SMALL_SEARCH", 0)
    if seed % 3 == 2:
        monkeypatch.setattr(Balancer, "floor_cost", lambda *_: 1e9)
    case = random_case(seed, states=6, decades=2)
    assert_encloses_the_optimum(report(case.spec, paths={"routing": "optimal"})["paths"], case.exact)


def test_a_cut_gives_a_floor_that_counts_the_steps_to_it(monkeypatch):
    """Two binary trees joined at their roots have one routing, whose ρ̄ is that of the bridge."""
    monkeypatch.setattr(descent, "_SMALL_SEARCH", 0)
    monkeypatch.setattr(Balancer, "floor", lambda *_: 0.0)
    edges = [[1, -1]] + [[side * x, side * (x // 2)] for x in range(2, 16) for side in (1, -1)]
    section = report({"type": "graph", "edges": edges}, paths={"routing": "optimal"})["paths"]
    assert section["rho_bar"] * (1 - 1e-9) <= section["rho_bar_floor"] <= section["rho_bar"]


def test_a_flow_too_large_to_optimise_is_skipped_and_a_fixed_routing_shown():
    found = report({"type": "cycle", "n": 100_001}, paths={"routing": "optimal"})
    assert found["skipped"][0]["analysis"] == "paths.optimal"
    assert found["paths"]["routing"] == "canonical"
    assert found["paths"]["rho_bar"] == pytest.approx((100_001**2 - 1) / 12)
