"""The server's optimisers, against Flower's."""

import numpy as np
import pytest
import torch

from grmp.core.building import build
from grmp.records import shipped

STEPS = torch.tensor([[0.5, -0.02, 0.0], [0.1, 0.03, 0.0], [-0.4, 0.001, 0.2]], dtype=torch.float64)


def ours(name, rate):
    node = shipped.choice(f"server/{name}")
    return build(node.get("server", node), rate=rate)


@pytest.mark.parametrize(
    ("name", "strategy", "options"),
    [
        ("momentum", "FedAvgM", {"server_learning_rate": 0.1, "server_momentum": 0.9}),
        ("adam", "FedAdam", {"eta": 0.1, "beta_1": 0.9, "beta_2": 0.99, "tau": 0.001}),
        ("yogi", "FedYogi", {"eta": 0.1, "beta_1": 0.9, "beta_2": 0.99, "tau": 0.001}),
    ],
)
def test_an_optimiser_takes_flowers_steps(name, strategy, options):
    strategies = pytest.importorskip("flwr.serverapp.strategy")
    from flower_grid import Nodes, record

    seen, server, weights = [], ours(name, 0.1), torch.ones(3, dtype=torch.float64)
    nodes = Nodes(range(1, 3), lambda node, number, model: ({"w": model["w"] + STEPS[number - 1].numpy()}, 10))
    theirs = getattr(strategies, strategy)(fraction_evaluate=0, **options)
    theirs.start(nodes, record({"w": np.ones(3)}), 3, evaluate_fn=lambda _, arrays: seen.append(arrays["w"].numpy()))
    for step, expected in zip(STEPS, seen[1:], strict=True):
        weights = weights + server.step(step)
        np.testing.assert_allclose(weights, expected, rtol=1e-9)


def test_momentum_adds_up_the_results():
    server = ours("momentum", 2.0)
    assert [server.step(torch.ones(1)).item() for _ in range(3)] == pytest.approx([2, 3.8, 5.42])


@pytest.mark.parametrize("name", ["momentum", "adam", "yogi"])
def test_a_preview_changes_nothing_and_the_state_is_all_there_is(name):
    server, other = ours(name, 0.1), ours(name, 0.1)
    server.step(STEPS[0])
    foreseen = server.preview(STEPS[1])
    other.load_state_dict(server.state_dict())
    assert torch.equal(server.step(STEPS[1]), foreseen)
    assert torch.equal(other.step(STEPS[1]), foreseen)
