"""Measuring animals that have only a point each, by showing them to a network at many scales."""

from collections.abc import Sequence
from contextlib import closing
from functools import cached_property

import numpy as np
import torch
from PIL import Image
from rasterio.windows import Window

from ..core.geo.grid import CELL
from ..core.imagery.reader import Reader
from ..core.inference.peaks import STEP
from ..core.models.networks import DensityNetwork, Maps
from .labels.labelled import Labelled
from .scale import ANIMAL_PIXELS, own_pixel_m

_ANIMALS = 20
# Sides of a portrait as it is read, and as the network sees it.
_READ, _SEEN = 768, 64
# In the imagery's own pixels: from 3.5 to 224.
_LENGTHS = 3.5 * 2 ** (np.arange(13) / 2)
# A network whose mean probability on the animals is lower at every scale cannot see them.
_BLIND = 0.08
# Scales count by this power of their score, so that the best few decide.
_SHARPNESS = 6


class Portraits:
    """A sample of the labelled animals, each in the middle of its own picture."""

    def __init__(self, labelled: Sequence[Labelled]) -> None:
        """Take labels that lie on the images' own pixels. Nothing is read until it is needed."""
        self._labelled = labelled

    @cached_property
    def _portraits(self) -> list[tuple[Image.Image, np.ndarray, float]]:
        """Each one's picture, its place in that, and the size of a pixel."""
        labelled, portraits = self._labelled, []
        owners = np.repeat(np.arange(len(labelled)), [len(one.points) for one in labelled])
        points = np.concatenate([one.points for one in labelled])
        chosen = np.random.default_rng(0).permutation(len(points))[:_ANIMALS]
        for owner in np.unique(owners[chosen]):
            mosaic = labelled[owner].mosaic
            with closing(Reader(mosaic)) as reader:
                for point in points[chosen[owners[chosen] == owner]]:
                    corner = (point.astype(int) - _READ // 2) // CELL * CELL
                    if (pixels := reader.read(Window(*corner.tolist(), _READ, _READ))) is not None:
                        image = Image.merge("RGBA", [Image.fromarray(band) for band in pixels]).convert("RGBa")
                        portraits.append((image, point - corner, mosaic.working_pixel_m))
        return portraits

    def length_m(self, network: DensityNetwork) -> float | None:
        """Return the length at which a general network is surest of the animals' centres, if it sees them at all."""
        if not self._portraits:
            return None
        lengths_m = _LENGTHS * own_pixel_m(self._labelled)
        middle = slice(_SEEN // STEP // 2 - 2, _SEEN // STEP // 2 + 2)
        centres = (self._maps(network, length_m / ANIMAL_PIXELS).centres for length_m in lengths_m)
        scores = np.array([own[..., middle, middle].amax(dim=(2, 3)).sigmoid().mean().item() for own in centres])
        if scores.max() < _BLIND:
            return None
        return float(np.exp(np.average(np.log(lengths_m), weights=scores**_SHARPNESS)))

    def share_present(self, network: DensityNetwork, pixel_m: float) -> float:
        """Return the share of the animals that lie where a network's segmentation has animals."""
        if not self._portraits:
            return 0
        middle = _SEEN // CELL // 2
        return (self._maps(network, pixel_m).presence[..., middle, middle] >= 0).float().mean().item()

    @torch.no_grad()
    def _maps(self, network: DensityNetwork, pixel_m: float) -> Maps:
        views = []
        for image, centre, own_m in self._portraits:
            half = _SEEN / 2 * pixel_m / own_m
            view = image.crop(np.round([*centre - half, *centre + half]).astype(int).tolist())
            pixels = np.array(view.resize((_SEEN, _SEEN), Image.Resampling.BICUBIC, reducing_gap=2).convert("RGBA"))
            pixels[..., 3] = 255 * (pixels[..., 3] > 127)
            views.append(pixels * (pixels[..., 3:] > 0))
        return network(torch.from_numpy(np.stack(views)).permute(0, 3, 1, 2))
