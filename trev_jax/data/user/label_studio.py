"""Reading what Label Studio exports as JSON or JSON-MIN. `report/tasks.py` writes its tasks."""

import json
from pathlib import Path
from typing import Any

import pandas as pd

from trev_jax.data.user import limits, tables


def read(path: Path) -> tables.Table:
    """A row for each task: its data, and a column for each set of choices."""
    limits.check(f"{path} has", path.stat().st_size, "bytes", limits.TABLE_BYTES)
    try:
        rows = [_row(task) for task in json.loads(path.read_bytes())]
    except (ValueError, KeyError, TypeError, AttributeError, IndexError) as error:
        raise ValueError(f"{path} is no JSON export of Label Studio: {error!r}") from None
    if not rows:
        raise ValueError(f"{path} holds no tasks.")
    return tables.Table(pd.DataFrame(rows, dtype=object))


def _row(task: dict[str, Any]) -> dict[str, Any]:
    if "data" not in task:
        return {str(name): cell for name, cell in task.items()}
    done = [own for own in task.get("annotations", ()) if not own.get("was_cancelled")]
    # The latest counts, since it may be a reviewer's.
    latest = sorted(done, key=lambda own: own.get("updated_at") or "")[-1:]
    results = [result for own in latest for result in own["result"] if result["type"] == "choices"]
    return task["data"] | {own["from_name"]: own["value"]["choices"][0] for own in results}
