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
from mixbound.numerics.spectral.network import HALVES, Network

# Where the shifts cut a bracket. Sixteen cost little more than one, which waits for each of its divisions in turn.
_CUTS = np.arange(1, 17) / 17


class Line:
    def __init__(self, network: Network, hops: np.ndarray) -> None:
        """`hops` is each state's distance from one end."""
        masses = network.log_mass, network.mantissa, network.exponent
        self._rates = _rates(*network.pattern, network.moves.data, 1 / network.unit, *masses, hops)
        self.error = rounding_error(12 * network.n) + 2e-10  # Of each eigenvalue that is counted.

    def narrow(self, low: float, high: float) -> tuple[float, float]:
        """The part of a bracket that holds the gap, up to `error`. If `low` is 0 the first cut is at LEAST_SHIFT."""
        least = max(low, LEAST_SHIFT)
        shifts = least * (high / least) ** (_CUTS if low else _CUTS - _CUTS[0])
        above = np.append(_counts(*self._rates, shifts) > 1, True).argmax()
        ends = [low, *shifts.tolist(), high]
        return ends[above], ends[above + 1]


@kernel
def _rates(
    indptr: np.ndarray,
    heads: np.ndarray,
    rates: np.ndarray,
    scale: float,
    log_mass: np.ndarray,
    mantissa: np.ndarray,
    exponent: np.ndarray,
    hops: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """The network's rates along each edge, away from the first end and back."""
    forth, back = np.empty(hops.size - 1), np.empty(hops.size - 1)
    for x in range(hops.size):
        for move in range(indptr[x], indptr[x + 1]):
            y = heads[move]
            if log_mass[x] < log_mass[y] or (log_mass[x] == log_mass[y] and x < y):
                ratio = mantissa[x] / mantissa[y] * HALVES[min(exponent[y] - exponent[x], HALVES.size - 1)]
                there, home = max(rates[move] * scale, TINY), max(rates[move] * scale * ratio * ratio, TINY)
                edge = min(hops[x], hops[y])
                forth[edge], back[edge] = (there, home) if hops[x] < hops[y] else (home, there)
    return forth, back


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
