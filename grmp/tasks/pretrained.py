"""Hugging Face models from the hub or a folder, and back to a folder."""

import copy
import json
import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers
import xxhash
from torch import Tensor
from transformers.utils.peft_utils import find_adapter_config_file

from grmp.core.geometry import digest
from grmp.core.learner import Vocabulary
from grmp.errors import InputError
from grmp.models.network import Network

# No code comes from the hub: on a GPU, transformers would otherwise download kernels and put them into the layers.
SAFELY: dict[str, Any] = {
    "dtype": torch.float32,
    "output_loading_info": True,
    "trust_remote_code": False,
    "use_kernels": False,
}


@contextmanager
def loading(name: str, kind: str) -> Iterator[None]:
    """Quietly, and with one message for whatever goes wrong."""
    try:
        with quiet():
            _refuse_adapter(name)
            yield
    except Exception as error:  # Each hub client, file format and architecture has errors of its own.
        raise InputError(
            f"Cannot load the model {name!r}: {str(error).strip().splitlines()[0]}\n"
            f"Set model.name to {kind}'s name on the hub, or to a folder that holds one."
        ) from error


def load_classifier(kind: Any, name: str, classes: Sequence[str]) -> tuple[Any, set[str]]:
    """With a head for `classes`, and the names of the new weights, which are drawn from the global generator."""
    module, report = kind.from_pretrained(
        name,
        id2label=dict(enumerate(classes)),
        label2id={label: index for index, label in enumerate(classes)},
        problem_type="single_label_classification",
        ignore_mismatched_sizes=True,
        **SAFELY,
    )
    return module, {*report["missing_keys"], *(key for key, *_ in report["mismatched_keys"])}


def vocabulary_of(network: Network, tokenizer: Any) -> Vocabulary:
    table = network.module.get_input_embeddings().weight
    ordinary = np.arange(len(table)) < len(tokenizer)
    ordinary[[each for each in tokenizer.all_special_ids if each < len(table)]] = False
    name = next((name for name, each in network.trainable.items() if each is table), None)
    return Vocabulary(ordinary, table.detach(), name)


def save(network: Network, values: Mapping[str, Tensor], tokenizer: Any, folder: Path) -> None:
    """A plain model that `from_pretrained` loads: adapters are merged into the weights."""
    module = copy.deepcopy(network.module)
    module.load_state_dict(values, strict=False)
    for name, layer in list(module.named_modules()):
        if hasattr(layer, "lora_A"):
            layer.merge()
            module.set_submodule(name, layer.get_base_layer())
    with quiet():
        module.save_pretrained(folder)
        if tokenizer is not None:
            tokenizer.save_pretrained(folder)


def _refuse_adapter(name: str) -> None:
    """transformers would load it on its base and freeze both, so that only the head trained."""
    if find_adapter_config_file(name):
        raise ValueError(
            "it is an adapter, not a whole model. Merge it into its base with peft's merge_and_unload(), "
            "and save that with its tokenizer."
        )


def check_loaded(name: str, module: Any, tokenizer: Any, new: set[str]) -> None:
    """transformers fills gaps in a folder with random weights and an empty vocabulary, and only logs it."""
    body = {key for key in new if key.startswith(f"{module.base_model_prefix}.") and ".pooler." not in key}
    if body:
        raise InputError(f"The model {name!r} lacks {len(body)} of its weights, among them {min(body)}.")
    if len(tokenizer) <= len(tokenizer.all_special_ids):
        raise InputError(f"The model {name!r} has no tokenizer files. Save its tokenizer in the same folder.")


def fingerprint(module: Any, tokenizer: Any, new: set[str]) -> str:
    weights = sorted(digest(each) for key, each in module.named_parameters() if key not in new)
    return xxhash.xxh3_128_hexdigest(json.dumps([weights, sorted(tokenizer.get_vocab().items())]).encode())


def positions(module: Any) -> float:
    """How many tokens the model can place. Some have no limit, and RoBERTa's kind start after their padding's id."""
    most: int = getattr(module.config.get_text_config(), "max_position_embeddings", None) or 0
    tables = (each for key, each in module.named_modules() if key.endswith("embeddings.position_embeddings"))
    padding = getattr(next(tables, None), "padding_idx", None)
    return math.inf if most <= 0 else most - (0 if padding is None else padding + 1)


@contextmanager
def quiet() -> Iterator[None]:
    """Without the table of new head weights and the progress bars that every load and save prints."""
    logging = transformers.utils.logging
    verbosity, bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(verbosity)
        if bars:
            logging.enable_progress_bar()
