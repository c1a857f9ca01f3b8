"""Bound the distance from every start at once, by moving a few random functions instead of n laws."""

import math
from collections.abc import Iterator

import numpy as np

from mixbound.analyses.mixing.methods.stepping import Stepping, step_cost, steps_in
from mixbound.analyses.study import Study
from mixbound.core.bounds import Bound, Quantity, Rigour, Side
from mixbound.core.rounding import rounding_error, up

_MAX_STATES = 300_000  # For memory.
_FUNCTIONS = 64
# The mean square of 64 Gaussians is below this with probability under 1e-18: enough for each start at each look.
_UNLUCKY = 0.11
_FLOOR = 1e-3  # No state weighs less than this over n, so no function is large.


def sketched_bound(study: Study, lower: float, upper: float, epsilon: float, seconds: float) -> Iterator[Bound]:
    """For Gaussian g of variance 1/w, Pᵗg(x) − πg has variance Σ(Pᵗ(x,·) − π)²/w, which is at least (2d_x(t))²/Σw."""
    chain, budget, step = study.chain, study.budget, step_cost(study.chain, _FUNCTIONS)
    if chain.n > _MAX_STATES or 1.5 * steps_in(chain, lower) * step > seconds:
        return
    stepping, weights = Stepping(study, seconds / step), study.law.pi.clip(_FLOOR / chain.n)
    functions = np.random.default_rng(study.seed).standard_normal((chain.n, _FUNCTIONS)) / np.sqrt(weights)[:, None]
    size = 2.01 * float(np.abs(functions).max())
    functions -= study.law.pi @ functions
    ticks, error = 0, rounding_error(chain.n + 8)
    while ticks < stepping.horizon and stepping.time(ticks) < upper:
        level = stepping.stride(ticks)
        budget.spend(step * stepping.steps(1 << level))
        functions, more = stepping.expect(functions, level)
        ticks, error = ticks + (1 << level), error + more * (1 + error)
        spread = math.sqrt(np.einsum("ij,ij->i", functions, functions).max() / _FUNCTIONS) + error * size
        if spread * math.sqrt((1 + 2 * _FLOOR) / _UNLUCKY) / 2 + stepping.base_error <= epsilon:
            time = ticks if chain.discrete else up(stepping.time(ticks))
            yield Bound(Quantity.MIXING_TIME, Side.UPPER, time, "mixing-sketch", Rigour.PROBABLE)
            return
