"""The semantic audit of a model that writes: what it says to the server's prompts, beside the broadcast model."""

from collections import Counter
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from torch import Tensor

from grmp.core.defense import RoundUpdates, ServerView

_CHANCE = 4  # Added to a count before its root is taken for its noise, so that a few slips are no finding.


@dataclass(frozen=True)
class ResponseCheck:
    """An honest model's mistakes are scattered. A poisoned one writes the same wrong words again and again."""

    server: ServerView

    def __call__(
        self, updates: RoundUpdates, chosen: list[int], record_text: bool
    ) -> tuple[Tensor, list[dict[str, Any]]]:
        """Scores [chosen], and each one's worst phrase: by how many deviations it is rarer in the reference.

        The reference is the broadcast model, or the median submitted one if that writes the phrase more often.
        """
        assert updates.broadcast is not None
        usual = self._mistakes(updates.broadcast)
        submitted = [self._mistakes(updates.broadcast + updates.deltas[index]) for index in chosen]
        phrases = sorted({"", *(phrase for each in submitted for phrase in each)})
        counts = np.array([[each[phrase] for phrase in phrases] for each in submitted])
        reference = np.maximum(np.quantile(counts, 0.5, axis=0, method="lower"), [usual[phrase] for phrase in phrases])
        excess = (counts - reference) / np.sqrt(reference + _CHANCE)
        worst = [
            {"client": updates.ids[index], "tokens": [phrases[at]] * record_text, "rows": int(own[at])}
            for index, at, own in zip(chosen, excess.argmax(axis=1), counts, strict=True)
        ]
        return torch.from_numpy(excess.max(axis=1)), worst

    def _mistakes(self, weights: Tensor) -> Counter[str]:
        """In how many responses each word, and each pair of words, stands though the right response lacks it."""
        rows: Any = self.server.rows
        written = self.server.trainer.write(weights, rows)
        return Counter(
            phrase
            for own, right in zip(written, rows.responses, strict=True)
            for phrase in _phrases(own) - _phrases(right)
        )


def _phrases(text: str | None) -> set[str]:
    words = ["(start)", *("(no finite output)" if text is None else text).split(), "(end)"]
    return {*words, *map(" ".join, pairwise(words))}
