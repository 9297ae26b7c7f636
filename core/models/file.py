"""The model file: weights, ONNX graphs and a card in one safetensors file, with no pickle."""

import hashlib
import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Literal

import numpy as np
import safetensors
import safetensors.numpy
from numpy.typing import NDArray

from .. import defaults
from ..errors import ModelError
from ..results.schema import class_fields
from .backbones import BACKBONES, Backbone

Kind = Literal["mosaics", "video"]
FORMAT_VERSION = 2
MAX_BYTES = 500 * 2**20
MAX_CLASSES = 20
SHIPPED = Path(__file__).resolve().parents[2] / "resources" / "models"
SUFFIX = ".ccmodel"
_MAX_CARD_BYTES = 2**21


@dataclass(frozen=True)
class Card:
    """What a model is, what it was taught, and how well it did.

    Attributes:
        name: What the model is called.
        network: `compact`, `general` or `paper`; for video, `light`, `compact` or `paper`.
        pixel_size_m: The ground pixel size that it reads; 0 if that follows from the animal's length.
        animal_pixels: If it is for animals of any size: how many of its pixels long it takes them to be.
        known_pixel_m: If it learned from enlarged imagery: the size of that imagery's own pixels.
        peak_threshold: The probability from which a peak of the centre map counts as one animal; 0 if it adds up
            the density instead.
        classes: What it counts.
        taxa: The `scientific_name` and `life_stage` of each class that has either, by the class's name.
        input_levels: What its graphs take for each of the 256 levels of red, green and blue.
        shrink: If it learned from photographs of unknown scale: how many of their pixels make one of its own.
        kind: What it counts in.
        frame_pixels: The area to which a video model scales each frame.
        flow: The optical flow that a video model reads: `dis`, `raft`, `none`, or `still` for single frames.
        training: The data, recipe and length of its training. Files are counted and not named, because a name may
            give away a colony's place. The shipped models and those of 0.1.0 list theirs.
        credit: Whose data it learned from.
        limits: Where it should not be trusted.
        errors: Measured errors, by the ground on which they were measured.
        format_version: The layout of the file.
    """

    name: str
    network: str
    pixel_size_m: float = 0
    animal_pixels: float = 0
    known_pixel_m: float = 0
    peak_threshold: float = 0
    classes: list[str] = field(default_factory=lambda: ["animal"])
    taxa: dict[str, dict[str, str]] = field(default_factory=dict)
    input_levels: list[int] = field(default_factory=list)
    shrink: float | None = None
    kind: Kind = "mosaics"
    frame_pixels: int = 0
    flow: str = ""
    training: dict[str, Any] = field(default_factory=dict)
    credit: str = ""
    limits: str = ""
    errors: dict[str, Any] = field(default_factory=dict)
    format_version: int = FORMAT_VERSION

    @property
    def backbone(self) -> Backbone:
        """The facts of a mosaic model's network."""
        return BACKBONES[self.network]

    @property
    def halo(self) -> int:
        """Pixels of context that it sees beyond a block."""
        return self.backbone.halo

    @property
    def graph_names(self) -> tuple[str, ...]:
        """Its ONNX graphs. `points` is `density` with the centre map as well, which counting peaks always needs."""
        if self.kind == "video":
            return "encoder", "pair"
        return ("points",) if self.peak_threshold else ("density", "points")

    @property
    def class_fields(self) -> list[str]:
        """The names of the band and field of each class."""
        return class_fields(self.classes)


@dataclass(frozen=True, eq=False)
class Model:
    """A model in memory.

    Attributes:
        card: Its description.
        weights: The torch module's state.
        graphs: ONNX graphs, by the card's `graph_names`.
        sha256: The hash of its file.
    """

    card: Card
    weights: dict[str, NDArray]
    graphs: dict[str, bytes]
    sha256: str = ""

    def to_bytes(self) -> bytes:
        """Return the content of the model's file."""
        tensors = {f"weights/{name}": np.require(array, requirements="C") for name, array in self.weights.items()}
        tensors |= {f"graphs/{name}": np.frombuffer(graph, np.uint8) for name, graph in self.graphs.items()}
        card = json.dumps(asdict(self.card) | {"format_version": max(self.card.format_version, FORMAT_VERSION)})
        return safetensors.numpy.save(tensors, {"card": card, "checksum": _checksum(card, tensors)})


