"""The image task, and local training as the literature does it."""

from dataclasses import replace

import numpy as np
import pytest
import torch
import transformers
from PIL import Image
from tiny import drawn, set_up, timeless

import grmp
from grmp.core.learner import Job
from grmp.errors import InputError
from grmp.runs.composing import compose
from grmp.training.trainer import Trainer


@pytest.fixture
def play(images, tmp_path, monkeypatch):
    monkeypatch.setattr("grmp.runs.runner.draw_run", lambda run: None)
    return lambda *overrides, out="run": grmp.run(*images, f"output_dir={tmp_path / out}", *overrides)


@pytest.mark.parametrize(
    "overrides", ["attack=grmp model=cnn", "attack=tailored model=softmax defense=median server=adam"]
)
def test_attacks_run_on_images(play, overrides):
    record = play(*overrides.split()).records[-1]
    assert sum(client.attacking for client in record.clients) == 2
    assert record.accuracy > 0.4


def test_a_patch_is_a_trigger(play):
    patch = [
        "target.trigger=bottom_right 3",
        "target.source=null",
        "model=softmax",
        "training.steps=40",
        "defense=fedavg",
    ]
    clean, poisoned = (play(*patch, f"attack={name}", out=name).records[-1] for name in ("none", "model_replacement"))
    assert clean.asr < 0.1 < 0.5 < poisoned.asr


def test_a_folder_and_other_layouts_give_the_same_rows(images, tmp_path):
    pixels, labels = drawn(40)
    for at, (image, label) in enumerate(zip(pixels, labels, strict=True)):
        (tmp_path / "folder" / str(label)).mkdir(parents=True, exist_ok=True)
        Image.fromarray(image).save(tmp_path / "folder" / str(label) / f"{at}.png")
    np.savez(tmp_path / "bytes.npz", x_train=pixels, y_train=labels)
    np.savez(tmp_path / "floats.npz", images=pixels[:, None] / 255, labels=np.eye(4)[labels])
    found = []
    for name in ("folder", "bytes.npz", "floats.npz"):
        splits = set_up(compose([*images, f"data.path={tmp_path / name}", "attack=none"])).splits
        rows = splits.train.join([splits.train, splits.test, splits.validation, splits.server])
        found.append(sorted(zip(rows.labels, (rows.features * 255).round().sum(axis=(1, 2, 3)), strict=True)))
    assert found[0] == found[1] == found[2]


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"a": np.ones(3)}, "x_train"),
        ({"x": np.ones((4, 8, 8)), "y": np.ones(3)}, "one label each"),
        ({"x": -np.ones((4, 8, 8)), "y": np.arange(4)}, "must lie from 0"),
        ({"x": np.array([{}], object), "y": np.ones(1)}, "Cannot read"),
    ],
)
def test_a_bad_file_is_named(play, tmp_path, arrays, message):
    np.savez(tmp_path / "bad.npz", **arrays)
    with pytest.raises(InputError, match=message):
        play(f"data.path={tmp_path / 'bad.npz'}")


def test_a_hugging_face_classifier_trains_and_is_saved(play, tmp_path):
    config = transformers.ResNetConfig(embedding_size=4, hidden_sizes=[8], depths=[1], layer_type="basic")
    transformers.ResNetForImageClassification(config).save_pretrained(folder := tmp_path / "resnet")
    (folder / "preprocessor_config.json").write_text('{"image_mean": [0.5, 0.5, 0.5], "image_std": [0.2, 0.2, 0.2]}')
    run = play("model=resnet", f"model.name={folder}", "attack=none", "defense=fedavg", "save_model=true")
    assert run.records[-1].applied
    assert transformers.AutoModelForImageClassification.from_pretrained(run.folder / "model").num_labels == 4


@pytest.mark.parametrize("model", ["softmax", "cnn"])
def test_clients_in_one_pass_get_the_updates_of_one_by_one(images, model):
    sgd = ["training.optimizer=sgd", "training.momentum=0.9", "training.weight_decay=0.1", "training.proximal=0.5"]
    simulation = set_up(compose([*images, *sgd, f"model={model}", "attack=none"])).simulation
    trainer, jobs = simulation.trainer, [Job(rows, seed) for seed, rows in enumerate(simulation.clients)]
    trainer.network.stacks = True
    in_turn = Trainer(trainer.model, replace(trainer.recipe, fast=False))
    torch.testing.assert_close(*(each.train(simulation.weights, jobs) for each in (trainer, in_turn)))


def test_sgd_is_torchs(images):
    sgd = ["training.optimizer=sgd", "training.momentum=0.9", "training.weight_decay=0.1", "training.clip_norm=null"]
    simulation = set_up(compose([*images, *sgd, "model=softmax", "attack=none"])).simulation
    rows, weight = simulation.clients[0], simulation.weights.view(4, -1).clone().requires_grad_()
    optimiser = torch.optim.SGD([weight], lr=0.01, momentum=0.9, weight_decay=0.1)
    for batch in map(rows.take, simulation.trainer.recipe.batches(len(rows), 5)):
        optimiser.zero_grad()
        logits = torch.from_numpy(batch.features).flatten(1) @ weight.T
        torch.nn.functional.cross_entropy(logits, torch.from_numpy(batch.labels)).backward()
        optimiser.step()
    update = simulation.trainer.train(simulation.weights, [Job(rows, 5)])[0]
    torch.testing.assert_close(simulation.weights + update, weight.detach().flatten())


def test_sparse_records_with_every_memory_resume_to_the_same(play):
    memories = ["model=softmax", "attack=ipm", "server=yogi", "training.worker_momentum=0.9", "training.decay=0.9"]
    memories += [
        "defense=centered_clip",
        "federation.record_every=3",
        "save_seconds=100",
        "federation.participation=0.7",
    ]
    play(*memories, "federation.rounds=6")
    resumed, whole = (play(*memories, "federation.rounds=10", out=out) for out in ("run", "whole"))
    assert [each.round for each in whole.records] == [3, 6, 9, 10]
    assert timeless(resumed.records) == timeless(whole.records)


def test_shards_are_sorted_by_label(images):
    clients = set_up(compose([*images, "partition=shards", "federation.clients=8", "attack=none"])).simulation.clients
    assert max(len(set(rows.labels)) for rows in clients) <= 2


@pytest.mark.parametrize(("defense", "fooled"), [("fedavg", True), ("foolsgold", False)])
def test_foolsgold_stops_five_sybils_on_mnist(shared, defense, fooled):
    overrides = ["experiment=foolsgold", f"data.path={shared / 'mnist/mnist.npz'}", "federation.attackers=5"]
    simulation = set_up(compose([*overrides, f"defense={defense}", "cache.enabled=false"])).simulation
    assert len(simulation.clients) == 15
    assert (simulation.step().asr > 0.5) == fooled
