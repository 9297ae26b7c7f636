"""The table `colonycount_run`, in which a results file describes itself as JSON values."""

import json
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path

from ...errors import VectorError
from ...io.atomic import final_place
from ...io.transaction import Transaction, transaction
from ..schema import FORMAT_VERSION, RECORD_TABLE, CountRecord, SeasonRecord, for_storing, for_use, read_record


@contextmanager
def reading(path: Path) -> Iterator[Transaction]:
    """Open a results file, and turn a failure to read it into a message."""
    if not path.is_file():
        raise VectorError(f"{path} does not exist. Check the name and the folder.")
    try:
        with transaction(path) as package:
            yield package
    except sqlite3.Error as error:
        raise VectorError(f"{path} is damaged, or is not the result of a count ({error}).") from error


def load_record(path: Path) -> CountRecord | SeasonRecord:
    """Return the record of a results file."""
    with reading(path) as package:
        return record_in(package, path)


def record_in(package: Transaction, path: Path) -> CountRecord | SeasonRecord:
    """Return the record of an open file. One of an earlier format is upgraded in memory, and the file is unchanged."""
    try:
        values = {row["key"]: json.loads(row["value"]) for row in package.read(RECORD_TABLE)}
        if values["format_version"] > FORMAT_VERSION:
            raise VectorError(f"{path} was written by a newer Colony Count. Upgrade to use it.")
        return for_use(read_record(values), final_place(path))
    except (KeyError, TypeError, ValueError) as error:
        raise VectorError(f"{path} is not the result of a count. Choose a _counts.gpkg or season.gpkg.") from error


def save_record(package: Transaction, path: Path, record: CountRecord | SeasonRecord) -> None:
    """Write the whole record, in the present format."""
    package.sql.execute(
        "CREATE TABLE IF NOT EXISTS colonycount_run (id INTEGER PRIMARY KEY, key TEXT UNIQUE, value TEXT)"
    )
    package.sql.execute(
        "INSERT OR IGNORE INTO gpkg_contents (table_name, data_type, identifier) "
        "VALUES ('colonycount_run', 'attributes', 'colonycount_run')"
    )
    # SQLite would otherwise leave the whole paths of format 1 in the file's free pages.
    package.sql.execute("PRAGMA secure_delete = ON")
    package.delete(RECORD_TABLE)
    values = asdict(for_storing(record, final_place(path))) | {"format_version": FORMAT_VERSION}
    package.insert(RECORD_TABLE, ({"key": key, "value": json.dumps(value)} for key, value in values.items()))
