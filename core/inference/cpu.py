"""The ONNX Runtime path, for a CPU."""

import os

import numpy as np
import onnxruntime
from numpy.typing import NDArray

from ..errors import ModelError
from ..geo.grid import CELL, STRIDE
from ..models.file import Model
from ..workers import cores, workers
from .prediction import Prediction

_LOOKUPS_AT_ONCE = 2**17


class Graph:
    """One of a model's ONNX graphs, loaded."""

    def __init__(self, model: Model, name: str, helpers: bool = True) -> None:
        """With `helpers`, it has threads of its own for the cores that its callers leave free."""
        self.failure = ModelError(f"The model {model.card.name} cannot be run. Copy it again, or choose another.")
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = cores() - workers() + 1 if helpers else 1
        options.log_severity_level = 4
        # Blocks differ in shape, and a plan for each would be kept for good.
        options.enable_mem_pattern = False
        # A graph may name files that hold its weights; a stranger's model gets none to read.
        options.add_session_config_entry("session.model_external_initializers_file_folder_path", os.devnull)
        onnxruntime.disable_telemetry_events()
        try:
            self._session = onnxruntime.InferenceSession(model.graphs[name], options, ["CPUExecutionProvider"])
        except Exception as error:  # ONNX Runtime's errors share no other base class.
            raise self.failure from error

    def __call__(self, *inputs: NDArray, release: bool = False) -> list[NDArray]:
        """Run the graph on a batch of one, and perhaps free its spare memory. The arrays have no batch axis."""
        names, options = [declared.name for declared in self._session.get_inputs()], onnxruntime.RunOptions()
        if release:
            options.add_run_config_entry("memory.enable_memory_arena_shrinkage", "cpu:0")
        batch = {name: array[None] for name, array in zip(names, inputs, strict=True)}
        try:
            return [output[0] for output in self._session.run(None, batch, options)]
        except Exception as error:
            if "Failed to allocate" in str(error):
                raise MemoryError from error
            raise self.failure from error


class OnnxRuntime:
    """The CPU path, which never imports torch."""

    device = "cpu"

    def __init__(self, model: Model, points: bool, helpers: bool = True) -> None:
        card = model.card
        self.workers, self.cautions = workers(), list[str]()
        self.peak_threshold = card.peak_threshold
        # A table for two levels at a time is several times as fast as arithmetic inside the graph.
        levels = np.arange(2**16, dtype=np.uint16).view(np.uint8)
        self._pairs = np.array(card.input_levels, np.uint8)[levels].view(np.uint16)
        self._channels = 2 + len(card.class_fields)
        self._graph = Graph(model, "points" if points or self.peak_threshold else "density", helpers)

    def predict(self, pixels: NDArray[np.uint8]) -> Prediction:
        """Return the maps of one block."""
        # The graph's own arrays would pin the memory that they lie in.
        prediction = Prediction(*(output.copy() for output in self._graph(self._levels(pixels))[:2]))
        expected = (self._channels, pixels.shape[1] // CELL, pixels.shape[2] // CELL)
        if prediction.cells.shape != expected or not 0 <= prediction.cells.min() <= prediction.cells.max() < np.inf:
            raise self._graph.failure
        return prediction

    def release(self) -> None:
        """Give back the memory that is kept between blocks. ONNX Runtime does that only at the end of a run."""
        self._graph(np.zeros((4, STRIDE, STRIDE), np.uint8), release=True)

    def _levels(self, pixels: NDArray[np.uint8]) -> NDArray[np.uint8]:
        levels = np.empty(pixels.shape, np.uint8)
        # The mask is 0 or 255, which every network takes as they are.
        levels[3] = pixels[3]
        rows = max(_LOOKUPS_AT_ONCE // pixels.shape[2], 1)
        for band, scaled in zip(pixels[:3].view(np.uint16), levels[:3].view(np.uint16), strict=True):
            for top in range(0, len(band), rows):
                self._pairs.take(band[top : top + rows], out=scaled[top : top + rows], mode="wrap")
        return levels
