"""Reading a stored record, and upgrading one of an earlier format."""

from __future__ import annotations

import hashlib
from collections.abc import Mapping
from typing import Any

from .records import (
    Advice,
    Agreement,
    CountRecord,
    Draw,
    Goal,
    MissingFlight,
    PairsFactor,
    PartRecord,
    SeasonRecord,
    SurveyRecord,
    from_fields,
)
from .terms import UNSTATED_UNIT

FORMAT_VERSION = 2
RECORD_TABLE = "colonycount_run"


def read_record(values: Mapping[str, Any]) -> CountRecord | SeasonRecord:
    """Return the record in the keys and values of `colonycount_run`, of this format or an earlier one."""
    if values["format_version"] == 1:
        values = {**values, **(_season_from_1(values) if "surveys" in values else _count_from_1(values))}
    pairs = [PairsFactor(**factor) for factor in values["pairs"]]
    advice, agreement = values.get("advice"), values.get("agreement")
    values = {
        **values,
        "advice": advice and from_fields(Advice, advice, goal=Goal(**advice["goal"])),
        "agreement": agreement and Agreement(**agreement),
    }
    if "surveys" not in values:
        draws = [from_fields(Draw, one, goal=one.get("goal") and Goal(**one["goal"])) for one in values["draws"]]
        return from_fields(CountRecord, values, draws=draws, pairs=pairs)
    surveys = [
        from_fields(
            SurveyRecord,
            survey,
            parts=[PartRecord(**part) for part in survey["parts"]],
            covered=[PartRecord(**part) for part in survey.get("covered", [])],
        )
        for survey in values["surveys"]
    ]
    missing = [MissingFlight(**flight) for flight in values["missing"]]
    return from_fields(SeasonRecord, values, surveys=surveys, missing=missing, pairs=pairs)


def _count_from_1(values: Mapping[str, Any]) -> dict[str, Any]:
    """Format 1 had no id, and at most one draw and one pairs factor."""
    identity = repr([values[key] for key in ("input", "date", "fingerprint", "zones")])
    upgraded: dict[str, Any] = {
        "count_id": hashlib.sha256(identity.encode(errors="replace")).hexdigest()[:16],
        "draws": [],
        # New zones on an old raster have that raster's options, no fingerprint and no points.
        "has_points": bool(values["options"].get("points") and values["fingerprint"]),
        "pairs": [values["pairs"]] if values.get("pairs") else [],
    }
    if check := values.get("check"):
        draw = from_fields(Draw, {**values, **check}, id=check["draw"], first_plot=1)
        upgraded["draws"] = [vars(draw)]
        upgraded["unit"] = None if check["unit"] == UNSTATED_UNIT else check["unit"]
    return upgraded


def _season_from_1(values: Mapping[str, Any]) -> dict[str, Any]:
    """Format 1 had one pairs factor, for the table's species, and knew its failures only as messages."""
    species = values["surveys"][0]["details"].get("species")
    lost = [message for message in values["failures"] if "is counted once" not in message]
    return {
        "pairs": [values["pairs"] | {"species": species}] if values.get("pairs") else [],
        "missing": [{"site": "", "date": "", "reason": message} for message in lost],
    }
