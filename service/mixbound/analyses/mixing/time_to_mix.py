"""Bound one time to mix, from the worst start or a given one, by the cheapest methods that pin it down."""

import math
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from mixbound.analyses.mixing import rules
from mixbound.analyses.mixing.arrival import arrival_bounds
from mixbound.analyses.mixing.bisection import Bisection
from mixbound.analyses.mixing.methods.choice import kept_powers, methods, powers
from mixbound.analyses.mixing.methods.evolution import Evolution
from mixbound.analyses.mixing.methods.squaring import Squaring
from mixbound.analyses.mixing.methods.squaring_error import product_cost
from mixbound.analyses.mixing.methods.stepping import Stepping, step_cost, steps_in
from mixbound.analyses.mixing.random_functions import sketched_bound
from mixbound.analyses.mixing.starts import diameter_bound, likely_slowest
from mixbound.analyses.spectrum import bound_absolute_gap
from mixbound.analyses.spectrum.nonreversible import nonreversible_section
from mixbound.analyses.study import Study, shared
from mixbound.chain import Property
from mixbound.core.bounds import Bound, Quantity, Side
from mixbound.core.combiner import ONE_PERCENT, SIX_DIGITS, Combiner
from mixbound.core.errors import NotApplicable
from mixbound.core.rounding import HUGE, up

_TINY = 32  # Up to here all starts are followed at once.
_SMALL = 100  # Up to here squaring costs less than choosing a method.
_EXACT = 4096  # Up to here the exact time is worth the whole time limit; past it, only:
_SPARE_SHARE = 1 / 10
_PROBE_SHARE = 1 / 120
_LOOSE = 1.5  # The ratio of the two bounds at which one more theorem is worth trying.
_PROBE_STEPS = 400  # A lower bound is worth this many steps, unless they would crowd the time limit.
_RESOLVED = 1e-4  # A distance that rounding does not hide.
# A chain that is all but periodic, with any period up to 12, is not after this many steps and a few squarings.
_ODD_PERIODS = 5 * 7 * 9 * 11


