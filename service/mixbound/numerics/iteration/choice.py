"""Whether to eliminate or to iterate."""

import math
from collections.abc import Callable
from contextlib import suppress
from typing import Protocol, TypeVar

from scipy.sparse import csr_array

from mixbound.core.budget import Budget
from mixbound.core.errors import NotApplicable
from mixbound.numerics.elimination import Plan, plan_elimination
from mixbound.numerics.iteration.solver import GOOD_ERROR, Iteration
from mixbound.numerics.mixing.hops import hops_from

_FIRST_TRY, _LAST_TRY = 600, 100_000  # Products with the matrix.
_QUICK, _QUICK_PER_STATE, _QUICK_PER_MOVE = 0.005, 5e-6, 2e-8  # Modelled seconds: about what the first try takes.
_LARGE, _TREE_LIKE = 500, 2.5  # States; and moves for each state.
_NO_WAY = (
    "Eliminating the states would take more time or memory than there is, and iterating gave no certified answer. "
    'Raise "time_limit".'
)


class Certified(Protocol):
    @property
    def error(self) -> float: ...


Answer = TypeVar("Answer", bound=Certified)


def by_best_method(
    moves: csr_array, budget: Budget, direct: Callable[[Plan], Answer], iterative: Callable[[Iteration], Answer]
) -> Answer:
    """Eliminate where that is quick. Otherwise iterate briefly, then eliminate if it fits, then iterate at length.

    Chains that fill in tend to mix fast, and are the ones that iteration suits.
    """
    quick = _QUICK + _QUICK_PER_STATE * moves.shape[0] + _QUICK_PER_MOVE * moves.nnz
    if quick > 2 * _QUICK:
        budget.check()
    with suppress(NotApplicable):
        if not _looks_like_an_expander(moves) and (plan := plan_elimination(moves, min(quick, budget.allowance))):
            return direct(plan)
    first = iterative(Iteration(moves, budget, _FIRST_TRY))
    if first.error <= GOOD_ERROR:
        return first
    with suppress(NotApplicable):
        # The search for an order cannot be interrupted, and when it fails it has taken about as long as `quick`.
        if budget.pays_for(quick) and not budget.expired() and (plan := plan_elimination(moves, budget.allowance)):
            return direct(plan)
    best = min(first, iterative(Iteration(moves, budget, _LAST_TRY)), key=lambda answer: answer.error)
    if best.error == math.inf:
        raise NotApplicable(_NO_WAY)
    return best


def _looks_like_an_expander(moves: csr_array) -> bool:
    """Large, far from a tree, and only a few hops across. Looking for an order would be wasted on it."""
    n = moves.shape[0]
    if n < _LARGE or moves.nnz < _TREE_LIKE * n:
        return False
    hops = hops_from(moves.indptr, moves.indices, 0)
    return bool(hops.min() >= 0 and hops.max() < 2 * math.log2(n))
