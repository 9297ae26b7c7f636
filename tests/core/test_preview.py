"""A count that somebody watches begins with their view, and gives what any other count gives."""

import numpy as np
import pytest

from support.fieldwork import call
from support.files import box, read_band, read_table, run, write_raster


@pytest.mark.parametrize("tiled", [True, False], ids=["in tiles", "in rows"])
def test_the_view_comes_first_and_the_result_is_the_same(simulated, tmp_path, tiled):
    # Tiles that repeat tie for their last points, and the order of the blocks must not settle that.
    path = write_raster(tmp_path / "m.tif", np.tile(simulated.rgb[:, :448, :448], (1, 4, 2)), tiled=tiled)
    options = "count", path, "--points", "--block-tiles", 1, "--out", tmp_path
    plain = call(*options).result
    _, events = run(*options, "--preview", *box(500, 1000, 600, 1100).bounds)
    corners = [tuple(event["done"][:2]) for event in events["preview"][1:]]
    assert corners[0] == ((448, 896) if tiled else (0, 896)) and len(set(corners)) == len(corners) == 8
    (watched,) = events["result"]
    assert watched["abundance"] == plain["abundance"]
    assert np.array_equal(*(read_band(one["density_path"]) for one in (plain, watched)))
    first, second = (read_table(one["counts_path"], "animals")["geometry"].tolist() for one in (plain, watched))
    assert first == second
