"""The torch path, for CUDA and MPS."""

import threading

import numpy as np
import torch
from numpy.typing import NDArray

from .errors import DeviceError, ModelError, root_cause
from .events import Caution, Report
from .model import Model
from .networks import Counter, DensityNetwork
from .runtimes import OnnxRuntime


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
        raise DeviceError(f"The {device} device failed a test ({root_cause(error)}). Update its driver.") from error
    return torch.cuda.get_device_name(target) if device == "cuda" else device


def network_of(model: Model) -> DensityNetwork:
    """Return a model's torch module."""
    try:
        network = DensityNetwork(model.card.network)
        network.load_state_dict({name: torch.tensor(array) for name, array in model.weights.items()})
    except (KeyError, RuntimeError) as error:
        raise ModelError(f"The weights of {model.card.name} do not fit its network. Choose another model.") from error
    return network.eval()


class TorchRuntime:
    """Runs blocks one at a time while other threads read, and goes on with the CPU if the device fails."""

    def __init__(self, model: Model, points: bool, device: str, report: Report) -> None:
        self.device = device
        self._target = torch_device(device)
        self._model, self._points, self._report = model, points, report
        self._counter = Counter(network_of(model), points)
        self._lock = threading.Lock()
        self._fallback: OnnxRuntime | None = None

    def predict(self, pixels: NDArray[np.uint8]) -> list[NDArray[np.float32]]:
        """Return the maps of one block."""
        with self._lock:
            if self._fallback is None:
                try:
                    return self._on_device(pixels)
                except RuntimeError as error:
                    self._report(
                        Caution(f"The {self.device} device failed ({root_cause(error)}); the CPU is counting instead.")
                    )
                    self._fallback, self.device = OnnxRuntime(self._model, self._points), "cpu"
        return self._fallback.predict(pixels)

    def _on_device(self, pixels: NDArray[np.uint8]) -> list[NDArray[np.float32]]:
        self._counter.to(self._target)
        # TF32 rounds enough to move cells across the segmentation's threshold.
        with torch.inference_mode(), torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
            levels = torch.from_numpy(pixels).contiguous()[None].to(self._target).float()
            maps = self._counter(self._counter.network.backbone.scale(levels))
            return [output[0, 0].cpu().numpy() for output in maps]
