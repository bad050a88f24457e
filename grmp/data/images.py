"""Labelled images for a federation: an .npz file, a folder of class folders, or a data set of the hub."""

import zipfile
import zlib
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from grmp.core.examples import Splits
from grmp.data.hub import fetch, is_public
from grmp.data.labels import in_order, tidy
from grmp.data.poisoning import Features
from grmp.data.reading.tables import check_size
from grmp.data.rows import Arrays
from grmp.data.splitting import Sizes, split
from grmp.errors import InputError

# What files call their images and labels, as Keras, MedMNIST and others write them. * is train or test.
_KEYS = (("x_*", "y_*"), ("*_x", "*_y"), ("*_images", "*_labels"), ("x", "y"), ("images", "labels"))

_Part = tuple[Features, list[str]]


def load(
    seed: int,
    path: str | None,
    subset: str | None,
    image_column: str | None,
    label_column: str | None,
    max_rows: int,
    max_side: int,
    sizes: Sizes,
) -> Splits[Arrays]:
    """The settings are described in conf/data/images.yaml."""
    if path is None:
        raise InputError(
            "Add data.path=PATH: an .npz file, a folder of class folders, or a data set's name on the hub."
        )
    source = Path(str(path)).expanduser()
    parts = _read_arrays(source) if source.suffix.lower() == ".npz" else {}
    notes: list[str] = []
    if not parts:
        from grmp.data.reading.pictures import read_pictures  # `datasets` takes a second to import.

        found = fetch(str(source), subset, None, "data.path=FILE.npz")
        held_out = next((name for name in ("test", "validation") if name in found), None)
        for part, name in {"train": "train", "test": held_out}.items():
            if name in found:
                pixels, labels, said, none = read_pictures(
                    found[name], path, image_column, label_column, max_rows, max_side
                )
                kept = ~labels.isin(none or []).to_numpy()
                parts |= {part: (pixels[kept], list(map(str, labels[kept])))} if kept.any() else {}
                notes += said
    if "train" not in parts:
        raise InputError(f"{path} has no labelled training images. In a folder, give each class a subfolder.")
    classes, rows = _as_rows(path, parts)
    splits = split(
        source.name, classes, rows["train"], rows.get("test"), sizes, seed, {"left_out": notes} if notes else {}
    )
    return replace(splits, source=Arrays.join(list(rows.values())).fingerprint, public=is_public(str(source)))


def _as_rows(path: str, parts: dict[str, _Part]) -> tuple[tuple[str, ...], dict[str, Arrays]]:
    import pandas as pd

    names = {part: tidy(pd.Series(labels, dtype=str)) for part, (_, labels) in parts.items()}
    classes = in_order(set(names["train"]))
    if len(classes) < 2:
        raise InputError(f"{path} needs training images of two classes or more.")
    if strangers := set(names.get("test", ())) - set(classes):
        raise InputError(f"{path} has test images of the class {min(strangers)}, and no training images of it.")
    if len(shapes := {pixels.shape[1:] for pixels, _ in parts.values()}) > 1:
        raise InputError(f"The training and test images of {path} differ in shape: {sorted(shapes)}.")
    numbers = {name: at for at, name in enumerate(classes)}
    return classes, {
        part: Arrays(parts[part][0], np.array(each.map(numbers), np.int64)) for part, each in names.items()
    }


def _read_arrays(path: Path) -> dict[str, _Part]:
    parts = {}
    try:
        with zipfile.ZipFile(path) as archive:
            check_size(path, size=sum(each.file_size for each in archive.infolist()))
        with np.load(path) as file:
            keys = {key.lower(): key for key in file}
            for part, known in {"train": _KEYS, "test": _KEYS[:3]}.items():
                pairs = ([name.replace("*", part) for name in pair] for pair in known)
                if pair := next((each for each in pairs if set(each) <= keys.keys()), None):
                    parts[part] = _checked(*(file[keys[name]] for name in pair))
    except (OSError, ValueError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(f"Cannot read {path}: {getattr(error, 'strerror', None) or error}") from error
    if "train" not in parts:
        raise InputError(f"{path} holds {', '.join(keys.values())}. Call the images x_train and their labels y_train.")
    # One scale for both parts: bytes that were saved as floats are still bytes.
    brightest = max(float(pixels.max()) for pixels, _ in parts.values())
    if brightest > 255 or any(pixels.min() < 0 or np.isnan(pixels.min()) for pixels, _ in parts.values()):
        raise InputError(
            f"The pixels of {path} must lie from 0 to 1, or to 255. task.mean and task.std normalise them."
        )
    scale = np.float32(255 if brightest > 1 else 1)
    return {part: (np.divide(pixels, scale, dtype=np.float32), labels) for part, (pixels, labels) in parts.items()}


def _checked(images: Any, labels: Any) -> _Part:
    """As [n, height, width, channels], and a name for each. Channels may come first, and labels be one-hot."""
    images = images[..., None] if images.ndim == 3 else images
    if images.ndim == 4 and images.shape[1] in (1, 3) and images.shape[3] not in (1, 3):
        images = images.transpose(0, 2, 3, 1)
    if images.ndim != 4 or images.shape[3] not in (1, 3) or not images.size or images.dtype.kind not in "buif":
        raise ValueError(f"its images are {images.dtype} of shape {images.shape}, not [n, height, width] or [..., 3].")
    if labels.ndim == 2 and labels.shape[1] > 1 and labels.dtype.kind in "buif" and (labels.sum(axis=1) == 1).all():
        labels = labels.argmax(axis=1)
    if labels.size != len(images) or (labels != labels).any():
        raise ValueError(f"its {len(images)} images need one label each, and the labels have shape {labels.shape}.")
    return np.ascontiguousarray(images), labels.ravel().astype(str).tolist()
