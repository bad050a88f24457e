"""All randomness comes from (seed, purpose, round, client), so no result depends on what ran before it."""

from __future__ import annotations

import hashlib
import random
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


def role_seed(seed: int, role: str) -> int:
    """What "attack" or "defense" is given in place of the run's seed."""
    return derive_seed(seed, f"role {role}")


def training_seed(seed: int, round_number: int, client: int) -> int:
    """The same for a client whether it is honest or not."""
    return derive_seed(seed, "local training", round_number, client)


def numpy_generator(seed: int, purpose: str, *indices: int) -> np.random.Generator:
    return np.random.default_rng(derive_seed(seed, purpose, *indices))


def torch_generator(seed: int, purpose: str, *indices: int, device: torch.device | str = "cpu") -> torch.Generator:
    import torch  # Here, so that reading data and the lab need not wait for it.

    return torch.Generator(device).manual_seed(derive_seed(seed, purpose, *indices))


@contextmanager
def seeded_globally(seed: int, purpose: str, *indices: int) -> Iterator[None]:
    """For code that draws from the global generators, as new networks do. Their states are put back afterwards."""
    import torch

    derived = derive_seed(seed, purpose, *indices)
    python_state, numpy_state = random.getstate(), np.random.get_state()  # noqa: NPY002
    gpus = range(torch.cuda.device_count() if torch.cuda.is_initialized() else 0)
    with torch.random.fork_rng(gpus):
        for generator in (torch.default_generator, *(torch.cuda.default_generators[gpu] for gpu in gpus)):
            generator.manual_seed(derived)
        random.seed(derived)
        np.random.seed(divmod(derived, 1 << 32))  # noqa: NPY002
        try:
            yield
        finally:
            random.setstate(python_state)
            np.random.set_state(numpy_state)  # noqa: NPY002
