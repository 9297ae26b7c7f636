"""What each shipped model learns from: real animals, real bare ground, and simulated animals on that ground."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import numpy as np
import shapely
from numpy.random import Generator
from PIL import Image, ImageOps

from ...core.imagery.mosaic import open_mosaic
from ...training.data import augment
from ...training.data.crops import Crop, Pool, colony_pool, disturb, mirror, painted, random_view
from ...training.data.scenes import Scene, load_scene
from ...training.data.simulated.scene import with_any_animals, with_penguins
from ...training.labels.labelled import LabelFiles, count_points, place_labels
from ...training.recipes import Recipe
from ...training.scale import ANIMAL_PIXELS
from .real_sets import FOLDERS, read_empty, read_set

PENGUIN_PIXEL_M, PENGUIN_PIXELS = 0.12, 5
Source = Callable[[Generator], Crop]
# Pictures are kept this much finer than the network sees them, so that enlarging a crop does not blur it.
_HEADROOM = 1.3
# The share of the penguins' crops that stay as the camera took them.
_UNDISTURBED = 0.4
_REAL_SHARES = {"harbor-seals": 7, "elephant-seals": 9, "birds": 5, "elephants": 6, "thermal-sheep": 2}


class Mixture:
    """Draws a crop from one of several sources, each with its share."""

    def __init__(self, sources: Sequence[tuple[float, Source]]) -> None:
        shares, self._sources = zip(*sources, strict=True)
        self._shares = np.divide(shares, sum(shares))

    def __call__(self, rng: Generator) -> Crop:
        """Return a crop."""
        return self._sources[rng.choice(len(self._sources), p=self._shares)](rng)


def for_animals(data: Path, recipe: Recipe, without: Sequence[str]) -> Mixture:
    """Return the crops of the general model. Of a set that it is `without`, it sees not even the ground."""
    sets = {name: read_set(data, name) for name in FOLDERS if name not in without}
    colonies, rock = _penguin_scenes(data, [])
    ground = _bare_ground(data, recipe, [(3, [one.scene() for one in sets.get("elephants", [])]), (2.5, rock)])

    def real(pool: Pool, scale: float, is_thermal: bool, rng: Generator) -> Crop:
        crop = pool.draw(rng, recipe.crop, scale * np.exp(rng.normal(0, 0.17)), random_view(rng, 0)[1], on_animal=0.5)
        return mirror(disturb(crop, rng, recipe, partial(_another_camera, may_invert=is_thermal)), rng)

    def simulated(rng: Generator) -> Crop:
        return mirror(disturb(painted(ground(rng), with_any_animals, ANIMAL_PIXELS, rng), rng, recipe, _lens), rng)

    sources: list[tuple[float, Source]] = [
        (58, simulated),
        (7, lambda rng: mirror(disturb(ground(rng), rng, recipe, _another_camera), rng)),
        (6, partial(real, colony_pool(colonies), 1.2 * PENGUIN_PIXELS / ANIMAL_PIXELS, False)),
    ]
    for name, pictures in sets.items():
        scenes = [picture.scaled(_HEADROOM * ANIMAL_PIXELS / picture.length).scene() for picture in pictures]
        sources.append((_REAL_SHARES[name], partial(real, colony_pool(scenes), _HEADROOM, name == "thermal-sheep")))
    return Mixture(sources)


def for_penguins(data: Path, recipe: Recipe, without: Sequence[str], simulated_share: float) -> Mixture:
    """Return the crops of the penguin model. The savanna that is scored on is kept out, as are colonies `without`."""
    colonies, rock = _penguin_scenes(data, without)
    savanna = [picture.scene() for picture in read_set(data, "elephants") if not picture.is_scored]
    # A seal is ten times a penguin's length in these pictures, so it is as much ground as the kelp and shingle are.
    shores = [picture.scene() for picture in read_empty(data, "seals/*/train/*.jpg")]
    seagrass = [picture.scene() for picture in read_empty(data, "fish/frames/*/*00.jpg")]
    pool, ground = colony_pool(colonies), _bare_ground(data, recipe, [(8, savanna), (4, shores), (1, seagrass)])
    own_ground = partial(_bare_crop, Pool(rock, lambda tile: 1, 1), recipe.crop, 0.2)

    def real(rng: Generator) -> Crop:
        if rng.random() < _UNDISTURBED:
            return mirror(pool.draw(rng, recipe.crop, on_animal=0.3), rng)
        crop = pool.draw(rng, recipe.crop, *random_view(rng, recipe.zoom), on_animal=0.3)
        return mirror(disturb(crop, rng, recipe), rng)

    def simulated(rng: Generator) -> Crop:
        bare = (own_ground if rng.random() < 0.65 else ground)(rng)
        return mirror(disturb(painted(bare, with_penguins, PENGUIN_PIXELS, rng), rng, recipe), rng)

    return Mixture(
        [
            (1 - recipe.empty_share - simulated_share, real),
            (recipe.empty_share, lambda rng: mirror(disturb(ground(rng), rng, recipe, augment.redraw_ground), rng)),
            (simulated_share, simulated),
        ]
    )


def _penguin_scenes(data: Path, without: Sequence[str]) -> tuple[list[Scene], list[Scene]]:
    """Return each colony's `train` tiles, and those of them that have no birds."""
    paths = [path for path in sorted(data.glob("penguins/*.tif")) if path.stem not in without]
    mosaics = [open_mosaic(path, PENGUIN_PIXEL_M) for path in paths]
    colonies, rock = [], []
    for one in place_labels(mosaics, LabelFiles([data / "penguins" / "labels.gpkg"])):
        areas = one.areas_of("train")
        taught = shapely.union_all(areas)
        scene = load_scene(one.mosaic, np.pad(one.points, ((0, 0), (0, 1))), taught, taught)
        colonies.append(scene)
        bare = shapely.union_all(areas[count_points(one.points, areas) == 0])
        if not bare.is_empty:
            rock.append(load_scene(one.mosaic, np.empty((0, 3)), bare, bare))
    return colonies, rock


