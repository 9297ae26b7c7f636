"""The rows of an archive.

Programs add up occurrences, so no two occurrences of one survey hold the same animals. A figure that is a part or a
sum of others, as a zone's is, is a measurement of its event.
"""

import json
import uuid
from collections import Counter
from typing import Any

import numpy as np
import shapely

from ...check.hand_counts import SLIVER
from ...errors import TableError
from ...io.spreadsheets import name_key
from ...results.schema import UNCHECKED, BestFigure, Row, SurveyRow, ZoneRow
from ..census import Visit
from ..wording import certainty
from .dataset import LICENCES, Described, Taxon, species_in
from .places import place_terms

Record = dict[str, Any]
# Changing this, or what an identifier is made from, would make every published record a new one.
_NAMESPACE = uuid.uuid5(uuid.NAMESPACE_URL, "urn:colonycount:darwin-core")
_PROTOCOL = "Aerial imagery, counted with Colony Count"
_COUNT_ID = "http://vocab.nerc.ac.uk/collection/P01/current/OCOUNT01/"
_DIMENSIONLESS_ID = "http://vocab.nerc.ac.uk/collection/P06/current/UUUU/"
_ZONE_REMARK = "A part of its parent event. Its figures are measurements, and its animals are in the parent's too."


class Records:
    """The events, occurrences and measurements of a census."""

    def __init__(self, described: Described) -> None:
        self._described, self._census, self._dataset = described, described.census, described.dataset
        self.events: list[Record] = []
        self.occurrences: list[Record] = []
        self.measurements: list[Record] = []
        for visit in self._census.visits:
            if visit.rows:
                self._add_visit(visit)

    def identifier(self, *parts: object) -> str:
        """Return what is the same in every export, whatever the folder, the model or the figures."""
        return f"urn:uuid:{uuid.uuid5(_NAMESPACE, json.dumps([self._dataset.id_prefix, *parts]))}"

    def identifier_of_name(self, visit: Visit, *parts: object) -> str:
        """Return an identifier that is made from the name of a visit's site or zone.

        Anyone could test a guess at a withheld name against it. So it then also takes the hash of the imagery, which
        is as lasting as the imagery is, and which only the holder of the results knows.
        """
        if not self._dataset.coarsen:
            return self.identifier(*parts)
        record = visit.counts[0].record
        return self.identifier(*parts, record.imagery or record.count_id)

    def _add_visit(self, visit: Visit) -> None:
        survey = self.identifier_of_name(visit, name_key(visit.site), visit.date)
        outline = shapely.union_all([shapely.make_valid(row.geom) for row in visit.rows])
        is_part = any(isinstance(row, SurveyRow) and not row.covers_site for row in visit.rows)
        remarks = "It covers only a part of the site's ground in this season." if is_part else None
        area_m2 = sum(row.surveyed_m2 or 0 for row in visit.rows)
        self._add_event(visit, outline, area_m2, eventID=survey, eventType="Survey", eventRemarks=remarks)
        # A single count has one row for all its ground, so only its zones can name a species.
        is_by_zone = bool(species_in(visit)) and not any(row.species for row in visit.rows)
        for row in visit.rows:
            self._add_figures(survey, row, visit, is_occurrence=bool(row.species) or not species_in(visit))
        zones = [zone for zone in visit.zones if zone.abundance is not None]
        occurring = _apart(zones) if is_by_zone else set()
        names = Counter(zone.zone_name for zone in visit.zones)
        for zone in zones:
            # Numbers change when a zone is added, so they serve only where the name does not.
            key = zone.zone_name if zone.zone_name and names[zone.zone_name] == 1 else zone.zone
            event = self.identifier_of_name(visit, survey, key)
            terms = {"eventID": event, "parentEventID": survey, "eventType": "Sample"}
            is_occurrence = zone.zone in occurring
            terms["eventRemarks"] = "" if is_occurrence else _ZONE_REMARK
            # A zone gets its survey's square. Zones in several squares would show that a line runs between them.
            self._add_event(visit, outline if self._dataset.coarsen else zone.geom, zone.surveyed_m2, zone, **terms)
            self._add_figures(event, zone, visit, is_occurrence)

    def _add_event(
        self, visit: Visit, outline: shapely.Geometry, area_m2: float | None, zone: ZoneRow | None = None, **terms: Any
    ) -> None:
        locality = visit.site if zone is None else f"{visit.site}, {zone.zone_name or f'zone {zone.zone}'}"
        terms |= {
            "eventDate": visit.date,
            "locality": None if self._dataset.coarsen else locality,
            "samplingProtocol": _PROTOCOL,
            "sampleSizeValue": round(area_m2 or 0, 1),
            "sampleSizeUnit": "square metre",
            "license": LICENCES[str(self._dataset.licence)].url,
            "rightsHolder": self._dataset.creator,
        }
        # OBIS looks for the area among the measurements too.
        area = {"eventID": terms["eventID"], "measurementUnit": terms["sampleSizeUnit"]}
        self._measure([], "area surveyed", terms["sampleSizeValue"], area)
        self.events.append(terms | place_terms(outline, self._dataset.coarsen))

    def _add_figures(self, event: str, row: Row, visit: Visit, is_occurrence: bool) -> None:
        """Add a row's figure and those of its classes. These are the occurrences if they are of several species."""
        taxon, best = self._described.taxon(row.species), self._census.best(row)
        if not row.species and species_in(visit):
            taxon = Taxon()
        key = ["species", name_key(row.species or "")]
        link = self._add_figure(event, key, best, taxon, row, visit, is_occurrence)
        check = row.check
        if check.pairs is not None:
            method = f"{check.pairs_factor:g} (standard error {check.pairs_factor_se:g}) each: {check.pairs_source}"
            for kind, value in (
                ("", check.pairs),
                ("lower 95% limit of ", check.pairs_low),
                ("upper 95% limit of ", check.pairs_high),
            ):
                terms = link | {"measurementMethod": method, "measurementUnit": "breeding pairs"}
                self._measure(key, f"{kind}breeding pairs", round(value or 0), terms)
        for one, figure in self._census.by_class(row):
            own, is_own = self._described.of_class(one), is_occurrence and not taxon.scientific_name
            self._add_figure(event, [*key, name_key(one.name)], figure, own, row, visit, is_own, one.name)

    def _add_figure(
        self,
        event: str,
        key: list[str],
        best: BestFigure,
        taxon: Taxon,
        row: Row,
        visit: Visit,
        is_occurrence: bool,
        class_name: str = "",
    ) -> Record:
        """Add a figure's measurements, with its occurrence if it may have one, and return the terms that they share."""
        remarks = [f"{certainty(best).capitalize()}."]
        if best.is_rough:
            remarks.append("It rests on a model's count, which may be far too high or too low.")
        if row.is_minimum:
            remarks.append("There may be more animals beyond the ground that was surveyed.")
        subject = ", ".join(filter(None, (taxon.scientific_name, class_name))) or "All animals on this ground"
        link = {"eventID": event, "measurementUnit": best.unit, "measurementRemarks": f"{subject}. {' '.join(remarks)}"}
        # That a model found nothing does not show that nothing was there.
        if is_occurrence and taxon.scientific_name and (best.count or not best.is_rough):
            link["occurrenceID"] = self.identifier(event, *key)
            self.occurrences.append(
                {
                    "eventID": event,
                    "occurrenceID": link["occurrenceID"],
                    "basisOfRecord": "MachineObservation" if best.is_rough else "HumanObservation",
                    "scientificName": taxon.scientific_name,
                    "scientificNameID": taxon.scientific_name_id,
                    "kingdom": "Animalia",
                    "occurrenceStatus": "present" if best.count else "absent",
                    "organismQuantity": best.count,
                    "organismQuantityType": f"{best.unit} ({best.status})" if best.is_rough else best.unit,
                    "lifeStage": taxon.life_stage,
                    "recordedBy": " | ".join(visit.observers),
                    "identificationVerificationStatus": best.status,
                    "occurrenceRemarks": " ".join(remarks),
                }
            )
        if best.is_rough:
            self._measure(
                key,
                "unchecked count by a model" if best.status == UNCHECKED else f"{best.status} count",
                best.count,
                link,
            )
        else:
            vocabulary = {"measurementTypeID": _COUNT_ID, "measurementUnitID": _DIMENSIONLESS_ID}
            self._measure(key, "count", best.count, link | vocabulary)
        if best.low is not None:
            self._measure(key, "lower 95% limit of count", best.low, link)
            self._measure(key, "upper 95% limit of count", best.high, link)
        return link

    def _measure(self, key: list[str], kind: str, value: float | None, terms: Record) -> None:
        identifier = self.identifier(terms["eventID"], *key, kind)
        self.measurements.append(
            terms | {"measurementID": identifier, "measurementType": kind, "measurementValue": value}
        )


def _apart(zones: list[ZoneRow]) -> set[int | None]:
    """Return the numbers of the zones that name a species, but for those that lie within another of that species.

    Raises:
        TableError: Two of them overlap in any other way, so that animals would be published twice or not at all.
    """
    zones = sorted((zone for zone in zones if zone.species), key=lambda zone: -zone.geom.area)
    shapes = shapely.make_valid(np.array([zone.geom for zone in zones], object))
    shares = {
        (smaller, larger): shapes[smaller].intersection(shapes[larger]).area / shapes[smaller].area
        for smaller, larger in shapely.STRtree(shapes).query(shapes, "intersects").T.tolist()
        if larger < smaller
    }
    species = [name_key(zone.species or "") for zone in zones]
    within = {one for (one, other), share in shares.items() if share > 1 - SLIVER and species[one] == species[other]}
    for pair, share in shares.items():
        if share > SLIVER and within.isdisjoint(pair):
            first, second = (zones[index].zone_name or zones[index].zone for index in pair)
            raise TableError(
                f"The zones {first} and {second} overlap, so their animals would be published twice. Count the mosaic "
                "with `survey`, which counts shared ground once, and export that season."
            )
    return {zone.zone for index, zone in enumerate(zones) if index not in within}
