"""The full audit: question every submitted model, and teach the global one what most of them answer."""

from dataclasses import dataclass, field
from typing import Annotated

import torch
from torch import Tensor
from torch.nn import functional

from grmp.core.defense import Aggregation, RoundUpdates, ServerView
from grmp.core.examples import Encoded
from grmp.core.randomness import numpy_generator
from grmp.core.settings import Amount, Share, Within
from grmp.defenses import ranks
from grmp.defenses.audit.outcome import BROKEN
from grmp.defenses.audit.questions import Questions
from grmp.defenses.audit.tokens import TokenRows
from grmp.defenses.conditions import require
from grmp.defenses.weighting import median_of
from grmp.defenses.wrapper import Wrapper
from grmp.errors import InputError

_LARGEST_LOGIT = 1e4


@dataclass
class FullAudit(Wrapper):
    """No client's layers reach the global model, so nor does anything that its answers do not show.

    Each model w + u_i answers made-up rows, with its leaning towards some classes taken out. The global model takes
    the median move of each word's embedding, and then imitates the median answer, with a `hint` of the server's labels.
    `inner` only screens the updates beforehand. docs/audits.md has the details.
    """

    questions: Questions
    margin: Annotated[float, Within(1)]
    forgetting: Share
    hint: Amount
    _server: ServerView | None = field(default=None, init=False, repr=False)

    remembers = ("inner", "questions")

    def __post_init__(self) -> None:
        super().__post_init__()
        self.runs_the_model = True

    def check(self, clients: int) -> str | None:
        require("The full audit", clients, 3)
        return self.inner.check(clients)

    def prepare(self, server: ServerView) -> None:
        super().prepare(server)
        self._server, self._own = server, TokenRows(server, "The full audit")

    def __call__(self, updates: RoundUpdates) -> Aggregation:
        if self._server is None or updates.broadcast is None:
            raise InputError("The full audit needs a model and the server's rows, and so works in a run only.")
        trainer, screened = self._server.trainer, self.ask_inner(updates)
        asked, kept = self.questions.ask(self._own, updates, numpy_generator(updates.seed, "questions", updates.round))
        answers = torch.stack([self._answers(updates.broadcast + each, asked) for each in updates.deltas])
        broken, answers = ~answers.flatten(1).isfinite().all(dim=1), answers.nan_to_num(0)
        distances = (answers - ranks.median(answers.flatten(1)).view_as(answers[0])).flatten(1).norm(dim=1).double()
        scores = (distances / median_of(distances)).nan_to_num(0.0, BROKEN).masked_fill(broken, BROKEN)
        accepted = (scores < self.margin) & (True if screened.accepted is None else screened.accepted)
        if not accepted.any():
            return Aggregation(updates.like.clone(), scores, accepted=accepted, low_score_is_suspect=False)
        taught = ranks.median(answers[accepted].flatten(1)).view_as(answers[0])
        # On skewed data most clients may know little of some class, and no one client is to be believed.
        taught += self.hint * kept[:, None] * functional.one_hot(torch.from_numpy(asked.labels), taught.shape[1])
        delta = self._word_moves(updates, accepted)
        return Aggregation(
            delta.add_(trainer.imitate(updates.broadcast + delta, asked, taught)),
            scores=scores,
            accepted=accepted,
            threshold=self.margin,
            low_score_is_suspect=False,
            diagnostics=screened.diagnostics,
        )

    def _word_moves(self, updates: RoundUpdates, accepted: Tensor) -> Tensor:
        """[d]: the median in the embedding table, and zero elsewhere. A word that most clients lack gets no move.

        A minority can bias the median a little in every round. Words drift back, so that this does not add up.
        """
        assert self._server
        assert updates.broadcast is not None
        delta, layout, vocabulary = updates.like.clone(), self._server.trainer.layout, self._own.vocabulary
        if vocabulary.name is not None:
            moves = layout.split(updates.deltas)[vocabulary.name].flatten(1)[accepted.to(delta.device)]
            drift = self._own.table(updates.broadcast) - vocabulary.table
            self._own.table(delta).copy_(ranks.median(moves).view_as(drift).sub_(drift, alpha=self.forgetting))
        return delta

    def _answers(self, weights: Tensor, asked: Encoded) -> Tensor:
        """Centred logits [questions, classes], shifted as fits the server's rows best."""
        assert self._server
        trainer, rows = self._server.trainer, self._server.rows
        own, answers = (trainer.predict(weights, each).clamp(-_LARGEST_LOGIT, _LARGEST_LOGIT) for each in (rows, asked))
        answers = answers + _correction(own, torch.from_numpy(rows.labels))
        return answers - answers.mean(dim=1, keepdim=True)


def _correction(logits: Tensor, labels: Tensor) -> Tensor:
    """A shift [classes] after which each class is predicted as often as it occurs, give or take chance."""
    counts, shift = functional.one_hot(labels, logits.shape[1]).sum(dim=0) + 0.5, torch.zeros(logits.shape[1])
    low, high = counts - counts.sqrt() / 2, counts + counts.sqrt() / 2
    for _ in range(50):
        predicted = (logits + shift).softmax(dim=1).sum(dim=0) + 1e-3
        shift += (predicted.clamp(low, high) / predicted).log()
    return shift
