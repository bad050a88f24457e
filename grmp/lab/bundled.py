"""Data that comes with scikit-learn. Rows count from 0, as in its arrays."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn import datasets

from grmp.core.examples import Indices
from grmp.data.poisoning import Features
from grmp.data.reading.tables import MAX_BYTES, MAX_ROWS
from grmp.errors import InputError, check_number
from grmp.lab.samples import Samples

_DIGITS_BRIGHTEST = 16


def generated(**arguments: Any) -> Samples:
    """`make_classification`, with its own arguments."""
    rows, columns = arguments.get("n_samples", 100), arguments.get("n_features", 20)
    check_number("data.n_samples", rows, 1, MAX_ROWS, whole=True)
    check_number("data.n_features", columns, 1, MAX_BYTES // (8 * rows), whole=True)
    try:
        features, labels = datasets.make_classification(**arguments)
    except (TypeError, ValueError) as error:
        raise InputError(f"Wrong settings for data: {error}") from error
    classes, labels = np.unique(labels, return_inverse=True)
    if len(classes) < 2:
        raise InputError("The generated rows all have one class. Check data.n_classes and data.weights.")
    return replace(_samples(features, labels, classes, (f"x{at}" for at in range(features.shape[1]))), generated=True)


def iris() -> Samples:
    data = datasets.load_iris()
    return _samples(data.data, data.target, data.target_names, data.feature_names)


def digits() -> Samples:
    data = datasets.load_digits()
    return _samples(data.images[..., None] / _DIGITS_BRIGHTEST, data.target, data.target_names, ())


def _samples(features: Features, labels: Indices, classes: Iterable[object], columns: Iterable[str]) -> Samples:
    return Samples(features, labels, tuple(map(str, classes)), np.arange(len(labels)), tuple(columns))
