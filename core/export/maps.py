"""Maps for the report: north up, in true shape, with a scale bar and coordinates."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import shapely
from affine import Affine
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import BoundaryNorm, LinearSegmentedColormap, ListedColormap, Normalize, to_rgba
from matplotlib.figure import Figure
from matplotlib.patheffects import withStroke
from matplotlib.ticker import MaxNLocator
from matplotlib.transforms import Affine2D
from mpl_toolkits.axes_grid1.anchored_artists import AnchoredSizeBar
from numpy.typing import NDArray
from PIL import Image

from ..geo import geodesy
from ..results.schema import model_unit
from .backdrop import Backdrop
from .cells import wrapped
from .charts import drawing, picture_of
from .styles import CHANGE_RAMP, change_breaks, change_labels, density_stops, round_step

_HALO = [withStroke(linewidth=2.2, foreground="white")]
_MOST_NUMBERED = 60
# Inches: the width of a page's text, the most and the least that a map takes of its height, and a row of a table.
_WIDTH, _TALLEST, _LOWEST, _ROW = 7.0, 4.4, 2.0, 0.22
# The rows that fit on a site's page under the tallest map.
_ROOM_FOR_ROWS = 5


def count_map(backdrop: Backdrop, outlines: Mapping[int, shapely.Geometry], title: str = "") -> Image.Image:
    """Draw one count, with some numbered outlines that are given in its grid's pixels."""
    matrix = backdrop.to_metres.to_shapely()
    placed = {number: shapely.affinity.affine_transform(shape, matrix) for number, shape in outlines.items()}
    return _density_map([backdrop], placed, title)


def site_map(backdrops: Sequence[Backdrop], outlines: Mapping[int, shapely.Geometry], table_rows: int) -> Image.Image:
    """Draw some counts, the later over the earlier, with numbered outlines that are given on their plane.

    The map leaves room on its page for so many rows of tables.
    """
    tallest = float(np.clip(_TALLEST - _ROW * (table_rows - _ROOM_FOR_ROWS), _LOWEST, _TALLEST))
    return _density_map(backdrops, outlines, tallest=tallest)


def change_map(squares: NDArray, transform: Affine) -> Image.Image:
    """Draw gains and losses. Losses are hatched, so that they differ from gains in grey."""
    breaks, (rows, columns) = change_breaks(squares), squares.shape
    (left, top), (right, bottom) = transform @ (0, 0), transform @ (columns, rows)
    edges = [2 * breaks[0], *breaks, 2 * breaks[-1]]
    colours = ListedColormap(CHANGE_RAMP).with_extremes(bad="#b0b0b0")
    with drawing(3.6, 2.5) as figure:
        axes = _frame(figure, (0.05, 0.05, 2.6, 2.4), (left, bottom, right, top))
        norm = BoundaryNorm(edges, len(CHANGE_RAMP))
        axes.imshow(squares, colours, norm, extent=(left, right, bottom, top), interpolation="nearest")
        if (losses := np.ma.masked_where(~(squares < breaks[1]), squares)).count():
            x, y = np.linspace(left, right, columns + 1), np.linspace(top, bottom, rows + 1)
            axes.pcolor(x, y, losses, cmap=colours, norm=norm, hatch="////", edgecolor="#00000080", linewidth=0)
        _add_scale_bar(axes)
        _add_north_arrow(axes)
        key = _inches(figure, (2.72, 0.6, 0.12, 1.3))
        key.barh(range(5), 1, 1, color=CHANGE_RAMP, hatch=["////"] * 2 + [""] * 3, edgecolor="#00000080", linewidth=0)
        key.set(xticks=[], xlim=(0, 1), ylim=(-0.5, 4.5))
        key.set_yticks(range(5), change_labels(breaks), size="small")
        key.tick_params(length=0, labelleft=False, labelright=True)
        return picture_of(figure)


def _density_map(
    backdrops: Sequence[Backdrop],
    outlines: Mapping[int, shapely.Geometry],
    title: str = "",
    tallest: float = _TALLEST,
) -> Image.Image:
    plane, unit = backdrops[0].part.plane, model_unit(backdrops[0].part.count.record)
    values = np.concatenate([one.per_m2[one.per_m2 > 0] for one in backdrops])
    # Weighted by the animals, so that the top suits a colony however much bare ground is around it.
    stops = density_stops(float(np.quantile(values, 0.97, weights=values, method="inverted_cdf")) if len(values) else 0)
    norm = Normalize(0, stops[-1][0])
    ramp = LinearSegmentedColormap.from_list(
        "", [(at / stops[-1][0], to_rgba(colour, alpha)) for at, colour, alpha in stops]
    )
    corners = np.concatenate([_surveyed_corners(one) for one in backdrops])
    (left, bottom), (right, top) = corners.min(axis=0), corners.max(axis=0)
    width = _WIDTH - 1.15
    height = float(np.clip(width * (top - bottom) / (right - left), _LOWEST, tallest))
    with drawing(_WIDTH, height + (0.6 if title else 0.35)) as figure:
        axes = _frame(figure, (0.3, 0.28, width, height), (left, bottom, right, top))
        for one in backdrops:
            place: dict[str, Any] = {"transform": Affine2D(np.array(one.to_metres).reshape(3, 3)) + axes.transData}
            axes.imshow(one.imagery, extent=(0, one.size[0], one.size[1], 0), **place)
            place |= {"extent": (0, one.cell_size[0], one.cell_size[1], 0), "interpolation_stage": "data"}
            axes.imshow(np.nan_to_num(one.per_m2), ramp, norm, interpolation="bicubic", **place)
        _add_outlines(axes, outlines)
        _add_scale_bar(axes)
        if plane:
            _add_north_arrow(axes)
            _add_degrees(axes, plane)
        key = _inches(figure, (width + 0.42, 0.28 + 0.15 * height, 0.13, 0.7 * height))
        figure.colorbar(
            ScalarMappable(norm, ramp), key, extend="max", label=f"{unit.capitalize()} per m², by the model"
        )
        axes.set_title(title)
        return picture_of(figure)


