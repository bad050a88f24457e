"""Repairs of poisoned training rows. None sees the attack, its rate or the test rows."""

import math
from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray
from scipy.stats import median_abs_deviation
from sklearn.model_selection import KFold
from sklearn.neighbors import KNeighborsClassifier, NearestNeighbors
from sklearn.preprocessing import StandardScaler

from grmp.core.examples import Indices, Mask
from grmp.core.settings import Checked, Count, Positive, Within
from grmp.data.poisoning import Features
from grmp.errors import InputError
from grmp.lab.samples import Samples, flat

_OUTLIER_NEIGHBOURS = 5


@dataclass(frozen=True, eq=False)
class Repair:
    """The rows to train on anew, and a verdict on each of the n rows that were examined."""

    samples: Samples
    wrong_labels: Mask
    wrong_features: Mask
    suggested: Indices  # The class that each row seems to have.
    scores: dict[str, NDArray[Any]]  # Evidence for a reviewer: [n] under each name.
    ranking: Indices  # All rows, the most suspect first.

    @property
    def suspects(self) -> Mask:
        return self.wrong_labels | self.wrong_features


class TrustedCopy:
    """Compare the rows with a copy that the attacker could not reach, and restore what differs."""

    def __call__(self, samples: Samples, trusted: Samples) -> Repair:
        wrong_labels, wrong_features = samples.differences(trusted)
        # To restore every value that differs is to take the trusted rows.
        return Repair(trusted, wrong_labels, wrong_features, trusted.labels, {}, np.argsort(samples.rows))


@dataclass(frozen=True)
class Suspects(Checked):
    """With no trusted copy: drop the rows whose label their neighbours contradict, and the outliers."""

    folds: Annotated[int, Within(2)]
    neighbours: Count | None
    outlier_threshold: Positive | None

    settings_key = "defense."

    def __call__(self, samples: Samples, seed: int) -> Repair:
        points = StandardScaler().fit_transform(flat(samples.features))
        probabilities = self._out_of_fold(points, samples, seed)
        confidence = probabilities[np.arange(len(samples)), samples.labels]
        wrong_labels = contradicted(probabilities, samples.labels)
        outlier_score = outlier_scores(points)
        wrong_features = outlier_score > (self.outlier_threshold or math.inf)
        return Repair(
            samples.take(~(wrong_labels | wrong_features)),
            wrong_labels,
            wrong_features,
            np.where(wrong_labels, probabilities.argmax(axis=1), samples.labels),
            {"label_confidence": confidence, "outlier_score": outlier_score},
            np.lexsort((-outlier_score, np.where(wrong_labels, confidence, math.inf))),
        )

    def _out_of_fold(self, points: Features, samples: Samples, seed: int) -> Features:
        """Class shares [n, classes] among each row's nearest neighbours in the other folds.

        A vote of many neighbours averages wrong labels out, where a fitted model may learn them by heart.
        """
        neighbours = self.neighbours or math.isqrt(len(points))
        if self.folds > len(points) or neighbours > len(points) - math.ceil(len(points) / self.folds):
            raise InputError(
                f"{len(points)} rows are too few for {self.folds} folds and {neighbours} neighbours. "
                "Lower defense.folds or defense.neighbours."
            )
        probabilities = np.zeros((len(points), len(samples.classes)))
        for known, held_out in KFold(self.folds, shuffle=True, random_state=seed).split(points):
            judge = KNeighborsClassifier(neighbours).fit(points[known], samples.labels[known])
            # An attack may have emptied a class, which then has no column in the judge's answer.
            probabilities[np.ix_(held_out, judge.classes_)] = judge.predict_proba(points[held_out])
        return probabilities


def contradicted(probabilities: Features, labels: Indices) -> Mask:
    """Which rows belong with confidence to another class, after confident learning (arXiv 1911.00068).

    A class is confident about a row that it gives at least the mean probability of the rows labelled so.
    That bar is high where labels are clean and falls as they get noisy, so the rate need not be known.
    """
    own = probabilities[np.arange(len(labels)), labels]
    class_count = probabilities.shape[1]
    bars = np.bincount(labels, own, class_count) / np.bincount(labels, minlength=class_count).clip(1)
    # Shares of neighbours tie often, and a mean of equal shares may round upwards.
    confident = probabilities >= bars - 1e-9
    return np.asarray((confident & (probabilities > own[:, None])).any(axis=1))


def outlier_scores(points: Features) -> Features:
    """Each row's mean distance to its nearest neighbours, in robust standard deviations above the median."""
    # Copies of a row would vouch for each other.
    distinct, position = np.unique(points, axis=0, return_inverse=True)
    if len(distinct) <= _OUTLIER_NEIGHBOURS:
        return np.zeros(len(points))
    distances = NearestNeighbors(n_neighbors=_OUTLIER_NEIGHBOURS).fit(distinct).kneighbors()[0].mean(axis=1)
    median = np.median(distances)
    # On a grid most distances are equal, and would leave no spread to divide by.
    spread = max(median_abs_deviation(distances, scale="normal"), median / 10)
    return np.asarray((distances[position] - median) / spread)
