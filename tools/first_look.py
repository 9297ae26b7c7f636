"""Give a model for any animal a first look, in place: `python -m colonycount.tools.first_look MODEL`.

The look is distilled from the model's own answers, on the pretraining's ground without any of the five species, which
so stay a fair test of animals that it has not met. It takes two to three minutes of one core.
"""

import argparse
import os
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from ..core.geo.grid import CELL, STRIDE
from ..core.inference.cpu import Graph
from ..core.inference.gpu import network_of
from ..core.inference.peaks import in_cells
from ..core.models.file import Model, load_model
from ..core.models.first_look import FirstLook
from ..core.models.quantized_layers import RECTIFIED
from ..training.export import export
from ..training.optimisers import learning_rate, make_optimisers
from ..training.recipes import RECIPES, Schedule
from ..training.task import peaks_of
from .pretraining import mixtures
from .pretraining.real_sets import FOLDERS

_SCHEDULE = Schedule("muon", learning_rate=1e-2, weight_decay=0.05, keep="average", batch=16)
_CROP = 192
_HELD_OUT_SHARE = 0.35
# So much of an animal in a patch is surely worth counting.
_SURE_ANIMALS = 0.1
_PRESENCE_WEIGHT, _PRESENCE_RANGE = 0.1, (2e-3, 0.9)
# A crowd is never missed, so the threshold is set on ground that has fewer animals than this.
_CROWD = 3
# The share of those that may be lost, by the patches along a side of that ground. A whole crop is nearly a square, and
# may lose half of what is promised. Its quarters are a harder test, and give six times as many cases.
_MOST_LOST = {_CROP // STRIDE: 0.001, _CROP // STRIDE // 2: 0.005}
# So few cases put the threshold right at the faintest of them.
_MARGIN = 2 / 3


class Examples(NamedTuple):
    """Crops as the model sees them: its shared features in 8 bits, and each patch's animals and presence."""

    features: Tensor
    animals: Tensor
    presence: Tensor

    def shared(self, chosen: Tensor) -> Tensor:
        """Return some crops' features as the look takes them."""
        return self.features[chosen].permute(0, 3, 1, 2) * RECTIFIED.step


def draw_examples(model: Model, data: Path, crops: int, seed: int) -> Examples:
    """Draw crops of many kinds, some of them very dark, and have the model count them."""
    card, rng = model.card, np.random.default_rng(seed)
    recipe = replace(RECIPES[card.network], crop=_CROP, shade_share=0.05, dark_share=0.15)
    if not card.animal_pixels:
        raise SystemExit(f"{card.name} is not a model for any animal, so no crops here are like its own.")
    mixture = mixtures.for_animals(data, recipe, list(FOLDERS))
    staged = export(network_of(model), replace(card, first_look=0), FirstLook())
    shared = Graph(staged, "shared", helpers=False)
    rest = Graph(staged, "points", helpers=False)
    levels, features, maps = np.array(card.input_levels, np.uint8), [], []
    for _ in range(crops):
        (own,) = shared(levels[mixture(rng).pixels.transpose(2, 0, 1)].copy())
        cells, centres = (output.copy() for output in rest(own))
        # Peaks that are too faint to count here may not be in other light.
        cells[0] = in_cells(peaks_of(torch.from_numpy(centres), 0.75 * card.peak_threshold)[0], cells.shape[1:])
        features.append(torch.tensor(own))
        maps.append(torch.from_numpy(cells))
    stacked, side = torch.stack(maps), STRIDE // CELL
    animals = functional.avg_pool2d(stacked[:, :1], side, divisor_override=1)
    return Examples(torch.stack(features), animals, functional.max_pool2d(stacked[:, 1:2], side))


def fit(examples: Examples, steps: int) -> FirstLook:
    """Train a look to say where the model finds animals."""
    look = FirstLook()
    optimisers = make_optimisers(look, _SCHEDULE)
    for step in range(steps):
        chosen = torch.randint(len(examples.features), (_SCHEDULE.batch,))
        found, presence = look.layers(examples.shared(chosen)).split(1, dim=1)
        loss = functional.binary_cross_entropy_with_logits(
            found, (examples.animals[chosen] / _SURE_ANIMALS).clamp(0, 1)
        )
        wanted = examples.presence[chosen].clamp(*_PRESENCE_RANGE).logit()
        look.zero_grad()
        (loss + _PRESENCE_WEIGHT * functional.smooth_l1_loss(presence, wanted)).backward()
        for optimiser in optimisers:
            for group in optimiser.param_groups:
                group["lr"] = learning_rate(_SCHEDULE, step / steps)
            optimiser.step()
    return look.eval()


@torch.no_grad()
def safe_threshold(look: FirstLook, examples: Examples) -> tuple[float, float]:
    """Return the probability below which ground can be skipped, and the share of these crops that then is."""
    chances = torch.cat([look(examples.shared(part)) for part in torch.arange(len(examples.features)).split(32)])
    limits = []
    for side, lost in _MOST_LOST.items():
        animals = functional.avg_pool2d(examples.animals, side, divisor_override=1)
        highest, lone = functional.max_pool2d(chances, side), animals.clamp_max(1) * (animals < _CROWD)
        limits.append(float(np.quantile(highest.numpy(), lost, weights=lone.numpy(), method="inverted_cdf")))
    least = _MARGIN * min(limits)
    return least, float((chances.amax(dim=(1, 2, 3)) < least).float().mean())


def main() -> None:
    """Read the options, and replace the model's file."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("--crops", type=int, default=4000)
    parser.add_argument("--steps", type=int, default=1800)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    torch.manual_seed(options.seed)
    model = load_model(options.model)
    examples = draw_examples(model, Path(os.environ["COLONYCOUNT_DATA"]), options.crops, options.seed)
    held_out = int(_HELD_OUT_SHARE * options.crops)
    look = fit(Examples(*(part[held_out:] for part in examples)), options.steps)
    least, skipped = safe_threshold(look, Examples(*(part[:held_out] for part in examples)))
    options.model.write_bytes(export(network_of(model), replace(model.card, first_look=least), look).to_bytes())
    print(f"{options.model}: skips below {least:.2g}, which is {skipped:.0%} of the held-out crops")


if __name__ == "__main__":
    main()
