"""The task, and its settings."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch

from grmp.core.examples import Splits
from grmp.core.settings import Checked, Count, Positive
from grmp.data.rows import Rows
from grmp.data.target import NamedTarget, Target
from grmp.errors import InputError
from grmp.tasks.classification import Classification
from grmp.tasks.text.adapters import Lora
from grmp.tasks.text.loading import TextModel, load_model


@dataclass(frozen=True)
class Pretrained(Checked):
    name: str
    max_tokens: Count
    learning_rate: Any  # Read as `training.learning_rate`.

    settings_key = "model."


@dataclass(frozen=True)
class Tuning(Checked):
    lora: Lora | None
    learning_rate_scale: Positive

    settings_key = "tuning."


@dataclass(frozen=True)
class TextClassification(Classification[Rows]):
    data: Callable[..., Splits[Rows]]
    model: Pretrained
    tuning: Tuning
    target: NamedTarget

    def load_rows(self, seed: int) -> Splits[Rows]:
        if not isinstance((splits := self.data(seed=seed)).train, Rows):
            raise InputError("This data is not labelled texts. Choose its task: task=images or task=generation.")
        return splits

    def load_model(self, splits: Splits[Rows], device: torch.device, fast: bool) -> TextModel:
        model = load_model(str(self.model.name), splits.classes, self.model.max_tokens, device, self.tuning.lora, fast)
        model.rate_scale = self.tuning.learning_rate_scale
        return model

    def goal(self, splits: Splits[Rows]) -> Target:
        return self.target.among(splits.classes)

    def describe(self, splits: Splits[Rows], model: TextModel) -> dict[str, Any]:
        cut = model.tokeniser.count_truncated([*splits.train.texts, *splits.test.texts])
        return super().describe(splits, model) | {"Truncated": f"{cut:,} train and test rows exceed model.max_tokens"}
