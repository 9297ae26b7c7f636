"""Best figures, the report's words, and the Darwin Core Archive."""

import shutil
import zipfile
from pathlib import Path

import emlvp
import numpy as np
import pytest
import rasterio
import shapely
from hypothesis import given
from hypothesis import strategies as st
from lxml import etree
from pyproj import Transformer
from pytest import approx

from colonycount.core.export.darwin_core.places import place_terms
from colonycount.core.export.wording import in_brief
from colonycount.core.geo.geodesy import distance_m
from colonycount.core.results.schema import Estimate, TotalRow, best_figure, without_folders
from colonycount.core.simulate import CRS
from support.fieldwork import call, flight, rows, sql, survey
from support.files import box, read_table, write_raster, write_vector
from support.handed_in import Archive, Report

SITE = "Pointe <Géologie> & \x0bco"
TOLD = ("--licence", "cc-by", "--creator", "Ana <&> \x01Díaz", "--scientific-name", "Pygoscelis papua")
SINGLE = ("--site", "Cape", "--date", "2026-12-01")


@pytest.fixture(scope="module")
def season(simulated, tmp_path_factory):
    """An unchecked season that lacks a flight, in a folder whose name must not get out."""
    folder = tmp_path_factory.mktemp("season") / "private folder"
    flight(folder / "a.tif", simulated.rgb[:, :448], 300, 748)
    zones = write_vector(folder / "z.gpkg", [box(300, 0, 500, 448), box(500, 0, 748, 448)], name=["=1+1", 'a\t"b"\nc'])
    (folder / "bad.tif").write_text("no")
    survey(folder, [f"a.tif,{SITE},2026-12-01", "bad.tif,Rock,2026-12-01"], "--zones", zones)
    return folder / "out" / "season.gpkg"


def eml_schema():
    schemas = Path(emlvp.__file__).parent / "schemas"

    class Offline(etree.Resolver):
        def resolve(self, url, public_id, context):
            return self.resolve_filename(str(next(schemas.rglob("xml.xsd"))), context) if "://" in url else None

    (parser := etree.XMLParser()).resolvers.add(Offline())
    return etree.XMLSchema(etree.parse(schemas / "EML2.1.1" / "eml.xsd", parser))


def exported(path, out, *options):
    return Archive(call("export", path, "--format", "darwin-core", "--out", out, *options).result["archive_path"])


@pytest.mark.parametrize(
    ("row", "words"),
    [
        (TotalRow(abundance=6416.2, is_minimum=True), "about 6,400 penguins (unchecked)"),
        (TotalRow(abundance=99.6, check=Estimate("not enough checked", "nests")), "about 100 penguins (unchecked)"),
        (TotalRow(abundance=0.2), "about 0 penguins (unchecked)"),
        (TotalRow(), "not surveyed"),
        (
            TotalRow(check=Estimate("checked", "nests", 60, 5077.4, 4795, 5300), missing_sites="Rock"),
            "5,077 nests (4,795 to 5,300)",
        ),
        (TotalRow(check=Estimate("reviewed", "animals", 0, 412, 412, 412), is_minimum=True), "412 penguins (reviewed)"),
        (
            TotalRow(check=Estimate("reviewed", "nests", 0, 412, 412, 412), missing_sites="Rock"),
            "at least 412 nests (reviewed)",
        ),
    ],
)
def test_a_figure_says_what_it_is_worth(row, words):
    assert in_brief(best_figure(row, "penguins"), with_unit=True) == words


@pytest.mark.parametrize(
    "folder", ["/home/José María/a b/", "C:\\Users\\Ana B\\", "C:/Users/a/", "\\\\nas\\ana\\", "../ana/"]
)
def test_paths_lose_their_folders(folder):
    message = "Row 2 of {0}t.csv: {0}a b.tif overlaps '{0}c.tif' (see {0}d.tif) in 2026/27, north and/or south."
    assert without_folders(message.format(folder)) == message.format("")


def test_nothing_that_is_handed_in_names_a_folder(season, tmp_path):
    report = Report(call("report", season, "--out", tmp_path / "r.html").result["report_path"])
    exported(season, tmp_path / "a.zip", *TOLD)
    with zipfile.ZipFile(tmp_path / "a.zip") as archive:
        texts = [archive.read(name).decode() for name in archive.namelist()]
    texts += ["".join(report.text), *(path.read_text(encoding="utf-8") for path in season.parent.glob("season*.csv"))]
    assert "It lacks flights that could not be counted: Rock." in report.text
    assert "bad.tif" in "".join(report.text) and not any("private" in text for text in texts)


