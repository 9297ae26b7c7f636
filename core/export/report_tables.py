"""The report's tables, as text. A column in which no row has anything is left out."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import PureWindowsPath

from ..results.schema import CLASS_PREFIX, ClassRow, Row, ZoneRow, roughly, without_folders
from ..season.comparison import REGION, ChangeRow
from .census import Census, Visit
from .wording import in_brief

EDGE_MARK = "†"
# The columns of dates or seasons that fit across a page.
MOST_ACROSS = 3


@dataclass(frozen=True)
class Table:
    """Titles and cells. The first `texts` columns hold words, and the others figures."""

    titles: list[str]
    rows: list[list[str]]
    texts: int

    @classmethod
    def of(cls, rows: Sequence[tuple[Mapping[str, object], Mapping[str, str]]]) -> "Table":
        """Lay out rows, each of which is its words and its figures by their titles."""
        filled = {title for row in rows for part in row for title, cell in part.items() if cell}
        texts, figures = (
            list(dict.fromkeys(title for row in rows for title in row[part] if title in filled)) for part in (0, 1)
        )
        cells = [{**words, **numbers} for words, numbers in rows]
        return cls(
            texts + figures, [[str(row.get(title) or "") for title in texts + figures] for row in cells], len(texts)
        )


def class_title(one: ClassRow) -> str:
    """Name a class, with its scientific name and life stage."""
    known = ", ".join(term for term in (one.scientific_name, one.life_stage) if term and term != one.name)
    return f"{one.name} ({known})" if known else one.name


def pairs_of(row: Row) -> str:
    """Write a row's breeding pairs, if it has any."""
    check = row.check
    return "" if check.pairs is None else f"{check.pairs:,.0f} ({check.pairs_low:,.0f} to {check.pairs_high:,.0f})"


def totals_table(census: Census) -> Table:
    """Return the total of each site and species in the latest seasons, and under them the region's."""
    seasons = sorted({row.season for row in census.totals if row.season})[-MOST_ACROSS:]
    has_sites = len({row.site for row in census.site_totals}) > 1
    lines: dict[tuple[str, str | None], dict[str, str]] = {}
    for row in (*census.site_totals, *(census.totals if has_sites else ())):
        if row.season in seasons:
            line = lines.setdefault((row.site or REGION, row.species), {f"Season {one}": "" for one in seasons})
            line[f"Season {row.season}"] = _cell(row, census, with_unit=True)
    return Table.of([({"Site": site, "Species": species}, line) for (site, species), line in lines.items()])


def surveys_table(visits: Sequence[Visit], census: Census) -> Table:
    """Return the figures of a site on each date."""
    return Table.of(
        [
            ({"Date": visit.date, "Species": row.species}, _figures(row, census) | {"Area (ha)": _hectares(row)})
            for visit in visits
            for row in visit.rows
        ]
    )


def zones_table(visits: Sequence[Visit], changes: Sequence[ChangeRow], census: Census) -> Table:
    """Return a site's zones: all that is known of one date, or else the latest dates side by side."""
    if len(visits) == 1:
        return Table.of(
            [(_zone(row), _figures(row, census) | {"Per m²": _density(row, census)}) for row in visits[0].zones]
        )
    latest, shown = {row.zone: row for row in changes}, visits[-MOST_ACROSS:]
    lines: dict[int | None, tuple[dict[str, object], dict[str, str]]] = {}
    for row in (row for visit in shown for row in visit.zones):
        _, line = lines.setdefault(row.zone, (_zone(row), {str(visit.date): "" for visit in shown}))
        line[str(row.date)] = _cell(row, census)
        line["Latest change"] = change_in_brief(latest[row.zone]) if row.zone in latest else ""
    return Table.of([lines[zone] for zone in sorted(lines, key=lambda zone: zone or 0)])


def changes_table(rows: Sequence[ChangeRow], census: Census) -> Table:
    """Return the change between each pair of surveys, on the ground that both cover."""
    lines = []
    for row in rows:
        figures = {"Change": _change(row), "Per cent": _per_cent(row)}
        for one in census.model_classes:
            change = row.classes[f"change_{one.field.removeprefix(CLASS_PREFIX)}"]
            figures[f"{one.name}, unchecked"] = _rough_change(change)
        lines.append(
            ({"Site": row.site, "Species": row.species, "From": row.date_before, "To": row.date_after}, figures)
        )
    return Table.of(lines)


