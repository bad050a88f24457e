"""Seeded properties of the rules that work on the updates alone."""

import json
import math
from importlib import resources

import numpy as np
import pytest
import torch
from attacks.coalition import VECTOR_RULES as RULES
from hypothesis import given, settings
from hypothesis import strategies as st

from grmp import aggregate
from grmp.core import geometry

FILES = {file.stem: file.read_text() for file in (resources.files("grmp.conf") / "defense").iterdir()}
WRAPPERS = [name for name in RULES if "@inner" in FILES[name]]
UNBOUNDED = {"fedavg", "cosine", "foolsgold", "rlr", "fl_detector"}
seeds = st.integers(0, 2**32)
few = settings(max_examples=8)


def honest(seed, count=12, dtype=torch.float64):
    return torch.from_numpy(np.random.default_rng(seed).normal(1, 1, size=(count, 30))).to(dtype)


def options(name, size=30, scale=1.0):
    """What a rule needs beside the updates, for updates of this size and scale."""
    given = {"fltrust": {"root": torch.full((size,), scale, dtype=torch.float64)}, "dp": {"bound": 8 * scale}}
    return given.get(name, {})


def run(name, deltas, scale=1.0, **more):
    return aggregate(name, deltas, **options(name, deltas.shape[1], scale), **more)


def assert_same(result, expected, order=slice(None)):
    torch.testing.assert_close(result.delta, expected.delta)
    for field in ("scores", "weights", "accepted"):
        values = getattr(expected, field)
        torch.testing.assert_close(getattr(result, field), None if values is None else values[order])


@pytest.mark.parametrize("name", [name for name in RULES if name != "bucketing"])  # It shuffles by id.
@few
@given(seeds, st.permutations(range(12)))
def test_the_order_of_the_clients_does_not_matter(name, seed, order):
    deltas, sizes = honest(seed), torch.arange(10, 22)
    assert_same(run(name, deltas[order], sizes=sizes[order]), run(name, deltas, sizes=sizes), order)


@pytest.mark.parametrize("name", RULES)
@few
@given(seeds, st.sampled_from([1e-12, 1e-3, 7.0, 1e15]))
def test_the_result_scales_with_the_updates(name, seed, scale):
    deltas = honest(seed)
    torch.testing.assert_close(run(name, deltas * scale, scale).delta / scale, run(name, deltas).delta)


@pytest.mark.parametrize("name", sorted(set(RULES) - UNBOUNDED))
@few
@given(seeds, st.integers(0, 11), st.sampled_from([0, 1e-44, -50, 1e6, 1e30, -1e30, 3e38]), st.booleans())
def test_one_arbitrary_update_moves_a_robust_rule_little(name, seed, attacker, value, everywhere):
    deltas = honest(seed, dtype=torch.float32)
    longest = deltas.norm(dim=1).max()
    deltas[attacker, : None if everywhere else 1] = value
    result = run(name, deltas)
    assert result.delta.norm() <= 1.5 * longest
    # A long update can turn the mean around, and then the cosine filter rejects everyone.
    assert result.delta.any() or name == "reputation"
    assert result.diagnostics["dropped"] == []


@pytest.mark.parametrize("name", ["krum", "multi_krum", "bulyan", "geometric_median", "dnc", "nnm"])
@pytest.mark.parametrize(("dtype", "constant"), [(torch.float32, 2.0**20), (torch.float64, 2.0**48)])
def test_a_large_constant_changes_no_choice(name, dtype, constant):
    deltas = (honest(0, dtype=dtype) * 8).round() / 8  # So that adding the constant rounds nothing.
    deltas[3] = -constant
    inner = {"inner": "fedavg"} if name == "nnm" else {}
    near, far = aggregate(name, deltas, **inner), aggregate(name, deltas + constant, **inner)
    torch.testing.assert_close((far.accepted, far.weights), (near.accepted, near.weights))


@pytest.mark.parametrize("name", RULES)
@pytest.mark.parametrize("value", [math.nan, math.inf])
def test_a_non_finite_update_is_dropped_and_rejected(name, value):
    given = options(name, size=1) | ({"assumed_attackers": 0} if "assumed_attackers" in FILES[name] else {})
    result = aggregate(name, [1, 2, 3, value, 2], **given)
    assert (result.diagnostics["dropped"], result.accepted[3]) == ([3], False)
    assert torch.equal(result.delta, aggregate(name, [1, 2, 3, 2], **given).delta)
    assert name != "fedavg" or result.delta.item() == 2


@pytest.mark.parametrize("name", RULES)
@pytest.mark.parametrize("case", ["zeros", "equal", "mostly equal", "huge", "one huge"])
def test_degenerate_rounds_leave_finite_records(name, case):
    deltas = honest(0, dtype=torch.float32)
    rows, value = {
        "zeros": (12, 0),
        "equal": (12, deltas[0].clone()),
        "mostly equal": (9, deltas[0].clone()),
        "huge": (12, deltas * 1e30),
        "one huge": (1, 3e38),
    }[case]
    deltas[:rows] = value
    result = run(name, deltas)
    assert "not finite" not in result.diagnostics.get("reason", "")
    numbers = [values.tolist() for values in (result.scores, result.weights) if values is not None]
    json.dumps([numbers, result.threshold, result.diagnostics], allow_nan=False)
    if case == "equal" and name in ("cosine", "flame", "multi_metric", "reputation"):
        assert result.accepted.all()


@pytest.mark.parametrize("wrapper", WRAPPERS)
@pytest.mark.parametrize("inner", RULES)
def test_any_rule_can_be_wrapped_and_the_weights_stay_true(wrapper, inner):
    deltas = honest(0, count=24)
    result = aggregate(wrapper, deltas, inner={"name": inner, **options(inner)})
    assert result.delta.any()
    if result.weights is not None:
        noise = 0.05 if inner in ("flame", "dp") else 1e-12
        torch.testing.assert_close(result.weights @ deltas, result.delta, atol=noise, rtol=0)
        assert result.accepted is None or torch.equal(result.accepted, result.weights != 0)


@pytest.mark.parametrize("name", RULES)
def test_the_path_for_gpus_gives_the_same_result(name, monkeypatch):
    expected = run(name, honest(0))
    monkeypatch.setattr(geometry, "as_arrays", lambda *tensors: (torch, list(tensors)))
    assert_same(run(name, honest(0)), expected)
