"""The ONNX Runtime path, for a CPU."""

import os

import numpy as np
import onnxruntime
from numpy.typing import NDArray

from ..errors import ModelError
from ..geo.grid import CELL, STRIDE
from ..models.backbones import NO_CENTRE, SHARED_FEATURES
from ..models.file import Model
from ..workers import cores, workers
from .cover import Rectangle, cover
from .peaks import STEP
from .prediction import Prediction

_LOOKUPS_AT_ONCE = 2**17
# Pixels along each side of one of the features that a first look shares.
_FEATURE_PIXELS = 4
_STRIP_PIXELS = 1_000_000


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
        card = self._card = model.card
        self.workers, self.cautions = workers(), list[str]()
        self.peak_threshold = card.peak_threshold
        # A table for two levels at a time is several times as fast as arithmetic inside the graph.
        levels = np.arange(2**16, dtype=np.uint16).view(np.uint8)
        self._pairs = np.array(card.input_levels, np.uint8)[levels].view(np.uint16)
        self._channels = 2 + len(card.class_fields)
        self._has_centres = points or bool(self.peak_threshold)
        self._graph = Graph(model, "points" if self._has_centres else "density", helpers)
        if card.first_look is not None:
            self._shared, self._look = Graph(model, "shared", helpers), Graph(model, "look", helpers)

    def predict(self, pixels: NDArray[np.uint8], unwanted: int = 0) -> Prediction:
        """Return the maps of one block."""
        if self._card.first_look is None:
            # The graph's own arrays would pin the memory that they lie in.
            prediction = Prediction(*(output.copy() for output in self._graph(self._levels(pixels))[:2]))
        else:
            try:
                prediction = self._in_stages(pixels, unwanted // STRIDE)
            except (ValueError, IndexError) as error:
                raise self._graph.failure from error
        expected = (self._channels, pixels.shape[1] // CELL, pixels.shape[2] // CELL)
        if prediction.cells.shape != expected or not 0 <= prediction.cells.min() <= prediction.cells.max() < np.inf:
            raise self._graph.failure
        return prediction

    def release(self) -> None:
        """Give back the memory that is kept between blocks. ONNX Runtime does that only at the end of a run."""
        smallest = np.zeros((4, STRIDE, STRIDE), np.uint8)
        self._graph(smallest if self._card.first_look is None else self._features(smallest), release=True)

    def _in_stages(self, pixels: NDArray[np.uint8], unwanted: int) -> Prediction:
        """Take the first look, and run the rest of the network on the patches that it keeps, with their halos."""
        features, halo = self._features(pixels), self._card.halo // STRIDE
        chances = self._look(features)[0][0]
        rows, columns = chances.shape
        wanted = np.s_[unwanted : rows - unwanted, unwanted : columns - unwanted]
        is_skipped = np.ones((rows, columns), bool)
        is_skipped[wanted] = chances[wanted] < self._card.first_look
        kinds = [(self._channels, STRIDE // CELL, 0.0), (1, STRIDE // STEP, NO_CENTRE)][: 1 + self._has_centres]
        maps = [np.empty((channels, rows * side, columns * side), np.float32) for channels, side, _ in kinds]
        for down, across in cover(~is_skipped, halo):
            top, left = max(down.start - halo, 0), max(across.start - halo, 0)
            seen = np.s_[top : down.stop + halo, left : across.stop + halo]
            own = np.s_[down.start - top : down.stop - top, across.start - left : across.stop - left]
            outputs = self._graph(features[_finer(seen, STRIDE // _FEATURE_PIXELS)])
            for whole, output, (_, side, _) in zip(maps, outputs, kinds, strict=True):
                whole.transpose(1, 2, 0)[_finer((down, across), side)] = output.transpose(1, 2, 0)[_finer(own, side)]
        for whole, (channels, side, nothing) in zip(maps, kinds, strict=True):
            whole.reshape(channels, rows, side, columns, side).transpose(1, 3, 0, 2, 4)[is_skipped] = nothing
        return Prediction(*maps)

    def _features(self, pixels: NDArray[np.uint8]) -> NDArray[np.uint8]:
        """Run the shared layers. They need more memory than all the others, so they take a strip at a time."""
        step, (_, rows, columns) = _FEATURE_PIXELS, pixels.shape
        features = np.empty((rows // step, columns // step, SHARED_FEATURES), np.uint8)
        height = max(_STRIP_PIXELS // columns // STRIDE, 4) * STRIDE
        for top in range(0, rows, height):
            # They see less than one feature beyond their own.
            first = max(top - step, 0)
            (strip,) = self._shared(self._levels(pixels[:, first : top + height + step]))
            features[top // step :][: height // step] = strip[(top - first) // step :][: height // step]
        return features

    def _levels(self, pixels: NDArray[np.uint8]) -> NDArray[np.uint8]:
        levels = np.empty(pixels.shape, np.uint8)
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
