"""Lanczos's three-term recurrence on N from two starts, with no reorthogonalisation, and the layout that makes it fast.

Rows are sorted by length and stored four at a time, entry by entry, so that four sums run side by side and the
processor need not guess where each row ends. Vectors are in that order, padded with zeros.
"""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
from scipy.sparse.csgraph import breadth_first_order

from mixbound.core.shards import thread_count
from mixbound.numerics.jit import kernel
from mixbound.numerics.spectral.fronts import Arrays
from mixbound.numerics.spectral.network import Network
from mixbound.numerics.spectral.steps import EXHAUSTED, PHASES, project, run_phases

_TWO_THREADS_FROM = 6.5e-4  # Modelled seconds for a step. Below this, waking a thread twice costs what it saves.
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
        degrees, edges = np.diff(network.moves.indptr), network.edges
        self._order, starts, heads, couplings = _slice(edges[:4], degrees, np.arange(network.n, dtype=np.int32))
        if network.n >= _REORDER_FROM and _scatter(heads) > 0.5:  # Bring neighbours close together.
            del heads, couplings
            visited = breadth_first_order(network.moves, 0, return_predecessors=False)
            self._order, starts, heads, couplings = _slice(edges[:4], degrees, visited)
        self.step_cost = step_cost(network, _scatter(heads))
        work = starts + _PER_GROUP * np.arange(starts.size)
        borders = np.array([0, work.searchsorted(work[-1] // 2), starts.size - 1])  # Of two halves of the work.
        self.arrays = borders, starts, heads, couplings, self.inwards(edges.exits)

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

    def _run(self, phases: int, *arrays: Arrays) -> None:
        """The halves are the same on one thread and on two, and so is every rounding."""
        if self.layout.step_cost < _TWO_THREADS_FROM or thread_count() == 1:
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
def _slice(edges: Arrays, degrees: np.ndarray, visited: np.ndarray) -> Arrays:
    """The states by falling degree and then as visited, where each group of four starts, its heads and couplings."""
    light, heavy, rates, ratios = edges
    n, most = degrees.size, degrees.max()
    free, order = np.zeros(most + 2, np.int64), np.empty(n, np.int64)
    for degree in degrees:
        free[most - degree + 1] += 1
    for shortfall in range(most):
        free[shortfall + 1] += free[shortfall]
    for x in visited:
        order[free[most - degrees[x]]] = x
        free[most - degrees[x]] += 1
    starts, places = np.zeros((n + 3) // 4 + 1, np.uint32), np.empty((n, 2), np.uint32)  # Its row and its next entry.
    for row in range(n):
        starts[row // 4 + 1] = starts[row // 4] + 4 * degrees[order[row - row % 4]]
        places[order[row], 0], places[order[row], 1] = row, starts[row // 4] + row % 4
    heads, couplings = np.zeros(starts[-1], np.uint32), np.zeros(starts[-1])
    for edge in range(rates.size):
        x, y = light[edge], heavy[edge]
        heads[places[x, 1]], heads[places[y, 1]] = places[y, 0], places[x, 0]
        couplings[places[x, 1]] = couplings[places[y, 1]] = rates[edge] * ratios[edge]
        places[x, 1] += 4
        places[y, 1] += 4
    return order, starts, heads, couplings