def _bare_ground(data: Path, recipe: Recipe, more: list[tuple[float, list[Scene]]]) -> Mixture:
    beach = read_empty(data, "flights/beach/*.JPG")
    kinds = [
        (3, [picture.scene() for picture in read_empty(data, "negatives/sea-ice/*")]),
        (3, [picture.scene() for picture in read_empty(data, "negatives/ground/*")]),
        (0.6, [picture.scene() for picture in read_empty(data, "negatives/conifers.tif")]),
        (4, [picture.scaled(times).scene() for picture in beach for times in (0.3, 0.7)]),
        *more,
    ]
    pools = [(share, Pool(scenes, lambda tile: 1, 1)) for share, scenes in kinds if scenes]
    return Mixture([(share, partial(_bare_crop, pool, recipe.crop, 0.6)) for share, pool in pools])


def _bare_crop(pool: Pool, side: int, zoom: float, rng: Generator) -> Crop:
    while True:
        crop = pool.draw(rng, side, *random_view(rng, zoom))
        if not len(crop.points) and (crop.pixels[::8, ::8, 3] > 0).mean() > 0.8:
            return crop


def _lens(image: Image.Image, rng: Generator) -> Image.Image:
    """At times, make the animals only four to ten pixels long before they were enlarged."""
    return augment.coarsen(image, float(np.exp(rng.uniform(0.3, 1.2)))) if rng.random() < 0.25 else image


def _another_camera(image: Image.Image, rng: Generator, may_invert: bool = False) -> Image.Image:
    chance = rng.random()
    if may_invert and chance < 0.4:
        image = ImageOps.invert(image)
    elif chance < 0.06:
        image = image.convert("L").convert("RGB")
    elif chance < 0.2:
        bands = image.split()
        image = Image.merge("RGB", [bands[index] for index in rng.permutation(3)])
    return _lens(image, rng)
