"""Passes of the balancer towards the least ρ or ρ̄: how sharp each is, when a floor is proven, and when to stop."""

import math
from dataclasses import dataclass

from mixbound.analyses.paths.network import Routed
from mixbound.analyses.paths.optimal.balancer import RHO, RHO_BAR, pass_cost, search_cost
from mixbound.analyses.paths.optimal.floors import Floors
from mixbound.analyses.paths.optimal.program import solve_in_rounds
from mixbound.numerics.routing.balancing import pressures
from mixbound.numerics.routing.cheapest import PRICE, PRICE_TIMES_STEPS

_CLOSE = 1.02  # Stop this near the floor.
SOLVED = 1.002  # Or this near, on a chain small enough for a linear program.
_PROGRAM_STATES = 16
_STALLED = 1.003  # Or once a run of passes gains less than this.
_HOPELESS = math.log(1.5)  # Prices that promise this much less than the floor in hand are not worth a pass.
_SMALL_SEARCH = 2e-3  # Modelled seconds. Below it, passes are cheap enough to be many and exact.
_PATIENCE, _SMALL_PATIENCE = 6, 60
_SOFT, _SHARPEST = 3, 9


@dataclass
class Optimum:
    """The best flows so far. ρ and ρ̄ are in general least for different ones."""

    for_rho: Routed
    for_rho_bar: Routed
    log_rho_floor: float = -math.inf  # Rounded down already.
    log_rho_bar_floor: float = -math.inf

    def offer(self, routed: Routed) -> None:
        if routed.log_rho < self.for_rho.log_rho:
            self.for_rho = routed
        if routed.log_rho_bar < self.for_rho_bar.log_rho_bar:
            self.for_rho_bar = routed

    def raise_floor(self, kind: int, log_floor: float) -> None:
        if kind == RHO:
            self.log_rho_floor = max(self.log_rho_floor, log_floor)
        self.log_rho_bar_floor = max(self.log_rho_bar_floor, log_floor)

    def log_achieved(self, kind: int) -> float:
        return self.for_rho.log_rho if kind == RHO else self.for_rho_bar.log_rho_bar

    def log_floor(self, kind: int) -> float:
        return self.log_rho_floor if kind == RHO else self.log_rho_bar_floor

    def is_close(self, kind: int, ratio: float = _CLOSE) -> bool:
        return self.log_achieved(kind) - self.log_floor(kind) <= math.log(ratio)


def lower_congestion(floors: Floors, optimum: Optimum, kind: int, allowance: float) -> None:
    """Improve ρ or ρ̄ until it is close to its floor, stalls, or has had the passes that `allowance` pays for."""
    balancer = floors.balancer
    if balancer.network.n > _PROGRAM_STATES:
        _descend(floors, optimum, kind, allowance)
        return
    weights, _ = balancer.rebalance(kind, 1)
    optimum.offer(balancer.routed("optimal"))
    for loads, floor in solve_in_rounds(balancer, kind, weights):
        optimum.offer(Routed.of("optimal", balancer.network, balancer.demand, loads))
        optimum.raise_floor(kind, balancer.log_proven(floor))
        if optimum.is_close(kind, SOLVED):
            return


def _descend(floors: Floors, optimum: Optimum, kind: int, allowance: float) -> None:
    balancer = floors.balancer
    small = search_cost(balancer.network) <= _SMALL_SEARCH
    patience = _SMALL_PATIENCE if small else _PATIENCE
    limit, one_pass = balancer.spent + allowance, pass_cost(balancer.network)
    sharpness, shortfalls = 1 if kind == RHO else _SOFT, []
    floors.forget()
    while not optimum.is_close(kind):
        weights, guess = balancer.rebalance(kind, sharpness, PRICE_TIMES_STEPS if small and kind == RHO_BAR else PRICE)
        optimum.offer(balancer.routed("optimal"))
        congestion = balancer.congestion(kind)
        top, mean = float(congestion.max()), float(pressures(congestion, sharpness) @ congestion)
        if balancer.demand.every_pair and not small:
            for bounded, floor in floors.by_cuts(congestion):
                optimum.raise_floor(bounded, balancer.log_proven(floor))
        # The exact floor on ρ̄ closes far more of the distance than the passes that it displaces.
        floors.consider(weights, guess, kind, most_cost=allowance)
        shortfalls.append(top / max(guess, top * 1e-9))

        stalled = len(shortfalls) > patience and min(shortfalls[:-patience]) < _STALLED * min(shortfalls[-patience:])
        passes_left = (limit - balancer.spent - floors.cost) / one_pass
        last = stalled or passes_left < 1
        hope = balancer.log_proven(floors.guess)
        near = optimum.log_achieved(kind) - hope <= 2 * math.log(_CLOSE)
        due = last or (near and balancer.spent - floors.proved_at >= 2 * floors.cost)
        if due and hope > optimum.log_floor(kind) - _HOPELESS:
            optimum.raise_floor(kind, balancer.log_proven(floors.by_prices()))
        if last:
            return
        # Sharpen once the stand-in is what holds the flow back. The prices need a further pass to settle after that.
        if sharpness < _SHARPEST and (sharpness < _SOFT or (mean - guess < top - mean and passes_left >= 2)):
            sharpness += 1
