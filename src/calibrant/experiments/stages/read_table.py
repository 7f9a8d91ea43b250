from typing import Any

from calibrant.config.schema import TableFile
from calibrant.data.user_tables import read_table
from calibrant.experiments.stages import Outcome


def read_own_table(*, source: dict[str, Any]) -> Outcome:
    """Read a user's table as `calibrant gp` would."""
    given = TableFile(**source)
    options = given.model_dump(exclude={"file", "name", "test"})
    read = read_table(
        given.file.expanduser(), test=given.test and given.test.expanduser(), **options
    )
    found = {"task": read.table.task, "notes": list(read.notes)}
    return Outcome({"data.safetensors": read.table}, found, read.table.sources)
