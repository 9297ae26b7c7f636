"""What every training command does around the loop: its time, its checkpoint, and its model's file."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from filelock import FileLock, Timeout

from .. import __version__
from ..core import defaults
from ..core.errors import OutputError
from ..core.events import Caution, Report
from ..core.inference.gpu import Network, torch_device
from ..core.inference.runtimes import Device, choose_gpu
from ..core.io.atomic import mark_temporary, publish, replace, staging
from ..core.models.file import Model, load_model
from .loop import OtherRunError, Run, Task
from .pace import Budget
from .recipes import Schedule

# Kept back from the minutes allowed, for exporting and writing the model.
_FINISHING_SECONDS = 6
# The steps without which a model is not to be trusted, where its recipe asks for no more.
_LEAST_STEPS = 200


@dataclass(frozen=True)
class Runner:
    """Runs a task under the options that all training shares, and writes its model.

    Attributes:
        out: The model's file. A file already there is kept under a numbered name.
        began: When the command started, on the monotonic clock.
        minutes: Time for the whole command.
        steps: A number of steps after which to end.
        seed: What every random choice follows from.
        device: Where to train.
        finish: Take no more steps, and write the best model of the unfinished run.
        credit: Whose data it learns from.
        limits: Where the model should not be trusted.
    """

    out: Path
    began: float
    minutes: float | None = None
    steps: int | None = None
    seed: int = defaults.SEED
    device: Device = defaults.DEVICE
    finish: bool = False
    credit: str = ""
    limits: str = ""

    @property
    def checkpoint(self) -> Path:
        """Where an unfinished run is kept."""
        return self.out.with_name(f"{self.out.name}.checkpoint")

    @contextmanager
    def open(self) -> Iterator[Path]:
        """Claim the model's name before any work is done, and yield a hidden folder beside it."""
        if self.out.is_dir():
            raise OutputError(f"{self.out} is a folder. Give --out the name of the model's file.")
        if self.finish and not self.checkpoint.exists():
            raise OutputError(f"{self.out} has no unfinished run: it was stopped before it had learned anything.")
        torch.manual_seed(self.seed)
        lock = FileLock(self.out.with_name(f".{self.out.name}.lock"))
        with staging(self.out.parent) as hidden:
            try:
                lock.acquire(timeout=0)
            except Timeout as error:
                raise OutputError(
                    f"Another run is training {self.out}. Wait for it, or choose another name."
                ) from error
            try:
                mark_temporary(Path(lock.lock_file))
                yield hidden
            finally:
                lock.release()
                Path(lock.lock_file).unlink(missing_ok=True)

    def run(
        self, network: Network, schedule: Schedule, task: Task, identity: str, report: Report, examples: int
    ) -> Run[Network]:
        """Train, or go on with an unfinished run of the same `identity`, on so many tiles or frames."""
        device = torch_device(choose_gpu(self.device, True) or "cpu")
        try:
            run = Run(network, schedule, device, self.checkpoint, identity)
        except OtherRunError as error:
            if self.finish:
                raise
            report(Caution(f"{error} It is kept as {publish([self.checkpoint], [self.checkpoint])[0].name}."))
            run = Run(network, schedule, device, self.checkpoint, identity)
        steps = self.steps or schedule.steps(examples)
        needed = max(schedule.fewest_steps, _LEAST_STEPS)
        needed = min(needed, steps or needed)
        if self.finish:
            run.validate(task)
        else:
            if run.step:
                report(Caution(f"Resuming from step {run.step} of {self.checkpoint}."))
            minutes = self.minutes or (None if self.steps else schedule.minutes)
            deadline = minutes and self.began + minutes * 60 * (1 - run.fraction) - _FINISHING_SECONDS
            # Only a time that the user gave may end a run before it has learned.
            run.train(task, Budget(steps, deadline, 0 if self.minutes else needed), report)
        if run.step < needed:
            run.is_cut_short = True
            report(
                Caution(
                    f"Training ended after {run.step} steps, and needs at least {needed}, so do not trust this model. "
                    "Train again with more minutes, or with none given."
                )
            )
        return run

    def history(self, run: Run, parent: Model | None) -> dict[str, Any]:
        """Return what every card says of its training."""
        return {
            "version": __version__,
            "started_from": parent and {"name": parent.card.name, "sha256": parent.sha256},
            "steps": run.step,
            "stopped_early": run.fraction < 1,
            "too_few_steps": run.is_cut_short,
            "seed": self.seed,
            "curve": [(round(fraction, 3), round(error, 3)) for fraction, error in run.curve],
        }

    def credit_after(self, parent: Model | None, *more: str) -> str:
        """Return the credit for this run's data, and for what the starting model learned from."""
        return " ".join(dict.fromkeys(filter(None, (self.credit, parent.card.credit if parent else "", *more))))

    def save(self, model: Model, hidden: Path, report: Report) -> Model:
        """Write the model under its name, and return it as it loads."""
        (hidden / "model").write_bytes(model.to_bytes())
        loaded = load_model(hidden / "model", model.card.kind)
        if self.out.exists():
            report(Caution(f"The earlier {self.out.name} is kept as {publish([self.out], [self.out])[0].name}."))
        replace(hidden / "model", self.out)
        self.checkpoint.unlink(missing_ok=True)
        return loaded
