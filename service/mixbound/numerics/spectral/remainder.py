"""What an elimination leaves: a dense network on the kept states, scaled so that the shift is 1."""

import math

import numpy as np
from scipy.linalg import lapack

from mixbound.core.rounding import rounding_error
from mixbound.numerics.jit import kernel
from mixbound.numerics.spectral.dense import cholesky, lowest_vector
from mixbound.numerics.spectral.network import HALVES

_LIFT = 4.0  # Puts the null vector's eigenvalue well above 1.


class Remainder:
    """It has as many eigenvalues below 1 as the whole network has below the shift. Each serves for one question."""

    def __init__(self, weights: np.ndarray, masses: np.ndarray, exponent: np.ndarray) -> None:
        self._scale = np.sqrt(masses)
        self._lifted, self._root, trace = _lift(weights, self._scale, exponent)
        # The rounding in its entries and in Cholesky's method (Rump 2006). Not finite if anything overflowed.
        self._blur = (trace + masses.size) * rounding_error(6 * masses.size + 64)

    def gap_exceeds_one(self) -> bool:
        return self._blur < 1 and cholesky(self._lifted, -1 - self._blur)

    def gap_is_below_one(self) -> bool:
        if not self._blur < 1:
            return False
        vector = lowest_vector(self._lifted)
        return bool(vector @ self._lifted @ vector + 2 * self._blur <= vector @ vector)

    def count_below_one(self) -> int | None:
        return 1 + int((np.linalg.eigvalsh(self._lifted) < 1).sum()) if self._blur < 1 else None

    def solve(self, right: np.ndarray) -> np.ndarray:
        """With the factor that `gap_exceeds_one` left. Along the root it inverts _LIFT − 1, where −1 is wanted."""
        right = right / self._scale
        solution = lapack.dpotrs(self._lifted.T, right)[0]
        return (solution - (1 + 1 / (_LIFT - 1)) * (right @ self._root) * self._root) / self._scale


@kernel
def _lift(weights: np.ndarray, scale: np.ndarray, exponent: np.ndarray) -> tuple[np.ndarray, np.ndarray, float]:
    """From the packed upper triangle of weights: N plus _LIFT on its null vector, that vector, and the trace."""
    size, logs = scale.size, np.log2(scale) + (exponent - exponent.max())
    root, diagonal, matrix = np.exp2(logs - logs.max()), np.zeros(size), np.empty((size, size))
    root /= math.sqrt((root * root).sum())
    inverse, entry = 1 / scale, 0
    for i in range(size):
        for j in range(i + 1, size):
            half = HALVES[min(abs(exponent[i] - exponent[j]), HALVES.size - 1)]
            weight, heavier = weights[entry], exponent[j] > exponent[i]
            diagonal[i] += weight * inverse[i] * inverse[i] * (1.0 if heavier else half * half)
            diagonal[j] += weight * inverse[j] * inverse[j] * (half * half if heavier else 1.0)
            matrix[i, j] = matrix[j, i] = _LIFT * root[i] * root[j] - weight * inverse[i] * inverse[j] * half
            entry += 1
        matrix[i, i] = diagonal[i] + _LIFT * root[i] * root[i]
    return matrix, root, diagonal.sum() + _LIFT
