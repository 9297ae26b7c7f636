"""Drawing plots and saving them, on one count or across a season."""

import secrets
from collections import defaultdict
from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path

import numpy as np
import shapely
from numpy.typing import NDArray
from rasterio.windows import Window

from ..geo.grid import CELL
from ..geo.vectors import Layer, polygons_of
from ..io.atomic import now
from ..results.density import DensityRaster, open_density
from ..results.hand_work import CountedPolygon, HandWork, plot_key
from ..results.schema import FEWEST_PLOTS, GROUPS, PLOTS, SWEEP, Draw, Goal, link_to
from ..results.store import CountFile
from ..results.zonal_sums import sum_under
from ..results.zones import areas_on_grid, figures
from .forecast import CountedRound, Outlook
from .sampling import AS_MODELLED, CROWDED, Expectation, SamplingFrame, draw, frame_of, probabilities
from .strata import is_seen
from .sweep import find_sweep
from .targets import DrawTarget


@dataclass(frozen=True, eq=False)
class Round:
    """A draw on one count that has not been made yet.

    Attributes:
        target: Where it goes.
        frame: The plots that it can draw.
        open_ground: The ground that they are cut to; None for all.
        views: In a sweep, the ground of each.
        size: How many it draws.
    """

    target: DrawTarget
    frame: SamplingFrame
    open_ground: shapely.Geometry | None = None
    views: NDArray | None = None
    size: int = 0

    @classmethod
    def on(cls, target: DrawTarget, limit: float) -> "Round":
        """Cut the ground that earlier rounds have left into plots, by what those show of the model."""
        count = target.count
        work = count.hand_work() if target.earlier or target.kind == SWEEP else HandWork()
        ground = target.ground
        if taken := [plot.shape for one in target.earlier for plot in work.plots_of(one) if plot]:
            ground = ((count.grid.outline if ground is None else ground) - shapely.union_all(taken)).buffer(0)
        with _open_model(count, target.guide) as raster:
            if target.kind == SWEEP:
                return cls._sweep(target, raster, ground)
            expectation = CROWDED if target.kind == GROUPS else _learned(target, work, raster)
            return cls(target, frame_of(raster, limit, ground, expectation), ground)

    @classmethod
    def _sweep(cls, target: DrawTarget, raster: DensityRaster, ground: shapely.Geometry | None) -> "Round":
        found = find_sweep(raster, target.count.surveyed_cells if ground is None else ground)
        nothing = np.zeros(len(found.views))
        frame = SamplingFrame(np.zeros((len(nothing), 4), int), nothing, nothing, nothing + 1, nothing)
        return cls(target if target.earlier else replace(target, ground=found.ground), frame, found.ground, found.views)

    @property
    def most(self) -> int:
        """How many plots there are to draw from."""
        return len(self.frame.cells)

    @cached_property
    def chances(self) -> NDArray:
        """Each one's probability."""
        return probabilities(self.frame, self.size)

    def outlook(self, earlier: Sequence[Draw], work: HandWork) -> Outlook:
        """Return what it would add to some earlier rounds, at any size."""
        shapely.prepare(self.target.ground)
        counted = [_counted_round(one, self.target, work) for one in earlier]
        return Outlook(counted, self.frame, self.target.guide is not None)

    def of_size(self, plots: int) -> "Round":
        """Return it with so many plots, or all that there are."""
        return replace(self, size=min(plots, self.most))


def save_rounds(
    rounds: Sequence[Round], limit: float, seed: int | None, unit: str | None, goal: Goal | None = None
) -> int:
    """Draw some rounds, save each count's at once, and return the seed."""
    seed = secrets.randbelow(2**31) if seed is None else seed
    rng, date, by_count = np.random.default_rng(seed), now(), defaultdict(list)
    # The first plots of a season are fitted together, so they share an id.
    shared_id = secrets.token_hex(8)
    # Views come first, so that the first so many plots always give an estimate.
    for one in sorted(rounds, key=lambda one: one.target.kind != SWEEP):
        target, earlier = one.target, one.target.earlier
        # A seed that is given again must not repeat an earlier round's random start.
        drawn = draw(one.frame, one.chances, np.random.default_rng([int(rng.integers(2**31)), len(earlier)]))
        record = Draw(
            id=shared_id if target.kind == PLOTS and not earlier else secrets.token_hex(8),
            date=date,
            model_sha256=target.count.record.model_sha256,
            seed=seed,
            plot_limit=limit,
            first_plot=0,
            probabilities=one.chances[drawn].tolist(),
            plots_in_all=one.most,
            least_probability=float(one.chances.min()),
            covers_all=target.ground is None,
            kind=target.kind,
            adds_to=earlier[0].series if earlier else None,
            after=[other.id for other in earlier],
            fraction=one.frame.fraction(one.chances),
            is_local=target.is_local,
            guide=link_to(target.guide, target.count.path) if target.guide else None,
            goal=goal,
            is_sized=bool(goal and earlier),
        )
        by_count[target.count].append((target, record, _outline_plots(one, drawn)))
    for count, draws in by_count.items():
        count.edit_hand_work(partial(_with_draws, draws, unit))
    return seed


