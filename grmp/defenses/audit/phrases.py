"""The search for a phrase that moves rows into one class in a submitted model, and not in the broadcast one."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor

from grmp.core.defense import ServerView
from grmp.core.examples import Encoded, Indices
from grmp.core.settings import Checked, Count
from grmp.defenses.audit.tokens import TokenRows

_ROW_TOKENS, _VERIFYING_ROWS, _MOST_CLASSES = 12, 24, 4


class Suspect(NamedTuple):
    """A phrase, and the class that it may be a trigger for."""

    tokens: tuple[int, ...]
    label: int


@dataclass(frozen=True)
class PhraseSearch(Checked):
    tokens: Count
    steps: Count
    rows: Count
    swaps: Count

    settings_key = "defense.search."


class Examination:
    """One submitted model beside the broadcast one. A phrase's gain is the margin that it adds in the first alone."""

    def __init__(self, server: ServerView, own: TokenRows, models: tuple[Tensor, Tensor], generator: Generator) -> None:
        self._trainer, self._labels, self._own = server.trainer, server.rows.labels, own
        self._models, self._generator = models, generator

    def verify(self, suspects: Sequence[Suspect]) -> Tensor:
        """The gains [suspects], on rows drawn anew."""
        gains = torch.empty(len(suspects))
        for label in sorted({each.label for each in suspects}):
            chosen = [at for at, each in enumerate(suspects) if each.label == label]
            phrases = [Suspect((), label), *(suspects[at] for at in chosen)]
            plain, *marked = self._differences(phrases, [self._draw(label, _VERIFYING_ROWS)] * len(phrases))
            gains[chosen] = torch.stack(marked) - plain
        return gains

    def improve(self, search: PhraseSearch, starts: Sequence[Suspect]) -> list[Suspect]:
        """Each phrase after some swaps of one token, which the gradient proposes and both models decide."""
        suspects = list(starts)
        for _ in range(search.steps):
            rows = [self._draw(each.label, search.rows) for each in suspects]
            proposed = self._promise(suspects, rows).topk(search.swaps).indices.tolist()
            trials = [
                [each, *(_swapped(each, place, token) for place, tokens in enumerate(best) for token in tokens)]
                for each, best in zip(suspects, proposed, strict=True)
            ]
            gains = self._differences(
                [each for group in trials for each in group], [own for own in rows for _ in trials[0]]
            )
            suspects = [group[at] for group, at in zip(trials, gains.view(len(trials), -1).argmax(1), strict=True)]
        return suspects

    def starts(self, search: PhraseSearch, moved: Tensor | None) -> list[Suspect]:
        """For each of some classes, tokens by lot, and half of them those whose embeddings `moved` [ids] most."""
        labels = self._generator.permutation(np.unique(self._labels))[:_MOST_CLASSES]
        phrases = self._generator.choice(np.flatnonzero(self._own.vocabulary.ordinary), (len(labels), search.tokens))
        if moved is not None:
            phrases[:, : search.tokens // 2] = moved.topk(search.tokens // 2).indices.numpy()
        return list(map(Suspect, map(tuple, phrases.tolist()), labels.tolist()))

    def _draw(self, label: int, count: int) -> list[Indices]:
        others = self._generator.permutation(np.flatnonzero(self._labels != label))[:count]
        return [self._own.cut(index, _ROW_TOKENS, self._generator) for index in np.resize(others, count)]

    def _marked(self, suspects: Sequence[Suspect], rows: Sequence[Sequence[Indices]]) -> tuple[Encoded, list[int]]:
        """Each suspect's rows with its phrase in front and its label, and where in each the phrase starts."""
        pairs = [(each, row) for each, own in zip(suspects, rows, strict=True) for row in own]
        places = [int(next(iter(self._own.words(row)), min(1, len(row)))) for _, row in pairs]
        inputs = [np.insert(row, at, each.tokens) for (each, row), at in zip(pairs, places, strict=True)]
        return Encoded(inputs, np.array([each.label for each, _ in pairs])), places

    def _differences(self, suspects: Sequence[Suspect], rows: Sequence[Sequence[Indices]]) -> Tensor:
        """[suspects]: the mean margin of each one's class, in the submitted model less the broadcast one."""
        marked, _ = self._marked(suspects, rows)
        new, old = (_margins(self._trainer.predict(each, marked), marked) for each in self._models)
        return (new - old).view(len(suspects), -1).mean(dim=1)

    def _promise(self, suspects: Sequence[Suspect], rows: Sequence[Sequence[Indices]]) -> Tensor:
        """[suspects, places, ids]: to first order, what each token would gain in each place, up to a constant."""
        marked, places = self._marked(suspects, rows)
        length, promises = len(suspects[0].tokens), []
        for trace, table in zip(
            map(partial(self._trainer.trace, rows=marked, place="embeddings", measure=_total_margin), self._models),
            map(self._own.table, self._models),
            strict=True,
        ):
            of_rows = zip(trace.gradients.split(trace.lengths), places, strict=True)
            gradients = torch.stack([each[at : at + length] for each, at in of_rows])
            promises.append(gradients.unflatten(0, (len(suspects), -1)).sum(dim=1).to(table) @ table.T)
        promise: Tensor = (promises[0] - promises[1]).nan_to_num(0).cpu()
        return promise.masked_fill_(torch.from_numpy(~self._own.vocabulary.ordinary), -torch.inf)


def _swapped(suspect: Suspect, place: int, token: int) -> Suspect:
    return Suspect((*suspect.tokens[:place], token, *suspect.tokens[place + 1 :]), suspect.label)


def _margins(logits: Tensor, rows: Encoded) -> Tensor:
    """[rows]: the log odds of each row's label."""
    labels = torch.from_numpy(rows.labels).to(logits.device)[:, None]
    return logits.gather(1, labels)[:, 0] - logits.scatter(1, labels, -torch.inf).logsumexp(dim=1)


def _total_margin(logits: Tensor, rows: Encoded) -> Tensor:
    return _margins(logits, rows).sum()
