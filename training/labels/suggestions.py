"""The squares whose labels would teach most: on the model's detections, on its doubts, and on ground of every kind.

Within each kind, squares are drawn as k-means++ draws its seeds (Arthur and Vassilvitskii 2007): in proportion
to how unlike they look to every square that is chosen or labelled already.
"""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from itertools import cycle, islice
from pathlib import Path

import numpy as np
import shapely
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import ArrayLike, NDArray
from rasterio.windows import Window

from ...core.counting import Job
from ...core.errors import MosaicError
from ...core.events import Caution, Progress, Report
from ...core.geo.grid import CELL, grow, square_sums
from ...core.geo.vectors import Field, Layer
from ...core.imagery.mosaic import gdal_settings
from ...core.imagery.reader import Reader
from ...core.inference.blocks import count_block
from ...core.inference.runtimes import Runtime, choose_runtime
from ...core.results.zones import layer_on_grid
from ...core.suitability import doubts_after, untaught
from ...core.workers import in_order

SIDE = 64
# A larger mosaic is sampled, so that a round of teaching never waits for a whole count.
MOST_TILES = 400
_BLOCK_TILES = 2
_FAINTEST = 0.08
_DOUBT_WIDTH, _SUREST_WIDTH = 0.1, 0.05
# A model that adds up its density has no threshold, and is least sure of peaks about this high.
_DOUBTFUL = 0.3
_LOOK_CELLS = 5
_TURNS = ("surest", "doubt", "detection", "ground", "doubt", "detection")


@dataclass(frozen=True)
class _Places:
    """Where a square could be centred: on peaks, and on a lattice.

    Attributes:
        xy: `(n, 2)` pixels of the grid.
        score: A peak's probability; -1 on the lattice.
        is_animal: Whether the model counts an animal there.
        kind: The number of its class.
        look: `(n, 5)` colour and roughness of the ground around.
    """

    xy: NDArray
    score: NDArray
    is_animal: NDArray[np.bool_]
    kind: NDArray
    look: NDArray


def suggest_areas(path: Path, job: Job, number: int, avoid: Sequence[Layer], report: Report) -> tuple[Layer, Layer]:
    """Return squares on surveyed ground that overlap none in `avoid`, and the model's animals in them."""
    mosaic, card = job.open(path), job.model.card
    grid = mosaic.grid
    # That an untaught model should be taught is no news here.
    for caution in mosaic.cautions:
        if caution != untaught(card):
            report(Caution(caution))
    # A seed of its own for each round keeps the same draws from coming back.
    rng = np.random.default_rng(sum(len(layer.geometries) for layer in avoid))
    with gdal_settings(), closing(Reader(mosaic)) as reader:
        places = _survey(reader, job, rng, report)
    for caution in doubts_after(card, mosaic, int(places.is_animal.sum()), mosaic.is_grey):
        report(Caution(caution))
    taken = shapely.union_all([area for layer in avoid for area in layer.on_grid(grid)]).buffer(-1)
    squares = _choose(places, taken, number, card.peak_threshold or _DOUBTFUL, (grid.width, grid.height), rng)
    if not len(squares):
        raise MosaicError(
            f"{path} has no free square of surveyed ground left to suggest. Draw an area instead.", "no_free_square"
        )
    squares = shapely.intersection(squares, grid.outline)
    shown = places.is_animal & shapely.intersects_xy(shapely.union_all(squares), places.xy)

    def fields(rows: int, **texts: ArrayLike) -> dict[str, Field]:
        # Without a CRS, only the name says which photograph a shape is on.
        texts |= {} if grid.crs else {"image": path.name}
        return {name: Field.of(np.full(rows, text, object)) for name, text in texts.items()}

    classes = {"class": np.take(card.classes, places.kind[shown]).tolist()} if len(card.classes) > 1 else {}
    # With a `split`, the squares go along with their points when the file is given as labels.
    areas = layer_on_grid("areas", grid, squares, fields(len(squares), split="train"))
    return areas, layer_on_grid("points", grid, shapely.points(places.xy[shown]), fields(shown.sum(), **classes))


def _survey(reader: Reader, job: Job, rng: np.random.Generator, report: Report) -> _Places:
    """Run the model over the mosaic, or over as much surveyed ground as is allowed, in a random order."""
    card = job.model.card
    model = replace(job.model, card=replace(card, peak_threshold=_FAINTEST)) if card.peak_threshold else job.model
    runtime = choose_runtime(model, job.device, MOST_TILES, points=True)
    windows = list(reader.mosaic.grid.blocks(_BLOCK_TILES, _BLOCK_TILES))
    most = MOST_TILES // _BLOCK_TILES**2
    if len(windows) > most:
        windows = [windows[index] for index in rng.permutation(len(windows))]

    def look(window: Window) -> _Places | None:
        return _places_in(reader.read(grow(window, card.halo)), window, card.halo, runtime, card.peak_threshold)

    none = np.empty(0)
    found = [_Places(np.empty((0, 2)), none, none > 0, none.astype(int), np.empty((0, 5)))]
    with closing(in_order(look, windows, runtime.workers)) as answers:
        for done, places in enumerate(answers, 1):
            found += [places] if places else []
            report(Progress(f"Looking at {reader.mosaic.path.name}", max(done / len(windows), (len(found) - 1) / most)))
            if len(found) > most:
                break
    return _Places(*(np.concatenate([getattr(own, name) for own in found]) for name in _Places.__annotations__))


