"""The small convolutional network as a scikit-learn classifier: the only part of the lab that needs torch."""

from dataclasses import dataclass
from typing import Annotated, Any, Self

import numpy as np
import torch
from sklearn.base import BaseEstimator, ClassifierMixin
from torch import Tensor

from grmp.core.examples import Indices
from grmp.core.settings import Checked, SomeShare, Within
from grmp.data.poisoning import Features
from grmp.errors import InputError
from grmp.models.image_classifier import ImageClassifier


@dataclass
class ConvolutionalClassifier(Checked, ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """Trained with Adam on the CPU. Images are [n, height, width, channels]."""

    width: Annotated[int, Within(1, 1024)]
    epochs: Annotated[int, Within(1, 10_000)]
    batch_size: Annotated[int, Within(1, 10**9)]
    learning_rate: SomeShare
    random_state: int | None = None

    settings_key = "model."

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.three_d_array = True
        return tags

    def fit(self, images: Features, labels: Indices) -> Self:
        if images.ndim != 4:
            raise InputError("model=cnn needs images. Choose data=digits or data=images.")
        inputs, targets = _as_tensor(images), torch.tensor(labels)
        # Layers draw their first weights from the global generator, which the caller gets back as it was.
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(self.random_state or 0)
            self.network_ = ImageClassifier(inputs.shape[1], int(labels.max()) + 1, self.width)
            orders = [torch.randperm(len(inputs)) for _ in range(self.epochs)]
        batches = [batch for order in orders for batch in order.split(self.batch_size)]
        optimizer = torch.optim.Adam(self.network_.parameters(), self.learning_rate, fused=True)
        # A falling rate lets training settle, so that models differ by their data, not by the last step.
        schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, len(batches))
        for batch in batches:
            optimizer.zero_grad()
            torch.nn.functional.cross_entropy(self.network_(inputs[batch]), targets[batch]).backward()
            optimizer.step()
            schedule.step()
        return self

    @torch.inference_mode()
    def predict(self, images: Features) -> Indices:
        batches = _as_tensor(images).split(self.batch_size)
        return np.concatenate([self.network_(batch).argmax(dim=1).numpy() for batch in batches])


def _as_tensor(images: Features) -> Tensor:
    """[n, channels, height, width], centred on zero."""
    return torch.tensor(images, dtype=torch.float32).permute(0, 3, 1, 2) * 2 - 1
