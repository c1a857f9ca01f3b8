"""Arnoldi's method from two independent random starts, on a power of the matrix and with no restarts.

A power spreads the leading eigenvalues apart, so the basis stays short. The operator's term of low rank must be a
multiple of one unit eigenvector, the *root*, and the runs work modulo that.
"""

import hashlib
from collections.abc import Iterator

import numpy as np
from scipy.linalg import eig
from scipy.sparse import csr_array

from mixbound.core.budget import Budget
from mixbound.numerics.dominant.operator import Operator
from mixbound.numerics.jit import kernel

_MAX_STEPS, _MAX_BYTES, _FIRST_STEPS = 400, 2**29, 12
_CONVERGED, _FAR_OFF = 3e-14, 1e-3  # Relative residuals. From the second it takes three times as long.
_SQUARINGS = 13
NEGLIGIBLE = 1e-140  # A length whose square may have underflowed.

Arrays = tuple[np.ndarray, ...]


def best_stride(operator: Operator) -> int:
    """One at which the products cost about as much as the rest of a step.

    It is prime, so that eigenvalues which differ by a root of unity seldom meet in the power.
    """
    per_row = operator.matrix.size / operator.n
    return 5 if per_row > 100 else 11 if per_row > 16 else 17 if operator.n < 4000 else 23 if per_row > 6 else 47


