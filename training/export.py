"""From a trained network to a model that counts without torch."""

import copy
import io
import warnings
from dataclasses import replace

import torch
from torch import Tensor, nn

from ..core.inference.gpu import Network
from ..core.models.file import Card, Model
from ..core.models.networks import Counter, DensityNetwork
from .integers import use_integers


def export(network: DensityNetwork, card: Card) -> Model:
    """Return the model that holds this network's weights and graphs."""
    twin = on_cpu(network)
    use_integers(twin)
    block = {"levels": torch.zeros(1, 4, 32, 32, dtype=torch.uint8)}
    outputs = {"density": ["cells"], "points": ["cells", "centres"]}
    graphs = {name: graph_of(Counter(twin, name == "points"), block, outputs[name]) for name in card.graph_names}
    levels = network.backbone.levels(torch.arange(256.0)).int().tolist()
    return Model(replace(card, input_levels=levels), weights_of(network), graphs)


def on_cpu(network: Network) -> Network:
    """Return a copy that is ready to be traced."""
    return copy.deepcopy(network).cpu().to(memory_format=torch.contiguous_format).eval()  # type: ignore[call-overload]


def weights_of(network: nn.Module) -> dict:
    """Return a network's state as arrays."""
    return {name: value.numpy() for name, value in on_cpu(network).state_dict().items()}


def graph_of(module: nn.Module, inputs: dict[str, Tensor], outputs: list[str]) -> bytes:
    """Trace a module whose inputs and outputs are `(1, channels, rows, columns)`, for any rows and columns."""
    graph = io.BytesIO()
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
            dynamic_axes={name: {2: f"{name}_rows", 3: f"{name}_columns"} for name in [*inputs, *outputs]},
        )
    return graph.getvalue()
