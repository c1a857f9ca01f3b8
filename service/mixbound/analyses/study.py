"""One chain under analysis: its bounds so far, and whatever several analyses need of it."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from functools import cached_property, wraps
from typing import Any, TypedDict, TypeVar

from mixbound.chain import Chain, Law, Property
from mixbound.chain.derived import reversibilisation
from mixbound.chain.stationary import stationary_law
from mixbound.core.bounds import Bound
from mixbound.core.budget import Budget
from mixbound.core.combiner import SIX_DIGITS, Combiner, Key
from mixbound.core.errors import NotApplicable, OutOfTime

Result = TypeVar("Result")
Rule = Callable[["Study"], Iterable[Bound]]

DEFAULT_EPSILON = 0.25
# The longest useful line of implications is conductance, gap, absolute gap, mixing time.
_MAX_ROUNDS = 6


class Skipped(TypedDict):
    """An analysis, or a part of one, that did not run: why, and what would make it run."""

    analysis: str
    reason: str


def shared(compute: Callable[["Study"], Result]) -> Callable[["Study"], Result]:
    """Compute once per study, however many analyses ask. A refusal is remembered too."""

    @wraps(compute)
    def once(study: "Study") -> Result:
        if compute not in study.results:
            try:
                study.results[compute] = compute(study)
            except NotApplicable as refusal:
                study.results[compute] = NotApplicable(*refusal.args)
        result = study.results[compute]
        if isinstance(result, NotApplicable):
            raise NotApplicable(*result.args)
        return result

    return once


class Study:
    def __init__(
        self, chain: Chain, budget: Budget, seed: int = 0, epsilon: float = DEFAULT_EPSILON, rules: Sequence[Rule] = ()
    ) -> None:
        self.chain = chain
        self.budget = budget
        self.seed = seed
        self.epsilon = epsilon  # The distance that `mixing_time` refers to, whichever analysis bounds it.
        self.rules = rules
        self.bounds = Combiner()
        self.notes: list[str] = []
        self.skipped: list[Skipped] = []
        self.results: dict[object, Any] = {}
        self._premises: dict[Rule, set[Key]] = {}  # What each rule read, for those that are up to date.

    def of(self, other: Chain) -> "Study":
        """The study of a second chain, such as a base or a reference, on the same budget."""
        return Study(other, self.budget, self.seed, self.epsilon, self.rules)

    @property
    def law(self) -> Law:
        return _law(self)

    @cached_property
    def symmetric(self) -> Chain:
        """The reversible chain with this one's law, gap and cut flows: the chain itself, if it is reversible."""
        self.chain.require(Property.IRREDUCIBLE)
        return reversibilisation(self.chain, self.law)

    def skip(self, what: str, reason: object) -> None:
        self.skipped.append(Skipped(analysis=what, reason=str(reason)))

    def settle(self) -> None:
        """Let the bounds feed each other until none improves."""
        for _ in range(_MAX_ROUNDS):
            self._mark_stale_rules()
            if len(self._premises) == len(self.rules):
                return
            for rule in self.rules:
                if rule not in self._premises:
                    self._apply(rule)

    def _mark_stale_rules(self) -> None:
        if improved := self.bounds.improved:
            self._premises = {rule: read for rule, read in self._premises.items() if read.isdisjoint(improved)}
            improved.clear()

    def _apply(self, rule: Rule) -> None:
        self.bounds.consulted = self._premises[rule] = set()
        with suppress(NotApplicable, OutOfTime):
            for bound in rule(self):
                self.bounds.add(bound)
        self.bounds.consulted = set()
        self._mark_stale_rules()


@shared
def _law(study: Study) -> Law:
    law = stationary_law(study.chain, study.budget)
    if law.error > SIX_DIGITS:
        study.notes.append(
            f"The stationary law is proven to a relative error of {law.error:.1g}. The bounds allow for that; "
            "plain figures that rest on it, such as probabilities, means and congestions, may be off by as much."
        )
    return law
