"""`colonycount evaluate`."""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ..core.events import Caution
from . import options
from .console import Console

if TYPE_CHECKING:
    from ..training.evaluation import Scored
    from ..training.metrics import Errors


@click.command("evaluate")
@options.images
@options.label_files
@click.option("--split", help="Which areas to score, or `all`.  [default: val if there is one, else all]")
@options.model
@options.pixel_size
@options.crs
@options.device
@options.out_folder
@options.as_json
@click.pass_obj
def command(
    console: Console,
    images: tuple[Path, ...],
    split: str | None,
    model: str | None,
    out: Path,
    **settings: Any,
) -> None:
    """Score a model against labelled points.

    Prints the errors per area, overall and by count level, and writes evaluation.csv and a plot.
    """
    from ..core.counting import Job
    from ..core.imagery.mosaic import pictures_in
    from ..core.io.atomic import publish, staging
    from ..core.models.file import model_for
    from ..training.evaluation import chosen_areas, evaluate
    from ..training.labels.labelled import NOMINAL_PIXEL_M, LabelFiles, place_labels
    from ..training.labels.uncorrected import UNCORRECTED, are_uncorrected
    from ..training.metrics import by_level, interval, measure

    files, loaded = options.gather(LabelFiles, settings), model_for(model, settings["animal_length"])
    if loaded.card.shrink:
        settings["pixel_size"] = settings["pixel_size"] or NOMINAL_PIXEL_M
    job = Job(loaded, **settings)
    labelled = place_labels([job.open(path) for path in pictures_in(images)], files, console)
    if are_uncorrected(files.labels):
        console(Caution(UNCORRECTED))
    # A folder that cannot be written should stop the run before the network does its work.
    with staging(out) as hidden:
        scored = evaluate(labelled, chosen_areas(labelled, split, console), job, console)
        overall, levels = measure(scored.predicted, scored.true), by_level(scored.predicted, scored.true)
        title = f"{loaded.card.name}: MAE {overall.mae:.1f}, RMSE {overall.rmse:.1f} over {overall.areas} areas"
        made = _write_files(scored, title, hidden)
        table, plot = publish(made, [out.absolute() / file.name for file in made])
    by_class = zip(loaded.card.classes, scored.predicted_classes.T, scored.true_classes.T, strict=False)
    classes = {name: measure(predicted, true) for name, predicted, true in by_class if scored.true_classes.any()}
    rows = levels | {"all": overall} | {f"- {name}": errors for name, errors in classes.items()}
    lines = error_table("Animals an area", "Areas", rows)
    low, high = interval(lambda rows: measure(scored.predicted[rows], scored.true[rows]).mae, overall.areas)
    lines.append(f"95% interval of the MAE: {low:.1f} to {high:.1f}")
    console.result(
        "\n".join([*lines, f"Table: {table}", f"Plot:  {plot}"]),
        asdict(overall)
        | {
            "levels": {name: asdict(errors) for name, errors in levels.items()},
            "classes": {name: asdict(errors) for name, errors in classes.items()},
            "mae_interval": (low, high),
            "table_path": table,
            "plot_path": plot,
        },
    )


def _write_files(scored: "Scored", title: str, folder: Path) -> list[Path]:
    from ..core.export.charts import scatter
    from ..core.io.csv_writer import write_csv

    table, plot = folder / "evaluation.csv", folder / "evaluation.png"
    areas = zip(scored.image.tolist(), scored.true.tolist(), scored.predicted.tolist(), strict=True)
    rows = [{"image": image, "true": true, "predicted": predicted} for image, true, predicted in areas]
    write_csv(table, ["image", "true", "predicted"], rows)
    scatter(scored.true, scored.predicted, "Labelled animals", "Model's count", title).save(plot)
    return [table, plot]


def error_table(title: str, unit: str, rows: dict[str, "Errors"]) -> list[str]:
    """Return the lines of a table of errors."""
    lines = [f"{title:16}{unit:>6}{'Labelled':>10}{'Counted':>10}{'MAE':>8}{'RMSE':>8}{'Total':>9}"]
    for name, errors in rows.items():
        total = "" if errors.total_error_pct is None else f"{errors.total_error_pct:+.1f}%"
        counts = f"{errors.areas:6}{errors.true:10,.0f}{errors.predicted:10,.0f}"
        lines.append(f"{name:16}{counts}{errors.mae:8.2f}{errors.rmse:8.2f}{total:>9}")
    return lines
