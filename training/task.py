"""The training task of a mosaic network: its batches, its loss, and its score on held-out ground."""

from collections.abc import Callable, Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from ..core.inference.peaks import REACH, find_peaks, in_cells
from ..core.inference.points import one_class_each
from ..core.models.networks import DensityNetwork, Maps
from .data.scenes import Piece
from .loop import half_precision
from .losses import Batch, total_loss
from .metrics import Errors, measure
from .recipes import Recipe


class MosaicTask:
    """Random crops to learn from, and held-out pieces to be scored on, by their peaks if there is a threshold."""

    def __init__(
        self, batch: Callable[[int], Batch], held_out: Sequence[Piece], recipe: Recipe, peak_threshold: float = 0
    ) -> None:
        self.batch, self._held_out, self._recipe, self._threshold = batch, held_out, recipe, peak_threshold
        self.held_out_size = len(held_out)

    def loss(self, network: DensityNetwork, batch: Batch) -> Tensor:
        """Return the loss on a batch that is on the network's device."""
        with half_precision(batch.pixels.device):
            maps = network(batch.pixels)
        return total_loss(maps, batch, self._recipe)

    def score(self, network: DensityNetwork, first: int | None = None) -> Errors:
        """Compare the counts of the held-out pieces, or of the first few, with their labels."""
        return score(network, self._held_out[:first], self._threshold)


@torch.no_grad()
def predict(network: DensityNetwork, piece: Piece) -> tuple[Maps, Tensor]:
    """Return a piece's maps, and its share of each cell, on the network's device."""
    device = next(network.parameters()).device
    pixels = torch.from_numpy(piece.pixels)[None].to(device).contiguous(memory_format=torch.channels_last)
    return network(pixels), torch.from_numpy(piece.share).to(device)


def peaks_of(centres: Tensor, threshold: float) -> tuple[NDArray, NDArray]:
    """Return the x and y, and the probability, of the peaks of one picture's centre map."""
    return find_peaks(np.pad(centres[0].cpu().numpy(), REACH, constant_values=-np.inf), threshold)


def count_pieces(network: DensityNetwork, pieces: Sequence[Piece], peak_threshold: float = 0) -> NDArray:
    """Return `(pieces, classes)` counts: of the peaks above a threshold or, with none, of the density."""
    counts = []
    for piece in pieces:
        maps, share = predict(network, piece)
        classes = 1 if maps.classes is None else maps.classes.softmax(dim=1)
        animals = maps.gated * share
        if peak_threshold:
            xy = peaks_of(maps.centres[0], peak_threshold)[0]
            animals = torch.from_numpy(in_cells(xy[piece.holds(xy)], share.shape))[None, None].to(share.device)
            if maps.classes is not None:
                classes = torch.from_numpy(one_class_each(maps.classes[0].cpu().numpy())).to(share.device)
        counts.append((animals * classes).sum(dim=(0, 2, 3)).tolist())
    return np.array(counts)


def score(network: DensityNetwork, pieces: Sequence[Piece], peak_threshold: float = 0) -> Errors:
    """Compare the pieces' counts with their labels."""
    return measure(count_pieces(network, pieces, peak_threshold).sum(axis=1), [len(piece.classes) for piece in pieces])


def score_classes(
    network: DensityNetwork, pieces: Sequence[Piece], names: Sequence[str], peak_threshold: float = 0
) -> dict[str, Errors]:
    """Compare each class's counts with its labels, in the pieces whose every animal has a class."""
    pieces = [piece for piece in pieces if (piece.classes >= 0).all()]
    if len(names) < 2 or not pieces:
        return {}
    counts = count_pieces(network, pieces, peak_threshold)
    true = np.array([np.bincount(piece.classes, minlength=len(names)) for piece in pieces])
    return {name: measure(counts[:, index], true[:, index]) for index, name in enumerate(names)}
