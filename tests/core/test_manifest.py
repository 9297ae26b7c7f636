"""The survey table, as people type and save it."""

import subprocess
from datetime import date, timedelta
from pathlib import PureWindowsPath

import pyogrio
import pytest
from hypothesis import given
from hypothesis import strategies as st

from colonycount import ColonyCountError
from colonycount.core.io.spreadsheets import find_table, name_key
from colonycount.core.season.manifest import draft_table, read_table, suggest
from support.fieldwork import run_here as run
from support.files import write_raster
from support.workbooks import write_xlsx

HEADER = ["Mosaic", "Site", "Date"]
FIRST = date(2026, 12, 1)


@pytest.mark.parametrize(
    "text",
    [
        "mosaic,site,date\na/m.tif,Cape Ñ,2026-12-01\nb.tif,Cape Ñ,2027-01-15",
        "\ufeffFlights, 2026\r\n\r\n Date ;SITE;Mosaic;\r\n"
        "1.12.2026;Cape Ñ;a\\m.tif;\r\n;;;\r\n15.01.2027; cape\u00a0 n\u0303 ;b.tif;\r\n",
        'mosaic\tsite\tdate\n"a/m.tif"\tCape Ñ\t12/1/26\nb.tif\tCape Ñ\t1/15/27\n',
        'mosaic, site, date\na/m.tif, Cape Ñ, "December 1st, 2026"\nb.tif, Cape Ñ, 15-Jan-27',
        "mosaic,site,date\na/m.tif,Cape Ñ,46357\nb.tif,Cape Ñ,2027/01/15 10:30:00",
        "mosaic,site,date\na/m.tif,Cape Ñ,20261201\nb.tif,Cape Ñ,15 Jan 2027",
    ],
)
def test_tables_as_people_type_them(tmp_path, text):
    (tmp_path / "t.csv").write_bytes(text.encode())
    flights, bad = read_table(tmp_path / "t.csv")
    assert not bad
    assert [(one.mosaic, one.site, one.date) for one in flights] == [
        (tmp_path / "a" / "m.tif", "Cape Ñ", "2026-12-01"),
        (tmp_path / "b.tif", "Cape Ñ", "2027-01-15"),
    ]


@pytest.mark.parametrize("suffix", [".xlsx", ".ods"])
def test_a_spreadsheet_with_real_dates(tmp_path, suffix):
    (tmp_path / "t.csv").write_text("mosaic,site,date\na.tif,7,2026-12-01\n")
    subprocess.run(["ogr2ogr", "-oo", "AUTODETECT_TYPE=YES", tmp_path / f"t{suffix}", tmp_path / "t.csv"], check=True)
    assert [(one.site, one.date) for one in read_table(tmp_path / f"t{suffix}")[0]] == [("7", "2026-12-01")]


def test_bad_rows_are_named_and_an_ambiguous_date_is_asked_about(tmp_path):
    lines = [
        "mosaic,site,date,Pairs factor",
        "a,A,01/12/2026",
        "b,,2026-12-01",
        "c,C,Dec 2026",
        "d,D,2026-12-01,0.8",
        "e,E,2026-12-01",
        "e,F,2026-12-02",
    ]
    (tmp_path / "t.csv").write_text("\n".join(lines))
    flights, bad = read_table(tmp_path / "t.csv")
    causes = ["1 December 2026 or 12 January 2026", "no site", "not a whole date", "pairs_source", "row 6 too"]
    assert [one.site for one in flights] == ["E"]
    assert all(
        f"Row {number} " in row.message and cause in row.message
        for number, row, cause in zip((2, 3, 4, 5, 7), bad, causes, strict=True)
    )
    assert read_table(tmp_path / "t.csv", "mdy")[0][0].date == "2026-01-12"
    (tmp_path / "t.csv").write_text("file,place\na,b")
    with pytest.raises(ColonyCountError, match="headings mosaic, site and date"):
        read_table(tmp_path / "t.csv")


