"""What an ecologist does with flights, tables and plots, on simulated ground."""

import csv
import json
import sqlite3
from contextlib import closing, contextmanager
from pathlib import Path

import click
import numpy as np
from affine import Affine
from pytest import approx

from colonycount import ColonyCountError
from colonycount.cli.console import Console
from colonycount.cli.main import commands
from colonycount.core.geo.vectors import Layer
from colonycount.core.io.geopackage import write_layer
from colonycount.core.simulate import CRS, TRANSFORM
from support import ROOT
from support.files import fill_in, write_raster

OTHER_MODEL = ROOT / "benchmarks" / "left-out" / "without-four-colonies.ccmodel"
FACTOR = ("--pairs-factor", 0.8, "--pairs-factor-se", 0.05, "--pairs-source", "our nests")


class _Collector(Console):
    def __init__(self, events):
        super().__init__(as_json=True)
        self._events = events

    def _emit(self, event, text, fields):
        self._events[event].append(json.loads(json.dumps(fields, default=str, allow_nan=False)))


class Answer:
    """A command's exit status, and its events as `--json` gives them."""

    def __init__(self):
        self.status, self.events = 0, {"progress": [], "warning": [], "error": [], "result": []}

    @property
    def results(self):
        return self.events["result"]

    @property
    def result(self):
        assert self.status == 0, self.errors
        (result,) = self.results
        return result

    @property
    def errors(self):
        return "\n".join(event["message"] for event in self.events["error"])

    @property
    def warnings(self):
        return "\n".join(event["message"] for event in self.events["warning"])


def call(*arguments):
    """Run a command in this process, which spares it the second that starting takes."""
    answer = Answer()
    console = _Collector(answer.events)
    try:
        answer.status = commands.main(list(map(str, arguments)), standalone_mode=False, obj=console) or 0
    except (ColonyCountError, click.ClickException) as error:
        console.error(str(error))
        answer.status = getattr(error, "exit_code", 1)
    return answer


def run_here(*arguments):
    """Call a command, and return its exit status and its events as `files.run` does."""
    answer = call(*arguments)
    return answer.status, answer.events


def rows(path):
    with open(path, encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def near(cells, rel):
    """Compare numbers within a share of their size, and any other cells exactly."""
    return [approx(cell, rel=rel) if isinstance(cell, float) else cell for cell in cells]


def agrees(found, truth, limits=("low", "high")):
    """Say whether the truth is within one draw's 95% interval, widened from two standard errors to four.

    The interval itself misses once in twenty draws, and each new model makes a new draw. How often it covers the truth
    is tested over many.
    """
    low, high = (float(found[name]) for name in limits)
    return abs(truth - (low + high) / 2) < high - low


def flight(path, rgb, left=0, right=None, east=0, north=0):
    """Save some columns of a scene as a mosaic, moved by some metres."""
    path.parent.mkdir(parents=True, exist_ok=True)
    transform = Affine.translation(east, north) @ TRANSFORM @ Affine.translation(left, 0)
    return write_raster(path, rgb[:, :, left:right], transform=transform)


def survey(folder, lines, *options, header="mosaic,site,date"):
    (folder / "table.csv").write_text("\n".join([header, *lines]), encoding="utf-8")
    return call("survey", folder / "table.csv", "--out", folder / "out", *options)


def check_all(path, birds, *options, seed=1):
    """Draw plots on a count or a season, count them all, and return the files that got some."""
    paths = call("check", "draw", path, "--seed", seed, *options).result["counts_paths"]
    for counts in paths:
        fill_in(counts, birds)
    return paths


def thinned(birds, share=0.7):
    """Return the birds that a person sees, who is stricter than the model, so that their figures can be told apart."""
    return birds[np.random.default_rng(0).random(len(birds)) < share]


def sql(path, statement, *values):
    """Change a GeoPackage as another program would."""
    with closing(sqlite3.connect(path)) as database, database:
        for name in ("ST_IsEmpty", "ST_MinX", "ST_MaxX", "ST_MinY", "ST_MaxY"):
            database.create_function(name, 1, bool)
        return database.execute(statement, values).fetchall()


@contextmanager
def locked(path):
    with closing(sqlite3.connect(path)) as database:
        database.execute("BEGIN EXCLUSIVE")
        yield


def add_clicks(path, points, plot=None, complete_count=None):
    """Append clicks, given on the map, through GDAL."""
    clicks = [{"plot": plot, "complete_count": complete_count, "geometry": point} for point in points]
    write_layer(Path(path), Layer.of_rows("clicks", clicks, {"plot": int, "complete_count": int}, CRS))
