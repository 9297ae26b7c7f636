"""The census report: one HTML page with nothing outside it, which prints as a summary, the sites, and the methods."""

import base64
import io
from collections import defaultdict
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path, PureWindowsPath

import numpy as np
from PIL import Image

from ... import __version__
from ..events import Caution, Progress, Report
from ..io.atomic import now, publish, staging
from ..io.history import publish_current
from ..results.schema import IS_A_MINIMUM, PARTLY_REVIEWED, UNCHECKED, Row, TotalRow, report_path, without_folders
from ..results.store import CountFile
from ..season.compare import compare
from ..season.comparison import Comparison
from ..season.season import Season
from ..season.surveys import Survey
from ..workers import in_order
from . import report_tables as tables
from .backdrop import Backdrop, backdrop_alone, backdrop_of
from .census import Census, Visit, census_of
from .changes import trend_chart
from .check_chart import check_chart
from .maps import change_map, count_map, site_map
from .methods import methods_of, references_of
from .templates import fill
from .wording import amount, certainty, in_brief

# More than these would push the summary onto a second page. The others are listed with the methods.
_WARNINGS_IN_SUMMARY = 6


@dataclass(frozen=True)
class _Headline:
    """A figure that answers the question, with what it is of and what qualifies it."""

    figure: str
    subject: str
    notes: list[str]


@dataclass(frozen=True)
class _Picture:
    source: str
    caption: str

    @classmethod
    def of(cls, picture: Image.Image, caption: str, kind: str = "PNG") -> "_Picture":
        picture.save(file := io.BytesIO(), kind, quality=88, subsampling=0)
        return cls(f"data:image/{kind.lower()};base64,{base64.b64encode(file.getvalue()).decode()}", caption)


@dataclass(frozen=True)
class _SitePage:
    name: str
    map: _Picture
    surveys: tables.Table
    zones: tables.Table
    lost_mosaics: list[str]
    charts: list[_Picture] = field(default_factory=list)


def write_report(results: CountFile | Season, out: Path | None, report: Report) -> Path:
    """Write the report of a season or of one mosaic. A season's `report.html` is always its newest."""
    census = census_of(results)
    comparison = compare(results) if isinstance(results, Season) else Comparison()
    if isinstance(results, Season):
        sites = _site_pages(census, results, comparison, report)
    else:
        sites = [_count_page(census, report)]
    if lost := dict.fromkeys(name for page in sites for name in page.lost_mosaics):
        remedy = "Put back the file that was counted. If it has only moved, count it again into the same folder."
        report(Caution(f"The maps lack the imagery of {', '.join(lost)}, which has moved or changed. {remedy}"))
    chart, warnings = check_chart(census.evidence), _warnings(census, comparison)
    changes = [row for change in comparison.changes for row in change.totals]
    page = fill(
        "report/report.html",
        version=__version__,
        today=now()[:10],
        dates=sorted({visit.date for visit in census.visits if visit.date}),
        headlines=[_headline(row, census) for row in _latest(census)],
        totals=tables.totals_table(census),
        changes=tables.changes_table([*changes, *comparison.region], census),
        agreement=census.evidence.agreement,
        observers=census.observers,
        models={count.record.model_sha256: count.record.model for count in census.counts},
        warnings=warnings[:_WARNINGS_IN_SUMMARY],
        further_warnings=warnings[_WARNINGS_IN_SUMMARY:],
        sites=sites,
        methods=methods_of(census),
        references=references_of(census),
        check=chart and _Picture.of(chart, "Each point is a plot. On the line, the person and the model agree."),
        factors=_factors(census),
        left_out=tables.left_out_table(census),
        provenance=tables.provenance_table(census),
    )
    usual = report_path(results.path)
    out = out.absolute() if out else usual
    with staging(out.parent) as hidden:
        (made := hidden / usual.name).write_text(page, encoding="utf-8")
        if isinstance(results, Season) and out == usual:
            return publish_current([made], out.parent, [], report)[0]
        return publish([made], [out])[0]


def _latest(census: Census) -> list[Row]:
    """Return the totals of the latest season, or the one row of a single count."""
    season = max((row.season or 0 for row in census.totals), default=None)
    return [row for row in census.totals if row.season == season] or list(census.visits[0].rows)


def _headline(row: Row, census: Census) -> _Headline:
    best, check = census.best(row), row.check
    notes = [
        certainty(best).capitalize()
        + (f", from {check.plots:,} plots counted by hand." if best.low is not None and check.plots else ".")
    ]
    if best.status == PARTLY_REVIEWED:
        notes.append(f"A person corrected the dots on {min(int(check.reviewed_pct or 0), 99)}% of the ground.")
    if isinstance(row, TotalRow) and row.missing_sites:
        notes.append(f"It lacks flights that could not be counted: {row.missing_sites}.")
    if check.pairs is not None:
        notes.append(f"Breeding pairs: {tables.pairs_of(row)}.")
    notes += [f"{tables.class_title(one)}: {in_brief(figure)}." for one, figure in census.by_class(row)]
    subject = [row.species or ("Ground with no species named" if any(one.species for one in census.totals) else "")]
    if isinstance(row, TotalRow):
        subject += [f"season {row.season}", "1 site" if row.sites == 1 else f"{row.sites} sites"]
    subject.append(f"{(row.surveyed_m2 or 0) / 10_000:,.2f} ha surveyed")
    figure = f"{amount(best).capitalize()} {best.unit}" + (f" {tables.EDGE_MARK}" if row.is_minimum else "")
    return _Headline(figure, ", ".join(filter(None, subject)), notes)