def test_a_summary_has_only_the_folders_that_tell_its_mosaics_apart(simulated, tmp_path):
    folder, rgb = tmp_path / "private", simulated.rgb[:, 300:400, 400:500]
    mosaics = [flight(folder / name, rgb) for name in ("Cape/ortho.tif", "Rock/ortho.tif", "Rock/other.tif")]
    call("count", *mosaics, folder / "lost.tif", "--out", tmp_path)
    table = rows(tmp_path / "summary.csv")
    assert [row["mosaic"] for row in table] == ["Cape/ortho.tif", "Rock/ortho.tif", "other.tif", "lost.tif"]
    assert "Rock/ortho.tif" in table[0]["warnings"] and "lost.tif" in table[3]["error"]
    assert "private" not in (tmp_path / "summary.csv").read_text(encoding="utf-8")


def test_the_tables_have_coordinates(season):
    place = Transformer.from_crs(CRS, "OGC:CRS84", always_xy=True).transform
    for table, ground in (("season_zones", box(300, 0, 500, 448)), ("season_sites", box(300, 0, 748, 448))):
        row = rows(season.with_name(f"{table}.csv"))[0]
        assert distance_m((float(row["longitude"]), float(row["latitude"])), place(*ground.centroid.coords[0])) < 0.2


def test_an_archive_asks_by_name_for_all_that_it_lacks(season, tmp_path):
    (count,) = season.parent.glob("mosaics/*_counts.gpkg")
    answer = call("export", count, "--out", tmp_path / "a.zip")
    assert all(option in answer.errors for option in ("--site", "--date", "--creator", "--licence"))
    assert "scientific name of penguins" in answer.errors and not list(tmp_path.iterdir())
    assert "penguins" in call("export", season, *TOLD, "--life-stage", "seals=pup").errors
    assert "--scientific-name-id" in call("export", count, "--out", tmp_path / "a.zip", *TOLD, *SINGLE).warnings


def test_an_archive_is_valid_and_marks_what_is_unchecked(season, tmp_path):
    archive = exported(season, tmp_path / "a.zip", *TOLD, "--email", "ana@example.org")
    with zipfile.ZipFile(tmp_path / "a.zip") as file:
        eml_schema().assertValid(etree.fromstring(file.read("eml.xml")))
    assert archive.metadata.findtext("dataset/creator/individualName/surName") == "Ana <&> \ufffdDíaz"
    assert "licenses/by/4.0" in archive.metadata.find("dataset/intellectualRights/para/ulink").get("url")
    assert [event["locality"].partition(", ")[2] for event in archive.events] == ["", "=1+1", 'a "b" c']
    (occurrence,), (row,) = archive.occurrences, rows(season.with_name("season.csv"))
    assert occurrence["organismQuantity"] == row["best_count"] and occurrence["basisOfRecord"] == "MachineObservation"
    assert occurrence["organismQuantityType"] == "penguins (unchecked)"
    assert {row["measurementType"] for row in archive.measurements} == {"unchecked count by a model", "area surveyed"}
    assert float(archive.events[0]["sampleSizeValue"]) == approx(float(row["surveyed_m2"]), abs=0.1)


def test_identifiers_stay_and_coarsened_places_give_nothing_away(season, tmp_path):
    exact = exported(season, tmp_path / "a.zip", *TOLD)
    moved = shutil.copytree(season.parent, tmp_path / "moved") / season.name
    again = exported(moved, tmp_path / "again.zip", *TOLD, "--title", "Another")
    assert exact.identifiers == again.identifiers and len(set(exact.identifiers)) == len(exact.identifiers)
    coarse = exported(moved, tmp_path / "b.zip", *TOLD, "--coarsen", "0.1")
    assert coarse.identifiers == exported(season, tmp_path / "d.zip", *TOLD, "--coarsen", "1").identifiers
    assert not set(exact.identifiers) & set(exported(season, tmp_path / "c.zip", *TOLD, "--id-prefix", "X").identifiers)
    with zipfile.ZipFile(tmp_path / "b.zip") as file:
        text = "".join(file.read(name).decode() for name in file.namelist())
    assert not any(secret in text for secret in ("Pointe", "=1+1", exact.events[0]["decimalLatitude"][:6]))
    assert {(event["decimalLatitude"], event["decimalLongitude"]) for event in coarse.events} == {("-63.15", "-56.95")}


def test_knowing_the_names_does_not_give_a_coarsened_archives_identifiers(season, simulated, tmp_path):
    flight(tmp_path / "a.tif", simulated.rgb[:, 1:449], 300, 748)
    survey(tmp_path, [f"a.tif,{SITE},2026-12-01"], "--zones", season.parents[1] / "z.gpkg")
    seasons = (season, tmp_path / "out" / "season.gpkg")
    ours, guessed = (exported(path, tmp_path / "a.zip", *TOLD) for path in seasons)
    assert ours.identifiers == guessed.identifiers
    ours, guessed = (exported(path, tmp_path / "a.zip", *TOLD, "--coarsen", "0.1") for path in seasons)
    assert not set(ours.identifiers) & set(guessed.identifiers)
    assert ours.metadata.get("packageId") != guessed.metadata.get("packageId")


