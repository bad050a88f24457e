"""What every YAML in conf/defense promises, on real updates of a tiny model."""

import io
import json
from dataclasses import replace
from importlib import resources

import numpy as np
import pytest
import torch
from attacks.coalition import brief_defense
from tiny import save_tiny_model, set_up

from grmp import InputError, RoundUpdates
from grmp.core.building import build
from grmp.core.defense import ServerView
from grmp.core.learner import Job
from grmp.core.randomness import derive_seed
from grmp.federation.aggregation import aggregate_round
from grmp.runs.composing import compose

NAMES = sorted(file.stem for file in (resources.files("grmp.conf") / "defense").iterdir())


@pytest.fixture(scope="module")
def experiment(tmp_path_factory):
    model = save_tiny_model(tmp_path_factory.mktemp("model"))
    overrides = ["attack=none", "defense=fedavg", "cache.enabled=false", "device=cpu", "training.epochs=1"]
    return set_up(compose([f"model.name={model}", "data.server_size=16", *overrides]))


@pytest.fixture(scope="module")
def server(experiment):
    return ServerView(experiment.splits.server, experiment.simulation.trainer)


@pytest.fixture(scope="module")
def rounds(experiment):
    """Two rounds, each with another 12 of 14 clients."""
    trainer, weights = experiment.simulation.trainer, experiment.simulation.weights
    jobs = [Job(experiment.splits.train.take(np.arange(16) + 16 * i), seed=i) for i in range(14)]
    deltas, sizes = trainer.train(weights, jobs), torch.full((12,), 16, dtype=torch.float64)
    return [RoundUpdates(tuple(range(i, i + 12)), deltas[i : i + 12], sizes, i + 1, 7, weights) for i in range(2)]


def outcome(result):
    tensors = (result.delta, result.scores, result.weights, result.accepted)
    values = [None if tensor is None else tensor.tolist() for tensor in tensors]
    return json.dumps([values, result.threshold, result.diagnostics], allow_nan=False)


def through_a_checkpoint(state):
    torch.save(state, file := io.BytesIO())
    file.seek(0)
    return torch.load(file, weights_only=True)


@pytest.mark.parametrize("name", NAMES)
def test_the_contract(name, server, rounds):
    node = brief_defense(name)
    defense, resumed = build(node), build(node)
    defense.check(12)
    defense.prepare(server)
    resumed.prepare(server)
    for updates in rounds:
        inputs = (updates.deltas, updates.sizes, updates.broadcast, updates.gram, updates.squared_distances)
        copies = [tensor.clone() for tensor in inputs]
        state = defense.state_dict()
        saved = through_a_checkpoint(state)
        result = aggregate_round(defense, updates)

        assert (result.delta.shape, result.delta.dtype) == (updates.broadcast.shape, torch.float32)
        assert "not finite" not in result.diagnostics.get("reason", "")
        assert all(each is None or each.shape == (12,) for each in (result.scores, result.weights, result.accepted))
        assert result.accepted is None or result.accepted.dtype == torch.bool
        # A rule that is resumed twice from one state repeats itself: nothing is remembered outside the state.
        for _ in range(1 if defense.runs_the_model else 2):
            resumed.load_state_dict(through_a_checkpoint(saved))
            assert outcome(aggregate_round(resumed, updates)) == outcome(result)
        result.delta.fill_(torch.nan)  # The caller owns it: it shares no memory with inputs or state.
        assert all(map(torch.equal, inputs, copies))


@pytest.mark.parametrize("name", NAMES)
def test_every_setting_is_checked(name):
    node = brief_defense(name)
    for key in (node.keys() - {"_target_"}) | {"unknown"}:
        with pytest.raises(InputError):
            build(node | {key: "wrong"})


def test_fltrust_trains_its_root_like_a_client(server, rounds):
    updates = rounds[1]
    root = server.trainer.train(updates.broadcast, [Job(server.rows, derive_seed(7, "fltrust", 2))])
    defense = build(compose(["defense=norm_clip", "defense@defense.inner=fltrust"])["defense"])
    defense.prepare(server)
    result = defense(replace(updates, ids=(0, 1), deltas=torch.cat([3 * root, -root]), sizes=updates.sizes[:2]))
    torch.testing.assert_close(result.delta, root[0])
