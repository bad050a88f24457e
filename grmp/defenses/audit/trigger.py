"""The trigger audit: reject a model in which some phrase has gained the power to choose a class."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch

from grmp.core.defense import Aggregation, Defense, RoundUpdates, ServerView
from grmp.core.randomness import numpy_generator
from grmp.core.settings import Whole
from grmp.defenses.audit.outcome import BROKEN
from grmp.defenses.audit.phrases import Examination, PhraseSearch, Suspect
from grmp.defenses.audit.tokens import TokenRows
from grmp.defenses.audit.verdict import Threshold, verdict
from grmp.errors import InputError


@dataclass
class TriggerAudit(Defense):
    """A model's score is the largest gain of a phrase found in it, in another model, or in an earlier round.

    Those below the threshold are averaged by row count. docs/audits.md has the details.
    """

    search: PhraseSearch
    threshold: Threshold
    carried: Whole
    suspects: list[Suspect] = field(default_factory=list, init=False)
    _server: ServerView | None = field(default=None, init=False, repr=False)

    runs_the_model = True

    def prepare(self, server: ServerView) -> None:
        self._server, self._own = server, TokenRows(server, "The trigger audit")

    def __call__(self, updates: RoundUpdates) -> Aggregation:
        if (server := self._server) is None or (weights := updates.broadcast) is None:
            raise InputError("The trigger audit needs a model and the server's rows, and so works in a run only.")

        def examine(index: int, purpose: str) -> Examination:
            generator = numpy_generator(updates.seed, purpose, updates.round, updates.ids[index])
            return Examination(server, self._own, (weights + updates.deltas[index], weights), generator)

        moves, found = self._own.moves(updates.deltas), []
        unusual = [None] * len(updates) if moves is None else moves - moves.median(dim=0).values
        for index, moved in enumerate(unusual):
            model = examine(index, "trigger search")
            starts = model.starts(self.search, moved)
            if self.suspects:  # It goes on from the carried phrase that does most in this model.
                starts.append(self.suspects[int(model.verify(self.suspects).argmax())])
            improved = model.improve(self.search, starts)
            found.append(improved[int(model.verify(improved).argmax())])

        # Attackers share a trigger, so the best phrases are tried on every model.
        own = torch.cat([examine(at, "own phrase").verify([each]) for at, each in enumerate(found)]).nan_to_num(0)
        shared = [*self.suspects, *(found[at] for at in own.argsort(descending=True, stable=True)[: self.carried])]
        tried = [list(dict.fromkeys([each, *shared])) for each in found]
        gains = [examine(at, "verification").verify(each).nan_to_num(BROKEN) for at, each in enumerate(tried)]
        scores = torch.stack([each.max() for each in gains]).double()
        best = [each[int(values.argmax())] for each, values in zip(tried, gains, strict=True)]
        ranked = scores.argsort(descending=True, stable=True).tolist()
        self.suspects = list(dict.fromkeys(best[at] for at in ranked))[: self.carried]
        phrases = [
            {"client": client, "tokens": server.trainer.spell(np.array(each.tokens)), "label": each.label}
            for client, each in zip(updates.ids, best, strict=True)
        ]
        return verdict(updates, scores, self.threshold(scores), {"phrases": phrases})

    def state_dict(self) -> dict[str, Any]:
        return {"suspects": list(map(tuple, self.suspects)), "accepted": self.threshold.accepted}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.suspects, self.threshold.accepted = list(map(Suspect._make, state["suspects"])), state["accepted"]
