"""Where training starts: from which model, at which scale, and with which of its classes."""

from collections.abc import Sequence
from dataclasses import dataclass

from ..core import defaults
from ..core.errors import ModelError
from ..core.imagery.mosaic import COARSEST
from ..core.inference.gpu import network_of
from ..core.models.file import Model, load_model
from ..core.models.networks import DensityNetwork
from ..core.suitability import check_length
from .labels.labelled import Labelled, class_numbers
from .measuring import Portraits
from .scale import Scale, body_width_m, box_length_m, choose_scale, own_pixel_m, scale_for_length

# Fitting it to the taught squares made totals worse: the network knows those by heart.
PEAK_THRESHOLD = 0.2
# The penguin model is the better start only where it finds most of the labelled animals, in imagery like its own.
_PENGUINS_FOUND = 0.6
_PENGUIN_LENGTHS_M = (0.35, 1.0)
_PENGUIN_PIXELS = 9
_CLASS_LAYER = ("classes.4.weight", "classes.4.bias")


@dataclass(frozen=True)
class Start:
    """What a lesson builds on.

    Attributes:
        parent: The model whose weights it starts from, if any.
        network: The name of its network.
        scale: How large that sees the animals.
        length_m: The animals' length, if the network needed it.
    """

    parent: Model | None
    network: str
    scale: Scale
    length_m: float | None = None

    @property
    def peak_threshold(self) -> float:
        """From where a peak counts as an animal; 0 for a network that adds up its density."""
        return PEAK_THRESHOLD if self.network == "general" else 0


def named_parent(name: str | None, network: str | None) -> Model | None:
    """Load the model that the user chose to start from, if there is one."""
    if name in (None, "none"):
        return None
    parent = load_model(str(name))
    if network not in (None, parent.card.network):
        raise ModelError(f"{name} is a {parent.card.network} network, not {network}. Use --from none to start afresh.")
    return parent


def start_from(
    parent: Model | None,
    network: str,
    labelled: Sequence[Labelled],
    length_m: float | None,
    stated_m: float | None,
    portraits: Portraits | None = None,
) -> Start:
    """Start from this model, or from none. `stated_m` is a working pixel size that the user insists on."""
    familiar_m = parent.card.pixel_size_m if parent else None
    if network != "general":
        return Start(parent, network, choose_scale(labelled, familiar_m, stated_m))
    if length_m:
        check_length(length_m)
    else:
        length_m = _measure(parent or load_model(defaults.GENERAL_MODEL), labelled, portraits or Portraits(labelled))
    return Start(parent, network, scale_for_length(labelled, length_m, familiar_m, stated_m), length_m)


def best_start(
    network: str | None, labelled: Sequence[Labelled], length_m: float | None, stated_m: float | None, unscaled: bool
) -> Start:
    """Start from the shipped model that suits the labels."""
    if network != "compact":
        portraits = Portraits(labelled)
        general = start_from(load_model(defaults.GENERAL_MODEL), "general", labelled, length_m, stated_m, portraits)
        if network or unscaled or not _are_penguins(labelled, general.length_m or 0, portraits):
            return general
    return start_from(load_model(defaults.MODEL), "compact", labelled, length_m, stated_m)


def inherited_classes(labelled: list[str], parent: Model | None) -> list[str]:
    """Return the classes to learn: all of the parent's, if the labels have only some of those, in whatever order."""
    known = parent.card.classes if parent else []
    return known if len(known) > 1 and (class_numbers(labelled, known) >= 0).all() else labelled


def inherit_weights(network: DensityNetwork, parent: Model, classes: list[str]) -> None:
    """Give a network its parent's weights. In the head for classes, each class that both have keeps its own."""
    weights, own = network_of(parent).state_dict(), network.state_dict()
    before = class_numbers(classes, parent.card.classes)
    for name in _CLASS_LAYER:
        if (inherited := weights.pop(name, None)) is not None and name in own:
            own[name][before >= 0] = inherited[before[before >= 0]]
    network.load_state_dict(weights, strict=False)


def _measure(model: Model, labelled: Sequence[Labelled], portraits: Portraits) -> float:
    """Return the animals' length: from their boxes, as the model sees it or, if it sees nothing, by their contrast."""
    return box_length_m(labelled) or portraits.length_m(network_of(model)) or 1.6 * body_width_m(labelled)


def _are_penguins(labelled: Sequence[Labelled], length_m: float, portraits: Portraits) -> bool:
    penguins, own_m = load_model(defaults.MODEL), own_pixel_m(labelled)
    pixel_m = penguins.card.pixel_size_m
    return (
        _PENGUIN_LENGTHS_M[0] <= length_m <= _PENGUIN_LENGTHS_M[1]
        and length_m / _PENGUIN_PIXELS <= own_m < COARSEST / 2 * pixel_m
        and portraits.share_present(network_of(penguins), pixel_m) >= _PENGUINS_FOUND
    )
