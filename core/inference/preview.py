"""Showing a count while it runs: which blocks come first, and a sketch of each for the plugin to draw.

A sketch is only ever an event. It is in no file, and nothing is counted from it.
"""

import base64
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import shapely
from numpy.typing import NDArray
from rasterio.windows import Window

from ..geo.grid import CELL, Grid, outline
from .blocks import Block

# Blocks in reading order share what is decoded at their edges, so only a few are taken out of it.
_CENTRAL_BLOCKS = 6
# Animals in a cell at which a sketch is brightest. The scale is fixed, as the densest ground is not yet known.
_BRIGHTEST = 0.5


@dataclass(frozen=True)
class Preview:
    """Somebody who watches a count.

    Attributes:
        view: The left, bottom, right and top of what they see, in the mosaic's CRS.
        send: Takes the fields of each event. Places in them are in pixels of the grid.
    """

    view: tuple[float, float, float, float]
    send: Callable[[dict[str, Any]], None]

    def begin(self, grid: Grid, windows: list[Window], by_rows: bool) -> list[Window]:
        """Announce the grid, and return its blocks with the view's first. `by_rows` keeps each row together."""
        self.send({"transform": grid.transform[:6], "size": (grid.width, grid.height)})
        (view,) = grid.to_pixels(np.array([shapely.box(*self.view)]))
        if (view := view.intersection(grid.outline)).is_empty:
            return windows
        boxes = [outline(Window(0, one.row_off, grid.width, one.height) if by_rows else one) for one in windows]
        turns = np.where(shapely.intersects(view, boxes), 1, 2)
        # Some files that are stored in rows can only be decoded from the top, once for each step back.
        if not by_rows:
            nearest = np.argsort(shapely.distance(view.centroid, boxes), kind="stable")[:_CENTRAL_BLOCKS]
            nearest = nearest[turns[nearest] == 1]
            turns[nearest] = np.arange(-len(nearest), 0)
        return [windows[index] for index in np.argsort(turns, kind="stable")]

    def show(self, window: Window, block: Block | None) -> None:
        """Send what was found in a window."""
        sketch: dict[str, Any] = {"done": window.flatten()}
        if block and block.abundance.any():
            sketch["window"] = block.window.flatten()
            sketch["cell"] = CELL
            sketch["levels"] = _packed((255 * np.sqrt((block.abundance / _BRIGHTEST).clip(0, 1))).astype(np.uint8))
            if block.candidates:
                sketch["dots"] = _packed(block.candidates.xy[block.candidates.due >= 0.5].astype(np.float32))
        self.send(sketch)


def _packed(values: NDArray) -> str:
    return base64.b64encode(zlib.compress(values.tobytes(), 1)).decode()