def test_a_folder_of_a_year_is_not_taken_for_a_site():
    paths = ["C:/f/2025/cape_2025-12-01.tif", "C:/f/2026-27/cape/20261201.tif", "C:/f/2024/20241201.tif"]
    assert [site for site, _ in suggest(list(map(PureWindowsPath, paths)))] == ["cape", "cape", "2024"]


def test_a_drafted_table_reads_back(tmp_path):
    mosaics = [tmp_path / "Cape Royds" / "2026-12-01" / "odm_orthophoto.tif", tmp_path / "Beaufort_20270115.tif"]
    flights, _ = read_table(draft_table(mosaics, tmp_path / "t.csv"))
    assert [(one.mosaic, one.site, one.date) for one in flights] == [
        (mosaics[0], "Cape Royds", "2026-12-01"),
        (mosaics[1], "Beaufort", "2027-01-15"),
    ]


@pytest.mark.parametrize(
    "spellings",
    [
        ("Pointe Géologie", "Pointe Geologie", "POINTE  GE\u0301OLOGIE.", "pointe_geologie"),
        ("Cape-Royds", "Cape Royds", "CapeRoyds", "Cape \u2013 Royds", "Cape\u200b Royds"),
        ("Bjørnøya", "Bjornoya"),
        ("Ka\u02bbena", "Ka'ena", "Ka\u2019ena", "Ka`ena", "Kaena"),
        ("Site 1.2", "site1-2", "Site 1, 2"),
        ("ガンタ", "ｶﾞﾝﾀ"),
    ],
)
def test_spellings_of_one_name_share_a_key(spellings):
    assert len(set(map(name_key, spellings))) == 1


def test_different_names_have_different_keys():
    names = [
        "Site 1.2",
        "Site 12",
        "Site 12+",
        "かき島",
        "かぎ島",
        "ビル",
        "ビール",
        "काला",
        "किला",
        "कल",
        "?",
        "-",
        "",
    ]
    assert len(set(map(name_key, names))) == len(names)


def read_dates(folder, *texts, order=None):
    lines = [f"{number}.tif;Cape;{text}" for number, text in enumerate(texts)]
    (folder / "t.csv").write_text("\n".join(["mosaic;site;date", *lines]), encoding="utf-8")
    flights, bad = read_table(folder / "t.csv", order)
    return [one.date for one in flights], [row.message for row in bad]


@pytest.mark.parametrize(
    "text",
    [
        *("2026/27", "2026-27", "2026/2027", "2011/12", "2026", "2026-12", "12/2026", "Dec-26", "1 Dec", "1/12"),
        *("202612", "201226", "011226", "21226", "2026121", "01122026", "2026335", "2026-W49"),
        *("1-3 Dec 2026", "1 & 3 Dec 2026", "1/2 Dec 2026", "Dec 1-3 2026", "Dec 10-12", "10-12 Dec", "1-3/12/2026"),
        *(
            "1-3/2026",
            "2026-12-01/03",
            "2026-12-01 to 2026-12-03",
            "2026-12-01 - 03",
            "2026-12-01, 02",
            "2026-12-01-03",
        ),
        *("2026-12-01?", "2026-02-30", "2026-13-01", "1905-07-18", "1/12/226", "10:30", "early Dec 2026", "Monday"),
    ],
)
@pytest.mark.parametrize("order", [None, "dmy"])
def test_what_is_not_one_whole_day_is_refused_by_its_cell(tmp_path, text, order):
    days, (message,) = read_dates(tmp_path, text, order=order)
    assert not days and "Row 2 " in message and repr(text) in message


@given(day=st.dates(date(1950, 1, 1), date(2049, 12, 31)))
def test_any_day_in_the_usual_forms(tmp_path, day):
    forms = [
        *("%Y-%m-%d", "%Y.%m.%d.", "%Y%m%d", "%Y%m%d_1030", "%Y:%m:%d 10:30:00", "%Y-%m-%dT23:30:00.5-03:00"),
        *("%Y年%m月%d日", "%Y-%b-%d", "%d%b%Y", "%d-%b-%y", "%A, %B %d, %Y", "%a %dth of %B %Y at 9am", "%d. %b. %Y"),
        *("%d/%m/%Y", "%d. %m. %Y", "%d/%m/%y 2:05 PM", "%d\u2013%m\u2013%Y"),
    ]
    assert read_dates(tmp_path, *map(day.strftime, forms), order="dmy") == ([str(day)] * len(forms), [])