@dataclass
class TimeToMix:
    """`start` is None for the worst start."""

    study: Study
    epsilon: float
    start: int | None
    bounds: Combiner
    slowest: int | None = None
    slowest_takes: float = -1  # How long the walk from `slowest` is proven to take.
    evolution: Evolution | None = None  # The one that last followed a walk until it mixed.

    @property
    def quantity(self) -> Quantity:
        return Quantity.MIXING_TIME if self.start is None else Quantity.FROM_START

    @property
    def lower(self) -> float:
        bound = self.bounds.lower(self.quantity)
        return bound.value if bound else 0

    @property
    def upper(self) -> float:
        bound = self.bounds.upper(self.quantity)
        return bound.value if bound else math.inf

    def pinned(self) -> bool:
        """Whether the time is known to six digits, or but for a tie."""
        settled = self.study.chain.discrete and self.evolution is not None
        return (settled and self.upper <= self.lower + 1) or self.bounds.value(self.quantity) is not None

    def run(self) -> "TimeToMix":
        study = self.study
        if study.chain.n <= _SMALL:
            self._search(powers(study, self.epsilon))
        if not self.pinned():
            self._apply_theorems()
            if study.chain.n > _SMALL:
                self._follow_large()
        if not self.pinned():
            self._close_in()
        return self

    def _apply_theorems(self) -> None:
        with suppress(NotApplicable):
            bound_absolute_gap(self.study)
        if not self.study.chain.reversible and self.study.chain.n > _EXACT:
            with suppress(NotApplicable):
                nonreversible_section(self.study)
        self.study.settle()
        self.bounds.add(*rules.upper_bounds(self.study, self.epsilon, self.start))
        if self.start is None:
            with suppress(NotApplicable):
                self.bounds.add(diameter_bound(self.study))

    def _follow_large(self) -> None:
        chain, budget = self.study.chain, self.study.budget
        probing = budget.time_limit * _PROBE_SHARE
        self.slowest = likely_slowest(self.study)[0] if self.start is None else self.start
        # A reversible chain's gap already says roughly how long it takes.
        longer = 0 if chain.reversible else min(probing, product_cost(chain.n))
        guess = self._probe(min(max(_PROBE_STEPS * step_cost(chain), longer), self._patience() / 2))
        if self.pinned():
            return
        for method in methods(
            self.study, self.epsilon, self.start, self.lower, guess or self._guess(), self._patience()
        ):
            if not self.pinned() and budget.affords(method.cost):
                with suppress(NotApplicable):
                    self._search(method.prepare())
        if not guess and longer < probing and not self._within(1 + ONE_PERCENT):
            self._probe(probing)

    def _patience(self) -> float:
        """The modelled seconds that one method may take."""
        budget = self.study.budget
        needed = self.study.chain.n <= _EXACT or self.start is not None or self.upper == math.inf
        return budget.allowance if needed else min(budget.allowance, budget.time_limit * _SPARE_SHARE)

    def _within(self, ratio: float) -> bool:
        return min(self.upper, HUGE) <= min(self.lower, HUGE) * ratio

    def _probe(self, seconds: float) -> float | None:
        """Follow the likely slowest starts for a while, which bounds the time from below. None if one did not mix."""
        chain, budget = self.study.chain, self.study.budget
        steps = min(seconds, budget.allowance / 2) / step_cost(chain)
        if steps_in(chain, self.lower) > steps:
            return None
        search = Bisection(Stepping(self.study, steps), self.epsilon)
        for start in likely_slowest(self.study) if self.start is None else [self.start]:
            self._follow(search, start, everything=self.start is not None)
            spent = steps_in(chain, self.lower)
            budget.spend(spent * step_cost(chain))
            steps -= spent
            if spent > steps or spent * step_cost(chain) > budget.time_limit * _PROBE_SHARE:
                break
        return self.lower if search.mixed is not None else None

    def _guess(self) -> float:
        gap = self.study.bounds.upper(Quantity.ABSOLUTE_GAP)
        relaxation = 0.7 / gap.value if gap and gap.value else 0
        return min(self.upper, 2 * max(self.lower, relaxation), 1e300)

    def _search(self, evolution: Evolution) -> None:
        """Follow the given start, or else the likely slowest and then all."""
        first = self.start
        if first is None:
            first = evolution.slowest if isinstance(evolution, Squaring) else self.slowest
        search = Bisection(evolution, self.epsilon)
        self._follow(search, first or 0, everything=True)
        close = self._within(1 + 2 * ONE_PERCENT) and not evolution.hurried
        if search.mixed and close and self.bounds.value(self.quantity) is None:
            self._estimate(Bisection(evolution, self.epsilon, proven=False), search.slowest or 0)

    def _follow(self, search: Bisection, start: int, everything: bool) -> None:
        try:
            self._walk(search, start, everything)
            if everything:
                self.bounds.add(*search.upper(self.quantity))
                search.close_in()
        finally:  # What was proven before the deadline still holds.
            for bound in search.lower(self.quantity):
                self.bounds.add(bound)
                if search.unmixed and bound.value >= self.slowest_takes:
                    self.slowest, self.slowest_takes = search.slowest, bound.value
        if everything and search.mixed is not None:
            self.evolution = search.evolution

    def _walk(self, search: Bisection, start: int, everything: bool) -> None:
        all_starts = everything and self.start is None
        if not (all_starts and self.study.chain.n <= _TINY):
            search.follow(np.array([start]))
        if all_starts:
            search.follow_all()

    def _estimate(self, search: Bisection, start: int) -> None:
        """The proven errors are far above the true ones, so the likely errors may yet leave six digits."""
        self._walk(search, start, everything=True)
        search.close_in()
        for lower, upper in zip(search.lower(self.quantity), search.upper(self.quantity), strict=False):
            if upper.value <= lower.value * (1 + SIX_DIGITS):
                total = lower.value + upper.value
                self.bounds.estimate(self.quantity, total // 2 if self.study.chain.discrete else total / 2)

    def _close_in(self) -> None:
        """What is left to try where following walks did not pin the time down."""
        study, chain = self.study, self.study.chain
        squared = self.epsilon in kept_powers(study) and chain.discrete and chain.period == 1
        if squared and not chain.reversible and self.lower > 1e10 and not self._within(1 + ONE_PERCENT):
            kept_powers(study).clear()
            self._search(Squaring(study, self.epsilon, _ODD_PERIODS))
        if self.start is not None or self.pinned():
            return
        with suppress(NotApplicable):
            self.bounds.add(*arrival_bounds(study, self.epsilon))
        if chain.n > _SMALL and not self._within(_LOOSE):
            self.bounds.add(*sketched_bound(study, self.lower, self.upper, self.epsilon, self._patience()))
        if self.epsilon < _RESOLVED and not self._within(_LOOSE):
            coarse = TimeToMix(study, _RESOLVED, None, Combiner()).run().bounds.upper(self.quantity)
            if coarse:
                time = coarse.value * math.ceil(up(math.log(2 * self.epsilon) / math.log(2 * _RESOLVED)))
                time = time if chain.discrete else up(time)
                self.bounds.add(coarse.implies(self.quantity, Side.UPPER, time, "submultiplicative"))


@shared
def worst_so_far(study: Study) -> TimeToMix:
    """Kept apart from the search, so that a deadline does not take it along."""
    return TimeToMix(study, study.epsilon, None, study.bounds)


@shared
def worst_case(study: Study) -> TimeToMix:
    """Add the mixing time's bounds to the study."""
    study.chain.require(Property.SEVERAL_STATES, Property.APERIODIC)
    return worst_so_far(study).run()


def steps_to_mix(study: Study, epsilon: float, start: int | None = None) -> Bound:
    """An upper bound on the time to come within `epsilon` of π, from the state at `start` or else from any.

    It is a whole number in discrete time. Raises `NotApplicable` if there is none.
    """
    if study.chain.n == 1:
        return Bound(Quantity.MIXING_TIME, Side.UPPER, 0, "one-state")
    study.chain.require(Property.APERIODIC)
    if start is None and epsilon == study.epsilon:
        timing = worst_case(study)
    else:
        timing = TimeToMix(study, min(epsilon, 0.49), start, Combiner()).run()
    if bound := timing.bounds.upper(timing.quantity):
        return bound
    if start is not None:
        return steps_to_mix(study, epsilon)
    if timing.lower > 1e100:
        raise NotApplicable("The mixing time is over 1e100, and no upper bound on it was found.")
    raise NotApplicable('No upper bound on the mixing time was found. Raise "time_limit", or add "laziness".')
