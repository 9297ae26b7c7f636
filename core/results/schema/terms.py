"""The words and defaults on which the engine and the plugin must agree."""

# What a check is made of unless the user says otherwise.
DEFAULT_PLOTS = 100
DEFAULT_PLOT_LIMIT = 10
DEFAULT_PRECISION = 5
FEWEST_PLOTS = 20
FEWEST_IN_ZONE = 8
# A smaller round is not worth a lesson: it teaches little, and cannot show how a taught model errs.
FEWEST_PLOTS_TO_LEARN = 40
UNSTATED_UNIT = "animals"
# What a draw is of, in the order in which they are given ground that they share.
GROUPS, SWEEP, PLOTS = KINDS = ("groups", "sweep", "plots")
# The words by which the warning of animals at an edge is known.
IS_A_MINIMUM = "is a minimum: animals run up to a hole or the edge of the surveyed ground"
BEING_CORRECTED = (
    "The dots were being corrected, and these figures may lack the changes. "
    "Open the count in QGIS, or run `colonycount review` on it."
)

# The statuses of a figure. The first three have no estimate.
UNCHECKED = "unchecked"
NOT_ENOUGH = "not enough checked"
MIXED_UNITS = "checked in different units"
CHECKED = "checked"
COMPLETE = "complete count"
PART_OF_COMPLETE = "part of a complete count"
REVIEWED = "reviewed"
# Its estimate is the dots on the reviewed ground and the best figure for the rest, and has no interval.
PARTLY_REVIEWED = "partly reviewed"
