"""From a trained network to a model that counts without torch."""

import copy
import io
import warnings
from dataclasses import replace

import torch

from ..core.model import Card, Model
from ..core.networks import Counter, DensityNetwork


def export(network: DensityNetwork, card: Card) -> Model:
    """Return the model that holds this network's weights and graphs."""
    network = copy.deepcopy(network).cpu().to(memory_format=torch.contiguous_format).eval()  # type: ignore[call-overload]
    weights = {name: value.numpy() for name, value in network.state_dict().items()}
    scaling = network.backbone.scale(torch.arange(256.0)).tolist()
    return Model(
        replace(card, input_scaling=scaling),
        weights,
        {"density": _graph(network, centres=False), "points": _graph(network, centres=True)},
    )


def _graph(network: DensityNetwork, centres: bool) -> bytes:
    outputs = ["density", "presence", "centres"] if centres else ["density", "presence"]
    graph = io.BytesIO()
    with warnings.catch_warnings():
        # The newer exporter takes ten times as long, and writes this computer's paths into the graph.
        warnings.simplefilter("ignore", DeprecationWarning)
        torch.onnx.export(
            Counter(network, centres).eval(),
            (torch.zeros(1, 4, 32, 32),),
            graph,  # type: ignore[arg-type]
            dynamo=False,
            opset_version=17,
            input_names=["pixels"],
            output_names=outputs,
            dynamic_axes={name: {2: f"{name}_rows", 3: f"{name}_columns"} for name in ["pixels", *outputs]},
        )
    return graph.getvalue()
