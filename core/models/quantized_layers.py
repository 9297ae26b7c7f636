"""Layers whose weights and outputs lie on an 8-bit grid, in training too.

A network made of them runs in integers on a CPU, several times as fast, and it is the same network: rounding a
finished one moved the totals of dark colonies by up to a fifth.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

# CPUs without VNNI add two products in 16 bits, which larger weights would overflow.
_WEIGHT_LEVELS = 63


class Levels(NamedTuple):
    """256 values: level `n` stands for `(n - zero) * step`."""

    step: float
    zero: int

    def snap(self, values: Tensor) -> Tensor:
        """Clip and round to these values. The gradient passes as if nothing were rounded."""
        values = functional.hardtanh(values, -self.zero * self.step, (255 - self.zero) * self.step)
        values.data.mul_(1 / self.step).round_().mul_(self.step)
        return values


RECTIFIED, SIGNED, LOG_LIGHT = Levels(1 / 32, 0), Levels(1 / 16, 128), Levels(1 / 64, 0)


class Unit(nn.Module):
    """Convolution and batch normalisation. Rounding to `RECTIFIED` levels is its ReLU."""

    takes = RECTIFIED

    def __init__(self, inputs: int, outputs: int, stride: int = 1, kernel: int = 3, gives: Levels = RECTIFIED) -> None:
        super().__init__()
        self.convolution = nn.Conv2d(inputs, outputs, kernel, stride, (kernel - 1) // 2, bias=False)
        self.norm = nn.BatchNorm2d(outputs)
        self.gives = gives

    def filters(self) -> tuple[Tensor, Tensor]:
        """Return the weights as whole numbers, and the size of each filter's step."""
        weight = self.convolution.weight
        step = weight.detach().abs().amax(dim=(1, 2, 3), keepdim=True).clamp_min(1e-9) / _WEIGHT_LEVELS
        return _rounded(weight / step), step

    def forward(self, features: Tensor) -> Tensor:
        """Apply the layer."""
        whole, step = self.filters()
        layer = self.convolution
        return self.gives.snap(self.norm(functional.conv2d(features, whole * step, None, layer.stride, layer.padding)))


class Stem(Unit):
    """A first layer that sees contrast. Each filter but the last `colour_filters` sums to zero in each band.

    On logarithms of light, exposure and colour cast are offsets, so they cannot pass those filters.
    """

    takes = LOG_LIGHT

    def __init__(self, outputs: int, colour_filters: int = 0) -> None:
        super().__init__(4, outputs, stride=2, kernel=4)
        self._contrast_filters = outputs - colour_filters

    def filters(self) -> tuple[Tensor, Tensor]:
        """Return the weights as whole numbers, and the size of each filter's step."""
        weight = self.convolution.weight
        is_contrast = torch.arange(len(weight), device=weight.device).view(-1, 1, 1, 1) < self._contrast_filters
        colour = weight[:, :3] - is_contrast * weight[:, :3].mean(dim=(2, 3), keepdim=True)
        weight = torch.cat([colour, weight[:, 3:] * 0.1], dim=1)
        step = weight.detach().abs().amax(dim=(1, 2, 3), keepdim=True).clamp_min(1e-9) / _WEIGHT_LEVELS
        # Rounding the running sum keeps the whole sum at zero.
        sums = _rounded((weight / step).flatten(2).cumsum(dim=2))
        return functional.pad(sums, (1, 0)).diff().view(weight.shape), step

    def forward(self, features: Tensor) -> Tensor:
        """Apply the layer to whole levels. Its window starts at its own pixels, against the later strides' lean."""
        whole, step = self.filters()
        # Whole numbers up to 256 are exact even in bfloat16, so the offset cancels exactly.
        contrast = functional.conv2d(functional.pad(features * self.takes.step, (0, 2, 0, 2)), whole, None, 2)
        return self.gives.snap(self.norm(contrast * step.view(1, -1, 1, 1).to(contrast.dtype)))


class Sum(nn.Module):
    """Adds `SIGNED` features to `RECTIFIED` ones."""

    def forward(self, rectified: Tensor, signed: Tensor) -> Tensor:
        """Return the rectified sum, which is on the grid already."""
        return functional.hardtanh(rectified + signed, 0, 255 * RECTIFIED.step)


class Repeat(nn.Module):
    """Doubles the resolution of features by repeating them."""

    def forward(self, features: Tensor) -> Tensor:
        """Repeat."""
        return functional.interpolate(features, scale_factor=2.0, mode="nearest")


class Enter(nn.Module):
    """Where real numbers become `RECTIFIED` levels."""

    def forward(self, features: Tensor) -> Tensor:
        """Round."""
        return RECTIFIED.snap(features)


class Leave(nn.Identity):
    """Where `RECTIFIED` levels become real numbers."""


class Residual(nn.Module):
    """Two units, added to their input. With a `kernel` of 1 they add depth and see no further."""

    def __init__(self, width: int, kernel: int = 3, expansion: int = 1) -> None:
        super().__init__()
        inner = width * expansion
        self.layers = nn.Sequential(Unit(width, inner, kernel=kernel), Unit(inner, width, kernel=kernel, gives=SIGNED))
        self.sum = Sum()

    def forward(self, features: Tensor) -> Tensor:
        """Apply the block."""
        return self.sum(features, self.layers(features))


def _rounded(values: Tensor) -> Tensor:
    return values + (values.round() - values).detach()
