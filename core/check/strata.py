"""The rounds on one ground of one count: whether the counted plots are a fair sample, and of which ground."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import shapely
from numpy.typing import NDArray

from ..results.density import DensityRaster
from ..results.hand_work import CountedPolygon, HandWork
from ..results.schema import FEWEST_IN_ZONE, FEWEST_PLOTS, PLOTS, SWEEP, Draw
from ..results.store import CountFile
from ..results.zonal_sums import sum_under
from .hand_counts import SLIVER, CountedShapes, model_share
from .reviewed import are_surveyed
from .rounds import plot_weights, precisions

# Of the plots that a person has come to, at most this share, or else so many, may be unseen or passed over.
_MOST_UNSEEN_SHARE = 1 / 3
_MOST_UNSEEN_OF_FEW = 2
_WHOLE_PLOT = 0.98


@dataclass(frozen=True)
class WeighedPlots:
    """Plots with what they count for.

    Attributes:
        plots: Their outlines and counts.
        by_model: `(plots, models)` how many plots each stands for, in the rounds of each of the stratum's models.
        own_model: `(plots, models)` 1 for the model that each one's own round was drawn from, and else 0.
        variances: What each one's squared residual adds to the variance.
        distinct: The share of each that no other stands for: 1, unless copies of the count drew the same ground.
    """

    plots: CountedShapes
    by_model: NDArray
    own_model: NDArray
    variances: NDArray
    distinct: NDArray

    @property
    def weights(self) -> NDArray:
        """How many plots each stands for in all."""
        return self.by_model.sum(axis=1)


@dataclass(frozen=True)
class Region:
    """Ground on which the same rounds were drawn.

    Attributes:
        ground: Its outline; None for all the stratum's.
        shares: Each round's share of the average there.
        by_model: The same, added up for each of the stratum's models.
        least_chance: The lowest probability with which any plot there would have been drawn and reached.
    """

    ground: shapely.Geometry | None
    shares: NDArray
    by_model: NDArray
    least_chance: float


@dataclass(eq=False)
class Stratum:
    """The plots of a draw and its later rounds on one count, in the pixels of its grid.

    Plots are numbered in random order, so the first so many are a fair sample, and a choice of easy ones is not.

    Attributes:
        rounds: The draws, oldest first.
        reached: For each, how many plots, from the first, make up the sample so far.
        seen: Those of them that were counted.
        unseen: Those that could not be seen or were passed over. Their counts are 0.
        lost: How many more were reached and have no outline.
        ignored: How many counted plots come after too many gaps to be used.
        guides: The rasters of the taught models that predict its plots, after the count's own.
        regions: Its ground, divided by the rounds that were drawn there.
        ground: The ground that it gives the estimate for; None for all the count's.
    """

    rounds: list[Draw]
    reached: list[int]
    seen: WeighedPlots
    unseen: WeighedPlots
    lost: int
    ignored: int
    guides: list[Path]
    regions: list[Region]
    ground: shapely.Geometry | None = None

    @classmethod
    def of(cls, rounds: list[Draw], work: HandWork, count: CountFile, raster: DensityRaster) -> "Stratum":
        """Sort the plots of some rounds into those that were seen and those that were not, and weigh them."""
        plots = [[plot if plot and plot.shape else None for plot in work.plots_of(draw)] for draw in rounds]
        reached = [_fair_start(own, draw.kind == SWEEP) for draw, own in zip(rounds, plots, strict=True)]
        # A few plots cannot show how a new model errs, so the count's own then predicts them.
        used = [count.guide_of(draw) if n >= FEWEST_PLOTS else None for draw, n in zip(rounds, reached, strict=True)]
        guides = list(dict.fromkeys(filter(None, used)))
        of_model = np.array([[guide == model for model in (None, *guides)] for guide in used], float)
        regions = _regions(rounds, reached, of_model, work)
        rows: list[tuple[Any, NDArray, NDArray, float, float]] = []
        lost = ignored = 0
        for index, (draw, own) in enumerate(zip(rounds, plots, strict=True)):
            repeated = _repeated(rounds, plots, index)
            weights = plot_weights(rounds, index, reached[index], _shares_at(own, regions), repeated)
            own = _on_surveyed_ground(own, raster) if draw.is_inherited else own
            by_model, own_model = weights.by_round @ of_model, [of_model[index]] * len(own)
            rows += zip(own, by_model, own_model, weights.variances, 1 - repeated.max(axis=1), strict=True)
            lost += own[: reached[index]].count(None)
            ignored += sum(map(is_seen, own[reached[index] :]))
        rows = [row for row in rows if row[0] and row[1].any()]
        seen = _weighed([row for row in rows if is_seen(row[0])], len(guides))
        unseen = _weighed([row for row in rows if not is_seen(row[0])], len(guides))
        return cls(rounds, reached, seen, unseen, lost, ignored, guides, regions)

    @property
    def draw(self) -> Draw:
        """Its first round."""
        return self.rounds[0]

    @property
    def begun(self) -> list[Draw]:
        """The rounds that give it its ground: those that have been begun, or else the first."""
        return [draw for draw, reached in zip(self.rounds, self.reached, strict=True) if reached] or [self.draw]

    @property
    def drawn(self) -> int:
        """How many plots it has."""
        return sum(len(draw.probabilities) for draw in self.rounds)

    @property
    def counted(self) -> int:
        """How many of those that were reached have been counted."""
        return min(len(self.seen.variances), sum(self.reached))

    @property
    def is_fair(self) -> bool:
        """Whether its counted plots may stand for its ground."""
        return self.reached[0] == len(self.draw.probabilities) or self.counted >= FEWEST_IN_ZONE

    @property
    def is_all_reached(self) -> bool:
        """Whether the person has come to every plot that could be drawn."""
        last = self.rounds[-1]
        takes_rest = len(last.probabilities) == last.plots_in_all and not last.is_local
        return takes_rest and sum(self.reached) == self.drawn and len(last.after) == len(self.rounds) - 1

    @property
    def is_census(self) -> bool:
        """Whether all those plots have been counted."""
        return self.is_all_reached and self.counted == self.drawn


def are_enough(strata: Sequence[Stratum]) -> bool:
    """Say whether the fair strata of one draw have the plots for an estimate."""
    seen = sum(stratum.counted for stratum in strata)
    return seen >= FEWEST_PLOTS or (seen > 0 and all(stratum.is_all_reached for stratum in strata))


def has_taught(draw: Draw, count: CountFile) -> bool:
    """Say whether a count's model may have learned from a draw's plots, on which it would then seem too good."""
    record = count.record
    # Views and the plots of groups are never compared with a model.
    if draw.model_sha256 == record.model_sha256 or draw.kind != PLOTS:
        return False
    return record.learned_from is None or draw.id in record.learned_from


def series_of(work: HandWork, count: CountFile) -> list[list[Draw]]:
    """Return the rounds on each ground that can check a count's model."""
    series: dict[str, list[Draw]] = {}
    for draw in work.draws.values():
        if not has_taught(draw, count):
            series.setdefault(draw.series, []).append(draw)
    return list(series.values())


