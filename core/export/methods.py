"""How the figures were made, in words, for the report and the archive."""

from ... import __version__
from .census import Census

_COUNTING = (
    "Animals were counted in aerial imagery with Colony Count {}, whose neural network estimates their density (after "
    "Qian et al. 2023), which is summed exactly under each polygon. Areas are on the WGS 84 ellipsoid. Ground that was "
    "not imaged has no count."
)
_STITCHING = (
    "Geotagged photographs were placed by their tags and by matching, and stitched into one picture, on the assumption "
    "that the ground is level. Each piece of ground was taken from one photograph. An animal that moved between "
    "photographs may be in the picture twice or not at all, which no interval covers."
)
_JOINING = (
    "Overlapping flights of one date were aligned by their densities, and each piece of ground was counted in one of "
    "them. Totals take each piece of ground from its latest flight in a season, and repeats were compared on the "
    "ground that both cover."
)
_CHECKING = (
    "Checked figures come from plots that were drawn with known, unequal probabilities and counted by hand, combined "
    "with the model's count by a regression estimator (Särndal et al. 1992). Any later rounds were drawn from the "
    "ground that was left, and averaged with weights fixed beforehand. The 95% intervals cover sampling error only."
)
_REVIEWING = (
    "On reviewed ground a person corrected the model's dots, and those are the count. A figure that is partly "
    "reviewed adds the best figure for the rest, and has no interval."
)
_UNCHECKED = "An unchecked figure is the model's alone. It has no interval, and is rounded to two digits."
_QIAN = (
    "Qian Y, Humphries G, Trathan P, Lowther A, Donovan C (2023). Counting animals in aerial images with a density map "
    "estimation model. Data: doi:10.5061/dryad.8931zcrv8."
)
_SARNDAL = "Särndal C-E, Swensson B, Wretman J (1992). Model Assisted Survey Sampling. Springer."


def methods_of(census: Census) -> list[str]:
    """Return a paragraph for each method that was used."""
    has_review = any(checked.reviews for checked in census.evidence.surveys.values())
    used = [
        (_COUNTING.format(__version__), True),
        (_STITCHING, any(count.record.photographs for count in census.counts)),
        (_JOINING, bool(census.totals)),
        (_CHECKING, _has_plots(census)),
        (_REVIEWING, has_review),
        (_UNCHECKED, True),
    ]
    return [paragraph for paragraph, is_used in used if is_used]


def references_of(census: Census) -> list[str]:
    """Return the works that `methods_of` cites."""
    return [_QIAN, _SARNDAL] if _has_plots(census) else [_QIAN]


def _has_plots(census: Census) -> bool:
    return bool(len(census.evidence.plot_counts()[0]))
