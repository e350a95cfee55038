"""What a detector model is built from: the telescope, and its state at each point of a visit."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class DetectorState:
    """The finite series (point,) of one visit.

    `series` is keyed by the roles of `io.housekeeping`, with `roll_angle` in radians and `scan_direction`
    0 or 1. For HST it also has the fields of `HstOrbits`, with the prefix `orbit_`.
    """

    name: str  # one of DETECTORS
    series: dict[str, np.ndarray]
