"""The fast path is held to the stock Hugging Face model, called as its own documentation does."""

import copy
from dataclasses import replace

import numpy as np
import pytest
import torch
from tiny import NO_DROPOUT, save_tiny_model, tiny_trainer, uneven_rows
from torch.nn import functional

from grmp.core.learner import Job
from grmp.models.packed_encoder import PackedEncoder
from grmp.tasks.text.adapters import Lora

FAMILIES = ["bert", "distilbert", "roberta", "xlm-roberta"]


@pytest.fixture(scope="module", params=[*FAMILIES, "llama"])
def folder(request, tmp_path_factory):
    return save_tiny_model(tmp_path_factory.mktemp(request.param), request.param, **NO_DROPOUT)


@pytest.fixture(params=[None, Lora(2, 4, None)], ids=["full", "lora"])
def trainer(request, folder):
    trainer = tiny_trainer(folder, lora=request.param, clip_norm=0.5)
    generator = torch.Generator().manual_seed(0)
    with torch.no_grad():  # Zero biases and adapters would hide their own handling.
        for parameter in trainer.network.module.parameters():
            parameter += 0.05 * torch.randn(parameter.shape, generator=generator)
    return trainer


def stock_loss(module, trainer, rows):
    inputs = trainer.model.tokeniser.tokenizer(list(rows.texts), padding=True, return_tensors="pt")
    logits = module(input_ids=inputs["input_ids"], attention_mask=inputs["attention_mask"]).logits
    return logits, functional.cross_entropy(logits, torch.from_numpy(rows.labels))


def test_the_bert_family_and_nothing_else_takes_the_fast_path(trainer, folder):
    in_family = trainer.network.module.config.model_type in FAMILIES
    assert isinstance(trainer.network, PackedEncoder) == in_family
    assert not isinstance(tiny_trainer(folder, fast=False).network, PackedEncoder)


def test_logits_and_gradients_are_the_stock_models(trainer):
    rows, parameters = uneven_rows(), trainer.network.trainable
    expected, loss = stock_loss(trainer.network.module, trainer, rows)
    wanted = torch.autograd.grad(loss, list(parameters.values()))

    weights = trainer.initial_weights().requires_grad_()
    logits = trainer.forward(trainer.layout.split(weights), trainer.model.tokeniser(rows.texts))
    functional.cross_entropy(logits, torch.from_numpy(rows.labels)).backward()
    torch.testing.assert_close(logits, expected, atol=1e-5, rtol=1e-4)
    torch.testing.assert_close(trainer.predict(weights.detach(), rows), expected, atol=1e-5, rtol=1e-4)
    torch.testing.assert_close(weights.grad, torch.cat([each.flatten() for each in wanted]), atol=1e-6, rtol=1e-3)


@pytest.mark.parametrize("proximal", [0.0, 5.0])
def test_a_local_update_is_that_of_a_plain_loop(trainer, proximal):
    trainer.recipe = replace(trainer.recipe, proximal=proximal)
    rows, start = uneven_rows(), trainer.initial_weights()
    module = copy.deepcopy(trainer.network.module).train()
    parameters = [each for each in module.parameters() if each.requires_grad]
    optimiser = torch.optim.Adam(parameters, lr=trainer.recipe.learning_rate)
    for batch in trainer.recipe.batches(len(rows), seed=3):
        optimiser.zero_grad()
        drift = torch.nn.utils.parameters_to_vector(parameters) - start
        (stock_loss(module, trainer, rows.take(batch))[1] + proximal / 2 * drift.square().sum()).backward()
        torch.nn.utils.clip_grad_norm_(parameters, 0.5)
        optimiser.step()
    expected = torch.nn.utils.parameters_to_vector(parameters) - start

    update = trainer.train(start, [Job(rows, seed=3)])[0]
    error = (update - expected).detach()
    for name, part in trainer.layout.split(error).items():
        if name.endswith(("key.bias", "k_lin.bias")):  # Softmax ignores it, so Adam scales up pure rounding.
            part.zero_()
    assert error.norm() < 2e-3 * expected.norm()
    assert torch.equal(trainer.initial_weights(), start)


@pytest.mark.parametrize("family", ["bert", "distilbert", "roberta"])
def test_dropout_spreads_the_logits_as_the_stock_models_does(family, tmp_path):
    save_tiny_model(tmp_path, family, initializer_range=0.3)
    spreads = []
    for fast in (True, False):
        trainer = tiny_trainer(tmp_path, fast=fast)
        tokens = trainer.model.tokeniser(uneven_rows().texts[1:2]) * 2000
        with torch.no_grad():
            values = trainer.layout.split(trainer.initial_weights())
            logits = trainer.forward(values, tokens, np.random.default_rng(0))
        spreads.append((logits.mean(dim=0), logits.std(dim=0)))
    (mean, spread), (stock_mean, stock_spread) = spreads
    assert ((mean - stock_mean).abs() < 0.15 * stock_spread).all()
    torch.testing.assert_close(spread, stock_spread, rtol=0.1, atol=0)
