"""The recent rules against their definitions, written out slowly."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from sklearn.cluster import KMeans

import grmp
from grmp.core.layout import Layout
from grmp.defenses.fl_detector import FLDetector, hessian_product, suspects
from grmp.defenses.lasa import Lasa

seeds = st.integers(0, 9999)
norm = np.linalg.norm


def updates_of(seed, count=9, size=40):
    generator = np.random.default_rng(seed)
    return generator.normal(0.3, 1, (count, size)) * generator.uniform(0.5, 2, (count, 1)), generator.normal(size=size)


def z(values):
    return np.abs(values - np.median(values)) / np.std(values) if np.ptp(values) else np.zeros(len(values))


def clip(vector, bound):
    return vector * min(1, bound / norm(vector))


def cosine(first, second):
    return first @ second / norm(first) / norm(second)


def as_round(rows, **more):
    return grmp.RoundUpdates(tuple(range(len(rows))), torch.from_numpy(rows), torch.ones(len(rows)).double(), **more)


@given(seeds)
def test_align_ins(seed):
    rows, weights = updates_of(seed)
    majority = np.sign(np.sign(rows).sum(0))
    agreement = [np.mean([np.sign(row[at]) == majority[at] for at in np.argsort(-abs(row))[:12]]) for row in rows]
    kept = rows[(z(np.array(agreement)) < 1) & (z(np.array([cosine(row, weights) for row in rows])) < 1)]
    expected = np.mean([clip(row, np.median(norm(kept, axis=1))) for row in kept], axis=0)
    np.testing.assert_allclose(grmp.aggregate("align_ins", rows, broadcast=weights).delta, expected)


@given(seeds)
def test_lasa(seed):
    rows, _ = updates_of(seed)
    layout, matrices = Layout({"first": (4, 5), "bias": (10,), "second": (2, 5)}), np.r_[:20, 30:40]
    sparse = np.array([clip(row, np.median(norm(rows, axis=1))) for row in rows])
    for row in sparse:
        row[matrices[np.argsort(abs(row[matrices]))[:9]]] = 0
    expected = []
    for layer in (sparse[:, span] for span in layout.spans.values()):
        kept = (z(norm(layer, axis=1)) < 1) & (z((layer > 0).sum(1) / (layer != 0).sum(1)) < 1)
        expected += list(layer[kept | ~kept.any()].mean(0))
    np.testing.assert_allclose(Lasa(0.7, 1.0)(as_round(rows, layout=layout)).delta, expected, atol=1e-12)


def test_sign_guard_drops_odd_signs_and_odd_lengths():
    rows = np.random.default_rng(0).permuted(np.tile([1.0, 1, -1, 0], (8, 25)), axis=1)
    rows[0], rows[1], rows[2], rows[3] = -rows[0], 4 * rows[1], rows[2] / 20, 2 * rows[3]
    result = grmp.aggregate("sign_guard", rows, sample=1)
    assert result.accepted.tolist() == [False] * 3 + [True] * 5
    np.testing.assert_allclose(result.delta, (rows[3] / 2 + rows[4:].sum(0)) / 5, atol=1e-12)


@given(seeds)
def test_huang_metrics(seed):
    rows, weights = updates_of(seed, count=10)
    models = rows + weights
    cues = np.array(
        [
            np.sum(
                [[(1 - cosine(one, two)) ** 2, abs(one - two).sum(), abs(norm(one) - norm(two))] for two in models], 0
            )
            for one in models
        ]
    )
    scores = [each @ np.linalg.inv(np.cov(cues.T)) @ each for each in cues]
    result = grmp.aggregate("huang_metrics", rows, broadcast=weights)
    np.testing.assert_allclose(result.scores, scores, rtol=1e-6)
    np.testing.assert_allclose(result.delta, rows[np.argsort(scores)[:3]].mean(0))


@given(seeds)
def test_arc(seed):
    rows, _ = updates_of(seed)
    bound = sorted(norm(rows, axis=1))[-4]  # k = floor(2 x 2 x 7 / 9) = 3
    np.testing.assert_allclose(grmp.aggregate("arc", rows).delta, np.median([clip(row, bound) for row in rows], 0))


@given(seeds)
def test_caf(seed):
    rows, _ = updates_of(seed)
    trust, found = np.ones(9), []
    while trust.sum() > 5:
        mean = np.average(rows, axis=0, weights=trust)
        values, vectors = np.linalg.eigh(np.cov(rows.T, aweights=trust, ddof=0))
        found.append((values[-1], mean))
        squares = ((rows - mean) @ vectors[:, -1]) ** 2
        trust = trust * (1 - squares / squares[trust > 0].max()).clip(0)
    np.testing.assert_allclose(grmp.aggregate("caf", rows).delta, min(found, key=lambda each: each[0])[1])


@given(seeds)
def test_fl_detectors_hessian_is_that_of_bfgs(seed):
    steps, _ = updates_of(seed, count=4)
    pairs = list(zip(steps, steps[:-1] - steps[1:], strict=False))
    hessian = np.eye(40) * (pairs[-1][0] @ pairs[-1][1]) / (pairs[-1][0] @ pairs[-1][0])
    for move, change in pairs:
        bent = hessian @ move
        hessian += np.outer(change, change) / (change @ move) - np.outer(bent, bent) / (move @ bent)
    np.testing.assert_allclose(hessian_product(torch.from_numpy(steps)), hessian @ steps[-1], rtol=1e-6, atol=1e-8)


def test_fl_detector_splits_as_two_means_does_and_only_if_there_is_a_gap():
    scores = np.array([1, 1.1, 0.9, 1.05, 3, 0.95, 3.1, 1.02])
    labels = KMeans(2, random_state=0).fit_predict(scores[:, None])
    assert suspects(scores, np.random.default_rng(0)).tolist() == (labels == labels[4]).tolist()
    assert not suspects(np.array([-2, -0.8, -0.4, -0.1, 0.1, 0.4, 0.8, 2]), np.random.default_rng(0)).any()


@pytest.mark.parametrize("erratic", [[], [2, 5]])
def test_fl_detector_finds_erratic_clients_after_two_windows(erratic):
    (optima, weights), rule, generator = updates_of(0, count=10), FLDetector(3), np.random.default_rng(1)
    for number in range(1, 9):
        rows = 0.1 * (optima - weights)
        rows[erratic] = generator.normal(size=(len(erratic), 40))
        result = rule(as_round(rows, round=number))
        weights = weights + result.delta.numpy()
        assert (~result.accepted).nonzero().flatten().tolist() == (erratic if number > 6 else [])
