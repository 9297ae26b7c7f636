"""`colonycount train`."""

import time
from dataclasses import asdict
from pathlib import Path
from typing import Any

import click

from . import options
from .console import Console


@click.command("train")
@options.images
@options.labels
@options.labelled_areas
@click.option(
    "--empty", multiple=True, type=options.FILE, metavar="IMAGE|DIR", help="Pictures with no animals. May be repeated."
)
@click.option(
    "--from",
    "start",
    metavar="NAME|FILE|none",
    help="The model to start from.  [default: penguins; for paper, ImageNet]",
)
@click.option("--network", type=click.Choice(["compact", "paper"]), help="[default: that of --from]")
@click.option("--imagenet", metavar="FILE|HUB-NAME", help="VGG-19's weights for the paper network.")
@click.option("--minutes", type=click.FloatRange(0, min_open=True), help="Time for the whole command.  [default: 10]")
@click.option("--steps", type=click.IntRange(1), help="End after so many steps, which makes a run repeatable.")
@click.option("--seed", type=click.IntRange(0, 2**32), default=0, show_default=True)
@click.option("--train-on-val", is_flag=True, help="Learn from the held-out ground too; the model is then not scored.")
@click.option("--animal", help="What the model counts, for its card.")
@click.option("--credit", default="", help="Whose data it learns from, for its card.")
@options.pixel_size
@options.device
@click.option("--out", required=True, type=options.FILE, metavar="MODEL", help="The model's file.")
@options.as_json
@click.pass_obj
def command(console: Console, out: Path, **settings: Any) -> None:
    """Train a model on points.

    A run that is stopped resumes from its checkpoint when the command is repeated.
    """
    began = time.monotonic()
    from ..core.runtimes import require_torch

    require_torch("Training")
    from ..training.train import Lesson, train

    card = train(Lesson(**settings), out, console, began).card
    text = f"Trained for {card.training['steps']:,} steps on {card.training['animals']:,} animals: {out}"
    for ground, errors in card.errors.items():
        text += f"\n  On {errors['areas']} {ground}: MAE {errors['mae']:.1f}, RMSE {errors['rmse']:.1f}"
    console.result(text, {"model_path": out.absolute(), "card": asdict(card)})
