"""N as a dense matrix: its eigenpairs from LAPACK, and Cholesky tests that prove where its spectrum ends."""

import numpy as np
from scipy.linalg import lapack

from mixbound.core.rounding import UNIT, rounding_error
from mixbound.numerics.spectral.network import Network

_LIFT = 5.0  # Puts the null vector's eigenvalue above every other.


class Dense:
    def __init__(self, network: Network) -> None:
        self.n, self.root = network.n, network.root
        light, heavy, rates, ratios, exits = network.edges
        half = np.diag(exits / 2)
        half.put(light * np.intp(self.n) + heavy, -rates * ratios)
        self.matrix = half + half.T
        # What a Cholesky test cannot see (Rump 2006): its own rounding, on a trace below 5n + 5, and the matrix's.
        self.blur = 5 * (self.n + 1) * rounding_error(2 * self.n + 4) + 128 * UNIT

    @staticmethod
    def solve_cost(n: int) -> float:
        return 1e-10 * n**3 + 5e-8 * n**2

    @staticmethod
    def test_cost(n: int) -> float:
        return 1.2e-11 * n**3 + 1e-8 * n**2

    def lowest(self) -> np.ndarray:
        """The gap's vector."""
        return lowest_vector(self._lifted())

    def highest(self) -> np.ndarray:
        """The vector of the largest eigenvalue."""
        return lowest_vector(-self.matrix)

    def proves_gap_above(self, bound: float) -> bool:
        return cholesky(self._lifted(), -(bound + self.blur))

    def proves_all_below(self, bound: float) -> bool:
        return bound <= 4 and cholesky(-self.matrix, bound - self.blur)

    def _lifted(self) -> np.ndarray:
        return self.matrix + (_LIFT * self.root)[:, None] * self.root


def lowest_vector(matrix: np.ndarray) -> np.ndarray:
    """Of a symmetric matrix's least eigenvalue."""
    _, vectors, found, _, failed = lapack.dsyevr(matrix.T, range="I", il=1, iu=1)
    if failed or not found:  # Bisection can lose its way in a tight cluster.
        vectors = np.linalg.eigh(matrix)[1]
    return vectors[:, 0].copy()


def cholesky(matrix: np.ndarray, shift: float) -> bool:
    """Whether Cholesky's method completes on matrix + shift·I. The factor overwrites the matrix."""
    matrix.flat[:: len(matrix) + 1] += shift
    factor, failed = lapack.dpotrf(matrix.T, overwrite_a=True, clean=False)
    return not failed and bool(np.isfinite(factor.trace()))
