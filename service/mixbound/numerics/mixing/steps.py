"""Kernels that apply polynomials in a sparse matrix M to vectors.

They index with unsigned integers, which spares numba's test for negative ones and lets the loops vectorise.
"""

import numpy as np
from numpy import uint64

from mixbound.numerics.jit import kernel

Matrix = tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]  # Where each row starts, heads, entries; the diagonal.
Pair = tuple[np.ndarray, np.ndarray]
_1, _2, _3 = np.arange(1, 4, dtype=uint64)


@kernel
def add_terms(
    matrix: Matrix, terms: Pair, scale: float, back: float, first: int, weights: np.ndarray, sums: np.ndarray
) -> None:
    """Add weights[k, j]·v(first + k) to sums[j], where v(k + 1) = scale·M·v(k) − back·v(k − 1).

    terms[k % 2] holds v(k). Each v is several columns side by side, or one vector, which is then a row: vM.
    As Chebyshev's polynomials need, the first step is halved if `back` is not 0.
    """
    width = uint64(terms[0].size // matrix[3].size)
    for k in range(len(weights)):
        now, before = terms[(first + k) % 2], terms[(first + k + 1) % 2]
        factor = scale / 2 if back and first + k == 1 else scale
        if first + k and width == 1:
            _step_row(matrix, factor, back, before, now)
        elif first + k:
            _step_columns(matrix, factor, back, before, now, width)
        if k % 2 or k == len(weights) - 1:  # Two terms at once, for half the passes over `sums`.
            for j in range(len(sums)):
                earlier, later, total = weights[k - 1, j] if k % 2 else 0.0, weights[k, j], sums[j]
                for entry in range(total.size if earlier or later else 0):
                    total[entry] += earlier * before[entry] + later * now[entry]


@kernel
def _step_row(matrix: Matrix, scale: float, back: float, now: np.ndarray, then: np.ndarray) -> None:
    indptr, heads, moves, holding = matrix
    for state in range(holding.size):
        then[state] = scale * holding[state] * now[state] - back * then[state]
    for state in range(holding.size):
        mass = scale * now[state]
        if abs(mass) > 1e-290:  # Subnormal arithmetic is slow, and the caller allows for what is dropped.
            for move in range(uint64(indptr[state]), uint64(indptr[state + 1])):
                then[np.uint32(heads[move])] += mass * moves[move]


@kernel
def _step_columns(matrix: Matrix, scale: float, back: float, now: np.ndarray, then: np.ndarray, width: uint64) -> None:
    """Four moves at once, since starting the innermost loop costs as much as running it."""
    indptr, heads, moves, holding = matrix
    for state in range(holding.size):
        here, stay, last = uint64(state) * width, scale * holding[state], uint64(indptr[state + 1]) - _1
        for lane in range(width):
            then[here + lane] = stay * now[here + lane] - back * then[here + lane]
        for move in range(indptr[state], indptr[state + 1], 4):
            a = uint64(move)
            b, c, d = min(a + _1, last), min(a + _2, last), min(a + _3, last)  # A repeat of the last counts for 0.
            pa, pb, pc, pd = moves[a], moves[b] * (b > a), moves[c] * (c > b), moves[d] * (d > c)
            a, b, c, d = uint64(heads[a]), uint64(heads[b]), uint64(heads[c]), uint64(heads[d])
            for lane in range(width):
                pair = pa * now[a * width + lane] + pb * now[b * width + lane]
                then[here + lane] += scale * (pair + (pc * now[c * width + lane] + pd * now[d * width + lane]))


@kernel
def largest_flow_ratio(indptr: np.ndarray, heads: np.ndarray, moves: np.ndarray, pi: np.ndarray) -> float:
    """Of π(x)P(x,y) to π(y)P(y,x). The pattern is symmetric and sorted, so each row's moves are met in order."""
    reverse, largest = indptr[:-1].copy(), 1.0
    for tail in range(pi.size):
        for move in range(indptr[tail], indptr[tail + 1]):
            head = heads[move]
            largest = max(largest, pi[tail] / pi[head] * (moves[move] / moves[reverse[head]]))
            reverse[head] += 1
    return largest
