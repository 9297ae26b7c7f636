"""What a results file holds: its record, the rows of its tables, and the figure that stands for each row.

The plugin imports this package too, so it needs only the standard library and runs on Python 3.9.
`docs/architecture.md` has the contract in words.
"""

from .best import BEST_FIELDS, BestFigure, best_cells, best_figure, model_unit, roughly
from .formats import FORMAT_VERSION, RECORD_TABLE, read_record
from .names import archive_path, prefix_of, report_path
from .places import follow, hide, link_to, reveal
from .records import (
    Advice,
    Agreement,
    CountRecord,
    Draw,
    Goal,
    MissingFlight,
    PairsFactor,
    PartRecord,
    Provenance,
    SeasonRecord,
    SurveyRecord,
    from_fields,
)
from .rows import (
    CLASS_PREFIX,
    ClassRow,
    Estimate,
    LeftOutRow,
    Row,
    RowType,
    SurveyRow,
    TotalRow,
    ZoneRow,
    class_fields,
    column_types,
    mosaic_row,
    read_class_estimates,
    zone_row,
)
from .samples import is_counted_imagery, sample_of
from .stored import for_storing, for_use
from .terms import (
    BEING_CORRECTED,
    CHECKED,
    COMPLETE,
    DEFAULT_PLOT_LIMIT,
    DEFAULT_PLOTS,
    DEFAULT_PRECISION,
    FEWEST_IN_ZONE,
    FEWEST_PLOTS,
    FEWEST_PLOTS_TO_LEARN,
    GROUPS,
    IS_A_MINIMUM,
    KINDS,
    MIXED_UNITS,
    NOT_ENOUGH,
    PART_OF_COMPLETE,
    PARTLY_REVIEWED,
    PLOTS,
    REVIEWED,
    SWEEP,
    UNCHECKED,
    UNSTATED_UNIT,
)
from .text import not_a_formula, read_unit, short_names, without_folders, without_passwords
