"""The names of files that are made from a result. Several results may share a folder, and each keeps its own."""

from __future__ import annotations

import re
from pathlib import Path


def prefix_of(results: Path) -> str:
    """Return how a result's exports begin: `colony_` for `colony_counts.gpkg`. A folder's season has plain names."""
    # The numbered seasons that 0.1.0 wrote are runs of the same one.
    return "" if re.fullmatch(r"season(_\d+)?", results.stem) else f"{results.stem.removesuffix('_counts')}_"


def report_path(results: Path) -> Path:
    """Return the usual place of a result's report."""
    return results.with_name(f"{prefix_of(results)}report.html")


def archive_path(results: Path) -> Path:
    """Return the usual place of a result's Darwin Core Archive."""
    return results.with_name(f"{prefix_of(results)}darwin_core.zip")
