"""One mosaic's GeoPackage, with the density raster that belongs to it."""

import os
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from pathlib import Path, PureWindowsPath
from typing import Any

import numpy as np
import shapely
from numpy.typing import NDArray

from ...errors import MosaicError, VectorError
from ...events import Caution, Report, ignore
from ...export.styles import layer_style
from ...geo.geodesy import on_earth
from ...geo.grid import Grid
from ...geo.vectors import Layer
from ...io.atomic import now, writing
from ...io.geopackage import add_missing_layers, write_layer
from ...io.transaction import Transaction, transaction
from ..density import DensityRaster, open_density
from ..hand_work import HandWork
from ..merging import counts_the_same, merge, merge_copy, with_versions
from ..result import Result
from ..schema import (
    BEST_FIELDS,
    CountRecord,
    Draw,
    Estimate,
    Provenance,
    Row,
    ZoneRow,
    best_cells,
    column_types,
    follow,
    from_fields,
    mosaic_row,
    zone_row,
)
from .dot_layers import DOT_LAYERS, dots_as_layer, read_dots
from .features import read_on_grid
from .hand_layers import layers_for, read_hand_work, write_changes
from .record import load_record, reading, record_in, save_record

_ESTIMATE_COLUMNS = {name: column_types(Row)[name] for name in vars(Estimate())}
_ESTIMATE_TABLES = {
    "estimates": {"zone": int} | _ESTIMATE_COLUMNS,
    "subcolony_estimates": {"subcolony": int} | _ESTIMATE_COLUMNS,
}


