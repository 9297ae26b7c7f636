"""From any band layout, value range and kind of mask to 8-bit RGB with one mask.

Everything here is decided once a mosaic, so that no block is treated differently from another.
"""

import re
from dataclasses import dataclass
from itertools import product
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from rasterio.enums import ColorInterp, MaskFlags
from rasterio.io import DatasetReader
from rasterio.windows import Window

from ..errors import MosaicError
from .radiometry import Curve, choose_curve
from .samples import PATCH, sample
from .tones import Palette, Tone, grey_tone, read_palette

SURVEYED = 255
_COLOURS = (ColorInterp.red, ColorInterp.green, ColorInterp.blue)
_WAVELENGTHS = (range(620, 690), range(520, 590), range(450, 510))
_INVISIBLE = re.compile(r"\bnir\b|infra|edge|lwir|thermal", re.IGNORECASE)
_TONE_WINDOWS = 32
_ABSOLUTE_ZERO = -273.15
# Heights cannot be told from temperatures by their values, but survey programs name them so.
_HEIGHTS = re.compile(r"(^|[\W_])(dsm|dtm|chm|elevation)($|[\W_\d])|(^|[\W_])dem[\W_\d]*$", re.IGNORECASE)
_LENGTH_UNITS = ("m", "metre", "meter", "metres", "meters", "ft", "foot", "feet", "us survey foot")
# JPEG leaves a grey picture's bands a level or two apart.
_GREY_LEVELS = 3


@dataclass(frozen=True)
class Bands:
    """How a file's bands become colour and mask.

    Attributes:
        rgb: Numbers of the red, green and blue bands, from 1; or of the only band.
        tone: How stored values become 8-bit levels.
        alpha: Number of the band that is 0 on ground that was not surveyed.
        mask_band: Whether the file has a mask beside its bands.
        nodata: The value that masks a pixel when all three colours have it.
    """

    rgb: tuple[int, ...]
    tone: Tone
    alpha: int | None
    mask_band: bool
    nodata: float | None

    @property
    def mask_kind(self) -> str:
        """The mask in words."""
        kinds = {
            "alpha band": self.alpha is not None,
            "mask band": self.mask_band,
            f"nodata {self.nodata or 0:g}": self.nodata is not None,
        }
        return " and ".join(kind for kind, present in kinds.items() if present) or "none"

    def read(self, dataset: DatasetReader, window: Window) -> NDArray[np.uint8]:
        """Return `(4, rows, columns)`: RGB, then 255 where surveyed. Other ground is all zeros."""
        pixels = np.empty((4, window.height, window.width), np.uint8)
        if len(self.rgb) == 3 and self.mask_kind == "none" and dataset.dtypes[self.rgb[0] - 1] == "uint8":
            dataset.read(list(self.rgb), window=window, out=pixels[:3])
            pixels[3] = SURVEYED
            return pixels
        stored = dataset.read([*self.rgb, self.alpha] if self.alpha else list(self.rgb), window=window)
        colour = stored[: len(self.rgb)]
        surveyed = stored[-1] > 0 if self.alpha else np.ones(colour.shape[1:], bool)
        if self.mask_band:
            surveyed &= dataset.read_masks([self.rgb[0]], window=window)[0] > 0
        if self.nodata is not None:
            # Snow and shadow reach the nodata value in one band; a collar has it in all.
            surveyed &= (colour != self.nodata).any(axis=0)
        if colour.dtype.kind == "f":
            surveyed &= np.isfinite(colour).all(axis=0)
            colour = np.where(surveyed, colour, 0)
        levels = self.tone.levels(colour)
        if isinstance(self.tone, Palette):
            surveyed &= levels[3] > 0
        if len(self.rgb) == 1:
            # Pure black is taken for a hole in the mosaic, but here it may be cold water or a black-hot animal.
            levels = np.maximum(levels, 1)
        np.multiply(surveyed, np.uint8(SURVEYED), out=pixels[3])
        np.bitwise_and(levels[:3], pixels[3], out=pixels[:3])
        return pixels

    def is_grey(self, dataset: DatasetReader) -> bool:
        """Say whether the imagery has no colour, be it stored in one band or in three."""
        if isinstance(self.tone, Palette):
            return all(red == green == blue for red, green, blue, _ in self.tone.colours)
        if len(self.rgb) == 1:
            return True
        patches = sample(dataset, self.rgb, 4, self.alpha)
        return is_colourless(self.tone.levels(patches[:, np.isfinite(patches[0])]))


def is_colourless(levels: NDArray) -> bool:
    """Say whether nearly all of some `(3, n)` pixels are grey."""
    return bool(levels.size and np.mean(np.ptp(levels, axis=0) <= _GREY_LEVELS) > 0.99)


def band_cautions(bands: Bands, dataset: DatasetReader, name: str) -> list[str]:
    """Say where the picture that the model sees may not be the one that the user has in mind."""
    cautions, names = [], [dataset.descriptions[number - 1] or "" for number in bands.rgb]
    if len(bands.rgb) == 3 and (len(set(bands.rgb)) < 3 or any(map(_INVISIBLE.search, names))):
        used = ", ".join(f"{number} ({text or 'unnamed'})" for number, text in zip(bands.rgb, names, strict=True))
        cautions.append(
            f"{name} lacks a band of true colour, so its bands {used} are used as red, green and blue. "
            "Models learn from true colour: check the count by hand."
        )
    if isinstance(bands.tone, Curve) and bands.tone.is_doubtful:
        cautions.append(
            f"{name} does not say whether its values are linear or gamma-encoded, and they could be either. They are "
            f"taken as {bands.tone}. To be sure, export it as 8-bit colour that looks right."
        )
    return cautions


