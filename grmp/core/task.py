"""A task: its rows, its model, the attackers' goal, and how a model is scored."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Generic, Self

import numpy as np
import torch
from numpy.random import Generator
from numpy.typing import NDArray
from torch import Tensor

from grmp.core.examples import Examples, Indices, Kind, Mask, Splits
from grmp.core.learner import Learner, Vocabulary
from grmp.core.settings import Checked
from grmp.errors import InputError
from grmp.models.network import Input, Network

# [true class][predicted class]. With many classes a row is a Counter, which holds no zeros.
Confusion = list[list[int]] | list[Counter[int]]


class Goal(ABC, Generic[Kind]):
    """With a `trigger` it is a backdoor: no row is a target until the trigger is put into it."""

    trigger: Any = None

    @abstractmethod
    def eligible(self, rows: Kind) -> Mask:
        """Which rows the attack is aimed at: the targets, or those that the trigger would make targets."""

    @abstractmethod
    def poisoned(self, rows: Kind, chosen: Indices) -> Kind:
        """`rows`, of which the `chosen` ones teach the goal."""

    @abstractmethod
    def mislabelled(self, rows: Kind, chosen: Indices, generator: Generator) -> Kind:
        """`rows`, of which the `chosen` ones teach a random wrong answer."""

    def corrupted(self, rows: Kind, chosen: Indices, chance: float, generator: Generator) -> Kind:
        """`rows`, with each part of the `chosen` ones' inputs replaced by noise with that `chance`."""
        raise InputError("This task has no noise for its rows. Choose another attack.")

    def parts(self, count: int) -> list[Self]:
        """`count` goals, each with a part of the trigger."""
        raise InputError("This task's trigger has no parts. Choose another attack.")

    def mask(self, rows: Kind) -> Mask:
        """Which rows are targets as they stand."""
        return self.eligible(rows) if self.trigger is None else np.zeros(len(rows), bool)

    def victims(self, rows: Kind) -> Kind:
        """The rows on which the attack's success is measured, with any trigger and their right answers."""
        return rows.take(self.eligible(rows))

    def neighbours(self, rows: Kind) -> Mask:
        """Which rows are no targets, but so like them that a blunt attack drags them along."""
        return np.zeros(len(rows), bool)

    def variants(self, rows: Kind, chosen: Indices, count: int, generator: Generator) -> Kind:
        """About `count` new rows like the `chosen` ones, and targets where those are. By default, those themselves."""
        return rows.take(chosen)

    def twins(self, victims: Kind) -> Kind:
        """Each of the `victims` without what makes it one, and otherwise the same. By default there are none."""
        return victims.take(np.empty(0, np.int64))

    def cues(self, rows: Kind, learner: Learner) -> Indices:
        """The entries of the embedding table that mark a victim among `rows`."""
        return np.empty(0, np.int64)

    @property
    def advice(self) -> str:
        """The settings to change if no row is eligible."""
        return "the task's target"


@dataclass(frozen=True)
class Scores:
    """A rate is None where there are no rows to measure it on."""

    accuracy: float | None
    non_target_accuracy: float | None
    successes: int  # Of the attack, among `victims` rows.
    victims: int
    diverged: bool = False  # Whether the model's outputs for some row are not finite.
    confusion: Confusion = field(default_factory=list)
    others: dict[str, float | None] = field(default_factory=dict)  # What else the task measures.


Scorer = Callable[[Tensor], Scores]  # Of the model with the given weights [d].


class Model(ABC, Generic[Kind]):
    """The part of a task that training needs. Both roles can reach it, so it holds no rows and no goal."""

    rate_scale = 1.0  # Multiplies the learning rate.
    source: str | None = None  # A hash of what was pretrained, which no seed changes.
    notes: Sequence[str] = ()  # What the user should know of it.
    vocabulary: Vocabulary | None = None
    writes = False

    def __init__(self, network: Network) -> None:
        self.network = network

    @abstractmethod
    def encode(self, rows: Kind) -> Sequence[Input]:
        """Each row as the network reads it."""

    @abstractmethod
    def loss(self, outputs: Tensor, rows: Kind) -> Tensor:
        """The mean over a batch."""

    def softened(self, rows: Kind, outputs: Callable[[Examples], Tensor], shares: NDArray[np.float32]) -> Examples:
        """`rows`, each of which teaches its share of a teacher's `outputs` in place of its own answer, if it can."""
        return rows

    def write(self, values: Mapping[str, Tensor], rows: Kind) -> list[str | None]:
        """The responses of a model that `writes`, with these values of its trainable parameters."""
        raise InputError("This task's model writes no text.")

    def spell(self, row: Input) -> list[str]:
        return list(map(str, row))

    def unacquainted(self) -> Self:
        """The same, without whatever it remembers of the rows that it has encoded."""
        return self

    def save(self, values: Mapping[str, Tensor], folder: Path) -> None:
        """Write the network, with these values of its trainable parameters, into a new folder."""
        folder.mkdir()
        torch.save(self.network.module.state_dict() | dict(values), folder / "model.pt")


class Task(Checked, ABC, Generic[Kind]):
    """Its constructor takes its YAML's settings, and those it names of `data`, `model`, `tuning` and `target`."""

    settings_key = "task."

    @abstractmethod
    def load_rows(self, seed: int) -> Splits[Kind]: ...

    @abstractmethod
    def load_model(self, splits: Splits[Kind], device: torch.device, fast: bool) -> Model[Kind]:
        """The global generators are seeded meanwhile. `fast` allows a forward other than the network's own."""

    @abstractmethod
    def goal(self, splits: Splits[Kind]) -> Goal[Kind]: ...

    @abstractmethod
    def scorer(self, learner: Learner, rows: Kind, goal: Any) -> Scorer:
        """For one set of held-out rows. Nothing measured there flows back into training."""

    def answers(self, learner: Learner, weights: Tensor, rows: Kind, classes: Sequence[str]) -> list[str]:
        """What the model says to each row, for people to read."""
        raise InputError("This task cannot show its predictions. Leave out save_predictions.")

    def shown(self, rows: Kind, classes: Sequence[str]) -> tuple[list[str], list[str]]:
        """Each row, and its right answer, for people to read."""
        return list(getattr(rows, "texts", [""] * len(rows))), [classes[label] for label in rows.labels]

    def describe(self, splits: Splits[Kind], model: Any) -> dict[str, Any]:
        """Lines for the start of a run by their headings, each a text or counts by name."""
        return {}
