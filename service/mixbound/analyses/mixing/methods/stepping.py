"""Follow laws one sparse step at a time: any size, but work in proportion to the time followed."""

import math
from functools import cache, cached_property

import numpy as np
from scipy.sparse import csr_array

from mixbound.analyses.mixing.methods.evolution import TICK_BITS, Evolution, Walks, uniform_rate, uniformised
from mixbound.analyses.study import Study
from mixbound.chain import Chain
from mixbound.core.rounding import rounding_error
from mixbound.numerics.mixing.evolution import evolve

_BLOCK = 64
_CHUNK_SECONDS = 0.1
_ONE_TERM = np.ones(1)

_Rows = tuple[np.ndarray, np.ndarray, np.ndarray]  # Where each starts, the heads, and the probabilities.


def step_cost(chain: Chain, starts: int = 1) -> float:
    """Modelled seconds for one step from that many starts."""
    size = chain.moves.nnz + 2 * chain.n
    return size * (0.9e-9 if starts == 1 else 2.5e-9 * math.ceil(starts / _BLOCK) + 0.13e-9 * starts)


def steps_in(chain: Chain, time: float) -> float:
    """About how many steps it takes to follow a walk for that long, and to close in on the time it mixes."""
    return 1.25 * min(time, 1e300) if chain.discrete else 2 * time * uniform_rate(chain) + 300


class Stepping(Evolution):
    """In continuous time the number of steps is Poisson. All terms are positive, so errors only add up."""

    theorem = "mixing-direct"
    block = _BLOCK

    def __init__(self, study: Study, steps: float) -> None:
        """Follows a walk for at most about `steps` steps."""
        super().__init__(study)
        chain = self.chain
        self._unit = 0 if chain.discrete else TICK_BITS
        self.horizon = int(steps) << self._unit
        moves, self._holding, slack = uniformised(chain)
        self._forward = chain.moves.indptr, chain.moves.indices, moves
        entering = chain.max_degree if chain.reversible else int(np.bincount(chain.moves.indices).max())
        self._step_error = chain.error + slack + rounding_error(max(entering, chain.max_degree) + 8)

    def stride(self, ticks: int) -> int:
        return max(0 if self.chain.discrete else TICK_BITS + 4, ticks.bit_length() - 4)

    def advance(self, walks: Walks, level: int) -> Walks:
        laws, error = self._apply(self._forward, walks.laws.T.copy(), level)
        return self.moved(walks, level, np.ascontiguousarray(laws.T), error)

    def expect(self, functions: np.ndarray, level: int) -> tuple[np.ndarray, float]:
        """The mean of each column after 2^level ticks, from each start, and the error of the laws it is taken over."""
        return self._apply(self._backward, functions.copy(order="C"), level)

    def steps(self, ticks: int) -> float:
        return ticks / 2**self._unit

    @cached_property
    def _backward(self) -> _Rows:
        back = csr_array(self._forward[::-1], self.chain.moves.shape).T.tocsr()
        return back.indptr, back.indices, back.data

    def _apply(self, moves: _Rows, columns: np.ndarray, level: int) -> tuple[np.ndarray, float]:
        steps_in_a_chunk = _CHUNK_SECONDS / step_cost(self.chain, columns.shape[1])
        chunk = min(level, max(self.stride(0), self._unit + min(int(steps_in_a_chunk).bit_length(), 16)))
        skipped, weights = (1 << chunk, _ONE_TERM) if self.chain.discrete else _poisson(chunk - TICK_BITS)
        chunks = 1 << (level - chunk)
        for _ in range(chunks):
            self.budget.check()
            columns = evolve(*moves, self._holding, columns, skipped, weights)
        return columns, math.expm1(chunks * (skipped + weights.size) * self._step_error)


@cache
def _poisson(log2_mean: int) -> tuple[int, np.ndarray]:
    """The first count that matters, and the probabilities from there on. What is left out is below rounding."""
    mean = 2.0**log2_mean
    mode, reach = int(mean), int(10 * math.sqrt(mean)) + 30
    above = np.cumprod(mean / np.arange(mode + 1, mode + reach))
    below = np.cumprod(np.arange(mode, max(mode - reach, 0), -1) / mean)
    above, below = above[above > 1e-19], below[below > 1e-19]
    weights = np.concatenate([below[::-1], [1.0], above])
    return mode - below.size, weights / math.fsum(weights)
