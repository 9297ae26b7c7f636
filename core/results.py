"""The result of counting one mosaic, as its GeoPackage records it."""

import os
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

from .geopackage import read_record


@dataclass(frozen=True)
class Result:
    """One mosaic's count.

    Attributes:
        input: The mosaic.
        abundance: Animals on all its surveyed ground, with or without zones.
        surveyed_m2: The area of that ground.
        is_minimum: Whether animals run up to a hole or an edge, so that more may lie beyond.
        inside_zones: Animals in any zone, with overlaps counted once; None without zones.
        outside_zones: The rest; None without zones.
        warnings: What weakens the count.
        model: The model's name.
        device: Where the network ran.
        density_path: The density raster.
        counts_path: The GeoPackage.
    """

    input: str
    abundance: float
    surveyed_m2: float
    is_minimum: bool
    inside_zones: float | None
    outside_zones: float | None
    warnings: list[str]
    model: str
    device: str
    density_path: Path
    counts_path: Path


def read_result(counts_path: Path) -> Result:
    """Return the result that a counts GeoPackage holds."""
    record: dict[str, Any] = read_record(counts_path)
    counts_path = counts_path.absolute()
    record |= {
        "counts_path": counts_path,
        "density_path": Path(os.path.normpath(counts_path.parent / record["density_path"])),
    }
    return Result(**{field.name: record[field.name] for field in fields(Result)})


def link_to(density_path: Path, counts_path: Path) -> str:
    """Return the raster's path as the GeoPackage keeps it: relative, so that the folder can be moved."""
    density_path, counts_path = density_path.absolute(), counts_path.absolute()
    if density_path.drive != counts_path.drive:
        return density_path.as_posix()
    return Path(os.path.relpath(density_path, counts_path.parent)).as_posix()
