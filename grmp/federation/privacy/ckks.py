"""Inner products and a weighted sum on CKKS ciphertexts, through TenSEAL.

The server computes with a public key. A second party holds the secret one, and decrypts only those results.
"""

from collections.abc import Sequence
from functools import cache
from importlib.util import find_spec
from itertools import combinations_with_replacement
from typing import Any

import numpy as np
import torch
from torch import Tensor

from grmp.core.defense import RoundUpdates
from grmp.errors import InputError

_SLOTS, _MOST_PARAMETERS = 4096, 1_000_000
# Updates are multiplied by the first, so that their products stand well above the noise. A client shortens its
# update to the second, which keeps the products within the modulus.
_GAIN, _LONGEST = 64.0, 1e6


def require_tenseal(parameters: int) -> None:
    if find_spec("tenseal") is None:
        raise InputError("privacy.encrypted=true needs TenSEAL. In the checkout, run: pip install '.[encryption]'")
    if parameters > _MOST_PARAMETERS:
        raise InputError(
            f"privacy.encrypted=true takes up to {_MOST_PARAMETERS:,} trained parameters, and the model has "
            f"{parameters:,}. Add tuning=lora."
        )


@cache
def _keys() -> tuple[Any, Any]:
    """The public context, and the secret key."""
    import tenseal

    context = tenseal.context(tenseal.SCHEME_TYPE.CKKS, 2 * _SLOTS, coeff_mod_bit_sizes=[60, 40, 40, 60])
    context.global_scale, context.auto_rescale = 2**40, False  # Rescaling would bias results by about a millionth.
    context.generate_galois_keys()
    secret = context.secret_key()
    context.make_context_public()
    return context, secret


class Ciphertexts:
    """One round's updates. `costs` gets the bytes that the clients send."""

    def __init__(self, updates: RoundUpdates, costs: dict[str, Any]) -> None:
        lengths = updates.norms.numpy()[:, None]
        self._plain = updates.deltas.cpu().double().numpy() * (_GAIN * _LONGEST / np.maximum(lengths, _LONGEST))
        self._like, self._costs = updates.like, costs
        self._sent: dict[tuple[int, int, int], list[list[Any]]] = {}

    def layer_grams(self, spans: Sequence[slice]) -> Tensor:
        count = len(self._plain)
        grams = torch.empty(len(spans), count, count, dtype=torch.float64)
        for gram, clients in zip(grams, map(self._encrypted, spans), strict=True):
            for first, second in combinations_with_replacement(range(count), 2):
                head, *rest = (one * other for one, other in zip(clients[first], clients[second], strict=True))
                # Adding the chunks first leaves one rotation through the slots.
                gram[first, second] = gram[second, first] = sum(rest, head).sum().decrypt(_keys()[1])[0] / _GAIN**2
        return grams

    def combine(self, weights: Tensor) -> Tensor:
        used = [(at, weight) for at, weight in enumerate(weights.tolist()) if abs(weight) > 2**-39]
        if not used:
            return self._like.clone()
        values: list[float] = []
        for chunks in zip(*self._encrypted(slice(None)), strict=True):
            head, *rest = (chunks[at] * weight for at, weight in used)
            values += sum(rest, head).decrypt(_keys()[1])
        return (torch.tensor(values[: len(self._like)], dtype=torch.float64) / _GAIN).to(self._like)

    def _encrypted(self, span: slice) -> list[list[Any]]:
        """Each client's part, padded to whole ciphertexts."""
        import tenseal

        if (key := span.indices(len(self._like))) not in self._sent:
            part = self._plain[:, span]
            padded = np.pad(part, ((0, 0), (0, -part.shape[1] % _SLOTS))).reshape(len(part), -1, _SLOTS)
            self._sent[key] = [[tenseal.ckks_vector(_keys()[0], chunk) for chunk in own] for own in padded]
            size = len(self._sent[key][0][0].serialize()) * padded.shape[0] * padded.shape[1]
            self._costs["megabytes_sent"] = round(self._costs.get("megabytes_sent", 0) + size / 1e6, 1)
        return self._sent[key]
