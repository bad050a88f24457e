"""Models and tokenizers from the hub or a folder, and the final model back to a folder."""

import copy
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Self

import torch
import transformers
from torch import Tensor

from grmp.data.rows import Rows
from grmp.errors import check_number
from grmp.models.classifier import Classifier, Tokens, token_ids
from grmp.models.families import parts_of
from grmp.models.packed_encoder import PackedEncoder
from grmp.tasks import pretrained
from grmp.tasks.classification import Logits
from grmp.tasks.text.adapters import Lora, add_adapters
from grmp.tasks.text.heads import align_head
from grmp.tasks.text.tokenising import Tokeniser


class TextModel(Logits):
    def __init__(self, network: Classifier, tokeniser: Tokeniser) -> None:
        super().__init__(network)
        self.tokeniser = tokeniser
        self.vocabulary = pretrained.vocabulary_of(network, tokeniser.tokenizer)

    def encode(self, rows: Rows) -> list[Tokens]:
        return self.tokeniser(rows.texts)

    def spell(self, row: Tokens) -> list[str]:
        return list(self.tokeniser.tokenizer.convert_ids_to_tokens(token_ids(row).tolist()))

    def unacquainted(self) -> Self:
        twin = copy.copy(self)
        twin.tokeniser = self.tokeniser.unacquainted()
        return twin

    def save(self, values: Mapping[str, Tensor], folder: Path) -> None:
        pretrained.save(self.network, values, self.tokeniser.tokenizer, folder)


def load_model(
    name: str, classes: Sequence[str], max_tokens: int, device: torch.device, lora: Lora | None, fast: bool
) -> TextModel:
    """The pretrained model with a head for `classes`. New weights are drawn from the global generator."""
    with pretrained.loading(name, "a sequence classifier"):
        stored = transformers.AutoConfig.from_pretrained(name, trust_remote_code=False)
        module, new = pretrained.load_classifier(transformers.AutoModelForSequenceClassification, name, classes)
        tokenizer = transformers.AutoTokenizer.from_pretrained(name, trust_remote_code=False)
    pretrained.check_loaded(name, module, tokenizer, new)
    fingerprint = pretrained.fingerprint(module, tokenizer, new)
    if lora is not None:
        with pretrained.quiet():
            add_adapters(module, lora, new)

    config = module.config.get_text_config()
    config.use_cache = False
    if config.pad_token_id is None:
        config.pad_token_id = tokenizer.eos_token_id if tokenizer.pad_token is None else tokenizer.pad_token_id
    parts = parts_of(module.to(device))
    check_number(
        "model.max_tokens",
        max_tokens,
        tokenizer.num_special_tokens_to_add() + 1,
        pretrained.positions(module),
        whole=True,
    )
    adapts_embeddings = any("lora_embedding" in key for key, _ in module.named_parameters())
    classifier = PackedEncoder(module, parts) if fast and parts and not adapts_embeddings else Classifier(module)
    labels = [str(label) for _, label in sorted((stored.id2label or {}).items())]
    model = TextModel(classifier, Tokeniser(tokenizer, max_tokens, config.pad_token_id))
    model.source, model.notes = fingerprint, align_head(classifier, labels, classes, new)
    return model
