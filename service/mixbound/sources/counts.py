"""The maximum-likelihood chain for observed transitions."""

import dataclasses
from typing import Any

import numpy as np
from marshmallow import validates_schema
from marshmallow.validate import Range
from scipy.sparse import csr_array

from mixbound.chain import Chain, Law
from mixbound.core.budget import Budget
from mixbound.core.errors import InvalidRequest, OutOfTime, inside
from mixbound.core.rounding import UNIT
from mixbound.core.schema import Flag, Whole, about, shown
from mixbound.numerics.assembly import SUM_ERROR, with_transpose
from mixbound.numerics.construction.reversible_fit import reversible_fit
from mixbound.sources.building import Weights, restricted
from mixbound.sources.building.entries import Entries, LabelledSchema, matrix_size
from mixbound.sources.building.weights import LOG_RANGE
from mixbound.sources.chain_type import ChainType, Size, Spec
from mixbound.sources.fields import MatrixField, TrajectoriesField
from mixbound.sources.fields.base import fault
from mixbound.sources.fields.labels import Trajectories

_RESTRICT = 'Add "restrict": "largest" to keep the largest set of states that all reach each other.'
_OUT_OF_RANGE = (
    "The counts are too extreme for a reversible fit in double precision. "
    'Bring the largest and the smallest closer to 1, or set "reversible" to false.'
)
_LARGEST_COUNT = 1e290  # Leaves room to add them up.
_WORST_FIT = 1e-3


class CountsSchema(LabelledSchema):
    matrix = MatrixField(metadata=about("How often each transition was seen. Counts need not be whole."))
    trajectories = TrajectoriesField(metadata=about("The states that each run visited, in order; or one such run."))
    lag = Whole(
        load_default=1,
        validate=Range(1, 2**62),
        metadata=about("For trajectories: count every pair of visits this far apart, as one step of the chain."),
    )
    reversible = Flag(load_default=False, metadata=about("Fit the likeliest chain that is in detailed balance."))

    @validates_schema
    def _one_source(self, spec: Spec, **_: Any) -> None:
        if ("matrix" in spec) == ("trajectories" in spec):
            raise fault((), "Give the counts either as 'matrix' or as 'trajectories'.")
        if "matrix" in spec and spec["lag"] != 1:
            raise fault(("lag",), "A matrix is counted already, so 'lag' cannot change it. Remove it.")
        if "trajectories" in spec and ("states" in spec or spec["orientation"] != "rows"):
            key = "states" if "states" in spec else "orientation"
            raise fault((key,), f"The field {key!r} describes a matrix, not trajectories. Remove it.")


def _size(spec: Spec) -> Size:
    runs = spec.get("trajectories")
    states, seen = Size(len(runs.labels), runs.visits.size) if runs else matrix_size(spec)
    return Size(states, min(states**2, seen * (2 if spec["reversible"] else 1)))


def _build(spec: Spec) -> Chain:
    source = "matrix" if "matrix" in spec else "trajectories"
    counts = _from_matrix(spec) if source == "matrix" else _from_trajectories(spec[source], spec["lag"])
    with inside(source):
        if not counts.sums.any():
            raise InvalidRequest("", "Every count is 0. Give at least one transition.")
        if "restrict" not in spec and not counts.sums.all():
            state = shown(counts.labels[int(counts.sums.argmin())])
            raise InvalidRequest("", f"State {state} is never left, so nothing shows where it leads. {_RESTRICT}")
        if not spec["reversible"]:
            return counts.walk()
        # Counts stand in for probabilities, so that `restrict` turns those that leave the class into stays.
        seen = counts.as_given(counts.diagonal)
        try:
            return _reversible(restricted(seen) if "restrict" in spec else seen, Budget(spec["time_limit"]))
        except OutOfTime:
            raise InvalidRequest("", 'The reversible fit ran out of time. Raise "time_limit".') from None


def _from_matrix(spec: Spec) -> Weights:
    entries = Entries.of(spec)
    if entries.values.min(initial=0) < 0:
        raise entries.entry_fault(int((entries.values < 0).argmax()), "A count cannot be negative. Correct it.")
    return entries.weights(entries.values)


def _from_trajectories(runs: Trajectories, lag: int) -> Weights:
    longest, n = int(runs.lengths.max()), len(runs.labels)
    if longest <= lag:
        raise InvalidRequest(
            "/trajectories" if lag == 1 else "/lag",
            f"A lag of {lag} needs a trajectory of more visits than that, and the longest has {longest}. "
            "Give longer trajectories, or a smaller lag.",
        )
    tails, heads = runs.visits[:-lag], runs.visits[lag:]
    if runs.lengths.size > 1:
        run = np.arange(runs.lengths.size, dtype=np.int32).repeat(runs.lengths)
        same_run = run[:-lag] == run[lag:]
        tails, heads = tails[same_run], heads[same_run]
    if n * n > tails.size:
        return Weights.of(tails, heads, np.ones(tails.size), runs.labels)
    table = np.bincount(tails * np.int64(n) + heads)
    pairs = table.nonzero()[0]
    return Weights.of(pairs // n, pairs % n, table[pairs], runs.labels)


def _reversible(seen: Chain, budget: Budget) -> Chain:
    """`seen` holds the counts in place of its moves and holding."""
    assert seen.holding is not None
    classes = seen.classes
    if len(classes.closed) < classes.count:
        state = shown(seen.labels[int(np.isin(classes.of_state, classes.closed).argmin())])
        raise InvalidRequest(
            "", f"State {state} leads to states that never lead back, so no reversible chain fits best. {_RESTRICT}"
        )
    indptr, heads, forward, backward = with_transpose(seen.moves.indptr, seen.moves.indices, seen.moves.data)
    if heads.size == 0:
        return dataclasses.replace(seen, holding=np.ones(seen.n))
    if seen.underflows or forward.max() > _LARGEST_COUNT:
        raise InvalidRequest("", _OUT_OF_RANGE)
    by_weight = seen.exits.argsort()[::-1]
    grounded = np.zeros(seen.n, bool)
    grounded[by_weight[np.unique(classes.of_state[by_weight], return_index=True)[1]]] = True
    with np.errstate(all="ignore"):  # Whatever goes out of range makes the fit's error infinite.
        fit = reversible_fit(csr_array((forward, heads, indptr), shape=seen.moves.shape), backward, grounded, budget)
    if not fit.error < _WORST_FIT:
        raise InvalidRequest("", _OUT_OF_RANGE)
    fitted = Weights(indptr, heads, fit.weights, seen.holding, seen.labels)
    log_weights = np.log(np.where(fitted.sums > 0, fitted.sums, 1)) - fit.potential
    law = Law.from_log_weights(log_weights, 2 * fit.error + SUM_ERROR + 4 * UNIT * LOG_RANGE)
    return fitted.walk(fit.error, known_law=law, notes=seen.notes)


COUNTS = ChainType(
    name="counts",
    description="The maximum-likelihood chain for counted transitions or for trajectories, reversible on request.",
    schema=CountsSchema,
    size=_size,
    build=_build,
    example={"type": "counts", "trajectories": [["a", "a", "b", "c", "b", "a", "b", "b", "c", "c", "a"]]},
)