def _learned(target: DrawTarget, work: HandWork, raster: DensityRaster) -> Expectation:
    """Return what the counted plots that were drawn from this raster say of its model."""
    draws = [one for one in target.earlier if target.count.guide_of(one) == target.guide]
    plots = [plot for one in draws for plot in work.plots_of(one) if plot and is_seen(plot) and plot.shape]
    if len(plots) < FEWEST_PLOTS:
        return AS_MODELLED
    return Expectation.learned(_sums(plots, raster), np.array([plot.count for plot in plots], float))


def _sums(plots: Sequence[CountedPolygon], raster: DensityRaster) -> NDArray:
    """Return `(n, 3)` abundance, presence and surveyed cells."""
    if not plots:
        return np.zeros((0, 3))
    sums = sum_under(raster, np.array([plot.shape for plot in plots], object))
    return np.column_stack([sums.abundance, sums.presence, sums.surveyed_m2 / raster.grid.pixel_m2 / CELL**2])


def _counted_round(earlier: Draw, target: DrawTarget, work: HandWork) -> CountedRound:
    """Return an earlier round's counted plots on a target's ground. Those of a sweep or a group test no model."""
    used = [
        (plot, chance)
        for plot, chance in zip(work.plots_of(earlier), earlier.probabilities, strict=True)
        if target.kind == PLOTS and plot and is_seen(plot) and plot.shape
        if target.ground is None or target.ground.intersects(plot.shape.point_on_surface())
    ]
    plots, sums = [plot for plot, _ in used], {}
    own = target.count.guide_of(earlier)
    for guide in {own, target.guide}:
        with _open_model(target.count, guide) as raster:
            sums[guide] = _sums(plots, raster)
    counted, chances = np.array([plot.count for plot in plots], float), np.array([chance for _, chance in used])
    return CountedRound(earlier, counted, chances, sums[own], sums[target.guide])


def _open_model(count: CountFile, guide: Path | None) -> AbstractContextManager[DensityRaster]:
    return open_density(guide) if guide else count.open_raster()


def _outline_plots(planned: Round, drawn: NDArray) -> list[CountedPolygon]:
    with planned.target.count.open_raster() as raster:
        windows = planned.frame.windows[drawn]
        if planned.views is not None:
            left, top, right, bottom = (shapely.bounds(planned.views[drawn]) // CELL).astype(int).T
            windows = np.column_stack([left, top, right - left, bottom - top])
        # A plot is only its surveyed part: excluded ground can be seen, but must not be counted.
        shapes = np.array([_surveyed_part(Window(*window), raster) for window in windows.tolist()], object)
        if planned.open_ground is not None:
            on_new_ground = polygons_of(shapely.intersection(shapes, planned.open_ground))
            # One whose surveyed part only touches the new ground stays whole, and none of its count is used there.
            shapes = np.where(shapely.is_missing(on_new_ground), shapes, on_new_ground)
        fields = figures(sum_under(raster, shapes), areas_on_grid(raster.grid, shapes))
    rows = Layer("plots", shapes, None, fields).rows()
    kind = {"kind": planned.target.kind}
    return [CountedPolygon(shape, attributes=row | kind) for shape, row in zip(shapes, rows, strict=True)]


def _surveyed_part(window: Window, raster: DensityRaster) -> shapely.Geometry:
    if len(raster.partial_cells(window)[0]) or not raster.read(window).surveyed_m2.all():
        return raster.surveyed_ground(window)
    # Most plots are whole, and tracing their pixels would take most of a draw's time.
    return shapely.box(*CELL * np.array(window.toranges())[::-1].T.ravel())


def _with_draws(
    draws: Sequence[tuple[DrawTarget, Draw, list[CountedPolygon]]], unit: str | None, work: HandWork
) -> HandWork:
    first_plot = work.next_plot
    work = HandWork() if any(target.starts_afresh for target, _, _ in draws) else work
    for target, record, plots in draws:
        record = replace(record, first_plot=first_plot)
        first_plot = record.numbers.stop
        replaced = {key: replace(one, is_replaced=True) for key, one in work.draws.items() if key in target.replaces}
        numbered = {plot_key(record, number): plot for number, plot in zip(record.numbers, plots, strict=True)}
        work = replace(
            work,
            unit=unit or work.unit,
            draws=work.draws | replaced | {record.id: record},
            frames=work.frames if target.ground is None else work.frames | {record.id: target.ground},
            plots=work.plots | numbered,
        )
    return work
