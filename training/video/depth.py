"""Depth targets: maps from a folder, or Depth Anything's."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image

from ...core.errors import ModelError, VideoError, root_cause
from ...core.geo.grid import CELL
from ...core.models.networks import imagenet_colours
from ...core.video.recordings import frames_in
from .footage import Footage

DepthTeacher = Callable[[Footage], list[NDArray[np.float32]]]
_PATCH, _LONG_SIDE = 14, 518


def depth_teacher(source: str) -> DepthTeacher:
    """Return what gives footage its depth: a folder with a folder of maps for each clip, or a model's name or folder.

    Raises:
        ModelError: The model cannot be had.
    """
    if Path(source).is_dir() and not (Path(source) / "config.json").exists():
        return lambda footage: _from_maps(Path(source) / footage.clip, footage)
    try:
        from transformers import DepthAnythingForDepthEstimation

        # The user chooses the model, and safetensors cannot run code.
        model = DepthAnythingForDepthEstimation.from_pretrained(source, use_safetensors=True).eval()  # nosec B615
    except Exception as error:  # Imports, the hub's client and transformers share no other base class.
        raise ModelError(f"Depth Anything cannot be loaded from {source} ({root_cause(error)[:150]}).") from error
    return lambda footage: [_on_cells(_estimate(model, frame), frame) for frame in footage.frames]


def _from_maps(folder: Path, footage: Footage) -> list[NDArray[np.float32]]:
    files = frames_in(folder) if folder.is_dir() else []
    if len(files) == len(footage.numbers):
        chosen = files
    elif len(files) > footage.numbers[-1]:
        chosen = [files[number] for number in footage.numbers]
    else:
        raise VideoError(
            f"{folder} holds {len(files)} depth maps. It needs one for each frame, or each labelled frame."
        )
    try:
        maps = [np.asarray(Image.open(file).convert("F")) for file in chosen]
    except OSError as error:
        raise VideoError(f"A depth map in {folder} cannot be read ({root_cause(error)}). Copy it again.") from error
    return list(map(_on_cells, maps, footage.frames))


@torch.no_grad()
def _estimate(model: torch.nn.Module, frame: NDArray[np.uint8]) -> NDArray[np.float32]:
    width, height = (
        max(round(side * _LONG_SIDE / max(frame.shape) / _PATCH), 1) * _PATCH for side in frame.shape[1::-1]
    )
    pixels = torch.tensor(np.asarray(Image.fromarray(frame).resize((width, height)))).permute(2, 0, 1)[None]
    return model(pixel_values=imagenet_colours(pixels.float())).predicted_depth[0].numpy()


def _on_cells(depth: NDArray, frame: NDArray) -> NDArray[np.float32]:
    """Shrink a map to cells, and stretch it to 0 to 1, since only relative depth is known."""
    size = frame.shape[1] // CELL, frame.shape[0] // CELL
    cells = np.asarray(Image.fromarray(np.nan_to_num(depth)).resize(size, Image.Resampling.BOX))
    return (cells - cells.min()) / max(float(np.ptp(cells)), 1e-9)
