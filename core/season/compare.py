"""Change between the surveys of a site, on only the ground that both cover."""

import math
from collections import defaultdict
from dataclasses import dataclass, replace
from datetime import date
from itertools import combinations
from typing import Any

import numpy as np
import shapely

from ..check.estimator import change_between, interval_of
from ..check.pairs import species_key
from ..results.placed import sum_over
from ..results.schema import CLASS_PREFIX, Estimate, Row, ZoneRow
from ..results.zones import MINIMUM_FROM
from .align import EDGE_M, find_shift
from .change_squares import change_squares
from .comparison import REGION, Change, ChangeRow, Comparison, Trend
from .season import Season
from .shifted import Shifted
from .species import Species
from .surveys import Survey

_SAME_STAGE_DAYS = 14
_SAME_PIXEL_RATIO = 1.2
_SUMMED = ("shared_m2", "before", "after", "change", "left_out_before", "left_out_after")


@dataclass(frozen=True)
class _Compared:
    """The change on one species' part of the ground that two surveys share."""

    row: ChangeRow
    before: Shifted
    after: Shifted
    shared: shapely.Geometry


def compare(season: Season) -> Comparison:
    """Compare each piece of a survey's ground with the last survey of its site that covers it."""
    sites = defaultdict(list)
    for survey in season.surveys:
        sites[survey.record.site].append(survey)
    comparison, compared = Comparison(), []
    for site, surveys in sites.items():
        aligned = [Shifted(surveys[0], season)]
        pairs = []
        for survey in surveys[1:]:
            own = _pairs_for(survey, aligned, season)
            aligned.append(own[0][1] if own else Shifted(survey, season))
            pairs += reversed(own)
        if len(surveys) > 1 and not pairs:
            dates = " and ".join(one.date for one in aligned)
            comparison.refusals.append(f"{site}: {dates} are not compared, because they share no ground.")
        for before, after, shared in pairs:
            if reason := _why_not(before, after):
                comparison.refusals.append(
                    f"{site}: {before.date} and {after.date} are not compared, because {reason}."
                )
                continue
            cautions = _cautions(before, after)
            comparison.cautions.extend(f"{site}, {before.date} and {after.date}: {text}" for text in cautions)
            grounds = _species_grounds([before, after], shared, season)
            totals, zones = _rows(before, after, shared, grounds, " ".join(cautions), season)
            squares = change_squares(before, after, shared, grounds, season)
            comparison.changes.append(Change(totals, zones, *squares, before.survey.record.plane))
            for row, ground in zip(totals, grounds.values(), strict=True):
                compared.append(_Compared(row, before, after, shared.intersection(ground).buffer(0)))
        if pairs and not any(_why_not(*pair) for pair in combinations(aligned, 2)):
            comparison.trends.extend(_trend(site, aligned, season))
    return replace(comparison, region=_region(compared, season))


def _region(compared: list[_Compared], season: Season) -> list[ChangeRow]:
    groups = defaultdict(list)
    for one in compared:
        seasons = one.before.survey.season, one.after.survey.season
        if seasons[0] != seasons[1]:
            groups[seasons, species_key(one.row.species)].append(one)
    rows = []
    for group in (groups[key] for key in sorted(groups)):
        if len(sites := sorted({one.row.site for one in group})) < 2:
            continue
        sums: dict[str, Any] = {name: sum(getattr(one.row, name) for one in group) for name in _SUMMED}
        row = ChangeRow(
            site=REGION,
            species=group[0].row.species,
            zone=None,
            zone_name=None,
            date_before=max(one.before.date for one in group),
            date_after=max(one.after.date for one in group),
            change_pct=100 * sums["change"] / sums["before"] if sums["before"] >= 1 else None,
            warnings=f"It has only the ground that both seasons cover, at {'; '.join(sites)}.",
            classes={name: sum(one.row.classes.get(name, 0) for one in group) for name in group[0].row.classes},
            **sums,
        )
        before = season.evidence.estimate([one.before.tallies(np.array([one.shared]))[0] for one in group])
        after = season.evidence.estimate([one.after.tallies(np.array([one.shared]))[0] for one in group])
        rows.append(_with_checked_change(row, before, after))
    return rows


def _pairs_for(
    survey: Survey, earlier: list[Shifted], season: Season
) -> list[tuple[Shifted, Shifted, shapely.Geometry]]:
    """Return the earlier surveys to compare one with, latest first, each with its own shift and shared ground."""
    pairs: list[tuple[Shifted, Shifted, shapely.Geometry]] = []
    compared = shapely.Polygon()
    for before in reversed(earlier):
        left = (before.footprint.intersection(survey.footprint) - compared).buffer(-EDGE_M)
        if left.is_empty or (pairs and not _holds_animals(left, before, pairs[0][1])):
            continue
        after = Shifted(survey, season, find_shift(before.parts, survey.parts))
        shared = (before.footprint.intersection(after.footprint) - compared).buffer(0)
        if shared.area:
            pairs.append((before, after, shared))
            compared |= before.footprint
    return pairs


def _holds_animals(ground: shapely.Geometry, *surveys: Shifted) -> bool:
    return any(sum_over(survey.parts, np.array([ground])).abundance[0] >= 1 for survey in surveys)


def _why_not(before: Shifted, after: Shifted) -> str | None:
    names = [one.survey.record.details.get("species") for one in (before, after)]
    species = {species_key(name): name.casefold() for name in names if name}
    for kinds in ({*before.units, *after.units}, set(species.values())):
        if len(kinds) > 1:
            return f"they count different things: {' and '.join(sorted(map(str, kinds)))}"
    return None


