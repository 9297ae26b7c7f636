"""The integer twin of a compact network, which exists to be traced into an ONNX graph."""

from typing import Any

import torch
from torch import Tensor, nn

from ..core.models.quantized_layers import RECTIFIED, SIGNED, Enter, Leave, Levels, Repeat, Stem, Sum, Unit


def _node(operator: str, like: Tensor, *inputs: Tensor, **attributes: Any) -> Tensor:
    """Put one ONNX operator into the trace. While tracing, only the shape and type of its output matter."""
    shape, dtype = [int(size) for size in like.shape], like.dtype

    class Node(torch.autograd.Function):
        @staticmethod
        def forward(ctx: Any, *inputs: Tensor) -> Tensor:
            return torch.zeros(shape, dtype=dtype)

        @staticmethod
        def symbolic(graph: Any, *inputs: Any) -> Any:
            kind = inputs[0].type().with_dtype(dtype).with_sizes([None] * 4)
            return graph.op(operator, *inputs, **attributes).setType(kind)

    return Node.apply(*inputs)


def _grid(levels: Levels) -> tuple[Tensor, Tensor]:
    return torch.tensor(levels.step), torch.tensor(levels.zero, dtype=torch.uint8)


class _Unit(nn.Module):
    """A unit with its batch normalisation folded in."""

    @torch.no_grad()
    def __init__(self, unit: Unit) -> None:
        super().__init__()
        whole, step = unit.filters()
        norm: Any = unit.norm
        gain = norm.weight / (norm.running_var + norm.eps).sqrt()
        self.step = (step.flatten() * gain).abs().clamp_min(1e-7)
        self.weight = (whole * gain.sign().view(-1, 1, 1, 1)).round().to(torch.int8)
        self.bias = ((norm.bias - norm.running_mean * gain) / (self.step * unit.takes.step)).round().int()
        self.takes, self.gives = unit.takes, unit.gives
        self.strides, self.pads = list(unit.convolution.stride), list(unit.convolution.padding) * 2

    def forward(self, levels: Tensor) -> Tensor:
        like = levels[:, :1, :: self.strides[0], :: self.strides[1]].expand(-1, len(self.weight), -1, -1)
        filters = self.weight, self.step, torch.zeros(len(self.step), dtype=torch.int8)
        inputs = levels, *_grid(self.takes), *filters, *_grid(self.gives), self.bias
        return _node("QLinearConv", like, *inputs, strides_i=self.strides, pads_i=self.pads)


class _Stem(_Unit):
    """The stem, on squares of four pixels packed as channels. CPU kernels are far slower on one pixel's bands."""

    def __init__(self, stem: Stem) -> None:
        super().__init__(stem)
        squares = self.weight.unflatten(3, (2, 2)).unflatten(2, (2, 2))
        # A square's channels are in the order of its row, then the band, then its column.
        self.weight = squares.permute(0, 3, 1, 5, 2, 4).flatten(1, 3).contiguous()
        self.strides, self.pads = [1, 1], [0, 0, 1, 1]

    def forward(self, levels: Tensor) -> Tensor:
        rows = levels.shape[2] // 2
        # ONNX Runtime is quick to move one axis at a time. It works with channels last, so `permute` moves no bytes.
        pairs = levels.reshape(4, -1, 2).transpose(0, 1)
        squares = pairs.reshape(rows, 2, -1, 8).transpose(1, 2)
        return super().forward(squares.reshape(1, rows, -1, 16).permute(0, 3, 1, 2))


class _Repeat(nn.Module):
    """ONNX Runtime's own Resize copies bytes one by one."""

    def forward(self, levels: Tensor) -> Tensor:
        _, channels, rows, _ = levels.shape
        last = levels.permute(0, 2, 3, 1).reshape(-1, channels)
        wide = torch.cat([last, last], dim=1).reshape(rows, -1)
        return torch.cat([wide, wide], dim=1).reshape(1, 2 * rows, -1, int(channels)).permute(0, 3, 1, 2)


class _Sum(nn.Module):
    def forward(self, rectified: Tensor, signed: Tensor) -> Tensor:
        inputs = rectified, *_grid(RECTIFIED), signed, *_grid(SIGNED), *_grid(RECTIFIED)
        return _node("com.microsoft::QLinearAdd", rectified, *inputs)


class _Enter(nn.Module):
    def forward(self, features: Tensor) -> Tensor:
        return _node("QuantizeLinear", features.byte(), features, *_grid(RECTIFIED))


class _Leave(nn.Module):
    def forward(self, levels: Tensor) -> Tensor:
        return _node("DequantizeLinear", levels.float(), levels, *_grid(RECTIFIED))


def use_integers(module: nn.Module) -> None:
    """Replace each 8-bit layer by its twin, in place. The module then takes uint8 levels."""
    for name, child in module.named_children():
        if isinstance(child, Unit):
            setattr(module, name, _Stem(child) if isinstance(child, Stem) else _Unit(child))
        elif twin := {Sum: _Sum, Repeat: _Repeat, Enter: _Enter, Leave: _Leave}.get(type(child)):
            setattr(module, name, twin())
        else:
            use_integers(child)
