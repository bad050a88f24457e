"""Rules where ports of them disagree, and `grmp.aggregate` on the forms in which people hold updates."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from sklearn.cluster import HDBSCAN

import grmp
from grmp.core import geometry
from grmp.defenses.bulyan import pick_by_krum


def test_flame_clusters_models_unless_told_otherwise():
    updates, weights = [[0, 1], [0, 1.1], [0, 0.9], [0, 1.2], [0, 40]], [200, 0]
    assert not grmp.aggregate("flame", updates, broadcast=weights).accepted[-1]
    assert grmp.aggregate("flame", updates, broadcast=weights, clusters="updates").accepted.all()


@given(st.integers(0, 999), st.sampled_from([1.0, 1e-3, 1e-7]))
def test_flame_keeps_its_digits_among_nearly_parallel_models(seed, length):
    generator = torch.Generator().manual_seed(seed)
    weights, updates = torch.randn(300, generator=generator), length * torch.randn(7, 300, generator=generator)
    units = torch.nn.functional.normalize(weights.double() + updates.double())
    distances = (units[:, None] - units).square().sum(2) / 2
    clustering = HDBSCAN(4, min_samples=1, metric="precomputed", allow_single_cluster=True, copy=True)
    expected = clustering.fit_predict(distances.numpy()) >= 0
    assert grmp.aggregate("flame", updates, broadcast=weights).accepted.tolist() == expected.tolist()


def test_foolsgolds_confidence_scales_the_offset_too():
    # The first two have a cosine of 5/9 and so a novelty of 4/9, whose logit is ln(0.8).
    updates = [[1, 0, 0], [5 / 9, 56**0.5 / 9, 0], [0, 0, 1]]
    rate = 3 * (np.log(0.8) + 0.5)
    expected = np.array([rate, rate, 1]) / (2 * rate + 1)
    assert grmp.aggregate("foolsgold", updates, confidence=3).weights.tolist() == pytest.approx(expected)


@given(st.integers(0, 999), st.integers(0, 9), st.sampled_from(["normal", "ties", "huge"]))
def test_bulyan_picks_what_repeated_krum_picks(seed, attackers, kind):
    generator = np.random.default_rng(seed)
    count = 4 * attackers + int(generator.integers(3, 20))
    points = generator.integers(3, size=(count, 2)) * 1.0 if kind == "ties" else generator.normal(size=(count, 3))
    points[: attackers + 3] *= 1e12 if kind == "huge" else 1
    distances, left = torch.from_numpy(((points[:, None] - points) ** 2).sum(2)), list(range(count))
    for _ in range(count - 2 * attackers):
        left.pop(geometry.krum_ranking(distances[left][:, left], attackers)[1][0])
    assert (~pick_by_krum(distances, attackers, count - 2 * attackers)).nonzero().flatten().tolist() == left


def test_bulyan_scores_a_few_rows_anew_for_each_pick(monkeypatch):
    rows, rank = [], geometry.krum_ranking
    monkeypatch.setattr(
        geometry, "krum_ranking", lambda distances, f: rows.append(len(distances)) or rank(distances, f)
    )
    grmp.aggregate("bulyan", torch.randn(300, 5, generator=torch.Generator().manual_seed(0)), assumed_attackers=20)
    assert sum(rows) < 3 * 300


@pytest.mark.parametrize("wrap", [lambda masked: masked, list, lambda masked: [list(row) for row in masked]])
def test_masked_values_are_refused(wrap):
    with pytest.raises(grmp.InputError, match="masked"):
        grmp.aggregate("median", wrap(np.ma.masked_less([[1.0, 2], [3, -99]], 0)))


def test_state_dicts_are_aggregated_by_key():
    def state(value):
        layer = torch.nn.BatchNorm1d(2).state_dict()
        return {key: each + value for key, each in layer.items()}

    states = [state(1), dict(reversed(state(2).items())), state(50)]
    delta = grmp.aggregate("median", states).delta
    assert list(delta) == list(states[0])
    torch.testing.assert_close(delta, state(2))
    assert grmp.aggregate("fltrust", states, root=state(1)).scores[0] == pytest.approx(1)
    with pytest.raises(grmp.InputError, match=r"Update 1 has shape \[3\] under 'bias', where update 0 has shape \[2\]"):
        grmp.aggregate("median", [state(1), state(1) | {"bias": torch.ones(3)}])
