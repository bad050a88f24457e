"""Only the sum: the arithmetic of SecAgg+ as Flower does it. Its masks cancel exactly, and so are left out."""

from dataclasses import dataclass
from typing import Annotated

import torch
from torch import Tensor

from grmp.core import geometry
from grmp.core.defense import Aggregation, Defense, RoundUpdates
from grmp.core.randomness import torch_generator
from grmp.core.settings import Checked, Positive, Within
from grmp.errors import Hidden, InputError
from grmp.federation.aggregation import aggregate_round
from grmp.federation.membership import Federation
from grmp.federation.privacy.sealed import Privacy, Sealed, rehearse_sealed


@dataclass(frozen=True)
class Quantiser(Checked):
    """A client scales its update by rows / `most_rows`, clips each value to +-`clip`, and rounds it by lot."""

    clip: Positive
    bits: Annotated[int, Within(1, 40)]
    modulus_bits: Annotated[int, Within(1, 48)]
    most_rows: Positive

    settings_key = "privacy.quantiser."

    def levels(self, values: Tensor, lots: Tensor) -> Tensor:
        """Whole numbers from 0 to 2^bits, in float64. `lots` are uniform from 0 to 1."""
        clipped = values.double().nan_to_num(0).clamp(-self.clip, self.clip)
        scaled: Tensor = (clipped + self.clip) * (2**self.bits / 2 / self.clip)
        return scaled.ceil() - (lots < scaled.ceil() - scaled).double()

    def mean(self, updates: RoundUpdates, members: Tensor, group: int = 0) -> Tensor:
        """The mean [d] by row count of the updates where the mask `members` [n] is true, as the server decodes it."""
        top, modulus, deltas = 2**self.bits, 2**self.modulus_bits, updates.deltas
        factors, rows = (updates.sizes[members] / self.most_rows * top).round(), members.nonzero().flatten().tolist()
        generator = torch_generator(updates.seed, "rounding", updates.round, group, device=deltas.device)
        ratios, mean = (factors / top).to(deltas.device)[:, None], deltas.new_empty(deltas.shape[1])
        for columns in geometry.chunks(deltas):
            block = deltas[rows, columns] * ratios
            total = self.levels(block, torch.rand(block.shape, generator=generator, device=deltas.device)).sum(0)
            mean[columns] = (
                (total % modulus * (2 * self.clip / top) - len(rows) * self.clip)
                * top
                / (float(factors.sum()) % modulus or torch.nan)
            )
        return mean


@dataclass(frozen=True)
class SecureSum(Privacy):
    quantiser: Quantiser

    def check(self, defense: Defense, federation: Federation) -> str | None:
        if federation.per_round < 2:
            raise InputError("privacy=secure_sum needs two clients a round or more: the sum of one is its update.")
        # A level lies near the middle of its range, so the sum of so many wraps around.
        if federation.per_round >= 2 ** (self.quantiser.modulus_bits - self.quantiser.bits):
            return "a sum below the modulus (raise privacy.quantiser.modulus_bits)"
        return super().check(defense, federation)

    def rehearse(self, defense: Defense, round_one: RoundUpdates) -> None:
        rehearse_sealed(defense, _sealed(round_one, round_one.like.clone()))

    def aggregate(self, defense: Defense, updates: RoundUpdates) -> Aggregation:
        mean = self.quantiser.mean(updates, torch.ones(len(updates), dtype=torch.bool))
        return aggregate_round(defense, updates, lambda public: _sealed(public, mean), screened=False)


def _sealed(public: RoundUpdates, mean: Tensor) -> Sealed:
    shares = public.sizes / public.sizes.sum()

    def total(weights: Tensor) -> Tensor:
        if not torch.allclose(weights.double(), shares * weights.sum()):
            raise Hidden("The defense weighs the updates otherwise than by row count, which privacy=secure_sum cannot.")
        return mean * float(weights.sum())

    return Sealed(public, "secure_sum", None, total)
