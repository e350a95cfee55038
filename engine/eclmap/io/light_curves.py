"""`LightCurves`, the return type of every reader, and functions that build its arrays."""

from dataclasses import dataclass, field, replace

import numpy as np


@dataclass(frozen=True)
class LightCurves:
    """The light curves of one file, in the file's row order and units. NaN is a missing value."""

    time: np.ndarray  # (row,)
    flux: np.ndarray  # (channel, row)
    error: np.ndarray | None  # (channel, row)
    regressors: np.ndarray  # (row, regressor) as requested by the visit
    edges: np.ndarray | None = None  # (channel, 2) microns
    time_label: str = ""  # the time column's name, unit and time system, such as "BMJD_TDB"
    flux_label: str = ""  # the flux column's name and unit
    error_label: str = ""
    state_names: tuple[str, ...] = ()  # instrument state in `regressors`, if the visit requests none
    other_columns: tuple[str, ...] = ()  # names of unused columns, which are candidate regressors
    remarks: tuple[str, ...] = ()
    exposure: float | None = None  # seconds, if the file specifies an exposure shorter than the cadence
    flagged: np.ndarray | None = None  # (row,) True where a quality flag of the format marks the row as bad
    dilution: np.ndarray | None = None  # (row,) contaminating flux / host flux; not removed from `flux`
    housekeeping: dict[str, np.ndarray] = field(default_factory=dict)  # (row,) by column name
    housekeeping_errors: dict[str, str] = field(default_factory=dict)  # of unparsable columns, by name
    telescope: str = ""  # in lower case, if the file's header or format identifies it
    needs_sum: bool = False  # the visit requests the white light of these channels

    def select_rows(self, rows: slice | np.ndarray) -> LightCurves:
        """Return a copy restricted to `rows`, without `remarks`, which describe the whole file."""
        return replace(
            self,
            time=self.time[rows],
            flux=self.flux[:, rows],
            error=None if self.error is None else self.error[:, rows],
            regressors=self.regressors[rows],
            remarks=(),
            flagged=None if self.flagged is None else self.flagged[rows],
            dilution=None if self.dilution is None else self.dilution[rows],
            housekeeping={name: values[rows] for name, values in self.housekeeping.items()},
        )


def stack_columns(columns: list[np.ndarray], row_count: int) -> np.ndarray:
    """Return `columns` as an array (row_count, column). `columns` may be empty."""
    return np.array(columns, dtype=float).reshape(len(columns), row_count).T


def select_state_regressors(series: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    """Return the instrument state `series` that are over 90% finite, by name.

    Missing values are replaced by the median, so that they exclude no flux value.
    """
    usable = {name: values for name, values in series.items() if np.isfinite(values).mean() > 0.9}
    return {
        name: np.where(np.isfinite(values), values, np.median(values[np.isfinite(values)]))
        for name, values in usable.items()
    }


def merge_band_edges(edges: np.ndarray) -> np.ndarray:
    """Return the white-light band (1, 2) that spans the channels' `edges` (channel, 2)."""
    return np.array([[np.nanmin(edges), np.nanmax(edges)]])


def compute_pixel_edges(centres: np.ndarray) -> np.ndarray | None:
    """Return the edges (pixel, 2) of pixels at `centres`, or None if no centre is finite.

    A pixel's width is the distance to its nearest neighbour, or 0 if there is no other pixel.
    """
    unique_centres = np.unique(centres[np.isfinite(centres)])
    if len(unique_centres) < 2:
        return np.column_stack([centres, centres]) if len(unique_centres) else None
    steps = np.diff(unique_centres)
    widths = np.minimum(np.r_[steps[0], steps], np.r_[steps, steps[-1]])
    half_width = np.interp(centres, unique_centres, widths) / 2
    return np.column_stack([centres - half_width, centres + half_width])
