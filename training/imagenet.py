"""ImageNet weights for the `paper` backbone, from a file or from the model hub."""

from pathlib import Path

import safetensors.torch

from ..core.errors import ModelError, root_cause
from ..core.networks import DensityNetwork

VGG19 = "timm/vgg19.tv_in1k"


def load_imagenet(network: DensityNetwork, source: str) -> None:
    """Put VGG-19's convolutions into a network.

    Args:
        network: A `paper` network.
        source: A safetensors file, or the hub's `owner/name`, optionally with `@revision`.
    """
    from huggingface_hub import hf_hub_download

    try:
        if not Path(source).is_file():
            repository, _, revision = source.partition("@")
            # The user chooses the revision, and safetensors cannot run code.
            path = hf_hub_download(repository, "model.safetensors", revision=revision or None)  # nosec B615
        else:
            path = source
        weights = {
            name: value for name, value in safetensors.torch.load_file(path).items() if name.startswith("features.")
        }
        network.backbone.load_state_dict(weights)
    except Exception as error:  # The hub client raises whatever its HTTP library does.
        raise ModelError(
            f"VGG-19's weights cannot be loaded from {source} ({root_cause(error)}). "
            "Give their safetensors file with --imagenet, or start without them with --from none."
        ) from error
