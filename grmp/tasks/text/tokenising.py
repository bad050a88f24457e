"""Texts to token ids, each text once."""

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any

import numpy as np

from grmp.data.rows import PAIR_MARK
from grmp.models.classifier import Tokens

_TEXTS_AT_ONCE = 4096


class Tokeniser:
    def __init__(self, tokenizer: Any, max_tokens: int, padding: int) -> None:
        self.tokenizer, self._max_tokens, self._padding = tokenizer, max_tokens, padding
        self._known: dict[str, Tokens] = {}
        self._truncated: set[str] = set()

    def unacquainted(self) -> "Tokeniser":
        """The same, but knowing none of this one's texts."""
        return Tokeniser(self.tokenizer, self._max_tokens, self._padding)

    def __call__(self, texts: Sequence[str]) -> list[Tokens]:
        """Each text's ids, cut at the model's `max_tokens`."""
        unknown = iter(dict.fromkeys(text for text in texts if text not in self._known))
        while batch := list(islice(unknown, _TEXTS_AT_ONCE)):
            # One token more than fits tells which texts are too long.
            encoded = self._encode(batch, self._max_tokens + 1)
            if long := [text for text, ids in encoded.items() if len(ids) > self._max_tokens]:
                encoded |= self._encode(long, self._max_tokens)
                self._truncated.update(long)
            self._known.update((text, np.array(ids or [self._padding], np.int64)) for text, ids in encoded.items())
        return [self._known[text] for text in texts]

    def count_truncated(self, texts: Sequence[str]) -> int:
        self(texts)
        return sum(text in self._truncated for text in texts)

    def _encode(self, texts: list[str], limit: int) -> dict[str, list[int]]:
        singles, pairs = ([text for text in texts if (PAIR_MARK in text) == paired] for paired in (False, True))
        halves = [tuple(half.strip() for half in text.split(PAIR_MARK, 1)) for text in pairs]
        rows = [*self._ids(singles, limit, typed=False), *self._ids(halves, limit, typed=True)]
        return dict(zip(singles + pairs, rows, strict=True))

    def _ids(self, texts: Sequence[object], limit: int, typed: bool) -> Iterator[list[int]]:
        if not texts:
            return
        # With split_special_tokens, "[SEP]" in a user's text stays text.
        encoded = self.tokenizer(
            texts,
            truncation=True,
            max_length=limit,
            split_special_tokens=True,
            return_attention_mask=False,
            return_special_tokens_mask=True,
            return_token_type_ids=None if typed else False,
        )
        unknown, types = self.tokenizer.unk_token_id, encoded.get("token_type_ids")
        special = set() if unknown is None else set(self.tokenizer.all_special_ids)
        for row, (ids, added) in enumerate(zip(encoded["input_ids"], encoded["special_tokens_mask"], strict=True)):
            # A SentencePiece vocabulary finds its "</s>" in a text all the same.
            if sum(map(special.__contains__, ids)) > sum(added):
                ids = [unknown if each in special and not own else each for each, own in zip(ids, added, strict=True)]
            yield [~each if kind else each for each, kind in zip(ids, types[row], strict=True)] if types else ids
