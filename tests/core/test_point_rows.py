"""Points that are written in bulk make a layer like any that GDAL writes."""

import sqlite3

import numpy as np
import pyogrio
import pytest
import shapely

from colonycount.core.geo.vectors import Field, Layer, read_features
from colonycount.core.io.geopackage import write_layer
from colonycount.core.io.transaction import transaction

CRS = "EPSG:32721"
# pyogrio gives this for each date that it reads.
pytestmark = pytest.mark.filterwarnings("ignore:The 'generic' unit")


def layer_of(number):
    rng = np.random.default_rng(number)
    is_missing = np.arange(number) % 3 == 1
    fields = {
        "score": Field.of(rng.random(number)),
        'o"dd': Field(np.full(number, "Adélie", object), is_missing),
        "seen": Field(np.ones(number, bool), is_missing),
        "day": Field(np.full(number, "2026-12-01", "datetime64[D]"), is_missing),
        "time": Field(np.full(number, "2026-12-01T10:00:00Z", object), is_missing, timestamps=True),
    }
    return Layer("animals", rng.uniform(0, 100, (number, 2)) + np.array([5e5, 3e6]), CRS, fields)


def assert_indexed(path, xy):
    with transaction(path) as package:
        assert package.sql.execute("SELECT rtreecheck('rtree_animals_geom')").fetchone() == ("ok",)
    box = (5e5 + 20.1, 3e6 + 10.1, 5e5 + 70.1, 3e6 + 90.1)
    found = shapely.from_wkb(pyogrio.raw.read(path, "animals", bbox=box)[2])
    assert len(found) == shapely.intersects_xy(shapely.box(*box), *xy.T).sum()
    assert pyogrio.read_info(path, "animals")["features"] == len(xy)


# A node of the index holds 51.
@pytest.mark.parametrize("number", [1, 51, 52, 51**2 + 1])
def test_they_are_read_found_and_edited_as_if_gdal_had_written_them(tmp_path, number):
    layer, ours, gdals = layer_of(number), tmp_path / "ours.gpkg", tmp_path / "gdals.gpkg"
    write_layer(ours, layer)
    write_layer(gdals, Layer("animals", shapely.points(layer.geometries), CRS, layer.fields))
    assert read_features(ours, "animals").digest == read_features(gdals, "animals").digest
    extent, expected = (pyogrio.read_info(path, "animals")["total_bounds"] for path in (ours, gdals))
    assert extent == pytest.approx(expected, abs=1e-6)
    assert_indexed(ours, layer.geometries)
    added = np.array([[5e5 + 50, 3e6 + 50]] * 60)
    with transaction(ours, write=True) as package:
        package.delete("animals", range(1, number + 1, 2))
        package.insert("animals", [{"geom": point} for point in shapely.points(added)])
    assert_indexed(ours, np.concatenate([layer.geometries[1::2], added]))


@pytest.mark.skipif(not hasattr(sqlite3.Connection, "setconfig"), reason="Python 3.12 brought the setting")
def test_a_sqlite_that_guards_its_indexes_builds_one_itself(tmp_path, monkeypatch):
    connect, layer = sqlite3.connect, layer_of(200)

    def guarded(*arguments, **options):
        sql = connect(*arguments, **options)
        sql.setconfig(sqlite3.SQLITE_DBCONFIG_DEFENSIVE)
        return sql

    monkeypatch.setattr(sqlite3, "connect", guarded)
    write_layer(tmp_path / "dots.gpkg", layer)
    assert_indexed(tmp_path / "dots.gpkg", layer.geometries)
