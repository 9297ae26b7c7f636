"""The ten channels of object flow, `(batch, 10, rows, columns)`, and the densities that they imply.

Channel `k` up to 8 holds the animals that leave a cell by `MOVES[k]`. Channel 9 is exchange with the world outside
the frame, and counts only on the outermost ring of cells.
"""

import torch
from torch import Tensor
from torch.nn import functional

# Down and right. The opposite of `k` is `8 - k`.
MOVES = [(k // 3 - 1, k % 3 - 1) for k in range(9)]


def moved(flows: Tensor) -> Tensor:
    """Return channels 0 to 8, each shifted to the cells at which it arrives. What leaves the grid is dropped."""
    padded = functional.pad(flows[:, :9], (1, 1, 1, 1))
    ends = {-1: slice(2, None), 0: slice(1, -1), 1: slice(None, -2)}
    return torch.cat([padded[:, k : k + 1, ends[down], ends[right]] for k, (down, right) in enumerate(MOVES)], dim=1)


def arrivals(flows: Tensor) -> Tensor:
    """Return the density of the pair's second frame."""
    return moved(flows).sum(dim=1, keepdim=True) + _exchange(flows)


def departures(flows: Tensor) -> Tensor:
    """Return the density of the pair's first frame, with what is about to leave the grid."""
    return flows[:, :9].sum(dim=1, keepdim=True) + _exchange(flows)


def density(forward: Tensor, backward: Tensor) -> Tensor:
    """Return the density of the later frame, from the flows of a pair in both orders."""
    return (arrivals(forward) + departures(backward)) / 2


def _exchange(flows: Tensor) -> Tensor:
    return flows[:, 9:] - functional.pad(flows[:, 9:, 1:-1, 1:-1], (1, 1, 1, 1))