def choose_bands(dataset: DatasetReader, name: str) -> Bands:
    """Work out which bands hold the picture, how their values become levels, and what is masked."""
    picture = [number for number, tag in enumerate(dataset.colorinterp, 1) if tag != ColorInterp.alpha]
    if not picture:
        raise MosaicError(f"{name} has no band of imagery. Choose the orthomosaic, or export it as a GeoTIFF.")
    rgb = _colour_bands(dataset, picture, name) if len(picture) >= 3 else (picture[0],)
    if len(rgb) == 1:
        _refuse_heights(dataset, rgb[0], name)
    if len({dataset.dtypes[number - 1] for number in rgb}) > 1 or "complex" in dataset.dtypes[rgb[0] - 1]:
        raise MosaicError(
            f"{name} has colour bands of complex or mixed types. Save it as an 8-bit or 16-bit RGB mosaic."
        )
    alpha = _alpha_band(dataset, rgb)
    flags = dataset.mask_flag_enums[rgb[0] - 1]
    mask_band = flags == [MaskFlags.per_dataset]
    # Where a file has a true mask, that knows better than nodata whether white snow was photographed.
    nodata = None if alpha or mask_band else dataset.nodatavals[rgb[0] - 1]
    dtype = np.dtype(dataset.dtypes[rgb[0] - 1])
    if dataset.colorinterp[rgb[0] - 1] == ColorInterp.palette:
        return Bands(rgb[:1], read_palette(dataset, rgb[0]), alpha, mask_band, nodata)
    if len(rgb) == 3 and dtype == np.uint8:
        return Bands(rgb, Curve(), alpha, mask_band, nodata)
    patches = sample(dataset, rgb, _TONE_WINDOWS, alpha)
    if len(rgb) == 3 and not (np.ptp(patches, axis=0) > 0).any():
        # Some programs write one band three times.
        rgb, patches = rgb[:1], patches[:1]
    if len(rgb) == 3:
        return Bands(rgb, choose_curve(patches, dataset, rgb[0]), alpha, mask_band, nodata)
    if nodata is None and not (alpha or mask_band) and dtype != np.uint8:
        nodata = _undeclared_nodata(dataset, rgb[0])
        patches[patches == nodata] = np.nan
    return Bands(rgb, grey_tone(patches, dataset, rgb[0]), alpha, mask_band, nodata)


def _refuse_heights(dataset: DatasetReader, number: int, name: str) -> None:
    names = (Path(name).stem, dataset.descriptions[number - 1] or "")
    if any(map(_HEIGHTS.search, names)) or (dataset.units[number - 1] or "").lower() in _LENGTH_UNITS:
        raise MosaicError(
            f"{name} has one band, and its name or unit is that of an elevation model. "
            "Counting needs the orthomosaic: colour, grey or thermal."
        )


def _undeclared_nodata(dataset: DatasetReader, number: int) -> float | None:
    """Return what fills a corner, if it is 0, which in degrees would pass for ground, or is below any temperature."""
    for left, top in product((0, dataset.width - PATCH), (0, dataset.height - PATCH)):
        corner = dataset.read([number], window=Window(left, top, PATCH, PATCH).crop(*dataset.shape))
        fill = float(corner.flat[0])
        if (corner == fill).all() and (fill == 0 or fill < _ABSOLUTE_ZERO):
            return fill
    return None


def _colour_named(description: str | None) -> ColorInterp | None:
    """Return the colour of a band that is called `Red`, `red_668` or `668 nm`, but not `Red edge`."""
    words = re.findall(r"[a-z]+", (description or "").lower())
    if {"edge", "infra", "near", "coastal"} & set(words):
        return None
    wavelength = re.search(r"(\d{3})(\.\d+)?\s*nm", description or "")
    for colour, nanometres in zip(_COLOURS, _WAVELENGTHS, strict=True):
        if colour.name in words or (wavelength and int(wavelength[1]) in nanometres):
            return colour
    return None


def _colour_bands(dataset: DatasetReader, picture: list[int], name: str) -> tuple[int, ...]:
    named = [_colour_named(text) for text in dataset.descriptions]
    # Names come first: writers tag the first three bands of a TIFF as RGB without being asked.
    if ColorInterp.red in named and ColorInterp.green in named:
        # Many multispectral cameras have no blue, and green is the most like it.
        return tuple(named.index(colour if colour in named else ColorInterp.green) + 1 for colour in _COLOURS)
    if all(colour in dataset.colorinterp for colour in _COLOURS):
        return tuple(dataset.colorinterp.index(colour) + 1 for colour in _COLOURS)
    if len(picture) > 4:
        raise MosaicError(
            f"{name} has {len(picture)} bands and does not say which are red, green and blue. "
            "Save those three as a mosaic of their own (in QGIS: Rearrange bands)."
        )
    return tuple(picture[:3])


def _alpha_band(dataset: DatasetReader, rgb: tuple[int, ...]) -> int | None:
    """Find the transparency band by its values: near-infrared is often tagged alpha, and alpha often untagged."""
    tagged = ColorInterp.alpha in dataset.colorinterp
    number = dataset.colorinterp.index(ColorInterp.alpha) + 1 if tagged else dataset.count
    if number in rgb:
        return None
    values = sample(dataset, (number,), windows=4)
    values = values[values > 0]
    if not values.size:
        return number if tagged else None
    opaque_share = np.mean(values == values.max())
    return number if opaque_share >= (0.3 if tagged else 0.98) else None
