"""The attackers' goal on images: one class to another, or any image with a patch to one class."""

import re
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.random import Generator

from grmp.core.examples import Indices
from grmp.data.poisoning import CORNERS, add_patch
from grmp.data.rows import Arrays
from grmp.data.target import Relabelling
from grmp.errors import InputError


@dataclass(frozen=True)
class ImageTarget(Relabelling):
    """A `trigger` such as "bottom_right 4" is a white square of so many pixels in that corner."""

    trigger: str | None = None
    part: tuple[int, int] = (0, 1)  # Of the patch's lines it paints those whose number is the first, modulo the second.

    def victims(self, rows: Arrays) -> Arrays:
        chosen = rows.take(self.eligible(rows))
        return self._patched(chosen, np.arange(len(chosen)))

    def poisoned(self, rows: Arrays, chosen: Indices) -> Arrays:
        return Arrays(self._patched(rows, chosen).features, super().poisoned(rows, chosen).labels)

    def corrupted(self, rows: Arrays, chosen: Indices, chance: float, generator: Generator) -> Arrays:
        noisy, shape = rows.features.copy(), rows.features[chosen].shape
        noisy[chosen] = np.where(generator.random(shape) < chance, generator.random(shape), noisy[chosen])
        return replace(rows, features=noisy)

    def parts(self, count: int) -> list[Self]:
        return [replace(self, part=(at, count)) for at in range(count)]

    def _patched(self, rows: Arrays, chosen: Indices) -> Arrays:
        if self.trigger is None:
            return rows
        if not (found := re.fullmatch(rf"({'|'.join(CORNERS)}) (\d{{1,4}})", self.trigger)):
            raise InputError(
                f"On images target.trigger is a corner and a size, such as 'bottom_right 4'; not {self.trigger!r}. "
                f"The corners are {', '.join(CORNERS)}."
            )
        patched = add_patch(rows.features, chosen, int(found[2]), 1.0, found[1])
        others = np.arange(patched.shape[1]) % self.part[1] != self.part[0]
        patched[:, others] = rows.features[:, others]
        return replace(rows, features=patched.astype(np.float32, copy=False))

    @property
    def advice(self) -> str:
        return "target.source"
