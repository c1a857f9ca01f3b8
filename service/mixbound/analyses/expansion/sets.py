"""Finding sets with few neighbours. `graph` is symmetric, with a 1 for each edge."""

from dataclasses import dataclass
from fractions import Fraction

import numpy as np
from scipy.sparse import csr_array

from mixbound.core.bounds import Bound, Quantity, Side
from mixbound.core.rounding import up


@dataclass(frozen=True, eq=False)
class StateSet:
    inside: np.ndarray
    size: int
    boundary: int  # The states outside it that have a neighbour in it.

    @classmethod
    def of(cls, graph: csr_array, states: np.ndarray) -> "StateSet":
        inside = np.zeros(graph.shape[0], dtype=bool)
        inside[states] = True
        return cls(inside, int(inside.sum()), int(np.count_nonzero((graph @ inside)[~inside])))

    @property
    def ratio(self) -> Fraction:
        return Fraction(self.boundary, self.size)

    def bound(self) -> Bound:
        value = up(self.boundary / self.size) if self.boundary else 0.0
        witness = {"size": self.size, "boundary": self.boundary}
        return Bound(Quantity.VERTEX_EXPANSION, Side.UPPER, value, "any-set", witness=witness)


def best_prefix(graph: csr_array, order: np.ndarray) -> StateSet:
    """Among the prefixes of at most n/2 states, in a connected graph."""
    n = order.size
    rank = np.empty(n, np.int32)
    rank[order] = np.arange(n)
    # A state joins the boundary with its first neighbour, and leaves it on joining the prefix itself.
    joins = np.minimum(np.minimum.reduceat(rank[graph.indices], graph.indptr[:-1]), rank)
    sizes = np.arange(1, n // 2 + 1)
    boundaries = np.bincount(joins, minlength=n).cumsum()[: n // 2] - sizes
    return StateSet.of(graph, order[: (boundaries / sizes).argmin() + 1])