def load_model(name: str | Path = defaults.MODEL, kind: Kind = "mosaics") -> Model:
    """Load a shipped model by its name, or any model by its file."""
    shipped = {path.stem: path for path in SHIPPED.glob(f"*{SUFFIX}")}
    path = shipped.get(str(name), Path(name))
    if not path.is_file():
        raise ModelError(f"There is no model {name}. Give a model file, or one of: {', '.join(sorted(shipped))}.")
    if path.stat().st_size > MAX_BYTES:
        raise ModelError(f"{path} is larger than {MAX_BYTES // 2**20} MB, so it is not a model. Choose a model file.")
    try:
        with safetensors.safe_open(path, "numpy") as file:
            header = file.metadata()
            tensors = {key: file.get_tensor(key) for key in file.keys()}  # noqa: SIM118
        # safetensors checks the layout only; one changed weight would otherwise change every count.
        if len(header["card"]) > _MAX_CARD_BYTES or header["checksum"] != _checksum(header["card"], tensors):
            raise ValueError("wrong checksum")
        described = json.loads(header["card"], parse_constant=int)
        if described["format_version"] > FORMAT_VERSION:
            raise ModelError(f"{path} was made by a newer Colony Count. Upgrade to use it.")
        card = Card(**described)
        if not _is_possible(card):
            raise ValueError("impossible card")
        weights = {key.removeprefix("weights/"): array for key, array in tensors.items() if key.startswith("weights/")}
        graphs = {name: tensors[f"graphs/{name}"].tobytes() for name in card.graph_names}
    except (safetensors.SafetensorError, OSError, KeyError, TypeError, ValueError, RecursionError) as error:
        raise ModelError(
            f"{path} is damaged, or is not a Colony Count model. Copy it again, or choose another."
        ) from error
    if card.kind != kind:
        raise ModelError(f"{name} is a model for {card.kind}, not for {kind}. Choose another.")
    return Model(card, weights, graphs, hashlib.sha256(path.read_bytes()).hexdigest())


def model_for(name: str | Path | None, animal_length: float | None) -> Model:
    """Load the model that was named. If none was, an animal's length asks for the general one."""
    return load_model(name or (defaults.GENERAL_MODEL if animal_length else defaults.MODEL))


def _is_possible(card: Card) -> bool:
    texts = [card.name, card.credit, card.limits, *card.classes]
    if not (
        all(isinstance(text, str) for text in texts)
        and isinstance(card.classes, list)
        and 1 <= len(set(card.classes)) == len(card.classes) <= MAX_CLASSES
        and _are_taxa(card.taxa, card.classes)
        and isinstance(card.training, dict)
        and isinstance(card.errors, dict)
        and all(isinstance(errors, dict) for errors in card.errors.values())
        and card.network in (defaults.VIDEO_NETWORKS if card.kind == "video" else BACKBONES)
    ):
        return False
    if card.kind == "video":
        return 32**2 <= card.frame_pixels <= 1920 * 1080 and card.flow in ("dis", "raft", "none", "still")
    return (
        (4 <= card.animal_pixels <= 100 if card.animal_pixels else 1e-4 < card.pixel_size_m < 100)
        and 0 <= card.known_pixel_m < 100
        and 0 <= card.peak_threshold < 1
        and (card.shrink is None or 0.2 <= card.shrink <= 200)
        and len(card.input_levels) == 256
        and all(type(level) is int and 0 <= level < 256 for level in card.input_levels)
    )


def _are_taxa(taxa: object, classes: list[str]) -> bool:
    return isinstance(taxa, dict) and all(
        name in classes and isinstance(terms, dict) and all(isinstance(text, str) for text in terms.values())
        for name, terms in taxa.items()
    )


def _checksum(card: str, tensors: dict[str, NDArray]) -> str:
    digest = hashlib.sha256(card.encode())
    for name in sorted(tensors):
        digest.update(name.encode() + tensors[name].tobytes())
    return digest.hexdigest()
