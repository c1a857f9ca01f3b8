"""Lowering congestion by block-coordinate Frank–Wolfe.

The sources are dealt into blocks, and each block keeps its own loads. A step prices the edges by how crowded they
are, routes one block along its cheapest paths, and blends those with the block's old ones. So the sum is always a
valid flow. The same prices, held still for a pass, give a floor that no flow can beat.
"""

import math
from collections.abc import Mapping

import numpy as np

from mixbound.analyses.paths.network import Demand, Network, Routed, in_logarithms
from mixbound.analyses.paths.shortest import spans_of
from mixbound.core.budget import Budget
from mixbound.core.errors import NotApplicable, OutOfTime
from mixbound.core.logarithms import log_error
from mixbound.core.rounding import rounding_error
from mixbound.core.shards import shardable
from mixbound.numerics.routing.balancing import best_step, pressures
from mixbound.numerics.routing.cheapest import PRICE, PRICE_TIMES_STEPS, cheapest_loads
from mixbound.numerics.routing.edges import reversed_edges

RHO, RHO_BAR = 0, 1  # The columns of a table of loads.
LOG_RANGE = 600.0  # How far from 1, in nats, a mass or a capacity may be for flows to be kept as plain doubles.

_MOST_BLOCKS = 256
_MOST_STORED = 2**22  # Blocks times edges.
_LEAST_FLOOR = 1e-20  # Far above what underflow could add.
_RESERVE = 0.25  # Of the time on the clock when balancing begins.
_PROBES = 4
_CACHED = 50_000  # States and edges.
# Modelled seconds.
_HEAP_COST, _LABEL_COST, _SCAN_COST = 8e-8, 2.5e-8, 2e-9
_STEP_COST, _STEP_EDGE_COST, _JOIN_COST = 6e-5, 6e-8, 4e-9


def source_cost(states: int, edges: int) -> float:
    """Of finding one source's cheapest paths. A search slows as its arrays outgrow the caches."""
    return (states * _HEAP_COST + edges * _SCAN_COST) * max(1.0, (states + edges) / _CACHED) ** 0.35


def search_cost(network: Network) -> float:
    """Of finding every source's."""
    return network.n * source_cost(network.n, network.edges)


def pass_cost(network: Network, blocks: int = _MOST_BLOCKS) -> float:
    return search_cost(network) + _block_count(network, blocks) * (_STEP_COST + network.edges * _STEP_EDGE_COST)


