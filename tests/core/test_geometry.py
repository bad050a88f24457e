import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from grmp.core import geometry


def normal(*shape, seed=0, dtype=torch.float32):
    return torch.randn(*shape, generator=torch.Generator().manual_seed(seed), dtype=dtype)


def test_sums_are_accurate_at_model_size():
    vector = np.random.default_rng(0).standard_normal(67_000_000, dtype=np.float32)
    vector *= 0.001
    exact = sum(np.square(part, dtype=np.float64).sum() for part in np.split(vector, 1000)) ** 0.5
    assert geometry.norm(torch.from_numpy(vector)) == pytest.approx(exact, rel=1e-12)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64, torch.bfloat16])
def test_gram_of_several_stacks_over_many_chunks(dtype):
    rows = normal(9, 300_001).to(dtype)
    exact = rows.double()
    torch.testing.assert_close(geometry.gram(rows[:2], rows[2:]), exact @ exact.T)
    centred = exact[1:] - exact[0]
    torch.testing.assert_close(geometry.gram_about(rows[0], rows[1:]), centred @ centred.T)
    assert torch.equal(rows, normal(9, 300_001).to(dtype))


def test_gram_does_not_depend_on_the_number_of_threads(monkeypatch):
    rows, results = normal(9, 300_001), []
    for threads in (1, 3):
        monkeypatch.setattr(torch, "get_num_threads", lambda threads=threads: threads)
        results.append(geometry.gram(rows))
    assert torch.equal(*results)


def test_a_zero_vector_has_cosine_zero():
    rows = torch.tensor([[0, 0], [1e-170, 0], [3, 4], [-6, -8]], dtype=torch.float64)
    assert geometry.cosines(geometry.gram(rows))[2].tolist() == [0, 0, 1, -1]


def test_finite_rows_tells_huge_from_infinite():
    rows = normal(5, 600_000)
    rows[1], rows[2, -1], rows[3, 7], rows[4, 0] = 3e38, torch.nan, torch.inf, -torch.inf
    assert geometry.finite_rows(rows).tolist() == [True, True, False, False, False]
    assert geometry.finite_rows(torch.tensor([[1e100], [1e200]], dtype=torch.float64)).tolist() == [
        True,
        False,
    ]


@given(st.lists(st.sampled_from([0, 1e3, 1e6, 1e6 + 1e3, 1e12, -1e12, 1e30]), min_size=2, max_size=9))
def test_distances_are_accurate_wherever_the_rows_lie(offsets):
    rows = normal(len(offsets), 20, dtype=torch.float64) + torch.tensor(offsets, dtype=torch.float64)[:, None]
    exact = (rows[:, None] - rows).square().sum(2)
    torch.testing.assert_close(geometry.squared_distances(rows, geometry.gram(rows)), exact, rtol=1e-8, atol=0)


def test_combine_takes_one_or_many_weightings():
    rows, weights = normal(9, 300_001), normal(2, 9, dtype=torch.float64)
    torch.testing.assert_close(geometry.combine(weights, rows), weights.float() @ rows)
    torch.testing.assert_close(geometry.combine(weights[0], rows), weights[0].float() @ rows)


def test_combine_takes_weights_that_float32_cannot_hold():
    rows = torch.tensor([[2.0**127], [2.0**-140]])
    weights = torch.tensor([2.0**-160, 2.0**140], dtype=torch.float64).diag()
    assert geometry.combine(weights, rows).tolist() == [[2.0**-33], [1.0]]


def test_gradients_pass_through():
    rows, weights = normal(2, 3).requires_grad_(), torch.ones(2, requires_grad=True)
    (geometry.combine(weights, rows).sum() + geometry.gram(rows).trace()).backward()
    torch.testing.assert_close(rows.grad, 1 + 2 * rows.detach())
    torch.testing.assert_close(weights.grad, rows.detach().sum(1))
