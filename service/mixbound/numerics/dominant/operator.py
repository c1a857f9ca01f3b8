"""A matrix less a term of low rank, and how far its computed products can be from the truth."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from mixbound.core.rounding import TINY, rounding_error

IN_CACHE = 20_000  # States.


@dataclass(frozen=True, eq=False)
class Operator:
    """It stands for any matrix within `blur`, in the 2-norm, of matrix − columns @ rows."""

    matrix: np.ndarray | csr_array
    columns: np.ndarray
    rows: np.ndarray
    blur: float
    norm: float  # At least that of `matrix`, with every entry taken as positive.

    @property
    def n(self) -> int:
        return self.matrix.shape[0]

    @cached_property
    def size(self) -> float:
        """A bound on the 2-norm, with every entry of both terms taken as positive."""
        return self.norm + frobenius(self.columns) * frobenius(self.rows)

    @cached_property
    def product_error(self) -> float:
        """How far a computed product with a unit vector, from either side, can be from the true one."""
        return self.blur + rounding_error(self.n + len(self.rows) + 4) * self.size

    @property
    def row_error(self) -> float:
        """The same from the right, but for a combination of the columns. It does not grow with n."""
        longest = self.n if isinstance(self.matrix, np.ndarray) else int(np.diff(self.matrix.indptr).max())
        return self.blur + rounding_error(longest) * self.norm + rounding_error(len(self.rows) + 4) * self.size

    @cached_property
    def product_cost(self) -> float:
        """For two vectors."""
        if isinstance(self.matrix, np.ndarray):
            return 5e-10 * self.matrix.size + 2e-5
        return (5e-10 if self.n < IN_CACHE else 1.5e-9) * self.matrix.nnz + 1e-6

    def times(self, vectors: np.ndarray) -> np.ndarray:
        return self.matrix @ vectors - np.dot(self.columns, self.rows @ vectors)

    @property
    def transposed(self) -> "Operator":
        return replace(self, matrix=self.matrix.T, columns=self.rows.T, rows=self.columns.T)

    def less(self, columns: np.ndarray, rows: np.ndarray, blur: float = 0.0) -> "Operator":
        """With a further term of low rank taken away, which is right to `blur`."""
        columns, rows = np.hstack([self.columns, columns]), np.vstack([self.rows, rows])
        return replace(self, columns=columns, rows=rows, blur=self.blur + blur)

    def dense(self) -> tuple[np.ndarray, float]:
        """The matrix, and how far it is from the true one."""
        matrix = self.matrix if isinstance(self.matrix, np.ndarray) else self.matrix.toarray()
        return matrix - self.columns @ self.rows, self.blur + rounding_error(len(self.rows) + 4) * self.size


def frobenius(array: np.ndarray) -> float:
    """Never below the true norm."""
    return math.sqrt(np.vdot(array, array) + array.size * TINY) * (1 + rounding_error(array.size + 4))


def norm_bound(matrix: np.ndarray) -> float:
    """At least the 2-norm of the entries' magnitudes."""
    sizes, n = abs(matrix), max(matrix.shape)
    by_sums = math.sqrt(sizes.sum(axis=0).max()) * math.sqrt(sizes.sum(axis=1).max()) * (1 + rounding_error(n + 4))
    return min(by_sums, frobenius(matrix))