def _regions(rounds: list[Draw], reached: list[int], of_model: NDArray, work: HandWork) -> list[Region]:
    """Divide the ground by the local rounds that reach it, and give each round its share of the average there."""
    is_local, precision = np.array([draw.is_local for draw in rounds]), precisions(rounds, reached)
    regions: list[tuple[shapely.Geometry | None, NDArray]] = [(None, precision * ~is_local)]
    for index in np.flatnonzero(is_local & (precision > 0)):
        frame, own = work.frames[rounds[index].id], precision * (np.arange(len(rounds)) == index)
        divided = []
        for ground, others in regions:
            ground = shapely.box(-1e9, -1e9, 1e9, 1e9) if ground is None else ground
            divided += [(ground - frame, others), (ground.intersection(frame).buffer(0), others + own)]
        regions = [(ground, weights) for ground, weights in divided if ground.area]
    least = np.array([draw.least_probability / max(len(draw.probabilities), 1) for draw in rounds]) * reached
    shared = [(ground, weights / (weights.sum() or 1)) for ground, weights in regions]
    return [Region(ground, own, own @ of_model, 1 - float(np.prod(1 - least[own > 0]))) for ground, own in shared]


def _shares_at(plots: list[CountedPolygon | None], regions: list[Region]) -> NDArray:
    """Return each round's share where each plot lies. Local rounds take whole squares, so they cut no plot."""
    shares = np.tile(regions[0].shares, (len(plots), 1))
    places = shapely.point_on_surface(np.array([plot and plot.shape for plot in plots], object))
    for region in regions[1:]:
        shares[shapely.intersects(region.ground, places)] = region.shares
    return shares


