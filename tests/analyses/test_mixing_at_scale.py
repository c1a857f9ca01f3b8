"""The methods for chains that are too large or too slow to follow from every start."""

import math

import numpy as np
import pytest

from mixbound.analyses.mixing.arrival import arrival_bounds
from mixbound.analyses.mixing.methods.wells import Wells
from mixbound.analyses.mixing.random_functions import sketched_bound
from mixbound.analyses.spectrum import bound_absolute_gap
from mixbound.core.errors import NotApplicable
from mixbound.engine.plan import run
from mixbound.engine.request import validate
from mixbound.numerics.elimination import plan_elimination
from tests.analyses.test_mixing import distances, holds, report, ring_with_chords
from tests.analyses.test_spectrum import Impatient
from tests.support.chains import Case


def landscape(energies, continuous=False):
    """Metropolis on a path."""
    climb = np.diff(energies)
    moves = np.diag(np.exp(-climb.clip(0)), 1) / 2 + np.diag(np.exp(climb.clip(max=0)), -1) / 2
    return Case(moves + np.diag(1 - moves.sum(axis=1)), continuous)


def wells_of(case):
    study = case.study()
    return Wells(study, 0.01, plan_elimination(study.chain.moves, 60))


@pytest.mark.parametrize("continuous", [False, True])
@pytest.mark.parametrize(
    "energies", [[3, 0, 7, 14, 6, 0.5, 9], [0, 60, 2, 61, 1, 30], [0, 300, 40, 45], [0, 200, 1, 25, 2, 90]], ids=str
)
def test_wells_give_each_distance_to_within_their_stated_error(energies, continuous):
    case = landscape(np.array(energies, float), continuous)
    wells, starts = wells_of(case), range(len(energies))
    walks, top = wells.begin(np.array(starts)), wells.stride(0)
    for level in (top - 4, 0, top - 2):
        walks = wells.advance(walks, level)
        truth = [float(case.exact.distance(wells.time(walks.ticks), start)) for start in starts]
        assert np.abs(walks.tv - truth).max() <= walks.error < 0.01
        assert max(truth) <= wells.worst_distance(walks.ticks) <= max(truth) + 0.01


def test_wells_refuse_a_chain_that_may_alternate_for_ever():
    weights = np.diag([1, 1e-30, 1], 1) + np.diag([1e-60, 0, 0, 0])
    weights += weights.T
    with pytest.raises(NotApplicable):
        wells_of(Case(weights / weights.sum(axis=1, keepdims=True)))


def test_a_large_double_well_gets_its_time_from_any_start_and_a_whole_curve():
    n = 5001
    energies = 60 * (np.linspace(-1.4, 1.4, n) ** 2 - 1) ** 2
    found = report({"type": "metropolis", "base": {"type": "line", "n": n}, "log_weights": list(-energies)}, start=0)
    # Two equal wells joined by resistors in series. The distance is ½·exp(−4t/resistance).
    pi = np.exp(-energies) / np.exp(-energies).sum()
    resistance = (2 / np.minimum(pi[1:], pi[:-1]))[n // 6 : -n // 6].sum()
    for interval in found["mixing_time"], found["mixing"]["from_start"]:
        assert interval["value"] == pytest.approx(math.log(2) * resistance / 4, rel=1e-6)
    first, *later = found["mixing"]["curve"]
    assert first["tv"] == pytest.approx(1)
    for point in later:
        assert point["tv"] == pytest.approx(math.exp(-4 * point["t"] / resistance) / 2, abs=1e-6)
        assert point["tv"] - 1e-6 <= point["tv_bound"] <= point["tv"] + 1e-4


@pytest.mark.parametrize("epsilon", [0.01, 0.25, 0.49])
def test_a_walk_that_drifts_is_timed_by_its_arrival(epsilon):
    case = landscape(np.arange(300.0))
    study = case.study()
    bound_absolute_gap(study)
    lower, upper = (bound.value for bound in arrival_bounds(study, epsilon))
    assert distances(case.matrix, lower - 1).max() > epsilon >= distances(case.matrix, upper).max()
    assert upper < (1.5 if epsilon > 0.1 else 2.5) * lower


@pytest.mark.parametrize("continuous", [False, True])
def test_a_walk_that_is_absorbed_is_timed_by_its_arrival(continuous):
    case = Case(np.diag([0.1] * 11 + [1]) + np.diag([0.9] * 11, 1), continuous)
    lower, upper = (bound.value for bound in arrival_bounds(case.study(), 0.25))
    assert lower > 0
    assert holds(case, {"lower": lower, "upper": upper})


def test_the_least_double_is_an_epsilon_like_any_other():
    found = report(landscape(np.arange(60.0)).spec, epsilon=5e-324)["mixing_time"]
    assert found["lower"] < found["upper"] < 1.1 * found["lower"]


@pytest.mark.parametrize("seed", range(3))
def test_random_functions_bound_every_start_of_a_one_way_chain(seed):
    matrix = ring_with_chords(200, 300, seed, one_way=True)
    [bound] = sketched_bound(Case(matrix).study(seed=seed), 0, math.inf, 0.25, 10)
    assert distances(matrix, bound.value).max() <= 0.25 < distances(matrix, bound.value // 3).max()


def test_a_large_one_way_chain_gets_an_upper_bound_without_the_spectrum():
    # The de Bruijn walk forgets one bit of its start at each step.
    bits = 14
    edges = [[x, (2 * x + bit) % 2**bits] for x in range(2**bits) for bit in (0, 1)]
    found = report({"type": "graph", "directed": True, "edges": edges}, time_limit=3)["mixing_time"]
    assert found["lower"] == bits <= found["upper"] <= bits + 1


@pytest.mark.parametrize("looks", [1, 2, 5, 12, 25])
@pytest.mark.parametrize("n", [40, 200])
def test_a_deadline_during_the_search_keeps_the_section(n, looks):
    matrix = ring_with_chords(n, 1)
    request = validate({"chain": Case(matrix).spec, "analyses": ["mixing"], "mixing": {"start": 3}})
    found = run(request, Impatient(looks))
    section = found["mixing"]
    for interval, starts in (found["mixing_time"], slice(None)), (section["from_start"], [3]):
        assert not interval["lower"] or distances(matrix, interval["lower"] - 1)[starts].max() > 0.25
        assert not interval["upper"] or distances(matrix, interval["upper"])[starts].max() <= 0.25
    assert section["curve"]
    for point in section["curve"][::6]:
        assert distances(matrix, point["t"])[3] <= point["tv_bound"]
