"""N on the span of a few orthonormal vectors, which are the rows of an array."""

from itertools import combinations

import numpy as np

from mixbound.core.rounding import rounding_error
from mixbound.numerics.spectral.network import Network


def least_on(network: Network, rows: np.ndarray) -> tuple[float, np.ndarray]:
    """A lower bound on the Rayleigh quotient over the span of orthonormal rows, and the vector that attains it."""
    if len(rows) == 1:
        return network.rayleigh(rows[0])[0], rows[0]
    least, quotients, most = np.array([network.rayleigh(row) for row in rows]).T
    form, doubt = np.diag(quotients), np.diag(most - least)
    for i, j in combinations(range(len(rows)), 2):
        # E(f,g) from sums over edges, like E(f,f): a product with N would round at the scale of N.
        together, apart = network.rayleigh(rows[i] + rows[j]), network.rayleigh(rows[i] - rows[j])
        form[i, j] = form[j, i] = (together[1] - apart[1]) / 2
        doubt[i, j] = doubt[j, i] = together[2] - together[0] + apart[2] - apart[0]
    values, vectors = np.linalg.eigh(form)
    # That covers eigh's own error, and the rows' small lack of orthogonality.
    rounding = values[-1] * len(rows) * rounding_error(8 * network.n + 100)
    return float(values[0] - doubt.sum(axis=1).max() - rounding), vectors[:, 0] @ rows


def residual_of(network: Network, rows: np.ndarray) -> float:
    """How far N takes the rows out of their own span, at most."""
    images = np.array([network.times(row) for row in rows])
    rounding = len(rows) * rounding_error(4 * network.max_degree + 160 + 16 * len(rows))
    return 1.01 * float(np.linalg.norm(images - (images @ rows.T) @ rows)) + rounding * max(
        network.edges.exits.max(), 1
    )
