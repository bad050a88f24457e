"""Local training on a GPU, where launching a step's small kernels one by one takes longer than running them."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import cycle
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from grmp.models.classifier import Tokens
from grmp.models.packed_encoder import PackedEncoder
from grmp.models.packing import Extent, Packing

Batch = tuple[Sequence[Tokens], NDArray[np.int64]]  # Rows and their labels.
Step = Callable[[Packing, Tensor], None]

_MOST_STREAMS = 8
_REPLAYED_SHARE = 0.98  # The largest batches run kernel by kernel, so that the others need little filler.


class Replayer:
    """Records a job's step as a CUDA graph and replays it, and runs jobs side by side on streams.

    Nothing here waits for the GPU. No result depends on the number of streams.
    """

    def __init__(self, encoder: PackedEncoder, parallel: int) -> None:
        self.encoder, self._device = encoder, encoder.device
        # A job holds four model-sized vectors, and activations. All jobs' vectors get a tenth of the memory.
        room = torch.cuda.get_device_properties(self._device).total_memory // (160 * encoder.module.num_parameters())
        count = max(1, min(parallel, room, _MOST_STREAMS))
        self._streams = [torch.cuda.Stream(self._device) for _ in range(count)]
        self._latest: dict[torch.cuda.Stream, torch.cuda.CUDAGraph] = {}  # Its memory serves the stream's next.

    def map(self, job: Callable[[int], None], items: Sequence[int]) -> None:
        main = torch.cuda.current_stream(self._device)
        for stream in self._streams:
            stream.wait_stream(main)
        try:
            for item, stream in zip(items, cycle(self._streams)):
                with torch.cuda.device(self._device), torch.cuda.stream(stream):
                    job(item)
        finally:
            for stream in self._streams:
                main.wait_stream(stream)

    def run(self, step: Step, batches: Sequence[Batch], noise: torch.Generator, done: Callable[[], object]) -> None:
        """From within `map`, take `step` on each batch. It may draw from `noise`, and must keep to the GPU."""
        extent, inputs, graph = usual_extent(batches), _Inputs(self._device), None
        for index, (rows, labels) in enumerate(batches):
            # The first step sets up torch's libraries, which a graph cannot record.
            if index and extent.holds(Extent.of(rows)):
                inputs.write([labels, *self.encoder.pack(rows, extent)])
                graph = graph or self._record(partial(step, Packing(inputs.tensors[1:]), inputs.tensors[0]), noise)
                graph.replay()
            else:
                step(self.encoder.packing(rows), self.encoder.upload(labels))
            done()

    def _record(self, step: Callable[[], None], noise: torch.Generator) -> torch.cuda.CUDAGraph:
        graph, stream = torch.cuda.CUDAGraph(), torch.cuda.current_stream()
        graph.register_generator_state(noise)
        pool = self._latest[stream].pool() if stream in self._latest else None
        # Not `torch.cuda.graph`, which waits for all streams. Relaxed, so that an old graph may be collected meanwhile.
        graph.capture_begin(pool, capture_error_mode="relaxed")
        try:
            step()
        finally:
            graph.capture_end()
        self._latest[stream] = graph
        return graph


def usual_extent(batches: Sequence[Batch]) -> Extent:
    """One that holds nearly all full batches, in multiples of 8 tokens."""
    extents = np.array([Extent.of(rows) for rows, _ in batches])
    tokens, longest = np.ceil(np.quantile(extents[:, 1:], _REPLAYED_SHARE, axis=0) / 8).astype(int) * 8
    return Extent(int(extents[0, 0]), int(tokens), int(longest))


class _Inputs:
    """Tensors at fixed addresses, which one copy fills."""

    def __init__(self, device: torch.device) -> None:
        self._device = device
        self.tensors: list[Tensor] = []

    def write(self, arrays: Sequence[NDArray[Any]]) -> None:
        content = torch.from_numpy(np.concatenate([array.ravel().view(np.uint8) for array in arrays]))
        if not self.tensors:
            self._bytes = torch.empty_like(content, device=self._device)
            parts = self._bytes.split([array.nbytes for array in arrays])
            self.tensors = [
                part.view(like.dtype).view(like.shape)
                for part, like in zip(parts, map(torch.from_numpy, arrays), strict=True)
            ]
        self._bytes.copy_(content.pin_memory(), non_blocking=True)
