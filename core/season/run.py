"""Counting every mosaic of a survey table, and gathering them into a season."""

from collections import defaultdict
from contextlib import closing
from dataclasses import dataclass, replace
from itertools import combinations
from pathlib import Path

import numpy as np
import shapely

from ... import __version__
from ..batch import Order, count_batch, stray_caution
from ..check.pairs import species_key, with_factor
from ..counting import Job, default_paths
from ..errors import ColonyCountError, LockedError, NotPlacedError, TableError
from ..events import Caution, Progress, Report
from ..geo import geodesy
from ..io.atomic import now
from ..results.placed import PlacedCount, sum_over
from ..results.schema import (
    IS_A_MINIMUM,
    MissingFlight,
    PairsFactor,
    PartRecord,
    SeasonRecord,
    SurveyRecord,
    ZoneRow,
    link_to,
)
from ..results.store import CountFile, SeasonFile
from .align import overlap_m2, overlapping
from .manifest import BadRow, Flight
from .seams import join
from .season import Season
from .surveys import Survey, file_label


@dataclass(frozen=True)
class Plan:
    """What a season is made from.

    Attributes:
        table: The survey table.
        flights: Its rows that can be used.
        bad_rows: The others.
        zones: Polygons that each get a count, in longitude and latitude.
        taxa: The `scientific_name` and `life_stage` that the user gave each class.
    """

    table: Path
    flights: list[Flight]
    bad_rows: list[BadRow]
    zones: list[ZoneRow]
    taxa: dict[str, dict[str, str]]


@dataclass(frozen=True)
class _CountedFlight:
    flight: Flight
    placed: PlacedCount
    strays: list[CountFile]


def count_season(plan: Plan, job: Job, path: Path, report: Report) -> tuple[Season | None, list[str]]:
    """Count what has changed, and return the season that belongs at `path`, and a message for each flight that failed.

    There is no season if no flight could be counted. Hand work is brought into the counts; the tables are not written.

    Raises:
        TableError: Flights of one survey give the same animals different species.
    """
    earlier = SeasonFile.all_at(path)
    counted, missing = _count_flights(plan.flights, job, path.parent / "mosaics", report)
    failures = [flight.reason for flight in missing]
    missing += [MissingFlight(row.site, row.date, row.message) for row in plan.bad_rows if not row.is_duplicate]
    for own in counted.values():
        _refuse_shared_by_species(own, plan.zones)
    surveys = [_survey(own, missing, job, path) for own in counted.values()]
    if not surveys:
        return None, failures
    for date in {survey.record.date for survey in surveys}:
        _caution_neighbours([survey for survey in surveys if survey.record.date == date])
    _caution_copies(list(counted.values()), surveys)
    for survey in surveys:
        survey.gather_hand_work()
        for warning in survey.record.warnings:
            report(Caution(f"{survey.name}: {warning}"))
    record = SeasonRecord(
        version=__version__,
        date=now(),
        table=str(plan.table.absolute()),
        surveys=[survey.record for survey in surveys],
        failures=[row.message for row in plan.bad_rows] + failures,
        missing=missing,
        zones=bool(plan.zones),
    )
    return Season(path, _with_earlier(record, plan.taxa, earlier), surveys, plan.zones), failures


def _with_earlier(record: SeasonRecord, taxa: dict[str, dict[str, str]], earlier: list[SeasonFile]) -> SeasonRecord:
    """Keep what people gave the season by hand."""
    factors: list[PairsFactor] = []
    known: dict[str, dict[str, str]] = defaultdict(dict)
    for season in earlier:
        for factor in reversed(season.record.pairs):
            factors = with_factor(factors, factor)
        record = replace(record, estimated=season.record.estimated or record.estimated)
    for given in (*(season.record.taxa for season in earlier), taxa):
        for name, terms in given.items():
            known[name] |= terms
    return replace(record, pairs=factors, taxa=dict(known))


def _count_flights(
    flights: list[Flight], job: Job, folder: Path, report: Report
) -> tuple[dict[tuple[str, str], list[_CountedFlight]], list[MissingFlight]]:
    """Return the counts of each site and date, in order, and the flights that have none."""

    def progress_only(event: Progress | Caution) -> None:
        # A flight's warnings are given with its survey.
        if isinstance(event, Progress):
            report(event)

    labels = [f"{file_label(flight.site)}_{flight.date}" for flight in flights]
    orders = [
        Order(flight.mosaic, *default_paths(flight.mosaic, folder, f"_{label}"), label, flight.supplied)
        for flight, label in zip(flights, labels, strict=True)
    ]
    with closing(count_batch(orders, job, reuse=True, report=progress_only)) as batch:
        outcomes = list(zip(flights, batch, strict=True))
    counted, missing, planes = defaultdict(list), [], dict[str, str | None]()
    for flight, outcome in sorted(outcomes, key=lambda pair: (pair[0].site.casefold(), pair[0].date)):
        if isinstance(outcome, LockedError):
            raise outcome
        try:
            if isinstance(outcome, ColonyCountError):
                raise outcome
            placed = PlacedCount.on_earth(outcome.count, planes.get(flight.site))
        except ColonyCountError as error:
            # The usual remedy, a pixel size, would not place it among the others.
            unplaced = f"{flight.mosaic} is not tied to the Earth. Georeference it, or name its CRS with --crs."
            reason = unplaced if isinstance(error, NotPlacedError) else error
            missing.append(MissingFlight(flight.site, flight.date, f"{flight.place}: {reason}"))
            continue
        planes[flight.site] = placed.plane
        counted[flight.site, flight.date].append(_CountedFlight(flight, placed, outcome.strays))
    return counted, missing


