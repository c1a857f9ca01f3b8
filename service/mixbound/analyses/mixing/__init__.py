"""The mixing time, from the worst start or a given one, and the distance from π on the way there."""

import math
from contextlib import suppress
from typing import TypedDict

import numpy as np
from marshmallow.validate import Range

from mixbound.analyses.analysis import Analysis, Options
from mixbound.analyses.mixing.curve import CurvePoint, curve
from mixbound.analyses.mixing.rules import RULES
from mixbound.analyses.mixing.time_to_mix import TimeToMix, steps_to_mix, worst_case, worst_so_far
from mixbound.analyses.study import DEFAULT_EPSILON, Study
from mixbound.chain import Chain, Label, Property
from mixbound.core.bounds import Bound, Quantity, Side, exactly
from mixbound.core.combiner import Interval
from mixbound.core.errors import OutOfTime
from mixbound.core.schema import Number, StateName, StrictSchema, about

__all__ = ["ANALYSIS", "MixingSection", "steps_to_mix"]

_CURVE_OF_ALL = 128  # Up to this many states, the curve follows every start.


class MixingOptions(StrictSchema):
    epsilon = Number(
        load_default=DEFAULT_EPSILON,
        validate=Range(0, 0.5, min_inclusive=False, max_inclusive=False),
        metadata=about("The total variation distance from the stationary law that counts as mixed."),
    )
    start = StateName(metadata=about("A state to time the walk from, besides the worst."))


class MixingSection(TypedDict):
    """How the distance from the stationary law falls.

    `worst_start` is the slowest start found. When the mixing time was found by following every start, the walk from
    it takes at least `mixing_time.lower`, so no other is slower by more than that interval. `from_start` is the time
    from the given `start`. The `curve` follows `curve_start`, or the worst start at each time if that is null.
    """

    epsilon: float
    worst_start: Label | None
    start: Label | None
    from_start: Interval | None
    curve_start: Label | None
    curve: list[CurvePoint]


def resolve(chain: Chain, options: Options) -> Options:
    return {**options, "start": chain.index(options["start"], "/start") if "start" in options else None}


def run(study: Study, options: Options) -> MixingSection:
    chain, start = study.chain, options["start"]
    chain.require(Property.ONE_CLOSED_CLASS)
    worst = worst_so_far(study)
    if chain.n > 1 and chain.period == 1:
        with suppress(OutOfTime):
            worst_case(study)
    timing, followed, points = worst, start, []
    if start is None and chain.n > _CURVE_OF_ALL:
        followed = worst.slowest or 0
    with suppress(OutOfTime):
        if start is not None:
            timing = _from_start(study, start)
        if chain.n > 1:
            points = curve(timing, np.arange(chain.n) if followed is None else np.array([followed]))
    return MixingSection(
        epsilon=study.epsilon,
        worst_start=_label(chain, worst.slowest),
        start=_label(chain, start),
        from_start=None if start is None else study.bounds.interval(Quantity.FROM_START),
        curve_start=_label(chain, followed),
        curve=points,
    )


def _from_start(study: Study, start: int) -> TimeToMix:
    chain, bounds = study.chain, study.bounds
    timing = TimeToMix(study, study.epsilon, start, bounds)
    if chain.n == 1:
        bounds.add(*exactly(Quantity.FROM_START, 0, "one-state"))
    elif chain.period != 1 and study.law.log_pi[start] > -math.inf:
        # A transient start may yet mix, by entering every phase of the period evenly.
        bounds.add(Bound(Quantity.FROM_START, Side.LOWER, math.inf, "never-mixes"))
    else:
        if worst := bounds.upper(Quantity.MIXING_TIME):
            bounds.add(worst.implies(Quantity.FROM_START, Side.UPPER, worst.value, worst.theorem))
        with suppress(OutOfTime):
            study.budget.check()
            timing.run()
        if least := bounds.lower(Quantity.FROM_START):
            bounds.add(least.implies(Quantity.MIXING_TIME, Side.LOWER, least.value, least.theorem))
    return timing


def _label(chain: Chain, state: int | None) -> Label | None:
    return None if state is None else chain.labels[state]


ANALYSIS = Analysis("mixing", MixingOptions, run, resolve, RULES, default=True, weight=2.0)
