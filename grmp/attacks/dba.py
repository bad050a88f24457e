"""The distributed backdoor (DBA): each attacker plants a part of the trigger, and the test has the whole."""

from dataclasses import dataclass, field, replace
from typing import Any

from grmp.attacks.backdoor import require_trigger
from grmp.attacks.model_replacement import ModelReplacement
from grmp.core.attack import AttackView
from grmp.core.examples import Examples
from grmp.core.task import Goal


@dataclass
class DistributedBackdoor(ModelReplacement):
    """The trigger's words are dealt to the attackers in turn. Source: Xie et al. 2020, with words for patches."""

    _parts: dict[int, Goal[Any]] = field(default_factory=dict, init=False, repr=False)

    def check(self, view: AttackView) -> None:
        require_trigger(view)
        self._parts = dict(zip(view.ids, view.target.parts(len(view.ids)), strict=True))
        super().check(view)

    def poisoned(self, view: AttackView) -> list[Examples]:
        whole = super().poisoned
        views = (
            replace(view, target=self._parts[each], ids=(each,), rows=[rows])
            for each, rows in zip(view.ids, view.rows, strict=True)
        )
        return [whole(each)[0] for each in views]
