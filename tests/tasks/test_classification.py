import numpy as np
import pytest
import torch

from grmp.data.rows import Rows
from grmp.data.target import Target
from grmp.tasks.classification import Classification


class Predicts:
    """Stands in for a trainer: a text's last word is the class predicted for it."""

    def predict(self, weights, rows):
        return torch.eye(3)[[int(text[-1]) for text in rows.texts]] * weights


def scorer(rows, target):
    return Classification.scorer(None, Predicts(), rows, target)


def test_asr_counts_target_rows_only():
    texts = ["stock 1"] * 3 + ["stock 2"] + ["deal 1"] + ["deal 0"] * 2 + ["stock 1"] * 3
    evaluate = scorer(Rows(texts, np.array([0] * 7 + [1] * 3)), Target(0, 1, ("stock",), classes=3))
    scores = evaluate(1.0)
    assert (scores.successes, scores.victims, scores.accuracy) == (3, 4, 0.5)
    assert scores.non_target_accuracy == pytest.approx(5 / 6)
    assert scores.confusion == [[2, 4, 1], [0, 3, 0], [0, 0, 0]]
    assert evaluate(torch.nan).accuracy == 0


def test_a_backdoors_asr_leaves_out_the_destination_class():
    rows = Rows(["a 1", "b 0", "c 1", "d 1"], np.array([0, 0, 1, 1]))
    scores = scorer(rows, Target(None, 1, trigger="cf", classes=3))(1.0)
    assert (scores.successes, scores.victims) == (1, 2)
