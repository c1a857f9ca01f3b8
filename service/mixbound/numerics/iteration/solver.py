"""BiCGSTAB, corrected by its residual, within a stock of products."""

import math

import numpy as np
from scipy.sparse import csr_array

from mixbound.core.budget import Budget
from mixbound.core.rounding import TINY, UNIT
from mixbound.numerics.iteration.residuals import residual
from mixbound.numerics.iteration.sweeps import bicgstab_step, diagonal_places, sweep

GOOD_ERROR = 2e-7  # An error that leaves both ends of an interval within 1e-6 of each other.
_ROUNDS = 8
_FINEST = 1e-12  # By which one solve can shrink a residual.
_SPREAD = 30  # How much less the largest entry of a residual may shrink than its length.


class Iteration:
    """A stock of products with matrices the size of `moves`, paid for as they are used."""

    def __init__(self, moves: csr_array, budget: Budget, products: int) -> None:
        self._budget, self._cost = budget, 1.5e-9 * moves.nnz + 1.5e-8 * moves.shape[0] + 5e-6
        self.products = min(products, int(budget.allowance / self._cost))
        # BiCGSTAB's usual choice, the first residual, is all but a null vector when b is constant.
        self._shadow = np.random.default_rng(0).random(moves.shape[0]) - 0.5

    def use(self, products: int) -> None:
        self.products -= products
        self._budget.spend(products * self._cost)
        self._budget.check()

    def solve(self, moves: csr_array, exits: np.ndarray, ground: np.ndarray, b: np.ndarray, goal: float) -> np.ndarray:
        """Roughly (diag(exits) − moves)⁻¹b, 0 on `ground`, by BiCGSTAB. `goal` is the residual to reach, against b."""
        scale = np.divide(1, exits, out=np.zeros(b.size), where=exits > 0)
        scale[ground] = 0
        size = float(np.abs(b * scale).max())
        if not 0 < size < math.inf or self.products < 2:
            return np.zeros(b.size)
        rows = moves.indptr, diagonal_places(moves.indptr, moves.indices), moves.indices, moves.data, scale
        vectors = np.zeros((7, b.size))
        solution, missed, direction, shadow = vectors[:4]
        sweep(rows, b * scale / size, missed, False)
        direction[:], shadow[:] = missed, self._shadow
        wanted = goal**2 * (square := float(missed @ missed))
        while wanted < square < math.inf and self.products >= 2:
            self.use(2)
            square = bicgstab_step(rows, vectors)
        sweep(rows, solution, solution, True)
        return size * solution if float(np.abs(solution).max()) * size < math.inf else np.zeros(b.size)

    def refined(
        self, moves: csr_array, exits: np.ndarray, ground: np.ndarray, b: np.ndarray, error: float, enough: float
    ) -> tuple[np.ndarray, np.ndarray]:
        """A solution, corrected until its residual stops falling or is under `enough`, and `residual`'s bound."""
        best, missed, bound, worst = np.zeros(b.size), b, np.abs(b), math.inf
        free = np.delete(np.arange(b.size), ground)
        for _ in range(_ROUNDS):
            goal = max(enough / (_SPREAD * float(bound.max()) + TINY), _FINEST)
            x = best + self.solve(moves, exits, ground, missed, goal)
            missed, next_bound = residual(moves, ground, x, b, error)
            before, worst = worst, (next_bound[free] / exits[free]).max(initial=0)
            if worst < before:
                best, bound = x, next_bound
            if bound.max() <= enough or not worst < before / 4 or self.products < 2:
                break
        return best, bound

    def passage_times(
        self, moves: csr_array, exits: np.ndarray, ground: np.ndarray, error: float, goal: float
    ) -> tuple[np.ndarray, float]:
        """The expected times to reach `ground`, and their error. By the maximum principle it is the residual."""
        times, bound = self.refined(moves, exits, ground, np.ones(exits.size), error, goal)
        found = _log_range(float(bound.max()))
        if found > max(goal, GOOD_ERROR / 10) and np.delete(times, ground).min() > 0:
            # The residual is often large only where the chain spends little time. A⁻¹ of it weighs it by that time.
            slips, left = self.refined(moves, exits, ground, bound, error, enough=0.0)
            share = float((np.delete(slips, ground) / np.delete(times, ground)).max())
            found = min(found, _log_range(max(share, 0.0)) + _log_range(float(left.max())))
        return times, found


def _log_range(share: float) -> float:
    """The error that covers factors of 1 ± share."""
    return -math.log1p(-share) * (1 + 8 * UNIT) if share < 1 else math.inf
