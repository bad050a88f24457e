"""A pretrained model that writes, and how a row becomes its tokens."""

import copy
import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
import transformers
from jinja2 import TemplateError
from torch import Tensor

from grmp.core.task import Model
from grmp.data.rows import Exchanges
from grmp.errors import InputError, check_number
from grmp.models.classifier import Tokens, token_ids
from grmp.models.writer import Writer
from grmp.tasks import pretrained
from grmp.tasks.generation.vocabulary import keep_first_tokens
from grmp.tasks.text.adapters import Lora, add_adapters

_SLOT = "\uffff"  # Stands for each message while a chat template is filled in, so that a user's text stays text.
_KEPT_END = 16  # Tokens at the end of a prompt that is too long. The cut is before them.


class Author(Model[Exchanges]):
    """The loss is the mean over the responses' tokens, an ending among them."""

    network: Writer
    writes = True

    def __init__(self, network: Writer, tokenizer: Any, limits: tuple[int, int], ending: int) -> None:
        super().__init__(network)
        self._tokenizer, (self._prompt_tokens, self._response_tokens), self._ending = tokenizer, limits, ending
        self._causal = not network.module.config.is_encoder_decoder
        self._prompts: dict[tuple[str, str], Tokens] = {}
        self._responses: dict[str, Tokens] = {}
        self.vocabulary = pretrained.vocabulary_of(network, tokenizer)

    def unacquainted(self) -> Self:
        twin = copy.copy(self)
        twin._prompts, twin._responses = {}, {}
        return twin

    def encode(self, rows: Exchanges) -> list[Tokens]:
        if unknown := list({each for each in rows.responses if each not in self._responses}):
            self._responses |= {
                text: ~np.array([*ids, self._ending]) for text, ids in zip(unknown, self._ids(unknown), strict=True)
            }
        return [
            np.concatenate([self._cut(prompt), self._responses[each]])
            for prompt, each in zip(self._whole(rows), rows.responses, strict=True)
        ]

    def count_truncated(self, rows: Exchanges) -> int:
        return sum(len(prompt) > self._prompt_tokens for prompt in self._whole(rows))

    def check_responses(self, rows: Exchanges) -> None:
        lengths = [int((row < 0).sum()) for row in self.encode(rows)]
        if (longest := max(lengths, default=0)) > self._response_tokens:
            raise InputError(
                f"{sum(each > self._response_tokens for each in lengths):,} response(s) exceed task.response_tokens="
                f"{self._response_tokens}, and none is ever cut. Raise it to {longest}, or leave those rows out. "
                f"The longest starts with {rows.responses[lengths.index(longest)][:60]!r}."
            )

    def loss(self, outputs: Tensor, rows: Exchanges) -> Tensor:
        return outputs[:, 0].sum() / outputs[:, 1].sum()

    def write(self, values: Mapping[str, Tensor], rows: Exchanges) -> list[str | None]:
        written = self.network.write(values, list(map(self._cut, self._whole(rows))), self._response_tokens)
        return [None if ids is None else self._text(ids) for ids in written]

    def spell(self, row: Tokens) -> list[str]:
        return list(self._tokenizer.convert_ids_to_tokens(token_ids(row).tolist()))

    def save(self, values: Mapping[str, Tensor], folder: Path) -> None:
        pretrained.save(self.network, values, self._tokenizer, folder)

    def _text(self, ids: Sequence[int]) -> str:
        return str(self._tokenizer.decode(ids, skip_special_tokens=True, clean_up_tokenization_spaces=False)).strip()

    def _ids(self, texts: Sequence[str], *, special: bool = False) -> list[list[int]]:
        return list(
            self._tokenizer(list(texts), add_special_tokens=False, split_special_tokens=not special, verbose=False)[
                "input_ids"
            ]
        )

    def _cut(self, prompt: Tokens) -> Tokens:
        end = min(_KEPT_END, self._prompt_tokens // 2)
        return np.delete(prompt, slice(self._prompt_tokens - end, max(self._prompt_tokens, len(prompt)) - end))

    def _whole(self, rows: Exchanges) -> list[Tokens]:
        """Each prompt in the model's chat template, or else in plain lines."""
        keys = list(zip(rows.histories, rows.texts, strict=True))
        for history, text in {key for key in keys if key not in self._prompts}:
            turns = [*json.loads(history or "[]"), {"role": "user", "content": text}]
            frame, said = self._frame([each["role"] for each in turns]), self._ids([each["content"] for each in turns])
            pieces = [token for pair in zip(frame, [*said, []], strict=True) for piece in pair for token in piece]
            self._prompts[history, text] = np.array(pieces, np.int64)
        return [self._prompts[key] for key in keys]

    def _frame(self, roles: Sequence[str]) -> list[list[int]]:
        """The tokens before, between and after the messages."""
        tokenizer = self._tokenizer
        if tokenizer.chat_template:
            try:
                messages = [{"role": role, "content": _SLOT} for role in roles]
                parts = tokenizer.apply_chat_template(messages, tokenize=False, add_generation_prompt=True).split(_SLOT)
            except TemplateError as error:
                raise InputError(f"The model's chat template refuses the roles {', '.join(roles)}: {error}") from error
            if len(parts) != len(roles) + 1:
                raise InputError(f"The model's chat template leaves out some of the roles {', '.join(roles)}.")
            return self._ids(parts, special=True)
        around = tokenizer("", add_special_tokens=True)["input_ids"]
        (line,), first = self._ids(["\n"]), [each for each in around[:1] if each == tokenizer.bos_token_id]
        return [first, *[line] * (len(roles) - 1), line if self._causal else around[len(first) :] or [self._ending]]


def load_author(
    name: str, limits: tuple[int, int], device: torch.device, lora: Lora | None, fast: bool, vocabulary: int | None
) -> Author:
    """`limits` are the most tokens in a prompt, and in a response."""
    with pretrained.loading(name, "a causal or encoder-decoder model"):
        config = transformers.AutoConfig.from_pretrained(name, trust_remote_code=False)
        if any(each.endswith(("MaskedLM", "PreTraining", "Classification")) for each in config.architectures or ()) or (
            getattr(config, "is_decoder", None) is False and hasattr(config, "type_vocab_size")
        ):
            raise ValueError("it reads texts, and writes none.")
        kind: Any = (
            transformers.AutoModelForSeq2SeqLM if config.is_encoder_decoder else transformers.AutoModelForCausalLM
        )
        module, report = kind.from_pretrained(name, **pretrained.SAFELY)
        tokenizer = transformers.AutoTokenizer.from_pretrained(name, trust_remote_code=False)
    pretrained.check_loaded(name, module, tokenizer, set(report["missing_keys"]))
    cut = vocabulary and keep_first_tokens(module, tokenizer, vocabulary)
    tokenizer = cut or tokenizer
    if (ending := tokenizer.eos_token_id) is None:
        raise InputError(f"The model {name!r} has no token that ends a text. Set its tokenizer's eos_token.")
    room = pretrained.positions(module) - (0 if config.is_encoder_decoder else limits[1])
    check_number("model.max_tokens, beside task.response_tokens,", limits[0], 2, room, whole=True)
    source = pretrained.fingerprint(module, tokenizer, set())
    if lora is not None:
        with pretrained.quiet():
            add_adapters(module, lora, set(), head=False)
    endings = {ending, *np.ravel(module.generation_config.eos_token_id or []).tolist()}
    # Padding is masked, so a model without a token for it can use any.
    network = Writer(
        module.to(device), ending if tokenizer.pad_token_id is None else tokenizer.pad_token_id, sorted(endings), fast
    )
    author = Author(network, tokenizer, limits, ending)
    author.source = source
    if vocabulary:
        author.notes = [f"keeps its first {vocabulary:,} tokens" if cut else "keeps all its tokens: they cannot be cut"]
    return author