def _warnings(census: Census, comparison: Comparison) -> list[str]:
    """Return what to beware of, the weightiest first."""
    rows = [*census.totals, *(row for visit in census.visits for row in (*visit.rows, *visit.zones))]
    of_totals = [(row, f"Season {row.season}: {row.warnings}") for row in census.totals if row.warnings]
    warnings = [warning for row, warning in of_totals if row.missing_sites]
    if any(census.best(row).is_rough for row in rows if row.abundance is not None):
        warnings.append(
            f"Figures that are marked {UNCHECKED} or {PARTLY_REVIEWED} rest on the model, and may be far too high or "
            "too low. Check them before they are published."
        )
    if any(row.is_minimum for row in rows):
        warnings.append(
            f"Animals run up to a hole or the edge of the imagery where a figure is marked {tables.EDGE_MARK}, or "
            "some of its ground is missing, so there may be more than were surveyed."
        )
    warnings += [warning for warning in census.warnings if IS_A_MINIMUM not in warning]
    warnings += [*comparison.refusals, *comparison.cautions]
    warnings += [warning for _, warning in of_totals]
    return list(dict.fromkeys(map(without_folders, warnings)))


def _count_page(census: Census, report: Report) -> _SitePage:
    (visit,), (count,) = census.visits, census.counts
    report(Progress(f"Drawing {visit.site}", 0))
    backdrop = backdrop_alone(count)
    picture = count_map(backdrop, {zone.zone or 0: zone.geom for zone in count.zones() if zone.geom})
    caption = "The model's density." + (" Numbers are those of the zones." if visit.zones else "")
    zones = tables.zones_table([visit], [], census)
    surveys = tables.surveys_table([visit], census)
    return _SitePage(visit.site, _Picture.of(picture, caption, "JPEG"), surveys, zones, _lost([backdrop]))


def _site_pages(census: Census, season: Season, comparison: Comparison, report: Report) -> list[_SitePage]:
    by_site = defaultdict(list)
    for visit in census.visits:
        by_site[visit.site].append(visit)

    def read(site: str) -> list[Backdrop]:
        return [backdrop_of(part) for survey in _latest_surveys(season, site) for part in survey.parts]

    pages = []
    # matplotlib draws one figure at a time, so the next sites' imagery is read meanwhile.
    with closing(in_order(read, by_site, 1, "maps")) as backdrops:
        for index, (site, visits) in enumerate(by_site.items()):
            report(Progress(f"Drawing {site}", index / len(by_site)))
            pages.append(_site_page(visits, next(backdrops), census, season, comparison))
    return pages


def _latest_surveys(season: Season, site: str) -> list[Survey]:
    """Return a site's surveys of the last season in which it was flown."""
    surveys = [survey for survey in season.surveys if survey.record.site == site]
    return [survey for survey in surveys if survey.season == surveys[-1].season]


def _site_page(
    visits: list[Visit], backdrops: list[Backdrop], census: Census, season: Season, comparison: Comparison
) -> _SitePage:
    site = visits[0].site
    latest = _latest_surveys(season, site)
    dates = [survey.record.date for survey in latest]
    zones = {zone.zone or 0: zone.geom for visit in visits if visit.date in dates for zone in visit.zones}
    outlines = dict(zip(zones, latest[-1].from_lonlat(np.array(list(zones.values()), object)), strict=True))
    changes = [change for change in comparison.changes if change.totals[0].site == site]
    by_date = tables.surveys_table(visits, census)
    by_zone = tables.zones_table(visits, [row for change in changes for row in change.zones], census)
    picture = site_map(backdrops, outlines, len(by_date.rows) + len(by_zone.rows))
    caption = f"The model's density on {' and '.join(dates)}." + (" Numbers are those of the zones." if zones else "")
    charts = [
        _Picture.of(trend_chart(trend, census.by_model), "The best figures on the ground that every survey covers.")
        for trend in comparison.trends
        if trend.site == site
    ]
    for change in changes[-1:]:
        whole = change.totals[0]
        when = f"from {whole.date_before} to {whole.date_after}, in {change.transform.a:.0f} m squares."
        shift = "" if whole.shift_m is None else f" The flights' shift of {whole.shift_m:.1f} m is corrected."
        for species, squares in change.squares.items():
            subject = f"The model's change in {species}" if species else "The model's change"
            charts.append(_Picture.of(change_map(squares, change.transform), f"{subject} {when}{shift}"))
    return _SitePage(site, _Picture.of(picture, caption, "JPEG"), by_date, by_zone, _lost(backdrops), charts)


def _lost(backdrops: list[Backdrop]) -> list[str]:
    """Return the names of the mosaics that a map could not show."""
    return [PureWindowsPath(one.part.count.record.input).name for one in backdrops if not one.has_imagery]


def _factors(census: Census) -> list[str]:
    rows = [row for visit in census.visits for row in (*visit.rows, *visit.zones) if row.check.pairs is not None]
    return sorted(
        {
            f"Breeding pairs{f' of {row.species}' if row.species else ''} are {row.check.pairs_factor:g} (standard "
            f"error {row.check.pairs_factor_se:g}) times the {row.check.unit}. Source: {row.check.pairs_source}"
            for row in rows
        }
    )
