"""The study's masks: the rows that they cover, and the TOML line that adds a span."""

import math
from collections.abc import Sequence

import numpy as np

from eclmap.study.schema import Visit

_TIME_DECIMALS = 6


def find_masked_rows(spans: Sequence[tuple[float, float]], time: np.ndarray) -> tuple[np.ndarray, list[str]]:
    """Return (row,) whether each of the sorted `time` is inside one of the `spans`, and remarks."""
    masked = np.zeros(len(time), dtype=bool)
    remarks = []
    for start, end in spans:
        first = np.searchsorted(time, start)
        last = np.searchsorted(time, end, side="right")
        masked[first:last] = True
        if first == last:
            remarks.append(
                f"the mask [{start}, {end}] holds no point; its times run {time[0]} to {time[-1]}."
            )
    if masked.any():
        remarks.append(f"{masked.sum():,} point(s) are masked.")
    return masked, remarks


def format_mask_hint(visit: Visit, start: float, end: float) -> str:
    """Return the end of a sentence, and then the `mask` line of `visit` with the span [start, end] added."""
    scale = 10**_TIME_DECIMALS
    spans = sorted([*visit.mask, (math.floor(start * scale) / scale, math.ceil(end * scale) / scale)])
    replacement = ", in place of its present mask" if visit.mask else ""
    return f"in the [[visit]] of {visit.file.name}{replacement}:\n    mask = {[list(span) for span in spans]}"
