"""The rows of the tables of results, and their columns."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import Any, TypeVar

from .records import CountRecord, from_fields
from .terms import UNCHECKED

CLASS_PREFIX = "abundance_"

RowType = TypeVar("RowType", bound="Row")


@dataclass(frozen=True)
class Estimate:
    """What hand counts say of some ground: `estimate` with its 95% limits, and the same as breeding pairs.

    `reviewed_pct` is the share of its surveyed ground on which the dots are the count, and `reviewed_classes` has
    those dots by class, as in `adult: 12; pup: 4`. Where people gave every animal a class, `class_estimates` has the
    figure of each, as in `adult: 410 (380 to 445); pup: 95 (70 to 126)`; `read_class_estimates` takes it apart.
    Where only a part has hand counts, so that there is no estimate, `rough_count` adds the model's count for the rest.
    """

    status: str = UNCHECKED
    unit: str | None = None
    plots: int = 0
    estimate: float | None = None
    low: float | None = None
    high: float | None = None
    pairs: float | None = None
    pairs_low: float | None = None
    pairs_high: float | None = None
    pairs_factor: float | None = None
    pairs_factor_se: float | None = None
    pairs_source: str | None = None
    reviewed_pct: float | None = None
    reviewed_classes: str | None = None
    class_estimates: str | None = None
    rough_count: float | None = None


@dataclass(frozen=True)
class Row:
    """The figures of some ground. The model's are None where none of it was surveyed.

    Attributes:
        abundance: The model's count, which is never checked.
        classes: Its part in each class, by the name of the class's field.
        area_m2: The area of the polygon.
        surveyed_m2: The area of its surveyed part.
        coverage_pct: That part's share.
        per_m2: Animals a surveyed square metre.
        is_minimum: Whether more animals are likely to be on ground that is missing.
        check: What hand counts say.
        species: Whose ground it is.
        site: The site, in a season.
        date: The day of the flight, in a season; for a total, of its last flight.
        fid: Its feature's id, in a row that was read from a file.
        geom: Its outline.
    """

    abundance: float | None = None
    classes: dict[str, float | None] = field(default_factory=dict)
    area_m2: float | None = None
    surveyed_m2: float | None = None
    coverage_pct: float | None = None
    per_m2: float | None = None
    is_minimum: bool | None = None
    check: Estimate = Estimate()
    species: str | None = None
    site: str | None = None
    date: str | None = None
    fid: int | None = None
    geom: Any = None

    def cells(self) -> dict[str, Any]:
        """Return its values by the names of their columns."""
        own = {name: value for name, value in vars(self).items() if name not in ("classes", "check", "fid", "geom")}
        return own | vars(self.check) | self.classes

    @classmethod
    def of_cells(cls: type[RowType], cells: Mapping[str, Any], **more: Any) -> RowType:
        """Make a row from the columns of one of our own tables."""
        classes = {name: value for name, value in cells.items() if name.startswith(CLASS_PREFIX)}
        return from_fields(cls, cells, **{"classes": classes, "check": from_fields(Estimate, cells)} | more)


@dataclass(frozen=True)
class ZoneRow(Row):
    """A zone, whose number is its `fid` in a count's layer `zones`; or, with no number, a whole mosaic."""

    zone: int | None = None
    zone_name: str | None = None


@dataclass(frozen=True)
class SurveyRow(Row):
    """All the ground of one site, date and species. `covers_site` is false where other dates add ground to it."""

    season: int | None = None
    covers_site: bool | None = None
    observer: str | None = None
    model: str | None = None
    warnings: str | None = None


@dataclass(frozen=True)
class TotalRow(Row):
    """A season's ground of one species, each piece from its latest flight: at one site, or with none, at all."""

    season: int | None = None
    sites: int | None = None
    first_date: str | None = None
    missing_sites: str | None = None
    warnings: str | None = None


@dataclass(frozen=True)
class LeftOutRow(Row):
    """Ground that was flown and is in no total."""

    season: int | None = None
    reason: str | None = None


@dataclass(frozen=True)
class ClassRow:
    """What a column of animals holds: a model's class, and with only one class, the ground of which species."""

    field: str
    name: str
    species: str | None = None
    scientific_name: str | None = None
    life_stage: str | None = None


def class_fields(classes: list[str]) -> list[str]:
    """Name a field for each class, such as `abundance_pup`. A single class needs none."""
    names: list[str] = []
    for name in classes if len(classes) > 1 else []:
        names.append(CLASS_PREFIX + (re.sub(r"\W+", "_", name.lower()).strip("_")[:40] or "class"))
        while names[-1] in names[:-1]:
            names[-1] += f"_{len(names)}"
    return names


def column_types(kind: type[Row]) -> dict[str, type]:
    """Return the type of each column that rows of a kind can fill, but for those of classes."""
    known = {one.__name__: one for one in (str, int, float, bool)}
    declared = {one.name: str(one.type).removesuffix(" | None") for one in (*fields(kind), *fields(Estimate))}
    return {name: known[declared[name]] for name in kind().cells()}


def read_class_estimates(text: str | None) -> dict[str, tuple[int, int, int]]:
    """Return each class's estimate and its 95% limits, from `Estimate.class_estimates`."""
    found = re.findall(r"(.+?): (\d+) \((\d+) to (\d+)\)(?:; |$)", text or "")
    return {name: (int(estimate), int(low), int(high)) for name, estimate, low, high in found}


def zone_row(cells: Mapping[str, Any], record: CountRecord, estimates: Mapping[int | None, Estimate]) -> ZoneRow:
    """Join a feature of a count's `zones`, which also has the user's own fields, to its estimate."""
    figures = {name: cells.get(name) for name in ("abundance", "area_m2", "surveyed_m2", "coverage_pct", "per_m2")}
    name, is_minimum = cells.get(record.zone_name_field or ""), cells.get("is_minimum")
    return ZoneRow(
        **figures,
        is_minimum=None if is_minimum is None else bool(is_minimum),
        classes={column: cells.get(column) for column in class_fields(record.model_classes)},
        check=estimates.get(cells["fid"], Estimate()),
        species=next((str(value or "").strip() for key, value in cells.items() if key.lower() == "species"), "")
        or None,
        fid=cells["fid"],
        geom=cells.get("geom"),
        zone=cells["fid"],
        zone_name=None if name is None else str(name),
    )


def mosaic_row(record: CountRecord, estimates: Mapping[int | None, Estimate]) -> ZoneRow:
    """Join a whole mosaic's figures to its estimate."""
    return ZoneRow(
        abundance=record.abundance,
        classes=dict(zip(class_fields(record.model_classes), record.classes.values())),
        surveyed_m2=record.surveyed_m2,
        per_m2=record.abundance / record.surveyed_m2,
        is_minimum=record.is_minimum,
        check=estimates.get(None, Estimate()),
    )
