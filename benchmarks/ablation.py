"""Train briefly with one part of a method left out at a time: `make ablation`. Name `penguins` or `fish` for one."""

import csv
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
from accuracy import DATA, LEFT_OUT_MODEL, labelled_colonies, score

from colonycount.core.counting import Job
from colonycount.core.events import ignore
from colonycount.core.model import load_model
from colonycount.core.video.stream import VideoCounter
from colonycount.training.labels import LabelFiles
from colonycount.training.recipes import RECIPES
from colonycount.training.sitting import Sitting
from colonycount.training.train import Lesson, train
from colonycount.training.video.evaluation import by_speed, evaluate_video
from colonycount.training.video.train import VideoLesson, train_video

PARTS = {
    "The whole recipe": {},
    "No augmentation": {"augment": False},
    "No count loss": {"count_weight": 0},
    "No centres": {"centre_weight": 0},
}


def penguins(folder: Path) -> None:
    """Train without the four left-out colonies, and score on the others' `val` tiles and on those four."""
    names, whole = load_model(LEFT_OUT_MODEL).card.training["images"], RECIPES["compact"]
    files = LabelFiles([DATA / "penguins" / "labels.gpkg"])
    lesson = Lesson([DATA / "penguins" / name for name in names], files, [DATA / "negatives"], "none")
    for number, (part, changes) in enumerate(PARTS.items()):
        RECIPES["compact"] = replace(whole, **changes)
        job = Job(train(lesson, Sitting(folder / str(number), time.monotonic(), steps=1500), ignore))
        unseen = score(job, labelled_colonies(job, names), "all")
        colony = np.unique(unseen.image, return_inverse=True)[1]
        off = np.abs(np.bincount(colony, unseen.predicted - unseen.true)).sum() / unseen.true.sum()
        print(f"{part}: val MAE {job.model.card.errors['held-out areas']['mae']:.1f}, unseen totals {off:.0%} off")


def fish_clips(split: str) -> list[Path]:
    """Return the folders of one split's clips."""
    with (DATA / "fish" / "frames.csv").open() as file:
        return sorted({DATA / "fish" / "frames" / row["clip"] for row in csv.DictReader(file) if row["split"] == split})


def fish(folder: Path) -> None:
    """Train on one frame, on two, and on two with motion weights."""
    labels = DATA / "fish" / "boxes.csv"
    for flow in ("still", "none", "dis"):
        lesson = VideoLesson(fish_clips("train"), labels, fish_clips("val"), "imagenet", flow=flow)
        model = train_video(lesson, Sitting(folder / flow, time.monotonic(), steps=1000), ignore)
        test = by_speed(evaluate_video(fish_clips("test"), labels, VideoCounter(model), ignore))["all"]
        print(f"--flow {flow}: val MAE {model.card.errors['held-out frames']['mae']:.2f}, test MAE {test.mae:.2f}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        for name in sys.argv[1:] or ("penguins", "fish"):
            {"penguins": penguins, "fish": fish}[name](Path(scratch))
