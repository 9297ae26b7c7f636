"""Time a step of training alone and beside one busy process: `python benchmarks/sharing.py`. It needs a quiet machine.

The first line is the product. The others say what its way of waiting gains and costs.
"""

import json
import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path

import shapely

from colonycount.core.simulate import simulate
from colonycount.core.workers import cores

sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "tests"))
from support.files import command, on_map, write_vector

WARM_UP_STEPS, SECONDS = 10, 10
WAYS = {
    "As shipped": {},
    # What OpenMP does by default on Linux. This setting overrides the product's.
    "Threads that spin": {"GOMP_SPINCOUNT": "300000"},
    "One thread": {"OMP_NUM_THREADS": "1"},
}


@contextmanager
def busy_process() -> Iterator[None]:
    """Keep one core busy."""
    with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as process:
        try:
            yield
        finally:
            process.kill()


def step_seconds(lesson: list[object], variables: dict[str, str]) -> float:
    """Return the time of one step of the real command, from the steps that it reports."""
    own = {name: value for name, value in os.environ.items() if not name.startswith(("OMP_", "GOMP_", "MKL_"))}
    reports: list[tuple[float, int]] = []
    with tempfile.TemporaryDirectory() as out:
        words = command("train", *lesson, "--steps", 100_000, "--out", Path(out, "m.ccmodel"), "--json")
        with subprocess.Popen(words, env=own | variables, stdout=subprocess.PIPE, text=True) as process:
            for line in process.stdout or ():
                step = re.match(r"Step (\d+)", json.loads(line).get("message", ""))
                if step and int(step[1]) >= WARM_UP_STEPS:
                    reports.append((time.perf_counter(), int(step[1])))
                    if reports[-1][0] - reports[0][0] > SECONDS:
                        break
            process.kill()
    return (reports[-1][0] - reports[0][0]) / (reports[-1][1] - reports[0][1])


def main(folder: Path) -> None:
    """Print a line for each way, for a round of teaching `animals`; and the product's for fine-tuning `penguins`."""
    scene = simulate(896, 896)
    labels = write_vector(folder / "birds.gpkg", on_map(shapely.points(scene.birds)), geometry_type="Point")
    lesson = [scene.save(folder / "lesson.tif"), "--labels", labels, "--whole-images", "--train-on-val"]
    starts = {"animals": ["--from", "animals", "--animal-length", "70cm"], "penguins": ["--from", "penguins"]}
    print(f"A step on {cores()} cores, with a load of {os.getloadavg()[0]:.1f} before the first")
    for start, name in [*(("animals", name) for name in WAYS), ("penguins", "As shipped")]:
        times = []
        for company in (nullcontext, busy_process):
            with company():
                times.append(step_seconds([*lesson, *starts[start]], WAYS[name]))
        alone, beside = (f"{1000 * seconds:.0f} ms" for seconds in times)
        print(
            f"{name}, {start}: {alone} alone, {beside} beside a busy process, {times[1] / times[0]:.2f} times",
            flush=True,
        )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
