"""Worker momentum (Karimireddy et al. 2021): a client sends m = b m + (1 - b) u, and keeps m for its next round."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from torch import Tensor

from grmp.core.state import Stateful


@dataclass
class WorkerMomentum(Stateful):
    factor: float = 0.0
    kept: dict[int, Tensor] = field(default_factory=dict, repr=False)  # By client id.

    remembers = ("kept",)

    def apply(self, clients: Sequence[int], trained: Tensor) -> Tensor:
        """What the `clients` send, in the memory of their `trained` updates [n, d]."""
        for client, update in zip(clients, trained.mul_(1 - self.factor), strict=True) if self.factor else ():
            if client in self.kept:
                update.add_(self.kept[client], alpha=self.factor)
        return trained

    def keep(self, clients: Sequence[int], sent: Tensor) -> None:
        if self.factor:
            self.kept |= {
                client: each.clone() for client, each in zip(clients, sent, strict=True) if each.sum().isfinite()
            }

    def of(self, clients: Sequence[int]) -> "WorkerMomentum":
        """With what these clients keep, and nobody else."""
        return WorkerMomentum(self.factor, {client: self.kept[client] for client in clients if client in self.kept})
