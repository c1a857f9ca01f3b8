"""Lanczos's three-term recurrence on N from two starts, with no reorthogonalisation, and the layout that makes it fast.

Rows are sorted by length and stored four at a time, entry by entry, so that four sums run side by side and the
processor need not guess where each row ends. Vectors are in that order, padded with zeros.
"""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
from numpy import uint64
from scipy.sparse.csgraph import breadth_first_order

from mixbound.core.shards import thread_count
from mixbound.numerics.jit import kernel
from mixbound.numerics.spectral.network import Network
from mixbound.numerics.spectral.steps import EXHAUSTED, PHASES, project, run_phases

_TWO_THREADS_FROM = 400_000  # Moves. Below this, waking a thread twice in each step costs what it saves.
_REORDER_FROM = 2**17  # States. Below this a vector stays in the cache, however it is read.
_PER_GROUP = 16  # What four states cost in each step, in moves.


def step_cost(network: Network, scatter: float = 0.3) -> float:
    """Modelled seconds. A scattered read costs more as the vectors outgrow the caches."""
    per_move = 7e-10 + scatter * (4e-10 + 4e-15 * min(network.n, 1.5e6))
    return per_move * network.moves.nnz + 2e-9 * network.n + 2e-7


def _scatter(heads: np.ndarray) -> float:
    """The share of reads that are far from the row before's, in a sample."""
    sample = heads.reshape(-1, 4)[:: heads.size // 4096 | 1].astype(np.int64)
    return np.count_nonzero(np.abs(sample[:, 0] - sample[:, 1]) > 1024) / len(sample)


class Layout:
    def __init__(self, network: Network) -> None:
        self.network, self.size = network, -(-network.n // 4) * 4
        diagonal, couplings = network.matrix()
        self.largest_exit = float(diagonal.max())
        sliced = _slice(*network.pattern, couplings, network.max_degree, np.arange(network.n, dtype=np.int32))
        if network.n >= _REORDER_FROM and _scatter(sliced[2]) > 0.5:  # Bring neighbours close together.
            del sliced
            visited = breadth_first_order(network.moves, 0, return_predecessors=False)
            sliced = _slice(*network.pattern, couplings, network.max_degree, visited)
        self._order, starts, heads, couplings = sliced
        self.step_cost = step_cost(network, _scatter(heads))
        work = starts + _PER_GROUP * np.arange(starts.size)
        borders = np.array([0, work.searchsorted(work[-1] // 2), starts.size - 1])  # Of two halves of the work.
        self.arrays = borders, starts, heads, couplings, self.inwards(diagonal)

    def inwards(self, vectors: np.ndarray) -> np.ndarray:
        laid_out = np.zeros((*vectors.shape[:-1], self.size))
        laid_out[..., : self.network.n] = vectors.take(self._order, axis=-1)
        return laid_out

    def outwards(self, vector: np.ndarray) -> np.ndarray:
        restored = np.empty(self.network.n)
        restored[self._order] = vector[: restored.size]
        return restored


class Recurrence:
    """From the two columns of `starts`. It stays orthogonal to the rows of `away`, of which the first is the root."""

    def __init__(self, layout: Layout, away: np.ndarray, starts: np.ndarray) -> None:
        self.layout, self._vectors, scratch = layout, [starts.copy(), np.zeros_like(starts)], np.zeros((5, 8, 2))
        for _ in range(2):
            project(self._vectors[0], away, scratch[0])
        self.start_lengths = np.sqrt(scratch[0, 0])
        scratch[0], self._state = 1 / self.start_lengths, (away, scratch)
        # T for each start. It ends if the start proves to lie in an invariant subspace: more steps would say nothing.
        self.alphas, self.betas = [np.empty(0)] * 2, [np.empty(0)] * 2
        self.exhausted = [False] * 2

    def advance(self, steps: int, basis: np.ndarray | None = None, weights: np.ndarray | None = None) -> np.ndarray:
        """The first start's new vectors go to the rows of `basis`, if it has any. Returns their sum with `weights`."""
        alpha, beta = np.empty((2, 2, steps))
        basis = np.empty((0, 0), np.float32) if basis is None else basis
        total = np.zeros(0 if weights is None else self.layout.size)
        out = alpha, beta, basis, total if weights is None else weights, total
        self._run(PHASES * steps, self.layout.arrays, (*self._vectors, *self._state), out)
        if steps % 2:
            self._vectors.reverse()
        for start in range(2):
            if not self.exhausted[start]:
                alive = int(np.count_nonzero(beta[start] > EXHAUSTED))
                self.alphas[start] = np.concatenate((self.alphas[start], alpha[start, : alive + 1]))
                self.betas[start] = np.concatenate((self.betas[start], beta[start, : alive + 1]))
                self.exhausted[start] = alive < steps
        return total

    def _run(self, phases: int, *arrays: tuple[np.ndarray, ...]) -> None:
        """The halves are the same on one thread and on two, and so is every rounding."""
        if self.layout.network.moves.nnz < _TWO_THREADS_FROM or thread_count() == 1:
            run_phases(0, phases, 0, 2, *arrays)
            return
        with ThreadPoolExecutor(1) as pool:
            for phase in range(phases):
                if phase % PHASES == PHASES - 1:
                    run_phases(phase, phase + 1, 0, 2, *arrays)
                    continue
                beside = pool.submit(run_phases, phase, phase + 1, 1, 1, *arrays)
                run_phases(phase, phase + 1, 0, 1, *arrays)
                if beside.cancel():  # The other core is busy.
                    run_phases(phase, phase + 1, 1, 1, *arrays)
                else:
                    beside.result()


@kernel
def _slice(
    indptr: np.ndarray, heads: np.ndarray, couplings: np.ndarray, max_degree: int, visited: np.ndarray
) -> tuple[np.ndarray, ...]:
    """The states by falling degree and then as visited, where each group of four starts, its heads and couplings."""
    n, free = indptr.size - 1, np.zeros(max_degree + 2, np.int64)
    for x in range(n):
        free[max_degree + 1 - (indptr[x + 1] - indptr[x])] += 1
    for shortfall in range(max_degree):
        free[shortfall + 1] += free[shortfall]
    order, position, starts = np.empty(n, np.int64), np.empty(n, np.uint32), np.zeros((n + 3) // 4 + 1, np.uint32)
    for x in visited:
        shortfall = max_degree - (indptr[x + 1] - indptr[x])
        position[x], order[free[shortfall]] = free[shortfall], x
        free[shortfall] += 1
    for group in range(starts.size - 1):
        starts[group + 1] = starts[group] + 4 * (indptr[order[4 * group] + 1] - indptr[order[4 * group]])
    new_heads, new_couplings = np.zeros(starts[-1], np.uint32), np.zeros(starts[-1])
    for x in range(n):
        entry = uint64(starts[position[x] // 4] + position[x] % 4)
        for move in range(uint64(indptr[x]), uint64(indptr[x + 1])):
            new_heads[entry], new_couplings[entry] = position[heads[move]], couplings[move]
            entry += uint64(4)
    return order, starts, new_heads, new_couplings


@kernel
def combine(basis: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """`weights @ basis`, summed in double precision with no copy of the basis."""
    total = np.zeros(basis.shape[1])
    for step in range(weights.size):
        weight, row = weights[step], basis[step]
        for x in range(total.size):
            total[x] += weight * row[x]
    return total
