"""`colonycount suggest`."""

from pathlib import Path
from typing import Any

import click

from . import options
from .console import Console


@click.command("suggest")
@click.argument("mosaic", type=options.FILE)
@click.option("--number", type=click.IntRange(1, 1000), default=20, show_default=True, help="How many squares.")
@click.option("--avoid", multiple=True, metavar="VECTOR", help="Areas that are labelled already. May be repeated.")
@options.model
@options.pixel_size
@options.crs
@options.device
@options.layer_file
@options.as_json
@click.pass_obj
def command(
    console: Console, mosaic: Path, number: int, avoid: tuple[str, ...], model: str | None, out: Path, **settings: Any
) -> None:
    """Suggest the squares whose labels would teach most, with the model's points in them to correct."""
    from ..core.counting import Job
    from ..core.geo.vectors import read_polygons
    from ..core.io.geopackage import publish_layer
    from ..core.models.file import model_for
    from ..training.labels.suggestions import suggest_areas
    from ..training.labels.uncorrected import as_offered

    job = Job(model_for(model, settings["animal_length"]), **settings)
    done = [layer for source in avoid if (layer := read_polygons(source, console))]
    areas, points = as_offered(*suggest_areas(mosaic, job, number, done, console))
    path = publish_layer(out, areas, points)
    console.result(
        f"Squares: {len(areas.geometries)}. Points to correct in them: {len(points.geometries)}. {path}",
        {"areas_path": path, "areas": len(areas.geometries), "points": len(points.geometries)},
    )
