"""Time rounds of experiment=bucketing and of ByzFL's own clients and server in turn, with the same network and rows.

Each has a process of its own, and grmp's has the allocator settings of the `grmp` command.

pip install --target PEERS --no-deps byzfl==0.0.11
python scripts/benchmark_images.py --peers PEERS data.path=mnist.npz
"""

import argparse
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import cache
from importlib import import_module
from multiprocessing import get_context
from pathlib import Path
from statistics import median
from types import ModuleType
from typing import Any

import numpy as np
import torch
from torch import nn

from grmp.core.heap import tune_allocator
from grmp.federation.simulation import Simulation
from grmp.runs.assembly import assemble
from grmp.runs.composing import compose
from grmp.runs.settings import RunSettings, for_its_task

ROUNDS, REPEATS = 5, 5


def network() -> nn.Module:
    convolutions = nn.Conv2d(1, 32, 3), nn.ReLU(), nn.Conv2d(32, 64, 3), nn.MaxPool2d(2), nn.Dropout2d(0.25)
    return nn.Sequential(*convolutions, nn.Flatten(), nn.Linear(9216, 128), nn.ReLU(), nn.Dropout(), nn.Linear(128, 10))


def byzfl_rounds(peers: Path, simulation: Simulation) -> Callable[[], None]:
    """Mimic against buckets of two and the median, as in its documented loop."""
    package = sys.modules["byzfl"] = ModuleType("byzfl")  # Its own __init__ needs torchvision.
    package.__path__ = [str(peers / "byzfl")]
    byzfl: Any = import_module("byzfl.fed_framework")
    byzfl.models.network = network
    common = {
        "model_name": "network",
        "device": str(simulation.weights.device),
        "optimizer_name": "SGD",
        "learning_rate": 0.01,
    }
    common |= {"weight_decay": 0.0, "milestones": [], "learning_rate_decay": 1.0}
    own = {"loss_name": "CrossEntropyLoss", "LabelFlipping": False, "nb_labels": 10, "momentum": 0.0}
    clients = []
    for rows in (rows for client, rows in enumerate(simulation.clients) if client not in simulation.coalition):
        images = torch.from_numpy(np.asarray(simulation.trainer.encode(rows))).squeeze(3)[:, None]
        data = torch.utils.data.TensorDataset(images, torch.from_numpy(rows.labels))
        loader = torch.utils.data.DataLoader(data, batch_size=32, shuffle=True)
        clients.append(byzfl.Client(common | own | {"training_dataloader": loader, "store_per_client_metrics": False}))
    rules = {"aggregator_info": {"name": "Median", "parameters": {}}, "test_loader": loader}
    server = byzfl.Server(common | rules | {"pre_agg_list": [{"name": "Bucketing", "parameters": {"s": 2}}]})
    attackers = byzfl.ByzantineClient({"name": "Mimic", "f": len(simulation.coalition), "parameters": {"epsilon": 0}})

    def play() -> None:
        for _ in range(ROUNDS):
            for client in clients:
                client.set_model_state(server.get_dict_parameters())
                client.compute_gradients()
            honest = [client.get_flat_gradients_with_momentum() for client in clients]
            server.update_model_with_gradients(honest + attackers.apply_attack(honest))

    return play


@cache
def loop(name: str, overrides: tuple[str, ...], peers: Path) -> Callable[[], object]:
    simulation = assemble(RunSettings.of(for_its_task(compose(["experiment=bucketing", *overrides]), ()))).simulation
    if name == "ByzFL":
        return byzfl_rounds(peers, simulation)
    scores = simulation.test(simulation.weights)
    simulation.test = lambda weights: scores  # Neither loop evaluates.
    simulation.federation = replace(simulation.federation, record_every=ROUNDS)
    return simulation.step


def seconds_a_round(name: str, overrides: tuple[str, ...], peers: Path) -> float:
    play = loop(name, overrides, peers)
    started = time.perf_counter()
    play()
    if torch.cuda.is_available():
        torch.cuda.synchronize()
    return (time.perf_counter() - started) / ROUNDS


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("overrides", nargs="*", help="as for grmp")
    parser.add_argument("--peers", type=Path, required=True, help="the folder that holds byzfl")
    parser.add_argument("--tune-both", action="store_true", help="give ByzFL grmp's allocator settings too")
    options = parser.parse_args()
    tunings = {"grmp": tune_allocator, "ByzFL": tune_allocator if options.tune_both else None}
    processes = {name: ProcessPoolExecutor(1, get_context("spawn"), tuning) for name, tuning in tunings.items()}
    seconds: dict[str, list[float]] = {name: [] for name in processes}
    for name, process in [*processes.items()] * (1 + REPEATS):
        seconds[name].append(process.submit(seconds_a_round, name, tuple(options.overrides), options.peers).result())
    ours, theirs = (median(each[1:]) for each in seconds.values())
    print(f"A round: grmp {ours:.3f} s, ByzFL {theirs:.3f} s, so grmp is {theirs / ours:.2f} times as fast")


if __name__ == "__main__":
    main()
