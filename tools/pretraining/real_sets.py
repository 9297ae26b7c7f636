"""The public sets of labelled pictures, each divided into a part to teach from and a part to score on."""

import csv
from collections import defaultdict
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from ...core.geo.grid import TILE
from ...training.data.scenes import Scene

FOLDERS = {
    "harbor-seals": "seals/harbor",
    "elephant-seals": "seals/elephant",
    "birds": "birds",
    "elephants": "elephants",
    "thermal-sheep": "flights/thermal-sheep",
}
# A usual animal's length in pixels, measured by eye: for a set, or for one picture of `birds`.
_LENGTHS = {
    "harbor-seals": 68,
    "elephant-seals": 38,
    "elephants": 22,
    "thermal-sheep": 25,
    "terns_1.jpg": 28,
    "terns_2.jpg": 28,
    "chinstraps.jpg": 15,
    "albatrosses.jpg": 100,
    "atoll.jpg": 60,
}


@dataclass(frozen=True)
class Picture:
    """A picture in which every animal has a point.

    Attributes:
        image: Its RGB pixels.
        points: `(n, 2)` x and y.
        length: A usual animal's length in pixels.
        is_scored: Whether it is in the part to score on.
    """

    image: Image.Image
    points: NDArray
    length: float = 0
    is_scored: bool = False

    def scaled(self, times: float) -> "Picture":
        """Return it so many times as large."""
        image = self.image.resize([round(side * times) for side in self.image.size], Image.Resampling.LANCZOS)
        stretch = np.divide(image.size, self.image.size)
        return replace(self, image=image, points=self.points * stretch, length=self.length * times)

    def scene(self) -> Scene:
        """Return it as tiles to cut crops from. Pure black is the collar of a turned picture."""
        pixels = np.array(self.image.convert("RGBA"))
        pixels[pixels[..., :3].max(axis=2) == 0] = 0
        tiles = {
            (top // TILE, left // TILE): np.ascontiguousarray(pixels[top : top + TILE, left : left + TILE])
            for top in range(0, len(pixels), TILE)
            for left in range(0, pixels.shape[1], TILE)
        }
        return Scene(tiles, np.pad(self.points[np.argsort(self.points[:, 1])], ((0, 0), (0, 1))), {})


def read_set(data: Path, name: str) -> list[Picture]:
    """Read a set. Seals keep their published `test` tiles, each bird picture is halved, and so are the other lists."""
    folder, rows = data / FOLDERS[name], defaultdict(list)
    with (folder / "points.csv").open(encoding="utf-8") as file:
        for row in csv.DictReader(file):
            rows[Path(row.get("split", ""), row["image"])].append((float(row["x"]), float(row["y"])))
    pictures = []
    for number, path in enumerate(sorted(rows)):
        is_scored = path.parent.name == "test" if path.parent.name else number >= len(rows) / 2
        length = _LENGTHS.get(name) or _LENGTHS[path.name]
        picture = Picture(Image.open(folder / path).convert("RGB"), np.array(rows[path]), length, is_scored)
        pictures += _halves(picture) if name == "birds" else [picture]
    return pictures


def read_empty(folder: Path, pattern: str) -> list[Picture]:
    """Read pictures that have no animals."""
    return [Picture(Image.open(path).convert("RGB"), np.empty((0, 2))) for path in sorted(folder.glob(pattern))]


def _halves(picture: Picture) -> list[Picture]:
    """Cut a picture from top to bottom, with as many animals on each side."""
    (width, height), x = picture.image.size, picture.points[:, 0]
    cut = int(np.median(x))
    left, right = (picture.image.crop(box) for box in ((0, 0, cut, height), (cut, 0, width, height)))
    return [
        replace(picture, image=left, points=picture.points[x < cut], is_scored=False),
        replace(picture, image=right, points=picture.points[x >= cut] - (cut, 0), is_scored=True),
    ]
