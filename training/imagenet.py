"""ImageNet weights, from the model hub or a file."""

from pathlib import Path

import safetensors.torch
from torch import nn

from ..core.errors import ModelError, root_cause

VGG19 = "timm/vgg19.tv_in1k"


def load_imagenet(layers: nn.Module, source: str, prefix: str = "") -> None:
    """Give layers their weights from a safetensors file, or the hub's `owner/name` or `owner/name@revision`."""
    try:
        path = source
        if not Path(source).exists():
            from huggingface_hub import hf_hub_download

            repository, _, revision = source.partition("@")
            # The user chooses the revision, and safetensors cannot run code.
            path = hf_hub_download(repository, "model.safetensors", revision=revision or None)  # nosec B615
        weights = safetensors.torch.load_file(path)
        layers.load_state_dict({name: weights[prefix + name] for name in layers.state_dict()})
    except Exception as error:  # The hub's client, safetensors and torch each have errors of their own.
        raise ModelError(
            f"ImageNet weights cannot be loaded from {source} ({root_cause(error)}). "
            "Give a safetensors file with --imagenet, or train without them: --from none."
        ) from error