def _surveyed_corners(backdrop: Backdrop) -> NDArray:
    """Return the first and last surveyed place in each row of the imagery, on the plane."""
    is_shown = backdrop.imagery[..., 3] > 0
    (rows,), (height, width) = np.nonzero(is_shown.any(axis=1)), is_shown.shape
    x, y = np.array([0, width]), np.array([0, height])
    if len(rows):
        x = np.concatenate([is_shown[rows].argmax(axis=1), width - is_shown[rows, ::-1].argmax(axis=1)])
        y = np.concatenate([rows, rows + 1])
    return np.column_stack(backdrop.to_metres @ (x / width * backdrop.size[0], y / height * backdrop.size[1]))


def _inches(figure: Figure, box: tuple[float, float, float, float]) -> Axes:
    width, height = figure.get_size_inches()
    return figure.add_axes((box[0] / width, box[1] / height, box[2] / width, box[3] / height))


def _frame(figure: Figure, box: tuple[float, float, float, float], bounds: tuple[float, float, float, float]) -> Axes:
    """Add axes that fill a box in inches, and show some ground in its middle."""
    left, bottom, right, top = bounds
    half = 0.51 * max((right - left) / box[2], (top - bottom) / box[3]) * np.array([-1, 1])
    axes = _inches(figure, box)
    axes.set(xlim=(left + right) / 2 + half * box[2], ylim=(bottom + top) / 2 + half * box[3], xticks=[], yticks=[])
    axes.set_autoscale_on(False)
    return axes


def _add_outlines(axes: Axes, outlines: Mapping[int, shapely.Geometry]) -> None:
    """Draw polygons with their numbers. Names are left to the table, where any script can be shown."""
    (left, right), (bottom, top) = axes.get_xlim(), axes.get_ylim()
    shown = {number: shapely.clip_by_rect(shape, left, bottom, right, top) for number, shape in outlines.items()}
    rings = shapely.get_rings(shapely.get_parts(list(outlines.values())))
    if len(rings):
        line = np.concatenate([[*shapely.get_coordinates(ring), (np.nan, np.nan)] for ring in rings])
        axes.plot(*line.T, color="black", linewidth=0.7, path_effects=[withStroke(linewidth=1.7, foreground="white")])
    badge = {"boxstyle": "round,pad=0.25", "facecolor": "white", "linewidth": 0.5}
    for number, shape in shown.items() if len(shown) <= _MOST_NUMBERED else ():
        if not shape.is_empty:
            place = shape.buffer(0).point_on_surface()
            axes.text(place.x, place.y, str(number), ha="center", va="center", weight="bold", size="small", bbox=badge)


def _add_scale_bar(axes: Axes) -> None:
    metres = round_step(float(np.ptp(axes.get_xlim())), 8)
    text = f"{metres:g} m" if metres < 1000 else f"{metres / 1000:g} km"
    thickness = float(np.ptp(axes.get_ylim())) / 100
    bar = AnchoredSizeBar(axes.transData, metres, text, "lower left", 0.4, 0.6, size_vertical=thickness, label_top=True)
    bar.patch.set(linewidth=0, alpha=0.85)
    axes.add_artist(bar)


def _add_north_arrow(axes: Axes) -> None:
    arrow = {"arrowstyle": "-|>", "color": "black", "path_effects": _HALO}
    place: dict[str, Any] = {"xycoords": "axes fraction", "textcoords": "offset points", "ha": "center"}
    axes.annotate("N", (0.955, 0.97), (0, -27), arrowprops=arrow, weight="bold", path_effects=_HALO, **place)


def _add_degrees(axes: Axes, plane: str) -> None:
    """Mark round longitudes along the bottom edge, and latitudes along the left one."""
    (left, right), (bottom, top) = axes.get_xlim(), axes.get_ylim()
    to_degrees = geodesy.transformer(plane, geodesy.LONLAT).transform
    x, y = np.linspace(left, right), np.linspace(bottom, top)
    longitudes = np.unwrap(to_degrees(x, np.full_like(x, bottom))[0], period=360)
    latitudes = to_degrees(np.full_like(y, left), y)[1]
    for axis, places, degrees, sides in ((axes.xaxis, x, longitudes, "WE"), (axes.yaxis, y, latitudes, "SN")):
        ticks = np.array(MaxNLocator(4, steps=[1, 2, 5, 10]).tick_values(degrees.min(), degrees.max()))
        decimals = max(int(np.ceil(-np.log10(ticks[1] - ticks[0]) - 0.01)), 0)
        ticks = ticks[(ticks > degrees.min()) & (ticks < degrees.max())]
        labels = [f"{abs(tick):.{decimals}f}° {sides[tick >= 0]}" for tick in map(wrapped, ticks.tolist())]
        axis.set_ticks(np.interp(ticks, degrees, places), labels, size="small")
    for label in axes.get_yticklabels():
        label.set(rotation=90, va="center")
