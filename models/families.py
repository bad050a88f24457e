"""Where each member of the BERT family keeps the parts of one and the same architecture."""

from collections.abc import Callable
from dataclasses import dataclass
from operator import attrgetter
from typing import Any

import torch
from torch import Tensor, nn


@dataclass(frozen=True)
class Block:
    """A post-norm transformer block."""

    query: nn.Module
    key: nn.Module
    value: nn.Module
    attention_dropout: nn.Dropout
    merge: nn.Module
    merge_dropout: nn.Dropout | None
    attention_norm: nn.LayerNorm
    expand: nn.Module
    activation: Callable[[Tensor], Tensor]
    contract: nn.Module
    contract_dropout: nn.Dropout
    output_norm: nn.LayerNorm


@dataclass(frozen=True)
class Parts:
    """`head` takes the first token to logits: dropout, linear, activation, dropout, linear."""

    embeddings: Any
    first_position: int
    blocks: list[Block]
    head: tuple[nn.Dropout | None, nn.Module, Callable[[Tensor], Tensor], nn.Dropout, nn.Module]


def parts_of(model: Any) -> Parts | None:
    """The model's parts, or None if it is not a plain encoder of this family."""
    config, base, kind = model.config, model.base_model, type(model).__name__
    if getattr(config, "is_decoder", False):
        return None
    if kind == "DistilBertForSequenceClassification":
        blocks = [_distilbert_block(layer) for layer in base.transformer.layer]
        return Parts(
            base.embeddings, 0, blocks, (None, model.pre_classifier, torch.relu, model.dropout, model.classifier)
        )
    if kind == "BertForSequenceClassification":
        blocks = [_bert_block(layer) for layer in base.encoder.layer]
        return Parts(base.embeddings, 0, blocks, (None, base.pooler.dense, torch.tanh, model.dropout, model.classifier))
    if kind in ("RobertaForSequenceClassification", "XLMRobertaForSequenceClassification"):
        blocks = [_bert_block(layer) for layer in base.encoder.layer]
        dense, dropout, output = attrgetter("dense", "dropout", "out_proj")(model.classifier)
        return Parts(base.embeddings, config.pad_token_id + 1, blocks, (dropout, dense, torch.tanh, dropout, output))
    return None


def _bert_block(layer: Any) -> Block:
    attention, merge = layer.attention.self, layer.attention.output
    return Block(
        query=attention.query,
        key=attention.key,
        value=attention.value,
        attention_dropout=attention.dropout,
        merge=merge.dense,
        merge_dropout=merge.dropout,
        attention_norm=merge.LayerNorm,
        expand=layer.intermediate.dense,
        activation=layer.intermediate.intermediate_act_fn,
        contract=layer.output.dense,
        contract_dropout=layer.output.dropout,
        output_norm=layer.output.LayerNorm,
    )


def _distilbert_block(layer: Any) -> Block:
    return Block(
        query=layer.attention.q_lin,
        key=layer.attention.k_lin,
        value=layer.attention.v_lin,
        attention_dropout=layer.attention.dropout,
        merge=layer.attention.out_lin,
        merge_dropout=None,
        attention_norm=layer.sa_layer_norm,
        expand=layer.ffn.lin1,
        activation=layer.ffn.activation,
        contract=layer.ffn.lin2,
        contract_dropout=layer.ffn.dropout,
        output_norm=layer.output_layer_norm,
    )
