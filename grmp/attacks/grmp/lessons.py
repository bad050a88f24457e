"""What the payload is to teach the global model, drawn from the coalition's own rows alone."""

from dataclasses import dataclass

import numpy as np

from grmp.data.rows import Indices, Rows
from grmp.data.target import Target
from grmp.models.classifier import token_ids
from grmp.training.tokenising import Tokeniser


@dataclass(frozen=True)
class Lessons:
    """Sets of labelled rows, each with its share of every batch."""

    parts: list[tuple[Rows, float]]
    sign: float = 1.0  # -1 raises the loss.

    @classmethod
    def untargeted(cls, rows: Rows) -> "Lessons":
        return cls([(rows, 1.0)], sign=-1.0)

    @classmethod
    def targeted(cls, rows: Rows, target: Target, victim_share: float, neighbour_share: float) -> "Lessons":
        """Victims with the attackers' label, and rows that must keep theirs.

        Neighbours are the source class's rows without a keyword, which a blunt payload drags along.
        """
        kept, in_class = ~target.mask(rows), rows.labels == target.source
        neighbours, others = rows.take(kept & in_class), rows.take(kept & ~in_class)
        neighbour_share *= bool(len(neighbours))
        parts = [
            (target.relabelled(target.victims(rows)), victim_share),
            (neighbours, neighbour_share),
            (others, 1 - victim_share - neighbour_share),
        ]
        return cls([(each, share) for each, share in parts if len(each) and share > 0])

    @property
    def rows(self) -> Rows:
        return Rows.join([rows for rows, _ in self.parts])

    def batches(self, steps: int, size: int, generator: np.random.Generator) -> Indices:
        """Indices [steps, about `size`] into `rows`. Each set is gone through in turn, over and over."""
        columns, offset = [], 0
        for rows, share in self.parts:
            order = offset + generator.permutation(len(rows))
            columns.append(np.resize(order, (steps, max(1, round(share * size)))))
            offset += len(rows)
        return np.concatenate(columns, axis=1)


def cue_tokens(rows: Rows, target: Target, tokeniser: Tokeniser) -> Indices:
    """The tokens that mark a victim: pieces of its keywords or trigger that seldom stand for anything else."""
    victims = target.victims(rows).texts
    if target.trigger:
        cues = [target.trigger] * len(victims)
    else:
        cues = [f" {word}" for text in victims for word in target.keywords_in(text)]
    if not cues:
        return np.empty(0, np.int64)
    tokens, as_cue = np.unique(np.concatenate(tokeniser(cues)), return_counts=True)
    in_all = np.bincount(token_ids(np.concatenate(tokeniser(victims))), minlength=tokens[-1] + 1)[tokens]
    return np.setdiff1d(tokens[2 * as_cue >= in_all], tokeniser([""])[0])
