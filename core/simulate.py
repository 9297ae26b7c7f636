"""A simulated penguin colony with a known count, for the demo, the tests and pictures in the docs."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import rasterio
from affine import Affine
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFilter

PIXEL_M = 0.12
CRS = "EPSG:32721"
TRANSFORM = Affine(PIXEL_M, 0, 500_000, 0, -PIXEL_M, 3_000_000)
_FINER = 4
_NEST_SPACING = 8.5


@dataclass(frozen=True)
class Colony:
    """A simulated mosaic at 12 cm a pixel.

    Attributes:
        rgb: `(3, rows, columns)` pixels.
        birds: `(n, 2)` x and y in pixels.
    """

    rgb: NDArray[np.uint8]
    birds: NDArray

    def save(self, path: Path) -> Path:
        """Write the mosaic as a GeoTIFF, at a made-up place."""
        _, height, width = self.rgb.shape
        profile = {"driver": "GTiff", "count": 3, "dtype": "uint8", "tiled": True, "compress": "deflate"}
        with rasterio.open(path, "w", width=width, height=height, crs=CRS, transform=TRANSFORM, **profile) as dataset:
            dataset.write(self.rgb)
        return path


def simulate(width: int, height: int, seed: int = 0) -> Colony:
    """Draw groups of nesting birds on guano-stained ground, between bare rock and snow."""
    rng = np.random.default_rng(seed)

    def noise(size: float) -> NDArray:
        coarse = rng.standard_normal((int(height / size) + 3, int(width / size) + 3), np.float32)
        box = (1, 1, 1 + width / size, 1 + height / size)
        return np.asarray(Image.fromarray(coarse).resize((width, height), Image.Resampling.BICUBIC, box))

    y, x = np.ogrid[:height, :width]
    inland = np.minimum(np.minimum(x, width - x), np.minimum(y, height - y))
    land = noise(170) + 0.25 * noise(45) - 4 * (1 - inland / 100).clip(0, 1) ** 2
    land -= np.quantile(land, 0.75)
    guano = (land * 3 + 1).clip(0, 1)[..., None]
    snow = ((-2.0 - land + 0.08 * noise(9)) * 12).clip(0, 1)[..., None]
    ground = np.array([62, 66, 60]) * (1 - guano) + np.array([112, 98, 84]) * guano
    ground = ground * np.exp(0.09 * noise(30) + 0.05 * noise(8) + 0.04 * noise(2))[..., None]
    ground = ground * (1 - snow) + (np.array([218, 230, 232]) + 4 * noise(14)[..., None]) * snow

    rows, columns = np.mgrid[: height / (_NEST_SPACING * 0.87), : width / _NEST_SPACING].reshape(2, -1)
    nests = np.column_stack([columns + rows % 2 / 2, rows * 0.87]) * _NEST_SPACING + rng.normal(0, 1.2, (len(rows), 2))
    nests = nests[((nests > 32) & (nests < (width - 32, height - 32))).all(axis=1)]
    birds = nests[(land[nests[:, 1].astype(int), nests[:, 0].astype(int)] > 0) & (rng.random(len(nests)) < 0.85)]

    image = Image.fromarray(ground.clip(1, 255).astype(np.uint8)).resize((width * _FINER, height * _FINER))
    draw = ImageDraw.Draw(image)
    for bird, heading in zip(birds * _FINER, rng.uniform(0, 2 * np.pi, len(birds)), strict=True):
        along = np.array([np.cos(heading), np.sin(heading)])
        draw.circle((bird + (3, 4)).tolist(), 6, (52, 48, 44))
        draw.circle((bird + along * 4 - (2, 2)).tolist(), 4, (190, 190, 180))
        for offset in (-3, 0):
            draw.circle((bird + along * offset).tolist(), 5.5, (22, 25, 28))
    image = image.filter(ImageFilter.GaussianBlur(2)).reduce(_FINER)
    return Colony(np.ascontiguousarray(np.asarray(image).transpose(2, 0, 1)), birds)
