"""Sentences that several commands say."""

from pathlib import Path
from typing import TYPE_CHECKING

from ..core.results.schema import CHECKED, COMPLETE, PARTLY_REVIEWED, REVIEWED, Estimate
from .console import Console

if TYPE_CHECKING:
    from ..core.season.season import Season


def estimate_in_words(found: Estimate) -> str:
    """Give an estimate with its unit and how sure it is, or else its status."""
    if found.estimate is None:
        return found.status
    if found.status in (COMPLETE, REVIEWED, PARTLY_REVIEWED):
        certainty = found.status
    else:
        certainty = f"{'95% interval' if found.status == CHECKED else found.status + ','} "
        certainty += f"{found.low:,.0f} to {found.high:,.0f}"
    text = f"{found.estimate:,.0f} {found.unit} ({certainty})"
    if found.pairs is not None:
        text += f", {found.pairs:,.0f} pairs ({found.pairs_low:,.0f} to {found.pairs_high:,.0f})"
    return f"{text}; {found.class_estimates}" if found.class_estimates else text


def show_files(console: Console, season: "Season", table_path: Path) -> None:
    """Say where a season's files are."""
    console.note(f"Season: {season.path}\nTable:  {table_path}", summary_path=table_path)
