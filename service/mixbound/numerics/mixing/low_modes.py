"""Every eigenpair of a sparse positive semi-definite matrix below a cut, with a proof that none is missing."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csc_array, diags_array, eye_array
from scipy.sparse.linalg import ArpackError, LinearOperator, SuperLU, eigsh, splu

from mixbound.core.budget import Budget
from mixbound.core.errors import NotApplicable
from mixbound.core.rounding import UNIT, rounding_error

_RESTARTS = 30
_FEW = 8  # Pairs. With more, the next eigenvalue is seldom far off.
_RAISE, _RAISES, _HIGHEST_CUT = 8, 6, 0.25


@dataclass(frozen=True)
class LowModes:
    values: np.ndarray
    vectors: np.ndarray  # As columns, orthonormal but for rounding.
    residual: float  # At least ‖AV − VΛ‖.
    rest: float  # No more eigenvalues than `values` holds lie below this.


def low_modes(matrix: csc_array, cut: float, most: int, budget: Budget) -> LowModes:
    """`matrix` is exactly symmetric, and already ordered for little fill. Refuses more than `most` pairs.

    The cut is raised while that takes in no more pairs, since the error of an expansion in them falls with
    the gap to the rest.
    """
    n = matrix.shape[0]
    count, rest = _count_below(matrix, cut)
    most = min(most, n // 4)
    if count > most:
        raise NotApplicable("Too many eigenvalues are slow.")
    for _ in range(_RAISES):
        budget.check()
        if count > _FEW or cut * _RAISE > _HIGHEST_CUT:
            break
        more, higher = _count_below(matrix, cut * _RAISE)
        if more > count or not higher > rest:
            break
        cut, rest = cut * _RAISE, higher
    if count == 0:
        return LowModes(np.empty(0), np.empty((n, 0)), 0.0, rest)
    factors = _factorise(matrix, cut / 8)

    def solve(vector: np.ndarray) -> np.ndarray:
        budget.check()
        return factors.solve(vector)

    inverse = LinearOperator((n, n), solve, dtype=np.float64)
    start = np.random.default_rng(0).standard_normal(n)
    try:
        _, rough = eigsh(inverse, count, v0=start, ncv=min(n, 2 * count + 20), maxiter=_RESTARTS)
    except ArpackError as error:
        raise NotApplicable("The slow eigenvalues did not converge.") from error
    basis = np.linalg.qr(factors.solve(rough))[0]  # One more solve damps the fast modes down to rounding.
    values, rotation = np.linalg.eigh(basis.T @ (matrix @ basis))
    values, vectors = values.clip(0), basis @ rotation
    rounding = UNIT * (np.diff(matrix.indptr) + 4)[:, None] * (abs(matrix) @ np.abs(vectors) + cut * np.abs(vectors))
    residual = np.linalg.norm(np.abs(matrix @ vectors - vectors * values) + rounding)
    return LowModes(values, vectors, 1.01 * float(residual), rest)


def _count_below(matrix: csc_array, cut: float) -> tuple[int, float]:
    """The negative pivots of A − cut·I = LDLᵀ + E, and cut − ‖E‖: by Sylvester and Weyl, no more lie below that."""
    factors = _factorise(matrix, -cut)
    if not np.array_equal(factors.perm_r, factors.perm_c):
        raise NotApplicable("A pivot vanished.")
    lower, upper = factors.L, factors.U
    pivots = upper.diagonal()
    terms = int(np.bincount(lower.indices).max()) + 4
    # |E| ≤ |L|·defect, from the backward error of LU and from how far U is from DLᵀ.
    defect = 2 * rounding_error(terms) * abs(upper) + abs(upper - diags_array(pivots) @ lower.T)
    ones, size = np.ones(pivots.size), abs(lower)
    error = max((size @ (defect @ ones)).max(), ((ones @ size) @ defect).max())
    return int(np.count_nonzero(pivots < 0)), cut - 1.01 * float(error) - 8 * UNIT


def _factorise(matrix: csc_array, shift: float) -> SuperLU:
    shifted = csc_array(matrix + shift * eye_array(matrix.shape[0]))
    try:
        return splu(shifted, permc_spec="NATURAL", diag_pivot_thresh=0, options={"SymmetricMode": True})
    except RuntimeError as error:
        raise NotApplicable("A pivot vanished.") from error
