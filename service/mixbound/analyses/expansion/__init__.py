"""The vertex expansion of the chain's graph: the fewest new neighbours per state that any set has."""

from collections.abc import Iterator
from typing import TypedDict

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import breadth_first_order, connected_components

from mixbound.analyses.analysis import Analysis, Options
from mixbound.analyses.bottleneck.proof import ONLY_THE_INTERVAL, ExactOption, seconds_for_exact
from mixbound.analyses.bottleneck.search import slow_order
from mixbound.analyses.bottleneck.section import MAX_STATES_LISTED
from mixbound.analyses.expansion.exact import by_branching, by_enumeration
from mixbound.analyses.expansion.rules import ALPHA, expansion_rules
from mixbound.analyses.expansion.sets import StateSet, best_prefix
from mixbound.analyses.study import Study
from mixbound.chain import Chain, Label, Property
from mixbound.core.bounds import Bound, Quantity, Side
from mixbound.core.combiner import Interval
from mixbound.core.rounding import down
from mixbound.numerics.assembly import with_values
from mixbound.numerics.cuts.set_annealing import annealed_set
from mixbound.numerics.cuts.set_enumeration import MAX_VERTICES
from mixbound.sources.building.weights import uniform_law

_SWEEP_COST = 2e-8  # Per edge end.
_ROUND_COST = 5e-9  # Of annealing, per edge end.
_ANNEALING_SECONDS = 2.0
_MIN_ROUNDS, _MAX_ROUNDS = 20, 1000
_CHEAP_SECONDS = 1.0  # What a request that did not ask for the exact value spends on finding it.
_CHEAP_STATES = 300  # Past this, such a request does not try.


class ExpansionSection(TypedDict):
    """The least |N(S) − S|/|S| over sets of at most half the states, with weights and directions ignored.

    `states` is the best set found (its first 1,000), which has `size` states and `boundary` neighbours outside it.
    """

    vertex_expansion: Interval
    states: list[Label]
    size: int
    boundary: int


def run(study: Study, options: Options) -> ExpansionSection:
    chain = study.chain
    chain.require(Property.SEVERAL_STATES)
    graph = with_values(chain.moves, np.ones(chain.moves.nnz))
    if not chain.reversible:
        graph = graph.maximum(graph.T).tocsr()
    count, component = (1, np.empty(0, int)) if chain.irreducible else connected_components(graph)
    if count > 1:
        best = StateSet.of(graph, component == np.bincount(component).argmin())
        study.bounds.add(Bound(ALPHA, Side.LOWER, 0.0, "non-negative"), best.bound())
    else:
        study.bounds.add(Bound(ALPHA, Side.LOWER, down(1 / (chain.n // 2)), "expansion-connected"))
        best = _proven_if_affordable(study, graph, _search(study, graph), options["exact"])
    study.settle()
    if study.bounds.value(ALPHA):
        study.bounds.estimate(ALPHA, best.boundary / best.size)
    return ExpansionSection(
        vertex_expansion=study.bounds.interval(ALPHA),
        states=chain.names(best.inside.nonzero()[0][:MAX_STATES_LISTED]),
        size=best.size,
        boundary=best.boundary,
    )


def _search(study: Study, graph: csr_array) -> StateSet:
    """The best prefix of several orders, then annealing."""
    budget, orders, cost = study.budget, list(_orders(study, graph)), _ROUND_COST * graph.nnz
    budget.spend(_SWEEP_COST * graph.nnz * len(orders))
    best = min((best_prefix(graph, order) for order in orders), key=lambda found: found.ratio)
    study.bounds.add(best.bound())
    rounds = min(_MAX_ROUNDS, int(min(_ANNEALING_SECONDS, budget.allowance / 2) / cost))
    if rounds < _MIN_ROUNDS or study.bounds.value(ALPHA) or budget.expired():
        return best
    budget.spend(rounds * cost)
    best = StateSet.of(graph, annealed_set(graph.indptr, graph.indices, best.inside, rounds, study.seed % 2**32))
    study.bounds.add(best.bound())
    return best


def _orders(study: Study, graph: csr_array) -> Iterator[np.ndarray]:
    """By the slow mode of the graph itself, whose gap bounds α too; by distance from one end of that; as numbered."""
    n = study.chain.n
    walk = study.of(Chain(graph, None, range(n), known_law=uniform_law(n)))
    slow = slow_order(walk)
    if gap := walk.bounds.lower(Quantity.GAP):
        value = down(2 * gap.value / (walk.chain.max_degree + 2 * gap.value))
        study.bounds.add(gap.implies(ALPHA, Side.LOWER, value, "expansion-laplacian"))
    for order in (slow, breadth_first_order(graph, slow[0], return_predecessors=False), np.arange(n)):
        yield from (order, order[::-1])


def _proven_if_affordable(study: Study, graph: csr_array, best: StateSet, exact: bool) -> StateSet:
    n, budget = study.chain.n, study.budget
    if study.bounds.value(ALPHA) or not (exact or n <= _CHEAP_STATES):
        return best
    seconds = seconds_for_exact(budget) if exact else min(_CHEAP_SECONDS, budget.allowance)
    if n <= MAX_VERTICES:
        best = by_enumeration(study, graph, best, 0.75 * seconds)
        seconds /= 4
    if not study.bounds.value(ALPHA):
        best = by_branching(study, graph, best, seconds)
    if exact and not study.bounds.value(ALPHA):
        study.skip("expansion.exact", ONLY_THE_INTERVAL)
    return best


ANALYSIS = Analysis("expansion", ExactOption, run, rules=(expansion_rules,))
