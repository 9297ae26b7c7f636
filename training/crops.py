"""Drawing random crops of labelled ground, with their targets."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch
from numpy.random import Generator
from numpy.typing import NDArray
from PIL import Image

from ..core.bands import SURVEYED
from ..core.grid import CELL, TILE
from ..core.networks import surveyed_share
from . import augment
from .losses import Batch
from .recipes import Recipe
from .scenes import Scene
from .targets import centre_target, density_target

# A colony's share of the crops grows as this power of its size, so that small colonies' light and ground count too.
_COLONY_POWER = 0.6


class _Tile(NamedTuple):
    scene: Scene
    animals: NDArray
    ground: NDArray


class _Pool:
    """Tiles to draw from."""

    def __init__(self, scenes: list[Scene], weigh: Callable[[_Tile], float], scene_power: float) -> None:
        self.tiles: list[_Tile] = []
        weights: list[float] = []
        for scene in scenes:
            tiles = _tiles(scene)
            own = np.array([weigh(tile) * len(tile.ground) for tile in tiles], float)
            self.tiles += tiles
            weights += (own * max(own.sum(), 1) ** (scene_power - 1)).tolist()
        self._cumulative = np.cumsum(weights)

    def draw(self, rng: Generator) -> _Tile:
        return self.tiles[np.searchsorted(self._cumulative[:-1], rng.random() * self._cumulative[-1])]


def _tiles(scene: Scene) -> list[_Tile]:
    tiles = []
    for (row, column), pixels in scene.tiles.items():
        corner = np.array([column, row]) * TILE
        ground = np.argwhere(pixels[::CELL, ::CELL, 3])[:, ::-1] * CELL + corner
        if len(ground):
            tiles.append(_Tile(scene, scene.points_in(column * TILE, row * TILE, TILE)[:, :2] + corner, ground))
    return tiles


class Crops:
    """An endless supply of batches. A step's batch depends only on the seed, so a run can be resumed."""

    def __init__(self, scenes: list[Scene], empty_scenes: list[Scene], recipe: Recipe, classes: int, seed: int) -> None:
        self._recipe, self._classes, self._seed = recipe, classes if classes > 1 else 0, seed
        if recipe.augment:
            # The root keeps crowded tiles from drowning out bare ones.
            self._labelled = _Pool(scenes, lambda tile: math.sqrt(len(tile.animals) + 50), _COLONY_POWER)
        else:
            self._labelled = _Pool(scenes, lambda tile: 1, 1)
        # One large picture holds more kinds of ground than many small ones of the same sea.
        self._empty = _Pool(empty_scenes, lambda tile: 1, 2)

    def batch(self, step: int) -> Batch:
        """Return the batch of this step."""
        rng = np.random.default_rng([self._seed, step])
        crops = [self._draw(rng) for _ in range(self._recipe.batch)]
        pixels = torch.from_numpy(np.stack([crop for crop, _ in crops])).permute(0, 3, 1, 2)
        surveyed = surveyed_share(pixels)
        density = torch.stack(
            [
                density_target(points, share[0], self._recipe.sigma, self._classes)
                for (_, points), share in zip(crops, surveyed, strict=True)
            ]
        )
        centres = [centre_target(points, self._recipe.crop) for _, points in crops]
        return Batch(pixels, surveyed, density[:, :1], torch.stack(centres)[:, None], density[:, 1:])

    def _draw(self, rng: Generator) -> tuple[NDArray[np.uint8], NDArray]:
        side = self._recipe.crop
        empty = bool(self._empty.tiles) and rng.random() < self._recipe.empty_share
        tile = (self._empty if empty else self._labelled).draw(rng)
        if self._recipe.augment and len(tile.animals) and rng.random() < 0.3:
            centre = rng.choice(tile.animals) + rng.uniform(-0.4, 0.4, 2) * side
        else:
            centre = rng.choice(tile.ground) + rng.uniform(0, CELL, 2)
        if not self._recipe.augment:
            return _mirror(*_cut(tile.scene, centre, side, 1, 0), rng, turns=False)
        disturbed = empty or rng.random() < 0.8
        spread = 0.7 if empty else 0.36
        scale = math.exp(rng.uniform(-spread, spread)) if disturbed and rng.random() < 0.65 else 1
        angle = rng.uniform(-math.pi / 4, math.pi / 4) if disturbed and rng.random() < 0.2 else 0
        pixels, points = _cut(tile.scene, centre, side, scale, angle)
        if disturbed:
            pixels, points = _disturb(pixels, points, rng, empty)
        return _mirror(pixels, points, rng, turns=True)


