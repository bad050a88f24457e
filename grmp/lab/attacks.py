"""The lab's attacks: each turns training rows into a poisoned copy, with the transforms of grmp.data."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator

from grmp.core.examples import Indices
from grmp.data import poisoning
from grmp.data.labels import find_class
from grmp.errors import InputError, check_number
from grmp.lab.samples import Samples


@dataclass(frozen=True)
class RandomFlip:
    """A share of the rows get a random other class."""

    rate: float

    def __call__(self, samples: Samples, generator: Generator) -> Samples:
        rows = poisoning.choose_rows(len(samples), self.rate, generator)
        labels = poisoning.flip_to_other(samples.labels, rows, len(samples.classes), generator)
        return replace(samples, labels=labels)


@dataclass(frozen=True)
class TargetedFlip:
    """A share of the rows of class `source` get class `destination`."""

    rate: float
    source: str | int | None
    destination: str | int | None

    def __call__(self, samples: Samples, generator: Generator) -> Samples:
        source = _class_or(samples, "attack.source", self.source, default=0)
        destination = _class_or(samples, "attack.destination", self.destination, default=1)
        if source == destination:
            raise InputError(
                f"attack.source and attack.destination are both {samples.classes[source]}; they must differ."
            )
        rows = poisoning.choose_rows(samples.labels == source, self.rate, generator)
        return replace(samples, labels=poisoning.relabel(samples.labels, rows, destination))


@dataclass(frozen=True)
class Toggle:
    """Of a share of the rows, those of class `target` get a random other class, and the rest get `target`."""

    rate: float
    target: str | int | None

    def __call__(self, samples: Samples, generator: Generator) -> Samples:
        target = _class_or(samples, "attack.target", self.target, default=0)
        rows = poisoning.choose_rows(len(samples), self.rate, generator)
        labels = poisoning.toggle(samples.labels, rows, target, len(samples.classes), generator)
        return replace(samples, labels=labels)


@dataclass(frozen=True)
class Noise:
    """A share of the rows get Gaussian noise of `scale` times each feature's standard deviation."""

    rate: float
    scale: float

    def __call__(self, samples: Samples, generator: Generator) -> Samples:
        check_number("attack.scale", self.scale, 0, 1e6, above=True)
        rows = poisoning.choose_rows(len(samples), self.rate, generator)
        deviation = self.scale * samples.features.std(axis=0)
        return replace(samples, features=poisoning.add_noise(samples.features, rows, deviation, generator))


@dataclass(frozen=True)
class Backdoor:
    """A share of the images get a patch and the class `target` (BadNets, Gu et al. 2017)."""

    rate: float
    target: str | int | None
    size: int
    value: float | list[float]
    corner: str

    def __call__(self, samples: Samples, generator: Generator) -> Samples:
        rows = poisoning.choose_rows(len(samples), self.rate, generator)
        patched = self._patched(samples, rows)
        return replace(patched, labels=poisoning.relabel(samples.labels, rows, self.target_in(samples)))

    def target_in(self, samples: Samples) -> int:
        return _class_or(samples, "attack.target", self.target, default=0)

    def triggered(self, samples: Samples) -> Samples:
        """The images that are not of the target class already, with the patch and their true labels."""
        victims = samples.take(samples.labels != self.target_in(samples))
        return self._patched(victims, np.arange(len(victims)))

    def _patched(self, samples: Samples, rows: Indices) -> Samples:
        if not samples.are_images:
            raise InputError("A backdoor's patch needs images. Choose data=digits or data=images.")
        for channel in self.value if isinstance(self.value, list) else [self.value]:
            check_number("attack.value", channel, 0, 1)
        images = poisoning.add_patch(samples.features, rows, self.size, self.value, self.corner)
        return replace(samples, features=images)


def _class_or(samples: Samples, setting: str, name: object, default: int) -> int:
    return default if name is None else find_class(setting, name, samples.classes)
