"""Answers worked out from the definitions. Bare numbers are one-dimensional updates."""

import math

import numpy as np
import pytest
import torch
from pytest import approx  # noqa: PT013
from scipy import optimize, stats

from grmp import InputError, RoundUpdates, aggregate
from grmp.core.building import build
from grmp.core.defense import ServerView
from grmp.data.rows import Rows
from grmp.runs.composing import compose


def configured(*overrides):
    return build(compose(overrides)["defense"])


def round_of(deltas, number=1):
    """A round from {client id: update}."""
    rows = torch.tensor(list(deltas.values()), dtype=torch.float64).reshape(len(deltas), -1)
    return RoundUpdates(tuple(deltas), rows, torch.ones(len(deltas), dtype=torch.float64), round=number)


@pytest.mark.parametrize(
    ("name", "deltas", "attackers", "answer"),
    [
        ("krum", [0, 4, 12, 13, 14, 19], 1, 14),
        ("krum", [1, 8, 12, 13, 16, 24, 27], 1, 16),
        ("multi_krum", [0, 4, 12, 13, 14, 19], 1, 12.4),
        ("bulyan", [4, 16, 27, 28, 35, 37, 1000], 1, 30),
        ("median", [1, 2, 3, 4, 100, 200], 2, 3.5),
        ("trimmed_mean", [1, 2, 3, 4, 5, 6], 0, 3.5),
        ("trimmed_mean", [-50, 1, 2, 6, 100], 1, 3),
        ("geometric_median", [1, 2, 3, 100, 200], 2, 3),
        ("geometric_median", [7, 7, 7, 100, 200], 2, 7),
        ("dnc", [1, 2, 3, 100], 1, 2),
        ("multi_metric", [1, 2, 3, 100], 1, 2),
        ("nnm", [0, 1, 5, 100], 1, 2),
    ],
)
def test_one_dimensional(name, deltas, attackers, answer):
    assert aggregate(name, deltas, assumed_attackers=attackers).delta.item() == approx(answer, rel=1e-5)


def test_krum_counts_n_minus_f_minus_2_neighbours():
    result = aggregate("krum", [0, 4, 12, 13, 14, 19], assumed_attackers=1)
    assert result.scores.tolist() == [329, 161, 54, 38, 30, 110]
    assert not result.low_score_is_suspect


def test_conditions_at_6_and_12_clients():
    with pytest.raises(InputError, match="at least 11"):
        configured("defense=bulyan").check(6)
    assert configured("defense=bulyan").check(12) is None
    assert configured("defense=krum").check(6) == "n >= 2f + 3 (n = 6, f = 2)"
    assert configured("defense=krum").check(12) is None
    assert "buckets" in configured("defense=bucketing").check(6)
    with pytest.raises(InputError, match=r"12 updates into 6.*at least 11"):
        configured("defense=bucketing", "defense@defense.inner=bulyan").check(12)


def test_the_cosine_filter_and_its_two_bounds():
    result = aggregate("cosine", [[1, 0], [2, 0], [0, 4]], sizes=[1, 3, 1], floor=0.3)
    assert result.scores.tolist() == approx([0.35 + 0.18, 0.35 + 0.18, 0.24])
    assert result.delta.tolist() == [1.75, 0]
    assert (result.threshold, result.diagnostics["bound"]) == (0.3, "floor")
    result = aggregate("cosine", [[1, 0]] * 7 + [[1, 2]])
    assert result.threshold == approx(np.mean(result.scores.numpy()) - 2 * np.std(result.scores.numpy()))
    assert (result.accepted.tolist(), result.diagnostics["bound"]) == ([True] * 7 + [False], "statistical")


def test_geometric_median_agrees_with_a_general_solver():
    points, sizes = np.random.default_rng(0).normal(size=(7, 3)), np.arange(1, 8)
    solved = optimize.minimize(lambda v: sizes @ np.linalg.norm(points - v, axis=1), np.zeros(3), tol=1e-10)
    result = aggregate("geometric_median", points, sizes=sizes)
    assert result.delta.tolist() == approx(solved.x, abs=1e-5)
    assert result.diagnostics["converged"]


def test_fltrust_follows_the_root():
    result = aggregate("fltrust", [(2, 0), (-5, 0), (0, 3)], root=(1, 0))
    assert (result.delta.tolist(), result.accepted.tolist()) == ([1, 0], [True, False, False])
    assert aggregate("fltrust", torch.tensor([[1e-44, 0.0]]), root=(1, 0)).delta.tolist() == [1, 0]


def test_fltrust_needs_server_data():
    for root in (None, (1, 0, 0), (math.nan, 0)):
        with pytest.raises(InputError, match="root"):
            aggregate("fltrust", [(2, 0), (0, 3)], root=root)
    with pytest.raises(InputError, match="server_size"):
        configured("defense=fltrust").prepare(ServerView(Rows([], np.empty(0, np.int64)), trainer=None))


def test_flame_takes_its_bound_from_all_norms():
    result = aggregate("flame", [1, 2, 3, -100, -200], noise=0)
    assert result.accepted.tolist() == [True, True, True, False, False]
    assert (result.diagnostics["clip_bound"], result.delta.item()) == (3, approx(2))


@pytest.mark.parametrize(
    ("name", "settings", "deviation"),
    [("flame", {"noise": 0.01}, 0.01 * 200), ("dp", {"bound": 400, "noise_multiplier": 0.5}, 0.5 * 400 / 5)],
)
def test_noise_has_the_stated_size(name, settings, deviation):
    noise = aggregate(name, torch.ones(5, 40_000), **settings).delta - 1
    assert noise.square().mean().sqrt().item() == approx(deviation, rel=0.02)
    assert not torch.equal(noise, aggregate(name, torch.ones(5, 40_000), seed=1, **settings).delta - 1)