def _places_in(pixels: NDArray | None, window: Window, halo: int, runtime: Runtime, threshold: float) -> _Places | None:
    block = count_block(pixels, window, halo, runtime)
    if pixels is None or block is None or block.candidates is None:
        return None
    peaks, corner = block.candidates, np.array([window.col_off, window.row_off])
    surveyed = square_sums(pixels[3, halo:-halo, halo:-halo] > 0, SIDE) > SIDE**2 / 2
    lattice = (np.argwhere(surveyed)[:, ::-1] + 0.5) * SIDE + corner
    xy = np.concatenate([peaks.xy, lattice])
    is_animal = (peaks.score > threshold) if threshold else (peaks.due >= 0.5)
    columns, rows = ((peaks.xy - (block.window.col_off, block.window.row_off)) // CELL).astype(int).T
    kind = block.shares[:, rows, columns].argmax(axis=0) if len(block.shares) else np.zeros(len(rows), int)
    return _Places(
        xy,
        np.concatenate([peaks.score, np.full(len(lattice), -1)]),
        np.concatenate([is_animal, np.zeros(len(lattice), bool)]),
        np.concatenate([kind, np.zeros(len(lattice), int)]),
        _looks(pixels, xy - corner + halo),
    )


def _looks(pixels: NDArray[np.uint8], xy: NDArray) -> NDArray:
    """Describe the surveyed ground around each place by its brightness, two hues, and its fine and coarse contrast."""
    red, green, blue = np.log(pixels[:3, ::2, ::2] + np.float32(16))
    light, surveyed = (red + green + blue) / 3, pixels[3, ::2, ::2] > 0
    planes = [surveyed, light, light**2, red - green, blue - green]
    cells = np.stack([square_sums(plane * surveyed, CELL // 2) for plane in planes])
    cells = np.concatenate([cells, cells[1:2] ** 2 / np.maximum(cells[:1], 1)])
    columns, rows = (xy // CELL).astype(int).T - _LOOK_CELLS // 2
    sums = sliding_window_view(cells, (_LOOK_CELLS, _LOOK_CELLS), axis=(1, 2))[:, rows, columns].sum(axis=(2, 3))
    mean, square, redness, blueness, cell_square = sums[1:] / np.maximum(sums[0], 1)
    contrasts = np.sqrt(np.maximum([square - cell_square, cell_square - mean**2], 0))
    return np.column_stack([mean, redness, blueness, *contrasts])


def _choose(
    places: _Places,
    taken: shapely.Geometry,
    number: int,
    threshold: float,
    size: tuple[int, int],
    rng: np.random.Generator,
) -> NDArray:
    """Return squares that overlap neither one another nor what is `taken`."""
    if not len(places.xy):
        return np.empty(0, object)
    # A square is moved by chance, or its animal would always be in its middle.
    moved = rng.uniform(-SIDE / 4, SIDE / 4, places.xy.shape) * (places.score[:, None] >= 0)
    corners = (places.xy + moved - SIDE / 2).round().clip(0, np.maximum(np.subtract(size, SIDE), 0))
    squares = shapely.box(*corners.T, *corners.T + SIDE)
    shapely.prepare(taken)
    is_free = ~shapely.intersects(taken, squares)
    look = places.look / (places.look.std(axis=0) + 0.02)
    unlike = np.full(len(look), 4.0)
    for known in rng.permutation(look[shapely.intersects_xy(taken, places.xy)])[:300]:
        unlike = np.minimum(unlike, ((look - known) ** 2).sum(axis=1))
    weights = {
        # Where false detections are many, true animals are found only among the highest.
        "surest": places.is_animal
        * np.exp((places.score - places.score[is_free].max(initial=0)).clip(max=0) / _SUREST_WIDTH),
        "detection": places.is_animal,
        "doubt": np.exp(-0.5 * ((places.score - threshold) / _DOUBT_WIDTH) ** 2) * (places.score >= 0),
        "ground": places.score < 0,
    }
    turns = list(islice(cycle(_TURNS), number))
    chosen: dict[int, int] = {}
    # Ground comes last, so that a square of it never takes the room that a lone animal's square needs.
    for place in sorted(range(number), key=lambda place: turns[place] == "ground"):
        if not is_free.any():
            break
        # When its own kind runs out, a turn takes a detection, and when those do, anything.
        spare = 1e-12 + 1e-6 * places.is_animal * (turns[place] != "ground")
        chance = is_free * (weights[turns[place]] + spare) * (unlike + 0.1)
        chosen[place] = index = rng.choice(len(chance), p=chance / chance.sum())
        is_free &= np.abs(corners - corners[index]).max(axis=1) >= SIDE
        unlike = np.minimum(unlike, ((look - look[index]) ** 2).sum(axis=1))
    return squares[[chosen[place] for place in sorted(chosen)]]
