"""The layers of a hand check, in a count's GeoPackage: drawing plots, and entering complete counts."""

import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from rasterio.windows import Window

from ..density import DensityRaster, open_density
from ..errors import VectorError
from ..geopackage import empty_layers, read_record, write_layer, write_record
from ..grid import Grid
from ..outputs import writing
from ..results import read_result
from ..sums import sum_under
from ..vectors import Field, Layer, read_features
from ..zones import areas_on_grid, figures, layer_on_grid
from .design import draw, frame_of, probabilities

# With 60 plots, on the colonies of benchmarks/check.py.
_HALF_WIDTHS_PCT = (8, 18)


@dataclass(frozen=True)
class Effort:
    """What a number of plots costs and gives.

    Attributes:
        plots: Plots to count.
        clicks: Animals in them, if the model is right.
        half_width_pct: The interval to expect with a good model, and with a poor one.
    """

    plots: int
    clicks: int
    half_width_pct: tuple[float, float]


@contextmanager
def open_count(counts_path: Path) -> Iterator[tuple[dict[str, Any], DensityRaster]]:
    """Yield a GeoPackage's record and its own density raster."""
    record, density_path = read_record(counts_path), read_result(counts_path).density_path
    with open_density(density_path) as raster:
        if any(raster.provenance[key] != record[key] for key in ("input", "model_sha256", "date")):
            raise VectorError(f"{density_path} is from another count than {counts_path}. Put the original raster back.")
        yield record, raster


def efforts(counts_path: Path, choices: list[int], limit: float) -> list[Effort]:
    """Say what each number of plots would take, without drawing any."""
    with open_count(counts_path) as (_, raster):
        frame = frame_of(raster, limit)
    listed = []
    for plots in sorted({min(choice, len(frame.cells)) for choice in choices}):
        narrowing = (60 / plots * (1 - plots / len(frame.cells))) ** 0.5
        low, high = (round(width * narrowing, 1) for width in _HALF_WIDTHS_PCT)
        listed.append(Effort(plots, round(probabilities(frame, plots) @ frame.abundance), (low, high)))
    return listed


def draw_plots(counts_path: Path, plots: int, limit: float, unit: str, seed: int | None) -> dict[str, Any]:
    """Add the `plots`, `clicks` and `complete_counts` layers, and return what the record says of the draw."""
    with open_count(counts_path) as (record, raster):
        if "check" in record and _has_hand_counts(counts_path):
            raise VectorError(
                f"{counts_path} already has hand counts, which a new draw would lose. "
                "Finish that check, or count the mosaic again and draw in the new file."
            )
        seed = secrets.randbelow(2**31) if seed is None else seed
        frame, grid = frame_of(raster, limit), raster.grid
        chances = probabilities(frame, plots)
        drawn = draw(frame, chances, np.random.default_rng(seed))
        # A plot is only its surveyed part: excluded ground can be seen, but must not be counted.
        shapes = np.array([raster.surveyed_ground(Window(*window)) for window in frame.windows[drawn].tolist()], object)
        none = np.zeros(len(drawn), np.int32)
        fields = {
            "plot": Field.of(np.arange(1, len(drawn) + 1)),
            "hand_count": Field(none, none == 0),
            "cannot_see": Field.of(none > 0),
            "probability": Field.of(chances[drawn]),
        } | figures(sum_under(raster, shapes), areas_on_grid(grid, shapes))
    check = {
        "unit": unit,
        "seed": seed,
        "plots": len(drawn),
        "plot_limit": limit,
        "plots_in_all": len(chances),
        "probabilities": chances[drawn].tolist(),
        "least_probability": float(chances.min()),
    }
    with writing(counts_path.parent):
        empty_layers(counts_path, ("plots", "estimates"))
        write_layer(counts_path, layer_on_grid("plots", grid, shapes, fields))
        nothing, no_numbers = np.empty(0, object), Field.of(np.empty(0, np.int32))
        write_layer(
            counts_path, layer_on_grid("clicks", grid, nothing, {"plot": no_numbers, "complete_count": no_numbers})
        )
        _add_complete(counts_path, grid, nothing, [], [])
        write_record(counts_path, {"check": check, "estimated": None})
    return check


def the_check(counts_path: Path, record: dict[str, Any]) -> dict[str, Any]:
    """Return what the record says of the draw, or a message if there was none."""
    if "check" not in record:
        raise VectorError(f"{counts_path} has no plots yet. Draw them first, with: colonycount check draw")
    return dict(record["check"])


def enter_zone(counts_path: Path, zone: int, count: int) -> None:
    """Record a complete hand or ground count of one zone. The latest count of a zone is the one that is used."""
    with open_count(counts_path) as (record, raster), writing(counts_path.parent):
        the_check(counts_path, record)
        zones = read_features(counts_path, "zones").on_grid(raster.grid) if record["zones"] else np.empty(0)
        if not 1 <= zone <= len(zones) or zones[zone - 1] is None:
            raise VectorError(f"{counts_path} has no zone {zone}. Zones are numbered as in summary.csv, from 1.")
        _add_complete(counts_path, raster.grid, zones[zone - 1 : zone], [zone], [count])


def enter_groups(counts_path: Path, groups: Layer) -> None:
    """Record polygons that were counted completely, each with its `hand_count`."""
    counts = hand_counts(groups)
    if np.isnan(counts).any():
        raise VectorError(f"Polygon {np.isnan(counts).argmax() + 1} of {groups.source} has no hand_count. Fill it in.")
    with open_count(counts_path) as (record, raster), writing(counts_path.parent):
        the_check(counts_path, record)
        _add_complete(counts_path, raster.grid, groups.on_grid(raster.grid), [0] * len(counts), counts.round().tolist())


def hand_counts(layer: Layer) -> NDArray:
    """Return a layer's `hand_count` column, with NaN where nobody has counted."""
    field = layer.field("hand_count")
    if field is None:
        raise VectorError(f"{layer.source} has no field hand_count. Add it, with the animals counted in each polygon.")
    counts = np.full(len(field.values), np.nan)
    for row, value in enumerate(field.as_list()):
        text = "" if value is None else str(value).strip()
        # Text such as 1.234 could be a thousand or one.
        whole = text.isdecimal() if isinstance(value, str) else value is not None and 0 <= value < 1e9
        if text and not whole:
            raise VectorError(
                f"Row {row + 1} of {layer.source} has the hand_count {value!r}. "
                "Enter a whole number, or leave it empty if it was not counted."
            )
        counts[row] = float(text or "nan")
    return counts


def _add_complete(counts_path: Path, grid: Grid, shapes: NDArray, zones: list[int], counts: list[float]) -> None:
    numbers = np.array(zones, np.int32)
    fields = {"zone": Field(numbers, numbers == 0), "hand_count": Field.of(np.array(counts, np.int32))}
    write_layer(counts_path, layer_on_grid("complete_counts", grid, shapes, fields))


def _has_hand_counts(counts_path: Path) -> bool:
    others = (read_features(counts_path, name).geometries for name in ("clicks", "complete_counts"))
    return any(map(len, others)) or not np.isnan(hand_counts(read_features(counts_path, "plots"))).all()
