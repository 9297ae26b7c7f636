"""Joining the flights of one survey, so that each piece of ground belongs to exactly one of them."""

import hashlib
from contextlib import closing
from dataclasses import replace
from functools import partial
from itertools import combinations
from pathlib import Path
from typing import NamedTuple

import numpy as np
import shapely
from rasterio.windows import Window

from ..events import Caution, Report
from ..geo.grid import CELL, cell_bits, inside
from ..inference.blocks import Block
from ..results.density import DensityRaster, DensityWriter
from ..results.placed import PlacedCount, sum_over
from ..results.publishing import Written, publish_count
from ..results.schema import link_to
from ..results.zones import MINIMUM_FROM
from .align import EDGE_M, find_shift, overlap_m2

# Wider than the error left after the shift, so that a seam beside a group cuts none of it.
_CLEARANCE_M = 2
_FEW_ANIMALS = 5


class Joined(NamedTuple):
    """A survey's flights, joined.

    Attributes:
        flights: Each flight's own count, shifted onto the others, in the order given.
        parts: By the flight's index, a count of the ground that it keeps, if it keeps any.
        is_minimum: Whether animals run up to the edge of all their ground.
    """

    flights: list[PlacedCount]
    parts: dict[int, PlacedCount]
    is_minimum: bool


def join(flights: list[PlacedCount], report: Report) -> Joined:
    """Give each piece of ground to one flight. Ground with plots or a review stays with the flight that has them."""
    flights = _aligned(flights, report)
    lost = [shapely.Polygon()] * len(flights)
    for first, second in combinations(range(len(flights)), 2):
        one, other = flights[first], flights[second]
        if one.extent.intersects(other.extent):
            shares = _divide(one, other, one.footprint - lost[first], other.footprint - lost[second])
            to_first, to_second = _respect_plots(one, other, *shares)
            lost[first] |= to_second
            lost[second] |= to_first
    parts, is_minimum = {}, False
    for index, (flight, given) in enumerate(zip(flights, lost, strict=True)):
        if given.is_empty:
            is_minimum |= flight.count.record.is_minimum
        else:
            own_edge = flight.extent.buffer(1) - given.buffer(_CLEARANCE_M)
            is_minimum |= bool(sum_over([flight], np.array([own_edge])).at_edge[0] >= MINIMUM_FROM)
        if given.is_empty or not given.intersection(flight.footprint).buffer(-0.01).area:
            parts[index] = flight
        elif (flight.footprint - given).buffer(-EDGE_M).area:
            parts[index] = _trimmed(flight, given)
    return Joined(flights, parts, is_minimum)


def _aligned(flights: list[PlacedCount], report: Report) -> list[PlacedCount]:
    """Shift each flight onto those before it, taking next whichever overlaps them most."""
    done, waiting = {0: flights[0]}, list(range(1, len(flights)))
    while waiting:
        shared = {(index, other): overlap_m2(flights[index], done[other]) for index in waiting for other in done}
        index, nearest = max(shared, key=shared.__getitem__)
        flight, other, overlaps = flights[index], done[nearest], shared[index, nearest] > 0
        shift = find_shift([other], [flight]) if overlaps else None
        if overlaps and shift is None and sum_over([flight], np.array([other.footprint])).abundance[0] >= _FEW_ANIMALS:
            report(
                Caution("Two flights could not be matched where they overlap, so only their georeferencing joins them.")
            )
        done[index] = flight.moved(shift or other.shift)
        waiting.remove(index)
    return [done[index] for index in range(len(flights))]


def _respect_plots(
    first: PlacedCount, second: PlacedCount, to_first: shapely.Geometry, to_second: shapely.Geometry
) -> tuple[shapely.Geometry, shapely.Geometry]:
    """Hand back the ground that only the flight that is losing it has plots or a review for."""
    drawn_first, drawn_second = _drawn_ground(first), _drawn_ground(second)
    back_to_first = (to_second.intersection(drawn_first) - drawn_second).buffer(0)
    back_to_second = (to_first.intersection(drawn_second) - drawn_first).buffer(0)
    if (back_to_first | back_to_second).buffer(-EDGE_M).is_empty:
        return to_first, to_second
    return (to_first - back_to_second) | back_to_first, (to_second - back_to_first) | back_to_second


