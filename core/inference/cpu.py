"""The ONNX Runtime path, for a CPU."""

import os
import threading

import numpy as np
import onnxruntime
from numpy.typing import NDArray

from ..errors import ModelError
from ..geo.grid import CELL, STRIDE
from ..models.backbones import NO_CENTRE
from ..models.file import Model
from ..workers import cores, workers
from .cover import Rectangle, cover
from .peaks import STEP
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
        self.workers, self.cautions = workers(), list[str]()
        # A table for two levels at a time is several times as fast as arithmetic inside the graph.
        levels = np.arange(2**16, dtype=np.uint16).view(np.uint8)
        self._pairs = np.array(model.card.input_levels, np.uint8)[levels].view(np.uint16)
        self._channels = 2 + len(model.card.class_fields)
        self._scratch = threading.local()
        self.peak_threshold = model.card.peak_threshold
        self._has_centres = points or bool(self.peak_threshold)
        self._graph = Graph(model, "points" if self._has_centres else "density", helpers)
        self._look = None if model.card.first_look is None else Graph(model, "look", helpers)
        self._least, self._halo = model.card.first_look or 0, model.card.halo // STRIDE

    def predict(self, pixels: NDArray[np.uint8], unwanted: int = 0) -> Prediction:
        """Return the maps of one block."""
        levels = self._levels(pixels)
        if self._look is None:
            # The graph's own arrays would pin the memory that they lie in.
            prediction = Prediction(*(output.copy() for output in self._graph(levels)[:2]))
        else:
            try:
                features, chances = self._look(levels)
                prediction = self._where_kept(features, chances[0], unwanted // STRIDE)
            except (ValueError, IndexError) as error:
                raise self._graph.failure from error
        expected = (self._channels, pixels.shape[1] // CELL, pixels.shape[2] // CELL)
        if prediction.cells.shape != expected or not 0 <= prediction.cells.min() <= prediction.cells.max() < np.inf:
            raise self._graph.failure
        return prediction

    def release(self) -> None:
        """Give back the memory that is kept between blocks. ONNX Runtime does that only at the end of a run."""
        self._scratch = threading.local()
        smallest: NDArray = np.zeros((4, STRIDE, STRIDE), np.uint8)
        self._graph(self._look(smallest, release=True)[0] if self._look else smallest, release=True)

    def _where_kept(self, features: NDArray, chances: NDArray, unwanted: int) -> Prediction:
        """Run the rest of the network on the patches that the first look keeps, each with its halo."""
        rows, columns = chances.shape
        wanted = np.s_[unwanted : rows - unwanted, unwanted : columns - unwanted]
        is_skipped = np.ones((rows, columns), bool)
        is_skipped[wanted] = chances[wanted] < self._least
        kinds = [(self._channels, STRIDE // CELL, 0.0), (1, STRIDE // STEP, NO_CENTRE)][: 1 + self._has_centres]
        maps = [np.empty((channels, rows * side, columns * side), np.float32) for channels, side, _ in kinds]
        for down, across in cover(~is_skipped, self._halo):
            top, left = max(down.start - self._halo, 0), max(across.start - self._halo, 0)
            seen = np.s_[top : down.stop + self._halo, left : across.stop + self._halo]
            own = np.s_[down.start - top : down.stop - top, across.start - left : across.stop - left]
            outputs = self._graph(features[_finer(seen, len(features) // rows)])
            for whole, output, (_, side, _) in zip(maps, outputs, kinds, strict=True):
                whole[(..., *_finer((down, across), side))] = output[(..., *_finer(own, side))]
        for whole, (channels, side, nothing) in zip(maps, kinds, strict=True):
            whole.reshape(channels, rows, side, columns, side).transpose(1, 3, 0, 2, 4)[is_skipped] = nothing
        return Prediction(*maps)

    def _levels(self, pixels: NDArray[np.uint8]) -> NDArray[np.uint8]:
        # Fresh memory for every block costs as much as filling it.
        scratch = self._scratch
        if len(getattr(scratch, "levels", ())) < pixels.size:
            scratch.levels = np.empty(pixels.size, np.uint8)
        levels = scratch.levels[: pixels.size].reshape(pixels.shape)
        # The mask is 0 or 255, which every network takes as they are.
        levels[3] = pixels[3]
        rows = max(_LOOKUPS_AT_ONCE // pixels.shape[2], 1)
        for band, scaled in zip(pixels[:3].view(np.uint16), levels[:3].view(np.uint16), strict=True):
            for top in range(0, len(band), rows):
                self._pairs.take(band[top : top + rows], out=scaled[top : top + rows], mode="wrap")
        return levels


def _finer(patches: Rectangle, side: int) -> tuple[slice, ...]:
    """Return a rectangle of patches in a map that has so many values along a patch's side."""
    return tuple(slice(part.start * side, part.stop * side) for part in patches)
