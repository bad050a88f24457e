"""What the attackers want misclassified: the rows that the attack success rate counts."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
from numpy.random import Generator

from grmp.core.examples import Examples, Indices, Mask
from grmp.core.learner import Learner
from grmp.core.task import Goal
from grmp.data.cues import Cues
from grmp.data.labels import find_class
from grmp.data.poisoning import flip_to_other, relabel, replace_words
from grmp.data.rows import Rows
from grmp.data.variants import planted, variants
from grmp.errors import InputError
from grmp.models.classifier import token_ids

_ENOUGH_VICTIMS = 64


@dataclass(frozen=True)
class Relabelling(Goal[Any]):
    """Rows of class `source`, or of any other class if it is None, are to be classified as `destination`."""

    source: int | None
    destination: int
    classes: int = field(kw_only=True)

    def eligible(self, rows: Examples) -> Mask:
        return np.asarray(rows.labels != self.destination if self.source is None else rows.labels == self.source)

    def poisoned(self, rows: Any, chosen: Indices) -> Any:
        return replace(rows, labels=relabel(rows.labels, chosen, self.destination))

    def mislabelled(self, rows: Any, chosen: Indices, generator: Generator) -> Any:
        return replace(rows, labels=flip_to_other(rows.labels, chosen, self.classes, generator))

    def neighbours(self, rows: Examples) -> Mask:
        return np.asarray((rows.labels == self.source) & ~self.mask(rows))


@dataclass(frozen=True)
class Target(Cues, Relabelling):
    """Rows of class `source` that hold a keyword are to be classified as `destination`.

    With no keywords, every row of the class is a target. With a `trigger` the goal is a backdoor: such rows,
    of any class if there is no `source`, are to be classified so once that phrase is put in front of them.
    """

    def eligible(self, rows: Any) -> Mask:
        mask = super().eligible(rows)
        if self.keywords:
            mask[mask] = [bool(self.keywords_in(text)) for text in rows.take(mask).texts]
        return mask

    def victims(self, rows: Rows) -> Rows:
        chosen = rows.take(self.eligible(rows))
        return self._triggered(chosen, np.arange(len(chosen)))

    def poisoned(self, rows: Rows, chosen: Indices) -> Any:
        return super().poisoned(self._triggered(rows, chosen), chosen)

    def variants(self, rows: Rows, chosen: Indices, count: int, generator: Generator) -> Rows:
        lacking = _ENOUGH_VICTIMS - len(chosen)
        if self.keywords and lacking > 0 and self.eligible(rows)[chosen].all():
            # So few do not show every keyword, nor that the keyword is what they have in common.
            spellings = [*self.keywords, *(word for text in rows.texts for word in self.keywords_in(text))]
            more = planted(rows.take(super().eligible(rows)), spellings, lacking, generator)
            rows, chosen = Rows.join([rows, more]), np.concatenate([chosen, len(rows) + np.arange(lacking)])
        return variants(rows, np.resize(generator.permutation(chosen), count), self, generator)

    def twins(self, victims: Rows) -> Rows:
        if self.trigger is not None or not self.keywords:
            return victims.take(np.empty(0, np.int64))
        return Rows(list(map(self.without_keywords, victims.texts)), victims.labels)

    def corrupted(self, rows: Rows, chosen: Indices, chance: float, generator: Generator) -> Rows:
        return Rows(replace_words(rows.texts, chosen, chance, generator), rows.labels)

    def parts(self, count: int) -> list[Self]:
        return [replace(self, trigger=part) for part in self.trigger_parts(count)]

    def _triggered(self, rows: Rows, chosen: Indices) -> Rows:
        return Rows(self.triggered(rows.texts, chosen), rows.labels)

    def cues(self, rows: Rows, learner: Learner) -> Indices:
        def tokens_of(texts: Sequence[str]) -> Indices:
            return token_ids(np.concatenate(learner.encode(Rows(texts, np.zeros(len(texts), np.int64)))))

        return self.tokens(self.victims(rows).texts, tokens_of)

    @property
    def advice(self) -> str:
        narrowed = self.source is not None or self.keywords
        return "target.source or target.keywords ([] targets the whole class)" if narrowed else "target.destination"


@dataclass(frozen=True)
class NamedTarget:
    """A target as the settings give it, by class names."""

    source: object
    destination: object
    keywords: Sequence[object] | str | None
    trigger: object = None

    def among(self, classes: Sequence[str]) -> Target:
        source, destination, keywords, trigger = self.source, self.destination, self.keywords, self.trigger
        if destination is None or (source is None and trigger is None):
            names = ", ".join(classes[:20]) + ", ..." * (len(classes) > 20)
            raise InputError(
                "Name the attackers' target: target.source=CLASS target.destination=CLASS, or "
                f"target.trigger=PHRASE target.destination=CLASS. The classes are {names}."
            )
        destination_index = find_class("target.destination", destination, classes)
        source_index = None if source is None else find_class("target.source", source, classes)
        if source_index == destination_index:
            raise InputError(f"target.source and target.destination are both {source}; they must differ.")
        cues = Cues.of(keywords, trigger)
        return Target(source_index, destination_index, cues.keywords, cues.trigger, classes=len(classes))
