"""The files of a comparison: its table, a raster of gains and losses for each change, and a chart for each site."""

from itertools import count, islice
from pathlib import Path

import numpy as np
import rasterio
from numpy.typing import NDArray
from PIL import Image

from ..events import Report
from ..io.atomic import numbered, staging
from ..io.csv_writer import write_csv
from ..io.history import publish_current
from ..results.schema import UNSTATED_UNIT, best_figure, prefix_of
from ..season.comparison import Change, Comparison, Trend
from ..season.surveys import file_label
from .charts import trend
from .styles import change_style


def write_comparison(
    comparison: Comparison, season: Path, folder: Path, report: Report
) -> tuple[Path, list[list[Path]]]:
    """Write a season's comparison under its plain names, and return `change.csv` and each change's rasters."""
    prefix = prefix_of(season)
    rows = [row.cells() for change in comparison.changes for row in (*change.totals, *change.zones)]
    rows += [row.cells() for row in comparison.region]
    with staging(folder) as hidden:
        made = [hidden / f"{prefix}change.csv"]
        write_csv(made[0], list(rows[0]), rows)
        for change in comparison.changes:
            whole = change.totals[0]
            for species, squares in change.squares.items():
                subject = "_".join(map(file_label, filter(None, (whole.site, species))))
                path = _free(hidden / f"{prefix}change_{subject}_{whole.date_before}_{whole.date_after}.tif")
                made += _write_map(change, squares, path)
        for site in comparison.trends:
            made.append(_free(hidden / f"{prefix}trend_{file_label(site.site)}.png"))
            trend_chart(site).save(made[-1])
        table, *pictures = publish_current(made, folder, [], report)
    rasters = (path for path in pictures if path.suffix == ".tif")
    return table, [list(islice(rasters, len(change.squares))) for change in comparison.changes]


def trend_chart(site: Trend, by_model: str = UNSTATED_UNIT) -> Image.Image:
    """Plot a site's best figures over time. `by_model` is what the model counts."""
    return trend(site.dates, {name: [best_figure(row, by_model) for row in rows] for name, rows in site.rows.items()})


def _free(path: Path) -> Path:
    """Two sites' names may look alike as parts of a file's name."""
    return next(name for name in (numbered(path, number) for number in count(1)) if not name.exists())


def _write_map(change: Change, squares: NDArray, path: Path) -> list[Path]:
    height, width = squares.shape
    profile = {"width": width, "height": height, "count": 1, "dtype": "float32", "nodata": np.nan}
    with rasterio.open(path, "w", crs=change.plane, transform=change.transform, **profile) as dataset:
        dataset.write(squares, 1)
        dataset.descriptions = ("change",)
    path.with_suffix(".qml").write_text(change_style(squares), encoding="utf-8")
    return [path, path.with_suffix(".qml")]
