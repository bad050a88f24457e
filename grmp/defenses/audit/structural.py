"""The structural audit: the client graph, seen layer by layer and over time."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor

from grmp.core import geometry
from grmp.core.defense import MOST_CLIENTS_WITH_EDGES, Aggregation, Defense, RoundUpdates, ServerView
from grmp.core.settings import Amount, Share
from grmp.defenses.audit.verdict import Threshold, verdict
from grmp.defenses.conditions import require
from grmp.errors import InputError
from grmp.models.audit import SuspicionNetwork

_FULL_TRUST_BELOW = 0.75  # As a share of the threshold, at which trust reaches 0.


@dataclass
class StructuralAudit(Defense):
    """Down-weights clients whose layers are out of proportion, and those tied to them unevenly.

    GRMP sets the whole-model cosines, but not how its norm and its likeness to its partner are spread over
    the layers. After section V-B of the GRMP paper; docs/audits.md has the details.
    """

    coupling: Amount
    memory: Share
    threshold: Threshold
    suspicion: dict[str, float] = field(default_factory=dict, init=False)  # By client id.
    layers: Sequence[slice] = field(default=(), init=False)

    remembers_clients = True

    def check(self, clients: int) -> None:
        require("The structural audit", clients, 3)

    def prepare(self, server: ServerView) -> None:
        self.layers = server.trainer.layout.layers

    def __call__(self, updates: RoundUpdates) -> Aggregation:
        return verdict(updates, *self.audit(updates))

    def audit(self, updates: RoundUpdates) -> tuple[Tensor, float, dict[str, Any], Tensor]:
        """Each client's suspicion [n], the threshold, diagnostics, and each client's trust [n] from 0 to 1."""
        if not (layers := self.layers or (updates.layout and updates.layout.layers)):
            raise InputError(
                "The structural audit needs a model's layers, and so works in a run only, or on state_dicts."
            )
        nodes, edges = evidence(updates.layer_grams(layers))
        now = SuspicionNetwork(self.coupling)(nodes, edges)
        clients = list(map(str, updates.ids))
        before = torch.tensor([self.suspicion.get(client, 0.0) for client in clients], dtype=torch.float64)
        # Suspicion rises at once and fades slowly: a clean record excuses nothing.
        suspicion = now.maximum(now.lerp(before, self.memory))
        threshold = self.threshold(suspicion)
        # One wild round must not bar a client for ever.
        self.suspicion.update(zip(clients, suspicion.clamp(max=2 * threshold).tolist(), strict=True))
        trust = ((1 - suspicion / threshold) / (1 - _FULL_TRUST_BELOW)).clamp(0, 1)
        diagnostics = {"ids": list(updates.ids), "trust": trust.round(decimals=3).tolist()}
        if len(updates) <= MOST_CLIENTS_WITH_EDGES:
            diagnostics["ties"] = edges.round(decimals=3).tolist()
        return suspicion, threshold, {"structure": diagnostics}, trust

    def state_dict(self) -> dict[str, Any]:
        return {"suspicion": dict(self.suspicion), "accepted": self.threshold.accepted}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.suspicion, self.threshold.accepted = dict(state["suspicion"]), state["accepted"]


def evidence(grams: Tensor) -> tuple[Tensor, Tensor]:
    """From each layer's Gram matrix [layers, n, n], what is odd about each client [n] and each pair [n, n].

    For a client, how far its layers' shares of its norm stray from the other clients', on a log scale. For
    a pair, the standard deviation of its cosine over the layers.
    """
    squares = grams.diagonal(dim1=1, dim2=2)
    profiles = (squares / squares.sum(dim=0)).nan_to_num(0).clamp(min=1e-12).log() / 2
    strays = profiles - profiles.quantile(0.5, dim=1, keepdim=True)
    strays -= strays.quantile(0.5, dim=0)
    cosines = torch.stack([geometry.cosines(gram) for gram in grams])
    return strays.square().mean(dim=0).sqrt(), cosines.std(dim=0, correction=0).fill_diagonal_(0)