def change_in_brief(row: ChangeRow) -> str:
    """Write a change and its per cent in one cell, which has no room for the limits of both."""
    change, per_cent = _change(row), _per_cent(row).partition(" (")[0].removeprefix("about ")
    return f"{change}, {per_cent}" if per_cent else change


def left_out_table(census: Census) -> Table:
    """Return what is in no total, and why."""
    lines = []
    for row in census.left_out:
        words = {
            "Site": row.site,
            "Date": row.date,
            "Species": row.species,
            "Reason": without_folders(row.reason or ""),
        }
        count = "not counted" if row.abundance is None else in_brief(census.best(row))
        lines.append((words, {"Count": count, "Area (ha)": _hectares(row)}))
    return Table.of(lines)


def provenance_table(census: Census) -> Table:
    """Return where each count came from, and the samples that check it."""
    lines = []
    for visit in census.visits:
        for record in (count.record for count in visit.counts):
            draws = [f"{len(draw.numbers)}, seed {draw.seed}" for draw in record.draws if not draw.is_replaced]
            words = {
                "Survey": visit.date and f"{visit.site}, {visit.date}",
                "Imagery": PureWindowsPath(record.input).name,
                "Pixels": f"{record.input_pixel_m * 100:.3g} cm",
                "Counted": f"{record.date[:10]}, version {record.version}",
                "Model": record.model,
                "Plots drawn": "; ".join(draws),
            }
            lines.append((words, {"Model's count": f"{record.abundance:,.0f}"}))
    return Table.of(lines)


def _zone(row: ZoneRow) -> dict[str, object]:
    return {"No.": row.zone, "Zone": row.zone_name, "Species": row.species}


def _cell(row: Row, census: Census, with_unit: bool = False) -> str:
    return in_brief(census.best(row), with_unit) + (f" {EDGE_MARK}" if row.is_minimum else "")


def _figures(row: Row, census: Census) -> dict[str, str]:
    best = census.best(row)
    is_partial = row.coverage_pct is not None and row.coverage_pct < 99
    return {
        "Count": _cell(row, census),
        "Unit": best.unit if best.count is not None else "",
        **{one.name: in_brief(figure) for one, figure in census.by_class(row)},
        "Reviewed dots": row.check.reviewed_classes or "",
        "By class": "" if census.model_classes else row.check.class_estimates or "",
        "Pairs": pairs_of(row),
        "Surveyed": f"{row.coverage_pct:.0f}%" if is_partial else "",
    }


def _hectares(row: Row) -> str:
    return "" if row.surveyed_m2 is None else f"{row.surveyed_m2 / 10_000:,.2f}"


def _density(row: Row, census: Census) -> str:
    count = census.best(row).count
    return f"{count / row.surveyed_m2:.2g}" if count is not None and row.surveyed_m2 else ""


def _change(row: ChangeRow) -> str:
    if row.checked_change is None or row.low is None or row.high is None:
        return f"{_rough_change(row.change)} (unchecked)"
    if round(row.low) == round(row.high):
        return _signed(row.checked_change)
    return f"{_signed(row.checked_change)} ({_signed(row.low)} to {_signed(row.high)})"


def _per_cent(row: ChangeRow) -> str:
    if row.checked_change is None:
        return "" if row.change_pct is None else f"about {_signed(row.change_pct)}%"
    if row.checked_change_pct is None or row.low_pct is None or row.high_pct is None:
        return ""
    limits = "" if row.low_pct == row.high_pct else f" ({_signed(row.low_pct)}% to {_signed(row.high_pct)}%)"
    return f"{_signed(row.checked_change_pct)}%{limits}"


def _rough_change(change: float) -> str:
    return f"about {_signed(roughly(abs(change)) * (1 if change > 0 else -1))}"


def _signed(value: float) -> str:
    return f"{round(value):+,}".replace("-", "−") if round(value) else "0"
