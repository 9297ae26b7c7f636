"""The torch path, for CUDA and MPS."""

import threading
from collections.abc import Callable
from typing import TypeVar

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from ..errors import DeviceError, ModelError, root_cause
from ..geo.grid import STRIDE, TILE
from ..models.file import Model
from ..models.networks import Counter, DensityNetwork
from ..workers import cores
from .cpu import OnnxRuntime
from .prediction import Prediction

Network = TypeVar("Network", bound=nn.Module)
_MOST_DECODERS = 16
_BATCH_PIXELS = 32_000_000


def is_available(device: str) -> bool:
    """Say whether torch can see this kind of device."""
    return device == "cpu" or (torch.cuda.is_available() if device == "cuda" else torch.backends.mps.is_available())


def torch_device(device: str) -> torch.device:
    """Return the device, or raise a message if it is not there."""
    if not is_available(device):
        raise DeviceError(
            f"torch {torch.__version__} finds no {device} device. Use --device cpu, or install GPU support."
        )
    return torch.device(device)


def prove(device: str) -> str:
    """Run one convolution on a device and return its name. A GPU may report itself and then fail."""
    target = torch_device(device)
    try:
        ones = torch.ones(1, 1, 3, 3, device=target)
        if torch.nn.functional.conv2d(ones, ones).item() != 9:
            raise RuntimeError("wrong result")
    except RuntimeError as error:
        raise DeviceError(
            f"The {device} device failed a test ({root_cause(error)}). torch {torch.__version__} may not be built "
            "for this card, or may need a newer driver."
        ) from error
    return torch.cuda.get_device_name(target) if device == "cuda" else device


def with_weights(build: Callable[[], Network], model: Model) -> Network:
    """Build a network and give it a model's weights."""
    try:
        network = build()
        network.load_state_dict({name: torch.tensor(array) for name, array in model.weights.items()})
    except (KeyError, RuntimeError) as error:
        raise ModelError(f"The weights of {model.card.name} do not fit its network. Choose another model.") from error
    return network.eval()


def network_of(model: Model) -> DensityNetwork:
    """Return a mosaic model's torch module."""
    return with_weights(lambda: DensityNetwork(model.card.network, len(model.card.classes)), model)


class _Waiting:
    """A block in the queue for the device, and then its answer."""

    def __init__(self, pixels: Tensor) -> None:
        self.pixels = pixels
        self.maps: list[NDArray] = []


class TorchRuntime:
    """Many threads decode, and whichever gets the device next runs every waiting block of its shape as one batch.

    Out of memory, it halves what it runs at once. If that does not help, or the device fails, the CPU goes on.
    """

    def __init__(self, model: Model, points: bool, device: str) -> None:
        self.device, self.workers, self.cautions = device, min(max(cores(), 2), _MOST_DECODERS), list[str]()
        self._target = torch_device(device)
        self._model, self._points = model, points
        self.peak_threshold = model.card.peak_threshold
        self._counter = Counter(network_of(model), points or bool(self.peak_threshold))
        self._most_pixels = _BATCH_PIXELS
        self._queue: list[_Waiting] = []
        self._queue_lock, self._device_lock = threading.Lock(), threading.Lock()
        self._fallback: OnnxRuntime | None = None

    def predict(self, pixels: NDArray[np.uint8]) -> Prediction:
        """Return the maps of one block."""
        if self._fallback is None:
            try:
                return Prediction(*self._in_turn(pixels))
            except RuntimeError as error:
                with self._device_lock:
                    if self._fallback is None:
                        self.cautions.append(
                            f"The {self.device} device failed ({root_cause(error)}); the CPU is counting instead."
                        )
                        self._fallback, self.device = OnnxRuntime(self._model, self._points), "cpu"
                        self._cpu_places = threading.Semaphore(self._fallback.workers)
        with self._cpu_places:
            return self._fallback.predict(pixels)

    def release(self) -> None:
        """Give back the memory that is kept between blocks."""
        if self._fallback:
            self._fallback.release()
        torch.cuda.empty_cache()

    def _in_turn(self, pixels: NDArray[np.uint8]) -> list[NDArray]:
        # Each thread fills its own page-locked copy, from which the transfer needs no CPU.
        own = _Waiting(torch.empty(pixels.shape, dtype=torch.uint8, pin_memory=self._target.type == "cuda"))
        own.pixels.numpy()[:] = pixels
        with self._queue_lock:
            self._queue.append(own)
        with self._device_lock:
            if not own.maps:
                with self._queue_lock:
                    alike = [other for other in self._queue if other is not own and other.pixels.shape == pixels.shape]
                    batch = [own, *alike][: max(self._most_pixels // pixels[0].size, 1)]
                    self._queue = [other for other in self._queue if other not in batch]
                with torch.inference_mode():
                    maps = self._fitted([waiting.pixels for waiting in batch])
                for index, waiting in enumerate(batch):
                    waiting.maps = [output[index] for output in maps]
        return own.maps

    def _fitted(self, blocks: list[Tensor]) -> list[NDArray]:
        """Return the maps of blocks of one shape, in as many passes as the device's memory needs."""
        halo, shape = self._model.card.halo, blocks[0].shape
        pixels, axis = len(blocks) * shape[1] * shape[2], 1 if shape[1] > shape[2] else 2
        divisible = len(blocks) > 1 or shape[axis] >= TILE + 2 * halo
        if pixels <= self._most_pixels or not divisible:
            try:
                return self._on_device(blocks)
            except RuntimeError as error:
                # MPS has no class of its own for this.
                if "out of memory" not in str(error) or not divisible:
                    raise
            self._most_pixels = pixels // 2
            self.cautions[:] = [f"The {self.device} device ran out of memory, so it counts smaller blocks."]
        if len(blocks) > 1:
            halves = self._fitted(blocks[: len(blocks) // 2]), self._fitted(blocks[len(blocks) // 2 :])
            return [np.concatenate(pair) for pair in zip(*halves, strict=True)]
        cut = shape[axis] // (2 * STRIDE) * STRIDE
        first = self._fitted([blocks[0].narrow(axis, 0, cut + halo)])
        second = self._fitted([blocks[0].narrow(axis, cut - halo, shape[axis] - cut + halo)])
        joined = []
        for one, other in zip(first, second, strict=True):
            step = (cut + halo) // one.shape[axis + 1]
            kept = np.split(one, [cut // step], axis + 1)[0], np.split(other, [halo // step], axis + 1)[1]
            joined.append(np.concatenate(kept, axis + 1))
        return joined

    def _on_device(self, blocks: list[Tensor]) -> list[NDArray]:
        self._counter.to(self._target)
        pixels = torch.stack([block.to(self._target, non_blocking=True) for block in blocks])
        levels = self._counter.network.backbone.levels(pixels.contiguous(memory_format=torch.channels_last).float())
        with torch.autocast(self._target.type, torch.float16):
            return [output.cpu().numpy() for output in self._counter(levels)]
