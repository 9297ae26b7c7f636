"""The least that each kind of job could take: work that no design of the feature could leave out."""

import subprocess
import sys
from collections import deque
from collections.abc import Iterable
from contextlib import closing
from pathlib import Path

import rasterio
import torch
from PIL import Image

from colonycount.core.counting import Job
from colonycount.core.imagery.reader import Reader
from colonycount.core.inference.runtimes import choose_runtime
from colonycount.core.inference.schedule import count_blocks
from colonycount.core.models.file import model_for
from colonycount.core.models.networks import DensityNetwork
from colonycount.training.loop import half_precision
from colonycount.training.recipes import TEACHING


def start(*libraries: str) -> None:
    """Start Python with the libraries that every command needs, and some more."""
    names = ", ".join(["numpy, rasterio, pyogrio, pyproj, shapely", *libraries])
    # The command keeps pyogrio from importing these too.
    program = f"import sys; sys.modules.update(pandas=None, geopandas=None); import {names}"
    subprocess.run([sys.executable, "-c", program], check=True)


def network(mosaics: Iterable[Path], animal_length: float | None = None) -> None:
    """Read mosaics and run the network over them, and keep nothing."""
    job = Job(model_for(None, animal_length), animal_length=animal_length)
    card, runtime = job.model.card, choose_runtime(job.model, "cpu", 0, points=False)
    for path in mosaics:
        with closing(Reader(job.open(path))) as reader:
            deque(count_blocks(reader, runtime, card.halo, card.backbone.block_tiles), maxlen=0)


def densities(folder: Path) -> None:
    """Read every density raster in a folder once."""
    for path in folder.rglob("*_density.tif"):
        with rasterio.open(path) as dataset:
            dataset.read()


def decoding(photographs: Iterable[Path]) -> None:
    """Decode each photograph once."""
    for path in photographs:
        with Image.open(path) as image:
            image.load()


def teaching(steps: int) -> None:
    """Take the forward and backward passes of so many steps of teaching, with no data, loss or optimiser."""
    general = DensityNetwork("general").to(memory_format=torch.channels_last)
    pixels = torch.rand(TEACHING.batch, 4, TEACHING.crop, TEACHING.crop).to(memory_format=torch.channels_last) * 255
    for _ in range(steps):
        with half_precision(pixels.device):
            maps = general(pixels)
        (maps.density.sum() + maps.presence.sum() + maps.centres.sum()).backward()