@given(st.sampled_from([-179.9999, -57, 0, 179.999]), st.floats(-89, 89), st.sampled_from([None, 0.01, 0.1, 1]))
def test_a_places_radius_holds_all_of_it(longitude, latitude, coarsen):
    east = (longitude + 0.002 + 180) % 360 - 180
    corners = [(longitude, latitude), (east, latitude), (east, latitude + 0.001), (longitude, latitude + 0.001)]
    terms = place_terms(shapely.Polygon(corners), coarsen)
    centre = terms["decimalLongitude"], terms["decimalLatitude"]
    assert max(distance_m(centre, corner) for corner in corners) <= terms["coordinateUncertaintyInMeters"]
    assert terms["coordinateUncertaintyInMeters"] < 300 + 80_000 * (coarsen or 0)
    assert shapely.from_wkt(terms["footprintWKT"]).area == approx(coarsen**2 if coarsen else 2e-6, rel=0.01)


def test_classes_that_are_species_are_the_occurrences(simulated, two_classes, tmp_path):
    path = flight(tmp_path / "a.tif", simulated.rgb[:, :448], 300, 748)
    result = call("count", path, "--model", two_classes, "--out", tmp_path).result
    names = ("--scientific-name", "Adélie=Pygoscelis adeliae", "--scientific-name", "gentoo=Pygoscelis papua")
    archive = exported(result["counts_path"], tmp_path / "a.zip", *TOLD[:4], *SINGLE, *names)
    quantities = [float(row["organismQuantity"]) for row in archive.occurrences]
    assert quantities == [float(f"{count:.2g}") for count in result["classes"].values()]
    assert rows(tmp_path / "summary.csv")[0]["latitude"][:8] == archive.events[0]["decimalLatitude"][:8]


def test_the_zones_of_a_single_count_tell_its_species_apart(simulated, tmp_path):
    path = flight(tmp_path / "a.tif", simulated.rgb[:, :448], 300, 748)
    shapes = [box(300, 0, 500, 448), box(500, 0, 748, 448), box(400, 200, 500, 400), box(2000, 0, 2100, 100), None]
    zones = write_vector(tmp_path / "z.gpkg", shapes, species=["gentoo", "Adélie", "Gentoo", "gentoo", "gentoo"])
    counts = call("count", path, "--zones", zones, "--out", tmp_path).result["counts_path"]
    names = ("--scientific-name", "adelie=Pygoscelis adeliae", "--scientific-name", "gentoo=Pygoscelis papua")
    archive, table = exported(counts, tmp_path / "a.zip", *TOLD[:4], *SINGLE, *names), rows(tmp_path / "summary.csv")
    assert [(row["scientificName"], row["organismQuantity"]) for row in archive.occurrences] == [
        ("Pygoscelis papua", table[0]["best_count"]),
        ("Pygoscelis adeliae", table[1]["best_count"]),
    ]
    assert len(archive.events) == 4
    counted = [row["Count"] for row in Report(call("report", counts).result["report_path"]).rows if "No." in row]
    assert counted[3:] == ["not surveyed"] * 2

    sql(counts, "UPDATE zones SET species = 'Adélie' WHERE fid = 3")
    assert "zones Adélie and gentoo overlap" in call("export", counts, *TOLD[:4], *SINGLE, *names).errors
    sql(counts, "UPDATE zones SET species = NULL WHERE fid > 1")
    (occurrence,) = exported(counts, tmp_path / "b.zip", *TOLD, *SINGLE).occurrences
    assert occurrence["organismQuantity"] == table[0]["best_count"]


def test_peaks_are_smoothed_and_an_image_with_no_place_has_a_report_but_no_archive(simulated, tmp_path):
    path = write_raster(tmp_path / "a.png", simulated.rgb[:, 300:460, 400:560], driver="PNG", crs=None, transform=None)
    result = call("count", path, "--pixel-size", "12cm", "--animal-length", "60cm", "--out", tmp_path).result
    with rasterio.open(result["density_path"]) as dataset:
        abundance, per_m2, surveyed_m2 = dataset.read([1, 2, 3])
    assert np.nansum(per_m2 * surveyed_m2) == approx(result["abundance"], rel=0.03) and result["abundance"] > 50
    assert np.nanmax(per_m2) < np.nanmax(abundance / surveyed_m2) / 3
    assert (
        result["scattered"] < 0.05 * result["abundance"]
        and len(read_table(result["counts_path"], "subcolonies")["abundance"]) <= 2
    )
    assert "not georeferenced" in call("export", result["counts_path"], *TOLD, *SINGLE).errors
    with_imagery = Path(call("report", result["counts_path"]).result["report_path"])
    assert with_imagery.name == f"{path.stem}_report.html"
    path.unlink()
    without = Path(call("report", result["counts_path"]).result["report_path"])
    assert Report(without).tags.count("img") == 1 and without.read_bytes() != with_imagery.read_bytes()
