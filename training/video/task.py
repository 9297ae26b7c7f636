"""The training task of VIMOC-Net: its batches of pairs of frames, its loss, and its score on held-out frames."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np
import torch
from numpy.random import Generator
from numpy.typing import NDArray
from PIL import Image
from torch import Tensor

from ...core.geo.grid import CELL
from ...core.video.haze import without_haze
from ...core.video.network import PairCounter, VimocNet
from ...core.video.optical_flow import OpticalFlow
from ...core.video.transport import density
from ..data import augment
from ..data.targets import density_target
from ..loop import half_precision
from ..losses import count_loss
from ..metrics import Errors, measure
from ..recipes import Schedule
from .footage import Footage
from .losses import cycle_loss, depth_loss, flow_loss, poisson_loss

_MOST_SCORED = 150
_EMPTY_SHARE = 0.18


@dataclass(frozen=True)
class VideoRecipe(Schedule):
    """The settings of a video network's training.

    Attributes:
        sigma: Width in pixels of each animal's Gaussian.
        count_weight: Weight of the absolute error of counts, over squares and whole frames.
        augment: Whether pairs are moved, recoloured, spliced, reversed and spaced differently.
        poisson_weight: Weight of the Poisson loss of the cells.
        murky_share: Share of pairs that are made to look as in turbid water.
        close_share: Share of pairs that are enlarged around one animal, as if it had come up to the lens.
    """

    sigma: float
    count_weight: float
    augment: bool
    poisson_weight: float = 0
    murky_share: float = 0
    close_share: float = 0


RECIPES = {
    "paper": VideoRecipe(
        "adam", 1e-4, 5e-4, "best", batch=1, sigma=3, count_weight=0, augment=False, epochs=100, minutes=None
    ),
    "compact": VideoRecipe("muon", 3e-3, 0.05, "average", batch=4, sigma=6, count_weight=0.15, augment=True),
    "light": VideoRecipe(
        "muon",
        3e-3,
        0.05,
        "average",
        batch=4,
        sigma=6,
        count_weight=0.15,
        augment=True,
        poisson_weight=0.3,
        murky_share=0.4,
        close_share=0.1,
        epochs=200,
    ),
}


class Pairs(NamedTuple):
    """A batch. All but the optical flow are `(2, batch, channels, rows, columns)`: the first frames, then the second.

    Where each frame is paired with itself, that axis has a length of 1. Without a target, depth has no channel.
    """

    frames: Tensor
    density: Tensor
    depth: Tensor
    optical_flow: Tensor


class _Pair(NamedTuple):
    """Both frames side by side, so that a change of colour or a splice treats them alike."""

    frames: NDArray[np.uint8]
    density: NDArray
    depth: NDArray


class VideoTask:
    """Random pairs to learn from, and held-out footage to be scored on."""

    def __init__(
        self,
        taught: Sequence[Footage],
        held_out: Sequence[Footage],
        recipe: VideoRecipe,
        flow: OpticalFlow,
        still: bool,
        seed: int,
        empty: Sequence[NDArray[np.uint8]] = (),
    ) -> None:
        """With `still`, each frame is paired only with itself. `empty` has pictures, of any size, with no animals."""
        self._empty = list(empty)
        self._recipe, self._flow, self._still, self._seed = recipe, flow, still, seed
        self._taught, scored = (
            [(one, index) for one in part for index in range(len(one.frames))] for part in (taught, held_out)
        )
        self._scored = scored[:: len(scored) // _MOST_SCORED + 1]
        self.held_out_size = len(self._scored)
        self._by_shape: dict[tuple[int, ...], list[tuple[Footage, int]]] = {}
        for one, index in self._taught:
            self._by_shape.setdefault(one.frames[0].shape, []).append((one, index))

    def batch(self, step: int) -> Pairs:
        """Return the batch of this step."""
        rng = np.random.default_rng([self._seed, step])
        alike = self._by_shape[self._taught[rng.integers(len(self._taught))][0].frames[0].shape]
        pairs = [self._spliced(alike, rng) for _ in range(self._recipe.batch)]
        stacked = (torch.from_numpy(np.stack(parts, axis=1)) for parts in zip(*pairs, strict=True))
        frames, targets, depth = (part.permute(0, 1, 4, 2, 3) for part in stacked)
        flows = torch.from_numpy(np.stack([self._flow(pair.frames[0], pair.frames[-1]) for pair in pairs]))
        return Pairs(frames, targets, depth, flows)

    def loss(self, network: VimocNet, batch: Pairs) -> Tensor:
        """Return the loss on a batch that is on the network's device."""
        with half_precision(batch.frames.device):
            features = network.encode(batch.frames.flatten(0, 1)).chunk(len(batch.frames))
            forward, backward = network(features[0], features[-1], batch.optical_flow, self._still)
        targets = batch.density[[0, -1]]
        loss = flow_loss(forward.flows, backward.flows, *targets) + cycle_loss(forward.flows, backward.flows)
        if batch.depth.numel():
            loss = loss + depth_loss(forward.depth, backward.depth, batch.depth[0], batch.depth[-1])
        # Squared error barely notices a faint haze over the frame, which adds up to many animals.
        counted = torch.cat([density(backward.flows, forward.flows), density(forward.flows, backward.flows)])
        loss = loss + self._recipe.count_weight * counted[0].numel() * count_loss(counted, targets.flatten(0, 1))
        return loss + self._recipe.poisson_weight * poisson_loss(counted, targets.flatten(0, 1))

    @torch.no_grad()
    def score(self, network: VimocNet, first: int | None = None) -> Errors:
        """Count the held-out frames, or the first few, and compare with their labels."""
        device, predicted, true = next(network.parameters()).device, [], []
        for one, index in self._scored[:first]:
            frames = [one.frames[number] for number in self._both(max(index - 1, 0), index)]
            features = network.encode(torch.from_numpy(np.stack(frames)).to(device).permute(0, 3, 1, 2))
            flow = torch.from_numpy(self._flow(frames[0], frames[-1]))[None].to(device)
            counted = PairCounter(network, self._still)(features[:1], features[-1:], flow)
            predicted.append(float(without_haze(counted[0, 0].cpu().numpy()).sum()))
            true.append(len(one.points[index]))
        return measure(predicted, true)

    def _both(self, first: int, second: int) -> list[int]:
        return [second] if self._still else [first, second]

    def _spliced(self, alike: list[tuple[Footage, int]], rng: Generator) -> _Pair:
        """Draw a pair, and sometimes replace one side by another's: few clips hold few combinations of animals."""
        pair = self._draw(*alike[rng.integers(len(alike))], rng)
        if self._recipe.augment and rng.random() < 0.3:
            other, cut = self._draw(*alike[rng.integers(len(alike))], rng), rng.integers(pair.density.shape[2])
            for ours, theirs, step in zip(pair, other, (CELL, 1, 1), strict=True):
                ours[:, :, cut * step :] = theirs[:, :, cut * step :]
        return pair

    def _draw(self, footage: Footage, index: int, rng: Generator) -> _Pair:
        if self._empty and rng.random() < _EMPTY_SHARE:
            footage, index = _emptied(footage, self._empty[rng.integers(len(self._empty))], rng), 0
        # Users sample at any rate, so the model must not lean on one gap.
        gap = rng.choice([0, 1, -1, 2, -2, 5], p=[0.1, 0.4, 0.25, 0.1, 0.1, 0.05]) if self._recipe.augment else 1
        both = self._both(int(np.clip(index - gap, 0, len(footage.frames) - 1)), index)
        height, width = footage.frames[0].shape[:2]
        move = _random_move(width, height, rng) if self._recipe.augment else np.eye(2, 3)
        if len(animals := footage.points[index]) and rng.random() < self._recipe.close_share:
            move = _close_up(animals[rng.integers(len(animals))], width, height, rng)
        cells = torch.ones(height // CELL, width // CELL)
        targets = []
        for points in (footage.points[one] @ move[:, :2].T + move[:, 2] for one in both):
            inside = ((points >= 0) & (points < (width, height))).all(axis=1)
            targets.append(density_target(points[inside], cells, self._recipe.sigma)[0, ..., None].numpy())
        frames = np.stack([_warp(footage.frames[one], move, 1) for one in both])
        depth = np.zeros((len(both), *cells.shape, 0), np.float32)
        if footage.depths:
            depth = np.stack([_warp(footage.depths[one], move, CELL) for one in both])[..., None]
        if rng.random() < self._recipe.murky_share:
            frames = _murky(frames, rng)
        if self._recipe.augment and rng.random() < 0.8:
            strip = Image.fromarray(frames.reshape(-1, width, 3))
            strip = augment.refocus(augment.relight(strip, max(frames[:, ::8, ::8].mean(), 5), rng), rng)
            frames = np.array(strip).reshape(frames.shape)
        return _Pair(frames, np.stack(targets), depth)


def _emptied(like: Footage, picture: NDArray[np.uint8], rng: Generator) -> Footage:
    """Return a picture with no animals as one frame of some footage. What depth it has is not known, so it is flat."""
    pixels: NDArray = cv2.resize(picture, like.frames[0].shape[1::-1], interpolation=cv2.INTER_AREA)
    if rng.random() < 0.3:
        pixels = np.asarray(augment.add_clutter(Image.fromarray(pixels), rng))
    return Footage(like.clip, [0], [pixels], [np.empty((0, 2))], [np.zeros_like(one) for one in like.depths[:1]])


def _murky(frames: NDArray[np.uint8], rng: Generator) -> NDArray[np.uint8]:
    """Fade the detail into the broad gradients of light, which turbid water leaves as they are."""
    clearness, size = rng.uniform(0.35, 0.9), frames.shape[2:0:-1]
    veils = (cv2.resize(cv2.resize(one[::4, ::4], (6, 4), interpolation=cv2.INTER_AREA), size) for one in frames)
    return np.stack(
        [cv2.addWeighted(one, clearness, veil, 1 - clearness, 0) for one, veil in zip(frames, veils, strict=True)]
    )


def _random_move(width: int, height: int, rng: Generator) -> NDArray:
    """Return a 2×3 matrix that zooms, tilts, shifts and mirrors. A fixed camera's own view stays the commonest."""
    if rng.random() < 0.2:
        return np.eye(2, 3)
    zoom, angle = np.exp(rng.uniform(-0.45, 0.5) + rng.normal(0, 0.08, 2)), rng.normal(0, 0.1)
    matrix = (
        np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]]) * zoom * (rng.choice([-1, 1]), 1)
    )
    middle = np.array([width, height]) / 2
    shift = rng.uniform(-1, 1, 2) * middle * (np.abs(zoom - 1) + 0.1)
    return np.column_stack([matrix, middle + shift - matrix @ middle])


def _close_up(animal: NDArray, width: int, height: int, rng: Generator) -> NDArray:
    """Return a 2×3 matrix that enlarges two to six times, turns and mirrors, and keeps an animal well in view."""
    turn = cv2.getRotationMatrix2D((0, 0), rng.normal(0, 20), 2 * 3 ** rng.random())[:, :2]
    matrix = turn * np.array([rng.choice([-1, 1]), 1])
    return np.column_stack([matrix, rng.uniform(0.15, 0.85, 2) * (width, height) - matrix @ animal])


def _warp(pixels: NDArray, move: NDArray, step: int) -> NDArray:
    """Move an array whose elements are `step` pixels wide. OpenCV measures from the middle of the first."""
    matrix = np.column_stack([move[:, :2], move[:, 2] / step + move[:, :2].sum(axis=1) / 2 - 0.5])
    fill = np.atleast_1d(pixels[::8, ::8].mean(axis=(0, 1))).tolist()
    return cv2.warpAffine(pixels, matrix, pixels.shape[1::-1], borderValue=fill)
