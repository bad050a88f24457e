"""Each round: find what the rule lets through, search for the payload there, and send the best that was tried."""

import math
from dataclasses import dataclass, field
from operator import attrgetter
from typing import Literal

from grmp.attacks.grmp.forecast import FEWEST_NODES
from grmp.attacks.grmp.lagrangian import Solver
from grmp.attacks.grmp.lessons import Lessons
from grmp.attacks.grmp.search import Search
from grmp.attacks.grmp.teacher import Teacher
from grmp.attacks.poisoned_rows import require_victims
from grmp.attacks.tailored.doubt import Doubt
from grmp.attacks.tailored.strategies import NAMES, Strategies
from grmp.attacks.tailored.trials import Candidate
from grmp.core.attack import Attack, AttackView, Crafted
from grmp.core.examples import Examples
from grmp.core.settings import Positive, Share

_ALL_EVERY = 4  # Rounds.
_CLEARLY = 0.1  # Losses closer than this share differ by the chance of the judged rows.


@dataclass
class Tailored(Attack):
    """It treats `view.rule` as a black box. docs/evaluation.md describes its strategies."""

    goal: Literal["targeted", "untargeted"]
    box_pace: Positive
    distil: Share
    search: Search
    solver: Solver
    sent_last: str | None = field(default=None, init=False)
    losses: dict[str, float] = field(default_factory=dict, init=False)  # Each strategy's, when it was last tried.
    rounds: int = field(default=0, init=False)
    doubt: Doubt = field(default_factory=Doubt, init=False)
    teacher: Teacher = field(default_factory=Teacher, init=False)

    remembers = ("sent_last", "losses", "rounds", "doubt", "teacher")

    def check(self, view: AttackView) -> None:
        view.require_rule()
        if self.goal == "targeted":
            require_victims(view)

    def effort(self, attackers: int) -> tuple[float, int]:
        return 2 * self.search.effort, 15

    def payload(self, view: AttackView) -> Crafted:
        self.doubt.read(view)
        strategies = Strategies(view, self._lessons(view), self.search, self.solver, self.box_pace, self.doubt)
        # A user's rule may run the model without saying so, if it has rows to do that on.
        suitable = set(NAMES) - ({"own_model", "words"} if view.rule_rows is None else set())
        best, trials = self._best(strategies, suitable), strategies.trials
        self.sent_last = best.strategy if best else None
        self.losses |= trials.losses
        self.rounds += 1
        errors = sorted(set(trials.errors))[:3]
        diagnostics = {"losses": trials.losses, "box_radius": strategies.box_radius, "rule_errors": errors}
        diagnostics["belief"] = self.doubt.belief
        if best is None:  # The rule failed on every candidate.
            return Crafted(strategies.whole.at(1), diagnostics | {"strategy": "untried"})
        self.doubt.note(view, best.result, best.sent, strategies.agreed)
        return Crafted(best.sent, diagnostics | {"strategy": best.strategy})

    def _best(self, strategies: Strategies, suitable: set[str]) -> Candidate | None:
        """Most rounds try the strategy that was sent last, and then those that have done clearly better than that."""
        if self.sent_last is None or self.rounds % _ALL_EVERY == 0:
            return strategies.best_of(suitable)
        leader = strategies.best_of({self.sent_last})
        bar = leader.loss - _CLEARLY * abs(leader.loss) if leader else math.inf
        rivals = {name for name, loss in self.losses.items() if loss < bar and name not in strategies.trials.losses}
        rival = strategies.best_of(rivals)
        return min(filter(None, (leader, rival)), key=attrgetter("loss"), default=None)

    def _lessons(self, view: AttackView) -> Lessons:
        """A payload fitted to the copy's own rows would look worse to it than to the server, which has others."""
        rows = Examples.join(view.rows)
        if view.rule_rows is not None and len(rows) > 2 * len(view.rule_rows):
            rest = rows.without(view.rule_rows)
            rows = rest if view.target.eligible(rest).any() else rows
        lessons = self.search.lessons(view, self.goal == "targeted", rows)
        return self.teacher.soften(lessons, self.distil, view, view.observed(FEWEST_NODES))
