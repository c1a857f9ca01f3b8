"""The least congestion of a very small chain as a linear program, whose columns are paths, added as its prices ask.

Frank–Wolfe zigzags when there are few sources. The solver only proposes shares and prices here: the loads and the
floors are recomputed from them, so its tolerances enter neither.
"""

from collections.abc import Iterator

import numpy as np
from scipy.sparse import csr_array

from mixbound.analyses.paths.network import in_logarithms
from mixbound.analyses.paths.optimal.balancer import RHO, Balancer
from mixbound.chain import EdgeLoads
from mixbound.core.rounding import rounding_error
from mixbound.numerics.routing.balancing import pressures
from mixbound.numerics.routing.cheapest import PRICE, PRICE_TIMES_STEPS

_MOST_ROUNDS = 40
_ROUND_COST, _ENTRY_COST = 3e-3, 1e-7  # Modelled seconds, the second for each edge and column.


def solve_in_rounds(balancer: Balancer, kind: int, weights: np.ndarray) -> Iterator[tuple[EdgeLoads, float]]:
    """Ever better flows, each with a floor in the balancer's units. `weights` are the first round's pressures."""
    pairs = [(source, index) for source, row in enumerate(balancer.demand.rows) for index in range(*row)]
    tariff = PRICE if kind == RHO else PRICE_TIMES_STEPS
    columns: dict[tuple[int, bytes], tuple[np.ndarray, int]] = {}
    for _ in range(_MOST_ROUNDS):
        balancer.check_time()
        known, bill = len(columns), 0.0
        for number, pair in enumerate(pairs):
            loads, paid, length = balancer.route_pair(*pair, weights, tariff)
            columns.setdefault((number, np.flatnonzero(loads[:, 0]).tobytes()), (loads, length))
            bill += paid
        floor = bill / float(weights.sum())
        paths = np.stack([loads for loads, _ in columns.values()])
        pair_of, lengths = np.array([key[0] for key in columns]), np.array([length for _, length in columns.values()])
        solved = _shares(paths[:, :, kind] / balancer.capacity, pair_of, float(balancer.congestion(kind).max()))
        if solved is None:
            return
        shares, duals = solved
        error = balancer.error + rounding_error(2 * shares.size)
        yield in_logarithms(np.tensordot(shares, paths, 1), int(lengths[shares > 0].max()), error), floor
        if len(columns) == known or not balancer.budget.pays_for(_ROUND_COST + _ENTRY_COST * paths.size):
            return
        weights = pressures(duals, 0)


def _shares(congestion: np.ndarray, pair_of: np.ndarray, unit: float) -> tuple[np.ndarray, np.ndarray] | None:
    """Each path's share of its pair at the least largest congestion, and the edges' dual values.

    HiGHS refuses an entry of 1e15. None comes near, since `unit` is some flow's congestion and no pressure is tiny.
    """
    from scipy.optimize import linprog  # Slow to import.

    paths, edges = congestion.shape
    crowding = csr_array(np.column_stack([congestion.T / unit, np.full(edges, -1.0)]))
    covering = csr_array((np.ones(paths), (pair_of, np.arange(paths))), shape=(pair_of.max() + 1, paths + 1))
    solved = linprog(np.eye(1, paths + 1, paths)[0], crowding, np.zeros(edges), covering, np.ones(pair_of.max() + 1))
    if not solved.success:
        return None
    shares = np.maximum(solved.x[:-1], 0)
    return shares / np.bincount(pair_of, shares)[pair_of], np.maximum(-solved.ineqlin.marginals, 0)
