"""`restrict` and `laziness`, which apply to every chain type alike."""

import dataclasses
import math

import numpy as np
from scipy.sparse import csr_array

from mixbound.chain import Chain, Law
from mixbound.core.rounding import TINY, UNIT
from mixbound.numerics.assembly import SUM_ERROR, row_sums, with_values


def lazy(chain: Chain, laziness: float) -> Chain:
    """aI + (1−a)P. In continuous time, every rate times 1−a."""
    if laziness == 0:
        return chain
    moving = 1 - laziness
    moves, logs, error = chain.moves.data * moving, None, chain.error + 4 * UNIT
    if moves.min(initial=1) <= TINY:
        moves, logs = np.maximum(moves, TINY), chain.log_moves() + math.log1p(-laziness)
        error += 4 * UNIT * float(np.abs(logs).max())
    return dataclasses.replace(
        chain,
        moves=with_values(chain.moves, moves),
        holding=None if chain.holding is None else laziness + moving * chain.holding,
        error=error,
        exact_log_moves=logs,
        filter=chain.filter and dataclasses.replace(chain.filter, laziness=laziness + moving * chain.filter.laziness),
    )


def restricted(chain: Chain) -> Chain:
    """The chain on its largest communicating class, with the moves out of it turned into holding.

    A tie goes to a closed class, then to the one with the earliest state.
    """
    if chain.irreducible:
        return chain
    classes = chain.classes
    merit = 2 * np.bincount(classes.of_state)
    merit[classes.closed] += 1
    keep = classes.of_state == classes.of_state[merit[classes.of_state].argmax()]
    note = f"Kept the largest communicating class: {np.count_nonzero(keep):,} of {keep.size:,} states."
    return dataclasses.replace(_within(chain, keep), notes=(*chain.notes, note))


def _within(chain: Chain, keep: np.ndarray) -> Chain:
    moves, states = chain.moves, np.flatnonzero(keep)
    stays_in = keep[moves.indices]
    kept = stays_in & keep.repeat(np.diff(moves.indptr))
    kept_before = np.concatenate([[0], kept.cumsum(dtype=np.int32)], dtype=np.int32)
    indptr = kept_before[moves.indptr[np.append(states, chain.n)]]
    heads = (keep.cumsum(dtype=np.int32) - 1)[moves.indices[kept]]
    values, logs, law = moves.data[kept], chain.exact_log_moves, chain.known_law
    return Chain(
        csr_array((values, heads, indptr), shape=(states.size,) * 2),
        None if chain.holding is None else row_sums(moves.indptr, moves.data * ~stays_in, chain.holding)[states],
        [chain.labels[state] for state in states.tolist()],
        error=chain.error + SUM_ERROR,
        holding_slack=chain.holding_slack + (0.0 if logs is None else chain.max_degree * TINY),
        exact_log_moves=logs[kept] if logs is not None and values.min(initial=1) <= TINY else None,
        known_law=law and Law.from_log_weights(law.log_pi[states], law.error),
        filter=chain.filter and dataclasses.replace(chain.filter, base=_within(chain.filter.base, keep)),
        model=chain.model,
    )
