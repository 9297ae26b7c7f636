"""Whether a model suits a mosaic: the grid on which it reads it, and what should make a user doubt the count."""

from pathlib import Path

from . import defaults
from .errors import ModelError, MosaicError, TooCoarseError
from .geo.geodesy import format_length
from .imagery.mosaic import COARSEST, Mosaic, Shrink, open_mosaic
from .models.file import Card

# The general model has learned animals from this many pixels long, before they were enlarged.
KNOWN_ANIMAL_PIXELS = 5
# From a sparrow to a blue whale.
_SHORTEST_M, _LONGEST_M = 0.05, 35
_ANY_ANIMAL = f"count with --model {defaults.GENERAL_MODEL} and --animal-length"
_TEACH = "teach a model on this imagery (Teach in the panel, or suggest and train)"


def check_length(animal_length: float) -> None:
    """Refuse a length that was probably typed in the wrong unit."""
    if not _SHORTEST_M <= animal_length <= _LONGEST_M:
        raise ModelError(
            f"No animal that can be counted from the air is {format_length(animal_length)} long. "
            "Check the unit of the animal's length, such as 60cm or 1.5m."
        )


def open_for(card: Card, path: Path, animal_length: float | None, pixel_size: float | None, crs: str | None) -> Mosaic:
    """Open a mosaic on the grid that a model reads."""
    if card.animal_pixels:
        return _open_by_length(card, path, animal_length, pixel_size, crs)
    working = Shrink(card.shrink) if card.shrink else card.pixel_size_m
    mosaic = open_mosaic(path, working, pixel_size, crs, card.known_pixel_m)
    if card.shrink and mosaic.grid.crs:
        raise MosaicError(
            f"{card.name} learned from photographs of unknown scale, so it cannot tell how large its animals "
            f"are in {path}. Train it again with --pixel-size."
        )
    return mosaic


def _open_by_length(card: Card, path: Path, length: float | None, pixel_size: float | None, crs: str | None) -> Mosaic:
    if not length:
        raise ModelError(
            f"The model {card.name} finds animals of any size, and must be told how long yours are. "
            "Give their length from head to tail, such as --animal-length 60cm."
        )
    check_length(length)
    known_m = length / KNOWN_ANIMAL_PIXELS
    try:
        return open_mosaic(path, length / card.animal_pixels, pixel_size, crs, known_m)
    except TooCoarseError as error:
        raise MosaicError(
            f"An animal of {format_length(length)} is under {KNOWN_ANIMAL_PIXELS / COARSEST:.0f} pixels long in "
            f"{path}, too few to see it. Check the animal's length, or use finer imagery."
        ) from error


def untaught(card: Card) -> str:
    """Return what is said of every count by a model for any animal."""
    return (
        f"The model {card.name} has not been taught your species or your ground, and its total can be far off. "
        f"Look at its points, then {_TEACH}."
    )


def doubts_before(card: Card, mosaic: Mosaic, animal_length: float | None) -> list[str]:
    """Return what can be said against a count before it is made, each with the next step."""
    doubts = []
    if card.animal_pixels:
        doubts.append(untaught(card))
    elif animal_length:
        doubts.append(f"The animal's length was not used, because {card.name} knows how large its own animals are.")
    if card.training.get("too_few_steps"):
        doubts.append(f"The training of {card.name} was cut short, so do not trust its count. Train it again.")
    return doubts


def doubts_after(card: Card, mosaic: Mosaic, abundance: float, is_grey: bool) -> list[str]:
    """Return what the mosaic's pixels and the count's total say against it."""
    doubts = []
    # A card that learned from both kinds of imagery does not say, nor does one of 0.1.0.
    learned_from_grey = card.training.get("grey")
    if learned_from_grey is not None and learned_from_grey != is_grey:
        kinds = ("colour", "thermal or other grey")
        doubts.append(
            f"{mosaic.path.name} is {kinds[is_grey]} imagery, and {card.name} learned from "
            f"{kinds[not is_grey]} imagery only, so do not trust its count. "
            f"To go on, {_ANY_ANIMAL}, or {_TEACH}."
        )
    if abundance < 1:
        other = "check the animal's length" if card.animal_pixels else _ANY_ANIMAL
        doubts.append(
            f"The model {card.name} found no animal in {mosaic.path.name}, which does not show that there is none. "
            f"If you can see some, {other}, or {_TEACH}."
        )
    return doubts
