"""Lanczos's method on N, from two independent random starts.

A bound fails only if both starts are unlucky, so each may fail with the square root of the whole chance. That takes
fewer steps, and bears far more rounding. The second start also checks the first one's value.
"""

import math
from dataclasses import dataclass

import numpy as np

from mixbound.core.budget import Budget
from mixbound.core.rounding import UNIT
from mixbound.numerics.spectral import tridiagonal
from mixbound.numerics.spectral.recurrence import Layout, Recurrence
from mixbound.numerics.spectral.steps import row_roundings

# For each start. Its square leaves room for 13 chains in one report: each has two ends, and its deflated runs.
_CHANCE = 5e-6
VALUE_DOUBT = 6.0  # At this multiple of the chance, one value is wrong with probability under 1e-9.
MAX_DEFLATED = 16  # These runs share one chance.
# Later vectors are not kept, so a Ritz vector that needs them takes a second run.
_BASIS_BYTES, _BASIS_VECTORS = 2**28, 2048
_SECONDS_PER_LOOK, _SECONDS_PER_CALL = 1e-4, 0.3  # Modelled: of a look at T, and between two looks at the deadline.
_SECONDS_PER_ENTRY = 2e-9  # Of a projection.


@dataclass(frozen=True, eq=False)
class RitzPair:
    value: float
    residual: float
    weights: np.ndarray  # Of the Lanczos vectors.


class Lanczos:
    """Works on what is orthogonal to the root and to `deflated`, whose rows have residuals of at most `residual`.

    A `sign` of 1 asks about the low end of N's spectrum, and −1 about the low end of −N's.
    """

    def __init__(
        self,
        layout: Layout,
        rng: np.random.Generator,
        budget: Budget,
        deflated: np.ndarray | None = None,
        residual: float = 0.0,
    ) -> None:
        network = layout.network
        self.layout, self.budget = layout, budget
        projections = 0 if deflated is None or not len(deflated) else len(deflated) + 2  # In each step.
        self._step_cost = layout.step_cost + _SECONDS_PER_ENTRY * projections * layout.size
        self._away = layout.inwards(network.root[None] if deflated is None else np.vstack([network.root, deflated]))
        self._starts = rng.standard_normal((layout.size, 2))
        self._starts[network.n :] = 0
        self._run = Recurrence(layout, self._away, self._starts)
        # A Gaussian's component on a given unit vector is below t with probability under 0.8t.
        chance = _CHANCE if deflated is None else _CHANCE / math.sqrt(MAX_DEFLATED)
        self._unlikely = (1.24 * chance / self._run.start_lengths).tolist()
        # Bounds the error in applying N to a unit vector, in the recurrence around that, and in solving with T.
        operations = 1.01 * row_roundings(network.max_degree) + 84 + 8 * len(self._away)
        self.noise = operations * UNIT * max(float(network.edges.exits.max()), 1.0) + 1e-7 * residual
        # The first start's. Rows that are never written take no memory. A bound on what is deflated needs none.
        rows = 0 if residual else min(_BASIS_BYTES // (4 * layout.size), _BASIS_VECTORS)
        self._basis = np.empty((rows, layout.size), np.float32)
        self.steps = 0

    @property
    def kept_steps(self) -> int:
        return min(self.steps, len(self._basis))

    @staticmethod
    def steps_for(gap: float) -> float:
        """About as many as it takes if the next eigenvalue is twice the gap."""
        return 15 / math.sqrt(max(gap, 1e-16))

    def extend(self, max_steps: float = math.inf) -> bool:
        """Take some more steps, unless the run is exhausted, at `max_steps`, or out of budget."""
        # So many that the looks at T cost as much as the steps taken beyond need. Few runs need under 50.
        look = _SECONDS_PER_LOOK + 2e-7 * self.steps
        steps = min(max(int(math.sqrt(2 * max(self.steps, 50) * look / self._step_cost)), 4), self._steps_per_call)
        room = len(self._basis) - self.steps
        steps, repeat = (min(steps, room), 0) if room > 0 else (steps, self.steps // 2)
        affordable = self.budget.affords((steps + repeat) * self._step_cost) or not self.steps
        if all(self._run.exhausted) or self.steps >= max_steps or not affordable:
            return False
        self.budget.check()
        self.budget.spend(steps * self._step_cost)
        self._run.advance(steps, self._basis[self.steps :])
        self.steps += steps
        return True

    def lowest(self, sign: int, *, start: int = 0, steps: int | None = None) -> RitzPair:
        """As it was after `steps` steps, if that is given."""
        alpha, beta = self._run.alphas[start][:steps], self._run.betas[start][:steps]
        value, weights = tridiagonal.lowest_pair(sign * alpha, beta)
        if sign < 0:
            weights[1::2] *= -1  # Undoes the change of sign that kept the off-diagonal entries positive.
        return RitzPair(value, abs(weights[-1]) * beta[-1], weights)

    def doubt(self, sign: int, bound: float) -> tuple[float, float]:
        """The spectrum lies above `bound` once these add up to under 1. More steps shrink only the first."""
        shrinking = lasting = 0.0
        for alpha, beta, unlikely in zip(self._run.alphas, self._run.betas, self._unlikely, strict=True):
            first, second = tridiagonal.hidden_component(sign * alpha, beta, bound, self.noise)
            shrinking, lasting = max(shrinking, first / unlikely), max(lasting, second / unlikely)
        return shrinking, lasting

    def reach(self, sign: int, low: float, high: float) -> float:
        """The best probable lower bound on the spectrum between `low` and `high`, or else `low`."""
        return min(
            tridiagonal.reach(sign * alpha, beta, low, high, self.noise, unlikely)
            for alpha, beta, unlikely in zip(self._run.alphas, self._run.betas, self._unlikely, strict=True)
        )

    def vector(self, pair: RitzPair, *, precise: bool = False) -> np.ndarray:
        """The first start's Ritz vector, to single precision unless `precise`."""
        if precise or self.kept_steps < pair.weights.size:
            vector = self._replay(pair.weights)
        else:
            vector = (pair.weights.astype(np.float32) @ self._basis[: pair.weights.size]).astype(float)
        vector -= (self._away @ vector) @ self._away
        return self.layout.outwards(vector / math.sqrt(vector @ vector))

    def _replay(self, weights: np.ndarray) -> np.ndarray:
        run, vector = Recurrence(self.layout, self._away, self._starts), np.zeros(self.layout.size)
        for done in range(0, weights.size, self._steps_per_call):
            self.budget.check()
            some = weights[done : done + self._steps_per_call]
            self.budget.spend(some.size * self._step_cost)
            vector += run.advance(some.size, weights=some)
        return vector

    @property
    def _steps_per_call(self) -> int:
        return max(1, int(_SECONDS_PER_CALL / self._step_cost))
