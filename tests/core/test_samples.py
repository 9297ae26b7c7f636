"""A count knows its imagery from other imagery at the same path, whatever else has happened to the file."""

import numpy as np
import pytest
import rasterio
import rasterio.shutil

from colonycount.core.errors import ColonyCountError, MosaicError
from colonycount.core.export.backdrop import backdrop_of
from colonycount.core.results.placed import PlacedCount
from colonycount.core.results.schema import sample_of
from colonycount.core.results.store import CountFile
from colonycount.training.rounds import learn_guide
from support.fieldwork import call, flight


def give_overviews_and_statistics(path):
    with rasterio.open(path, "r+") as dataset:
        dataset.build_overviews([2, 4])
        dataset.update_tags(1, STATISTICS_MEAN="100")


@pytest.mark.parametrize(
    "layout", [{}, {"tiled": True, "compress": "deflate"}, {"bigtiff": "yes", "endianness": "big", "blockysize": 300}]
)
def test_only_other_pixels_or_another_place_change_a_sample(simulated, layout, tmp_path):
    path, vrt = tmp_path / "a.tif", tmp_path / "a.vrt"

    def write(pixels, east=0):
        rasterio.shutil.copy(flight(tmp_path / "made.tif", pixels, east=east), path, driver="GTiff", **layout)

    write(simulated.rgb[:, :300, :300])
    rasterio.shutil.copy(path, vrt, driver="VRT")
    first = {file: sample_of(file) for file in (vrt, path)}
    for file in first:
        before = file.read_bytes()
        give_overviews_and_statistics(file)
        assert file.read_bytes() != before
    assert all(sample_of(file) == first[file] != "" for file in first)
    for top, east in ((300, 0), (0, 5)):
        write(simulated.rgb[:, top : top + 300, :300], east)
        assert all(sample_of(file) not in (first[file], "") for file in first)


def test_neither_a_report_nor_a_lesson_takes_a_mosaic_that_replaced_the_counted_one(simulated, tmp_path):
    def is_shown():
        return np.ptp(backdrop_of(PlacedCount.on_earth(CountFile(path), None)).imagery[..., :3]) > 0

    mosaic, path = flight(tmp_path / "a.tif", simulated.rgb[:, 300:364, 400:464]), tmp_path / "a_counts.gpkg"
    call("count", mosaic, "--out", tmp_path)
    give_overviews_and_statistics(mosaic)
    assert is_shown()
    with pytest.raises(ColonyCountError) as no_clicks:
        learn_guide(CountFile(path), print)
    assert not isinstance(no_clicks.value, MosaicError)
    flight(mosaic, simulated.rgb[:, 364:428, 400:464])
    # Saving the record must not take the new file for the counted one.
    CountFile(path).update(unit="nests")
    assert not is_shown() and "a.tif, which has moved or changed" in call("report", path).warnings
    with pytest.raises(MosaicError, match="has changed"):
        learn_guide(CountFile(path), print)
