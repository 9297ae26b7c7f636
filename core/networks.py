"""The segmentation-guided density network of Qian et al. (2023), on two backbones.

Every layer is local, so a block with a wide enough halo gives the same cells as one pass over the mosaic.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from .grid import CELL

BACKGROUND_GAIN = 0.1


class Maps(NamedTuple):
    """What the network predicts, each `(batch, 1, rows, columns)`.

    Attributes:
        density: Animals in each cell, before the gate.
        presence: Logit that a cell lies near an animal.
        centres: Logit that an animal is centred here, at half the input's resolution.
    """

    density: Tensor
    presence: Tensor
    centres: Tensor

    @property
    def gated(self) -> Tensor:
        """Density where the segmentation is at least 0.5, and zero elsewhere."""
        return self.density * (self.presence >= 0)


class Head(NamedTuple):
    """The widths of a branch's two hidden layers, and the second one's kernel size."""

    first: int
    second: int
    second_kernel: int


def _enlarge(features: Tensor) -> Tensor:
    # Aligned corners, as the paper's code has, would make the result depend on the block's size.
    return functional.interpolate(features, scale_factor=2.0, mode="bilinear", align_corners=False)


def _unit(inputs: int, outputs: int, stride: int = 1, kernel: int = 3) -> nn.Sequential:
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, bias=False),
        nn.BatchNorm2d(outputs),
        nn.ReLU(inplace=True),
    )


class _Residual(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.layers = nn.Sequential(*_unit(width, width), *list(_unit(width, width))[:2])

    def forward(self, features: Tensor) -> Tensor:
        return torch.relu_(self.layers(features) + features)


class Compact(nn.Module):
    """A small residual backbone. Widths are multiples of 16, which is what CPU kernels work in."""

    # A second 3×3 in each branch would widen the halo by a third, because density also sees the segmentation's view.
    fine_width, width, head = 32, 64, Head(32, 32, second_kernel=1)
    halo = 96

    def __init__(self) -> None:
        super().__init__()
        self.fine = nn.Sequential(_unit(4, 16, 2), _unit(16, 32, 2), _Residual(32))
        self.cells = nn.Sequential(_unit(32, 64, 2), _Residual(64))
        self.context = nn.Sequential(_unit(64, 96, 2), _Residual(96), _unit(96, 192, kernel=1), nn.Conv2d(192, 64, 1))

    @staticmethod
    def scale(levels: Tensor) -> Tensor:
        """Take logarithms: most birds stand on very dark rock, and exposure becomes a mere offset."""
        return torch.log((levels + 8) * (1 / 80))

    def forward(self, pixels: Tensor) -> tuple[Tensor, Tensor]:
        """Return features at 1/4 and 1/8 of scaled pixels."""
        fine = self.fine(pixels)
        cells = self.cells(fine)
        return fine, cells + functional.interpolate(self.context(cells), scale_factor=2.0, mode="nearest")


class Paper(nn.Module):
    """VGG-19's sixteen convolutions without the last pooling, numbered as in the ImageNet weights."""

    fine_width, width, head = 256, 512, Head(256, 128, second_kernel=3)
    halo = 176
    _STAGES = ((64, 2), (128, 2), (256, 4), (512, 4), (512, 4))
    _FINE_LAYERS = 18
    mean: Tensor
    deviation: Tensor

    def __init__(self) -> None:
        super().__init__()
        layers: list[nn.Module] = []
        inputs = 3
        for outputs, depth in self._STAGES:
            for _ in range(depth):
                convolution = nn.Conv2d(inputs, outputs, 3, padding=1)
                nn.init.kaiming_normal_(convolution.weight, nonlinearity="relu")
                layers += [convolution, nn.ReLU(inplace=True)]
                inputs = outputs
            layers.append(nn.MaxPool2d(2))
        self.features = nn.Sequential(*layers[:-1])
        self.register_buffer("mean", torch.tensor([0.485, 0.456, 0.406]).view(3, 1, 1), persistent=False)
        self.register_buffer("deviation", torch.tensor([0.229, 0.224, 0.225]).view(3, 1, 1), persistent=False)

    @staticmethod
    def scale(levels: Tensor) -> Tensor:
        """Scale to 0 to 1."""
        return levels / 255

    def forward(self, pixels: Tensor) -> tuple[Tensor, Tensor]:
        """Return features at 1/4 and 1/8 of scaled pixels."""
        colour = (pixels[:, :3] - self.mean) / self.deviation * pixels[:, 3:]
        fine = self.features[: self._FINE_LAYERS](colour)
        return fine, _enlarge(self.features[self._FINE_LAYERS :](fine))


