"""Dual ascent on an augmented Lagrangian. It knows nothing of graphs or updates."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.optimize import minimize
from torch import Tensor

from grmp.core.settings import Amount, Checked, Count, Positive

# A point to its loss and its named constraints, each of which holds where it is at most 0.
Problem = Callable[[Tensor], tuple[Tensor, dict[str, Tensor]]]


@dataclass(frozen=True)
class Solver(Checked):
    """L(x, m) = loss(x) + (|max(0, m + penalty g(x))|^2 - |m|^2) / (2 penalty).

    L-BFGS lowers it in x, and then m <- max(0, m + penalty g(x)), until m moves by less than penalty
    times `tolerance`.
    """

    dual_steps: Count
    primal_steps: Count
    penalty: Positive
    tolerance: Amount

    settings_key = "attack.solver."

    def __call__(self, problem: Problem, start: Tensor) -> tuple[Tensor, dict[str, Tensor]]:
        """The constrained minimum reached from `start` (float64, on the CPU), and its multipliers."""
        point = start
        multipliers = {name: torch.zeros_like(values) for name, values in problem(start)[1].items()}

        def raised(constraints: dict[str, Tensor]) -> dict[str, Tensor]:
            return {name: (multipliers[name] + self.penalty * values).relu() for name, values in constraints.items()}

        @torch.enable_grad()
        def lagrangian(values: NDArray[np.float64]) -> tuple[float, NDArray[np.float64]]:
            trial = torch.tensor(values).view_as(start).requires_grad_()
            loss, constraints = problem(trial)
            total = loss + _joined(raised(constraints)).square().sum() / (2 * self.penalty)
            return total.item(), torch.autograd.grad(total, trial)[0].flatten().numpy()

        options = {"maxiter": self.primal_steps, "gtol": self.tolerance, "ftol": 0}
        for _ in range(self.dual_steps):
            found = minimize(lagrangian, point.flatten().numpy(), jac=True, method="L-BFGS-B", options=options)
            point = torch.from_numpy(found.x).view_as(start)
            before, multipliers = multipliers, raised(problem(point)[1])
            if (_joined(multipliers) - _joined(before)).abs().max() < self.penalty * self.tolerance:
                break
        return point, multipliers


def violation(constraints: dict[str, Tensor]) -> float:
    """By how much the worst constraint fails."""
    return float(_joined(constraints).max().relu())


def _joined(named: dict[str, Tensor]) -> Tensor:
    return torch.cat([values.flatten() for values in named.values()])
