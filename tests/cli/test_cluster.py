"""Counting on a real Dask cluster."""

import socket

import numpy as np
import psutil
import pytest
from distributed import LocalCluster
from pytest import approx

from colonycount import ColonyCountError
from colonycount.core import cluster
from support.files import box, read_band, read_table, run, write_raster, write_vector

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def workers():
    with LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as running:
        yield running


def test_a_cluster_that_loses_a_worker_gives_the_same_cells(workers, large_mosaic, count):
    killed = []

    def kill_one(event):
        if getattr(event, "fraction", 0) > 0.2 and not killed:
            killed.append(psutil.Process(workers.workers[0].pid))
            killed[0].kill()

    spread = count(large_mosaic, scheduler=workers.scheduler_address, block_tiles=2, report=kill_one)
    plain = count(large_mosaic)
    assert not killed[0].is_running() and spread.device == "cluster"
    assert spread.abundance == approx(plain.abundance, rel=1e-6)
    assert np.abs(read_band(spread.density_path) - read_band(plain.density_path)).max() < 1e-5


def test_the_command_takes_its_options_along(workers, simulated, count, tmp_path):
    striped = write_raster(tmp_path / "striped.tif", simulated.rgb, tiled=False)
    exclude = write_vector(tmp_path / "x.gpkg", [box(0, 0, 400, 700)])
    options = ("--exclude", exclude, "--points", "--scheduler", workers.scheduler_address)
    (result,) = run("count", striped.name, *options, cwd=tmp_path)[1]["result"]
    assert result["abundance"] == approx(count(striped, exclude=exclude).abundance, rel=1e-6)
    assert len(read_table(result["counts_path"], "animals")["score"]) == round(result["abundance"])


def test_a_scheduler_that_does_not_answer_is_named(mosaic, count, monkeypatch):
    monkeypatch.setattr(cluster, "_CONNECT_SECONDS", 0.5)
    with socket.socket() as closed, pytest.raises(ColonyCountError, match="Check the address"):
        closed.bind(("127.0.0.1", 0))
        count(mosaic, scheduler=f"tcp://127.0.0.1:{closed.getsockname()[1]}")
