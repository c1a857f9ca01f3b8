"""Follow the laws of a large reversible chain through its few slow eigenpairs, with a bound on all the others."""

import math

import numpy as np
from scipy.sparse import csr_array, diags_array, eye_array

from mixbound.analyses.mixing.methods.evolution import TICK_BITS, Evolution, Walks, uniform_rate
from mixbound.analyses.mixing.methods.stepping import Stepping, step_cost
from mixbound.analyses.spectrum.rules import twice_least_holding
from mixbound.analyses.study import Study
from mixbound.core.errors import NotApplicable
from mixbound.core.rounding import UNIT, rounding_error
from mixbound.numerics.elimination import Plan
from mixbound.numerics.mixing.distances import total_variation
from mixbound.numerics.mixing.low_modes import LowModes, low_modes

_DECAYED = 24.0  # Nats by which the modes that are left out have died by the time that matters.
_TYPICAL, _MOST = 30, 250  # SlowModes.
_REACH = 1e14  # Rounding swamps the modes once steps/√π(start) is this large.


def modes_cost(plan: Plan, count: int = _TYPICAL) -> float:
    n = plan.order.size
    return 0.01 + 1e-9 * plan.work + 2e-7 * plan.fill + count * (1.5e-8 * plan.fill + n * (3e-7 + 1e-8 * count))


def modes_cut(study: Study, steps: float, epsilon: float) -> float:
    """The rate of decay per step that parts slow modes from the rest. Refuses where rounding would swamp them."""
    spread = math.sqrt(study.chain.n)
    cut = (math.log(spread) + _DECAYED - math.log(epsilon)) / max(steps, 1)
    if study.chain.underflows or study.law.log_pi.min() < -690 or cut > 0.5 or spread * steps > _REACH:
        raise NotApplicable("The slow modes cannot resolve this time.")
    return cut


