"""The monotone coupling: both copies step by one shared uniform, so the states at the two ends meet last."""

import math

import numpy as np
from scipy.sparse import csr_array

from mixbound.analyses.coupling.section import MAX_PAIR_MOVES, CouplingSection, met
from mixbound.analyses.mixing.methods.evolution import step_matrix
from mixbound.analyses.study import Study
from mixbound.chain import Chain, Property
from mixbound.core.errors import NotApplicable
from mixbound.core.rounding import UNIT, rounding_error
from mixbound.core.schema import shown
from mixbound.numerics.elimination import eliminate
from mixbound.numerics.mixing.couplings import first_disorder, monotone_moves

_PAIR_MOVE_COST = 1e-7


def monotone(study: Study) -> CouplingSection:
    chain = study.chain
    chain.require(Property.DISCRETE)
    if chain.underflows:
        raise NotApplicable("Some moves are too unlikely to be compared as doubles.")
    matrix = step_matrix(chain)
    tie = 4 * (chain.error + chain.holding_slack + rounding_error(chain.max_degree + 1))
    state = first_disorder(matrix.indptr, matrix.indices, matrix.data, tie)
    if state >= 0:
        low, high = map(shown, chain.names([state, state + 1]))
        raise NotApplicable(
            f"The chain is not monotone in the order of its states: a copy at {low} can overtake one at {high}. "
            'Reorder the states, add "laziness": 0.5, or use another "kind".'
        )
    ends = (0, chain.n - 1)
    if _is_even_line(chain):
        # The copies move in step, so the distance between them falls only where one is stopped by an end.
        time = chain.n * (chain.n - 1) / (4 * chain.moves.data[0])
        return met(study, "monotone", ends, math.log(time), 1024 * UNIT, 2 * tie)
    pair_moves = (chain.n - 1) * matrix.nnz
    if pair_moves > MAX_PAIR_MOVES or not study.budget.pays_for(_PAIR_MOVE_COST * pair_moves):
        raise NotApplicable(f"The chain is monotone, but its pairs of states have too many moves: {pair_moves:,}.")
    log_time, error = meeting_of_ends(study, matrix, tie)
    # Only neighbouring rows were compared. Their ties add up between any two rows near enough for copies to cross.
    # Each shifts every cut of the shared uniform by at most `tie`. A copy has two ends to stay between, and the pair
    # of ends is itself off at the cuts of both its rows.
    crossable = min(chain.n - 1, 2 * int(np.abs(chain.moves.indices - chain.tails()).max()) - 1)
    return met(study, "monotone", ends, log_time, error, (chain.max_degree + 1) * tie * (2 * crossable + 4))


def meeting_of_ends(study: Study, matrix: csr_array, tie: float) -> tuple[float, float]:
    """The logarithm of the expected time for copies from the first and last states to meet, and its error."""
    starts, pairs, chances = monotone_moves(matrix.indptr, matrix.indices, matrix.data, tie)
    moves = csr_array((chances, pairs, starts), shape=(starts.size - 1,) * 2)
    moves.sum_duplicates()
    factors = eliminate(moves, np.array([0]), study.budget, error=rounding_error(matrix.shape[0]))
    log_times = factors.log_solve(np.zeros(moves.shape[0]))
    return float(log_times.max()), factors.log_error(log_times)


def _is_even_line(chain: Chain) -> bool:
    """Whether the chain moves one state up or down, always with the same probability."""
    moves = chain.moves
    return bool(
        moves.nnz == 2 * (chain.n - 1)
        and moves.data.min() == moves.data.max()
        and (np.abs(moves.indices - chain.tails()) == 1).all()
    )
