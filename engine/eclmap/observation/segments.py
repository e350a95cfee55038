"""Reading of a study's files into segments: one for each detector in each file."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from eclmap.io import limits
from eclmap.io.light_curves import LightCurves
from eclmap.io.read import read_visit
from eclmap.observation.rows import apply_flags, normalize_rows
from eclmap.observation.time_systems import validate_times
from eclmap.study.schema import Visit

_WAVELENGTH_TOLERANCE = 1e-3  # relative; the barycentric correction changes by under 1e-4 in a visit


@dataclass(frozen=True)
class Segment:
    """One detector's rows in one file."""

    section: int  # index of its [[visit]]
    visit: Visit  # the keys of that [[visit]], with this file alone
    detector: int  # index in the list from `read_visit`
    start: float  # first time, as in the file; NaN if no row has one
    end: float
    cadence: float  # days; NaN for a single row
    shape: tuple[int, ...]  # (channel, row)
    metadata: LightCurves  # without rows
    cached_curves: LightCurves | None  # None if the file must be read again

    def load_curves(self, strict: bool) -> LightCurves:
        """Return the sorted, validated rows. `strict` also validates the unit and precision of the times."""
        curves = self.cached_curves or apply_flags(read_visit(self.visit)[self.detector], self.visit.flags)
        if strict:
            validate_times(self.visit.time_file or self.visit.file, curves.time, curves.time_label)
        return normalize_rows(self.visit.file, curves)


def is_same_detector(first: Segment, second: Segment) -> bool:
    """Return whether two segments have the same channels, as far as their files give wavelengths."""
    first_edges = first.metadata.edges
    second_edges = second.metadata.edges
    if first.shape[0] != second.shape[0]:
        return False
    if first_edges is None or second_edges is None:
        return first_edges is second_edges
    return not (np.abs(first_edges - second_edges) > _WAVELENGTH_TOLERANCE * first_edges).any()


def read_segments(visits: Sequence[Visit]) -> Iterator[Segment]:
    """Yield every file's segments. Those past a memory budget keep no rows, and are read again later."""
    is_single_file = sum(len(visit.files) for visit in visits) == 1
    value_count = 0
    for section, keys in enumerate(visits):
        for path in keys.files:
            visit = replace(keys, file=path, other_files=())
            for detector, raw_curves in enumerate(read_visit(visit)):
                curves = apply_flags(raw_curves, visit.flags)
                times = np.unique(curves.time[np.isfinite(curves.time)])
                value_count += curves.flux.size
                is_cached = is_single_file or value_count <= limits.MAX_FITTED_VALUES
                yield Segment(
                    section=section,
                    visit=visit,
                    detector=detector,
                    start=times[0] if len(times) else np.nan,
                    end=times[-1] if len(times) else np.nan,
                    cadence=float(np.median(np.diff(times))) if len(times) > 1 else np.nan,
                    shape=curves.flux.shape,
                    # A slice would be a view, which keeps the rows in memory.
                    metadata=curves.select_rows(np.array([], dtype=int)),
                    cached_curves=curves if is_cached else None,
                )
