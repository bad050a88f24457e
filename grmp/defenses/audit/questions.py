"""Rows that the server makes up, to learn what the clients' models know beyond its own few rows."""

from dataclasses import dataclass, field

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor

from grmp.core.defense import RoundUpdates
from grmp.core.examples import Encoded
from grmp.core.settings import Checked, Count, Positive, Share
from grmp.core.state import Stateful
from grmp.defenses.audit.tokens import TokenRows

_WHOLE_ROWS = 0.1  # The share that stays as it is, so that long rows are taught too.
_FEWEST, _MOST = 64, 8192


@dataclass
class Questions(Checked, Stateful):
    """Stretches of the server's rows, in which some tokens give way to ones that the clients use.

    A token's use is how far its embedding moved for more than a third of the clients, so a minority adds none.
    """

    rows: Positive  # For each row of the round's clients.
    tokens: Count
    replaced: Share
    use: Tensor | None = field(default=None, init=False, repr=False)  # [ids]

    settings_key = "defense.questions."
    remembers = ("use",)

    def ask(self, own: TokenRows, updates: RoundUpdates, generator: Generator) -> tuple[Encoded, Tensor]:
        """The questions, each with the label of the server's row in it, and the share [questions] that is that row's.

        They follow the use in earlier rounds, where there are any, so no update chooses its own questions.
        """
        earlier = self.use
        if (moves := own.moves(updates.deltas)) is not None:
            common = moves.sort(dim=0, descending=True).values[len(moves) // 3]
            if common.any():
                self.use = common / common.sum() + (0 if earlier is None else earlier)
        if (use := self.use if earlier is None else earlier) is None:
            counts = np.bincount(np.concatenate([np.maximum(row, ~row)[own.words(row)] for row in own.whole]))
            chances = counts.astype(float)
        else:
            chances = use.numpy()
        count = int(np.clip(self.rows * float(updates.sizes.sum()), _FEWEST, _MOST))
        strangers = generator.choice(len(chances), (count, self.tokens), p=chances / chances.sum())
        sources, questions, kept = generator.integers(len(own.whole), size=count), [], []
        for index, new in zip(sources, strangers, strict=True):
            whole = generator.random() < _WHOLE_ROWS
            kept.append(1.0 if whole else 1 - self.replaced)
            if whole:
                questions.append(own.whole[index])
                continue
            words = own.words(row := own.cut(index, self.tokens, generator))
            places = words[generator.random(len(words)) < self.replaced]
            row[places] = np.where(row[places] < 0, ~new[: len(places)], new[: len(places)])
            questions.append(row)
        return Encoded(questions, own.labels[sources]), torch.tensor(kept)
