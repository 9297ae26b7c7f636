"""The segmentation-guided density network of Qian et al. (2023), on three backbones.

Every layer is local, so a block with a wide enough halo gives the same cells as one pass over the mosaic.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from .quantized_layers import SIGNED, Enter, Leave, Repeat, Residual, Stem, Sum, Unit

BACKGROUND_GAIN = 0.1


class Maps(NamedTuple):
    """What the network predicts, each `(batch, 1, rows, columns)`.

    Attributes:
        density: Animals in each cell, before the gate.
        presence: Logit that a cell lies near an animal.
        centres: Logit that an animal is centred here, at half the input's resolution.
        classes: Logits of the share of each class in a cell, a channel a class; None with only one class.
    """

    density: Tensor
    presence: Tensor
    centres: Tensor
    classes: Tensor | None

    @property
    def gated(self) -> Tensor:
        """Density where the segmentation is at least 0.5, and zero elsewhere."""
        return self.density * (self.presence >= 0)


def _enlarge(features: Tensor) -> Tensor:
    # Aligned corners, as the paper's code has, would make the result depend on the block's size.
    return functional.interpolate(features, scale_factor=2.0, mode="bilinear", align_corners=False)


def vgg(stages: tuple[tuple[int, int], ...]) -> nn.Sequential:
    """Return VGG's stages, each a width and a depth, without the last pooling and numbered as in its weights."""
    layers: list[nn.Module] = []
    inputs = 3
    for outputs, depth in stages:
        for _ in range(depth):
            convolution = nn.Conv2d(inputs, outputs, 3, padding=1)
            nn.init.kaiming_normal_(convolution.weight, nonlinearity="relu")
            layers += [convolution, nn.ReLU(inplace=True)]
            inputs = outputs
        layers.append(nn.MaxPool2d(2))
    return nn.Sequential(*layers[:-1])


def imagenet_colours(levels: Tensor) -> Tensor:
    """Scale RGB, 0 to 255, as ImageNet networks take it."""
    mean, deviation = levels.new_tensor([[123.675, 116.28, 103.53], [58.395, 57.12, 57.375]]).view(2, 3, 1, 1)
    return (levels - mean) / deviation


class Compact(nn.Module):
    """A small residual backbone in 8 bits. Widths are multiples of 16, which is what CPU kernels work in."""

    fine_width, width = 32, 64
    # At this network's learning rate the paper's ReLU dies, and never recovers.
    rectify = staticmethod(functional.softplus)
    first_density_bias = -2

    def __init__(self) -> None:
        super().__init__()
        self.fine = nn.Sequential(Stem(16), Unit(16, 32, 2), Residual(32))
        self.cells = nn.Sequential(Unit(32, 64, 2), Residual(64))
        self.context = nn.Sequential(
            Unit(64, 96, 2), Residual(96), Unit(96, 192, kernel=1), Unit(192, 64, kernel=1, gives=SIGNED)
        )
        self.sum, self.repeat, self.enter, self.leave = Sum(), Repeat(), Enter(), Leave()

    @staticmethod
    def levels(pixels: Tensor) -> Tensor:
        """Take logarithms, in 8 bits: most birds stand on very dark rock."""
        return torch.round(73 * torch.log1p(pixels / 8))

    def branch(self, outputs: int) -> nn.Sequential:
        """Return a head. A second 3×3 would widen the halo by a third, as density also sees the segmentation's view."""
        return nn.Sequential(Unit(64, 32), Leave(), nn.Conv2d(32, 32, 1), nn.ReLU(), nn.Conv2d(32, outputs, 1))

    def forward(self, levels: Tensor) -> tuple[Tensor, Tensor]:
        """Return features at 1/4 and 1/8."""
        fine = self.fine(levels)
        cells = self.cells(fine)
        return fine, self.sum(cells, self.repeat(self.context(cells)))


class General(Compact):
    """A deeper compact backbone, for any species. It sees colour, and brings its context back to 1/4 for centres."""

    def __init__(self) -> None:
        super().__init__()
        self.fine = nn.Sequential(Stem(16, colour_filters=6), Unit(16, 32, 2), Residual(32))
        self.cells = nn.Sequential(Unit(32, 64, 2), Residual(64), Residual(64, kernel=1, expansion=3))
        self.context = nn.Sequential(
            Unit(64, 128, 2),
            Residual(128),
            Residual(128, kernel=1, expansion=3),
            Unit(128, 64, kernel=1, gives=SIGNED),
        )
        self.merge = Unit(64, 64)
        self.lateral = Unit(64, 32, kernel=1, gives=SIGNED)
        self.decode = Unit(32, 32)

    @staticmethod
    def levels(pixels: Tensor) -> Tensor:
        """Take gentler logarithms, which keep white birds apart from snow."""
        return torch.round(116.2 * torch.log1p(pixels / 32))

    def forward(self, levels: Tensor) -> tuple[Tensor, Tensor]:
        """Return features at 1/4 and 1/8."""
        fine, cells = super().forward(levels)
        cells = self.merge(cells)
        return self.decode(self.sum(fine, self.repeat(self.lateral(cells)))), cells


