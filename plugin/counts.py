"""A results GeoPackage as the panel reads it: through QGIS, into the rows of the engine's schema."""

from __future__ import annotations

import json
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

from qgis.core import QgsCoordinateTransform, QgsGeometry, QgsProject, QgsRectangle, QgsVectorLayer

from ..core.results import schema
from ..core.results.schema import CountRecord, Estimate, Row, SeasonRecord, SurveyRow, TotalRow, ZoneRow
from .common import tr
from .geopackage import GeoPackage

# QGIS reads a cell such as `NA` in a column of numbers as 0.
_NOT_A_NUMBER = "typeof(hand_count) = 'text' AND (hand_count = '' OR hand_count GLOB '*[^0-9]*')"


class Counts(GeoPackage):
    """One mosaic's `_counts.gpkg`."""

    def __init__(self, path: str | Path, record: CountRecord) -> None:
        super().__init__(path)
        self.record = record

    @property
    def parts(self) -> list[Counts]:
        """Itself, as a season has its counts."""
        return [self]

    @property
    def unit(self) -> str:
        """What people count here."""
        return self.record.unit or self.model_unit

    @property
    def model_unit(self) -> str:
        """What the model counts."""
        return schema.model_unit(self.record)

    @property
    def density_path(self) -> Path:
        """Where its density raster should be."""
        return (self.path.parent / self.record.density_path).resolve()

    def reviewed(self, near: QgsRectangle | None = None) -> list[dict[str, Any]]:
        """Return the polygons that are signed off."""
        if not self.layer("reviewed").isValid():
            return []
        rows = self.rows("reviewed", shapes=True, near=near)
        return [row for row in rows if row.get("complete") in (None, True) and not row["geom"].isEmpty()]

    def plots(self, shapes: bool = False, table: str = "plots") -> list[dict[str, Any]]:
        """Return the plots to count, or with `second_counts` those to count again, in the order of their numbers."""
        if not self.record.draws or not self.layer(table).isValid():
            return []
        typed = QgsVectorLayer(
            f"{self.uri(table)}|subset={_NOT_A_NUMBER}", "", "ogr", QgsVectorLayer.LayerOptions(False)
        )
        not_counted = {feature.id() for feature in typed.getFeatures()}
        plots = self.rows(table, shapes=shapes)
        plots = [plot | {"hand_count": None} if plot["fid"] in not_counted else plot for plot in plots]
        return sorted(plots, key=lambda plot: plot["plot"] or 0)

    def plots_left(self) -> int:
        """Return how many plots are waiting for their first observer, or if none are, for their second."""
        return self.left_in("plots") or self.left_in("second_counts")

    def left_in(self, table: str) -> int:
        """Return how many plots of a layer nobody has looked at."""
        return sum(plot["hand_count"] is None and not plot["cannot_see"] for plot in self.plots(table=table))

    def complete_counts(self) -> list[dict[str, Any]]:
        """Return the complete counts, each with the `zone` that has its outline now, which a recount may renumber."""
        entries, zones = self.rows("complete_counts", shapes=True), self.layer("zones")
        if not zones.isValid():
            return [entry | {"zone": None} for entry in entries]
        to_zones = QgsCoordinateTransform(self.layer("complete_counts").crs(), zones.crs(), QgsProject.instance())
        for entry in entries:
            shape = QgsGeometry(entry["geom"])
            shape.transform(to_zones)
            near = self.rows("zones", shapes=True, near=shape.boundingBox())
            same = (zone for zone in near if zone["geom"].symDifference(shape).area() < shape.area() / 100)
            entry["zone"] = next((zone["fid"] for zone in same), None)
        return entries

    def figures(self) -> tuple[ZoneRow, list[ZoneRow]]:
        """Return the mosaic's row, and those of its zones or else its sub-colonies, with their estimates."""
        saved = self.rows("estimates") if self.record.estimated else []
        estimates = {row["zone"]: schema.from_fields(Estimate, row) for row in saved}
        if self.record.zones:
            rows = [schema.zone_row(zone, self.record, estimates) for zone in self.rows("zones")]
        else:
            saved = self.rows("subcolony_estimates") if self.record.estimated else []
            own = {row["subcolony"]: schema.from_fields(Estimate, row) for row in saved}
            rows = [schema.zone_row(group, self.record, own) for group in self.rows("subcolonies")]
        return schema.mosaic_row(self.record, estimates), rows


class SeasonCounts(GeoPackage):
    """A `season.gpkg`."""

    def __init__(self, path: str | Path, record: SeasonRecord) -> None:
        super().__init__(path)
        self.record = record
        self._opened: dict[str, Counts | SeasonCounts] = {}

    @cached_property
    def parts(self) -> list[Counts]:
        """Its surveys' counts that are there."""
        return self.parts_of(None)

    @property
    def model_unit(self) -> str:
        """What the model counts."""
        return self.parts[0].model_unit if self.parts else schema.UNSTATED_UNIT

    def latest_surveys(self) -> list[SurveyRow]:
        """Return the rows of each site's latest season."""
        surveys = self.figures()[1]
        latest = {row.site: row.season for row in surveys}
        return [row for row in surveys if row.season == latest[row.site]]

    def parts_of(self, row: Row | None) -> list[Counts]:
        """Return those of one survey's row, or with None of all."""
        surveys = [one for one in self.record.surveys if row is None or (one.site, one.date) == (row.site, row.date)]
        links = [part.counts for survey in surveys for part in survey.parts]
        for link in set(links) - self._opened.keys():
            # The engine names a count that is missing, at the next step.
            with suppress(ValueError):
                self._opened[link] = open_results(self.path.parent / link)
        return [counts for counts in map(self._opened.get, links) if isinstance(counts, Counts)]

    def plots_left(self) -> int:
        """Return how many of the drawn plots nobody has looked at."""
        return sum(part.plots_left() for part in self.parts)

    def figures(self) -> tuple[list[TotalRow], list[SurveyRow]]:
        """Return the region's totals, and the row of each survey."""
        surveys = [SurveyRow.of_cells(row) for row in self.rows("surveys")]
        return [TotalRow.of_cells(row) for row in self.rows("totals")], surveys


def open_results(path: str | Path) -> Counts | SeasonCounts:
    """Open a count or a season.

    Raises:
        ValueError: It is neither, or it is too new. The message is for the user.
    """
    package = GeoPackage(path)
    try:
        values = {row["key"]: json.loads(row["value"]) for row in package.rows(schema.RECORD_TABLE)}
        if values["format_version"] > schema.FORMAT_VERSION:
            raise ValueError(tr("{} was written by a newer Colony Count. Upgrade to use it.").format(path))
        record = schema.for_use(schema.read_record(values), Path(path))
    except KeyError as error:
        reason = tr("{} is not the result of a count. Choose a _counts.gpkg or season.gpkg.").format(path)
        raise ValueError(reason) from error
    finally:
        package.close()
    return Counts(path, record) if isinstance(record, CountRecord) else SeasonCounts(path, record)
