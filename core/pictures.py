"""Pictures of results. Pillow draws them, so that looking at a count needs no plotting library."""

import math
from contextlib import closing
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageColor, ImageDraw, ImageFont
from rasterio.windows import Window

from .density import open_density
from .grid import CELL
from .mosaic import Mosaic
from .reader import Reader
from .styles import RAMP, density_breaks, round_step

_INK, _RULE = "#222222", "#dddddd"
_MAP_SIDE = 1400


def density_map(mosaic: Mosaic, density_path: Path, title: str) -> Image.Image:
    """Draw the density over the mosaic, with a legend."""
    grid = mosaic.grid
    shrink = min(2 ** max(math.ceil(math.log2(max(grid.width, grid.height) / _MAP_SIDE)), 0), 64)
    picture = Image.new("RGB", (-(-grid.width // shrink), -(-grid.height // shrink)), "white")
    per_m2 = Image.new("F", picture.size)
    with closing(Reader(mosaic)) as reader, open_density(density_path) as raster:
        for window in grid.blocks(2, 8):
            if (pixels := reader.read(window)) is not None:
                corner = (window.col_off // shrink, window.row_off // shrink)
                part = Image.fromarray(pixels.transpose(1, 2, 0)).reduce(shrink)
                picture.paste(part, corner, part)
                cells = raster.read(Window(*(value // CELL for value in window.flatten())))
                values = (cells.abundance / (CELL**2 * grid.pixel_m2)).astype(np.float32)
                per_m2.paste(Image.fromarray(values).resize(part.size, Image.Resampling.BILINEAR), corner)
    breaks = density_breaks(float(np.quantile(np.asarray(per_m2), 0.999)))
    palette = np.array([(0, 0, 0, 0), *((*ImageColor.getrgb(colour), 150) for colour in RAMP)], np.uint8)
    overlay = Image.fromarray(palette[np.digitize(np.asarray(per_m2), breaks)])
    picture.paste(overlay, mask=overlay)

    page = Image.new("RGB", (max(picture.width, 760), picture.height + 76), "white")
    page.paste(picture, (0, 76))
    draw = ImageDraw.Draw(page)
    draw.text((12, 8), title, _INK, ImageFont.load_default(22))
    draw.text((12, 46), "Animals a square metre, from", _INK, ImageFont.load_default(16))
    for index, (low, colour) in enumerate(zip(breaks, RAMP, strict=True)):
        draw.rectangle((250 + index * 95, 47, 274 + index * 95, 65), colour)
        draw.text((281 + index * 95, 46), f"{low:.3g}", _INK, ImageFont.load_default(16))
    return page


def scatter(x: NDArray, y: NDArray, x_title: str, y_title: str, title: str) -> Image.Image:
    """Plot one count against another, with the line on which they agree."""
    # Drawn at twice the size and reduced, because Pillow's shapes are not smoothed.
    page = Image.new("RGB", (1400, 1400), "white")
    draw, font = ImageDraw.Draw(page), ImageFont.load_default(32)
    left, bottom, side = 170, 1270, 1160
    largest = float(max(x.max(), y.max(), 5))
    step = round_step(largest, 7)
    top = math.ceil(largest / step) * step
    for tick in np.arange(0, top + step / 2, step):
        along = tick / top * side
        draw.line((left + along, bottom, left + along, bottom - side), _RULE, 2)
        draw.line((left, bottom - along, left + side, bottom - along), _RULE, 2)
        draw.text((left + along, bottom + 14), f"{tick:,.0f}", _INK, font, "ma")
        draw.text((left - 14, bottom - along), f"{tick:,.0f}", _INK, font, "rm")
    draw.line((left, bottom, left + side, bottom - side), "#888888", 3)
    for across, up in zip(x / top * side, y / top * side, strict=True):
        draw.circle((left + across, bottom - up), 9, RAMP[0], "white", 2)
    draw.text((left, 36), title, _INK, ImageFont.load_default(36))
    draw.text((left + side / 2, bottom + 70), x_title, _INK, font, "ma")
    label = Image.new("RGB", (side, 44), "white")
    ImageDraw.Draw(label).text((side / 2, 0), y_title, _INK, font, "ma")
    page.paste(label.rotate(90, expand=True), (16, bottom - side))
    return page.reduce(2)
