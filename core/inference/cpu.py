"""The ONNX Runtime path, for a CPU."""

import os

import numpy as np
import onnxruntime
from numpy.typing import NDArray

from ..errors import ModelError
from ..geo.grid import CELL, STRIDE
from ..models.backbones import FEATURE_PIXELS, NO_CENTRE, shared_shape
from ..models.file import Model
from ..workers import cores, workers
from .peaks import REACH, STEP
from .prediction import Prediction
from .skipping import Rectangle, cover, kept_patches, only_on

_LOOKUPS_AT_ONCE = 2**17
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

    def predict(self, pixels: NDArray[np.uint8], halo: int = 0) -> Prediction:
        """Return the maps of one block."""
        if self._card.first_look is None:
            # The graph's own arrays would pin the memory that they lie in.
            prediction = Prediction(*(output.copy() for output in self._graph(self._levels(pixels))[:2]))
        else:
            try:
                prediction = self._in_stages(pixels, halo)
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

    def _in_stages(self, pixels: NDArray[np.uint8], halo: int) -> Prediction:
        """Take the first look, and run the rest of the network on the ground that it keeps, with its halo."""
        features, reach = self._features(pixels), self._card.halo // STRIDE
        kept = kept_patches(self._look(features)[0][0], self._card.first_look or 0, halo)
        kinds = [(self._channels, CELL, 0.0), (1, STEP, NO_CENTRE)][: 1 + self._has_centres]
        maps = [np.full((bands, *np.array(pixels.shape[1:]) // step), fill, np.float32) for bands, step, fill in kinds]
        for rectangle in cover(kept, reach):
            seen = _in_steps(rectangle, reach * STRIDE, 1)
            outputs = self._graph(features[_in_steps(rectangle, reach * STRIDE, FEATURE_PIXELS)])
            for whole, output, (_, step, _) in zip(maps, outputs, kinds, strict=True):
                # A peak is compared with centres a little beyond the rectangle, as it is beyond a block.
                down, across = _in_steps(rectangle, REACH * STEP if step == STEP else 0, step)
                top, left = seen[0].start // step, seen[1].start // step
                own = output[:, down.start - top : down.stop - top, across.start - left : across.stop - left]
                whole[:, down, across] = own
        return only_on(kept, *maps)

    def _features(self, pixels: NDArray[np.uint8]) -> NDArray[np.uint8]:
        """Run the shared layers. They need more memory than all the others, so they take a strip at a time."""
        step, (_, rows, columns) = FEATURE_PIXELS, pixels.shape
        features = np.empty(shared_shape(rows, columns), np.uint8)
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


def _in_steps(patches: Rectangle, margin: int, step: int) -> tuple[slice, ...]:
    """Return a rectangle of patches, with a margin of pixels, in a map that has a value for each `step` pixels."""
    return tuple(
        slice(max(part.start * STRIDE - margin, 0) // step, (part.stop * STRIDE + margin) // step) for part in patches
    )
