"""The attacks that compute an update. Their trainer fails if it is used, unless a test scripts it."""

import math

import pytest
import torch
from attacks.coalition import attack, view_of
from hypothesis import given
from hypothesis import strategies as st

import grmp
from grmp.core import geometry

# The mean is (2, -1) and the sample deviation (2, 1).
LINE = [[0.0, 0.0], [2.0, -1.0], [4.0, -2.0]]
DIRECTIONS = ["mean", "sign", "deviation"]
FROM_HONEST_UPDATES = ["alie", "fang", "fang_krum", "gaussian", "ipm", "mimic", "min_max", "min_sum"]


def sent(name, view, **settings):
    return attack(name, **settings).craft(view).deltas


def cloud(count, size=30, seed=0):
    """Updates with a common direction, as honest ones have."""
    values = torch.randn(count + 1, size, generator=torch.Generator().manual_seed(seed))
    return values[1:] + values[0] / 2


def test_sign_flip():
    view = view_of([[9.0, 9.0]], trains=[[1.0, -2.0], [0.0, 3.0]])
    assert sent("sign_flip", view, scale=2).tolist() == [[-2, 4], [0, -6]]


def test_gaussian_has_the_length_asked_for_and_is_new_for_each_attacker_and_round():
    honest = torch.tensor([1.0, 2.0, 4.0, 90.0])[:, None] * torch.eye(4, 40_000)
    noise = torch.cat([sent("gaussian", view_of(honest, round=number), scale=10) for number in (1, 2)])
    torch.testing.assert_close(noise @ noise.T / 30**2, torch.eye(4), atol=0.03, rtol=0)
    assert float((noise.abs() < 30 / 200).float().mean()) == pytest.approx(0.683, abs=0.005)


def test_alie():
    assert sent("alie", view_of(LINE), z=1.5, side="below").tolist() == [[-1, -2.5]] * 2
    assert sent("alie", view_of(LINE), z=1.5, side="opposite").tolist() == [[-1, 0.5]] * 2


def test_ipm():
    assert sent("ipm", view_of(LINE), epsilon=0.5).tolist() == [[-1, 0.5]] * 2
    assert sent("ipm", view_of(LINE, share=1.0)).tolist() == [[-2, 1]] * 2


@pytest.mark.parametrize("clients", [6, 12])
def test_defaults_reverse_the_mean(clients):
    honest = cloud(clients - 2)
    total = honest.sum(0) + sent("ipm", view_of(honest)).sum(0)
    torch.testing.assert_close(total, -honest.sum(0))
    alike = view_of([[1.0]] * (clients - 2), trains=[[1.0], [1.0]])
    assert clients - 2 + sent("sign_flip", alike).sum() < 0


@pytest.mark.parametrize("clients", [6, 12])
@pytest.mark.parametrize("name", FROM_HONEST_UPDATES)
def test_no_default_sends_the_honest_mean(name, clients):
    honest = cloud(clients - 2)
    spread = (honest - honest.mean(0)).norm(dim=1).mean()
    assert (sent(name, view_of(honest)) - honest.mean(0)).norm(dim=1).min() > spread / 2


@pytest.mark.parametrize("direction", DIRECTIONS)
def test_min_max_and_min_sum_on_a_line(direction):
    view = view_of([[1.0], [2.0], [9.0]])
    # 1 is as far from 9 as any two are. -1 has the sum 4 + 9 + 100, as 9 has 64 + 49.
    assert sent("min_max", view, direction=direction).flatten().tolist() == pytest.approx([1, 1])
    assert sent("min_sum", view, direction=direction).flatten().tolist() == pytest.approx([-1, -1])


def test_min_max_and_min_sum_across_the_spread():
    view = view_of([[-1.0, 5.0], [1.0, 5.0]])
    assert sent("min_max", view)[0].tolist() == pytest.approx([0, 5 - math.sqrt(3)])
    assert sent("min_sum", view)[0].tolist() == pytest.approx([0, 4])


@given(st.integers(2, 9), st.sampled_from(DIRECTIONS), st.sampled_from([0, 1000]), st.integers(0, 99))
def test_min_max_and_min_sum_reach_their_bounds(count, direction, offset, seed):
    view = view_of(cloud(count, seed=seed) + offset)
    honest = view.eavesdropping.overhear().deltas.double()
    mean, between = honest.mean(0), (honest[:, None] - honest).square().sum(2)
    along = {"mean": mean, "sign": mean.sign(), "deviation": honest.std(0)}[direction]
    for name, total in ("min_max", torch.amax), ("min_sum", torch.sum):
        update = sent(name, view, direction=direction)[0].double()
        reached = total((honest - update).square().sum(1), 0)
        assert float(reached) == pytest.approx(float(total(between, 1).max()), rel=1e-3)
        assert torch.cosine_similarity(mean - update, along, dim=0) > 0.9999