def _repeated(rounds: list[Draw], plots: list[list[CountedPolygon | None]], index: int) -> NDArray:
    """Return `(plots, rounds)` how much of each of a round's plots lies in a larger or earlier one of each other round.

    Rounds that were drawn in separate copies knew nothing of each other, and so may hold the same animals.
    """
    draw, repeated = rounds[index], np.zeros((len(plots[index]), len(rounds)))
    shapes = [np.array([plot and plot.shape for plot in own], object) for own in plots]
    for at, other in enumerate(rounds):
        if at == index or other.id in draw.after or draw.id in other.after:
            continue
        pairs = shapely.STRtree(shapes[at]).query(shapes[index], "intersects")
        own, theirs = shapes[index][pairs[0]], shapes[at][pairs[1]]
        gives_way = shapely.area(theirs) / shapely.area(own) > (1 - SLIVER if at < index else 1 + SLIVER)
        shared = shapely.area(shapely.intersection(own, theirs)) / shapely.area(own)
        np.add.at(repeated[:, at], pairs[0], shared * gives_way)
    # Storing the outlines on the map leaves slivers.
    return np.minimum(repeated, 1).round(3)


def is_seen(plot: CountedPolygon | None) -> bool:
    """Say whether a plot has a count that can be used."""
    return bool(plot and plot.count is not None and not plot.cannot_see)


def _weighed(rows: list, guides: int) -> WeighedPlots:
    plots = [plot if is_seen(plot) else CountedPolygon(plot.shape, 0) for plot, *_ in rows]
    by_model, own_model = (np.reshape([row[at] for row in rows], (-1, guides + 1)) for at in (1, 2))
    variances, distinct = np.reshape([row[3:] for row in rows], (-1, 2)).T
    return WeighedPlots(_as_shapes(plots), by_model, own_model, variances, distinct)


def _fair_start(plots: list[CountedPolygon | None], is_sweep: bool) -> int:
    """Return the length of the longest run from the first plot that ends on a done one, and has few unseen."""
    seen = np.array([is_seen(plot) for plot in plots], bool)
    is_done = seen | np.array([bool(plot and plot.cannot_see) for plot in plots], bool)
    if is_sweep and is_done.all():
        # Much bare ground is in shadow or under cloud, and nobody gives up on it for being too full.
        return len(plots)
    lengths = np.arange(1, len(seen) + 1)
    allowed = np.maximum(_MOST_UNSEEN_SHARE * lengths, _MOST_UNSEEN_OF_FEW)
    return int(lengths[is_done & (np.cumsum(~seen) <= allowed)].max(initial=0))


def _as_shapes(plots: Sequence[CountedPolygon]) -> CountedShapes:
    shapes = np.array([plot.shape for plot in plots], object)
    return CountedShapes(shapes, np.array([plot.count for plot in plots], float), [plot.animals for plot in plots])


def _on_surveyed_ground(plots: list[CountedPolygon | None], raster: DensityRaster) -> list[CountedPolygon | None]:
    """Take out of another count's plots the animals on ground that this count leaves out."""
    trimmed = iter(_trimmed([plot for plot in plots if plot and is_seen(plot)], raster))
    return [next(trimmed) if is_seen(plot) else plot for plot in plots]


def _trimmed(plots: list[CountedPolygon], raster: DensityRaster) -> list[CountedPolygon]:
    if not plots:
        return plots
    shapes = _as_shapes(plots).shapes
    sums = sum_under(raster, shapes)
    area_share = np.minimum(sums.surveyed_m2 / raster.grid.pixel_m2 / shapely.area(shapes), 1)
    is_whole = area_share >= _WHOLE_PLOT
    # What the earlier model saw in each plot, on this model's scale, says how much is on the missing ground.
    earlier = np.array([plot.attributes.get("abundance") or 0 for plot in plots], float)
    earlier *= (sums.abundance[is_whole].sum() + 1) / (earlier[is_whole].sum() + 1)
    share = model_share(sums.abundance, np.maximum(earlier, sums.abundance), area_share)
    for index in np.flatnonzero(~is_whole):
        plot = plots[index]
        if plot.animals is None:
            plots[index] = replace(plot, count=(plot.count or 0) * share[index])
            continue
        kept = are_surveyed(shapely.get_coordinates(plot.animals), raster)
        plots[index] = plot.with_clicks(np.flatnonzero(kept).tolist())
    return plots
