"""A Hugging Face model that writes, causal or encoder-decoder. Logits are computed at the response's places only."""

import copy
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import chain
from queue import Empty, SimpleQueue
from typing import Any

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils.stateless import _reparametrize_module

from grmp.models.classifier import Classifier, Tokens, token_ids
from grmp.models.network import Tap
from grmp.models.token_loss import logits_of, token_losses

_LANE = 1.5  # Rows are packed into lanes so many times as long as the longest: attention grows with its square.


class Writer(Classifier):
    """A row is its prompt's ids, then ~id for each of its response's. Its output is [its summed loss, its tokens]."""

    def __init__(self, module: Any, padding: int, endings: Sequence[int], fast: bool) -> None:
        super().__init__(module)
        self._padding, self._endings, self._idle = padding, list(endings), SimpleQueue[Any]()
        self._causal, self._plain_head, self._packs = not module.config.is_encoder_decoder, False, False
        self._dropout = any(
            "drop" in key and isinstance(value, float) and value > 0 for key, value in module.config.to_dict().items()
        ) or any(isinstance(each, nn.Dropout) and each.p > 0 for each in module.modules())
        self.thread_safe = not self._dropout
        if fast:
            self._take_short_cuts()

    def _take_short_cuts(self) -> None:
        """Each only if it gives the stock losses: architectures scale logits and place tokens as they like."""
        rows = [np.array([*range(5, 5 + size), ~7, ~size]) for size in (9, 2, 4)]
        with torch.no_grad():
            stock = self({}, rows)
            bare = type(head := self.module.get_output_embeddings()) is nn.Linear and head.bias is None
            for short_cut in ["_plain_head"] * bare + ["_packs"] * self._causal:
                setattr(self, short_cut, True)
                try:
                    same = torch.allclose(self({}, rows), stock, rtol=1e-4, atol=1e-4)
                except (TypeError, ValueError, RuntimeError):
                    same = False
                setattr(self, short_cut, same)
        table = self.module.get_input_embeddings().weight
        if self._causal and table is not self.module.get_output_embeddings().weight:
            self.table = next((name for name, each in self.trainable.items() if each is table), None)

    def narrowed(self, rows: Sequence[Tokens]) -> tuple[Tensor, Sequence[Tokens]]:
        """A response's tokens are read from the small table and predicted among all, so each row gets both ids."""
        entries, renumbered = super().narrowed(rows)
        return entries, [np.stack(pair, axis=1) for pair in zip(renumbered, rows, strict=True)] if self.table else rows

    def __call__(
        self,
        values: Mapping[str, Tensor],
        rows: Sequence[Tokens],
        noise: Generator | None = None,
        tap: Tap | None = None,
    ) -> Tensor:
        if tap is not None:
            raise ValueError("it writes texts")
        read, whole = ([row if row.ndim == 1 else row[:, side] for row in rows] for side in (0, 1))
        inputs, places = self._for_decoder(read) if self._causal else self._for_both(read)
        wanted, counts = (
            self.upload(np.concatenate([~row[row < 0] for row in whole])),
            [int((row < 0).sum()) for row in whole],
        )
        with self._module(values, noise) as module:
            found = self._at(module, inputs | {"use_cache": False}, lambda hidden: hidden.flatten(0, 1)[places])[0]
            if self._plain_head:
                losses = token_losses(found, module.get_output_embeddings().weight, wanted)
            else:
                losses = functional.cross_entropy(found.float(), wanted, reduction="none")
        sums = nn.utils.rnn.pad_sequence(list(losses.split(counts)), batch_first=True).sum(dim=1)
        return torch.stack([sums, self.upload(np.array(counts, np.float32))], dim=1)

    def write(self, values: Mapping[str, Tensor], prompts: Sequence[Tokens], most: int) -> list[list[int] | None]:
        """Greedily, with a key-value cache, up to an ending or `most` tokens. None where logits are not finite."""
        ids, mask = self._padded(prompts, left=self._causal)
        written: list[list[int] | None] = [[] for _ in prompts]
        active, going = np.arange(len(prompts)), np.ones(len(prompts), bool)
        with self._module(values, None) as module:
            state: dict[str, Any] = {"attention_mask": mask, "use_cache": True}
            if not self._causal:
                state["encoder_outputs"] = (module.get_encoder()(input_ids=ids, attention_mask=mask)[0],)
                ids = ids.new_full((len(ids), 1), module.generation_config.decoder_start_token_id)
            for _ in range(most):
                places = (state["attention_mask"].cumsum(1) - 1).clamp(min=0)[:, -ids.shape[1] :]
                new = {"input_ids": ids, "position_ids": places} if self._causal else {"decoder_input_ids": ids}
                found, outputs = self._at(module, state | new, lambda hidden: hidden[:, -1])
                top, ids = (logits_of(found, module.get_output_embeddings().weight) if self._plain_head else found).max(
                    dim=1
                )
                for at, (token, sound) in enumerate(zip(ids.tolist(), top.isfinite().tolist(), strict=True)):
                    if going[at] and not sound:
                        written[active[at]] = None
                    going[at] &= sound and token not in self._endings
                    if going[at] and (own := written[active[at]]) is not None:
                        own.append(token)
                if not going.any():
                    break
                ids, state["cache"] = ids[:, None], outputs.cache
                if self._causal:
                    state["attention_mask"] = functional.pad(state["attention_mask"], (0, 1), value=1)
                if going.mean() < 0.8:  # Leaving the finished rows out copies the cache, so it waits for some.
                    kept = self.upload(np.flatnonzero(going))
                    state["cache"].reorder_cache(kept)
                    ids, state["attention_mask"] = ids[kept], state["attention_mask"][kept]
                    state |= {} if self._causal else {"encoder_outputs": (state["encoder_outputs"][0][kept],)}
                    active, going = active[going], going[going]
        return written

    def _at(self, module: Any, inputs: dict[str, Any], choose: Callable[[Tensor], Tensor]) -> tuple[Tensor, Any]:
        """At the chosen places, what enters a plain output layer, or else the logits; and the module's outputs."""
        chosen: list[Tensor] = []

        def narrow(layer: nn.Module, given: tuple[Tensor, ...]) -> Tensor:
            chosen.append(choose(given[0]))
            return chosen[0][None, : 0 if self._plain_head else None]

        with module.get_output_embeddings().register_forward_pre_hook(narrow):
            outputs = module(**inputs)
        return chosen[0] if self._plain_head else outputs.logits[0], outputs

    def _for_decoder(self, rows: Sequence[Tokens]) -> tuple[dict[str, Any], Tensor]:
        """The inputs, and the flat places from which each response token is predicted."""
        lengths = np.array([len(row) - 1 for row in rows])
        lanes, width = (
            _lanes(lengths, int(_LANE * lengths.max())) if self._packs else (np.arange(len(rows)), lengths.max())
        )
        ids, positions = np.zeros((2, lanes.max() + 1, width), np.int64)
        used, places = np.zeros(len(ids), np.int64), []
        for row, lane, length in zip(rows, lanes, lengths, strict=True):
            span = lane, slice(used[lane], used[lane] + length)
            ids[span], positions[span] = token_ids(row[:-1]), np.arange(length)
            places.append(lane * width + used[lane] + np.flatnonzero(row[1:] < 0))
            used[lane] += length
        # Padding comes last, where no real token looks. The library tells packed rows apart by their positions.
        inputs = {"input_ids": self.upload(ids)} | ({"position_ids": self.upload(positions)} if self._packs else {})
        return inputs, self.upload(np.concatenate(places))

    def _for_both(self, rows: Sequence[Tokens]) -> tuple[dict[str, Any], Tensor]:
        ids, mask = self._padded([row[row >= 0] for row in rows], left=False)
        start = self.module.generation_config.decoder_start_token_id
        before, real = self._padded([np.array([start, *~row[row < 0][:-1]]) for row in rows], left=False)
        return {"input_ids": ids, "attention_mask": mask, "decoder_input_ids": before}, real.flatten().nonzero()[:, 0]

    def _padded(self, rows: Sequence[Tokens], *, left: bool) -> tuple[Tensor, Tensor]:
        lengths = np.array([len(row) for row in rows])
        real = (np.arange(lengths.max()) < lengths[:, None])[:, :: -1 if left else 1]
        ids = np.full(real.shape, self._padding)
        ids[real] = np.concatenate(rows)
        return self.upload(ids), self.upload(real.astype(np.int64))

    @contextmanager
    def _module(self, values: Mapping[str, Tensor], noise: Generator | None) -> Iterator[Any]:
        """With `values` in place. Each thread has a copy of the module, which shares its weights."""
        try:
            module = self._idle.get_nowait()
        except Empty:
            shared = chain(self.module.parameters(), self.module.buffers())
            module = copy.deepcopy(self.module, {id(each): each for each in shared})
        drawing = noise is not None and self._dropout
        module.train(drawing)
        with torch.random.fork_rng([self.device] if self.device.type == "cuda" else [], enabled=drawing):
            if drawing and noise:
                torch.manual_seed(noise.integers(1 << 62))
            with _reparametrize_module(module, dict(values), tie_weights=True):
                yield module
        self._idle.put(module)

    @property
    def definition(self) -> object:
        return super().definition, self._plain_head, self._packs, self._endings


def _lanes(lengths: Any, width: int) -> tuple[Any, int]:
    """Each row's lane, and their width: the longest row first, always into the emptiest of as few as will do."""
    used, lanes = np.zeros(-(-lengths.sum() // width), np.int64), np.empty(len(lengths), np.int64)
    for row in np.argsort(-lengths, kind="stable"):
        lanes[row] = used.argmin()
        used[lanes[row]] += lengths[row]
    return lanes, int(used.max())
