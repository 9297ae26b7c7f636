"""Measure the counting of flights: `flights.py [totals] [limits] [sheep] [transects] [speed] [growth]`."""

import csv
import io
import sys
import tempfile
import time
from collections import defaultdict
from dataclasses import replace
from functools import cache
from itertools import combinations, product
from pathlib import Path

import cv2
import numpy as np
import rasterio
import shapely
from PIL import Image
from rasterio.windows import Window
from scipy.optimize import linear_sum_assignment
from usage import usage_of

import colonycount
from colonycount.core.events import ignore
from colonycount.core.geo.vectors import read_layer
from colonycount.core.imagery.folders import photographs_in
from colonycount.core.imagery.photographs.cameras import Cameras
from colonycount.core.imagery.photographs.matching import read_preview
from colonycount.core.imagery.photographs.placing import place
from colonycount.core.imagery.photographs.selection import select
from colonycount.core.imagery.photographs.supplied import Supplied
from colonycount.core.simulate import PIXEL_M
from colonycount.core.transects import jolly

sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "tests"))
from support import DATA
from support.files import command, on_map, write_raster, write_vector
from support.flights import Errors, Shot, fly, herds_on_strips, moving, plan, tags

COLONIES = ("07e_0014", "06c_0056", "05c_0023")
OVERLAPS = (0, 0.1, 0.2, 0.4, 0.6, 0.8)
SIDE = 2240
# Tilted photographs at the edge of the flight look this many pixels beyond it.
MARGIN = 120
SHEEP_M = 1.2
RESTING_PX = 2
# Of the large flights, in the colony's pixels: a frame and the steps between frames; and the steps until it repeats.
_FRAME, _STEPS, _PERIOD = (912, 608), (319, 152), (4, 10)


