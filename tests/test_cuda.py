"""A GPU gives the CPU's results, and the same ones each time. Skipped without one."""

import numpy as np
import pytest
import torch
import transformers
from attacks.coalition import VECTOR_RULES, options
from tiny import NO_DROPOUT, save_tiny_model, timeless, tiny_trainer, uneven_rows

import grmp
from grmp.core.learner import Job
from grmp.tasks.text.adapters import Lora

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs CUDA")


@pytest.fixture(scope="module")
def without_dropout(tmp_path_factory):
    """Each device draws its own dropout."""
    return save_tiny_model(tmp_path_factory.mktemp("steady"), **NO_DROPOUT)


@pytest.fixture
def run(quick, tmp_path):
    def run(folder, *overrides):
        return grmp.run(*quick, "device=cuda", "target.keywords=[]", f"output_dir={tmp_path / folder}", *overrides)

    return run


def norms(record):
    return [client.norm for client in record.clients]


@pytest.mark.parametrize("name", VECTOR_RULES)
def test_a_rule_gives_the_result_of_the_cpu(name):
    deltas = torch.from_numpy(np.random.default_rng(0).normal(1, 1, size=(12, 5000))).float()
    deltas[0] *= -3
    settings = {"fltrust": {"root": torch.ones(5000)}}.get(name, {})
    expected, result = (grmp.aggregate(name, each, **settings) for each in (deltas, deltas.cuda()))
    assert result.delta.is_cuda
    for field in ("scores", "weights", "accepted"):
        torch.testing.assert_close(getattr(result, field), getattr(expected, field), rtol=1e-4, atol=1e-5)
    if name in ("dp", "flame"):  # Each device draws its own noise.
        assert float(result.delta.std()) == pytest.approx(float(expected.delta.std()), rel=0.1)
    else:
        torch.testing.assert_close(result.delta.cpu(), expected.delta, rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize("family", ["bert", "distilbert", "roberta", "llama"])
@pytest.mark.parametrize("settings", [{}, {"lora": Lora(2, 4, None)}, {"proximal": 5.0}, {"fast": False}], ids=str)
def test_a_local_update_is_that_of_the_cpu(family, settings, tmp_path):
    folder = save_tiny_model(tmp_path, family, **NO_DROPOUT)
    trainers = [tiny_trainer(folder, device=device, **settings) for device in ("cpu", "cuda")]
    jobs = [Job(uneven_rows(20 + seed, seed), seed) for seed in range(2)]
    expected, updates = (each.train(each.initial_weights(), jobs).cpu() for each in trainers)
    assert (updates - expected).norm() < 0.01 * expected.norm()


@pytest.mark.parametrize("choice", [f"{group}={name}" for group in ("attack", "defense") for name in options(group)])
def test_a_round_under_attack_is_that_of_the_cpu(run, without_dropout, choice):
    both = ["attack=label_flip", choice, f"model.name={without_dropout}", "federation.rounds=2"]
    both += ["federation.clients=12"] * (choice == "defense=bulyan")
    expected, record = (run(device, *both, f"device={device}").records[-1] for device in ("cpu", "cuda"))
    assert norms(record) == pytest.approx(norms(expected), rel=0.1)
    assert record.accuracy == pytest.approx(expected.accuracy, abs=0.1)


@pytest.mark.parametrize(
    "overrides",
    [
        "attack=grmp defense=centered_clip",
        "attack=adaptive defense=dual_audit",
        "attack=neurotoxin defense=foolsgold",
        "attack=grmp defense=flame tuning=lora training.bf16=true",
        "attack=grmp defense=fltrust training.fast=false threat.observes=global",
    ],
)
def test_a_resumed_run_with_the_cache_equals_a_whole_one_without(run, tmp_path, overrides):
    cached = [*overrides.split(), "cache.enabled=true", f"cache.dir={tmp_path / 'cache'}"]
    run("first", *cached, "federation.rounds=1")
    run("resumed", *cached, "federation.rounds=2")
    assert timeless(run("resumed", *cached).records) == timeless(run("whole", *overrides.split()).records)


def test_a_saved_model_has_the_weights_of_the_checkpoint(run):
    folder = run("run", "attack=none", "save_model=true").folder
    model = transformers.AutoModelForSequenceClassification.from_pretrained(folder / "model", use_kernels=False)
    weights = torch.load(folder / "checkpoint.pt", map_location="cpu")["state"]["weights"]
    assert torch.equal(torch.nn.utils.parameters_to_vector(model.parameters()), weights)
