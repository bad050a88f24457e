"""Images and their labels, from the Hugging Face hub or from a folder."""

from collections.abc import Iterable
from typing import NamedTuple

import datasets
import numpy as np
import pandas as pd
from PIL.Image import Image

from grmp.data.poisoning import Features
from grmp.errors import InputError, check_choice, check_number


class Pictures(NamedTuple):
    pixels: Features  # [n, height, width, channels] from 0 to 1
    labels: "pd.Series[str]"  # By row number.
    notes: tuple[str, ...]
    unlabelled: list[str] | None  # The labels that stand for none, if the data set declares its classes.


def read_pictures(
    data: datasets.Dataset, path: str, image_column: str | None, label_column: str | None, max_rows: int, max_side: int
) -> Pictures:
    """Of one split of the data set at `path`."""
    check_number("data.max_rows", max_rows, 1, whole=True)
    check_number("data.max_side", max_side, 1, 256, whole=True)
    image_columns, class_columns = (
        [name for name, feature in data.features.items() if isinstance(feature, kind)]
        for kind in (datasets.Image, datasets.ClassLabel)
    )
    others = [name for name in data.features if name not in image_columns]
    if not (image_columns and others):
        raise InputError(f"{path} needs images and their classes. In a folder, give each class a subfolder.")
    image_column = _column("data.image_column", image_column, image_columns, image_columns)
    label_column = _column("data.label_column", label_column, class_columns or others, others)

    # A random draw, since many data sets are sorted by class; and the same one for every seed.
    rows = np.sort(np.random.default_rng(0).permutation(len(data))[:max_rows])
    notes = (f"{len(rows)} of {len(data)} images are used: see data.max_rows.",) * (len(rows) < len(data))
    data = data.select(rows)
    labels, unlabelled = pd.Series(data[label_column][:], index=rows), None
    if label_column in class_columns:  # The library writes -1 for a label that is withheld.
        labels, unlabelled = (
            labels.map({-1: "-1"} | dict(enumerate(data.features[label_column].names))),
            ["-1"] if (labels == -1).any() else [],
        )
    try:
        pixels = _pixels((row[image_column] for row in data), max_side)
    except OSError as error:
        raise InputError(f"Cannot read an image of {path}: {error}") from error
    return Pictures(pixels, labels, notes, unlabelled)


def _column(setting: str, name: str | None, likely: list[str], possible: list[str]) -> str:
    chosen = likely[0] if name is None and len(likely) == 1 else name
    check_choice(setting, chosen, possible)
    return str(chosen)


def _pixels(pictures: Iterable[Image | None], max_side: int) -> Features:
    """[n, height, width, channels] from 0 to 1, in the first one's shape. Grey images keep one channel."""
    arrays, size = [], None
    for picture in pictures:
        if picture is None:
            raise OSError("a row has none. Remove such rows.")
        if picture.mode.startswith("I;16"):  # Converting alone would clip these at 255 of 65,535.
            picture = picture.convert("I").point(lambda value: value / 257)
        shrink = min(1, max_side / max(picture.size))
        size = size or (max(1, round(picture.width * shrink)), max(1, round(picture.height * shrink)))
        arrays.append(np.asarray(picture.convert("RGB").resize(size)))
    pixels = np.stack(arrays)
    return (pixels[..., :1] if (pixels == pixels[..., :1]).all() else pixels).astype(np.float32) / 255