def test_dp_accounts_for_the_client_seen_most():
    defense = configured("defense=dp", "defense.noise_multiplier=2")
    rounds = [round_of(dict.fromkeys(ids, 1)) for ids in [(0, 1), (2, 3), (0, 2), (0, 3), (0, 1)]]
    epsilons = [defense(updates).diagnostics["epsilon"] for updates in rounds]
    assert epsilons[0] == epsilons[1] < epsilons[2]
    # Four rounds at z = 2 are one Gaussian mechanism with deviation 1, whose delta has a closed form.
    epsilon = epsilons[-1]
    delta = stats.norm.cdf(0.5 - epsilon) - math.exp(epsilon) * stats.norm.cdf(-0.5 - epsilon)
    assert delta == approx(1e-5, rel=1e-3)
    assert defense.check(6) is None


def test_dp_does_not_pretend_to_privacy():
    assert "no privacy" in aggregate("dp", [1, 2]).diagnostics["outside_guarantee"]
    assert "epsilon" not in aggregate("nnm", [1, 2, 3], inner="dp").diagnostics["inner"]


def test_clipping():
    assert aggregate("norm_clip", [1, 2, 4, 100]).delta.item() == approx((1 + 2 + 3 + 3) / 4)
    assert aggregate("norm_clip", [(3, 4), (0, 0)], bound=1).delta.tolist() == approx([0.3, 0.4])
    assert aggregate("norm_clip", [1, 5, 9], bound=2, inner="median").delta.item() == approx(2)


def test_centered_clipping_starts_from_its_last_result():
    defense = configured("defense=centered_clip", "defense.bound=1", "defense.iterations=2")
    updates = round_of({0: 0.5, 1: 10})
    assert defense(updates).delta.item() == approx(1.125)  # 0.75 + (-0.25 + 1) / 2
    assert defense(updates).delta.item() == approx(1.40625)  # By way of 1.3125.


def test_foolsgold_remembers_by_id():
    defense = configured("defense=foolsgold")
    first = defense(round_of({0: (1, 0, 0), 1: (0, 1, 0), 7: (0, 0, 9), 8: (0, 0, 9)}))
    assert first.weights.tolist() == [0.5, 0.5, 0, 0]
    second = defense(round_of({8: (1, 0, 0), 1: (0, 1, 0), 7: (-1, 0, 0)}))
    assert second.scores.tolist() == approx([80 / 82, 0, 80 / 82])
    assert second.accepted.tolist() == [False, True, False]


def test_foolsgold_pardons_an_honest_client_who_resembles_the_sybils():
    result = aggregate("foolsgold", [(1, 0), (1, 0), (3, 4)])
    assert result.scores.tolist() == approx([1, 1, 0.6 * 0.6])


def test_rlr_negates_disputed_coordinates():
    result = aggregate("rlr", [(1, 1, 0), (2, 3, 0), (3, -1, 0)], votes=2, assumed_attackers=1)
    assert result.delta.tolist() == approx([2, -1, 0])
    assert result.diagnostics["negated_share"] == 0.5


def test_multi_metric_sees_what_length_and_angle_hide():
    deltas = np.zeros((7, 2000))
    deltas[:, 0], deltas[range(6), range(1, 7)], deltas[6, 1000:] = 1, 1, 1000**-0.5
    result = aggregate("multi_metric", deltas)
    assert result.accepted.tolist() == [True] * 6 + [False]
    assert result.diagnostics["flagged"] == {"euclidean": 0, "manhattan": 1, "cosine": 0}


def test_bucket_mates_share_a_verdict():
    deltas = [1, 2, 3, 4, 5, 6, 7, 8, 1000]
    result = aggregate("bucketing", deltas, inner={"name": "multi_krum", "assumed_attackers": 1})
    buckets = result.diagnostics["buckets"]
    assert sorted(map(len, buckets)) == [1, 2, 2, 2, 2]
    for bucket in buckets:
        assert result.accepted[bucket].tolist() == [8 not in bucket] * len(bucket)
        assert len(result.scores[bucket].unique()) == 1


@pytest.mark.parametrize(("inner", "lasting"), [("median", False), ("foolsgold", True), ("reputation", True)])
def test_buckets_last_only_for_a_rule_with_histories(inner, lasting):
    defense = configured("defense=bucketing", f"defense@defense.inner={inner}")
    first, second = (defense(round_of({i: i for i in range(12)}, number)) for number in (1, 2))
    assert (first.diagnostics["buckets"] == second.diagnostics["buckets"]) == lasting


def test_nnm_accepts_everyone_in_an_accepted_mixture():
    result = aggregate("nnm", [0, 1, 5, 100], assumed_attackers=1, inner={"name": "krum", "assumed_attackers": 1})
    assert result.weights.tolist() == approx([1 / 3, 1 / 3, 1 / 3, 0])
    assert (result.accepted.tolist(), result.scores) == ([True, True, True, False], None)


@pytest.mark.parametrize("inner", ["cosine", "median"])
def test_a_trust_phase_buys_forgiveness_for_a_while(inner):
    defense = configured("defense=reputation", f"defense@defense.inner={inner}")
    honest = {0: 1, 1: 1, 2: 1, 3: 1}
    for _ in range(5):
        defense(round_of(honest | {9: 1}))
    results = [defense(round_of({9: -1, 5: -1} | honest)) for _ in range(3)]
    assert [result.diagnostics["forgiven"] for result in results] == [[9], [9], []]
    assert results[0].scores[:2].tolist() == approx([0.8 * (1 - 0.5 * 0.8**5), 0.4])
    assert [result.weights[0] > 0 for result in results] == [True, True, False]
