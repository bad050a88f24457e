"""A Hugging Face image classifier, through its stock forward."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.random import Generator
from torch import Tensor, nn
from torch.nn import functional

from grmp.models.network import Input, Network, Tap


class PretrainedVision(Network):
    """Takes images [rows, height, width, channels] from 0 to 1, and resizes and normalises them for the model."""

    def __init__(self, module: Any, size: Sequence[int] | None, mean: Sequence[float], std: Sequence[float]) -> None:
        super().__init__(module)
        self._size = size
        self._mean, self._std = (self.upload(np.array(each, np.float32).reshape(-1, 1, 1)) for each in (mean, std))
        # Running statistics are no part of an update, so training has to use the ones that prediction will.
        for layer in module.modules():
            if isinstance(layer, nn.BatchNorm2d):
                layer.register_forward_pre_hook(_keep_statistics)

    def __call__(
        self,
        values: Mapping[str, Tensor],
        rows: Sequence[Input],
        noise: Generator | None = None,
        tap: Tap | None = None,
    ) -> Tensor:
        if tap is not None:
            raise ValueError("its inputs are not tokens")
        pixels = self.upload(np.stack(rows)).permute(0, 3, 1, 2)
        if self._size:
            pixels = functional.interpolate(pixels, tuple(self._size), mode="bilinear", antialias=True)
        logits: Tensor = self.call_module(values, noise, pixel_values=(pixels - self._mean) / self._std).logits
        return logits


def _keep_statistics(layer: nn.Module, inputs: object) -> None:
    layer.eval()
