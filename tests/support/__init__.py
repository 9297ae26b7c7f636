"""Helpers that several test files share."""

import os
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
DATA = Path(os.environ.get("COLONYCOUNT_DATA", ROOT.parent / "shared" / "data")).resolve()
