"""Refuses, before any training, a rule that reads more than `privacy` lets the server see."""

from collections.abc import Callable

from grmp.core.defense import Defense, RoundUpdates, ServerView
from grmp.errors import Hidden, InputError
from grmp.federation.privacy.sealed import Privacy
from grmp.federation.simulation import Simulation
from grmp.integrations.rules import rule
from grmp.records import shipped


def check_privacy(simulation: Simulation, fresh: Callable[[], Defense], owned: ServerView) -> None:
    privacy, count = simulation.privacy, simulation.federation.per_round
    if type(privacy).rehearse is Privacy.rehearse:
        return
    made_up = simulation.updates(
        range(count), simulation.weights.new_zeros(()).expand(count, owned.trainer.layout.size), "defense"
    )
    (defense := fresh()).prepare(owned)
    try:
        privacy.rehearse(defense, made_up)
    except Hidden as error:
        working = [name for name in shipped.choices("defense") if _works(name, privacy, made_up, owned)]
        raise Hidden(f"{error} These rules would work: {', '.join(working)}. privacy=groups takes any rule.") from error


def _works(name: str, privacy: Privacy, made_up: RoundUpdates, owned: ServerView) -> bool:
    try:
        if (defense := rule(name)).runs_the_model:
            return False
        defense.check(len(made_up))
        defense.prepare(owned)
        privacy.rehearse(defense, made_up)
    except InputError:
        return False
    return True
