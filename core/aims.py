"""The figures that a wanted precision is about: a total, each survey, or some zones."""

from dataclasses import dataclass

import numpy as np
import shapely

from .check.estimates import CountRows, estimate_count
from .check.estimator import Interval, interval_of
from .check.rounds import half_width_pct
from .checking import Check
from .errors import VectorError
from .geo.vectors import polygons_of
from .results.schema import Estimate, Goal, Row
from .results.store import CountFile, SeasonFile
from .season.season import Season
from .season.surveys import Survey


@dataclass(frozen=True)
class Aim:
    """One figure that is to be precise.

    Attributes:
        name: How a message names it.
        found: What the hand work says of it so far.
        grounds: The counts that it rests on, with its ground in each one's pixels, or None for all of that.
    """

    name: str
    found: Estimate
    grounds: dict[CountFile, shapely.Geometry | None]

    @property
    def interval(self) -> Interval | None:
        """Its figure and limits, if it has them."""
        return interval_of(self.found)

    @property
    def width_pct(self) -> float | None:
        """Half its interval, in per cent, if it has one."""
        return None if self.interval is None else half_width_pct(self.interval)


def aims_of(check: Check, goal: Goal, rows: CountRows | None = None) -> list[Aim]:
    """Estimate each figure that a goal is about. `rows` are one mosaic's estimates, if they have just been made."""
    refuse_unknown_zones(check, goal)
    if isinstance(check.file, SeasonFile):
        return _in_season(check, Season.open(check.file), goal)
    rows = rows or estimate_count(check.file)
    if not goal.zones:
        return [Aim("The total", rows.mosaic.check, {check.file: None})]
    zones = [zone for zone in rows.zones if zone.zone in goal.zones and zone.abundance is not None]
    outline = check.file.grid.outline
    return [Aim(f"Zone {zone.zone}", zone.check, {check.file: zone.geom.intersection(outline)}) for zone in zones]


def refuse_unknown_zones(check: Check, goal: Goal) -> None:
    """Raise a message if a goal names a zone that the file lacks."""
    if not goal.zones:
        return
    zones = check.file.zones() if isinstance(check.file, CountFile) else check.file.input_zones()
    if unknown := set(goal.zones) - {zone.zone for zone in zones if zone.geom is not None}:
        raise VectorError(f"{check.file.path} has no zone {min(unknown)}. Zones are numbered as in its tables, from 1.")


def _in_season(check: Check, season: Season, goal: Goal) -> list[Aim]:
    chosen = {count.path: count for count in check.counts}
    surveys = {
        (survey.record.site, survey.record.date): survey
        for survey in season.surveys
        if any(part.count.path in chosen for part in survey.parts)
    }

    def grounds(survey: Survey, outline: shapely.Geometry | None = None) -> dict[CountFile, shapely.Geometry | None]:
        if outline is None:
            return {chosen[part.count.path]: None for part in survey.parts}
        on_plane = survey.from_lonlat(np.array([outline]))
        parts = {
            part: part.to_grid(polygons_of(shapely.intersection(on_plane, part.extent)))[0] for part in survey.parts
        }
        return {chosen[part.count.path]: ground for part, ground in parts.items() if ground is not None}

    def survey_of(row: Row) -> Survey | None:
        return surveys.get((row.site or "", row.date or ""))

    if goal.zones:
        zones = [row for row in season.zone_rows if row.zone in goal.zones and row.abundance is not None]
        return [
            Aim(f"{survey.name}, zone {row.zone}", row.check, grounds(survey, row.geom))
            for row in zones
            if (survey := survey_of(row))
        ]
    if goal.each_survey or len(surveys) < len(season.surveys):
        # The bare ground between the zones of some species is nobody's figure.
        rows = [row for row in season.survey_rows if row.species in season.species]
        return [Aim(survey.name, row.check, grounds(survey)) for row in rows if (survey := survey_of(row))]
    return [
        Aim(
            f"{row.season}, {row.species or 'all species'}",
            row.check,
            {count: None for one in surveys.values() if one.season == row.season for count in grounds(one)},
        )
        for row in season.total_rows
        if row.species in season.species
    ]
