"""The progress that a scheduler reports."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Progress:
    """The current `stage` of a fit, and how many of its `total` items are `done`."""

    stage: str = "starting"  # or waiting, reading, compiling, fitting, finding zones, checking, trials
    done: int = 0
    total: int = 0
    seconds_left: float | None = None