class Arnoldi:
    """In each run, matrixˢ·V[j] = Σ H[i,j]·V[i] + a multiple of the root, but for rounding. Here s is `stride`."""

    def __init__(self, operator: Operator, stride: int, seconds: float, seed: int, budget: Budget) -> None:
        self.operator, self.stride, self._seconds, self._budget = operator, stride, seconds, budget
        n, matrix = operator.n, operator.matrix
        self._most = max(1, min(_MAX_STEPS, n - 1, _MAX_BYTES // (16 * n) - 2))
        self._basis = np.empty((2, self._most + 2, n))  # The root, and then V.
        self._shares = np.zeros((2, self._most + 1, self._most + 2))  # Of the basis, in the start and in each image.
        self.lengths = np.eye(stride + 1)[0]  # The greatest length of any V[j] after each product.
        self.steps, self.spent, self.finished = 0, 0.0, False
        self._rows: Arrays = (matrix,) if isinstance(matrix, np.ndarray) else _sorted_rows(matrix)
        # With the same starts for all chains, some chain's slowest mode would hide from them.
        digest = hashlib.sha256(b"".join(array.tobytes() for array in self._rows)).digest()
        self._basis[:, 0] = operator.columns.T
        self._basis[:, 1] = np.random.default_rng([seed, int.from_bytes(digest)]).standard_normal((2, n))
        _orthonormalise(self._basis, 1, self._shares)

    def rounds(self) -> Iterator[None]:
        """Pause when the leading Ritz pair has converged, and then after each half as many steps again."""
        self._extend(_FIRST_STEPS)
        while (residual := _leading_residual(self.hessenberg(0).copy())) > _CONVERGED and not self.finished:
            self._extend(max(2, self.steps // 12))
            self.finished |= residual > _FAR_OFF and self.spent > self._seconds / 3
        yield None
        while self._extend(self.steps // 2):
            yield None

    def start_length(self, run: int) -> float:
        return float(self._shares[run, 0, 1])

    def hessenberg(self, run: int) -> np.ndarray:
        """H, with one more row than columns."""
        return self._shares[run, 1 : self.steps + 1, 1 : self.steps + 2].T

    def ritz(self, run: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """H's eigenvalues by falling modulus, and its left and right vectors."""
        values, left, right = eig(self.hessenberg(run)[:-1], left=True, check_finite=False)
        order = np.argsort(-np.abs(values), kind="stable")
        return values[order], left[:, order], right[:, order].astype(complex)

    def lifted(self, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The first run's Ritz vectors, their Rayleigh quotients for one product, and their residuals."""
        basis, root = self._basis[0, 1 : self.steps + 1].T, self.operator.columns
        parts = basis @ np.ascontiguousarray(weights, complex).view(float)
        vectors, images = parts.view(complex), self.operator.times(parts)
        images = (images - root * (root.T @ images)).view(complex)
        values = np.einsum("ij,ij->j", vectors.conj(), images) / np.maximum(np.linalg.norm(vectors, axis=0) ** 2, 0.5)
        return vectors, values, np.linalg.norm(images - vectors * values, axis=0)

    def _extend(self, steps: int) -> bool:
        n, products, before = self.operator.n, self.stride * self.operator.product_cost, self.steps
        while self.steps < before + steps and not self.finished:
            cost = products + 1e-9 * n * (self.steps + 8) + 3e-8 * self.steps**2  # The last is for decomposing H.
            self._budget.check()
            self._budget.spend(cost)
            self.spent += cost
            self.steps += 1
            self._basis[:, self.steps + 1] = self._power(self._basis[:, self.steps].T.copy()).T
            _orthonormalise(self._basis, self.steps + 1, self._shares)
            self.finished = self.steps == self._most or self.spent + cost > self._seconds
        return self.steps > before

    def _power(self, pair: np.ndarray) -> np.ndarray:
        if not isinstance(self.operator.matrix, np.ndarray):
            return _sparse_power(self._rows, pair, self.lengths)
        for done in range(1, self.stride + 1):
            pair = np.column_stack([self.operator.times(vector) for vector in pair.T])
            self.lengths[done] = max(self.lengths[done], np.linalg.norm(pair))
        return pair


def _sorted_rows(matrix: csr_array) -> Arrays:
    lengths = np.diff(matrix.indptr).clip(max=255).astype(np.uint8)  # NumPy sorts bytes by counting.
    return _by_length(matrix.indptr, matrix.indices, matrix.data, lengths.argsort(kind="stable"))


@kernel
def _by_length(indptr: np.ndarray, heads: np.ndarray, values: np.ndarray, order: np.ndarray) -> Arrays:
    """The rows in that order, so that the processor can guess where each ends. State x is at 2x in a pair."""
    ends, new_heads, new_values = np.empty(order.size, np.uint32), np.empty(heads.size, np.uint32), np.empty(heads.size)
    end = 0
    for row in range(order.size):
        for entry in range(indptr[order[row]], indptr[order[row] + 1]):
            new_heads[end], new_values[end] = 2 * heads[entry], values[entry]
            end += 1
        ends[row] = end
    return (2 * order).astype(np.uint32), ends, new_heads, new_values


@kernel
def _sparse_power(rows: Arrays, now: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """Multiply two columns at once, and raise `lengths` to theirs after each product. Overwrites `now`."""
    order, ends, heads, values = rows
    source, target, one = now.ravel(), np.empty(now.size), np.uint64(1)
    for done in range(1, lengths.size):
        entry, first_square, second_square = np.uint64(0), 0.0, 0.0
        for row in range(order.size):
            first = second = 0.0
            while entry < ends[row]:
                head = np.uint64(heads[entry])
                first, second = first + values[entry] * source[head], second + values[entry] * source[head + one]
                entry += one
            state = np.uint64(order[row])
            target[state], target[state + one] = first, second
            first_square, second_square = first_square + first * first, second_square + second * second
        lengths[done] = max(lengths[done], np.sqrt(max(first_square, second_square)))
        source, target = target, source
    return source.reshape(now.shape)


@kernel
def _orthonormalise(basis: np.ndarray, last: int, shares: np.ndarray) -> None:
    """Modified Gram–Schmidt, with a second pass if the first cancelled much."""
    for run in range(2):
        vector = basis[run, last]
        length = np.sqrt(np.dot(vector, vector))
        for _ in range(2):
            for i in range(last):
                earlier = basis[run, i]
                share = np.dot(earlier, vector)
                shares[run, last - 1, i] += share
                for x in range(vector.size):
                    vector[x] -= share * earlier[x]
            before, length = length, np.sqrt(np.dot(vector, vector))
            if length > before / 30:
                break
        shares[run, last - 1, last], scale = length, 1 / length if length > NEGLIGIBLE else 0.0
        for x in range(vector.size):
            vector[x] *= scale


@kernel
def _leading_residual(hessenberg: np.ndarray) -> float:
    """Roughly that of the leading Ritz pairs, against their value. Squaring H is far quicker than decomposing it."""
    power = hessenberg[:-1]
    for _ in range(_SQUARINGS):
        entries = power.ravel()
        power = np.dot(power, power) / (np.dot(entries, entries) + NEGLIGIBLE)
    image = np.dot(hessenberg, power[:, 0].copy())
    return abs(image[-1]) / (np.sqrt(np.dot(image, image)) + NEGLIGIBLE)