class CountFile:
    """A `_counts.gpkg`. It holds no connection, so the file is free between calls.

    Attributes:
        path: Absolute.
        record: What the file said of itself when it was opened, or was last changed through this object.
    """

    def __init__(self, path: Path) -> None:
        self.path = path.absolute()
        self.record = self._own(load_record(path))
        self._author = self.record.count_id

    @staticmethod
    def create(path: Path, layers: Sequence[Layer], record: CountRecord) -> None:
        """Write a new file. Programs open its first layer unless they are told otherwise."""
        for layer in layers:
            write_layer(path, layer)
        with transaction(path, write=True) as package:
            save_record(package, path, record)

    @property
    def density_path(self) -> Path:
        """Where its density raster should be."""
        return follow(self.record.density_path, self.path)

    @property
    def result(self) -> Result:
        """Its totals and files."""
        return from_fields(Result, vars(self.record), density_path=self.density_path, counts_path=self.path)

    @contextmanager
    def open_raster(self) -> Iterator[DensityRaster]:
        """Open its density raster, and make sure that it is this count's."""
        with open_density(self.density_path) as raster:
            if _run_of(raster.provenance) != _run_of(self.record):
                raise VectorError(
                    f"{self.density_path} is from another count than {self.path}. Put the original raster back."
                )
            yield raster

    def guide_of(self, draw: Draw) -> Path | None:
        """Return the raster of the taught model that a round was drawn from, if it is there and is of this ground."""
        if draw.guide is None or draw.is_inherited:
            return None
        made = self.guiding(path := follow(draw.guide, self.path))
        return path if made and draw.id not in (made.learned_from or ()) else None

    def guiding(self, path: Path) -> Provenance | None:
        """Return how a raster was made, if it is there and a model was taught for this count to make it."""
        try:
            with open_density(path) as raster:
                made = raster.provenance
        except MosaicError:
            # Without it the count's own model predicts the plots, which is as fair.
            return None
        return made if made.options.get("guides") == self.record.count_id else None

    @cached_property
    def grid(self) -> Grid:
        """The grid that it was counted on."""
        with self.open_raster() as raster:
            return raster.grid

    @cached_property
    def footprint(self) -> shapely.Geometry:
        """Its surveyed ground in the grid's pixels, to the nearest cell."""
        with self.open_raster() as raster:
            return raster.footprint(least_share=0.5)

    @cached_property
    def surveyed_cells(self) -> shapely.Geometry:
        """Every cell with any surveyed ground, in the grid's pixels."""
        with self.open_raster() as raster:
            return raster.footprint(least_share=0)

    def update(self, **changes: Any) -> None:
        """Change fields of the record. A file that already says so is not touched."""
        if replace(self.record, **changes) != self.record:
            with self._changing() as package:
                self._save(package, **changes)

    def rows(self) -> tuple[ZoneRow, list[ZoneRow]]:
        """Return the whole mosaic's row and each zone's, with the estimates that were last saved."""
        with reading(self.path) as package:
            record = self._own(record_in(package, self.path))
            saved = package.read("estimates") if record.estimated else []
            estimates = {row["zone"]: from_fields(Estimate, row) for row in saved}
            zones = [zone_row(zone, record, estimates) for zone in package.read("zones", shapes=False)]
        return mosaic_row(record, estimates), zones

    def zones(self) -> list[ZoneRow]:
        """Return the zones with their outlines in the grid's pixels, and no estimates."""
        with reading(self.path) as package:
            return [zone_row(zone, self.record, {}) for zone in read_on_grid(package, "zones", self.grid)]

    def subcolonies(self) -> NDArray:
        """Return the outline of each sub-colony in the grid's pixels."""
        with reading(self.path) as package:
            return np.array([row["geom"] for row in read_on_grid(package, "subcolonies", self.grid)], object)

    def subcolony_rows(self) -> list[ZoneRow]:
        """Return the sub-colonies as `zones` does the zones."""
        with reading(self.path) as package:
            return [zone_row(row, self.record, {}) for row in read_on_grid(package, "subcolonies", self.grid)]

    def dots(self) -> tuple[NDArray, list[dict[str, Any]]]:
        """Return the points of the layer `animals` in the grid's pixels, and the attributes of each."""
        with reading(self.path) as package:
            return read_dots(package, self.grid)

    def add_dot_layers(self) -> None:
        """Make the layers in which a person corrects the dots, if it lacks them."""
        with writing(self.path.parent):
            add_missing_layers(self.path, DOT_LAYERS, self.grid.crs)

    def take_dots(self, others: Sequence["CountFile"]) -> None:
        """Give a count that was made from another's raster the dots of that run, if one of some counts has them."""
        run = (self.record.imagery, self.record.model_sha256, self.record.date)
        same = (one for one in others if (one.record.imagery, one.record.model_sha256, one.record.date) == run)
        for donor in (one for one in same if one.record.has_points):
            dots = dots_as_layer(donor.path, self.grid.crs)
            if len(dots.geometries) or not round(donor.record.abundance):
                with writing(self.path.parent):
                    write_layer(self.path, dots)
                self.update(has_points=True)
                return

    def save_estimates(
        self, mosaic: ZoneRow, zones: Sequence[ZoneRow], subcolonies: Sequence[ZoneRow], warnings: list[str]
    ) -> None:
        """Replace the tables of estimates, and the figures that label the polygons."""
        with writing(self.path.parent):
            add_missing_layers(self.path, _ESTIMATE_TABLES, None)
        with self._changing() as package:
            for (table, columns), rows in zip(_ESTIMATE_TABLES.items(), ([mosaic, *zones], subcolonies), strict=True):
                number = next(iter(columns))
                package.delete(table)
                package.add_columns(table, columns)
                package.insert(
                    table, ({"fid": fid, number: row.zone} | vars(row.check) for fid, row in enumerate(rows, 1))
                )
            _label(package, "zones", zones)
            _label(package, "subcolonies", subcolonies)
            self._save(package, estimated=now(), check_warnings=warnings)

    def hand_work(self, report: Report = ignore) -> HandWork:
        """Return all the hand work on its imagery: its own, with what its relatives add. Nothing is written."""
        with reading(self.path) as package:
            return self._with_relatives(self._read_hand_work(package, self.grid), report)

    def edit_hand_work(self, change: Callable[[HandWork], HandWork] = lambda work: work) -> bool:
        """Save what its relatives add, with a change on top, all at once; and say whether anything was new.

        `change` is called more than once, so it must do nothing else. Saved estimates are cleared.
        """
        with reading(self.path) as package:
            before = self._read_hand_work(package, self.grid)
        after = change(self._with_relatives(before, ignore))
        if before.is_begun or after.is_begun or after.reviewed:
            with writing(self.path.parent):
                add_missing_layers(self.path, layers_for(after), self.grid.crs)
        if replace(after, versions={}) == replace(before, versions={}):
            return False
        with self._changing() as package:
            # Someone may have counted another plot in the meantime.
            before = self._read_hand_work(package, self.grid)
            after = change(self._with_relatives(before, ignore))
            origins = write_changes(package, before, after, self.grid)
            for table in filter(package.has, _ESTIMATE_TABLES):
                package.delete(table)
            for table in ("zones", "subcolonies") if self._own(record_in(package, self.path)).estimated else ():
                _label(package, table, [zone_row(row, self.record, {}) for row in package.read(table, shapes=False)])
            self._save(
                package,
                unit=after.unit,
                pairs=after.pairs,
                draws=list(after.draws.values()),
                origins=origins,
                versions=with_versions(after, self.record.count_id).versions,
                estimated=None,
                check_warnings=[],
                advice=None,
                agreement=None,
            )
        return True

    @property
    def crs(self) -> str | None:
        """The CRS of its layers, if they are tied to the Earth."""
        with reading(self.path) as package:
            return crs if on_earth(crs := package.crs("tiles")) else None

    def labels_on_map(self) -> tuple[NDArray, NDArray, NDArray]:
        """Return `HandWork.labels` of this file's own work in the mosaic's CRS, which needs no raster."""
        with reading(self.path) as package:
            return read_hand_work(package, self.path, self.record, None).labels()

    def has_hand_work(self) -> bool:
        """Say, quickly, whether this file alone holds any."""
        if self.record.draws or self.record.pairs or self.record.unit:
            return True
        with reading(self.path) as package:
            return any(package.read(table, shapes=False) for table in ("complete_counts", "reviewed"))

    def relatives(self, report: Report = ignore) -> list["CountFile"]:
        """Return the other counts of its imagery that are still there, the newest first."""
        found = []
        for link in (*self.record.relatives, *self.record.unread):
            path = follow(link, self.path)
            try:
                other = CountFile(path) if path.is_file() else None
            except VectorError as error:
                report(Caution(f"{error} Any hand counts that only it holds are not used."))
                continue
            if other and (link in self.record.relatives or other.record.imagery == self.record.imagery):
                found.append(other)
        others = [other for other in found if other.record.count_id != self.record.count_id]
        others.sort(key=lambda other: len(other.path.name))
        others.sort(key=lambda other: other.record.date, reverse=True)
        for index, other in enumerate(others):
            if any(earlier.record.count_id == other.record.count_id for earlier in others[:index]):
                # What was done in a copy of a file is not the original's doing.
                other._author += f"~{zlib.crc32(os.fsencode(other.path.name))}"
        return others

    def merged_with(self, work: HandWork, other: "CountFile") -> tuple[HandWork, int]:
        """Return some work of this count with that of a copy, and how many pieces both changed, which stay as here.

        A plot that another person counted in the copy becomes a second count.
        """
        if other.record.count_id == self.record.count_id:
            other._author = f"{other.record.count_id}~{zlib.crc32(os.fsencode(other.path))}"
        theirs, grid = other._work_to_share(self, work)
        if not counts_the_same(work, theirs):
            raise VectorError(f"The hand counts in {other.path} are of {theirs.unit}, and those here of {work.unit}.")
        factors = np.array([self.grid.width / grid.width, self.grid.height / grid.height])
        return merge_copy(work, theirs, other._author, factors, lambda: self.surveyed_cells)

    def _with_relatives(self, work: HandWork, report: Report) -> HandWork:
        for other in self.relatives(report):
            theirs, grid = other._work_to_share(self, work)
            if not counts_the_same(work, theirs):
                report(Caution(f"The hand counts in {other.path.name} are of {theirs.unit}, and are not used here."))
                continue
            factors = np.array([self.grid.width / grid.width, self.grid.height / grid.height])
            work, conflicts = merge(work, theirs, other._author, factors, lambda: self.surveyed_cells)
            if conflicts:
                report(
                    Caution(
                        f"{conflicts} of the hand counts were changed both in {self.path.name} and in "
                        f"{other.path.name}. Those in {self.path.name} are used."
                    )
                )
        return work

    def _work_to_share(self, heir: "CountFile", inherited: HandWork) -> tuple[HandWork, Grid]:
        """Return this file's own work, with the frame of each draw that a relative lacks, and the grid it is on."""
        try:
            grid, has_raster = self.grid, True
        except (MosaicError, VectorError):
            # People delete old rasters to save room.
            grid, has_raster = heir.grid, False
        with reading(self.path) as package:
            work = self._read_hand_work(package, grid)
            if not (whole := work.draws.keys() - work.frames.keys() - inherited.draws.keys()):
                return work, grid
            ground = self.surveyed_cells if has_raster else _surveyed_tiles(package, grid)
        return replace(work, frames=work.frames | dict.fromkeys(whole, ground)), grid

    def _read_hand_work(self, package: Transaction, grid: Grid) -> HandWork:
        record = self._own(record_in(package, self.path))
        return with_versions(read_hand_work(package, self.path, record, grid), self._author)

    @contextmanager
    def _changing(self) -> Iterator[Transaction]:
        with writing(self.path.parent), transaction(self.path, write=True) as package:
            yield package

    def _save(self, package: Transaction, **changes: Any) -> None:
        self.record = replace(self._own(record_in(package, self.path)), **changes)
        save_record(package, self.path, self.record)

    def _own(self, record: object) -> CountRecord:
        if not isinstance(record, CountRecord):
            raise VectorError(f"{self.path} holds a whole season. Choose one mosaic's _counts.gpkg file.")
        return record


def _run_of(made: Provenance) -> tuple[str, str, str]:
    """Return what tells one run of a model from another. 0.1.0 knew its imagery only by name."""
    return made.imagery or PureWindowsPath(made.input).name, made.model_sha256, made.date


def _label(package: Transaction, table: str, rows: Sequence[ZoneRow]) -> None:
    """Give each polygon its best figure. A file of format 1 gets the fields, and the style that shows them."""
    if not rows:
        return
    if package.add_columns(table, BEST_FIELDS):
        cells = [{"abundance": row.abundance} for row in rows]
        package.set_style(table, layer_style(Layer.of_rows(table, cells, {"abundance": float} | BEST_FIELDS)))
    for row in rows:
        package.update(table, row.fid or 0, best_cells(row))


def _surveyed_tiles(package: Transaction, grid: Grid) -> shapely.Geometry:
    return shapely.union_all([tile["geom"] for tile in read_on_grid(package, "tiles", grid) if tile["surveyed_m2"]])
