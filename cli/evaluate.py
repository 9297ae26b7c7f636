"""`colonycount evaluate`."""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from . import options
from .console import Console

if TYPE_CHECKING:
    from ..training.metrics import Errors


@click.command("evaluate")
@options.images
@options.labels
@options.labelled_areas
@click.option("--split", help="Which areas to score, or `all`.  [default: val if there is one, else all]")
@options.model
@options.pixel_size
@options.device
@options.out_folder
@options.as_json
@click.pass_obj
def command(
    console: Console,
    images: tuple[Path, ...],
    labels: str,
    labelled_areas: str | None,
    split: str | None,
    model: str,
    out: Path,
    **settings: Any,
) -> None:
    """Score a model against labelled points.

    Prints the errors an area, overall and by count level, and writes evaluation.csv and a plot.
    """
    from ..core.counting import Job
    from ..core.model import load_model
    from ..core.outputs import publish, staging
    from ..core.pictures import scatter
    from ..core.summary import write_csv
    from ..training.evaluation import chosen_areas, evaluate
    from ..training.labels import place_labels
    from ..training.metrics import by_level, interval, measure

    job = Job(load_model(model), **settings)
    labelled = place_labels([job.open(path) for path in images], labels, labelled_areas)
    with staging(out) as hidden:
        scored = evaluate(labelled, chosen_areas(labelled, split, console), job, console)
        overall, levels = measure(scored.predicted, scored.true), by_level(scored.predicted, scored.true)
        names = ("evaluation.csv", "evaluation.png")
        columns = {name: values.tolist() for name, values in asdict(scored).items()}
        write_csv(
            hidden / names[0],
            list(columns),
            (dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)),
        )
        title = f"{job.model.card.name}: MAE {overall.mae:.1f}, RMSE {overall.rmse:.1f} over {overall.areas} areas"
        scatter(scored.true, scored.predicted, "Labelled animals", "Model's count", title).save(hidden / names[1])
        table, plot = publish([hidden / name for name in names], [out.absolute() / name for name in names])
    lines = [f"{'Animals an area':16}{'Areas':>6}{'Labelled':>10}{'Counted':>10}{'MAE':>8}{'RMSE':>8}{'Total':>9}"]
    lines += [_row(name, errors) for name, errors in (levels | {"all": overall}).items()]
    low, high = interval(lambda rows: measure(scored.predicted[rows], scored.true[rows]).mae, overall.areas)
    lines.append(f"95% interval of the MAE: {low:.1f} to {high:.1f}")
    console.result(
        "\n".join([*lines, f"Table: {table}", f"Plot:  {plot}"]),
        asdict(overall)
        | {
            "levels": {name: asdict(errors) for name, errors in levels.items()},
            "mae_interval": (low, high),
            "table_path": table,
            "plot_path": plot,
        },
    )


def _row(name: str, errors: "Errors") -> str:
    total = "" if errors.total_error_pct is None else f"{errors.total_error_pct:+.1f}%"
    counts = f"{errors.areas:6}{errors.true:10,.0f}{errors.predicted:10,.0f}"
    return f"{name:16}{counts}{errors.mae:8.1f}{errors.rmse:8.1f}{total:>9}"
