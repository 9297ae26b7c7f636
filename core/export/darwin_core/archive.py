"""Writing the ZIP: three tables, `meta.xml`, which says what their columns are, and `eml.xml`, which describes them."""

import csv
import io
import zipfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import shapely

from ...events import Caution, Report
from ...io.atomic import now, publish, staging
from ...io.csv_writer import as_cell
from ..census import Census
from ..methods import methods_of, references_of
from ..templates import fill
from .dataset import LICENCES, Dataset, Described, describe
from .records import Record, Records

_DWC, _OBIS, _DUBLIN_CORE = (
    "http://rs.tdwg.org/dwc/terms/",
    "http://rs.iobis.org/obis/terms/",
    "http://purl.org/dc/terms/",
)
_NAMESPACES = {
    "license": _DUBLIN_CORE,
    "rightsHolder": _DUBLIN_CORE,
    "measurementTypeID": _OBIS,
    "measurementUnitID": _OBIS,
}
_EVENT = (
    "eventID", "parentEventID", "eventType", "eventDate", "locality", "decimalLatitude", "decimalLongitude",
    "geodeticDatum", "coordinateUncertaintyInMeters", "footprintWKT", "footprintSRS", "samplingProtocol",
    "sampleSizeValue", "sampleSizeUnit", "eventRemarks", "dataGeneralizations", "informationWithheld", "license",
    "rightsHolder",
)  # fmt: skip
_OCCURRENCE = (
    "eventID", "occurrenceID", "basisOfRecord", "scientificName", "scientificNameID", "kingdom", "occurrenceStatus",
    "organismQuantity", "organismQuantityType", "lifeStage", "recordedBy", "identificationVerificationStatus",
    "occurrenceRemarks",
)  # fmt: skip
_MEASUREMENT = (
    "eventID", "occurrenceID", "measurementID", "measurementType", "measurementTypeID", "measurementValue",
    "measurementUnit", "measurementUnitID", "measurementMethod", "measurementRemarks",
)  # fmt: skip


@dataclass(frozen=True)
class _Table:
    name: str
    row_type: str
    columns: tuple[str, ...]
    rows: list[Record]

    @property
    def terms(self) -> list[str]:
        return [_NAMESPACES.get(column, _DWC) + column for column in self.columns]

    def text(self) -> str:
        writer = csv.writer(file := io.StringIO(), delimiter="\t", lineterminator="\n")
        writer.writerow(self.columns)
        writer.writerows([_cell(row.get(column)) for column in self.columns] for row in self.rows)
        return file.getvalue()


def write_archive(census: Census, dataset: Dataset, out: Path, report: Report) -> Path:
    """Write an archive, and return its name, which has a number if `out` was taken."""
    described = describe(census, dataset)
    records = Records(described)
    tables = [
        _Table("event.txt", f"{_DWC}Event", _EVENT, records.events),
        _Table("occurrence.txt", f"{_DWC}Occurrence", _OCCURRENCE, records.occurrences),
        _Table("measurement.txt", f"{_OBIS}ExtendedMeasurementOrFact", _MEASUREMENT, records.measurements),
    ]
    for caution in _cautions(records, census):
        report(Caution(caution))
    with staging(out.absolute().parent) as hidden:
        with zipfile.ZipFile(made := hidden / "archive.zip", "w", zipfile.ZIP_DEFLATED) as archive:
            archive.writestr("meta.xml", fill("archive/meta.xml", tables=tables))
            archive.writestr("eml.xml", _metadata(described, records))
            for table in tables:
                archive.writestr(table.name, table.text().encode(errors="replace"))
        return publish([made], [out.absolute()])[0]


def _cell(value: object) -> object:
    """Keep a record on one line, and a number out of exponents, since not every reader follows either."""
    if isinstance(value, float):
        return np.format_float_positional(value, 6, trim="-")
    return as_cell(" ".join(value.split())) if isinstance(value, str) else value


def _cautions(records: Records, census: Census) -> list[str]:
    cautions = []
    if unmatched := sorted({row["scientificName"] for row in records.occurrences if not row["scientificNameID"]}):
        cautions.append(f"OBIS also wants the WoRMS LSID of {', '.join(unmatched)}. Give it with --scientific-name-id.")
    if rough := sum(row["basisOfRecord"] == "MachineObservation" for row in records.occurrences):
        cautions.append(f"{rough} of the {len(records.occurrences)} occurrences are not checked, and are marked so.")
    if lacking := sorted({row.missing_sites for row in census.totals if row.missing_sites}):
        cautions.append(f"The archive lacks flights that could not be counted: {'; '.join(lacking)}.")
    return cautions


def _metadata(described: Described, records: Records) -> str:
    dataset, census = described.dataset, described.census
    names = sorted({row["scientificName"] for row in records.occurrences})
    sites = list(dict.fromkeys(visit.site for visit in census.visits))
    dates = sorted(str(visit.date) for visit in census.visits)
    number = "1 site" if len(sites) == 1 else f"{len(sites)} sites"
    subject = " and ".join(names) or "animals"
    years = " to ".join(dict.fromkeys((dates[0][:4], dates[-1][:4])))
    where = sites[0] if len(sites) == 1 and not dataset.coarsen else number
    abstract = (
        f"Counts of {subject} in aerial imagery of {number}, {years}. Each event is a survey of one site on one date, "
        "or a zone of it. Surveys may repeat the same ground, so their counts are not to be added up. The status of "
        "each count is in identificationVerificationStatus, and the 95% limits of checked counts are measurements."
    )
    return fill(
        "archive/eml.xml",
        package=records.identifier_of_name(census.visits[0], "dataset", sites[0]),
        title=(dataset.title or "").strip() or f"Aerial counts of {subject} at {where}, {years}",
        creator=dataset.creator,
        email=(dataset.email or "").strip(),
        stamp=now(),
        today=now()[:10],
        abstract=abstract,
        licence=LICENCES[str(dataset.licence)],
        places=f"Given to {dataset.coarsen:g} degrees." if dataset.coarsen else "; ".join(sites),
        bounds=_bounds(records),
        dates=dates,
        names=names,
        methods=methods_of(census),
        references=references_of(census),
    )


def _bounds(records: Records) -> dict[str, float]:
    """Return the box around the published footprints, which goes the shorter way around the Earth."""
    corners = shapely.get_coordinates(shapely.from_wkt([event["footprintWKT"] for event in records.events]))
    longitudes = np.unique(corners[:, 0])
    widest_gap = int(np.argmax(np.diff(longitudes, append=longitudes[0] + 360)))
    west, east = longitudes[(widest_gap + 1) % len(longitudes)], longitudes[widest_gap]
    return {"west": west, "east": east, "north": corners[:, 1].max(), "south": corners[:, 1].min()}
