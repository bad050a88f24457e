"""What each privacy mode reveals, and that a rule gets no more."""

from dataclasses import replace
from itertools import product

import numpy as np
import pytest
import torch

import grmp
from grmp.core.building import build
from grmp.core.defense import FunctionRule, RoundUpdates
from grmp.core.layout import Layout
from grmp.errors import Hidden, InputError
from grmp.federation.aggregation import aggregate_round
from grmp.federation.membership import Federation
from grmp.federation.privacy.decoding import chances_of_guilt
from grmp.records import shipped

ON_GRAM = ["cosine", "fedavg", "geometric_median", "multi_krum", "norm_clip", "structural_audit"]


def mode(name, **settings):
    return build(shipped.choice(f"privacy/{name}")["privacy"] | settings)


def round_of(count=12, attackers=(), size=300):
    generator = np.random.default_rng(0)
    deltas = torch.from_numpy(generator.normal(0.01, 0.01, (count, size))).float()
    deltas[list(attackers)] *= -5
    sizes, layout = (
        torch.from_numpy(generator.integers(200, 600, count)).double(),
        {"a": (10, 10), "b": (1, size - 100)},
    )
    return RoundUpdates(tuple(range(count)), deltas, sizes, broadcast=torch.ones(size), layout=Layout(layout))


def assert_same(result, expected, tolerance=1e-6):
    torch.testing.assert_close(result.accepted, expected.accepted)
    torch.testing.assert_close(result.delta, expected.delta, rtol=0, atol=tolerance)


def test_each_rule_that_gram_allows_gives_the_verdicts_that_it_gives_in_the_clear():
    allowed, updates = [], round_of(attackers=(3, 7))
    for name in (name for name in shipped.choices("defense") if "audit" not in name or "structural" in name):
        if not grmp.rule(name).runs_the_model:
            try:
                result = mode("gram", fewest=1).aggregate(grmp.rule(name), updates)
            except Hidden:
                continue
            assert_same(result, aggregate_round(grmp.rule(name), updates))
            allowed.append(name)
    assert {*ON_GRAM, "krum"} <= set(allowed)
    assert not {"median", "trimmed_mean", "bulyan", "rlr"} & set(allowed)


@pytest.mark.parametrize("name", ["multi_krum", "structural_audit"])
def test_ciphertexts_give_the_same_verdicts(name):
    pytest.importorskip("tenseal")
    updates = round_of(5, attackers=[3], size=5000)
    result = mode("gram", encrypted=True).aggregate(grmp.rule(name), updates)
    assert_same(result, aggregate_round(grmp.rule(name), updates))
    assert result.diagnostics["encryption"]["megabytes_sent"] > 1


@pytest.mark.parametrize("privacy", ["gram", "secure_sum"])
@pytest.mark.parametrize(
    "read",
    [
        lambda updates: updates.deltas,
        lambda updates: updates.layers,
        lambda updates: updates.take(torch.arange(12) < 3),
        lambda updates: updates.layer_grams([slice(0, 1)]),
        lambda updates: updates.mean() - updates.mean(),
    ],
)
def test_a_rule_that_reads_more_gets_a_clear_error(privacy, read):
    with pytest.raises(Hidden, match=f"privacy={privacy} hides"):
        mode(privacy).aggregate(FunctionRule(read), round_of())


def test_a_sum_that_is_nearly_one_client_is_not_revealed():
    result = mode("gram").aggregate(FunctionRule(lambda each: each.combine(torch.eye(12)[0] + 1e-6)), round_of())
    assert not result.delta.any()
    assert "fewer than 2" in result.diagnostics["reason"]


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ("privacy=gram defense=median", "would work: .*cosine.*multi_krum"),
        ("privacy=gram defense=krum", "fewer than 2"),
        ("privacy=secure_sum", "would work: fedavg"),
    ],
)
def test_a_run_is_refused_before_training(play, tmp_path, overrides, message):
    with pytest.raises(InputError, match=message):
        play(*overrides.split())
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize("choice", ["gram multi_krum", "secure_sum fedavg", "groups median"])
def test_attackers_cannot_eavesdrop_by_default(play, choice):
    privacy, defense = choice.split()
    run = play(f"privacy={privacy}", f"defense={defense}", "attack=tailored", "federation.rounds=2")
    assert run.config["threat"]["observes"] == "global"
    assert run.records[-1].applied
    assert not run.records[-1].attack["rule_errors"]


def test_the_secure_sum_is_within_the_quantisers_bound_of_fedavg():
    updates = round_of()
    bound = len(updates) * 16 / 2**22 / float(updates.sizes.sum() / 1000)
    error = (mode("secure_sum").aggregate(grmp.rule("fedavg"), updates).delta - updates.mean()).abs().max()
    assert 0 < error <= bound


def test_the_quantiser_is_flowers(monkeypatch):
    theirs = pytest.importorskip("flwr.common.secure_aggregation.quantization")
    values, lots = np.random.default_rng(0).normal(0, 5, 1000), np.random.default_rng(1).random(1000)
    monkeypatch.setattr(np.random, "rand", lambda *shape: lots)
    levels = mode("secure_sum").quantiser.levels(torch.from_numpy(values), torch.from_numpy(lots))
    assert np.array_equal(levels, theirs.quantize([values], 8.0, 2**22)[0])


def test_values_are_clipped_and_a_large_sum_wraps_around():
    quantiser, everyone = mode("secure_sum").quantiser, torch.ones(4, dtype=torch.bool)
    updates = RoundUpdates((0, 1, 2, 3), torch.full((4, 1), 100.0), torch.full((4,), 1000.0).double())
    assert quantiser.mean(updates, everyone).item() == 8
    assert replace(quantiser, modulus_bits=24).mean(updates, everyone).isnan().all()


def test_a_rule_on_groups_judges_whole_groups():
    result = mode("groups").aggregate(grmp.rule("multi_krum", assumed_attackers=1), round_of(attackers=[4]))
    [spoilt] = [group for group in result.diagnostics["groups"] if 4 in group]
    assert (~result.accepted).nonzero().flatten().tolist() == spoilt


def test_overlapping_groups_name_the_attacker():
    updates = round_of(15, attackers=[4])

    def by_sign(groups):
        accepted = groups.deltas.mean(dim=1) > 0.008
        return grmp.Aggregation(groups.deltas[accepted].mean(dim=0), accepted=accepted)

    result = mode("groups", size=3, overlapping=12).aggregate(FunctionRule(by_sign), updates)
    assert result.diagnostics["named"] == [4]
    assert not result.accepted[4]


def test_the_decoder_gives_the_posterior_of_trying_every_coalition():
    design = mode("groups", size=3, overlapping=5).design(8).numpy()
    positive, coalitions = np.array([1, 0, 1, 1, 0], bool), np.array(list(product([False, True], repeat=8)))
    wrong = ((coalitions @ design.T) != positive).sum(axis=1)
    chances = np.where(coalitions, 0.2, 0.8).prod(axis=1) * 0.05**wrong * 0.95 ** (5 - wrong)
    np.testing.assert_allclose(chances_of_guilt(design, positive, 0.2, 0.05), chances @ coalitions / chances.sum())


def test_groups_whose_sums_give_one_update_away_are_refused():
    with pytest.raises(InputError, match="can be solved"):
        mode("groups", overlapping=5).check(grmp.rule("fedavg"), Federation(5, 1, 1))
