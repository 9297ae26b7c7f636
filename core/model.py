"""The model file: weights, ONNX graphs and a card in one safetensors file, with no pickle."""

import hashlib
import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy
from numpy.typing import NDArray

from .errors import ModelError

FORMAT_VERSION = 1
DEFAULT_MODEL = "penguins"
MAX_BYTES = 500 * 2**20
SHIPPED = Path(__file__).resolve().parent.parent / "resources" / "models"
SUFFIX = ".ccmodel"


@dataclass(frozen=True)
class Card:
    """What a model is, what it was taught, and how well it did.

    Attributes:
        name: What the model is called.
        network: `compact` or `paper`.
        pixel_size_m: The ground pixel size that it reads.
        halo: Pixels of context that it sees beyond a block.
        classes: What it counts.
        input_scaling: What its graphs take for each of the 256 levels of red, green, blue and the mask.
        training: The data, recipe and length of its training.
        credit: Whose data it learned from.
        errors: Measured errors, by the ground on which they were measured.
        format_version: The layout of the file.
    """

    name: str
    network: str
    pixel_size_m: float
    halo: int
    classes: list[str] = field(default_factory=lambda: ["animal"])
    input_scaling: list[float] = field(default_factory=list)
    training: dict[str, Any] = field(default_factory=dict)
    credit: str = ""
    errors: dict[str, Any] = field(default_factory=dict)
    format_version: int = FORMAT_VERSION


@dataclass(frozen=True, eq=False)
class Model:
    """A model in memory.

    Attributes:
        card: Its description.
        weights: The torch module's state.
        graphs: ONNX graphs: `density`, and `points`, which also marks centres.
    """

    card: Card
    weights: dict[str, NDArray]
    graphs: dict[str, bytes]
    sha256: str = ""

    def to_bytes(self) -> bytes:
        """Return the content of the model's file."""
        tensors = {f"weights/{name}": np.require(array, requirements="C") for name, array in self.weights.items()}
        tensors |= {f"graphs/{name}": np.frombuffer(graph, np.uint8) for name, graph in self.graphs.items()}
        card = json.dumps(asdict(self.card))
        return safetensors.numpy.save(tensors, {"card": card, "checksum": _checksum(card, tensors)})


def load_model(name: str | Path = DEFAULT_MODEL) -> Model:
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
        if header["checksum"] != _checksum(header["card"], tensors):
            raise ValueError("wrong checksum")
        described = json.loads(header["card"])
        if described["format_version"] > FORMAT_VERSION:
            raise ModelError(f"{path} was made by a newer Colony Count. Upgrade to use it.")
        card = Card(**described)
        if not (0 < card.pixel_size_m < 100 and card.halo in range(16, 513, 16) and len(card.input_scaling) == 256):
            raise ValueError("impossible card")
        weights = {key.removeprefix("weights/"): array for key, array in tensors.items() if key.startswith("weights/")}
        graphs = {name: tensors[f"graphs/{name}"].tobytes() for name in ("density", "points")}
    except (safetensors.SafetensorError, OSError, KeyError, TypeError, ValueError) as error:
        raise ModelError(
            f"{path} is damaged, or is not a Colony Count model. Copy it again, or choose another."
        ) from error
    return Model(card, weights, graphs, hashlib.sha256(path.read_bytes()).hexdigest())


def _checksum(card: str, tensors: dict[str, NDArray]) -> str:
    digest = hashlib.sha256(card.encode())
    for name in sorted(tensors):
        digest.update(name.encode() + tensors[name].tobytes())
    return digest.hexdigest()