def _block_count(network: Network, wanted: int) -> int:
    return max(1, min(wanted, network.n, _MOST_STORED // network.edges))


def evenly_spread(count: int) -> np.ndarray:
    """Points of [0, 1) in a scrambled order: the multiples of the golden ratio."""
    return (np.arange(count) + 0.5) * (math.sqrt(5) - 1) / 2 % 1


class Balancer:
    def __init__(
        self,
        network: Network,
        demand: Demand,
        budget: Budget,
        log_scale: float,
        mirrored: bool,
        blocks: int = _MOST_BLOCKS,
    ) -> None:
        """`log_scale` is roughly ln ρ. `mirrored` says that capacity and demand are the same in both directions."""
        lightest, heaviest = network.log_range
        extremes = heaviest + log_scale, -lightest - log_scale, -demand.log_pi.min(), np.abs(demand.log_amounts).max()
        if max(extremes) > LOG_RANGE:
            raise NotApplicable("The flows span too many orders of magnitude to be balanced in double precision.")
        self.network, self.demand, self.budget, self.log_scale = network, demand, budget, log_scale
        self.spent = 0.0
        self._expired = budget.early_deadline(_RESERVE)
        self.capacity = np.exp(network.log_capacity + log_scale)
        self._per_capacity = 1 / self.capacity
        self._opposite = reversed_edges(network.indptr, network.heads) if mirrored else None
        self._arrays = network.pattern() | {"rows": demand.rows, "targets": demand.targets}
        self._arrays |= {"amounts": np.exp(demand.log_amounts), "pi": np.exp(demand.log_pi)}
        # Dealt by falling mass, and at random among equals, so that each block is a fair sample of the whole.
        self._dealt = np.lexsort((evenly_spread(network.n), -demand.log_pi))
        count = _block_count(network, blocks)
        self._blocks = [self._dealt[block::count].copy() for block in range(count)]
        self._loads = np.zeros((count, network.edges, 2))
        self._total = np.zeros((network.edges, 2))
        self._longest = [0] * count
        self._source_cost = [source_cost(network.n, network.edges)] * 3  # For each tariff.
        self._passes = 0

    def congestion(self, kind: int) -> np.ndarray:
        """In units of exp(log_scale), as is every figure here."""
        return self._total[:, kind] * self._per_capacity

    def rebalance(self, kind: int, sharpness: int, tariff: int = PRICE) -> tuple[np.ndarray, float]:
        """One step for each block. Returns the mean pressures, and a guess at the floor that they would give."""
        mean_pressures, guess = np.zeros(self.network.edges), 0.0
        for block, sources in enumerate(self._blocks):
            self.check_time()
            congestion = self.congestion(kind)
            weights = pressures(congestion, sharpness)
            prices = weights * self._per_capacity
            loads, _, longest = self._route(sources, prices + self._toll(prices, kind, tariff), tariff)
            old = self._loads[block]
            change = loads - old
            step = best_step(congestion, change[:, kind] * self._per_capacity, sharpness) if self._passes else 1.0
            old *= 1 - step
            old += step * loads
            self._total += step * change
            self._longest[block] = longest if step == 1 else max(longest, self._longest[block])
            mean_pressures += (block + 1) * weights  # The later ones have seen more of the pass.
            guess += float(prices @ loads[:, kind])
            self._spend(_STEP_COST + self.network.edges * _STEP_EDGE_COST)
        self._total = self._loads.sum(axis=0)  # Afresh, since the running total has been subtracted from.
        self._passes += 1
        return mean_pressures / mean_pressures.sum(), guess

    def _toll(self, prices: np.ndarray, kind: int, tariff: int) -> float:
        """To first order, one more step adds as much to price·steps as one more edge of the mean price."""
        if kind == RHO or tariff != PRICE:
            return 0.0
        flows = np.maximum(self._total[:, RHO], 0)
        return float(prices @ flows / flows.sum())

    def floor(self, weights: np.ndarray, tariff: int, stride: int = 1) -> float:
        """Any flow pays at least the cheapest paths' bill, and at most its congestion times Σ Q·price.

        A `stride` leaves sources out, for a sample.
        """
        sources = self._dealt[::stride].copy()
        return self._route(sources, weights * self._per_capacity, tariff)[1] / float(weights.sum())

    def floor_cost(self, weights: np.ndarray, tariff: int) -> float:
        """Modelled from a few sources, since the work depends on the prices."""
        self._route(self._blocks[0][:_PROBES], weights * self._per_capacity, tariff)
        return self._source_cost[tariff] * self.network.n

    def route_pair(self, source: int, index: int, weights: np.ndarray, tariff: int) -> tuple[np.ndarray, float, int]:
        """The loads, bill and length of the cheapest path for one entry of the demand."""
        rows = np.full_like(self.demand.rows, (index, index + 1))
        priced = {"prices": weights * self._per_capacity, "tariff": np.array([tariff])}
        part = cheapest_span(self._arrays | priced | {"rows": rows, "sources": np.array([source])}, 0, 1)
        return part[:-2], float(part[-2, 0]), int(part[-2, 1])

    @property
    def error(self) -> float:
        """Of loads and floors. What underflows is under 1e-40 of any capacity."""
        operations = 3 * self._passes + 4 * self.network.n + 2 * self.network.edges + 16
        return rounding_error(operations) + log_error(4, self.demand.magnitude + LOG_RANGE + abs(self.log_scale))

    def log_proven(self, floor: float) -> float:
        """A floor in these units, as a logarithm in the report's, rounded down."""
        error = self.error + self.network.error + self.demand.error
        return math.log(floor) + self.log_scale - error if floor > _LEAST_FLOOR else -math.inf

    def routed(self, routing: str) -> Routed:
        return Routed.of(routing, self.network, self.demand, in_logarithms(self._total, max(self._longest), self.error))

    def _route(self, sources: np.ndarray, prices: np.ndarray, tariff: int) -> tuple[np.ndarray, float, int]:
        arrays = self._arrays | {"prices": prices, "sources": sources, "tariff": np.array([tariff])}
        spans = spans_of(sources.size, sources.size * self._source_cost[tariff], _JOIN_COST * self.network.edges)
        total, longest = np.zeros((self.network.edges + 2, 2)), 0
        for done, part in enumerate(self.budget.map(cheapest_span, arrays, spans), 1):
            total += part
            longest = max(longest, int(part[-2, 1]))
            if done < len(spans):
                self.check_time()
        loads, paid, (labels, scanned) = total[:-2], float(total[-2, 0]), total[-1]
        cost = float(labels * (_LABEL_COST if tariff == PRICE_TIMES_STEPS else _HEAP_COST) + scanned * _SCAN_COST)
        self._source_cost[tariff] = cost / sources.size
        self._spend(cost)
        return loads if self._opposite is None else (loads + loads[self._opposite]) / 2, paid, longest

    def check_time(self) -> None:
        """On a machine far slower than the model, stop while the analyses that follow still have some time."""
        if self._expired():
            raise OutOfTime

    def _spend(self, cost: float) -> None:
        self.spent += cost
        self.budget.spend(cost)


@shardable
def cheapest_span(arrays: Mapping[str, np.ndarray], start: int, stop: int) -> np.ndarray:
    """(ΣF, ΣF·len) for each edge, then the rows (bill, longest length) and (labels made, edges scanned)."""
    loads = np.zeros((arrays["heads"].size + 2, 2))
    priced = arrays["indptr"], arrays["heads"], arrays["prices"], int(arrays["tariff"][0])
    demand = arrays["rows"], arrays["targets"], arrays["amounts"], arrays["pi"]
    loads.reshape(-1)[-4:] = cheapest_loads(*priced, *demand, arrays["sources"][start:stop], loads)
    return loads
