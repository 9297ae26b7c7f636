"""The training loop of every network, with checkpoints from which it resumes."""

import copy
import json
import signal
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager, nullcontext
from dataclasses import asdict
from itertools import count
from pathlib import Path
from threading import Event
from typing import Any, Generic, Protocol

import safetensors.torch
import torch
from torch import Tensor

from ..core.errors import ModelError
from ..core.events import Caution, Progress, Report
from ..core.inference.gpu import Network
from ..core.io import atomic
from ..core.workers import cores, in_order
from .metrics import Errors
from .optimisers import learning_rate, make_optimisers
from .pace import Budget, Pace
from .recipes import Schedule
from .threads import Threads

# The most work that a crash can lose.
_CHECKPOINT_SECONDS = 20
# The averaged weights remember about this share of the steps so far.
_AVERAGE_OVER = 0.03
# On a few areas one score is often lucky, so an earlier model must win by so many standard errors.
_CLEAR_WIN = 2
# A run of at least so many seconds was starved if it had less than this share of one core.
_LONG_SECONDS, _STARVED_SHARE = 60, 0.7


class OtherRunError(ModelError):
    """A checkpoint belongs to another run."""


class Task(Protocol):
    """What a network is to learn: its batches, its loss, and its score on held-out data."""

    held_out_size: int

    def batch(self, step: int, /) -> Any:
        """Return a named tuple of tensors that depends only on the step, so that a run can be resumed."""

    def loss(self, network: Any, batch: Any) -> Tensor:
        """Return the loss on a batch that is on the network's device."""

    def score(self, network: Any, first: int | None = None) -> Errors:
        """Score the held-out data, or its first few items."""


def half_precision(device: torch.device) -> AbstractContextManager:
    """Compute in bfloat16 where the device has it in hardware; emulated, it is far slower than float32."""
    if device.type == "cuda":
        fast = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        fast = device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()
    return torch.autocast(device.type, torch.bfloat16, enabled=fast)


