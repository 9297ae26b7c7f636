"""Which build of PyTorch suits a computer, if any does.

The cards of each build are those in PyTorch's RELEASE.md, and the drivers those in NVIDIA's CUDA release notes.
"""

from __future__ import annotations

import re
from typing import NamedTuple

from ..common import tr
from .child import Child
from .process import EngineError
from .support import Support

_PATIENCE_SECONDS = 30

INDEX = "https://download.pytorch.org/whl/"


class Card(NamedTuple):
    """An NVIDIA graphics card.

    Attributes:
        capability: Its CUDA compute capability, such as 6.1 for a GTX 1080.
        driver: The version of its driver, such as 581.29.
        name: What NVIDIA calls it.
    """

    capability: float
    driver: float
    name: str


class Build(NamedTuple):
    """A build on PyTorch's own index.

    Attributes:
        name: Its folder there, and the label after the `+` in its versions.
        requirement: The releases that have it. A later one, from another index, would be another build.
    """

    name: str
    requirement: str = "torch"


class _Cuda(NamedTuple):
    build: Build
    least_capability: float
    most_capability: float
    least_driver: float


CPU = Build("cpu")
CUDA_12_6 = Build("cu126", "torch<2.15")
CUDA_12_8 = Build("cu128", "torch<2.12")
CUDA_13 = Build("cu130", "torch<2.16")
# In order of preference. CUDA 12.8 is left for the RTX 50 series on the drivers that it came with.
_CUDA = (
    _Cuda(CUDA_13, 7.5, 12.9, 580),
    _Cuda(CUDA_12_6, 5.0, 9.0, 528.33),
    _Cuda(CUDA_12_8, 10.0, 12.9, 570),
)


def choose_build(support: Support, platform: str, machine: str, cuda: Build | None = None) -> Build | None:
    """Return the build to take from PyTorch's index, or None where the usual package is right or none is needed.

    The usual one has no CUDA on Windows, and gigabytes of it on Linux.

    Args:
        support: What the engine is to do.
        platform: As `sys.platform`.
        machine: The processor that the engine's Python was built for.
        cuda: The build for a GPU, if that is not to be chosen for this computer's card.

    Raises:
        EngineError: The computer cannot have this level of support. The message says why.
    """
    if support < Support.TRAINING:
        return None
    if platform == "darwin":
        if machine != "arm64":
            raise EngineError(
                tr(
                    "Training and GPU support need PyTorch, which is no longer made for Intel Macs. On Apple "
                    "silicon, install a QGIS that is built for it. A model from another computer works here."
                )
            )
        return None
    if support is Support.GPU:
        return cuda or build_for(find_card())
    return None if platform == "win32" else CPU


def most_support(platform: str, machine: str) -> tuple[Support, str]:
    """Return the highest level that this computer can have, and what rules out the next."""
    for support in Support:
        try:
            choose_build(support, platform, machine)
        except EngineError as obstacle:
            return Support(support - 1), str(obstacle)
    return max(Support), ""


def build_for(card: Card) -> Build:
    """Return the best CUDA build that runs on a card with its driver.

    Raises:
        EngineError: There is none.
    """
    fitting = [cuda for cuda in _CUDA if cuda.least_capability <= card.capability <= cuda.most_capability]
    if not fitting:
        raise EngineError(tr("PyTorch has no build for the {}, so the CPU does the work.").format(card.name))
    for cuda in fitting:
        if card.driver >= cuda.least_driver:
            return cuda.build
    raise EngineError(
        tr("GPU support on the {} needs NVIDIA driver {} or later, and it has {}. Update the driver.").format(
            card.name, min(cuda.least_driver for cuda in fitting), card.driver
        )
    )


def find_card() -> Card:
    """Return this computer's newest NVIDIA card, which is the one that CUDA puts first.

    Raises:
        EngineError: It has none, or the driver does not say.
    """
    try:
        query = Child(["nvidia-smi", "--query-gpu=compute_cap,driver_version,name", "--format=csv,noheader"])
    except OSError:
        raise EngineError(tr("GPU support needs an NVIDIA card with its driver, and this computer has none.")) from None
    if not query.ends_within(_PATIENCE_SECONDS):
        query.kill()
    answer = "\n".join(query.new_lines())
    rows = re.findall(r"^(\d+\.\d+), (\d+\.\d+)\S*, (.*\S)", answer, re.MULTILINE)
    if not rows:
        # Drivers from before CUDA 12 do not know the question.
        raise EngineError(
            tr("GPU support needs a GTX 750 or later with NVIDIA driver {} or later, and found none running.").format(
                min(cuda.least_driver for cuda in _CUDA)
            )
        )
    return max(Card(float(capability), float(driver), name) for capability, driver, name in rows)
