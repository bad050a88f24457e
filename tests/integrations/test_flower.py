import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch

import grmp

pytest.importorskip("flwr")
from flower_grid import Nodes, record
from flwr.app import Error, MetricRecord, RecordDict

from grmp.integrations.flower import DefendedStrategy

IDS = [2**63 + 5, 7, 901, 44, 12345]
START = {"w": np.ones((2, 3), np.float32), "seen": np.array(2**40)}


def update(node, number):
    return np.random.default_rng([node, number]).normal(0.5, 1, (2, 3)).astype(np.float32)


def honest(node, number, model):
    return {"w": model["w"] + update(node, number), "seen": np.asarray(model["seen"] + 3)}, 10 + node % 7


def train(defense, answer, rounds=1):
    """The model after each round, and Flower's result."""
    models = []

    def keep(number, arrays):
        models.append({name: each.numpy() for name, each in arrays.items()})

    result = DefendedStrategy(defense, fraction_evaluate=0).start(
        Nodes(IDS, answer), record(START), rounds, evaluate_fn=keep
    )
    return models[1:], result


@pytest.mark.parametrize("name", ["fedavg", "median", "krum", "flame", "foolsgold", "centered_clip", "reputation"])
def test_it_matches_aggregate_round_by_round_whatever_the_order_of_the_replies(name):
    models, _ = train(name, honest, rounds=3)
    rule, weights, ids = grmp.rule(name), START["w"], sorted(IDS)
    for number, model in enumerate(models, 1):
        deltas, sizes = [update(node, number).ravel() for node in ids], [10 + node % 7 for node in ids]
        result = grmp.aggregate(rule, deltas, ids=ids, sizes=sizes, broadcast=weights.ravel())
        weights = weights + result.delta.numpy().reshape(2, 3)
        np.testing.assert_allclose(model["w"], weights, atol=1e-4)
    assert (model["seen"].dtype, model["seen"].item(), model["w"].dtype) == (np.int64, 2**40 + 9, np.float32)


@pytest.mark.parametrize(
    "reply",
    [
        (START | {"w": np.full((2, 3), np.nan, np.float32)}, 10),
        (START | {"w": np.ones((3, 2), np.float32)}, 10),
        (START | {"w": np.ones(3, np.float32)}, 10),
        (START | {"w": np.full((2, 3), "text")}, 10),
        (START | {"more": np.ones(1)}, 10),
        ({"w": START["w"]}, 10),
        (START, -1),
        (START, float("nan")),
        (START, [1, 2]),
        RecordDict({"metrics": MetricRecord({"num-examples": 3})}),
        RecordDict({"arrays": record(START)}),
        Error(1, "out of memory"),
    ],
    ids=lambda _: "",
)
def test_a_malformed_reply_is_dropped_and_counted(reply):
    (model,), result = train(lambda updates: updates.deltas.mean(0), lambda *at: reply if at[0] == 7 else honest(*at))
    assert result.train_metrics_clientapp[1]["dropped"] == 1
    np.testing.assert_allclose(model["w"], 1 + np.mean([update(node, 1) for node in IDS if node != 7], 0), atol=1e-5)


def test_a_claimed_row_count_buys_three_times_the_median_at_most():
    (model,), _ = train(
        "fedavg", lambda node, *_: (START | {"w": START["w"] + (node == 7)}, 10**15 if node == 7 else 5)
    )
    np.testing.assert_allclose(model["w"], 1 + 3 / 7)


def test_too_few_sound_replies_leave_the_model_as_it_is():
    (model,), result = train("krum", lambda *at: Error(1) if at[0] == 7 else honest(*at))
    assert np.array_equal(model["w"], START["w"])
    assert result.train_metrics_clientapp[1]["applied"] == 0


@pytest.mark.parametrize("defense", ["semantic_audit", 3, "no_such_rule"])
def test_what_cannot_serve_is_refused_at_once(defense):
    with pytest.raises(grmp.InputError):
        DefendedStrategy(defense)


def test_the_manuals_example():
    page = (Path(__file__).parents[2] / "docs" / "flower.md").read_text(encoding="utf-8")
    exec(re.findall(r"```python\n(.*?)```", page, re.DOTALL)[0], names := {"__name__": "example"})
    assert [each["rejected"] for each in names["result"].train_metrics_clientapp.values()] == [1] * 5
    torch.testing.assert_close(names["result"].arrays.to_torch_state_dict()["w"], torch.ones(3), atol=0.1, rtol=0)


def test_nothing_else_needs_the_extras():
    hidden = "import sys; sys.modules.update(flwr=None, tenseal=None)"
    code = f"{hidden}; import grmp.federation.privacy.gram, grmp.runs.runner, grmp.integrations.flower"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert done.stderr.splitlines()[-1].startswith("ImportError: DefendedStrategy needs Flower")
