"""Floors that no flow can beat: from edge prices, by duality, and from a cut, which is the simplest set of prices."""

import math
from collections.abc import Iterator

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import dijkstra

from mixbound.analyses.paths.optimal.balancer import RHO, RHO_BAR, Balancer, search_cost
from mixbound.numerics.routing.balancing import pressures
from mixbound.numerics.routing.cheapest import PRICE, PRICE_TIMES_DISTANCE, PRICE_TIMES_STEPS

_CUT_SHARPNESS = 3
_SAMPLE_STRIDE = 32


class Floors:
    """In the balancer's units. Proving one takes a pass of its own, so only the most promising prices get that."""

    def __init__(self, balancer: Balancer) -> None:
        self.balancer = balancer
        self.guess, self.cost = 0.0, search_cost(balancer.network)
        self.proved_at = 0.0  # What the balancer had spent by then.
        self._weights: np.ndarray | None = None
        self._tariff = PRICE
        self._cut_floor = 0.0
        self._cut_weights: np.ndarray | None = None

    def consider(self, weights: np.ndarray, guess: float, kind: int, most_cost: float) -> None:
        if guess < self.guess:
            return
        self._weights, self.guess = weights, guess
        if kind == RHO_BAR:
            self._tariff, self.cost = PRICE_TIMES_STEPS, self.balancer.floor_cost(weights, PRICE_TIMES_STEPS)
            if self.cost > most_cost:
                self._tariff, self.cost = PRICE_TIMES_DISTANCE, 1.5 * search_cost(self.balancer.network)

    def forget(self) -> np.ndarray | None:
        weights, self._weights, self.guess = self._weights, None, 0.0
        return weights

    def by_prices(self) -> float:
        balancer, tariff, weights = self.balancer, self._tariff, self.forget()
        if weights is None:
            return 0.0
        if tariff == PRICE_TIMES_DISTANCE and self._cut_weights is not None:
            # This tariff lets a path detour for free, which no path can do round a cut.
            weights = max(weights, self._cut_weights, key=lambda each: balancer.floor(each, tariff, _SAMPLE_STRIDE))
        floor = balancer.floor(weights, tariff)
        self.proved_at = balancer.spent
        return floor

    def by_cuts(self, congestion: np.ndarray) -> Iterator[tuple[int, float]]:
        """ρ ≥ π(S)π(Sᶜ)/flow(S), for the best ball that the prices draw round each end of the most crowded edge.

        A path out of S takes steps to reach an edge that leaves it, one to cross, and more to its end. ρ̄ is at least
        the same ratio times the mean of the fewest such steps. The demand must be between all pairs.
        """
        network = self.balancer.network
        capacity, pi = self.balancer.capacity, np.exp(self.balancer.demand.log_pi)
        tails, heads = np.repeat(np.arange(network.n), np.diff(network.indptr)), network.heads
        prices = csr_array((pressures(congestion, _CUT_SHARPNESS) / capacity, heads, network.indptr))
        for distance in dijkstra(prices, indices=network.ends(int(congestion.argmax()))):
            order = distance.argsort(kind="stable")
            rank = order.argsort()
            outward = capacity * (rank[tails] < rank[heads])
            # This sum cancels, so it only picks the cut, whose flow is then added up afresh.
            flows = np.cumsum(np.bincount(rank[tails], outward) - np.bincount(rank[heads], outward))[:-1]
            apart = np.cumsum(pi[order])[:-1] * np.cumsum(pi[order[::-1]])[-2::-1]
            last = int((apart / np.maximum(flows, math.ulp(capacity.max()))).argmax())
            inside = rank <= last
            leaving = inside[tails] & ~inside[heads]
            floor = float(apart[last] / capacity[leaving].sum())
            before = dijkstra(prices.T, indices=np.unique(tails[leaving]), unweighted=True, min_only=True)
            after = dijkstra(prices, indices=np.unique(heads[leaving]), unweighted=True, min_only=True)
            steps = np.average(before, weights=pi * inside) + 1 + np.average(after, weights=pi * ~inside)
            yield from ((RHO, floor), (RHO_BAR, floor * float(steps)))
            if floor > self._cut_floor:
                crossing = capacity * (inside[tails] != inside[heads])
                self._cut_floor, self._cut_weights = floor, pressures(crossing, 0)
