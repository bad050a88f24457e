import math

import numpy as np
import pytest
import torch

import grmp
from grmp import Aggregation, Defense, InputError, RoundUpdates, aggregate
from grmp.core.building import build
from grmp.federation.aggregation import aggregate_round
from grmp.runs.composing import compose


class Spy(Defense):
    def __init__(self, scale=1.0):
        self.scale = scale

    def __call__(self, updates):
        self.seen = updates
        return Aggregation(updates.deltas[0] * self.scale, scores=updates.norms)


def round_of(*values):
    ids = tuple(10 * (index + 1) for index in range(len(values)))
    return RoundUpdates(ids, torch.tensor(values)[:, None], torch.ones(len(values), dtype=torch.float64))


def assert_nothing_applied(result, reason):
    assert not result.delta.any()
    assert not result.accepted.any()
    assert not result.weights.any()
    assert reason in result.diagnostics["reason"]


def test_a_rule_never_sees_a_non_finite_update():
    result = aggregate_round(spy := Spy(), round_of(1.0, math.nan, 3.0, -math.inf))
    assert spy.seen.ids == (10, 30)
    assert result.diagnostics == {"dropped": [20, 40]}
    assert result.accepted.tolist() == [True, False, True, False]
    np.testing.assert_array_equal(result.scores, [1, math.nan, 3, math.nan])


def test_finite_updates_are_not_copied():
    result = aggregate_round(spy := Spy(), updates := round_of(1.0, 1e30))
    assert spy.seen is updates
    assert result.accepted is None


def test_nothing_is_applied_if_nobody_is_left():
    assert_nothing_applied(aggregate("fedavg", [math.nan, math.inf]), "No usable update")
    assert_nothing_applied(aggregate("fedavg", [1, math.nan], sizes=[0, 5]), "No usable update")


def test_nothing_is_applied_if_too_few_are_left():
    assert_nothing_applied(aggregate("krum", [1, 2, 3, 4, math.nan]), "at least 5")


def test_nothing_is_applied_if_nobody_is_accepted():
    result = aggregate("cosine", [[1, 0], [-1, 0]])
    assert_nothing_applied(result, "accepted nobody")
    assert result.scores.tolist() == [-0.7, -0.7]


def test_nothing_is_applied_if_the_result_overflows():
    assert_nothing_applied(aggregate_round(Spy(scale=1e30), round_of(1e30)), "not finite")


def test_row_counts():
    with pytest.raises(InputError, match="row count"):
        aggregate("fedavg", [1, 3], sizes=[0, 0])
    assert aggregate("fedavg", [1, 3], sizes=[0, 5]).delta.item() == 3


@pytest.mark.parametrize(
    ("deltas", "dtype"),
    [
        ([1, 3], torch.float64),
        ([[1.0], [3.0]], torch.float64),
        (torch.tensor([1.0, 3.0], requires_grad=True), torch.float32),
        (torch.tensor([[1], [3]], dtype=torch.bfloat16), torch.float32),
        (np.array([[3.0], [1.0]])[::-1], torch.float64),
        (np.broadcast_to(np.float32(2), (2, 1)), torch.float32),
        ((torch.ones(1), np.array([3.0])), torch.float64),
    ],
)
def test_kinds_of_input(deltas, dtype):
    torch.testing.assert_close(aggregate("fedavg", deltas).delta, torch.tensor([2], dtype=dtype))


def test_wrongly_shaped_updates_are_dropped():
    result = aggregate("fedavg", [[9, 9, 9], [1, 2], [[9, 9]], [3, 4], []])
    assert result.delta.tolist() == [2, 3]
    assert result.diagnostics["dropped"] == [0, 2, 4]


@pytest.mark.parametrize(
    ("name", "deltas", "settings", "message"),
    [
        ("../config", [1], {}, "one of .*krum"),
        ("median", [1], {"f": 1}, "no setting 'f'.*assumed_attackers"),
        ("median", [1], {"_target_": "builtins.dict"}, "no setting"),
        ("median", [1], {"inner": "krum"}, "no setting"),
        ("median", [1], {"assumed_attackers": -1}, "whole number"),
        ("norm_clip", [1], {"inner": "crumb"}, "one of"),
        ("norm_clip", [1], {"inner": {"name": "krum", "f": 1}}, "krum has no setting"),
        ("fedavg", [], {}, "n flat vectors"),
        ("fedavg", torch.ones(2, 2, 2), {}, "n flat vectors"),
        ("fedavg", [[1], [1, 2]], {}, "one shape"),
        ("fedavg", ["1", "2"], {}, "real numbers"),
        ("fedavg", None, {}, "real numbers"),
        ("fedavg", [1j], {}, "real numbers"),
        ("fedavg", [1, 2], {"sizes": [1]}, "sizes"),
        ("fedavg", [1, 2], {"sizes": [2, -1]}, "sizes"),
        ("fedavg", [1, 2], {"sizes": [1, math.nan]}, "sizes"),
    ],
)
def test_bad_input_is_refused(name, deltas, settings, message):
    with pytest.raises(InputError, match=message):
        aggregate(name, deltas, **settings)


def test_settings_do_not_outlive_a_call():
    aggregate("nnm", [1, 2, 3], assumed_attackers=0, inner={"name": "krum", "assumed_attackers": 0})
    assert "f = 2" in aggregate("nnm", [1, 2, 3]).diagnostics["outside_guarantee"]


def test_python_and_the_command_line_nest_rules_alike():
    overrides = ["defense=norm_clip", "defense@defense.inner=nnm", "defense@defense.inner.inner=krum"]
    defense = build(compose([*overrides, "defense.inner.inner.assumed_attackers=1"])["defense"])
    updates = round_of(0.0, 4.0, 12.0, 13.0, 14.0, 19.0)
    inner = {"name": "nnm", "inner": {"name": "krum", "assumed_attackers": 1}}
    expected = grmp.aggregate("norm_clip", updates.deltas, inner=inner)
    assert torch.equal(aggregate_round(defense, updates).weights, expected.weights)
