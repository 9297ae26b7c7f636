"""A point network of HerdNet's shape, to be timed: DLA-34 (Yu et al. 2018), decoded to half the input's resolution."""

from itertools import pairwise

import torch
from torch import Tensor, nn

_WIDTHS = (32, 64, 128, 256, 512)
_DEPTHS = (1, 2, 2, 1)


def _unit(inputs: int, outputs: int, kernel: int = 3, stride: int = 1) -> nn.Sequential:
    convolution = nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True))


class _Block(nn.Module):
    def __init__(self, inputs: int, outputs: int, stride: int) -> None:
        super().__init__()
        self.layers = nn.Sequential(_unit(inputs, outputs, stride=stride), _unit(outputs, outputs)[:2])
        self.short = nn.Sequential(nn.MaxPool2d(stride), _unit(inputs, outputs, 1)[:2]) if stride > 1 else nn.Identity()

    def forward(self, features: Tensor) -> Tensor:
        return (self.layers(features) + self.short(features)).relu_()


class _Tree(nn.Module):
    """Hierarchical aggregation: the root joins the last two blocks, and all that was `handed` down to it."""

    def __init__(self, depth: int, inputs: int, outputs: int, stride: int, handed: int = 0) -> None:
        super().__init__()
        self.first = _Block(inputs, outputs, stride) if depth == 1 else _Tree(depth - 1, inputs, outputs, stride)
        self.second = (
            _Block(outputs, outputs, 1) if depth == 1 else _Tree(depth - 1, outputs, outputs, 1, handed + outputs)
        )
        self.root = _unit(2 * outputs + handed, outputs, 1) if depth == 1 else None

    def forward(self, features: Tensor, *handed: Tensor) -> Tensor:
        first = self.first(features)
        if self.root is None:
            return self.second(first, *handed, first)
        return self.root(torch.cat([self.second(first), first, *handed], dim=1))


class _Step(nn.Module):
    """One node of iterative aggregation: coarser features are enlarged, and joined to finer ones."""

    def __init__(self, width: int) -> None:
        super().__init__()
        enlarge = nn.ConvTranspose2d(width, width, 4, 2, 1, groups=width, bias=False)
        self.up, self.node = nn.Sequential(_unit(2 * width, width, 1), enlarge), _unit(2 * width, width)

    def forward(self, fine: Tensor, coarse: Tensor) -> Tensor:
        return self.node(torch.cat([fine, self.up(coarse)], dim=1))


class PointNetwork(nn.Module):
    """The encoder, its decoder and a head that marks centres. HerdNet's small head for classes is left out."""

    def __init__(self) -> None:
        super().__init__()
        self.base = nn.Sequential(_unit(3, 16, 7), _unit(16, 16), _unit(16, 32, stride=2))
        self.trees = nn.ModuleList(
            _Tree(depth, inputs, outputs, 2, inputs if level else 0)
            for level, (depth, (inputs, outputs)) in enumerate(zip(_DEPTHS, pairwise(_WIDTHS), strict=True))
        )
        self.stages = nn.ModuleList(
            nn.ModuleList(_Step(width) for _ in range(steps)) for steps, width in enumerate(_WIDTHS[-2::-1], 1)
        )
        self.head = nn.Sequential(nn.Conv2d(32, 64, 3, padding=1), nn.ReLU(inplace=True), nn.Conv2d(64, 1, 1))

    def forward(self, pixels: Tensor) -> Tensor:
        """Return the logits of centres."""
        levels = [self.base(pixels)]
        for level, tree in enumerate(self.trees):
            levels.append(tree(levels[-1], *([nn.functional.max_pool2d(levels[-1], 2)] if level else [])))
        for stage in self.stages:
            for index, step in enumerate(stage, len(levels) - len(stage)):
                levels[index] = step(levels[index - 1], levels[index])
        return self.head(levels[-1])