def _cautions(before: Shifted, after: Shifted) -> list[str]:
    records = [part.count.record for part in (*before.parts, *after.parts)]
    sizes_cm = [100 * record.input_pixel_m for record in records]
    days = (date.fromisoformat(after.date) - date.fromisoformat(before.date)).days
    apart = round(abs(days - 365.25 * round(days / 365.25)))
    cautions = []
    if len({record.model_sha256 for record in records}) > 1:
        cautions.append("They were counted with different models.")
    if max(sizes_cm) > _SAME_PIXEL_RATIO * min(sizes_cm):
        cautions.append(f"Their pixel sizes differ ({min(sizes_cm):.3g} and {max(sizes_cm):.3g} cm).")
    if apart > _SAME_STAGE_DAYS:
        cautions.append(f"They are {apart} days apart in the season, and attendance changes through it.")
    if after.shift is None:
        cautions.append("The shift between them could not be measured, so zones may not cover the same ground.")
    return cautions


def _everything(surveys: list[Shifted]) -> shapely.Geometry:
    return shapely.union_all([part.extent.buffer(1) for survey in surveys for part in survey.parts])


def _species_grounds(
    surveys: list[Shifted], shared: shapely.Geometry, season: Season
) -> dict[str | None, shapely.Geometry]:
    """Divide some surveys' ground among the species that are on its shared part. One that is alone has it all."""
    everything = _everything(surveys)
    naming = next((one for one in reversed(surveys) if one.survey.record.details.get("species")), surveys[-1]).survey
    species = Species(season.surveys, season.input_zones)
    grounds = {}
    for own in species.grounds(naming, *naming.place(season.input_zones, everything), everything):
        part = np.array([shared.intersection(own.ground).buffer(0)])
        # Bare ground between the zones is nobody's.
        if part[0].area and (
            own.species or any(sum_over(one.parts, part).abundance[0] >= MINIMUM_FROM for one in surveys)
        ):
            grounds[own.species] = own.ground
    if len(grounds) > 1:
        return grounds
    # Species that only the model's classes tell apart share their ground and their check, and the name says so.
    in_classes = sorted({one.scientific_name for one in season.classes if one.scientific_name})
    return {" + ".join(in_classes) if len(in_classes) > 1 else next(iter(grounds), None): everything}


def _rows(
    before: Shifted,
    after: Shifted,
    shared: shapely.Geometry,
    grounds: dict[str | None, shapely.Geometry],
    warnings: str,
    season: Season,
) -> tuple[list[ChangeRow], list[ChangeRow]]:
    """Return the `totals` and the `zones` of a `Change`."""
    zones, shapes = before.survey.place(season.input_zones, shared)
    only_species = None if len(grounds) > 1 else next(iter(grounds))
    subjects = [*(ZoneRow(species=name) for name in grounds), *zones]
    whole = np.array([*grounds.values(), *shapes], object)
    compared = shapely.buffer(shapely.intersection(whole, shared), 0)
    first, second = (sum_over(survey.parts, np.concatenate([compared, whole])) for survey in (before, after))
    estimates = zip(before.estimates(compared), after.estimates(compared), strict=True)
    spelled = Species(season.surveys, season.input_zones).spelled
    rows = []
    for index, (zone, checked) in enumerate(zip(subjects, estimates, strict=True)):
        then, now = float(first.abundance[index]), float(second.abundance[index])
        classes: dict[str, float] = {}
        for column in first.classes:
            name, old, new = column.removeprefix(CLASS_PREFIX), first.classes[column], second.classes[column]
            values = {"before": old[index], "after": new[index], "change": new[index] - old[index]}
            classes |= {f"{when}_{name}": float(value) for when, value in values.items()}
        row = ChangeRow(
            site=before.survey.record.site,
            zone=zone.zone,
            zone_name=zone.zone_name,
            date_before=before.date,
            date_after=after.date,
            shared_m2=compared[index].area,
            before=then,
            after=now,
            change=now - then,
            change_pct=100 * (now / then - 1) if then >= 1 else None,
            left_out_before=max(float(first.abundance[len(whole) + index]) - then, 0),
            left_out_after=max(float(second.abundance[len(whole) + index]) - now, 0),
            shift_m=math.hypot(*after.shift) if after.shift else None,
            warnings=warnings,
            species=(zone.species and spelled(zone.species)) or only_species,
            classes=classes,
        )
        rows.append(_with_checked_change(row, *checked))
    return rows[: len(grounds)], rows[len(grounds) :]


def _with_checked_change(row: ChangeRow, first: Estimate, second: Estimate) -> ChangeRow:
    old, new = interval_of(first), interval_of(second)
    if old is None or new is None:
        return row
    change, per_cent = change_between(old, new)
    row = replace(row, unit=first.unit, checked_change=change.estimate, low=change.low, high=change.high)
    if per_cent is None:
        return row
    return replace(row, checked_change_pct=per_cent.estimate, low_pct=per_cent.low, high_pct=per_cent.high)


def _trend(site: str, surveys: list[Shifted], season: Season) -> list[Trend]:
    shared = np.array([shapely.intersection_all([survey.footprint for survey in surveys]).buffer(0)])
    if shared[0].buffer(-EDGE_M).is_empty:
        return []
    grounds = _species_grounds(surveys, shared[0], season)
    shapes = shapely.buffer(shapely.intersection(list(grounds.values()), shared), 0)
    rows = defaultdict(list)
    for survey in surveys:
        counts = sum_over(survey.parts, shapes).abundance.tolist()
        for species, count, check in zip(grounds, counts, survey.estimates(shapes), strict=True):
            rows[species].append(Row(abundance=count, check=check))
    return [Trend(site, [date.fromisoformat(survey.date) for survey in surveys], dict(rows))]
