"""The result of each fit, and the JSON Lines files that keep them."""

import json
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from pathlib import Path

QUANTITIES = ("depth", "hemisphere_offset", "offset", "hotspot_lat")
PARTS = {
    "pilot": "the coverage",
    "null": "false alarms, on a twin with no map and equal visits",
    "bic": "the coverage of BIC's eigenmap",
    "seeds": "every tenth curve again with another seed",
}
Metrics = dict[str, float]


@dataclass(frozen=True)
class Task:
    case: str
    seed: int
    part: str  # a key of PARTS


@dataclass(frozen=True)
class Record:
    task: Task
    metrics: Metrics
    failure: str | None  # "cause: details" if the fit gave no number; `metrics` is then empty
    cpu_seconds: float


def append_record(path: Path, record: Record) -> None:
    with path.open("a", encoding="utf-8") as stream:
        stream.write(json.dumps(asdict(record)) + "\n")


def read_records(paths: Iterable[Path]) -> dict[Task, Record]:
    """Read the records in `paths`. Of several for one task, the last is kept."""
    rows = (json.loads(line) for path in paths for line in path.read_text(encoding="utf-8").splitlines())
    records = (Record(**row | {"task": Task(**row["task"])}) for row in rows)
    return {record.task: record for record in records}
