"""The rows of each survey and of its zones."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import shapely
from numpy.typing import NDArray

from ..check.evidence import Evidence
from ..check.pairs import species_key, with_pairs
from ..geo.vectors import Layer
from ..results.placed import sum_over
from ..results.schema import Estimate, PairsFactor, Row, RowType, SurveyRow, ZoneRow
from ..results.zones import MINIMUM_FROM, figures
from .align import EDGE_M
from .species import Species, SpeciesGround
from .surveys import Survey


def figures_on(kind: type[RowType], survey: Survey, shapes: Sequence[shapely.Geometry] | NDArray) -> list[RowType]:
    """Return rows with the model's figures of a survey under some polygons on its plane."""
    return [kind.of_cells(cells) for cells in _cells_on(survey, shapes)]


def _cells_on(survey: Survey, shapes: Sequence[shapely.Geometry] | NDArray) -> list[dict[str, Any]]:
    polygons = np.array(shapes, object)
    fields = figures(sum_over(survey.parts, polygons), shapely.area(polygons))
    place = {"site": survey.record.site, "date": survey.record.date}
    return [cells | place for cells in Layer("", polygons, None, fields).rows()]


@dataclass(frozen=True)
class Divided:
    """A survey's ground by species and by zone, with the model's figures for each."""

    species: list[tuple[SpeciesGround, SurveyRow]]
    zones: list[tuple[shapely.Geometry, ZoneRow]]


class SurveyRows:
    """Makes the rows of a season's surveys."""

    def __init__(
        self, surveys: Sequence[Survey], zones: list[ZoneRow], evidence: Evidence, factors: Sequence[PairsFactor]
    ) -> None:
        self._evidence, self._factors = evidence, factors
        self._species = Species(surveys, zones)
        self.divided = {survey: self._divide(survey, zones) for survey in surveys}
        rows = [row for divided in self.divided.values() for _, row in divided.species]
        # Bare ground between the zones is nobody's.
        self.species_present = list(
            {
                species_key(row.species): row.species
                for row in rows
                if row.species or (row.abundance or 0) >= MINIMUM_FROM
            }.values()
        )

    def factor(self, survey: Survey, species: str | None, unit: str | None) -> PairsFactor | None:
        """Return the pairs factor of a species in a survey."""
        is_only = len(self.species_present) < 2
        return self._species.factor(survey, species, unit, self._evidence, self._factors, is_only)

    def of(self, survey: Survey) -> tuple[list[SurveyRow], list[ZoneRow]]:
        """Return a survey's row for each species, and the row of each zone on it, with their estimates."""
        divided = self.divided[survey]
        grounds = [own.ground for own, _ in divided.species] + [shape for shape, _ in divided.zones]
        tallies = iter(self._evidence.surveys[survey].tally(np.array(grounds, object)))

        def estimate(row: Row) -> Estimate:
            found = self._evidence.estimate([next(tallies)])
            return with_pairs(found, self.factor(survey, row.species, found.unit))

        surveys = [replace(row, check=estimate(row)) for _, row in divided.species]
        return surveys, [replace(row, check=estimate(row)) for _, row in divided.zones]

    def _divide(self, survey: Survey, zones: list[ZoneRow]) -> Divided:
        record, checked = survey.record, self._evidence.surveys[survey]
        zones, shapes = survey.place(zones)
        grounds = self._species.grounds(survey, zones, shapes, checked.everything)
        outlined = [own.outlined for own in grounds] if zones else []
        # One sum for them all opens each raster once.
        cells = _cells_on(survey, [*shapes, *(own.ground for own in grounds), *outlined])
        zone_rows = [
            replace(
                ZoneRow.of_cells(own),
                zone=zone.zone,
                zone_name=zone.zone_name,
                species=self._species.spelled(zone.species) or self._species.of_survey(survey),
                geom=zone.geom,
            )
            for zone, own in zip(zones, cells, strict=False)
        ]
        rows = [SurveyRow.of_cells(own) for own in cells[len(zones) :]]
        warnings = [*record.warnings, *checked.cautions]
        if any((own.outlined - own.ground).intersection(survey.footprint).buffer(-EDGE_M).area for own in grounds):
            warnings.append("Zones of different species overlap. The ground that they share is the smaller zone's.")
        species_rows = []
        for index, own in enumerate(grounds):
            row = replace(
                rows[index],
                species=own.species,
                season=survey.season,
                area_m2=None,
                # Coverage needs an outline of what should have been covered.
                coverage_pct=rows[len(grounds) + index].coverage_pct if own.outlined.area else None,
                is_minimum=record.is_minimum,
                observer=record.details.get("observer"),
                model=", ".join(sorted({part.count.record.model for part in survey.parts})),
                warnings=" ".join(warnings),
                geom=survey.to_lonlat(np.array([survey.footprint.intersection(own.ground)]))[0],
            )
            if row.abundance is not None:
                species_rows.append((own, row))
        return Divided(species_rows, list(zip(shapes, zone_rows, strict=True)))
