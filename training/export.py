"""From a trained network to a model that counts without torch."""

import copy
import io
import warnings
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor, nn

from ..core.inference.gpu import Network
from ..core.models.backbones import shared_shape
from ..core.models.file import Card, Model
from ..core.models.first_look import FirstLook, take_shared_layers
from ..core.models.networks import Counter, DensityNetwork
from .integers import use_integers

_FEATURES = "shared_features"


class _ChannelsLast(nn.Module):
    """A module that gives, or else takes, the shared features with channels last, as ONNX Runtime holds them."""

    def __init__(self, module: nn.Module, gives: bool = False) -> None:
        super().__init__()
        self.module, self._gives = module, gives

    def forward(self, values: Tensor) -> Any:
        return self.module(values).permute(0, 2, 3, 1) if self._gives else self.module(values.permute(0, 3, 1, 2))


def export(network: DensityNetwork, card: Card, look: FirstLook | None = None) -> Model:
    """Return the model that holds this network's weights and graphs, and any first look that was fitted to them."""
    levels = network.backbone.levels(torch.arange(256.0)).int().tolist()
    card = replace(card, input_levels=levels, first_look=card.first_look if look else None)
    twin, graphs = _in_integers(network), {}
    inputs = {"levels": torch.zeros(1, 4, 32, 32, dtype=torch.uint8)}
    if look:
        graphs["shared"] = graph_of(_ChannelsLast(take_shared_layers(twin), gives=True), inputs, [_FEATURES])
        inputs = {_FEATURES: torch.zeros(1, *shared_shape(32, 32), dtype=torch.uint8)}
        graphs["look"] = graph_of(_ChannelsLast(_in_integers(look)), inputs, ["chances"])
    for name, outputs in (("density", ["cells"]), ("points", ["cells", "centres"])):
        if name in card.graph_names:
            counter = Counter(twin, name == "points")
            graphs[name] = graph_of(_ChannelsLast(counter) if look else counter, inputs, outputs)
    return Model(card, weights_of(network), graphs, look_weights=weights_of(look) if look else {})


def _in_integers(network: Network) -> Network:
    twin = on_cpu(network)
    use_integers(twin)
    return twin


def on_cpu(network: Network) -> Network:
    """Return a copy that is ready to be traced."""
    return copy.deepcopy(network).cpu().to(memory_format=torch.contiguous_format).eval()  # type: ignore[call-overload]


def weights_of(network: nn.Module) -> dict:
    """Return a network's state as arrays."""
    return {name: value.numpy() for name, value in on_cpu(network).state_dict().items()}


def graph_of(module: nn.Module, inputs: dict[str, Tensor], outputs: list[str]) -> bytes:
    """Trace a module whose inputs and outputs are `(1, channels, rows, columns)`, for any rows and columns.

    The shared features alone are `(1, rows, columns, channels)`.
    """
    graph = io.BytesIO()
    rows_axes = {name: 1 if name == _FEATURES else 2 for name in [*inputs, *outputs]}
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
            dynamic_axes={
                name: {axis: f"{name}_rows", axis + 1: f"{name}_columns"} for name, axis in rows_axes.items()
            },
        )
    return graph.getvalue()
