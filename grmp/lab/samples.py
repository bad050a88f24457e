"""Labelled rows of numbers, or labelled images."""

from dataclasses import dataclass, replace

import numpy as np
import xxhash
from sklearn.model_selection import train_test_split

from grmp.core.examples import Indices, Mask
from grmp.data.poisoning import Features
from grmp.errors import InputError


@dataclass(frozen=True, eq=False)
class Samples:
    """A data set or a part of it. Nobody may write to the arrays."""

    features: Features  # [n, columns], or images [n, height, width, channels] with values from 0 to 1
    labels: Indices
    classes: tuple[str, ...]
    rows: Indices  # Where a reviewer finds each row in the source.
    columns: tuple[str, ...] = ()  # Images have none.
    notes: tuple[str, ...] = ()  # What reading chose or left out.
    generated: bool = False

    def __len__(self) -> int:
        return len(self.labels)

    @property
    def are_images(self) -> bool:
        return self.features.ndim == 4

    @property
    def fingerprint(self) -> str:
        digest = xxhash.xxh3_128(repr((self.classes, self.columns, self.features.shape)).encode())
        for array in (self.features, self.labels, self.rows):
            digest.update(array.tobytes())
        return digest.hexdigest()

    def take(self, selection: Indices | Mask) -> "Samples":
        """The rows at the given indices, or where the mask is true."""
        return replace(
            self, features=self.features[selection], labels=self.labels[selection], rows=self.rows[selection]
        )

    def differences(self, other: "Samples") -> tuple[Mask, Mask]:
        """The rows that have another label in `other`, and those that have other features."""
        altered = np.asarray((flat(self.features) != flat(other.features)).any(axis=1))
        return self.labels != other.labels, altered

    def split(self, test_share: float, seed: int) -> tuple["Samples", "Samples"]:
        """Training and test rows, stratified by class."""
        counts = np.bincount(self.labels, minlength=len(self.classes))
        if counts.min() < 2:
            rarest = int(counts.argmin())
            raise InputError(
                f"The class {self.classes[rarest]!r} is only in row {self.rows[self.labels == rarest][0]}, "
                "and a split needs two rows of each class. Mend that label, or check data.label_column."
            )
        try:
            train, test = train_test_split(
                np.arange(len(self)), test_size=float(test_share), stratify=self.labels, random_state=seed
            )
        except ValueError as error:
            raise InputError(f"Cannot split {len(self)} rows at test_share={test_share}: {error}") from error
        return self.take(train), self.take(test)


def flat(features: Features) -> Features:
    """[n, values], so that an image is one row."""
    return features.reshape(len(features), -1)
