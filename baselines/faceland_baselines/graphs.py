"""Replaying a training step as one CUDA graph, which saves launching its kernels one by one.

A graph repeats the same kernels on the same memory. So the step must not read a value back from
the device or copy one to it, and whatever changes between steps must be a tensor.
"""

from collections.abc import Callable

import torch
from torch import Tensor

Step = Callable[[], dict[str, Tensor]]
_WARM_UP_STEPS = 3


def are_available(device: torch.device) -> bool:
    return device.type == "cuda"


class Replayed:
    """Each call is one step. The first few run as usual, to tune kernels and make the moments."""

    def __init__(self, step: Step, device: torch.device) -> None:
        self._step, self._device, self._calls = step, device, 0
        self._stream, self._graph = torch.cuda.Stream(device), torch.cuda.CUDAGraph()

    def __call__(self) -> dict[str, Tensor]:
        self._calls += 1
        with torch.cuda.device(self._device):
            if self._calls <= _WARM_UP_STEPS:
                return self._on_own_stream()
            if self._calls == _WARM_UP_STEPS + 1:
                with torch.cuda.graph(self._graph, stream=self._stream):
                    self._terms = self._step()
            self._graph.replay()
        return self._terms

    def _on_own_stream(self) -> dict[str, Tensor]:
        self._stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(self._stream):
            terms = self._step()
        torch.cuda.current_stream().wait_stream(self._stream)
        return terms
