"""Which stratum stands for each piece of a count's ground, and what its plots hold there."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import lru_cache, partial, reduce

import numpy as np
import shapely
from numpy.typing import NDArray

from ..geo.grid import CELL
from ..geo.vectors import polygons_of
from ..results.density import DensityRaster, open_density
from ..results.hand_work import HandWork
from ..results.schema import GROUPS, KINDS, PLOTS, SWEEP, Draw
from ..results.zonal_sums import Sums, sum_under
from .complete import EXACT
from .hand_counts import SLIVER, Portions, SumUnder
from .rounds import by_own_model
from .strata import Stratum, WeighedPlots

# A recount may move the edge of the surveyed ground, or a seam, by this much without needing more plots.
_RIM_M = 1


@dataclass(frozen=True)
class Share:
    """A stratum's plots on some ground.

    Attributes:
        stratum: The stratum.
        seen: The parts of its counted plots that lie there.
        unseen: Likewise of those that could not be counted.
        totals: The predictors of all the ground that they stand for.
        surveyed_m2: The area of that ground.
        least_chance: The lowest probability with which any plot there would have been drawn and reached.
    """

    stratum: Stratum
    seen: Portions
    unseen: Portions
    totals: NDArray
    surveyed_m2: float
    least_chance: float

    @property
    def animals_seen(self) -> float:
        """The animals in those counted plots, each once."""
        return float(self.seen.counted @ self.stratum.seen.distinct[self.seen.index])

    @property
    def unswept_m2(self) -> float:
        """The bare ground there whose views were passed over or could not be seen."""
        if self.stratum.draw.kind != SWEEP:
            return 0
        # A view's predictor is its area.
        return float(self.unseen.predictors[:, 0] @ self.stratum.unseen.weights[self.unseen.index])

    @property
    def plots(self) -> int:
        """How many counted plots lie there. Views of bare ground say nothing of the model, and are not among them."""
        return 0 if self.stratum.draw.kind == SWEEP else int(np.sum(self.seen.area_share > SLIVER))


def shares_on(stratum: Stratum, grounds: NDArray, raster: DensityRaster) -> list[Share]:
    """Return a stratum's share of each of some polygons."""
    own = _within(grounds, stratum.ground)
    with ExitStack() as stack:
        rasters = [raster, *(stack.enter_context(open_density(guide)) for guide in stratum.guides)]
        models = [partial(sum_under if stratum.draw.kind == PLOTS else _by_area, one) for one in rasters]
        totals, areas = np.zeros((len(grounds), len(models), 2)), np.zeros(len(grounds))
        least = np.ones(len(grounds))
        for region in stratum.regions:
            parts = _within(own, region.ground)
            for index, sums in enumerate(model(parts) for model in models):
                totals[:, index] += region.by_model[index] * np.column_stack([sums.abundance, sums.presence])
            areas += sums.surveyed_m2
            least[sums.surveyed_m2 > 0] = np.minimum(least[sums.surveyed_m2 > 0], region.least_chance or 1)
        seen, of_seen = _portions(stratum.seen, own, models)
        unseen, of_unseen = _portions(stratum.unseen, own, models)
    columns = (seen, unseen, totals.reshape(of_seen.shape) + of_seen + of_unseen, areas, least)
    return [Share(stratum, *values) for values in zip(*columns, strict=True)]


def sampled_ground(draws: Sequence[Draw], work: HandWork) -> shapely.Geometry | None:
    """Return the ground that some draws sample, or None for all the count's.

    A round leaves out what has been reviewed, and the others of its series then no longer stand for that ground.
    """
    grounds = []
    for series in dict.fromkeys(draw.series for draw in draws):
        rounds = [draw for draw in draws if draw.series == series]
        whole = [draw for draw in rounds if not draw.is_local]
        # Most rounds repeat the first one's outline.
        frames = list(dict.fromkeys(work.frames[draw.id] for draw in whole or rounds if draw.id in work.frames))
        if not frames:
            return None
        grounds += [_common_ground(*frames)] if whole else frames
    return _all_ground(*grounds)


# Each step of a check asks for the same few grounds many times, and their outlines can be very long.
@lru_cache(maxsize=8)
def _common_ground(*frames: shapely.Geometry) -> shapely.Geometry:
    return reduce(lambda one, other: one.intersection(other).buffer(0), frames)


@lru_cache(maxsize=8)
def _all_ground(*grounds: shapely.Geometry) -> shapely.Geometry:
    return shapely.union_all([shapely.Polygon(), *grounds])


