"""Score the shipped `seals` and `fish` models on pictures that they did not learn from. Part of `make accuracy`."""

import csv
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np
from ablation import fish_clips
from PIL import Image
from teaching import DATA, SEAL_PIXELS, describe, result

from colonycount.tools.empty_frames import empty_frames


def seals(folder: Path) -> None:
    """Print the errors on the `test` pictures."""
    harbor = DATA / "seals" / "harbor"
    labels = "--labels", harbor / "points.csv", "--pixel-size", SEAL_PIXELS["harbor"], "--class-field", "none"
    print("seals, test:", describe(result("evaluate", harbor / "test", *labels, "--model", "seals", "--out", folder)))


def fish(split: str, folder: Path) -> None:
    """Print the errors on a split's frames, and what is counted in them once their fish are painted out."""
    scored = result("video", "evaluate", *fish_clips(split), "--labels", DATA / "fish" / "boxes.csv", "--out", folder)
    print(f"fish, {split}: {describe(scored)}, RMSE {scored['rmse']:.2f}")
    (empty := folder / split).mkdir()
    for name, frame in empty_frames(DATA / "fish", split):
        Image.fromarray(frame).save(empty / f"{name}.jpg", quality=92)
    result("video", "count", empty, "--out", folder)
    with (folder / f"{split}_frames.csv").open(encoding="utf-8-sig") as file:
        counts = np.array([float(row["abundance"]) for row in csv.DictReader(file)])
    print(f"  Painted out: {counts.mean():.2f} a frame, and {np.sum(counts == 0)} of {len(counts)} frames count 0")


def max_n(folder: Path) -> None:
    """Print how often the frames that are offered for confirming hold a clip's true MaxN."""
    with (DATA / "fish" / "boxes.csv").open(encoding="utf-8") as file:
        boxes = list(csv.DictReader(file))
    together, by_species = [], []
    for clip in fish_clips("val") + fish_clips("test"):
        result("video", "count", clip, "--fps", 5, "--out", folder)
        offered = [int(frame.stem) for frame in (folder / f"{clip.name}_best").glob("*.jpg")]
        own = [box for box in boxes if box["clip"] == clip.name]
        for species in (None, *{box["species"] for box in own}):
            counts = Counter(int(box["frame"]) for box in own if species in (None, box["species"]))
            (by_species if species else together).append(max(counts[one] for one in offered) == max(counts.values()))
    for name, held in (("all fish", together), ("a species", by_species)):
        print(f"The frames to confirm hold the true MaxN of {name} in {sum(held)} of {len(held)} cases")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        seals(Path(scratch))
        fish("test", Path(scratch))
        fish("val", Path(scratch))
        max_n(Path(scratch))
