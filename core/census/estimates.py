"""From hand counts to the estimates of a mosaic and its zones, in its GeoPackage."""

from dataclasses import asdict, dataclass
from datetime import datetime, timezone
from pathlib import Path
from typing import Any

import numpy as np
import shapely
from numpy.typing import NDArray

from ..density import DensityRaster
from ..errors import VectorError
from ..events import Caution, Report
from ..geopackage import empty_layers, write_layer, write_record
from ..outputs import publish, staging
from ..pictures import scatter
from ..sums import sum_under
from ..vectors import Field, Layer, polygons_of, read_features
from .counted import SLIVER, Counted, read_complete, read_plots
from .estimator import FEWEST_IN_ZONE, FEWEST_PLOTS, Interval, Sample
from .plots import open_count, the_check

NOT_ENOUGH = "not enough checked"
_TEXT_COLUMNS = ("status", "unit", "pairs_source")
_NUMBER_COLUMNS = ("estimate", "low", "high", "pairs", "pairs_low", "pairs_high", "pairs_factor", "pairs_factor_se")


@dataclass(frozen=True)
class PairsFactor:
    """The user's own figure for breeding pairs an animal counted, with its standard error and source."""

    pairs_factor: float
    pairs_factor_se: float
    pairs_source: str


class _Evidence:
    """Everything that was counted by hand, ready to give an estimate for any ground."""

    def __init__(self, counts_path: Path, check: dict[str, Any], raster: DensityRaster, report: Report) -> None:
        self._raster = raster
        self.plots, chances, hidden = read_plots(counts_path, check, raster)
        self.complete, waiting = read_complete(counts_path, raster)
        self._known_ground = shapely.union_all(self.complete.shapes)
        done, drawn = len(chances), check["plots"]
        self._census = done == check["plots_in_all"]
        self.predictors: NDArray
        counts, self.predictors = (
            self.plots.within(raster.grid.outline, raster) if done else (np.empty(0), np.empty((0, 2)))
        )
        self._sample = None
        if done >= min(FEWEST_PLOTS, check["plots_in_all"]):
            if self.complete.counts.size:
                counts, predictors = self.plots.within(raster.grid.outline - self._known_ground, raster)
            else:
                predictors = self.predictors
            self._sample = Sample(counts, predictors, chances * done / drawn, check["least_probability"] * done / drawn)
        cautions = {
            f"Only {done} plots are counted, and {FEWEST_PLOTS} are needed: {NOT_ENOUGH}.": self._sample is None,
            f"{drawn - done - hidden} of the {drawn} plots are not counted yet. Count them all: stopping when the "
            "interval looks narrow makes it too narrow.": self._sample and done + hidden < drawn,
            f"{hidden} of the plots could not be seen. The estimate takes them to be like the others.": hidden,
            f"{waiting} of the outlined groups have no count yet, and are left out.": waiting,
        }
        for message, applies in cautions.items():
            if applies:
                report(Caution(message))

    def estimate(self, ground: shapely.Geometry, fewest: int) -> tuple[str, int, Interval | None]:
        """Return the status, the plots that lie on this ground, and its estimate."""
        known = float(self.complete.within(ground, self._raster)[0].sum()) if self.complete.counts.size else 0
        rest = polygons_of(np.array([ground - self._known_ground]))
        sums = sum_under(self._raster, rest)
        plots = int(
            np.sum(
                shapely.area(shapely.intersection(self.plots.shapes, rest[0]))
                > SLIVER * shapely.area(self.plots.shapes)
            )
        )
        sliver_m2 = SLIVER * self._known_ground.area * self._raster.grid.pixel_m2
        if sums.surveyed_m2[0] <= sliver_m2 and ground.intersection(self._known_ground).area > SLIVER * ground.area:
            return "complete count", plots, Interval(known, known, known)
        if self._sample is None or not plots or (plots < fewest and not self._census):
            return NOT_ENOUGH, plots, None
        totals = np.array([sums.abundance[0], sums.presence[0]])
        interval = self._sample.estimate(*self.plots.within(rest[0], self._raster), totals).plus(known)
        return "complete count" if self._census else "checked", plots, interval


