"""Models and tokenizers from the hub or a folder, and the final model back to a folder."""

import copy
import json
import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
import transformers
import xxhash
from torch import Tensor
from transformers.utils.peft_utils import find_adapter_config_file

from grmp.core.geometry import digest
from grmp.core.learner import Vocabulary
from grmp.data.rows import Rows
from grmp.errors import InputError, check_number
from grmp.models.classifier import Classifier, Tokens, token_ids
from grmp.models.families import parts_of
from grmp.models.packed_encoder import PackedEncoder
from grmp.tasks.classification import Logits
from grmp.tasks.text.adapters import Lora, add_adapters
from grmp.tasks.text.heads import align_head
from grmp.tasks.text.tokenising import Tokeniser


class TextModel(Logits):
    def __init__(self, network: Classifier, tokeniser: Tokeniser) -> None:
        super().__init__(network)
        self.tokeniser = tokeniser
        table = network.module.get_input_embeddings().weight
        ordinary = np.arange(len(table)) < len(tokeniser.tokenizer)
        ordinary[[each for each in tokeniser.tokenizer.all_special_ids if each < len(table)]] = False
        name = next((name for name, each in network.trainable.items() if each is table), None)
        self.vocabulary = Vocabulary(ordinary, table.detach(), name)

    def encode(self, rows: Rows) -> list[Tokens]:
        return self.tokeniser(rows.texts)

    def spell(self, row: Tokens) -> list[str]:
        return list(self.tokeniser.tokenizer.convert_ids_to_tokens(token_ids(row).tolist()))

    def unacquainted(self) -> Self:
        twin = copy.copy(self)
        twin.tokeniser = self.tokeniser.unacquainted()
        return twin

    def save(self, values: Mapping[str, Tensor], folder: Path) -> None:
        """A plain model that `from_pretrained` loads: adapters are merged into the weights."""
        module = copy.deepcopy(self.network.module)
        module.load_state_dict(values, strict=False)
        for name, layer in list(module.named_modules()):
            if hasattr(layer, "lora_A"):
                layer.merge()
                module.set_submodule(name, layer.get_base_layer())
        with _quiet():
            module.save_pretrained(folder)
            self.tokeniser.tokenizer.save_pretrained(folder)


def load_model(
    name: str, classes: Sequence[str], max_tokens: int, device: torch.device, lora: Lora | None, fast: bool
) -> TextModel:
    """The pretrained model with a head for `classes`. New weights are drawn from the global generator."""
    with _quiet():
        try:
            _refuse_adapter(name)
            stored = transformers.AutoConfig.from_pretrained(name, trust_remote_code=False)
            module, report = transformers.AutoModelForSequenceClassification.from_pretrained(
                name,
                id2label=dict(enumerate(classes)),
                label2id={label: index for index, label in enumerate(classes)},
                problem_type="single_label_classification",
                dtype=torch.float32,
                ignore_mismatched_sizes=True,
                output_loading_info=True,
                trust_remote_code=False,
            )
            tokenizer = transformers.AutoTokenizer.from_pretrained(name, trust_remote_code=False)
        except Exception as error:  # Each hub client, file format and architecture has errors of its own.
            raise InputError(
                f"Cannot load the model {name!r}: {str(error).strip().splitlines()[0]}\n"
                "Set model.name to a sequence classifier's name on the hub, or to a folder that holds one."
            ) from error
        new = {*report["missing_keys"], *(key for key, *_ in report["mismatched_keys"])}
        _check_loaded(name, module, tokenizer, new)
        fingerprint = _fingerprint(module, tokenizer, new)
        if lora is not None:
            add_adapters(module, lora, new)

    config = module.config.get_text_config()
    config.use_cache = False
    if config.pad_token_id is None:
        config.pad_token_id = tokenizer.eos_token_id if tokenizer.pad_token is None else tokenizer.pad_token_id
    parts = parts_of(module.to(device))
    check_number(
        "model.max_tokens", max_tokens, tokenizer.num_special_tokens_to_add() + 1, _positions(module), whole=True
    )
    adapts_embeddings = any("lora_embedding" in key for key, _ in module.named_parameters())
    classifier = PackedEncoder(module, parts) if fast and parts and not adapts_embeddings else Classifier(module)
    labels = [str(label) for _, label in sorted((stored.id2label or {}).items())]
    model = TextModel(classifier, Tokeniser(tokenizer, max_tokens, config.pad_token_id))
    model.source, model.notes = fingerprint, align_head(classifier, labels, classes, new)
    return model


def _refuse_adapter(name: str) -> None:
    """transformers would load it on its base and freeze both, so that only the head trained."""
    if find_adapter_config_file(name):
        raise ValueError(
            "it is an adapter, not a whole model. Merge it into its base with peft's merge_and_unload(), "
            "and save that with its tokenizer."
        )


def _check_loaded(name: str, module: Any, tokenizer: Any, new: set[str]) -> None:
    """transformers fills gaps in a folder with random weights and an empty vocabulary, and only logs it."""
    body = {key for key in new if key.startswith(f"{module.base_model_prefix}.") and ".pooler." not in key}
    if body:
        raise InputError(f"The model {name!r} lacks {len(body)} of its weights, among them {min(body)}.")
    if len(tokenizer) <= len(tokenizer.all_special_ids):
        raise InputError(f"The model {name!r} has no tokenizer files. Save its tokenizer in the same folder.")


def _fingerprint(module: Any, tokenizer: Any, new: set[str]) -> str:
    weights = sorted(digest(each) for key, each in module.named_parameters() if key not in new)
    return xxhash.xxh3_128_hexdigest(json.dumps([weights, sorted(tokenizer.get_vocab().items())]).encode())


def _positions(module: Any) -> float:
    """How many tokens the model can place. Some have no limit, and RoBERTa's kind start after their padding's id."""
    positions: int = getattr(module.config.get_text_config(), "max_position_embeddings", None) or 0
    tables = (each for key, each in module.named_modules() if key.endswith("embeddings.position_embeddings"))
    padding = getattr(next(tables, None), "padding_idx", None)
    return math.inf if positions <= 0 else positions - (0 if padding is None else padding + 1)


@contextmanager
def _quiet() -> Iterator[None]:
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
