"""Entering corrected dots from outside QGIS's marking tool, signing ground off, and taking that back."""

import secrets
from dataclasses import replace

import numpy as np
import shapely
from numpy.typing import NDArray

from .check.given_points import points_on, repeats_caution
from .errors import VectorError
from .events import Caution, Report, ignore
from .geo.vectors import Layer, polygons_of
from .io.atomic import now
from .results.hand_work import CountedPolygon, HandWork
from .results.store import CountFile


def numbered_ground(count: CountFile, zones: tuple[int, ...], subcolonies: tuple[int, ...]) -> list[shapely.Geometry]:
    """Return the outlines of some zones and sub-colonies in the grid's pixels."""
    shapes = []
    for kind, numbers, rows in (("zone", zones, count.zones), ("sub-colony", subcolonies, count.subcolony_rows)):
        outlines = {row.zone: row.geom for row in rows()} if numbers else {}
        for number in numbers:
            if outlines.get(number) is None:
                raise VectorError(f"{count.path} has no {kind} {number}. They are numbered as in its tables, from 1.")
            shapes.append(outlines[number])
    return shapes


def limited_ground(count: CountFile) -> shapely.Geometry | None:
    """Return the surveyed ground, in the grid's pixels, of a count that was kept to a part of its imagery.

    The rest has animals and no dots, so a review that reached there would empty it in a later count of everything.
    """
    if not {"within", "exclude"} & count.record.options.keys():
        return None
    with count.open_raster() as raster:
        return shapely.union_all([raster.surveyed_ground(chunk) for chunk in raster.chunks()])


def sign_off(
    count: CountFile,
    shapes: list[shapely.Geometry],
    dots: Layer | None,
    observer: str | None,
    unit: str | None,
    report: Report = ignore,
) -> None:
    """Record some ground as reviewed.

    Args:
        count: The count.
        shapes: The ground, in the grid's pixels.
        dots: Every animal on that ground, in place of the dots that are there; or None to keep those.
        observer: Who reviewed it.
        unit: What the dots are of.
        report: Told of given dots that are not entered.
    """
    ground = _on_imagery(count, shapes)
    stated = count.hand_work().unit
    if unit and stated not in (None, unit):
        raise VectorError(f"The hand counts here are of {stated}, so dots of {unit} cannot join them.")
    stamp = {"observer": observer, "entered": now()}
    if dots is None:
        # What relatives have corrected must be among the dots that are signed off.
        count.edit_hand_work()
        points, attributes = count.dots()
        if (limited := limited_ground(count)) is not None:
            ground = _on_imagery(count, [ground.intersection(limited)])
        _check_is_dotted(count, ground, points)
    else:
        given = points_on(count.grid, dots)
        points, attributes = given.places, [stamp | {"class": name} for name in given.classes]
        if given.repeats:
            report(Caution(repeats_caution(given.repeats)))
    inside = np.flatnonzero(shapely.intersects(ground, points))
    if dots is not None and len(points) and not len(inside):
        raise VectorError(f"None of the points of {dots.source} lies on that ground. Check its CRS.")
    kept = [attributes[index] for index in inside]
    entry = {
        secrets.token_hex(8): CountedPolygon(
            ground, len(inside), clicks=points[inside], click_attributes=kept, attributes=stamp
        )
    }
    count.edit_hand_work(lambda work: replace(work, unit=unit or work.unit, reviewed=work.reviewed | entry))
    if dots is not None and (outside := len(points) - len(inside)):
        report(Caution(f"{outside:,} of the points lie outside that ground, and are not entered."))


def take_back(count: CountFile, shapes: list[shapely.Geometry]) -> None:
    """Make some ground unreviewed again. Its dots stay, also when the mosaic is counted again."""
    ground, suffix = _on_imagery(count, shapes), secrets.token_hex(4)

    def without(work: HandWork) -> HandWork:
        reviewed = {}
        for key, polygon in work.reviewed.items():
            rest = polygon if polygon.count is None else polygon.without(ground)
            if rest is None:
                reviewed[key] = replace(polygon, count=None)
                continue
            reviewed[key] = rest
            if rest is not polygon and (begun := polygon.without(rest.shape)):
                reviewed[f"{key}-{suffix}"] = replace(begun, count=None, place=None)
        return replace(work, reviewed=reviewed)

    reviewed = [polygon for polygon in count.hand_work().reviewed.values() if polygon.count is not None]
    if all(polygon.without(ground) is polygon for polygon in reviewed):
        raise VectorError(f"None of that ground of {count.path} is reviewed, so nothing was taken back.")
    count.edit_hand_work(without)


def _check_is_dotted(count: CountFile, ground: shapely.Geometry, points: NDArray) -> None:
    """Refuse ground on which neither the model nor a person has put dots."""
    if count.record.has_points:
        return
    fresh = ground.difference(shapely.union_all([one.shape for one in count.hand_work().reviewed.values()]))
    if not fresh.buffer(-1).is_empty and not shapely.intersects(fresh, points).any():
        raise VectorError(
            f"{count.path} was counted without dots, so that ground would count as empty. "
            "Count again with --points, or give your own with --dots."
        )


def _on_imagery(count: CountFile, shapes: list[shapely.Geometry]) -> shapely.Geometry:
    (ground,) = polygons_of(np.array([shapely.union_all(shapes).intersection(count.grid.outline)]))
    if ground is None:
        raise VectorError(f"That ground is not on the imagery of {count.path}. Check it, and its CRS.")
    shapely.prepare(ground)
    return ground