def estimate_count(counts_path: Path, pairs: PairsFactor | None, report: Report) -> dict[str, Any]:
    """Write the `estimates` table and the plot of hand against model counts, and return the mosaic's row.

    A pairs factor is kept, and used again until another is given.
    """
    with open_count(counts_path) as (record, raster):
        check = the_check(counts_path, record)
        pairs = pairs or (PairsFactor(**record["pairs"]) if record.get("pairs") else None)
        if pairs and check["unit"] == "animals":
            raise VectorError(
                f"The plots of {counts_path} do not say what is counted, so no pairs factor applies. Draw with --unit."
            )
        evidence = _Evidence(counts_path, check, raster, report)
        # A ground count may reach beyond the imagery, and all of it belongs to the total.
        everything = shapely.union_all([raster.grid.outline, *evidence.complete.shapes])
        rows = [_row(None, *evidence.estimate(everything, 1), check["unit"], pairs)]
        zones = read_features(counts_path, "zones").on_grid(raster.grid) if record["zones"] else np.empty(0, object)
        touched = set(
            shapely.STRtree(zones).query(np.concatenate([evidence.plots.shapes, evidence.complete.shapes]))[1].tolist()
        )
        for index, zone in enumerate(zones):
            figures = evidence.estimate(zone, FEWEST_IN_ZONE) if index in touched else (NOT_ENOUGH, 0, None)
            rows.append(_row(index + 1, *figures, check["unit"], pairs))
    with staging(counts_path.parent) as hidden:
        plot_path = _save_plot(
            evidence.plots, evidence.predictors, check["unit"], hidden, counts_path, record.get("plot_name")
        )
        write_record(counts_path, {"estimated": None})
        empty_layers(counts_path, ["estimates"])
        write_layer(counts_path, _table(rows))
        date = datetime.now(timezone.utc).isoformat(timespec="seconds")
        write_record(
            counts_path,
            {"estimated": date, "pairs": pairs and asdict(pairs), "plot_name": plot_path and plot_path.name},
        )
    return rows[0] | {
        "abundance": record["abundance"],
        "is_minimum": record["is_minimum"],
        "plot_path": plot_path,
        "zones": rows[1:],
    }


def _row(
    zone: int | None, status: str, plots: int, interval: Interval | None, unit: str, pairs: PairsFactor | None
) -> dict[str, Any]:
    row = dict.fromkeys((*_TEXT_COLUMNS, *_NUMBER_COLUMNS)) | {
        "zone": zone,
        "status": status,
        "unit": unit,
        "plots": plots,
    }
    if interval:
        row |= asdict(interval)
    if interval and pairs:
        converted = interval.times(pairs.pairs_factor, pairs.pairs_factor_se)
        row |= asdict(pairs) | {"pairs": converted.estimate, "pairs_low": converted.low, "pairs_high": converted.high}
    return row


def _table(rows: list[dict[str, Any]]) -> Layer:
    zones = np.array([row["zone"] or 0 for row in rows])
    fields = {"zone": Field(zones, zones == 0), "plots": Field.of(np.array([row["plots"] for row in rows]))}
    for names, kind in ((_TEXT_COLUMNS, object), (_NUMBER_COLUMNS, float)):
        fields |= {name: Field.of(np.array([row[name] for row in rows], kind)) for name in names}
    return Layer("estimates", np.empty(0, object), None, fields)


def _save_plot(
    plots: Counted, predictors: NDArray, unit: str, hidden: Path, counts_path: Path, earlier: str | None
) -> Path | None:
    if not plots.counts.size:
        return None
    made, counts_path = hidden / "check.png", counts_path.absolute()
    title = f"{len(plots.counts)} plots, {plots.counts.sum():,.0f} {unit} counted by hand"
    scatter(predictors[:, 0], plots.counts, "Model's count", "Hand count", title).save(made)
    wanted = counts_path.with_name(f"{counts_path.stem.removesuffix('_counts')}_check.png")
    # The plot of this same check is brought up to date; any other file keeps its name.
    if earlier and earlier.startswith(wanted.stem) and earlier.endswith(".png"):
        return made.replace(wanted.with_name(Path(earlier).name))
    return publish([made], [wanted])[0]
