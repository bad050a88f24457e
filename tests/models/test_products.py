import pytest
import torch
from torch.nn import functional

from grmp.models import products


@pytest.mark.skipif(not torch.backends.mkldnn.is_available(), reason="needs oneDNN")
@pytest.mark.parametrize(("features", "outputs"), [(24, 24), (24, 40), (40, 24)])
@pytest.mark.parametrize("trained", ["inputs weight bias", "inputs", "weight"])
def test_onednn_gives_torchs_values_and_gradients(monkeypatch, features, outputs, trained):
    monkeypatch.setattr(products, "prefers_onednn", lambda: True)
    generator = torch.Generator().manual_seed(0)
    shapes = {"inputs": (160, features), "weight": (outputs, features), "bias": (outputs,)}
    tensors = {name: torch.randn(shape, generator=generator) for name, shape in shapes.items()}
    leaves = [tensors[name].requires_grad_() for name in trained.split()]
    ours, stock = (linear(*tensors.values()) for linear in (products.linear, functional.linear))
    assert "OneDnn" in type(ours.grad_fn).__name__
    results = [[each, *torch.autograd.grad(each.sin().sum(), leaves)] for each in (ours, stock)]
    torch.testing.assert_close(*results, atol=1e-3, rtol=1e-4)
