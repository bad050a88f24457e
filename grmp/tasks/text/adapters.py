"""LoRA: low-rank adapters on a frozen model."""

from dataclasses import dataclass
from typing import Any

from torch import nn

from grmp.core.settings import Checked, Count, Width
from grmp.errors import InputError
from grmp.models.families import parts_of

# What architectures call their attention's query and value projections, alone or fused with the key's.
_PROJECTIONS = ("q", "v", "query", "value", "q_proj", "v_proj", "Wqkv", "qkv", "qkv_proj", "query_key_value")


@dataclass(frozen=True)
class Lora(Checked):
    rank: Width
    alpha: Count
    modules: list[str] | None

    settings_key = "tuning.lora."


def add_adapters(module: Any, lora: Lora, new: set[str], *, head: bool = True) -> None:
    """Freeze the pretrained body, and train adapters, the `head` and whatever else is `new`."""
    import peft

    body = set(module.base_model.parameters())
    trained = [each for key, each in module.named_parameters() if each not in body or key in new]
    layers = lora.modules
    if layers is None and (parts := parts_of(module)):
        projections = {layer for block in parts.blocks for layer in (block.query, block.value)}
        layers = [key for key, layer in module.named_modules() if layer in projections]
    elif (
        layers is None and module.config.model_type not in peft.utils.TRANSFORMERS_MODELS_TO_LORA_TARGET_MODULES_MAPPING
    ):
        linear = [
            key
            for key, layer in module.named_modules()
            if isinstance(layer, nn.Linear) and layer.weight in body and f"{key}.weight" not in new
        ]
        layers = [key for key in linear if key.rpartition(".")[2] in _PROJECTIONS] or linear
    try:
        settings = peft.LoraConfig(r=lora.rank, lora_alpha=lora.alpha, target_modules=layers)
        peft.inject_adapter_in_model(settings, module)
    except ValueError as error:
        raise InputError(f"Cannot add LoRA adapters: {error} Name the layers in tuning.lora.modules.") from error
    for parameter in trained if head else ():
        parameter.requires_grad_()