def _drawn_ground(flight: PlacedCount) -> shapely.Geometry:
    work = flight.count.hand_work()
    current = [draw for draw in work.draws.values() if not draw.is_replaced or work.is_started(draw)]
    frames = [work.frames.get(draw.id, flight.count.grid.outline) for draw in current]
    frames += [polygon.shape for polygon in work.reviewed.values() if polygon.count is not None]
    return flight.to_plane(np.array([shapely.union_all(frames)]))[0].buffer(0)


def _divide(
    first: PlacedCount, second: PlacedCount, first_ground: shapely.Geometry, second_ground: shapely.Geometry
) -> tuple[shapely.Geometry, shapely.Geometry]:
    """Return the shares of two flights in the ground that both still hold."""
    shared = first_ground.intersection(second_ground).buffer(0)
    only_first, only_second = ((ground - shared).buffer(-EDGE_M) for ground in (first_ground, second_ground))
    if shared.is_empty or only_second.is_empty:
        return shared, shapely.Polygon()
    if only_first.is_empty:
        return shapely.Polygon(), shared
    # Start with a straight seam through the middle, where both flights are furthest from their edges.
    towards = shapely.get_coordinates(only_second.centroid)[0] - shapely.get_coordinates(only_first.centroid)[0]
    towards *= shared.envelope.length / max(np.hypot(*towards), 1e-9)
    middle, along = shapely.get_coordinates(shared.centroid)[0], towards[::-1] * (1, -1)
    second_side = shapely.Polygon(middle + np.array([along, along + towards, towards - along, -along])).buffer(0)
    # Then lead it around every group that one flight sees whole.
    groups = np.concatenate([flight.to_plane(flight.count.subcolonies()) for flight in (first, second)])
    groups = shapely.get_parts(
        shapely.union_all(shapely.buffer(groups[shapely.intersects(groups, shared)], _CLEARANCE_M, quad_segs=2))
    )
    for group in groups[shapely.intersects(groups, second_side.boundary)]:
        if not group.intersects(only_second):
            second_side -= group
        elif not group.intersects(only_first):
            second_side |= group
    return (shared - second_side).buffer(0), shared.intersection(second_side).buffer(0)


def _trimmed(flight: PlacedCount, given: shapely.Geometry) -> PlacedCount:
    """Return a count of its own for the ground that a flight keeps, so that it can be checked like any other."""
    # Footprints are true to a cell; the rim beyond one goes with the ground beside it.
    cell_m = CELL * flight.count.grid.pixel_m2**0.5
    given = given | (given.buffer(cell_m, join_style="mitre") - flight.footprint.buffer(-0.01))
    taken = flight.to_grid(np.array([given]))[0]
    whole = flight.count
    outline = shapely.normalize(shapely.set_precision(taken, 0.1)).wkb
    fingerprint = hashlib.sha256(f"{whole.record.fingerprint}".encode() + outline).hexdigest()
    family = [whole, *whole.relatives()]
    share = next((one for one in family if one.record.fingerprint == fingerprint and one.density_path.exists()), None)
    if share is None:
        stem = whole.path.with_name(whole.path.stem.removesuffix("_counts"))
        with whole.open_raster() as raster:
            write = partial(_write_without, raster, taken, fingerprint)
            share = publish_count(write, None, Path(f"{stem}_share_density.tif"), Path(f"{stem}_share_counts.gpkg"))
        # Those beyond the seam too, so that a review stays true if the seam moves.
        share.take_dots([whole])
    relatives = sorted(link_to(one.path, share.path) for one in family if one.path != share.path)
    record = whole.record
    share.update(input=record.input, input_sample=record.input_sample, flight=record.flight, relatives=relatives)
    whole.update(relatives=sorted({*whole.record.relatives, link_to(share.path, whole.path)}))
    return replace(flight, count=share)


def _write_without(raster: DensityRaster, taken: shapely.Geometry, fingerprint: str, path: Path) -> Written:
    with closing(DensityWriter(path, raster.grid, raster.class_fields)) as writer:
        for chunk in raster.chunks():
            window = Window(*(CELL * value for value in chunk.flatten()))
            cells, pixels = raster.read(chunk), raster.surveyed_pixels(chunk)
            before, after = cell_bits(pixels), cell_bits(pixels & ~inside(taken, window, all_touched=False))
            kept = np.bitwise_count(after) / np.maximum(np.bitwise_count(before), 1)
            shares = cells.classes / np.maximum(cells.abundance, 1e-30)
            writer.write(Block(window, cells.abundance * kept, cells.presence, shares, after, None))
        writer.finish(replace(raster.provenance, fingerprint=fingerprint))
    return writer, None