def test_a_short_year_that_may_come_first_is_asked_about(tmp_path):
    days, (message,) = read_dates(tmp_path, "25-12-01")
    assert not days and "25 December 2001 or 1 December 2025" in message
    assert read_dates(tmp_path, "15/12/25", "01/12/25") == (["2025-12-15", "2025-12-01"], [])


def workbook(folder, suffix, sheets):
    path = write_xlsx(folder / "t.xlsx", sheets)
    if suffix == ".ods":
        subprocess.run(["ogr2ogr", path.with_suffix(".ods"), path], check=True)
    return path.with_suffix(suffix)


@pytest.mark.parametrize("suffix", [".xlsx", ".ods"])
def test_every_sheet_of_flights_is_read_and_notes_are_passed_over(tmp_path, suffix):
    sheets = {
        "Notes": [["Flown by the station"], ["Files are named like", "example.tif"]],
        "North": [HEADER, ["a.tif", "Pointe Géologie", FIRST]],
        "Next year": [HEADER],
        "South": [HEADER[::-1], [FIRST, "pointe geologie", "b.tif"], [FIRST, "", "c.tif"], [FIRST, "Far", "a.tif"]],
    }
    flights, bad = read_table(workbook(tmp_path, suffix, sheets))
    assert [(one.place, one.mosaic.name, one.site, one.date) for one in flights] == [
        ("Row 2 of the sheet North", "a.tif", "Pointe Géologie", "2026-12-01"),
        ("Row 2 of the sheet South", "b.tif", "Pointe Géologie", "2026-12-01"),
    ]
    assert flights[0].row < flights[1].row
    assert [(row.site, row.date, row.mosaic, row.is_duplicate) for row in bad] == [
        ("", "2026-12-01", "c.tif", False),
        ("Far", "2026-12-01", "a.tif", True),
    ]
    assert "Row 3 of the sheet South" in bad[0].message and "row 2 of the sheet North" in bad[1].message
    assert pyogrio.get_gdal_config_option("OGR_XLSX_HEADERS") is None


def test_sheets_that_cannot_be_read_are_named(tmp_path):
    (tmp_path / "b.tif").touch()
    south = [["File", "Site", "Date"], ["b.tif", "Far", FIRST]]
    with pytest.raises(ColonyCountError, match="sheet South .* names the mosaic b.tif"):
        read_table(write_xlsx(tmp_path / "t.xlsx", {"North": [HEADER, ["a.tif", "Cape", FIRST]], "South": south}))
    with pytest.raises(ColonyCountError, match="on its sheets Notes, South"):
        read_table(write_xlsx(tmp_path / "t.xlsx", {"Notes": [["None"]], "South": south}))
    with pytest.raises(ColonyCountError, match="sheets East and West"):
        labels = [["x", "y"], [1, 2]]
        find_table(write_xlsx(tmp_path / "t.xlsx", {"East": labels, "West": labels}), lambda cells: "x" in cells, 9999)


@pytest.mark.parametrize("date1904", [False, True])
def test_both_date_systems(tmp_path, date1904):
    days = [FIRST + timedelta(step) for step in range(0, -6000, -37)]
    rows = [[f"{day}.tif", "Cape", day] for day in days]
    typed = ["typed.tif", "Cape", "2026/12/01", "a note beside the table"]
    flights, bad = read_table(write_xlsx(tmp_path / "t.xlsx", {"Flights": [HEADER, *rows, typed]}, date1904))
    assert not bad and [one.date for one in flights] == [*map(str, days), "2026-12-01"]
    assert flights[0].place == "Row 2"


def test_one_sheet_does_not_show_the_order_of_dates_on_another(tmp_path):
    sheets = {"Ours": [HEADER, ["a.tif", "A", "15/12/2026"]], "Theirs": [HEADER, ["b.tif", "B", "12/01/2026"]]}
    (flight,), (row,) = read_table(write_xlsx(tmp_path / "t.xlsx", sheets))
    assert flight.date == "2026-12-15" and "12 January 2026 or 1 December 2026" in row.message


