"""The star's variation with the orbit, which the planet causes and the eclipse does not hide."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from eclmap.geometry.orbit import SOLAR_RADIUS_IN_LIGHT_DAYS, Orbit
from eclmap.models.block import Block
from eclmap.models.components.base import SharedComponent
from eclmap.models.components.visit_data import VisitData
from eclmap.models.parameter import Parameter, Role
from eclmap.models.prior import MixturePrior
from eclmap.models.term import LinearTerm
from eclmap.study.schema import Study

ELLIPSOIDAL = Parameter(
    "ellipsoidal",
    Role.STAR,
    "ppm",
    "ellipsoidal variation",
    "the star's {label} of {value}",
    is_optional=False,
)
_BEAMING = replace(ELLIPSOIDAL, name="beaming", label="beaming", parent_group=ELLIPSOIDAL.name)
_MASS_RATIOS = np.geomspace(3e-4, 1e-2, 4)  # from Saturn to ten Jupiters, around the Sun
# The means and σs of the two amplitudes over their first-order estimates. They depend on the band, and on
# the star's limb and gravity darkening.
_STATED_MASS_FACTORS = np.array([1.1, 0.6]), np.array([0.4, 0.4])
# Without a mass ratio, the ellipsoidal term has the mean and σ of a half-normal, since a negative one would
# imitate the planet's dayside. Beaming imitates a hotspot offset, so its mean is 0.
_UNKNOWN_MASS_FACTORS = np.array([0.8, 0.0]), np.array([0.6, 1.0])


@dataclass(frozen=True)
class StellarVariation(SharedComponent):
    """Ellipsoidal variation and beaming. Each coefficient is a semi-amplitude, and physically positive."""

    ORDER = 10
    PARAMETERS = (ELLIPSOIDAL, _BEAMING)

    orbit: Orbit
    days_since_epoch: np.ndarray
    mass_ratio: float | None  # None if unknown

    @classmethod
    def from_visits(cls, study: Study, visits: Sequence[VisitData]) -> Self | None:
        days_since_epoch = np.concatenate([visit.days_since_epoch for visit in visits])
        return cls(study.orbit, days_since_epoch, study.star.mass_ratio)

    def build_terms(self) -> Iterator[LinearTerm]:
        if self.mass_ratio == 0:
            return
        orbit = self.orbit
        (x, y, z), _ = orbit.with_epoch(0.0).compute_apparent_state(self.days_since_epoch)
        distance = np.sqrt(x**2 + y**2 + z**2)
        # The elongated star is faintest end-on. It approaches the observer, and brightens, after transit.
        ellipsoidal = (1 - 2 * (z / distance) ** 2) * (orbit.a_rs / distance) ** 3
        columns = np.column_stack([ellipsoidal, x / distance])
        block = Block("star", Role.STAR, (ELLIPSOIDAL.name, _BEAMING.name), columns)

        radius = orbit.star_radius or 1.0
        speed = 2 * np.pi * orbit.a_rs * radius * SOLAR_RADIUS_IN_LIGHT_DAYS / orbit.period  # over c
        mass_ratios = _MASS_RATIOS if self.mass_ratio is None else self.mass_ratio
        mean, std = _UNKNOWN_MASS_FACTORS if self.mass_ratio is None else _STATED_MASS_FACTORS
        amplitudes = np.outer(mass_ratios, [orbit.a_rs**-3, 4 * speed])
        prior = MixturePrior(np.ones(len(amplitudes)), (std * amplitudes) ** 2, mean * amplitudes)
        yield LinearTerm(block, prior, is_stated=self.mass_ratio is not None)
