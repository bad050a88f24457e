"""A backdoor: honest training on rows of which some carry a trigger phrase and the destination class."""

from grmp.attacks.poisoned_rows import PoisonedRows
from grmp.core.attack import AttackView
from grmp.errors import InputError


def require_trigger(view: AttackView) -> None:
    if view.target.trigger is None:
        raise InputError("A backdoor needs a phrase. Set target.trigger, or use attack=label_flip.")


class Backdoor(PoisonedRows):
    """The phrase belongs to the target, so that the clean control measures the same triggered rows.

    Source: Gu et al. 2017, with a phrase for the patch.
    """

    def check(self, view: AttackView) -> None:
        require_trigger(view)
        super().check(view)
