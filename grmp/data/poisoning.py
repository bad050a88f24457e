"""Transforms that poison labels, features, texts and images. Each leaves its inputs alone.

Labels are class indices [n]. `rows` are the indices of the rows to poison, as `choose_rows` draws them.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import regex
from numpy.random import Generator
from numpy.typing import NDArray

from grmp.core.examples import Indices, Mask
from grmp.errors import InputError, check_choice, check_number

Features = NDArray[np.floating[Any]]

CORNERS = ("top_left", "top_right", "bottom_left", "bottom_right")

_WORD = regex.compile(r"(?w)\b\w.*?\b")  # By Unicode's word edges, which split unspaced scripts too.


def choose_rows(among: int | Mask, rate: float, generator: Generator) -> Indices:
    """Draw a share of the rows without replacement: of `among` rows, or of those where the mask is true."""
    check_number("The poison rate", rate, 0, 1)
    candidates = np.arange(among) if isinstance(among, int) else np.flatnonzero(among)
    return generator.choice(candidates, size=round(rate * len(candidates)), replace=False).astype(np.int64)


def relabel(labels: Indices, rows: Indices, destination: int) -> Indices:
    """Give `rows` one class. Choose them among `labels == source` to flip a source to a destination."""
    flipped = labels.copy()
    flipped[rows] = destination
    return flipped


def flip_to_other(labels: Indices, rows: Indices, class_count: int, generator: Generator) -> Indices:
    """Give each of `rows` a class drawn evenly from those that it does not have."""
    check_number("The number of classes", class_count, 2, whole=True)
    flipped = labels.copy()
    flipped[rows] = (labels[rows] + generator.integers(1, class_count, size=len(rows))) % class_count
    return flipped


def toggle(labels: Indices, rows: Indices, target: int, class_count: int, generator: Generator) -> Indices:
    """Of `rows`, those of class `target` get a random other class, and all others get `target`."""
    of_target = labels[rows] == target
    return flip_to_other(relabel(labels, rows, target), rows[of_target], class_count, generator)


def add_noise(features: Features, rows: Indices, deviation: float | Features, generator: Generator) -> Features:
    """Add Gaussian noise to `rows` of `features` [n, ...]. `deviation` is one number, or one a feature."""
    noisy = features.astype(np.result_type(features.dtype, np.float32))
    noisy[rows] += deviation * generator.standard_normal(noisy[rows].shape)
    return noisy


def replace_words(texts: Sequence[str], rows: Indices, chance: float, generator: Generator) -> list[str]:
    """Replace each word of `rows`, with the given `chance`, by one drawn from all the words of `texts`."""
    words = [word for text in texts for word in _WORD.findall(text)]

    def corrupt(word: "regex.Match[str]") -> str:
        return str(words[generator.integers(len(words))] if generator.random() < chance else word[0])

    noisy = list(texts)
    for row in rows.tolist():
        noisy[row] = _WORD.sub(corrupt, texts[row])
    return noisy


def add_patch(images: Features, rows: Indices, size: int, value: float | list[float], corner: str) -> Features:
    """Paint a square on `rows` of `images`: [n, height, width] or [n, height, width, channels].

    `value` is one number, or one for each channel.
    """
    height, width = images.shape[1:3]
    channels = images.shape[3] if images.ndim == 4 else 1
    check_number("The patch's size", size, 1, whole=True)
    check_choice("The patch's corner", corner, CORNERS)
    if size > min(height, width):
        raise InputError(
            f"A patch of {size} x {size} pixels is larger than the images, which have {height} x {width}. "
            f"Choose a size of at most {min(height, width)}."
        )
    if np.size(value) not in (1, channels):
        raise InputError(
            f"The patch's value {value} does not suit images of {channels} channel(s). "
            "Give one number, or one for each channel."
        )
    top = 0 if corner.startswith("top") else height - size
    left = 0 if corner.endswith("left") else width - size
    patched = images.copy()
    patched[rows, top : top + size, left : left + size] = value
    return patched
