"""Count the eigenvalues of a network that is one line of states, below many shifts in one pass, to relative accuracy.

Eliminating the states in order from E(f,f) − sΣπf² leaves state k with r(k) in place of s, where r(0) = s and
r(k+1) = s + back(k)·r(k)/(forth(k) − r(k)). The pivots are forth(k) − r(k), and at the last state −r. By Sylvester's
law as many are negative as there are eigenvalues below s.

Rounding: a computed step is an exact one with forth(k) and back(k) changed by 6 roundings between them, and the rates
start with 6 more. N is BᵀB for the bidiagonal B of their square roots, so no eigenvalue moves by more than the product
of all those factors (Demmel and Kahan 1990). Underflow moves ‖B‖ by under 1e-153, a share 1e-10 of √LEAST_SHIFT.
"""

import numpy as np

from mixbound.core.rounding import TINY, UNIT, rounding_error
from mixbound.numerics.jit import kernel
from mixbound.numerics.spectral.inertia import LEAST_SHIFT
from mixbound.numerics.spectral.network import Network

# Where the shifts cut a bracket, in the logarithm. Sixteen cost little more than one, which waits for each division.
_CUTS = np.arange(1, 17) / 17
_FIRST_CUTS = 1 - 0.6 ** np.arange(16)  # Most are near the upper end, which is a good guess unless the chain is stiff.


class Line:
    def __init__(self, network: Network, hops: np.ndarray) -> None:
        """`hops` is each state's distance from one end."""
        light, heavy, rates, ratios, _ = network.edges
        self._rates = np.empty((2, network.n - 1))  # Along each edge: away from that end, and back.
        at_light, at_heavy = hops.take(light), hops.take(heavy)
        inwards, place = (at_light > at_heavy).view(np.int8), np.minimum(at_light, at_heavy)
        self._rates[inwards, place], self._rates[1 - inwards, place] = rates, rates * ratios * ratios
        np.maximum(self._rates, TINY, out=self._rates)
        self.error = rounding_error(12 * network.n) + 2e-10  # Of each eigenvalue that is counted.
        self.pass_cost = 1.5e-8 * network.n  # Modelled seconds.

    def narrow(self, low: float, high: float) -> tuple[float, float]:
        """The part of a bracket that holds the gap, up to `error`. If `low` is 0 the first cut is at LEAST_SHIFT."""
        least = max(low, LEAST_SHIFT)
        shifts = least * (high / least) ** (_CUTS if low else _FIRST_CUTS)
        above = np.append(_counts(self._rates[0], self._rates[1], shifts) > 1, True).argmax()
        ends = [low, *shifts.tolist(), high]
        return ends[above], ends[above + 1]


@kernel
def _counts(forth: np.ndarray, back: np.ndarray, shifts: np.ndarray) -> np.ndarray:
    left, counts = shifts.copy(), np.zeros(shifts.size, np.int64)
    for k in range(forth.size):
        ahead, behind = forth[k], back[k]
        for j in range(shifts.size):
            pivot = ahead - left[j]
            pivot = pivot if pivot != 0 else 2 * UNIT * ahead
            counts[j] += pivot < 0
            left[j] = shifts[j] + behind * (left[j] / pivot)
    return counts + (left > 0)
