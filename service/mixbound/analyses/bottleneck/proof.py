"""Spend a budget on branch and bound. Conductance and vertex expansion both come through here."""

from collections.abc import Callable

import numpy as np

from mixbound.core.budget import Budget
from mixbound.core.schema import Flag, StrictSchema, about
from mixbound.numerics.cuts.branching import FOUND, PAUSED, PROVEN, SLACK, Network, Search

ONLY_THE_INTERVAL = 'The time limit pays for the interval only. Raise "time_limit" to search further.'

_EXACT_SHARE = 0.8  # Of the time that is left. Later analyses get the rest.
RESERVE = 0.2  # Of the time on the clock when a proof begins. On a slow machine it is kept for later analyses.
_WORK_COST = 2e-9  # Per visit to an arc.
_CHUNK = int(0.05 / _WORK_COST)

# Takes a set that seems to beat the best so far, and returns ln of the best ratio that is now known.
Improve = Callable[[np.ndarray], float]


class ExactOption(StrictSchema):
    exact = Flag(
        load_default=False,
        metadata=about("Spend the time limit on finding the exact value. Otherwise it is found only when it is cheap."),
    )


def seconds_for_exact(budget: Budget) -> float:
    budget.widen(_EXACT_SHARE)
    return budget.allowance


def worth_trying(anchors: int, arcs: int, seconds: float) -> bool:
    return Search.least_work(anchors, arcs) * _WORK_COST <= seconds


def prove(network: Network, log_target: float, improve: Improve, budget: Budget, seconds: float) -> float | None:
    """ln of a number that no set's ratio is below: just under the target, or under the optimum if that is less."""
    search, outcome, allowed = Search(network), PAUSED, int(seconds / _WORK_COST)
    expired = budget.early_deadline(RESERVE)
    while outcome in (FOUND, PAUSED) and search.work < allowed and not expired():
        before = search.work
        outcome = search.run(log_target, min(allowed, search.work + _CHUNK))
        if outcome == FOUND:
            # A set at the very limit of mass may measure no better. The target falls anyway, so the search moves on.
            log_target = min(improve(search.found.copy()), log_target - SLACK)
        budget.spend((search.work - before) * _WORK_COST)
        budget.progress(search.work / allowed)
    return log_target - 2 * SLACK if outcome == PROVEN else None
