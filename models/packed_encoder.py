"""The BERT family's forward without its wasted work. The mathematics and the weights are the stock model's."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor, nn
from torch.nn import functional

from grmp.models.classifier import Classifier, Tokens
from grmp.models.families import Block, Parts
from grmp.models.network import Place, Tap
from grmp.models.packing import Packing
from grmp.models.products import linear


class PackedEncoder(Classifier):
    """Runs linear layers on real tokens only, and the last block for each row's first token only."""

    thread_safe = True

    def __init__(self, module: Any, parts: Parts) -> None:
        super().__init__(module)
        self._parts = parts
        words = parts.embeddings.word_embeddings.weight
        self.table = next((name for name, each in self.trainable.items() if each is words), None)

    def __call__(
        self,
        values: Mapping[str, Tensor],
        rows: Sequence[Tokens],
        noise: Generator | None = None,
        tap: Tap | None = None,
    ) -> Tensor:
        heads = self.module.config.num_attention_heads
        # A GPU prefers one large rectangle to several small ones.
        packing = Packing(rows, heads, 0.7 if self.device.type == "cpu" else 0.0, self.upload)
        run = _Pass({self.trainable[name]: value for name, value in values.items()}, packing, heads, noise, tap)
        *blocks, last = self._parts.blocks
        hidden = run.embed(self._parts.embeddings, self._parts.first_position)
        for block in blocks:
            hidden = run.feed_forward(block, hidden, run.attend(block, hidden))
        hidden = run.tapped("last block", hidden)
        first = hidden.index_select(0, packing.first)
        first = run.feed_forward(last, first, run.attend_from_first(last, first, hidden))
        input_dropout, dense, activation, dropout, output = self._parts.head
        pooled = activation(run.linear(dense, run.drop(input_dropout, first)))
        return run.linear(output, run.drop(dropout, pooled))


@dataclass(frozen=True)
class _Pass:
    """One forward pass over T tokens in B rows."""

    values: Mapping[Tensor, Tensor]  # Stand-ins for the modules' trainable parameters.
    packing: Packing
    heads: int
    noise: Generator | None
    tap: Tap | None

    def tapped(self, place: Place, hidden: Tensor) -> Tensor:
        if self.tap is None or self.tap.place != place:
            return hidden
        return torch.cat([self.tap.change(hidden[: self.packing.count]), hidden[self.packing.count :]])

    def embed(self, embeddings: Any, first_position: int) -> Tensor:
        """[T, hidden]"""
        positions = self.value(embeddings.position_embeddings.weight)[first_position:][: self.packing.mask.shape[-1]]
        if hasattr(embeddings, "token_type_embeddings"):
            positions = positions + self.value(embeddings.token_type_embeddings.weight)[0]
        hidden = functional.embedding(self.packing.ids, self.value(embeddings.word_embeddings.weight))
        hidden = self.tapped("embeddings", hidden) + functional.embedding(self.packing.positions, positions)
        if self.packing.types is not None and hasattr(embeddings, "token_type_embeddings"):
            types = self.value(embeddings.token_type_embeddings.weight)
            hidden = hidden + functional.embedding(self.packing.types, types - types[0])
        return self.drop(embeddings.dropout, self.normalise(embeddings.LayerNorm, hidden))

    def attend(self, block: Block, hidden: Tensor) -> Tensor:
        """Self-attention within each row: [T, hidden] to [T, hidden]."""
        projections = (self.linear(layer, hidden) for layer in (block.query, block.key, block.value))
        contexts = []
        for query, key, value, mask in zip(
            *map(self.packing.spread, projections), self.packing.group_masks, strict=True
        ):
            scores = torch.baddbmm(mask, query, key.mT, alpha=query.shape[-1] ** -0.5)
            contexts.append(torch.bmm(self.drop(block.attention_dropout, scores.softmax(-1)), value))
        return self.packing.collect(contexts)

    def attend_from_first(self, block: Block, first: Tensor, hidden: Tensor) -> Tensor:
        """Attention from `first` [B, hidden] to its row's tokens, without their keys and values.

        With one query a head, q.(K x) = (K'q).x and sum a (V x) = V (sum a x), so K and V are applied once a
        row and not once a token. The key's bias shifts all of a row's scores alike, which softmax ignores.
        """
        rows, size = first.shape
        tokens = self.packing.rectangle(hidden)
        query = self.linear(block.query, first).view(rows, self.heads, -1).transpose(0, 1)
        probes = torch.bmm(query, self.weight(block.key).view(self.heads, -1, size)).transpose(0, 1)
        scores = torch.baddbmm(self.packing.mask, probes, tokens.mT, alpha=query.shape[-1] ** -0.5)
        attention = self.drop(block.attention_dropout, scores.softmax(-1))  # [B, heads, longest]
        mixed = torch.bmm(attention, tokens).transpose(0, 1)
        context = torch.bmm(mixed, self.weight(block.value).view(self.heads, -1, size).mT).transpose(0, 1)
        bias = self.value(block.value.bias).view(self.heads, -1)
        return (context + attention.sum(-1, keepdim=True) * bias).reshape(rows, size)

    def feed_forward(self, block: Block, hidden: Tensor, context: Tensor) -> Tensor:
        """All of a block that follows attention, token by token."""
        merged = self.drop(block.merge_dropout, self.linear(block.merge, context), onto=hidden)
        hidden = self.normalise(block.attention_norm, merged)
        output = self.linear(block.contract, block.activation(self.linear(block.expand, hidden)))
        return self.normalise(block.output_norm, self.drop(block.contract_dropout, output, onto=hidden))

    def value(self, parameter: Any) -> Tensor:
        return self.values.get(parameter, parameter)

    def weight(self, layer: Any) -> Tensor:
        """A linear layer's matrix, with its LoRA adapter folded in."""
        weight = self.value(layer.weight)
        for name in getattr(layer, "lora_A", ()):
            up, down = self.value(layer.lora_B[name].weight), self.value(layer.lora_A[name].weight)
            weight = torch.addmm(weight, up, down, alpha=layer.scaling[name])
        return weight

    def linear(self, layer: nn.Module, hidden: Tensor) -> Tensor:
        return linear(hidden, self.weight(layer), self.value(layer.bias))

    def normalise(self, layer: nn.LayerNorm, hidden: Tensor) -> Tensor:
        weight, bias = self.value(layer.weight), self.value(layer.bias)
        return functional.layer_norm(hidden, layer.normalized_shape, weight, bias, layer.eps)

    def drop(self, dropout: nn.Dropout | None, hidden: Tensor, onto: Tensor | None = None) -> Tensor:
        """Dropout, added `onto` a residual. It takes 16 random bits a value: on a CPU, torch's own costs far more."""
        if self.noise is None or dropout is None or dropout.p == 0:
            return hidden if onto is None else hidden + onto
        dropped = round(dropout.p * 65536)
        keep, scale = torch.empty(hidden.shape, device=hidden.device), 65536 / (65536 - dropped)
        if hidden.is_cpu:
            per_token = hidden.ndim == 2 and len(hidden) == len(self.packing.ids)
            count = self.packing.count * hidden.shape[1] if per_token else hidden.numel()
            bits = self.noise.bit_generator.random_raw(-(-count // 4)).view(np.uint16)[:count]
            values = keep.view(-1).numpy()
            values[:count], values[count:] = bits >= dropped, 0
        else:
            generator = torch.Generator(hidden.device).manual_seed(int(self.noise.integers(1 << 62)))
            keep.bernoulli_(1 - dropped / 65536, generator=generator)
        keep *= scale
        return hidden * keep if onto is None else torch.addcmul(onto, hidden, keep)
