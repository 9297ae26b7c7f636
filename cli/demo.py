"""`colonycount demo`."""

from pathlib import Path

import click

from . import options
from .console import Console
from .count import show


@click.command("demo")
@click.argument("mosaic", required=False, type=options.FILE)
@options.out_folder
@options.pixel_size
@options.as_json
@click.pass_obj
def command(console: Console, mosaic: Path | None, out: Path, pixel_size: float | None) -> None:
    """Count a mosaic, or a simulated colony, and draw a picture of the result."""
    from ..core.counting import Job, count_mosaic, default_paths
    from ..core.export.backdrop import backdrop_alone
    from ..core.export.maps import count_map
    from ..core.export.summary import write_summary
    from ..core.export.wording import amount
    from ..core.io.atomic import publish, staging
    from ..core.models.file import load_model
    from ..core.results.schema import best_figure, model_unit
    from ..core.simulate import simulate

    job, known = Job(load_model(), pixel_size=pixel_size), ""
    with staging(out) as hidden:
        if mosaic is None:
            colony = simulate(1344, 896)
            mosaic = publish([colony.save(hidden / "mosaic.tif")], [out / "simulated_colony.tif"])[0]
            known = f" ({len(colony.birds):,} were drawn)"
            console.note(f"No mosaic was given, so this is a simulated colony of {len(colony.birds):,} birds.")
        count = count_mosaic(mosaic, job, *default_paths(mosaic, out), console)
        show(console, count.result)
        best = best_figure(count.rows()[0], model_unit(count.record))
        title = f"{mosaic.name}: {amount(best)} {best.unit}, {best.status}{known}"
        count_map(backdrop_alone(count), {}, title).save(hidden / "picture.png")
        picture = publish([hidden / "picture.png"], [out.absolute() / f"{mosaic.stem}_picture.png"])[0]
    console.note(f"  Table:   {write_summary(out, [count]).absolute()}")
    console.note(f"  Picture: {picture}", picture_path=picture)
