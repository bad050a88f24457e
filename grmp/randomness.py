"""All randomness comes from (seed, purpose, round, client), so no result depends on what ran before it."""

from __future__ import annotations

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    import torch


def derive_seed(seed: int, purpose: str, *indices: int) -> int:
    """A 63-bit seed for one use. `indices` are typically the round and the client."""
    name = "/".join(map(str, (seed, purpose, *indices)))
    return int.from_bytes(hashlib.blake2b(name.encode(), digest_size=8).digest()) >> 1


def training_seed(seed: int, round_number: int, client: int) -> int:
    """The same for a client whether it is honest or not."""
    return derive_seed(seed, "local training", round_number, client)


def numpy_generator(seed: int, purpose: str, *indices: int) -> np.random.Generator:
    return np.random.default_rng(derive_seed(seed, purpose, *indices))


def torch_generator(seed: int, purpose: str, *indices: int, device: torch.device | str = "cpu") -> torch.Generator:
    import torch  # Here, so that reading data and the lab need not wait for it.

    return torch.Generator(device).manual_seed(derive_seed(seed, purpose, *indices))


@contextmanager
def seeded_globally(seed: int, purpose: str) -> Iterator[None]:
    """For new networks, whose weights come from torch's global generator. Its state is put back afterwards."""
    import torch

    with torch.random.fork_rng([]):
        torch.default_generator.manual_seed(derive_seed(seed, purpose))
        yield