def colony(name: str) -> tuple[np.ndarray, np.ndarray]:
    """Return the most crowded square of a real colony, and its birds. Ground that it lacks is filled with rock."""
    birds = read_layer(f"{DATA / 'penguins' / 'labels.gpkg'}|layername=birds", "points")
    with rasterio.open(DATA / "penguins" / f"{name}.tif") as dataset:
        xy = shapely.get_coordinates(birds.geometries[birds.fields["colony"].values == name])
        xy = np.column_stack(~dataset.transform @ tuple(xy.T))
        corners = product(*(range(0, max(length - SIDE, 0) + 1, 224) for length in (dataset.width, dataset.height)))
        corner = max(corners, key=lambda corner: (np.abs(xy - corner - SIDE / 2) < SIDE / 2).all(axis=1).sum())
        pixels = dataset.read(window=Window(*corner, SIDE, SIDE), boundless=True)
    rng = np.random.default_rng(0)
    rock = sum(cv2.resize(rng.normal(0, 5, (SIDE // size,) * 2), (SIDE, SIDE), interpolation=2) for size in (4, 16, 64))
    is_missing = (pixels[3] == 0) | (pixels[:3].max(axis=0) < 3)
    xy = xy - corner
    return np.where(is_missing, 90 + rock, pixels[:3]).astype(np.uint8), xy[((xy > 0) & (xy < SIDE)).all(axis=1)]


def flown_count(rgb: np.ndarray, overlap: float, seed: int, **options: object) -> tuple[float, dict]:
    """Return a simulated flight's count over that of the same ground as one mosaic, and what it says of its seams."""
    shots = plan((SIDE - 2 * MARGIN,) * 2, overlap, finer=1.5)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        shots = [replace(shot, x=shot.x + MARGIN, y=shot.y + MARGIN) for shot in shots]
        seen = shapely.union_all(
            [shot.footprint() for shot in fly(folder / "flight", rgb, shots, seed=seed, **options)]
        )
        within = write_vector(folder / "seen.gpkg", [on_map(seen)])
        if change := options.get("change"):
            # An animal that has been cut out and set down is harder to count, in the mosaic as in the photographs.
            rgb = change(np.ascontiguousarray(rgb.transpose(1, 2, 0)), np.random.default_rng(1)).transpose(2, 0, 1)
        whole = colonycount.count(write_raster(folder / "whole.tif", rgb), out=folder / "whole", within=within)
        flown = colonycount.count(folder / "flight", out=folder / "flown")
    return flown.abundance / whole.abundance, flown.photographs | {"abundance": flown.abundance}


def _redrawn(rgb: np.ndarray) -> list[tuple[str, float]]:
    """Return how a mosaic's count changes through two things that any camera does, and that no stitching can undo."""
    phase = np.exp(-1j * np.pi * np.fft.fftfreq(SIDE))
    # A Fourier shift blurs nothing.
    moved = np.fft.ifft2(np.fft.fft2(rgb) * phase * phase[:, None]).real.round().clip(0, 255).astype(np.uint8)
    Image.fromarray(rgb.transpose(1, 2, 0)).save(jpeg := io.BytesIO(), "JPEG", quality=100, subsampling=0)
    versions = {"whole": rgb, "moved half a pixel": moved, "as JPEG": np.array(Image.open(jpeg)).transpose(2, 0, 1)}
    with tempfile.TemporaryDirectory() as name:
        counts = {
            how: colonycount.count(write_raster(Path(name, f"{how}.tif"), pixels), out=Path(name, how)).abundance
            for how, pixels in versions.items()
        }
    whole = counts.pop("whole")
    return [(how, count / whole - 1) for how, count in counts.items()]


def totals() -> None:
    """Print the error of flights over real colonies, with still animals and with a tenth of them moving."""
    print("colony    overlap  moving  error  tags alone  along seams  doubtful")
    for seed, name in enumerate(COLONIES):
        rgb, birds = colony(name)
        print(name, "as a mosaic, with no flight:", ", ".join(f"{how} {change:+.1%}" for how, change in _redrawn(rgb)))
        for overlap, share in product(OVERLAPS, (0, 0.1)):
            _print_row(
                f"{name}  {overlap:7.0%}  {share:6.0%}", rgb, overlap, seed, change=share and moving(birds, share)
            )


def limits() -> None:
    """Print the error, and what the result says, where the ground is not level or all the animals move."""
    rgb, birds = colony(COLONIES[0])
    print("case                       error  tags alone  along seams  doubtful")
    for metres in (1, 3, 10):

        def hills(xy: np.ndarray, metres: float = metres) -> np.ndarray:
            return metres / PIXEL_M / 2 * np.sin(xy[:, 0] / 80) * np.sin(xy[:, 1] / 80)

        _print_row(f"{metres:2} m hills, 60 m apart  ", rgb, 0.6, 0, relief=hills)
    _print_row("all moving 1 m          ", rgb, 0.6, 0, change=moving(birds, 1))


def _print_row(label: str, rgb: np.ndarray, overlap: float, seed: int, **options: object) -> None:
    ratio, said = flown_count(rgb, overlap, seed, **options)
    shares = (
        said["tags_only_m2"] / said["area_m2"],
        *(said[key] / said["abundance"] for key in ("along_seams", "doubtful")),
    )
    print(
        label, f"{ratio - 1:+6.1%}", *(f"{share:11.1%}" for share in shares), "unsafe" * said["is_unsafe"], flush=True
    )


def _resting(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Say which sheep keep their distances to two others, which keep theirs, in the pixels of two frames."""
    before, after = (np.linalg.norm(pixels[:, None] - pixels, axis=-1) for pixels in (first, second))
    kept = (np.abs(before - after) < RESTING_PX) & (before > 0)
    return np.diag(np.linalg.matrix_power(kept.astype(int), 3)) > 0


def sheep() -> None:
    """Print how far apart the labels of one sheep land in two frames. Most of the flock is walking."""
    folder = DATA / "flights" / "thermal-sheep"
    used = select(folder, photographs_in(folder), Supplied()).used
    with (folder / "points.csv").open() as file:
        rows = list(csv.DictReader(file))
    labels = {
        index: np.array(points)
        for index, one in enumerate(used)
        if (points := [(float(row["x"]), float(row["y"])) for row in rows if row["image"] == one.path.name])
    }
    matched = place(used, [read_preview(one) for one in used], ignore).cameras
    for title, cameras in (("tags alone", Cameras.from_tags(used)), ("matched", matched)):
        distances = defaultdict(list)
        for first, second in combinations(labels, 2):
            ground = [cameras.to_ground(index, labels[index]) for index in (first, second)]
            apart = np.linalg.norm(ground[0][:, None] - ground[1], axis=-1)
            # Labels further apart than two body lengths are of two sheep, or of one that has walked.
            pairs = np.array(linear_sum_assignment(np.minimum(apart, 2 * SHEEP_M)))
            ours, theirs = pairs[:, apart[tuple(pairs)] < 2 * SHEEP_M]
            resting = _resting(labels[first][ours], labels[second][theirs])
            passes = "one pass" if second - first < 10 else "two passes"
            distances[f"{passes}, all"] += apart[ours, theirs].tolist()
            distances[f"{passes}, resting"] += apart[ours, theirs][resting].tolist()
        for kind, found in filter(lambda item: item[1], distances.items()):
            median, high = np.quantile(found, (0.5, 0.9))
            within = np.mean(np.array(found) < SHEEP_M / 2)
            print(
                f"{title}, {kind}: {len(found)} pairs, median {median:.2f} m, 90% {high:.2f} m, {within:.0%} in 0.6 m"
            )


def transects() -> None:
    """Print how often the interval holds the true total of clumped herds."""
    print("herds  strips  flown  covered  too low  median high / estimate")
    for herds, strips, share in product((20, 60, 300), (6, 12, 30), (0.1, 0.3)):
        rng, outcomes, ratios = np.random.default_rng(2), [], []
        for _ in range(2000):
            animals, areas, whole_area, truth = herds_on_strips(rng, herds, strips, share)
            if animals.any():
                total = jolly(animals, areas, whole_area)
                outcomes.append((total.low <= truth <= total.high, total.high < truth))
                ratios.append(total.high / total.estimate)
        covered, too_low = np.mean(outcomes, axis=0)
        print(f"{herds:5}  {strips:6}  {share:5.0%}  {covered:7.1%}  {too_low:7.1%}  {np.median(ratios):.1f}", end="")
        print(f"  (no animals seen in {2000 - len(outcomes)})" * (len(outcomes) < 2000))


@cache
def _large_picture(line: int, row: int, grain_levels: int) -> bytes:
    """Return the JPEG that is taken at one of the places of the repeating ground."""
    ground = _repeating_ground()
    rng = np.random.default_rng([line, row])
    yaw, *tilt = rng.uniform(-5, 5, 3)
    shot = _large_shot(line + _PERIOD[0], row + _PERIOD[1])
    picture = replace(shot, yaw=shot.yaw + yaw, tilt=tilt, k1=Errors().k1).take(ground)
    if grain_levels:
        picture = cv2.add(picture, np.random.default_rng(0).integers(0, grain_levels + 1, picture.shape, np.uint8))
    return cv2.imencode(".jpg", picture[..., ::-1], [cv2.IMWRITE_JPEG_QUALITY, 95])[1].tobytes()


@cache
def _repeating_ground() -> np.ndarray:
    ground = colony(COLONIES[0])[0][:, : _STEPS[1] * _PERIOD[1], : _STEPS[0] * _PERIOD[0]]
    return np.tile(ground.transpose(1, 2, 0), (3, 3, 1))


def _large_shot(line: int, row: int) -> Shot:
    first = plan(_FRAME[::-1], 0, _FRAME, finer=6)[0]
    return replace(first, x=line * _STEPS[0], y=row * _STEPS[1], yaw=180 * (line % 2))


def _large_flight(folder: Path, lines: int, length: int, grain_levels: int) -> list[Path]:
    """Write 20-megapixel photographs at 2 cm, with 75% and 65% overlap, of ground that repeats every few frames."""
    rng, files = np.random.default_rng(0), []
    folder.mkdir()
    for line, step in product(range(lines), range(length)):
        row = step if line % 2 else length - 1 - step
        shot, body = _large_shot(line, row), _large_picture(line % _PERIOD[0], row % _PERIOD[1], grain_levels)
        x, y = (shot.x, shot.y) + rng.normal(0, Errors().gps_m / PIXEL_M, 2)
        claimed = tags(replace(shot, x=x, y=y), 2 * len(files))
        segments = (claimed["exif"], b"http://ns.adobe.com/xap/1.0/\0" + claimed["xmp"])
        header = b"".join(b"\xff\xe1" + (len(one) + 2).to_bytes(2, "big") + one for one in segments)
        files.append(folder / f"DJI_{len(files):04}.JPG")
        files[-1].write_bytes(b"\xff\xd8" + header + body[2:])
    return files


def _timed(lines: int, length: int, grain_levels: int) -> float:
    """Print the time of the whole command beside that of decoding each photograph once, and return its CPU seconds."""
    with tempfile.TemporaryDirectory() as name:
        files = _large_flight(Path(name, "flight"), lines, length, grain_levels)
        start = time.process_time()
        for file in (sample := np.random.default_rng(0).permutation(np.array(files))[:200]):
            with Image.open(file) as image:
                image.load()
        decoding = (time.process_time() - start) * len(files) / len(sample)
        arguments = command("count", files[0].parent, "--out", Path(name, "out"))
        wall, processor, peak = usage_of(*arguments)
        megabytes = np.mean([file.stat().st_size for file in files]) / 1e6
        print(
            f"{len(files)} photographs of {megabytes:.1f} MB: decoding {decoding:.0f} s;",
            f"counting {wall:.0f} s by the clock and {processor:.0f} s of processor,",
            f"{processor / decoding:.2f} times the decoding; {peak / 1000:.2f} GB",
            flush=True,
        )
    return processor


def speed() -> None:
    """Time 200 photographs, whose grain makes each file as large, and as slow to decode, as a drone's."""
    _timed(8, 25, grain_levels=14)


def growth() -> None:
    """Time 200 photographs and 2,000. With no grain each costs less, so what grows faster than they do shows more."""
    few, many = _timed(8, 25, grain_levels=0), _timed(25, 80, grain_levels=0)
    print(f"Ten times as many take {many / few:.1f} times as long")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (totals, limits, sheep, transects, speed, growth)}
    for chosen in sys.argv[1:] or parts:
        parts[chosen]()