class Paper(nn.Module):
    """VGG-19's sixteen convolutions without the last pooling."""

    fine_width, width = 256, 512
    rectify = staticmethod(torch.relu)
    first_density_bias = 0
    _FINE_LAYERS = 18

    def __init__(self) -> None:
        super().__init__()
        self.features = vgg(((64, 2), (128, 2), (256, 4), (512, 4), (512, 4)))
        self.enter = self.leave = nn.Identity()

    @staticmethod
    def levels(pixels: Tensor) -> Tensor:
        """Leave the levels as they are."""
        return pixels

    def branch(self, outputs: int) -> nn.Sequential:
        """Return a head."""
        layers = nn.Conv2d(512, 256, 3, padding=1), nn.Conv2d(256, 128, 3, padding=1), nn.Conv2d(128, outputs, 1)
        for layer in layers:
            nn.init.normal_(layer.weight, std=0.01)
            nn.init.zeros_(layer.get_parameter("bias"))
        return nn.Sequential(layers[0], nn.ReLU(inplace=True), layers[1], nn.ReLU(inplace=True), layers[2])

    def forward(self, levels: Tensor) -> tuple[Tensor, Tensor]:
        """Return features at 1/4 and 1/8."""
        levels = levels.float()
        fine = self.features[: self._FINE_LAYERS](imagenet_colours(levels[:, :3]) * (levels[:, 3:] / 255))
        return fine, _enlarge(self.features[self._FINE_LAYERS :](fine))


_LAYERS: dict[str, type[Compact] | type[Paper]] = {"compact": Compact, "general": General, "paper": Paper}


class DensityNetwork(nn.Module):
    """A backbone under the paper's two branches. A third marks each animal's centre, and a fourth tells classes."""

    def __init__(self, name: str, classes: int = 1) -> None:
        super().__init__()
        self.name = name
        self.backbone = backbone = _LAYERS[name]()
        self.segmentation, self.density = backbone.branch(1), backbone.branch(1)
        self.centre_context: nn.Module | None = None
        if isinstance(backbone, General):
            # Its fine features have their context already, so one layer reads the centres from them.
            self.centres = nn.Sequential(nn.Identity(), nn.Conv2d(backbone.fine_width, 4, 1))
        else:
            self.centre_context = nn.Conv2d(backbone.width, 16, 1)
            self.centre_detail = nn.Conv2d(backbone.fine_width, 16, 1)
            self.centres = nn.Sequential(nn.ReLU(), nn.Conv2d(16, 4, 3, padding=1))
        self.classes = backbone.branch(classes) if classes > 1 else None
        nn.init.constant_(self.density.get_parameter("4.bias"), backbone.first_density_bias)
        nn.init.constant_(self.centres.get_parameter("1.bias"), -4)

    def forward(self, pixels: Tensor) -> Maps:
        """Predict from `(batch, 4, rows, columns)` RGB and mask, 0 to 255. Sides are multiples of 16."""
        return self.from_levels(self.backbone.levels(pixels.float()))

    def from_levels(self, levels: Tensor) -> Maps:
        """Predict from pixels that the backbone's `levels` has been applied to."""
        fine, cells = self.backbone(levels)
        presence = self.segmentation(cells).float()
        classes = None if self.classes is None else self.classes(cells).float()
        fine, cells = self.backbone.leave(fine), self.backbone.leave(cells)
        guidance = torch.where(presence >= 0, 1.0, BACKGROUND_GAIN).to(cells.dtype)
        density = self.backbone.rectify(self.density(self.backbone.enter(cells * guidance)).float())
        if self.centre_context is not None:
            fine = self.centre_detail(fine) + _enlarge(self.centre_context(cells))
        # In half precision, neighbouring logits would tie.
        with torch.autocast(fine.device.type, enabled=False):
            centres = self.centres(fine.float())
        return Maps(density, presence, functional.pixel_shuffle(centres, 2), classes)


class Counter(nn.Module):
    """The network as counting runs it: levels in; cells, and centres if asked, out.

    The channels of the cells are the gated density, the presence and, with several classes, the share of each.
    """

    def __init__(self, network: DensityNetwork, centres: bool) -> None:
        super().__init__()
        self.network = network
        self.with_centres = centres

    def forward(self, levels: Tensor) -> tuple[Tensor, ...]:
        """Return the maps of a batch of blocks."""
        maps = self.network.from_levels(levels)
        shares = [] if maps.classes is None else [maps.classes.softmax(dim=1)]
        cells = torch.cat([maps.gated, torch.sigmoid(maps.presence), *shares], dim=1)
        return (cells, maps.centres) if self.with_centres else (cells,)
