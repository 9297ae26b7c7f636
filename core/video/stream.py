"""From a clip's frames to the density of each, in flat memory."""

import zlib
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .. import defaults
from ..errors import DeviceError, ModelError, root_cause
from ..inference.cpu import Graph
from ..inference.runtimes import Device, choose_gpu
from ..models.file import Model
from ..workers import in_order, workers
from .clips import Frame, fitted
from .colours import count_by_colour
from .haze import without_haze
from .optical_flow import TORCH_LOCK, Rgb, optical_flow

Half = Callable[..., list[NDArray]]


class FrameCount(NamedTuple):
    """One frame's count.

    Attributes:
        frame: The frame.
        density: `(rows, columns)` animals in each cell.
        checksum: Of the pixels that were counted.
        by_colour: Its animals of each colour.
    """

    frame: Frame
    density: NDArray[np.float32]
    checksum: int
    by_colour: NDArray[np.float32]


class _Encoded(NamedTuple):
    frame: Frame
    rgb: Rgb
    features: NDArray


class VideoCounter:
    """A video model that is ready to run."""

    def __init__(self, model: Model, device: Device = defaults.DEVICE, raft_weights: Path | None = None) -> None:
        # The compact network waits for the decoder, not for the CPU.
        gpu = choose_gpu(device, model.card.network == "paper")
        self.model, self.device = model, gpu or "cpu"
        halves: tuple[Half, Half] = on_torch(model, gpu) if gpu else (Graph(model, "encoder"), Graph(model, "pair"))
        self._encoder, self._pair = halves
        self._flow = optical_flow(model.card.flow, raft_weights)

    def count(self, frames: Iterable[Frame]) -> Generator[FrameCount, None, None]:
        """Yield each frame's density. Each is encoded once and paired with the one before; the first, with itself."""
        with (
            closing(in_order(self._encode, frames, workers())) as encoded,
            closing(in_order(self._count, self._pairs(encoded), workers())) as counted,
        ):
            yield from counted

    def _encode(self, frame: Frame) -> _Encoded:
        rgb = frame.rgb(fitted(frame.size, self.model.card.frame_pixels))
        return _Encoded(frame, rgb, self._encoder(np.ascontiguousarray(rgb.transpose(2, 0, 1)))[0])

    def _pairs(self, encoded: Iterable[_Encoded]) -> Iterator[tuple[_Encoded, _Encoded]]:
        before = None
        for now in encoded:
            yield now if before is None or self.model.card.flow == "still" else before, now
            before = now

    def _count(self, pair: tuple[_Encoded, _Encoded]) -> FrameCount:
        before, now = pair
        flow = self._flow(before.rgb, now.rgb)
        density = self._pair(before.features, now.features, flow)[0]
        if density.ndim != 3 or not 0 <= density.sum() < np.inf:
            raise ModelError(
                f"The model {self.model.card.name} gives no number for frame {now.frame.number}. Choose another."
            )
        animals = without_haze(density[0])
        return FrameCount(now.frame, animals, zlib.crc32(now.rgb), count_by_colour(now.rgb, animals))


def on_torch(model: Model, device: str) -> tuple[Half, Half]:
    """Return the two halves of a model on a torch device, to be called as its graphs are."""
    import torch

    from ..inference.gpu import torch_device, with_weights
    from .network import Encoder, PairCounter, VimocNet

    target, network = torch_device(device), with_weights(lambda: VimocNet(model.card.network), model)

    def like_a_graph(half: Any) -> Half:
        def run(*inputs: NDArray) -> list[NDArray]:
            try:
                with TORCH_LOCK, torch.no_grad():
                    return [
                        half.to(target)(*(torch.tensor(array, device=target)[None] for array in inputs))[0]
                        .cpu()
                        .numpy()
                    ]
            except RuntimeError as error:
                raise DeviceError(f"The {device} device failed ({root_cause(error)}). Use --device cpu.") from error

        return run

    return like_a_graph(Encoder(network)), like_a_graph(PairCounter(network, model.card.flow == "still"))