def test_fang_draws_evenly_just_beyond_the_extreme():
    columns = torch.tensor([[2.0, -1, -8, -6, 0], [6, 5, 3, -4, 0]])
    values = sent("fang", view_of(columns.repeat(1, 2000))).view(2, 2000, 5)
    low, high = torch.tensor([[1.0, -2, 3, -4, 0], [2, -1, 6, -2, 0]])
    assert ((low <= values) & (values <= high)).all()
    for share in 0, 0.25, 0.5, 1:
        expected = low.lerp(high, share).expand(2, -1)
        torch.testing.assert_close(values.quantile(share, dim=1), expected, atol=0.12, rtol=0)
    assert not torch.equal(values[0], values[1])


def test_fang_makes_the_trimmed_mean_keep_the_worst_honest_values():
    honest = torch.tensor([[1.0, -1], [2, -2], [3, -3], [10, -10]])
    updates = torch.cat([honest, sent("fang", view_of(honest))])
    assert grmp.aggregate("trimmed_mean", updates).delta.tolist() == [1.5, -1.5]


def test_fang_krum_on_a_line():
    # The best honest score is 36 + 36, and an attacker's is (1 + lambda)^2: Krum picks lambda < 7.49.
    # The search halves 19 + sqrt(36 + 144 + 324).
    crafted = attack("fang_krum").craft(view_of([[1.0], [7.0], [13.0], [19.0]]))
    expected = (19 + math.sqrt(504)) / 8
    assert crafted.diagnostics == {"lambda": pytest.approx(expected), "picked": True}
    assert crafted.deltas.flatten().tolist() == pytest.approx([-expected] * 2)


@given(st.sampled_from([4, 10]), st.integers(1, 2), st.integers(0, 99))
def test_krum_picks_what_fang_sends_and_not_twice_that(count, attackers, seed):
    honest = cloud(count, 200, seed)
    crafted = attack("fang_krum").craft(view_of(honest, attackers))
    assert torch.equal(crafted.deltas[0].sign(), -honest.mean(0).sign())
    assert crafted.diagnostics["picked"]
    for factor in 1, 2:
        accepted = grmp.aggregate("krum", torch.cat([honest, factor * crafted.deltas])).accepted
        assert accepted[count:].any() == (factor == 1)


def test_fang_records_when_krum_cannot_be_won():
    crafted = attack("fang_krum").craft(view_of([[100.0], [101.0], [102.0], [103.0]]))
    assert not crafted.diagnostics["picked"]
    assert crafted.deltas.abs().max() < 1e-3


@pytest.mark.parametrize("sign", [1, -1])
def test_mimic_follows_the_main_spread_not_the_furthest_update(sign):
    honest = sign * torch.tensor([[-4.0, 0], [-4, 0], [3, 0], [5, 0], [0, 7], [0, 0]]) + 100
    crafted = attack("mimic").craft(view_of(honest))
    assert crafted.diagnostics == {"copied": 3}
    assert torch.equal(crafted.deltas, honest[[3, 3]])


@pytest.mark.parametrize("value", [0.0, 0.1])
@pytest.mark.parametrize("name", FROM_HONEST_UPDATES)
def test_honest_updates_that_are_all_alike(name, value):
    assert sent(name, view_of([[value] * 3] * 7)).isfinite().all()


@pytest.mark.parametrize("name", FROM_HONEST_UPDATES)
def test_result_does_not_depend_on_the_chunks(name, monkeypatch):
    honest = cloud(4, 1000)
    whole = sent(name, view_of(honest))
    monkeypatch.setitem(geometry._CHUNK_VALUES, "cpu", 1)
    torch.testing.assert_close(sent(name, view_of(honest)), whole)


def test_poisoned_fl_keeps_its_signs_and_takes_its_sizes_from_the_last_step():
    poisoner, view = attack("poisoned_fl", scale=2), view_of([[0.0, 0.0]], last_step=torch.tensor([3.0, -4.0]))
    first = poisoner.craft(view).deltas[0].clone()
    assert first.abs().tolist() == pytest.approx([6, 8])
    step = torch.tensor([0.0, 5.0])
    second, remainder = poisoner.craft(view_of([[0.0, 0.0]], last_step=step)).deltas[0], (step - first / 2).abs()
    torch.testing.assert_close(second, 10 * first.sign() * remainder / remainder.norm())
    scales = [poisoner.craft(view).diagnostics["scale"] for _ in range(49)]
    assert scales[-2:] == pytest.approx([2, 1.4])  # The model has not moved in 50 rounds.
