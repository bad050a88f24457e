"""Updates that a rule cannot read, and the mode in which it can read them all."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NoReturn, Self

import torch
from torch import Tensor

from grmp.core.defense import Aggregation, Defense, RoundUpdates
from grmp.core.settings import Checked
from grmp.errors import Hidden
from grmp.federation.aggregation import aggregate_round
from grmp.federation.membership import Federation

Products = Callable[[Sequence[slice]], Tensor]  # The inner products [spans, n, n] within each span.


@dataclass(frozen=True)
class Privacy(Checked):
    """None: the rule sees every update."""

    settings_key = "privacy."

    def check(self, defense: Defense, federation: Federation) -> str | None:
        """As `Defense.check`, for the updates that the rule would get."""
        return defense.check(federation.per_round)

    def rehearse(self, defense: Defense, round_one: RoundUpdates) -> None:
        """Raise Hidden if the rule, which is spent by this, reads more than it may. `round_one` has no real deltas."""

    def aggregate(self, defense: Defense, updates: RoundUpdates) -> Aggregation:
        return aggregate_round(defense, updates)


class Sealed(RoundUpdates):
    """It holds no update: only functions that give what the protocol reveals, and one weighted sum."""

    _mode: str
    _products: Products | None
    _sums: list[Callable[[Tensor], Tensor]]

    def __init__(
        self, public: RoundUpdates, mode: str, products: Products | None, total: Callable[[Tensor], Tensor]
    ) -> None:
        known = {name: getattr(public, name) for name in ("ids", "sizes", "round", "seed", "broadcast", "layout")}
        vars(self).update(known, _like=public.like, _mode=mode, _products=products, _sums=[total])

    def __repr__(self) -> str:
        return f"<the sealed updates of round {self.round}>"

    def refuse(self, what: str) -> NoReturn:
        raise Hidden(f"The defense reads {what}, which privacy={self._mode} hides from the server.")

    @property
    def deltas(self) -> Tensor:
        self.refuse("the updates themselves (updates.deltas)")

    @property
    def like(self) -> Tensor:
        zeros: Tensor = vars(self)["_like"]
        return zeros

    @cached_property
    def gram(self) -> Tensor:
        return self.layer_grams([slice(None)])[0]

    @cached_property
    def _squares(self) -> Tensor:
        return self.gram.diagonal().clamp(min=0)

    @cached_property
    def squared_distances(self) -> Tensor:
        return (self._squares[:, None] + self._squares - 2 * self.gram).clamp(min=0)

    def gram_about(self, index: int, squared_radius: float) -> Tensor:
        return super().gram_about(index, torch.inf)

    def layer_grams(self, spans: Sequence[slice]) -> Tensor:
        if self._products is None:
            self.refuse("the updates' lengths or inner products")
        allowed = [slice(None), *([*self.layout.layers, *self.layout.spans.values()] if self.layout else ())]
        if not all(span in allowed for span in spans):  # Those of single coordinates would give the updates away.
            self.refuse("inner products within parts of a layer")
        return self._products(spans)

    def combine(self, weights: Tensor) -> Tensor:
        if weights.ndim > 1 or not self._sums:  # The difference of two sums can be one update.
            self.refuse("more than one sum of the updates")
        return self._sums.pop()(weights)

    def take(self, kept: Tensor) -> Self:
        if not kept.all():
            self.refuse("a selection of the updates (updates.take; give the others the weight 0)")
        return self


def rehearse_sealed(defense: Defense, sealed: Sealed) -> None:
    """What else goes wrong with made-up updates says nothing of the real ones."""
    try:
        defense(sealed)
    except Hidden:
        raise
    except Exception:
        return


def alike(count: int) -> Tensor:
    """The inner products of `count` made-up updates that resemble each other, as honest ones do."""
    vectors = 1 + torch.randn(count, 256, generator=torch.Generator().manual_seed(0), dtype=torch.float64) / 2
    return vectors @ vectors.T / 256