def _survey(counted: list[_CountedFlight], missing: list[MissingFlight], job: Job, path: Path) -> Survey:
    site, date = counted[0].flight.site, counted[0].flight.date
    # A flight's own edge may lie inside the next flight.
    cautions = [text for one in counted for text in one.placed.count.record.warnings if IS_A_MINIMUM not in text]
    in_use = {Path(link).name for one in counted for link in one.placed.count.record.relatives}
    cautions += [stray_caution(stray) for one in counted for stray in one.strays if stray.path.name not in in_use]
    details = _details([one.flight for one in counted], cautions)
    joined = join([one.placed for one in counted], lambda event: cautions.append(event.message))
    covered = {index: flight for index, flight in enumerate(joined.flights) if index not in joined.parts}
    is_whole = not any(flight.site == site and flight.date in ("", date) for flight in missing)
    if not is_whole:
        cautions.append("A row of this site could not be counted, so the survey may be incomplete.")
    if joined.is_minimum:
        cautions.append(f"The count {IS_A_MINIMUM}.")

    def records(placed: dict[int, PlacedCount]) -> list[PartRecord]:
        return [
            PartRecord(link_to(one.count.path, path), one.shift, counted[index].flight.details)
            for index, one in placed.items()
        ]

    record = SurveyRecord(
        site=site,
        date=date,
        details=details,
        plane=str(counted[0].placed.plane),
        parts=records(joined.parts),
        is_minimum=joined.is_minimum or not is_whole,
        is_whole=is_whole,
        warnings=list(dict.fromkeys(cautions)),
        covered=records(covered),
        excluded=shapely.to_wkt(_excluded(joined.flights, job), rounding_precision=2),
    )
    return Survey.of(record, [one.count for one in joined.parts.values()], [one.count for one in covered.values()])


def _refuse_shared_by_species(counted: list[_CountedFlight], zones: list[ZoneRow]) -> None:
    """Refuse a survey whose flights give the same animals different species, unless zones settle it.

    One model counts both flights. A seam would give the animals to either species by chance, and keeping both flights
    would count each of them twice.
    """
    usual = _details([one.flight for one in counted], []).get("species")
    named = [(one.flight.details.get("species", usual), one) for one in counted]
    for (name, one), (other_name, other) in combinations(named, 2):
        if species_key(name) == species_key(other_name) or not overlap_m2(one.placed, other.placed):
            continue
        if (animals := _animals_outside_species_zones(one.placed, other.placed, zones)) >= 1:
            raise TableError(
                f"{one.flight.site}, {one.flight.date}: {one.flight.mosaic.name} ({name}) and "
                f"{other.flight.mosaic.name} ({other_name}) overlap, and nothing says which species the animals on "
                f"their shared ground are (about {animals:,.0f}). Draw zones that cover that ground, name each one's "
                "species in a field called species, and count the survey again with them. Or count each species with "
                "its own model, table and folder. The mosaics' counts are kept."
            )


def _animals_outside_species_zones(one: PlacedCount, other: PlacedCount, zones: list[ZoneRow]) -> float:
    """Return the most animals that either of two flights has on shared ground where no zone names a species."""
    shared, plane = one.footprint.intersection(other.footprint).buffer(0), str(one.plane)
    (around,) = geodesy.reproject(np.array([shared.envelope]), plane, geodesy.LONLAT)
    if near := [zone.geom for zone in zones if zone.species and around.intersects(zone.geom)]:
        shapes = geodesy.reproject(np.array(near, object), geodesy.LONLAT, plane)
        shared -= shapely.union_all(shapely.buffer(shapes, 0))
    return max(float(sum_over([flight], np.array([shared])).abundance[0]) for flight in (one, other))


def _details(flights: list[Flight], cautions: list[str]) -> dict[str, str]:
    """Return the first filled cell of each column. Rows of one species should agree on how it is counted."""
    details: dict[str, str] = {}
    for flight in flights:
        details = flight.details | details
        is_same_species = species_key(flight.details.get("species")) in ("", species_key(details.get("species")))
        for name, text in flight.details.items():
            if is_same_species and name.startswith(("pairs", "unit")) and details[name].casefold() != text.casefold():
                cautions.append(f"Its rows differ in {name}; {details[name]} is used.")
    return details


def _excluded(flights: list[PlacedCount], job: Job) -> shapely.Geometry:
    if job.exclude is None:
        return shapely.Polygon()
    inside = [
        flight.to_plane(shapely.intersection(job.exclude.on_grid(flight.count.grid), flight.count.grid.outline))
        for flight in flights
    ]
    return shapely.union_all(shapely.buffer(np.concatenate(inside), 0))


def _caution_copies(counted: list[list[_CountedFlight]], surveys: list[Survey]) -> None:
    """Warn of one picture under two dates, as when a year's mosaic is saved over another's. It reads as no change."""
    first_with: dict[str, Flight] = {}
    for own, survey in zip(counted, surveys, strict=True):
        for one in own:
            first = first_with.setdefault(one.placed.count.record.imagery, one.flight)
            if first.date != one.flight.date:
                survey.record.warnings.append(
                    f"{one.flight.mosaic.name} is a copy of {first.mosaic.name} of {first.date}, so one of those dates "
                    "has the wrong imagery. Put the right file back, and count the survey again."
                )


def _caution_neighbours(surveys: list[Survey]) -> None:
    owners = [survey.record for survey in surveys for _ in survey.parts]
    counts = [part.count for survey in surveys for part in survey.parts]
    for index, other, area in overlapping(counts, [record.site for record in owners]):
        owners[index].warnings.append(
            f"It shares {area:,.0f} m² with {owners[other].site} on the same date. Both rows count the animals there, "
            "and the totals count them once. If they are one site, give them one name."
        )
