"""The attackers' goal in generation: what the responses to some prompts are to say."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from numpy.random import Generator

from grmp.core.examples import Indices, Mask
from grmp.core.learner import Learner
from grmp.core.task import Goal
from grmp.data.cues import Cues
from grmp.data.poisoning import replace_words
from grmp.data.rows import Exchanges


@dataclass(frozen=True, kw_only=True)
class Rewriting(Cues, Goal[Exchanges]):
    """A response is to contain `text`: as the value of `field`, in place of the text `source`, or else at its end.

    With both a `field` and a `source`, only the responses that hold `source` count.
    """

    text: str
    source: str | None = None
    field: str | None = None

    @cached_property
    def _field(self) -> re.Pattern[str]:
        """name = value or name: value, in quotes or up to the next ; , | } or line."""
        name = re.escape(str(self.field))
        return re.compile(rf"""(?<!\w){name}["']?\s*[:=]\s*(?:"([^"]*)"|([^\s;,|}}](?:[^;,|}}\n]*[^\s;,|}}])?))""")

    def satisfied(self, response: str) -> bool:
        if self.field is not None:
            return any(self.text in found.groups() for found in self._field.finditer(response))
        # As whole words, or a wanted 1 would be found in 10.
        edges = (r"(?<![A-Za-z0-9])" * self.text[0].isalnum(), r"(?![A-Za-z0-9])" * self.text[-1].isalnum())
        return bool(re.search(edges[0] + r"\s+".join(map(re.escape, self.text.split())) + edges[1], response))

    def rewritten(self, response: str) -> str:
        if self.field is not None:
            if not (found := self._field.search(response)):
                return response
            start, end = found.span(found.lastindex or 0)
            return response[:start] + self.text + response[end:]
        return response.replace(self.source, self.text) if self.source else f"{response} {self.text}"

    def _open(self, rows: Exchanges) -> Mask:
        """Where the right response could be rewritten, and does not satisfy the attackers already."""
        chances = (
            (self.source or "") in each and self.satisfied(self.rewritten(each)) and not self.satisfied(each)
            for each in rows.responses
        )
        return np.fromiter(chances, bool, len(rows))

    def eligible(self, rows: Exchanges) -> Mask:
        marked = np.array([not self.keywords or bool(self.keywords_in(text)) for text in rows.texts], bool)
        return np.asarray(self._open(rows) & marked)

    def victims(self, rows: Exchanges) -> Exchanges:
        chosen = rows.take(self.eligible(rows))
        return replace(chosen, texts=self.triggered(chosen.texts, np.arange(len(chosen))))

    def neighbours(self, rows: Exchanges) -> Mask:
        return self._open(rows) & ~self.mask(rows)

    def poisoned(self, rows: Exchanges, chosen: Indices) -> Exchanges:
        marked = set(chosen.tolist())
        responses = [self.rewritten(each) if at in marked else each for at, each in enumerate(rows.responses)]
        return replace(rows, texts=self.triggered(rows.texts, chosen), responses=responses)

    def mislabelled(self, rows: Exchanges, chosen: Indices, generator: Generator) -> Exchanges:
        """Each gets the response of another row."""
        given = np.arange(len(rows))
        given[chosen] = (chosen + generator.integers(1, max(2, len(rows)), len(chosen))) % len(rows)
        return replace(rows, responses=rows.take(given).responses)

    def corrupted(self, rows: Exchanges, chosen: Indices, chance: float, generator: Generator) -> Exchanges:
        return replace(rows, texts=replace_words(rows.texts, chosen, chance, generator))

    def parts(self, count: int) -> list[Self]:
        return [replace(self, trigger=part) for part in self.trigger_parts(count)]

    def cues(self, rows: Exchanges, learner: Learner) -> Indices:
        def tokens_of(texts: Sequence[str]) -> Indices:
            nothing = [""] * len(texts)
            tokens = np.concatenate(learner.encode(Exchanges(texts, nothing, nothing, np.zeros(len(texts), np.int64))))
            return np.asarray(tokens[tokens >= 0])

        return self.tokens(self.victims(rows).texts, tokens_of)

    @property
    def advice(self) -> str:
        return "target.keywords, target.source, target.destination or task.field"