def undrawn_ground(draws: Sequence[Draw], work: HandWork, raster: DensityRaster) -> shapely.Geometry | None:
    """Return the ground that needs plots: neither reviewed, nor sampled by any of some draws."""
    sampled = sampled_ground(draws, work)
    return None if sampled is None else _beyond(sampled | work.reviewed_ground, raster)


def _beyond(sampled: shapely.Geometry, raster: DensityRaster) -> shapely.Geometry | None:
    """Return the rest of a count's ground, or None if there is none to speak of."""
    if sampled.is_empty:
        return raster.grid.outline
    rim = max(CELL, _RIM_M / raster.grid.pixel_m2**0.5)
    rest = polygons_of(np.array([raster.grid.outline - sampled.buffer(rim, join_style="mitre")]))
    sums = sum_under(raster, rest)
    is_speck = sums.surveyed_m2[0] <= SLIVER * sampled.area * raster.grid.pixel_m2 and sums.abundance[0] < EXACT
    return None if is_speck else rest[0]


def groups_without_plots(draws: Sequence[Draw], work: HandWork, raster: DensityRaster) -> shapely.Geometry | None:
    """Return the ground of the groups that need plots of their own, where none of some draws has them."""
    if not (groups := work.groups_to_sample):
        return None
    sampled = _frame([draw for draw in draws if draw.kind == GROUPS], work, raster)
    left = shapely.union_all([group.shape for group in groups]) - sampled
    return None if left.buffer(-1).is_empty else left.buffer(0)


def share_ground(strata: Sequence[Stratum], work: HandWork, raster: DensityRaster) -> shapely.Geometry | None:
    """Give each piece of a count's ground to the first stratum that samples it, and return what none does."""
    draws = [draw for stratum in strata for draw in stratum.begun]
    sampled, groups = sampled_ground(draws, work), groups_without_plots(draws, work, raster)
    unsampled = None if sampled is None else _beyond(sampled, raster)
    if not strata or (len(strata) == 1 and unsampled is None and groups is None):
        return unsampled
    taken = groups or shapely.Polygon()
    for stratum in sorted(strata, key=lambda stratum: (stratum.draw.is_replaced, KINDS.index(stratum.draw.kind))):
        frame = _frame(stratum.begun, work, raster)
        stratum.ground = frame - taken
        taken |= frame
    # The rim goes with the first that has ordinary plots.
    first = min(strata, key=lambda stratum: stratum.draw.kind != PLOTS)
    rim = raster.grid.outline - taken - (unsampled or shapely.Polygon())
    first.ground = rim.union(first.ground).buffer(0)
    return unsampled if groups is None else groups | (unsampled or shapely.Polygon())


def _frame(draws: Sequence[Draw], work: HandWork, raster: DensityRaster) -> shapely.Geometry:
    sampled = sampled_ground(draws, work)
    return raster.grid.outline if sampled is None else sampled


def _within(polygons: NDArray, ground: shapely.Geometry | None) -> NDArray:
    """Return the part of each polygon on some ground, whose outline may be very long."""
    if ground is None:
        return polygons
    shapely.prepare(ground)
    parts = polygons.copy()
    parts[~shapely.intersects(ground, polygons)] = None
    cut = ~shapely.covers(ground, parts)
    parts[cut] = polygons_of(shapely.intersection(parts[cut], ground))
    return parts


def _by_area(raster: DensityRaster, polygons: NDArray) -> Sums:
    """Stand in for a model where it sees nothing, with animals that are spread evenly."""
    sums = sum_under(raster, polygons)
    return replace(sums, abundance=sums.surveyed_m2, presence=np.zeros(len(polygons)))


def _portions(weighed: WeighedPlots, grounds: NDArray, models: Sequence[SumUnder]) -> tuple[list[Portions], NDArray]:
    """Divide plots among some ground, each predicted by its round's model, and return what each total gains by that."""
    portions, gains = [], np.zeros((len(grounds), 2 * len(models)))
    for at, by_model in enumerate(zip(*(weighed.plots.divide(grounds, model) for model in models), strict=True)):
        index, every = by_model[0].index, np.stack([one.predictors for one in by_model], axis=1)
        predictors, gains[at] = by_own_model(every, weighed.by_model[index], weighed.own_model[index])
        portions.append(replace(by_model[0], predictors=predictors))
    return portions, gains