def _cut(scene: Scene, centre: NDArray, side: int, scale: float, angle: float) -> tuple[NDArray[np.uint8], NDArray]:
    """Return a square of `side` pixels, each `scale` of the scene's, and the animals on its surveyed ground."""
    cos, sin = math.cos(angle), math.sin(angle)
    wide = math.ceil(side * (cos + abs(sin)))
    source = round(wide * scale)
    left, top = (centre - source / 2).astype(int)
    pixels, points = scene.pixels(left, top, source), scene.points_in(left, top, source)
    points[:, :2] *= wide / source
    if source != side or angle:
        image = Image.frombytes("RGBa", (source, source), pixels.tobytes()).resize(
            (wide, wide), Image.Resampling.BICUBIC
        )
        if angle:
            turn = np.array([[cos, -sin], [sin, cos]])
            shift = wide / 2 - turn.sum(axis=1) * side / 2
            matrix = np.column_stack([turn, shift]).ravel().tolist()
            image = image.transform((side, side), Image.Transform.AFFINE, matrix, Image.Resampling.BILINEAR)
            points[:, :2] = (points[:, :2] - shift) @ turn
        pixels = np.array(image.convert("RGBA"))
        _keep(pixels, pixels[..., 3] > SURVEYED // 2)
    points = points[((points[:, :2] >= 0) & (points[:, :2] < side)).all(axis=1)]
    return pixels, _on(points, pixels[..., 3] > 0)


def _disturb(
    pixels: NDArray[np.uint8], points: NDArray, rng: Generator, empty: bool
) -> tuple[NDArray[np.uint8], NDArray]:
    surveyed = pixels[..., 3] > 0
    sample = pixels[::4, ::4][surveyed[::4, ::4], :3]
    if not sample.size:
        return pixels, points
    colour = sample.mean(axis=0)
    # Filling the mask with the ground's own colour keeps blur from drawing a dark line along it.
    pixels.view(np.uint32)[~surveyed] = np.append(colour, 0).astype(np.uint8).view(np.uint32)
    image = Image.fromarray(pixels).convert("RGB")
    if empty and rng.random() < 0.3:
        bands = image.split()
        image = Image.merge("RGB", [bands[index] for index in rng.permutation(3)])
    if empty and (chance := rng.random()) < 0.75:
        draw = augment.add_clutter if chance < 0.25 else augment.add_glint if chance < 0.62 else augment.add_foliage
        image = draw(image, rng)
    image = augment.refocus(augment.relight(image, max(colour.mean(), 5), rng), rng)
    pixels = np.array(image.convert("RGBA"))
    chance = rng.random()
    if chance < 0.12:
        cover = augment.random_cover(len(pixels), rng)
        points = _on(points, ~cover)
        if chance < 0.08:
            surveyed &= ~cover
        else:
            # A collar that the file does not declare.
            pixels[cover] = 255 if chance < 0.11 else 0
    elif chance < 0.2:
        # Nodata 0 or 255 also masks the blackest and whitest pixels of real ground, but not the animals there.
        surveyed &= (pixels[..., 1] > 4) if chance < 0.16 else (pixels.view(np.uint32)[..., 0] != 0xFFFFFFFF)
    _keep(pixels, surveyed)
    return pixels, points


def _keep(pixels: NDArray[np.uint8], surveyed: NDArray[np.bool_]) -> None:
    pixels[..., 3] = SURVEYED
    pixels.view(np.uint32)[..., 0] *= surveyed


def _on(points: NDArray, ground: NDArray[np.bool_]) -> NDArray:
    return points[ground[points[:, 1].astype(int), points[:, 0].astype(int)]]


def _mirror(
    pixels: NDArray[np.uint8], points: NDArray, rng: Generator, turns: bool
) -> tuple[NDArray[np.uint8], NDArray]:
    side = len(pixels)
    # Moving whole pixels as words is several times faster than moving their bytes.
    words = pixels.view(np.uint32)[..., 0]
    if rng.random() < 0.5:
        words, points = words[:, ::-1], points * (-1, 1, 1) + (side, 0, 0)
    if turns and rng.random() < 0.5:
        words, points = words[::-1], points * (1, -1, 1) + (0, side, 0)
    if turns and rng.random() < 0.5:
        words, points = words.T, points[:, [1, 0, 2]]
    return np.ascontiguousarray(words).view(np.uint8).reshape(side, side, 4), np.ascontiguousarray(points)
