"""The optimisers of the recipes, and their learning rates."""

import math

import torch
from torch import Tensor, nn

from .recipes import Schedule

_WARM_UP = 0.02
# A video network's front end starts from ImageNet, and must not forget it.
_PRETRAINED_PACE = 0.15
_NEWTON_SCHULZ = (3.4445, -4.7750, 2.0315)


class Muon(torch.optim.Optimizer):
    """Momentum whose updates are made orthogonal (Jordan et al. 2024). torch's own takes no convolutions."""

    def __init__(self, filters: list[dict], lr: float, weight_decay: float) -> None:
        super().__init__(filters, {"lr": lr, "weight_decay": weight_decay})

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        """Update every filter that has a gradient."""
        for group in self.param_groups:
            for weight in group["params"]:
                if weight.grad is None:
                    continue
                momentum = self.state[weight].setdefault("momentum", torch.zeros_like(weight))
                momentum.lerp_(weight.grad, 0.05)
                update = _orthogonal(weight.grad.lerp(momentum, 0.95).flatten(1))
                # This size of step matches Adam's, so one learning rate serves both.
                size = 0.2 * math.sqrt(max(update.shape))
                weight.mul_(1 - group["lr"] * group["weight_decay"]).sub_(
                    update.view(weight.shape), alpha=group["lr"] * size
                )


def _orthogonal(matrix: Tensor) -> Tensor:
    linear, cubic, quintic = _NEWTON_SCHULZ
    if matrix.shape[0] > matrix.shape[1]:
        return _orthogonal(matrix.T).T.contiguous()
    matrix = matrix / matrix.norm().clamp_min(1e-12)
    for _ in range(5):
        gram = matrix @ matrix.T
        matrix = torch.addmm(matrix, torch.addmm(gram, gram, gram, beta=cubic, alpha=quintic), matrix, beta=linear)
    return matrix


def make_optimisers(network: nn.Module, schedule: Schedule) -> list[torch.optim.Optimizer]:
    """Return optimisers that between them cover every parameter."""
    if schedule.optimiser == "adam":
        return [torch.optim.Adam(network.parameters(), schedule.learning_rate, weight_decay=schedule.weight_decay)]
    hidden: dict[float, list[nn.Parameter]] = {}
    rest: dict[float, list[nn.Parameter]] = {}
    for name, weight in network.named_parameters():
        pace = _PRETRAINED_PACE if name.startswith("front.") else 1
        (hidden if weight.ndim == 4 and min(weight.shape[:2]) >= 16 else rest).setdefault(pace, []).append(weight)
    filters, others = ([{"params": own, "pace": pace} for pace, own in kind.items()] for kind in (hidden, rest))
    return [
        Muon(filters, schedule.learning_rate, schedule.weight_decay),
        torch.optim.Adam(others, schedule.learning_rate, betas=(0.9, 0.99), foreach=True),
    ]


def learning_rate(schedule: Schedule, fraction: float) -> float:
    """Return the rate when this fraction of the run is done."""
    if schedule.optimiser == "adam":
        return schedule.learning_rate
    return schedule.learning_rate * min(0.05 + fraction / _WARM_UP, 1) * max(1 - fraction, 0.01)
