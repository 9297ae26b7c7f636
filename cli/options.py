"""Options that several commands share."""

from pathlib import Path

import click

FILE = click.Path(path_type=Path, readable=False)


def _metres(context: click.Context, parameter: click.Parameter, text: str | None) -> float | None:
    from ..core.ground import parse_length

    try:
        return None if text is None else parse_length(text)
    except ValueError as error:
        raise click.BadParameter(str(error)) from error


as_json = click.option("--json", is_flag=True, expose_value=False, help="Print one JSON event a line.")
model = click.option(
    "--model", default="penguins", metavar="NAME|FILE", show_default=True, help="The model to count with."
)
pixel_size = click.option(
    "--pixel-size", callback=_metres, metavar="2cm", help="True pixel size of images without georeferencing."
)
crs = click.option("--crs", metavar="EPSG:32721", help="The mosaic's CRS, where the file has none or a wrong one.")
device = click.option("--device", type=click.Choice(["auto", "cpu", "cuda", "mps"]), default="auto", show_default=True)
out_folder = click.option(
    "--out", type=FILE, default=".", metavar="DIR", help="Folder for the results.  [default: here]"
)
counts_file = click.option(
    "--counts-file", type=FILE, metavar="FILE.gpkg", help="Name of the GeoPackage, in place of the usual one."
)
images = click.argument("images", nargs=-1, required=True, type=FILE, metavar="IMAGE...")
labels = click.option("--labels", required=True, metavar="VECTOR", help="A point on each animal.")
labelled_areas = click.option(
    "--labelled-areas",
    metavar="VECTOR",
    help="Polygons inside which every animal is labelled; a `split` field is honoured.",
)
