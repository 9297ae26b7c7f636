"""The training loop, with checkpoints from which it resumes."""

import copy
import json
import os
import signal
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from threading import Event

import safetensors.torch
import torch
from torch import Tensor

from ..core.errors import ModelError
from ..core.events import Progress, Report
from ..core.grid import TILE
from ..core.networks import DensityNetwork, surveyed_share
from .crops import Crops
from .losses import Batch, total_loss
from .metrics import Errors, measure
from .optimisers import learning_rate, make_optimisers
from .recipes import Recipe
from .scenes import Scene

_CHECKPOINT_SECONDS = 20
_CHECKS = 8
_AVERAGE_OVER = 0.03


@dataclass(frozen=True)
class Budget:
    """When training ends, whichever comes first.

    Attributes:
        steps: After so many steps.
        deadline: At this time on the monotonic clock.
        check_seconds: About how long scoring the held-out ground takes.
    """

    steps: int | None
    deadline: float | None
    check_seconds: float = 0


def _fast_dtype(device: torch.device) -> bool:
    """Say whether the device has bfloat16 in hardware; emulated, it is far slower than float32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()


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


@torch.no_grad()
def score(network: DensityNetwork, scenes: list[Scene]) -> Errors:
    """Count each held-out tile by itself, and compare with its labels."""
    device = next(network.parameters()).device
    margin = 16
    predicted, true = [], []
    for scene in scenes:
        for (row, column), tile in scene.tiles.items():
            pixels = torch.nn.functional.pad(torch.from_numpy(tile).permute(2, 0, 1)[None], [margin] * 4).to(device)
            predicted.append(float((network(pixels).gated * (surveyed_share(pixels) > 0)).sum()))
            true.append(len(scene.points_in(column * TILE, row * TILE, TILE)))
    return measure(predicted, true)


class Run:
    """One run of training. `kept` is the network that it would hand over, and `errors` its last score."""

    def __init__(
        self, network: DensityNetwork, recipe: Recipe, device: torch.device, checkpoint: Path, identity: str
    ) -> None:
        """Start a run, or take up the one in `checkpoint` if it has the same `identity`."""
        self._network = network.to(device, memory_format=torch.channels_last).train()  # type: ignore[call-overload]
        self.kept = copy.deepcopy(network).eval()
        self._recipe, self._device, self._checkpoint, self._identity = recipe, device, checkpoint, identity
        self._optimisers = make_optimisers(network, recipe)
        self.step, self.fraction = 0, 0.0
        self.errors: Errors | None = None
        self._resume()

    def train(self, crops: Crops, held_out: list[Scene], budget: Budget, report: Report) -> None:
        """Take steps until the budget is spent; always at least one. An interrupt leaves a checkpoint."""
        with _held_interrupts() as stop:
            self._train(crops, held_out, budget, report, stop)

    def _train(self, crops: Crops, held_out: list[Scene], budget: Budget, report: Report, stop: Event) -> None:
        began = saved = checked = time.monotonic()
        check_seconds = budget.check_seconds
        resumed_at, checks_done, status = self.fraction, int(self.fraction * _CHECKS), ""
        while self.fraction < 1:
            if stop.is_set():
                self.save()
                raise KeyboardInterrupt
            loss = self._take_step(crops.batch(self.step))
            self.step += 1
            by_steps = self.step / budget.steps if budget.steps else 0
            by_time = (time.monotonic() - began) / max(budget.deadline - began, 1e-9) if budget.deadline else 0
            self.fraction = min(max(by_steps, resumed_at + (1 - resumed_at) * by_time), 1)
            if self._recipe.keep == "average":
                self._average()
            # Scoring is put off where it would eat the time for training, or the time kept for the last score.
            now = time.monotonic()
            affordable = now - checked > 5 * check_seconds and (
                not budget.deadline or now + check_seconds < budget.deadline
            )
            if self.fraction == 1 or (affordable and self.fraction * _CHECKS >= checks_done + 1):
                checks_done, status = int(self.fraction * _CHECKS), self._check(held_out)
                checked = time.monotonic()
                check_seconds = checked - now
            if time.monotonic() - saved > _CHECKPOINT_SECONDS:
                self.save()
                saved = time.monotonic()
            report(Progress(f"Step {self.step}, loss {loss:.3f}{status}", self.fraction))

    def _take_step(self, batch: Batch) -> float:
        batch = Batch(*(tensor.to(self._device) for tensor in batch))
        with torch.autocast(self._device.type, torch.bfloat16, enabled=_fast_dtype(self._device)):
            maps = self._network(batch.pixels)
        loss = total_loss(maps, batch, self._recipe)
        if not torch.isfinite(loss):
            raise ModelError(f"Training broke down at step {self.step}. Try another --seed.")
        self._network.zero_grad()
        loss.backward()
        for optimiser in self._optimisers:
            optimiser.param_groups[0]["lr"] = learning_rate(self._recipe, self.fraction)
            optimiser.step()
        return loss.item()

    @torch.no_grad()
    def _average(self) -> None:
        share = 1 / (1 + _AVERAGE_OVER * self.step)
        for kept, current in zip(self.kept.state_dict().values(), self._network.state_dict().values(), strict=True):
            if kept.is_floating_point():
                kept.lerp_(current, share)

    def _check(self, held_out: list[Scene]) -> str:
        averaging = self._recipe.keep == "average"
        errors = score(self.kept if averaging else self._network.eval(), held_out) if held_out else None
        self._network.train()
        if averaging or not errors or not self.errors or errors.mae + errors.rmse < self.errors.mae + self.errors.rmse:
            self.errors = errors
            if not averaging:
                self.kept.load_state_dict(self._network.state_dict())
        return f", held-out MAE {errors.mae:.1f}" if errors else ""

    def save(self) -> None:
        """Write a checkpoint, whole or not at all."""
        tensors = {f"network/{name}": value for name, value in self._network.state_dict().items()}
        tensors |= {f"kept/{name}": value for name, value in self.kept.state_dict().items()}
        for number, optimiser in enumerate(self._optimisers):
            for index, state in optimiser.state_dict()["state"].items():
                tensors |= {f"optimiser{number}/{index}/{name}": value for name, value in state.items()}
        position = json.dumps([self.step, self.fraction, self.errors and asdict(self.errors)])
        partial = self._checkpoint.with_name(f".{self._checkpoint.name}.partial")
        content = {name: value.cpu().contiguous() for name, value in tensors.items()}
        partial.write_bytes(safetensors.torch.save(content, {"identity": self._identity, "position": position}))
        os.replace(partial, self._checkpoint)

    def _resume(self) -> None:
        if not self._checkpoint.exists():
            return
        try:
            with safetensors.safe_open(self._checkpoint, "pt") as file:
                header = file.metadata()
                tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        except safetensors.SafetensorError as error:
            raise ModelError(f"{self._checkpoint} is damaged. Delete it to start again.") from error
        if not header or header.get("identity") != self._identity:
            raise ModelError(
                f"{self._checkpoint} is an unfinished run with other data or settings. "
                "Repeat that command to finish it, delete the file, or choose another --out."
            )

        def group(prefix: str) -> dict[str, Tensor]:
            return {name.removeprefix(prefix): value for name, value in tensors.items() if name.startswith(prefix)}

        self._network.load_state_dict(group("network/"))
        self.kept.load_state_dict(group("kept/"))
        for number, optimiser in enumerate(self._optimisers):
            saved = optimiser.state_dict()
            for name, value in group(f"optimiser{number}/").items():
                index, key = name.split("/")
                saved["state"].setdefault(int(index), {})[key] = value
            optimiser.load_state_dict(saved)
        self.step, self.fraction, errors = json.loads(header["position"])
        self.errors = errors and Errors(**errors)
