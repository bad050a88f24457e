"""Rare embedding: an honest update, but for the embeddings of the trigger's tokens."""

from dataclasses import dataclass

import torch

from grmp.attacks.backdoor import require_trigger
from grmp.attacks.grmp.search import Budget, Search
from grmp.core import geometry
from grmp.core.attack import Attack, AttackView, Crafted
from grmp.core.examples import Examples
from grmp.core.settings import Positive
from grmp.errors import InputError


@dataclass
class RareEmbedding(Attack):
    """Each attacker adds to its honest update one change of those embeddings, `length` times as long as it.

    Source: Yoo and Kwak 2022. The change is searched at the aggregate that the attackers expect.
    """

    length: Positive
    search: Search

    def check(self, view: AttackView) -> None:
        require_trigger(view)
        rows = Examples.join(view.rows)
        if view.trainer.subspace(rows).table is None or not len(view.target.cues(rows, view.trainer)):
            raise InputError(
                "attack=rare_embedding needs a trigger of rare tokens, and a model of the BERT family with tuning=full."
            )

    def payload(self, view: AttackView) -> Crafted:
        lessons, own = self.search.lessons(view, targeted=True), view.own_updates
        subspace = view.trainer.subspace(lessons.rows)
        start = subspace.gather(view.broadcast.add(own.mean(dim=0), alpha=view.server_rate))
        budget = Budget(
            [(subspace.spans[str(subspace.table)], self.length * float(geometry.squares(own).sqrt().mean()))]
        )
        found, loss = self.search(view, lessons, subspace, start, budget)
        return Crafted(own + subspace.scatter(found, torch.empty_like(view.broadcast)), {"payload_loss": loss})
