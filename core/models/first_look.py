"""The first look: a small head on a network's first two layers, which says where the rest of it would find nothing.

It makes a model a cascade, as in Viola and Jones (2001). It is as local as the network, so the ground that it skips is
the same in any block. It reads features that teaching changes, so a taught model has none and counts everywhere.
"""

from typing import cast

import torch
from torch import Tensor, nn
from torch.nn import functional

from .backbones import SHARED_FEATURES
from .networks import Counter, DensityNetwork
from .quantized_layers import Leave, Residual, Unit

_SHARED_LAYERS = 2


class FirstLook(nn.Module):
    """From the shared features to one value for each patch of 16×16 pixels. A further 3×3 would see past the halo."""

    def __init__(self) -> None:
        super().__init__()
        width = SHARED_FEATURES
        self.layers = nn.Sequential(
            Unit(width, width, 2),
            Unit(width, width, 2),
            Residual(width),
            Unit(width, width),
            Leave(),
            # The second logit is the network's presence, from which it learns much faster than from animals alone.
            nn.Conv2d(width, 2, 1),
        )

    def forward(self, shared: Tensor) -> Tensor:
        """Return the highest probability, in each patch and the eight around it, that the network finds an animal."""
        return torch.sigmoid(functional.max_pool2d(self.layers(shared)[:, :1].float(), 3, 1, 1))


def take_shared_layers(network: DensityNetwork) -> nn.Module:
    """Remove the layers that a first look shares, and return them. The network then takes what they give."""
    fine = cast(nn.Sequential, network.backbone.fine)
    shared = fine[:_SHARED_LAYERS]
    del fine[:_SHARED_LAYERS]
    return shared


class Cascade(nn.Module):
    """A `Counter` beside its first look, for a GPU. That counts whole blocks sooner than it would their pieces."""

    def __init__(self, counter: Counter, look: FirstLook) -> None:
        super().__init__()
        self.shared = take_shared_layers(counter.network)
        self.counter, self.look = counter, look

    def forward(self, levels: Tensor) -> tuple[Tensor, ...]:
        """Return the counter's maps, and then the look's."""
        shared = self.shared(levels)
        return *self.counter(shared), self.look(shared)
