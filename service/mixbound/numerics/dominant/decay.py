"""Proofs of how fast the powers of a matrix fall: by squaring it, or probably, by applying it to random vectors."""

import math

import numpy as np

from mixbound.core.budget import Budget
from mixbound.core.rounding import rounding_error, up
from mixbound.numerics.chance import generator_for
from mixbound.numerics.dominant.operator import Operator, frobenius, norm_bound

_MAX_SQUARINGS, _MAX_STEPS = 48, 20_000
_PROBES = 8
# A Gaussian row of 8 entries is shorter than 1/_LUCK with probability under 1e-16: a million uses stay under 1e-9.
_LUCK = 48.0
_RANGE = 1e100


def squaring_cost(n: int) -> float:
    return 5e-11 * n**3 + 1e-8 * n**2


def decay_by_squaring(operator: Operator, level: float, until: float, budget: Budget) -> tuple[float, float]:
    """Bounds on the spectral radius of D, and on ‖(z − D)⁻¹‖ wherever |z| ≥ level.

    It squares D/level until its norm is below `until`, and uses (1 − X)⁻¹ = (1 + X)(1 + X²)(1 + X⁴)⋯.
    """
    power, error = operator.dense()
    power, error, rounding = power / level, 2 * error / level, rounding_error(operator.n + 2)
    radius, resolvent, factors = math.inf, math.inf, 1 / level
    for squarings in range(_MAX_SQUARINGS):
        norm = norm_bound(power)
        bound = (norm + error) * (1 + rounding)
        radius = min(radius, level * bound ** (0.5**squarings) * (1 + rounding))
        resolvent = min(resolvent, factors / (1 - bound) if bound < 1 else math.inf)
        if not until < bound < _RANGE or error > norm or not budget.pays_for(squaring_cost(operator.n)):
            break
        budget.check()
        factors *= (1 + bound) * (1 + rounding)
        power, error = power @ power, (error * (2 * norm + error) + rounding * norm**2) * (1 + rounding)
    return radius, resolvent


def probing_cost(operator: Operator, more_columns: int = 0) -> float:
    products, columns = 2 if isinstance(operator.matrix, np.ndarray) else 6, len(operator.rows) + more_columns
    return products * operator.product_cost + (1.5e-9 * columns + 2e-8) * operator.n + 3e-5


def probes_needed(ratio: float, n: int) -> float:
    """About how many steps show any decay, if the spectral radius is `ratio` times the level."""
    return math.log(_LUCK * math.sqrt(_PROBES * n)) / (1 - ratio) if ratio < 1 else math.inf


def probed_norms(
    operator: Operator, level: float, until: float, seconds: float, seed: int, budget: Budget
) -> np.ndarray:
    """Probable bounds on the norms of (D/level)ᵗ for t = 0, 1, ..., until one is below `until`.

    For Gaussian probes Ω, ‖AΩ‖ ≥ ‖A‖·‖vᵀΩ‖, where v is A's top singular vector. The error made in step s is
    carried on by the next t − s steps, whose norm is already bounded.
    """
    steps, slip = min(int(seconds / probing_cost(operator)), _MAX_STEPS), 2 * operator.product_error / level
    # The solvers found the term of low rank, so the probes must share no random numbers with them.
    probes = generator_for(seed, operator.rows, operator.times(np.linspace(0, 1, operator.n))).standard_normal(
        (operator.n, _PROBES)
    )
    lengths, norms = np.full(steps + 1, frobenius(probes)), np.ones(steps + 1)
    for t in range(steps):
        if not until < norms[t] < _RANGE or not budget.pays_for(probing_cost(operator)):
            return norms[: t + 1]
        budget.check()
        probes = operator.times(probes)
        probes /= level
        lengths[t + 1], carried = frobenius(probes), slip * float(norms[t::-1] @ lengths[: t + 1])
        norms[t + 1] = _LUCK * (lengths[t + 1] + carried) * (1 + rounding_error(t + 8))
        if carried > 100 * lengths[t + 1]:
            return norms[: t + 2]
    return norms


def resolvent_by_probing(norms: np.ndarray, level: float) -> tuple[float, float]:
    """A circle, and a bound on ‖(z − D)⁻¹‖ outside it, from (1 − X)⁻¹ = (1 + X + ⋯ + Xᵗ⁻¹)(1 − Xᵗ)⁻¹.

    The circle is the level, or if no norm fell to ½, the least against which one does.
    """
    stretches = np.append(math.inf, (2 * norms[1:]) ** (1 / np.arange(1, norms.size)))
    last = int(stretches.argmin())
    stretch = max(float(stretches[last]), 1.0)
    total = float((norms[: last + 1] / stretch ** np.arange(last + 1)).sum())
    return up(level * stretch), up(2 * total / level, rounding_error(2000 * last)) if last else math.inf
