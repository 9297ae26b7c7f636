"""Train `animals` or `penguins` on the public sets and on simulated animals. It needs Linux."""

import argparse
import os
import time
from dataclasses import asdict, replace
from pathlib import Path

from ...core.events import Progress
from ...core.inference.gpu import network_of
from ...core.models.file import Card, load_model
from ...core.models.networks import DensityNetwork
from ...training.export import export
from ...training.recipes import RECIPES
from ...training.runner import Runner
from ...training.start import PEAK_THRESHOLD
from . import mixtures
from .echo import EchoTask

_GROUND = (
    "Sea ice: marrs-lab/NPS_GlacierBay_Seal_Detections, CC BY 4.0. Conifers: weecology/DeepForest, MIT. "
    "Beach: pierotofy/drone_dataset_brighton_beach, BSD-2. Fields: OpenDroneMap, CC0. "
    "Savanna and elephants: Naudé and Joubert (2019), The Aerial Elephant Dataset, CC0."
)
_PENGUINS = (
    "Penguins: imagery by the British Antarctic Survey, labelled by Qian, Humphries, Trathan, Lowther and Donovan "
    "(2023), doi:10.5061/dryad.8931zcrv8, CC0."
)
_SEALS = "Seals and shores: pancakereport/seal-computer-vision, doi:10.1002/aqc.70111, MIT."
_SEAGRASS = "Seagrass: Ditria, Connolly, Jinks and Lopez-Marcano (2021), doi:10.1594/PANGAEA.926930, CC BY 4.0."
_OTHERS = "Birds: Weinstein et al. (2022), Zenodo 5033174, CC BY 4.0. Sheep: DavidOut03/Sheep-Detector, MIT."
CARDS = {
    "animals": Card(
        name="animals",
        network="general",
        animal_pixels=mixtures.ANIMAL_PIXELS,
        peak_threshold=PEAK_THRESHOLD,
        classes=["animals"],
        credit=f"{_PENGUINS} {_SEALS} {_OTHERS} {_GROUND}",
        limits="Any animal seen from above, in colour or thermal imagery. It does not tell species apart, and takes "
        "some stones, floes and bushes for animals. Trained without each of five species in turn, it found them with "
        "a mean F1 of 0.62, and totals from 26% low to 11 times the truth. Teach it, and check its count before you "
        "publish a figure.",
    ),
    "penguins": Card(
        name="penguins",
        network="compact",
        pixel_size_m=mixtures.PENGUIN_PIXEL_M,
        classes=["penguins"],
        training={"grey": False},
        credit=f"{_PENGUINS} {_GROUND} {_SEALS} {_SEAGRASS}",
        limits="Penguins seen from above at 12 cm or finer. It misses many birds that cast long shadows and, at "
        "12 cm, three in four of those that stand alone.",
    ),
}
# What a card says of the labelled data, which is the same in every stage.
_INHERITED = ("images", "animals", "tiles")
_RECIPES = {
    "animals": replace(RECIPES["general"], crop=128, batch=96, shade_share=0.08, dark_share=0.01),
    "penguins": replace(RECIPES["compact"], batch=64, shade_share=0.05, dark_share=0.25),
}


def main() -> None:
    """Read the options, train, and write the model."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", choices=CARDS)
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--without", nargs="*", default=[], help="Sets of animals, or penguin colonies, to leave out.")
    parser.add_argument("--from", dest="start", help="A model to go on from, in place of random weights.")
    parser.add_argument("--steps", type=int, required=True)
    parser.add_argument("--minutes", type=float, help="End sooner, if the steps would take longer.")
    parser.add_argument("--batch", type=int, help="Crops a step.")
    parser.add_argument("--rate", type=float, default=8e-3, help="The highest learning rate.")
    parser.add_argument("--fresh", type=int, default=32, help="New crops a step.")
    parser.add_argument("--workers", type=int, default=os.cpu_count(), help="Processes that draw them.")
    parser.add_argument("--simulated", type=float, default=0.12, help="Share of simulated crops, for penguins.")
    parser.add_argument("--empty", type=float, default=0.15, help="Share of bare ground, for penguins.")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()

    runner = Runner(options.out, time.monotonic(), options.minutes, options.steps, options.seed)
    card, recipe, data = CARDS[options.model], _RECIPES[options.model], Path(os.environ["COLONYCOUNT_DATA"])
    recipe = replace(recipe, batch=options.batch or recipe.batch, learning_rate=options.rate, empty_share=options.empty)
    if options.model == "animals":
        mixture = mixtures.for_animals(data, recipe, options.without)
    else:
        mixture = mixtures.for_penguins(data, recipe, options.without, options.simulated)
    task = EchoTask(mixture, recipe, options.fresh, options.workers, options.seed)

    parent = load_model(options.start) if options.start else None
    network = network_of(parent) if parent else DensityNetwork(card.network)

    def report(event: object) -> None:
        if isinstance(event, Progress) and "000," in event.message:
            print(options.out.stem, event.message, flush=True)

    with task.workers, runner.open() as hidden:
        run = runner.run(network, recipe, task, repr([recipe, options.without]), report, 1)
        training = {name: parent.card.training[name] for name in _INHERITED if parent and name in parent.card.training}
        training |= card.training | runner.history(run, parent)
        training |= {"without": options.without, "recipe": asdict(recipe)}
        training |= {"fresh_crops": options.fresh * run.step}
        runner.save(export(run.best, replace(card, name=options.out.stem, training=training)), hidden, report)
    print(f"{options.out}: {run.step} steps")


if __name__ == "__main__":
    main()
