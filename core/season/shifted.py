"""A survey that has been moved to match an earlier one, so that the two can be compared."""

import shapely
from numpy.typing import NDArray

from ..check.tallies import Tally
from ..results.placed import PlacedCount, footprint_of
from ..results.schema import Estimate
from .season import Season
from .surveys import Survey


class Shifted:
    """A survey, shifted on its site's plane to match an earlier one. The shift is None if it was not measured."""

    def __init__(self, survey: Survey, season: Season, shift: tuple[float, float] | None = None) -> None:
        self.survey, self.shift, self._evidence = survey, shift, season.evidence
        self.date = survey.record.date
        self.parts: list[PlacedCount] = [part.moved(shift or (0, 0)) for part in survey.parts]
        self.footprint = footprint_of(self.parts)
        self.units = season.evidence.surveys[survey].units or {survey.unit} - {None}

    def tallies(self, shapes: NDArray) -> list[Tally]:
        """Return its hand work on some polygons of the earlier survey's ground."""
        unshifted = shapely.transform(shapes, lambda xy: xy - (self.shift or (0, 0)))
        return self._evidence.surveys[self.survey].tally(unshifted)

    def estimates(self, shapes: NDArray) -> list[Estimate]:
        """Return its estimate for each of those polygons."""
        return [self._evidence.estimate([tally]) for tally in self.tallies(shapes)]