def test_a_date_that_the_spreadsheet_may_have_swapped_is_refused(tmp_path):
    rows = [HEADER, ["a.tif", "A", date(2026, 1, 12)], ["b.tif", "A", "15/12/2026"]]
    (flight,), (row,) = read_table(write_xlsx(tmp_path / "t.xlsx", {"Flights": rows}))
    assert flight.date == "2026-12-15" and "swapped" in row.message
    rows.append(["c.tif", "A", date(2026, 1, 13)])
    assert len(read_table(write_xlsx(tmp_path / "t.xlsx", {"Flights": rows}))[0]) == 3


@pytest.mark.parametrize("factor", ["0", "0,0", "1e-999", "nan", "inf", "-0.8", "85", "85%"])
def test_an_impossible_pairs_factor_is_refused(tmp_path, factor):
    lines = [
        "mosaic;site;date;pairs_factor;pairs_factor_se;pairs_source;Unit;Scientific name",
        f"a.tif;A;2026-12-01;{factor};0.1;ours",
        "b.tif;A;2026-12-01;0,8;0;ours;pups;Mirounga leonina",
    ]
    (tmp_path / "t.csv").write_text("\n".join(lines))
    (flight,), (row,) = read_table(tmp_path / "t.csv")
    assert f"{factor!r} for pairs_factor " in row.message
    assert flight.details == {
        "pairs_factor": "0.8",
        "pairs_factor_se": "0",
        "pairs_source": "ours",
        "unit": "pups",
        "scientific_name": "Mirounga leonina",
    }


def test_sites_and_dates_are_suggested_across_drives():
    paths = ["C:/copy 2027-01-04/Cape/2026-12-01/a.tif", "C:/copy 2027-01-04/Bay_20261203.tif", "D:/flights/Far.tif"]
    assert suggest(list(map(PureWindowsPath, paths))) == [("Cape", "2026-12-01"), ("Bay", "2026-12-03"), ("Far", "")]


def test_a_folder_s_mosaics_are_drafted_without_tiles_photographs_or_results(simulated, tmp_path):
    folder = tmp_path / "flights [2026]"
    for name in ("Cape [1] 2025-12-01.tif", "tiles/west.tif", "tiles/east.tif", ".trash/old.tif"):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        write_raster(folder / name, simulated.rgb)
    subprocess.run(["gdalbuildvrt", "-q", "tiles/all.vrt", "tiles/west.tif", "tiles/east.tif"], cwd=folder, check=True)
    subprocess.run(["gdalbuildvrt", "-q", "Cape [1] 2026-12-01.vrt", "tiles/all.vrt"], cwd=folder, check=True)
    write_raster(folder / "DJI_0001.JPG", simulated.rgb, driver="JPEG", crs=None, transform=None)
    mosaics = ["Cape [1] 2025-12-01.tif", "Cape [1] 2026-12-01.vrt"]

    def drafted(table):
        assert run("draft", folder, "--out", folder / table)[0] == 0
        return [flight.mosaic.name for flight in read_table(folder / table)[0]]

    assert drafted("first.csv") == mosaics
    season = run("survey", folder / "first.csv", "--out", folder / "results")[1]["result"][0]["season_path"]
    assert run("compare", season)[1]["result"][0]["map_path"].startswith(str(folder))
    write_raster(folder / "Far 2026-12-02 high_density.tif", simulated.rgb)
    write_raster(folder / "Near 2026-12-03.png", simulated.rgb, driver="PNG", worldfile="yes")
    mosaics += ["Far 2026-12-02 high_density.tif", "Near 2026-12-03.png"]
    assert drafted("second.csv") == mosaics
    for scope in ("--subfolders", "--no-subfolders"):
        assert [one["input"] for one in run("list", folder, scope)[1]["result"]] == [
            str(folder / name) for name in mosaics
        ]
    assert "no mosaic in" in run("list", folder / "results")[1]["error"][0]["message"]