@contextmanager
def _held_interrupts() -> Iterator[Event]:
    """Turn Ctrl+C and a polite kill into a flag, so that a checkpoint is never taken in the middle of a step."""
    stop = Event()
    before = {number: signal.signal(number, lambda *_: stop.set()) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield stop
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


def starvation(seconds: float, cpu_seconds: float) -> str | None:
    """Return a warning if other programs kept a run from the processor."""
    if seconds < _LONG_SECONDS or cpu_seconds >= _STARVED_SHARE * seconds:
        return None
    return (
        f"Training had only {cpu_seconds / seconds:.0%} of one core, so it took fewer steps than it could have. "
        "For a better model, close other programs and train again."
    )


class Run(Generic[Network]):
    """One run of training.

    Attributes:
        step: How many steps it has taken.
        fraction: How much of its budget it has spent, from 0 to 1.
        best: The network that it would hand over.
        errors: That network's score.
        is_cut_short: Whether it was ended after too few steps to be trusted.
        curve: The fraction done and the held-out MAE at each validation.
    """

    def __init__(
        self, network: Network, schedule: Schedule, device: torch.device, checkpoint: Path, identity: str
    ) -> None:
        """Start a run, or take up the one in `checkpoint` if it has the same `identity`."""
        self._network = network.to(device, memory_format=torch.channels_last).train()  # type: ignore[call-overload]
        self._average = copy.deepcopy(network).eval()
        self.best = copy.deepcopy(network).eval()
        self._schedule = schedule
        self._device = device
        self._checkpoint = checkpoint
        self._identity = identity
        self._optimisers = make_optimisers(network, schedule)
        self.step = 0
        self.fraction = 0.0
        self.is_cut_short = False
        self.errors: Errors | None = None
        self.curve: list[tuple[float, float]] = []
        self._resume()

    def train(self, task: Task, budget: Budget, report: Report) -> None:
        """Take steps until the budget is spent; always at least one. An interrupt leaves a checkpoint."""
        steps = count(self.step)
        # On a CPU, threads that prepare batches would only take cores from the network.
        on_cpu = self._device.type == "cpu"
        batches = (task.batch(step) for step in steps) if on_cpu else in_order(task.batch, steps, cores())
        for fraction, error in self.curve:
            report(Progress("Resuming", fraction, error))
        began, cpu_began = time.monotonic(), time.process_time()
        with _held_interrupts() as stop, closing(batches), ExitStack() as afterwards:
            afterwards.callback(torch.set_num_threads, torch.get_num_threads())
            self._train(task, batches, budget, report, stop)
        # A run that had all its steps has lost nothing by being slow.
        has_lost_steps = on_cpu and self.step != budget.steps
        if has_lost_steps and (caution := starvation(time.monotonic() - began, time.process_time() - cpu_began)):
            report(Caution(caution))

    def _train(self, task: Task, batches: Iterator, budget: Budget, report: Report, stop: Event) -> None:
        pace = Pace(budget, self.fraction, self._time_a_validation(task) if budget.deadline else 0)
        saved_at = time.monotonic()
        status = ""
        threads = Threads(torch.get_num_threads())
        while self.fraction < 1:
            with threads.stepping() if self._device.type == "cpu" else nullcontext():
                loss = self._take_step(task, next(batches))
            self.step += 1
            self.fraction = pace.advance(self.step)
            self._update_average()
            mae = None
            if pace.is_validation_due():
                with pace.validating():
                    mae = self.validate(task)
                status = "" if mae is None else f", held-out MAE {mae:.1f}"
            is_unfinished = self.fraction < 1
            if is_unfinished and stop.is_set():
                self.save()
                raise KeyboardInterrupt
            if time.monotonic() - saved_at > _CHECKPOINT_SECONDS or (is_unfinished and mae is not None):
                self.save()
                saved_at = time.monotonic()
            report(Progress(f"Step {self.step}, loss {loss:.3f}{status}", self.fraction, mae))

    def _time_a_validation(self, task: Task) -> float:
        """Estimate its seconds from one held-out item."""
        if not task.held_out_size:
            return 0
        # The first pass also sets the kernels up, so the second is timed.
        task.score(self._average, 1)
        start = time.monotonic()
        task.score(self._average, 1)
        return (time.monotonic() - start) * task.held_out_size

    def _take_step(self, task: Task, batch: Any) -> float:
        on_device = type(batch)(*(tensor.to(self._device) for tensor in batch))
        loss = task.loss(self._network, on_device)
        if not torch.isfinite(loss):
            raise ModelError(f"Training broke down at step {self.step}. Try another --seed.")
        self._network.zero_grad()
        loss.backward()
        for optimiser in self._optimisers:
            for group in optimiser.param_groups:
                group["lr"] = learning_rate(self._schedule, self.fraction) * group.get("pace", 1)
            optimiser.step()
        return loss.item()

    @torch.no_grad()
    def _update_average(self) -> None:
        """Move the average toward the weights by 1 / (1 + 0.03 step).

        This is polynomial-decay averaging (Shamir and Zhang 2013), whose memory grows with the run. An exponential
        average would need the run's length in advance, which a budget of minutes does not give.
        """
        share = 1 / (1 + _AVERAGE_OVER * self.step) if self._schedule.keep == "average" else 1
        for kept, current in zip(self._average.state_dict().values(), self._network.state_dict().values(), strict=True):
            if kept.is_floating_point():
                kept.lerp_(current, share)

    def validate(self, task: Task) -> float | None:
        """Score the network as it stands, keep it if it is the best so far, and return its MAE."""
        errors = task.score(self._average) if task.held_out_size else None
        if errors is None or self._is_best(errors):
            self.best.load_state_dict(self._average.state_dict())
            self.errors = errors
        if errors is None:
            return None
        self.curve.append((self.fraction, errors.mae))
        return errors.mae

    def _is_best(self, errors: Errors) -> bool:
        if self.errors is None:
            return True
        if self._schedule.keep == "best":
            return errors.mae + errors.rmse < self.errors.mae + self.errors.rmse
        lowest_mae = min(mae for _, mae in self.curve)
        # The RMSE bounds the spread of the absolute errors, so this bounds the standard error of their mean.
        standard_error = errors.rmse / errors.areas**0.5
        return errors.mae - lowest_mae <= _CLEAR_WIN * standard_error

    def _networks(self) -> dict[str, Network]:
        return {"network": self._network, "average": self._average, "best": self.best}

    def save(self) -> None:
        """Write a checkpoint, whole or not at all."""
        tensors = {
            f"{role}/{name}": value
            for role, network in self._networks().items()
            for name, value in network.state_dict().items()
        }
        for number, optimiser in enumerate(self._optimisers):
            for index, state in optimiser.state_dict()["state"].items():
                tensors |= {f"optimiser{number}/{index}/{name}": value for name, value in state.items()}
        position = json.dumps([self.step, self.fraction, self.errors and asdict(self.errors), self.curve])
        content = {name: value.cpu().contiguous() for name, value in tensors.items()}
        header = {"identity": self._identity, "position": position}
        with atomic.staging(self._checkpoint.parent) as hidden:
            (hidden / "checkpoint").write_bytes(safetensors.torch.save(content, header))
            atomic.replace(hidden / "checkpoint", self._checkpoint)

    def _resume(self) -> None:
        if not self._checkpoint.exists():
            return
        try:
            with safetensors.safe_open(self._checkpoint, "numpy") as file:
                header = file.metadata()
            # Tensors from `safe_open` would keep the file mapped, and Windows cannot replace a mapped file.
            tensors = safetensors.torch.load(self._checkpoint.read_bytes())
        except safetensors.SafetensorError as error:
            raise ModelError(f"{self._checkpoint} is damaged. Delete it to start again.") from error
        if not header or header.get("identity") != self._identity:
            raise OtherRunError(f"{self._checkpoint} is an unfinished run with other data or settings.")

        def group(prefix: str) -> dict[str, Tensor]:
            return {name.removeprefix(prefix): value for name, value in tensors.items() if name.startswith(prefix)}

        for role, network in self._networks().items():
            network.load_state_dict(group(f"{role}/"))
        for number, optimiser in enumerate(self._optimisers):
            saved = optimiser.state_dict()
            for name, value in group(f"optimiser{number}/").items():
                index, key = name.split("/")
                saved["state"].setdefault(int(index), {})[key] = value
            optimiser.load_state_dict(saved)
        self.step, self.fraction, errors, self.curve = json.loads(header["position"])
        self.errors = errors and Errors(**errors)