class SlowModes(Evolution):
    """B = √Π·P/√Π is within `_drift` of a symmetric matrix of which the vectors found are exact eigenvectors.

    That error is magnified by 1/√π(start). So where some states are very light, walks first take plain steps.
    """

    theorem = "mixing-modes"
    block = 32

    def __init__(self, study: Study, plan: Plan, steps: float, cut: float, seconds: float, start: int | None) -> None:
        """Accurate from about `steps` steps on, from `start` or else from all. Aims to take at most `seconds`."""
        super().__init__(study)
        chain, self._root = self.chain, np.sqrt(self.pi)
        self._tick = 1.0 if chain.discrete else 2.0**-TICK_BITS
        self._first = int(steps / self._tick).bit_length() - 1
        self.horizon = 1 << (self._first + 30)
        self._seconds, self._rounds = seconds, 0
        stepping = Stepping(study, seconds, 0.0)
        lead = self._choose_lead(stepping, steps, start)
        matrix, drift = self._laplacian()
        most = max(count for count in range(0, _MOST + 1, 10) if count == 0 or modes_cost(plan, count) <= seconds)
        ends = [low_modes(matrix, plan, cut, most, self.budget)]
        if chain.discrete and twice_least_holding(study) < ends[0].rest:  # Eigenvalues near −1 are slow too.
            ends.append(low_modes(csr_array(2 * eye_array(chain.n) - matrix), plan, cut, most, self.budget))
        self._keep(ends, drift)
        self._pay(modes_cost(plan, self._rates.size))
        self._take_lead(stepping, lead)

    def stride(self, ticks: int) -> int:
        return max(self._first, ticks.bit_length() - 1)

    def advance(self, walks: Walks, level: int) -> Walks:
        return self._at(walks.starts, walks.ticks + (1 << level))

    def likely_error(self, walks: Walks) -> float:
        return float(self._errors(walks.starts, walks.ticks, proven=False).max())

    def worst_distance(self, ticks: int) -> float:
        return min(1.0, float(self._cover(np.arange(self.chain.n), ticks)[1].max()))

    def towards(self, walks: Walks, ticks: int) -> Walks:
        return self._at(walks.starts, ticks)

    def next_starts(self, waiting: np.ndarray, ticks: int, epsilon: float) -> tuple[np.ndarray, np.ndarray]:
        """Measure a few starts, and let go of those so near a mixed one that they are mixed too."""
        cost = self._cover_cost(waiting.size)
        self._pay(cost)
        picked, distances = self._cover(waiting, ticks)
        unmixed = ~(distances <= epsilon)
        chosen = waiting[picked[unmixed[picked]]]
        unmixed[picked] = False
        left, self._rounds = int(np.count_nonzero(unmixed)), self._rounds + 1
        self.hurried = self._rounds > 3 and cost * left / (waiting.size - left) > 2 * self._seconds
        return chosen, waiting[unmixed]

    def _cover(self, starts: np.ndarray, ticks: int) -> tuple[np.ndarray, np.ndarray]:
        """Which few of `starts` were measured, and a bound on each start's distance, from the nearest of those."""
        weights = self._weights(starts, ticks)
        sizes = np.einsum("ij,ij->i", weights, weights)
        half = min(self.block // 2, starts.size)
        picked = np.union1d(np.argpartition(-sizes, half - 1)[:half], np.arange(half) * starts.size // half)
        tv = self._at(starts[picked], ticks).tv
        sizes *= 1 + 1e-12
        squares = -2 * weights[picked] @ weights.T
        squares += sizes
        squares += sizes[picked, None]
        nearest = 0.501 * (np.sqrt(squares, out=squares) + tv[:, None] / 0.501).min(axis=0)  # By Cauchy and Schwarz.
        nearest[picked] = tv
        return picked, nearest + self._errors(starts, ticks)

    def _cover_cost(self, starts: int) -> float:
        return 1e-9 * self.block * (self.chain.n + 3 * starts) * (3 + self._rates.size / 10)

    def _choose_lead(self, stepping: Stepping, steps: float, start: int | None) -> int | None:
        """The level of the plain steps after which walks have left the light states, or None if they need none."""
        starts = slice(None) if start is None else slice(start, start + 1)
        lightness, level, most = 1 / self._root[:, None], None, self._seconds / 4 / step_cost(self.chain, _TYPICAL)
        for trial in range(stepping.least_stride, self._first - 2):
            if lightness[starts].max() <= 100 * math.sqrt(self.chain.n) or (1 << trial) * self._tick > most:
                break
            level, lightness = trial, stepping.expect(lightness, 1 << (trial if level is None else level))[0]
        if lightness[starts].max() * steps > 10 * _REACH:
            raise NotApplicable("Walks stay too long among very light states.")
        return level

    def _take_lead(self, stepping: Stepping, level: int | None) -> None:
        """For each start, the mean after the lead of: the eigenfunctions, their length, and 1/√π."""
        lengths = np.linalg.norm(self._vectors, axis=1)
        means = np.column_stack([self._vectors, lengths, np.ones(self.chain.n)]) / self._root[:, None]
        self._lead, self._lead_error = 0, 0.0
        if level is not None:
            means, series = stepping.expect(means, 1 << level)
            self._lead, self._lead_error = 1 << level, series.error
        self._functions, self._sizes = means[:, :-2], means[:, -2:]

    def _laplacian(self) -> tuple[csr_array, float]:
        """The symmetric part of I − B, and how far it is from I − B."""
        chain, moves = self.chain, self.chain.moves
        rate = 1.0 if chain.discrete else uniform_rate(chain)
        scaled = moves.data / rate * (self._root[chain.tails()] / self._root[moves.indices])
        similar = csr_array((scaled, moves.indices, moves.indptr), moves.shape)
        symmetric = (similar + similar.T) / 2
        skew = float(abs(similar - symmetric).sum(axis=1).max())
        matrix = csr_array(diags_array(chain.exits / rate) - symmetric)
        return matrix, 1.01 * skew + 2 * chain.error + rounding_error(chain.max_degree + 12)

    def _keep(self, ends: list[LowModes], drift: float) -> None:
        self._vectors = np.hstack([end.vectors for end in ends])
        values = np.concatenate([end.values for end in ends])
        self._alternates = np.arange(values.size) >= ends[0].values.size
        self._rates = -np.log1p(-values.clip(max=0.9)) if self.chain.discrete else values
        self._shapes = np.ascontiguousarray(self._vectors.T * self._root)
        overlap = self._vectors.T @ self._vectors - np.eye(values.size)
        self._skew = float(np.linalg.norm(overlap)) + values.size * rounding_error(self.chain.n + 16)
        # The two ends are orthogonal to within their residuals, and each is to itself within the skew.
        residual = (6 if self._alternates.any() else 2) * sum(end.residual for end in ends)
        self._drift = drift + residual + 4 * max(end.rest for end in ends) * self._skew
        self._rest = min(end.rest for end in ends) - self._drift
        apart = all(end.values.max(initial=0.0) < end.rest - self._drift for end in ends)
        if not (apart and values.size and self._rest > 0):
            raise NotApplicable("The slow modes could not be told from the rest.")

    def _weights(self, starts: np.ndarray, ticks: int) -> np.ndarray:
        ticks = max(ticks - self._lead, 0)
        decay = np.exp(-self._rates * (ticks * self._tick))
        return self._functions[starts] * np.where(self._alternates & bool(ticks % 2), -decay, decay)

    def _errors(self, starts: np.ndarray, ticks: int, proven: bool = True) -> np.ndarray:
        if ticks <= self._lead:
            return np.ones(starts.size)
        # A Rayleigh quotient is right to a few roundings, whatever the residual.
        steps, drift = (ticks - self._lead) * self._tick, self._drift if proven else 2 * UNIT
        growth = math.exp(min(2 * steps * drift, 50))
        length, lightness = self._sizes[starts].T
        # An eigenfunction that is large at the start is small nearly everywhere else.
        lasting = length if proven else length.clip(max=math.sqrt(self._rates.size))
        slow = growth * drift * steps * lasting + (4 * self._skew + self._lead_error + 64 * UNIT) * length
        fast = growth * (drift * min(steps, 1 + 1 / self._rest) + math.exp(-self._rest * steps)) * lightness
        return self.base_error + self._lead_error + 0.501 * (slow + fast)

    def _at(self, starts: np.ndarray, ticks: int) -> Walks:
        self.budget.check()
        laws = self._weights(starts, ticks) @ self._shapes
        error = float(self._errors(starts, ticks).max())
        return Walks(ticks, starts, laws, *total_variation(laws, self.pi), error)

    def _pay(self, cost: float) -> None:
        self.budget.spend(cost)
        self._seconds -= cost
