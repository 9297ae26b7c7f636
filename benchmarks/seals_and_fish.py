"""Score the shipped `seals` and `fish` models on pictures that they did not learn from. Part of `make accuracy`."""

import csv
import tempfile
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


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        seals(Path(scratch))
        fish("test", Path(scratch))
        fish("val", Path(scratch))
