"""Each round: find what the rule lets through, search for the payload there, and send the best that was tried."""

from dataclasses import dataclass, field
from typing import Literal

from grmp.attacks.grmp.lagrangian import Solver
from grmp.attacks.grmp.lessons import Lessons
from grmp.attacks.grmp.search import Search
from grmp.attacks.poisoned_rows import require_victims
from grmp.attacks.tailored.strategies import GOES_ON_FROM, NAMES, Strategies
from grmp.core.attack import Attack, AttackView, Crafted
from grmp.core.examples import Examples
from grmp.core.settings import Positive

_LEADING, _ALL_EVERY = 2, 4


@dataclass
class Tailored(Attack):
    """It treats `view.rule` as a black box. docs/evaluation.md describes its strategies."""

    goal: Literal["targeted", "untargeted"]
    box_pace: Positive
    search: Search
    solver: Solver
    leading: list[str] = field(default_factory=list, init=False)
    rounds: int = field(default=0, init=False)

    remembers = ("leading", "rounds")

    def check(self, view: AttackView) -> None:
        view.require_rule()
        if self.goal == "targeted":
            require_victims(view)

    def effort(self, attackers: int) -> tuple[float, int]:
        return 4 * self.search.effort + attackers, 25

    def payload(self, view: AttackView) -> Crafted:
        strategies = Strategies(view, self._lessons(view), self.search, self.solver, self.box_pace)
        for name in filter(self._strategies(view).__contains__, NAMES):
            getattr(strategies, name)()
        trials = strategies.trials
        self.leading = sorted(trials.losses, key=trials.losses.__getitem__)[:_LEADING]
        errors = sorted(set(trials.errors))[:3]
        diagnostics = {"losses": trials.losses, "box_radius": strategies.box_radius, "rule_errors": errors}
        if trials.best is None:  # The rule failed on every candidate.
            return Crafted(strategies.whole.at(1), diagnostics | {"strategy": "untried"})
        return Crafted(trials.best.sent, diagnostics | {"strategy": trials.best.strategy})

    def _strategies(self, view: AttackView) -> set[str]:
        """A rule that runs the model is dear to ask: under it, most rounds try the last one's leaders only."""
        self.rounds += 1
        if view.require_rule().runs_the_model and self.leading and self.rounds % _ALL_EVERY != 1:
            return {*self.leading, *(each for name in self.leading for each in GOES_ON_FROM.get(name, ()))}
        # A user's rule may run the model without saying so, if it has rows to do that on.
        return set(NAMES) - ({"own_model", "words"} if view.rule_rows is None else set())

    def _lessons(self, view: AttackView) -> Lessons:
        """A payload fitted to the copy's own rows would look worse to it than to the server, which has others."""
        rows = Examples.join(view.rows)
        if view.rule_rows is not None and len(rows) > 2 * len(view.rule_rows):
            rest = rows.without(view.rule_rows)
            rows = rest if view.target.eligible(rest).any() else rows
        return self.search.lessons(view, self.goal == "targeted", rows)