BACKBONES: dict[str, type[Compact] | type[Paper]] = {"compact": Compact, "paper": Paper}


def _branch(inputs: int, head: Head) -> nn.Sequential:
    first, second, kernel = head
    return nn.Sequential(
        nn.Conv2d(inputs, first, 3, padding=1),
        nn.ReLU(inplace=True),
        nn.Conv2d(first, second, kernel, padding=kernel // 2),
        nn.ReLU(inplace=True),
        nn.Conv2d(second, 1, 1),
    )


class DensityNetwork(nn.Module):
    """A backbone under the paper's two branches, with a third that marks each animal's centre."""

    def __init__(self, name: str) -> None:
        super().__init__()
        self.name = name
        self.backbone = backbone = BACKBONES[name]()
        self.segmentation = _branch(backbone.width, backbone.head)
        self.density = _branch(backbone.width, backbone.head)
        self.centre_context = nn.Conv2d(backbone.width, 16, 1)
        self.centre_detail = nn.Conv2d(backbone.fine_width, 16, 1)
        self.centres = nn.Sequential(nn.ReLU(), nn.Conv2d(16, 4, 3, padding=1))
        if name == "paper":
            for layer in [*self.segmentation][::2] + [*self.density][::2]:
                nn.init.normal_(layer.get_parameter("weight"), std=0.01)
                nn.init.zeros_(layer.get_parameter("bias"))
        else:
            nn.init.constant_(self.density.get_parameter("4.bias"), -2)
        nn.init.constant_(self.centres.get_parameter("1.bias"), -4)

    def forward(self, pixels: Tensor) -> Maps:
        """Predict from `(batch, 4, rows, columns)` RGB and mask, 0 to 255. Sides are multiples of 16."""
        return self.from_scaled(self.backbone.scale(pixels.float()))

    def from_scaled(self, pixels: Tensor) -> Maps:
        """Predict from pixels that the backbone's `scale` has been applied to."""
        fine, cells = self.backbone(pixels)
        presence = self.segmentation(cells).float()
        guidance = torch.where(presence >= 0, 1.0, BACKGROUND_GAIN).to(cells.dtype)
        density = self.density(cells * guidance).float()
        # At the compact recipe's learning rate the paper's ReLU dies, and never recovers.
        density = torch.relu(density) if self.name == "paper" else functional.softplus(density)
        centres = self.centres(self.centre_detail(fine) + _enlarge(self.centre_context(cells)))
        return Maps(density, presence, functional.pixel_shuffle(centres.float(), 2))


class Counter(nn.Module):
    """The network as counting runs it: scaled pixels in; gated density, presence, and centres if asked, out."""

    def __init__(self, network: DensityNetwork, centres: bool) -> None:
        super().__init__()
        self.network = network
        self.with_centres = centres

    def forward(self, pixels: Tensor) -> tuple[Tensor, ...]:
        """Return the maps of one block."""
        maps = self.network.from_scaled(pixels)
        outputs = (maps.gated, torch.sigmoid(maps.presence))
        return (*outputs, maps.centres) if self.with_centres else outputs


def surveyed_share(pixels: Tensor) -> Tensor:
    """Return the share of each cell that is surveyed, `(batch, 1, rows, columns)`."""
    return functional.avg_pool2d(pixels[:, 3:].float(), CELL) / 255
