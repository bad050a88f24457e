"""What the rules share that work through an inner rule."""

from dataclasses import dataclass, replace
from typing import ClassVar

from torch import Tensor

from grmp.core import geometry
from grmp.core.checking import checked
from grmp.core.defense import Aggregation, Defense, RoundUpdates, ServerView
from grmp.defenses.fedavg import FedAvg
from grmp.defenses.weighting import shares, weighted_sum
from grmp.errors import InputError


@dataclass
class Wrapper(Defense):
    """Passes the conditions, the server's rows and the state on to `inner`."""

    inner: Defense

    remembers: ClassVar[tuple[str, ...]] = ("inner",)

    def __post_init__(self) -> None:
        if not isinstance(self.inner, Defense):
            raise InputError(f"inner must be a rule, not {self.inner!r}. Choose it with defense@defense.inner=NAME.")
        super().__post_init__()
        self.remembers_clients |= self.inner.remembers_clients
        self.runs_the_model = self.inner.runs_the_model

    def check(self, clients: int) -> str | None:
        return self.inner.check(clients)

    def vectors_held(self, updates: int, clients: int, rounds: int) -> int:
        mixtures = 0 if type(self.inner) is FedAvg else updates
        return mixtures + self.inner.vectors_held(updates, clients, rounds)

    def prepare(self, server: ServerView) -> None:
        self.inner.prepare(server)

    def ask_inner(self, updates: RoundUpdates) -> Aggregation:
        """The inner rule's result, with its diagnostics under "inner"."""
        result = checked(self.inner(updates), self.inner, updates)
        # A wrapper lets one client sway what becomes of the others, which voids the privacy accounting.
        diagnostics = {key: value for key, value in result.diagnostics.items() if key not in self.inner.privacy_claims}
        return replace(result, diagnostics={"inner": diagnostics})

    def mix(self, updates: RoundUpdates, mixing: Tensor, ids: tuple[int, ...], sizes: Tensor) -> Aggregation:
        """The inner rule's result on the mixtures `mixing` [k, n], which have these `ids` and `sizes`.

        A client is accepted if any accepted mixture holds a part of its update. Scores stay by mixture.
        """
        if type(self.inner) is FedAvg:  # Spares a copy of all updates.
            return weighted_sum(updates, shares(sizes) @ mixing)
        mixtures = geometry.combine(mixing, updates.deltas)
        result = self.ask_inner(replace(updates, ids=ids, deltas=mixtures, sizes=sizes))
        return replace(
            result,
            weights=None if result.weights is None else result.weights.double() @ mixing,
            accepted=None if result.accepted is None else (mixing[result.accepted] != 0).any(0),
        )
