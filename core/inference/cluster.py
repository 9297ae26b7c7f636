"""Counting a mosaic's blocks on the workers of a Dask cluster."""

import asyncio
from collections import deque
from collections.abc import Generator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace
from typing import Any

from rasterio.windows import Window

from ... import __version__
from ..errors import DeviceError, MosaicError, root_cause
from ..events import Progress, Report
from ..geo.grid import grow
from ..imagery.collars import Collar
from ..imagery.mosaic import Mosaic
from ..imagery.reader import Limits, Reader
from ..models.file import Model
from .blocks import Block, count_block
from .runtimes import Device, choose_runtime, require
from .schedule import block_shape

_CONNECT_SECONDS = 10
_WAIT_SECONDS = 1
# Enough to keep a few hundred cores busy. A block's answer is 1 MB.
_BLOCKS_AHEAD = 256


class Cluster:
    """Stands where a runtime would. Dask gives the blocks of a worker that is lost to the others."""

    def __init__(self, address: str, model: Model, device: Device, points: bool) -> None:
        require("--scheduler", "distributed")
        self.device, self.cautions = "cluster", list[str]()
        self._address, self._model, self._options = address, model, (device, points)

    def count_blocks(
        self, reader: Reader, block_tiles: int, report: Report
    ) -> Generator[tuple[float, Block | None], None, None]:
        """Yield each block in order, with the fraction of the mosaic that is done."""
        import distributed

        mosaic = replace(reader.mosaic, path=reader.mosaic.path.absolute())
        collar = reader.collar()
        try:
            # On a thread, because a notebook's own already has an event loop.
            with ThreadPoolExecutor(1) as pool:
                pool.submit(asyncio.run, _greet(self._address)).result()
            with distributed.Client(self._address, timeout=_CONNECT_SECONDS, set_as_default=False) as client:
                # A cluster that grows on demand may have no workers yet.
                threads = max(sum(client.nthreads().values()), 1)
                shape = block_shape(mosaic, self._model.card.halo, block_tiles, threads, shares_strips=False)
                windows = list(mosaic.grid.blocks(*shape))
                # As a task, unlike scattered data, this is made again if the worker that holds it dies.
                shared = client.submit(
                    _Shared, __version__, mosaic, reader.limits, collar, self._model, *self._options, pure=False
                )
                pending: deque[Any] = deque()
                for done in range(len(windows)):
                    for window in windows[done + len(pending) : done + _BLOCKS_AHEAD]:
                        pending.append(client.submit(_Shared.count, shared, window, pure=False))
                    while not pending[0].done():
                        try:
                            pending[0].exception(_WAIT_SECONDS)
                        except distributed.TimeoutError:
                            report(Progress("Waiting for the cluster's workers", done / len(windows)))
                    block, cautions = pending.popleft().result()
                    self.cautions = cautions or self.cautions
                    yield (done + 1) / len(windows), block
        except (OSError, ValueError, ImportError, distributed.KilledWorker, distributed.CancelledError) as error:
            raise DeviceError(
                f"The cluster at {self._address} did not count {mosaic.path.name} ({root_cause(error)}). "
                "Check the address, and that the scheduler and workers have Colony Count and enough memory."
            ) from error


async def _greet(address: str) -> None:
    """Fail if no scheduler answers. A client waits for ever on any other listener, such as the dashboard."""
    from distributed import Security, comm

    connecting = comm.connect(address, _CONNECT_SECONDS, **Security().get_connection_args("client"))
    try:
        (await asyncio.wait_for(connecting, _CONNECT_SECONDS)).abort()
    except asyncio.TimeoutError:
        raise OSError("no scheduler answers there") from None


class _Shared:
    """What all the blocks of a mosaic have in common. It is sent to each worker once."""

    def __init__(
        self, version: str, mosaic: Mosaic, limits: Limits, collar: Collar, model: Model, device: Device, points: bool
    ) -> None:
        self._version, self._mosaic, self._limits, self._collar = version, mosaic, limits, collar
        self._model, self._device, self._points = model, device, points

    def count(self, window: Window) -> tuple[Block | None, list[str]]:
        mosaic, halo = self._mosaic, self._model.card.halo
        if self._version != __version__:
            raise DeviceError(f"A worker has Colony Count {__version__}, not {self._version}. Install the same on all.")
        if not mosaic.path.exists():
            raise MosaicError(f"A worker cannot see {mosaic.path}. Put it on storage that all share, at one path.")
        rows, columns = mosaic.grid.tile_shape
        # Dask already gives each core a block.
        runtime = choose_runtime(self._model, self._device, rows * columns, self._points, helpers=False)
        with closing(Reader(mosaic, self._limits, self._collar)) as reader:
            return count_block(reader.read(grow(window, halo)), window, halo, runtime), runtime.cautions
