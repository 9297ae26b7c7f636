"""Running a model on a block: ONNX Runtime on the CPU, torch on a GPU."""

import importlib.util
import os
import platform
import shutil
import sys
import threading
from functools import lru_cache
from typing import Literal, Protocol

import numpy as np
import onnxruntime
from numpy.typing import NDArray

from .errors import DeviceError, ModelError
from .events import Report
from .model import Model

Device = Literal["auto", "cpu", "cuda", "mps"]
# Below this a CPU has finished before torch has loaded.
_TILES_WORTH_A_GPU = {"compact": 1000, "paper": 8}
_MOST_WORKERS = 4
_LOOKUPS_AT_ONCE = 2**17


class Runtime(Protocol):
    """A model that is ready to run, from several threads at once."""

    device: str

    def predict(self, pixels: NDArray[np.uint8]) -> list[NDArray[np.float32]]:
        """Return the two-dimensional maps of `(4, rows, columns)` pixels, as `networks.Counter` gives them."""


def cores() -> int:
    """Return how many cores this process may use, which on a cluster is fewer than the machine has."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def workers() -> int:
    """Return how many blocks to work on at once. Each holds its own memory, so further cores share a block."""
    return min(cores(), _MOST_WORKERS)


class OnnxRuntime:
    """The CPU path, which never imports torch."""

    device = "cpu"

    def __init__(self, model: Model, points: bool) -> None:
        # A table for two levels at a time is several times as fast as arithmetic inside the graph.
        levels = np.arange(2**16, dtype=np.uint16).view(np.uint8)
        self._pairs = np.array(model.card.input_scaling, np.float32)[levels].view(np.uint64)
        self._scratch = threading.local()
        options = onnxruntime.SessionOptions()
        # The callers' own threads work too, and share this pool.
        options.intra_op_num_threads = cores() - workers() + 1
        options.log_severity_level = 4
        # Blocks differ in shape, and a plan for each would be kept for good.
        options.enable_mem_pattern = False
        # A graph may name files that hold its weights; a stranger's model gets none to read.
        options.add_session_config_entry("session.model_external_initializers_file_folder_path", os.devnull)
        onnxruntime.disable_telemetry_events()
        try:
            graph = model.graphs["points" if points else "density"]
            self._session = onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])
        except Exception as error:  # ONNX Runtime's errors share no other base class.
            raise ModelError(f"The model {model.card.name} cannot be run. Copy it again, or choose another.") from error

    def predict(self, pixels: NDArray[np.uint8]) -> list[NDArray[np.float32]]:
        """Return the maps of one block."""
        pairs = pixels.ravel().view(np.uint16)
        # Fresh memory for every block costs as much as filling it.
        if len(getattr(self._scratch, "scaled", ())) < len(pairs):
            self._scratch.scaled = np.empty(len(pairs), np.uint64)
        scaled = self._scratch.scaled[: len(pairs)]
        for start in range(0, len(pairs), _LOOKUPS_AT_ONCE):
            part = np.s_[start : start + _LOOKUPS_AT_ONCE]
            self._pairs.take(pairs[part], out=scaled[part], mode="wrap")
        outputs = self._session.run(None, {"pixels": scaled.view(np.float32).reshape(1, *pixels.shape)})
        return [output[0, 0] for output in outputs]


def require_torch(purpose: str) -> None:
    """Raise a message with the remedy if torch is not installed."""
    if importlib.util.find_spec("torch") is None:
        raise DeviceError(f'{purpose} needs torch. In the Colony Count folder, run: pip install ".[torch]"')


def find_gpu() -> str | None:
    """Return `cuda` or `mps` if torch can use one. torch is imported only if the hardware is there."""
    likely = shutil.which("nvidia-smi") or (sys.platform == "darwin" and platform.machine() == "arm64")
    if not likely or importlib.util.find_spec("torch") is None:
        return None
    from .gpu import is_available

    return next(filter(is_available, ("cuda", "mps")), None)


@lru_cache(maxsize=1)
def _cpu_runtime(model: Model, points: bool) -> OnnxRuntime:
    """Return one session for a whole batch: a new one must claim its memory all over again."""
    return OnnxRuntime(model, points)


def choose_runtime(model: Model, device: Device, tiles: int, points: bool, report: Report) -> Runtime:
    """Return the runtime for a job of so many tiles."""
    chosen: str | None = device
    if device == "auto":
        chosen = find_gpu() if tiles >= _TILES_WORTH_A_GPU.get(model.card.network, 0) else None
    if chosen in (None, "cpu"):
        return _cpu_runtime(model, points)
    require_torch(f"--device {chosen}")
    from .gpu import TorchRuntime

    return TorchRuntime(model, points, str(chosen), report)
