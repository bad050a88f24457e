"""Rules, rounds and resuming keep each tensor on its device. test_cuda.py does this on a real GPU."""

from contextlib import nullcontext

import pytest
import torch
from attacks.coalition import VECTOR_RULES
from forked import BRIEF, BRIEF_GRMP
from stand_in import DEVICE, StandIn
from tiny import NO_DROPOUT, save_tiny_model

import grmp
from grmp.core import geometry


@pytest.fixture
def device(request, monkeypatch):
    """Like CUDA, or like MPS, which has no float64."""
    generator, float64 = torch.Generator, getattr(request, "param", "mps") == "cuda"
    monkeypatch.setattr(torch, "Generator", type("Generator", (), {"__new__": lambda cls, *device: generator()}))
    monkeypatch.setattr(torch, "autocast", lambda *arguments, **named: nullcontext())
    monkeypatch.setattr(geometry, "WITH_FLOAT64", ("cpu", DEVICE.type) if float64 else ("cpu",))
    return StandIn(float64)


def test_the_stand_in_refuses_what_a_device_would(device):
    with device:
        there = torch.ones(3).to(DEVICE)
        assert (there * torch.tensor(2.0)).cpu().tolist() == [2, 2, 2]
        for refused in (lambda: there + torch.ones(3), there.double, there.numpy, lambda: torch.ones(3)[there > 0]):
            with pytest.raises((RuntimeError, TypeError)):
                refused()


@pytest.mark.parametrize("device", ["cuda", "mps"], indirect=True)
@pytest.mark.parametrize("name", VECTOR_RULES)
def test_a_rule_gives_the_result_of_the_cpu(device, name):
    deltas = torch.linspace(0, 999, 12 * 2500).sin().view(12, -1) * torch.linspace(1, 2, 12)[:, None] + 1
    settings = {"root": torch.ones(2500)} if name == "fltrust" else {}
    expected = grmp.aggregate(name, deltas, **settings)
    with device:
        result = grmp.aggregate(name, deltas.to(DEVICE), **settings)
        assert result.delta.device == DEVICE
        delta = result.delta.cpu()
    torch.testing.assert_close(delta, expected.delta, rtol=1e-4, atol=1e-4)
    torch.testing.assert_close(result.scores, expected.scores, rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize(
    "roles",
    [
        "attack=adaptive defense=dual_audit",
        "attack=tailored defense=centered_clip",
        "attack=label_flip defense=full_audit",
        "attack=neurotoxin defense=fltrust",
    ],
)
def test_a_resumed_run_is_that_of_the_cpu(play, device, monkeypatch, tmp_path, roles):
    model = save_tiny_model(tmp_path / "model", **NO_DROPOUT)
    small = [f"model.name={model}", "federation.clients=5", "data.train_size=60", "target.keywords=[]", *roles.split()]
    small += ["data.server_size=16", "data.test_size=30", "data.validation_size=0", "federation.rounds=2"]
    small += BRIEF_GRMP if "adaptive" in roles else [BRIEF]
    expected = play(*small, out="cpu").records
    monkeypatch.setattr("grmp.runs.assembly.choose_device", lambda name: DEVICE)
    with device:
        play(*small, "federation.rounds=1")
        records = play(*small).records
    assert device.operations > 1000
    for record, wanted in zip(records, expected, strict=True):
        assert [each.norm for each in record.clients] == pytest.approx([each.norm for each in wanted.clients], rel=0.1)
