"""From a trained network to a model that counts without torch."""

import copy
import io
import warnings
from dataclasses import replace

import torch
from torch import Tensor, nn

from ..core.inference.gpu import Network
from ..core.models.file import Card, Model
from ..core.models.first_look import FirstLook, take_shared_layers
from ..core.models.networks import Compact, Counter, DensityNetwork
from .integers import use_integers


class _Looking(nn.Module):
    """The graph of a first look. It gives the shared features with channels last, as ONNX Runtime holds them."""

    def __init__(self, shared: nn.Module, look: FirstLook) -> None:
        super().__init__()
        self.shared, self.look = shared, on_cpu(look)
        use_integers(self.look)

    def forward(self, levels: Tensor) -> tuple[Tensor, Tensor]:
        features = self.shared(levels)
        return features.permute(0, 2, 3, 1), self.look(features)


class _AfterLooking(Counter):
    def forward(self, features: Tensor) -> tuple[Tensor, ...]:
        return super().forward(features.permute(0, 3, 1, 2))


def export(network: DensityNetwork, card: Card, look: FirstLook | None = None) -> Model:
    """Return the model that holds this network's weights and graphs, and any first look that was fitted to them."""
    levels = network.backbone.levels(torch.arange(256.0)).int().tolist()
    card = replace(card, input_levels=levels, first_look=card.first_look if look else None)
    twin, graphs = on_cpu(network), {}
    use_integers(twin)
    counter, block = Counter, {"levels": torch.zeros(1, 4, 32, 32, dtype=torch.uint8)}
    if look:
        graphs["look"] = graph_of(_Looking(take_shared_layers(twin), look), block, ["features", "chances"], "features")
        counter, block = _AfterLooking, {"features": torch.zeros(1, 8, 8, Compact.fine_width, dtype=torch.uint8)}
    for name, outputs in (("density", ["cells"]), ("points", ["cells", "centres"])):
        if name in card.graph_names:
            graphs[name] = graph_of(counter(twin, name == "points"), block, outputs, "features")
    return Model(card, weights_of(network), graphs, look_weights=weights_of(look) if look else {})


def on_cpu(network: Network) -> Network:
    """Return a copy that is ready to be traced."""
    return copy.deepcopy(network).cpu().to(memory_format=torch.contiguous_format).eval()  # type: ignore[call-overload]


def weights_of(network: nn.Module) -> dict:
    """Return a network's state as arrays."""
    return {name: value.numpy() for name, value in on_cpu(network).state_dict().items()}


def graph_of(module: nn.Module, inputs: dict[str, Tensor], outputs: list[str], channels_last: str = "") -> bytes:
    """Trace a module whose inputs and outputs are `(1, channels, rows, columns)`, for any rows and columns.

    One that is named `channels_last` is `(1, rows, columns, channels)`.
    """
    graph = io.BytesIO()
    rows_axes = {name: 1 if name == channels_last else 2 for name in [*inputs, *outputs]}
    with warnings.catch_warnings():
        # The newer exporter takes ten times as long, and writes this computer's paths into the graph.
        warnings.simplefilter("ignore", DeprecationWarning)
        # Weights and scales are meant to become constants.
        warnings.simplefilter("ignore", torch.jit.TracerWarning)
        warnings.filterwarnings("ignore", "Constant folding")
        torch.onnx.export(
            module.eval(),
            tuple(inputs.values()),
            graph,  # type: ignore[arg-type]
            dynamo=False,
            opset_version=17,
            input_names=list(inputs),
            output_names=outputs,
            dynamic_axes={name: {axis: f"{name}_rows", axis + 1: f"{name}_columns"} for name, axis in rows_axes.items()},
        )
    return graph.getvalue()
