"""Refuses, at the start, a run whose updates cannot fit in memory."""

from contextlib import suppress
from pathlib import Path

import psutil
import torch

from grmp.errors import InputError
from grmp.federation.membership import Federation
from grmp.training.trainer import Trainer

_CONTAINER_LIMIT = Path("/sys/fs/cgroup/memory.max")


def check_memory(trainer: Trainer, federation: Federation, held_by_rule: int, attacked: bool) -> int:
    """The bytes needed. That counts model-sized vectors and no activations, so it errs towards letting a run try."""
    # The model, the global weights and the last step; each update; each worker's weights, gradient and moments.
    # Once those are gone, an attack round's updates are put in order, in a copy.
    vectors = 3 + held_by_rule + federation.per_round + max(4 * trainer.workers.count, federation.per_round * attacked)
    needed, present = vectors * trainer.layout.size * 4, _capacity(trainer.device)
    if needed > present:
        kept = f", and {held_by_rule:,} more that the defense keeps," if held_by_rule else ""
        raise InputError(
            f"{federation.per_round} updates of {trainer.layout.size:,} parameters{kept} need about "
            f"{needed / 1e9:.1f} GB, and {trainer.device} has {present / 1e9:.1f} GB. "
            "Lower federation.clients or federation.participation, or use tuning=lora or a smaller model."
        )
    return needed


def _capacity(device: torch.device) -> int:
    if device.type == "cuda":
        return int(torch.cuda.get_device_properties(device).total_memory)
    total: int = psutil.virtual_memory().total
    with suppress(OSError, ValueError):  # Not in a container, or one without a limit.
        return min(total, int(_CONTAINER_LIMIT.read_text()))
    return total
