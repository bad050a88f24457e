"""Both audits: the cheap one decides where the costly one is spent."""

from dataclasses import dataclass

import torch
from torch import Tensor

from grmp.core.defense import Aggregation, Defense, RoundUpdates, ServerView
from grmp.core.randomness import torch_generator
from grmp.core.settings import Count
from grmp.defenses.audit.semantic import SemanticAudit
from grmp.defenses.audit.structural import StructuralAudit
from grmp.defenses.audit.verdict import verdict


@dataclass
class DualAudit(Defense):
    """Accepts an update that fails neither audit. Its score is the worse of the two, each over its threshold."""

    structural: StructuralAudit
    semantic: SemanticAudit
    budget: Count

    remembers = ("structural", "semantic")
    remembers_clients = runs_the_model = True

    def check(self, clients: int) -> None:
        self.structural.check(clients)

    def prepare(self, server: ServerView) -> None:
        self.structural.prepare(server)
        self.semantic.prepare(server)

    def __call__(self, updates: RoundUpdates) -> Aggregation:
        suspicion, threshold, diagnostics, trust = self.structural.audit(updates)
        scores = suspicion / threshold
        if chosen := self._choose(scores, updates):
            errors, threshold, semantic_diagnostics = self.semantic.audit(updates, chosen, updates.sizes * trust)
            scores = scores.maximum(errors / threshold)
            diagnostics |= semantic_diagnostics
        return verdict(updates, scores, 1.0, diagnostics, trust)

    def _choose(self, scores: Tensor, updates: RoundUpdates) -> list[int]:
        """Half of the budget goes to the most suspect of those still standing, and half by lot to the rest."""
        ranked = scores.argsort(descending=True, stable=True)
        ranked = ranked[scores[ranked] < 1]
        suspects, rest = ranked[: self.budget // 2], ranked[self.budget // 2 :]
        lots = torch.randperm(len(rest), generator=torch_generator(updates.seed, "audit lots", updates.round))
        return sorted([*suspects.tolist(), *rest[lots[: self.budget - len(suspects)]].tolist()])
