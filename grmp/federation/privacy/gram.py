"""Only inner products, whole or by layer, and then one weighted sum."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from torch import Tensor

from grmp.core.defense import Aggregation, Defense, RoundUpdates
from grmp.core.settings import Count
from grmp.errors import Hidden, Refused
from grmp.federation.aggregation import aggregate_round
from grmp.federation.privacy.ckks import Ciphertexts, require_tenseal
from grmp.federation.privacy.sealed import Privacy, Sealed, alike, rehearse_sealed

_COUNTING = 0.01  # A weight below this share of the largest hides nothing.


@dataclass(frozen=True)
class Gram(Privacy):
    fewest: Count  # Clients in the sum.
    encrypted: bool

    def rehearse(self, defense: Defense, round_one: RoundUpdates) -> None:
        if self.encrypted:
            require_tenseal(len(round_one.like))
        products = alike(len(round_one))

        def total(weights: Tensor) -> Tensor:
            if reason := self._exposure(weights):
                raise Hidden(f"{reason} privacy.fewest=1 allows that.")
            return round_one.like.clone()

        rehearse_sealed(defense, Sealed(round_one, "gram", lambda spans: products.repeat(len(spans), 1, 1), total))

    def aggregate(self, defense: Defense, updates: RoundUpdates) -> Aggregation:
        costs: dict[str, Any] = {}

        def seal(finite: RoundUpdates) -> Sealed:
            holder = Ciphertexts(finite, costs) if self.encrypted else finite
            return Sealed(finite, "gram", holder.layer_grams, partial(self._total, holder))

        result = aggregate_round(defense, updates, seal)
        return replace(result, diagnostics=result.diagnostics | ({"encryption": costs} if costs else {}))

    def _total(self, holder: Ciphertexts | RoundUpdates, weights: Tensor) -> Tensor:
        if reason := self._exposure(weights):
            raise Refused(reason)
        return holder.combine(weights)

    def _exposure(self, weights: Tensor) -> str | None:
        if 0 < (count := int((weights.abs() > _COUNTING * weights.abs().max()).sum())) < self.fewest:
            return (
                f"The defense's sum is of {count} client(s), and privacy=gram reveals none of fewer than {self.fewest}."
            )
        return None
