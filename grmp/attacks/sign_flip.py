"""Sign flipping: the attacker's honest update, backwards."""

from dataclasses import dataclass

from torch import Tensor

from grmp.core.attack import Attack, AttackView
from grmp.core.settings import Positive


@dataclass
class SignFlip(Attack):
    """Each attacker sends -scale times its own honest update. Source: Damaskinos et al. 2018."""

    scale: Positive

    def payload(self, view: AttackView) -> Tensor:
        return -self.scale * view.own_updates
