"""A transit's limb darkening and depth. The flux is linear in the fractions of the star's three profiles.

A depth that disagrees with the catalogue's radius has two explanations: other stars' light, which divides
the depth by 1 + dilution, and a radius that is wrong by far more than its σ.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from eclmap.geometry.transit import compute_flux_fractions, compute_limb_darkening
from eclmap.models.block import Block
from eclmap.models.components.base import DrawsByBlock, ParameterDraws, SharedComponent
from eclmap.models.components.visit_data import VisitData
from eclmap.models.parameter import Parameter, Role
from eclmap.models.prior import GaussianPrior, MixturePrior
from eclmap.models.term import LinearTerm
from eclmap.study.schema import Study

TYPICAL_FRACTIONS = compute_flux_fractions(0.3, 0.2)
_FRACTION_STD = 2.0  # which leaves the limb darkening effectively free
# The relative error of the depth at a given radius, from the nightside, unocculted spots and the band.
DEPTH_STD = 0.005
DEPTH_BLOCK = "depth"
DILUTION = Parameter(
    "dilution", Role.FLUX_FACTOR, "", "dilution by other stars", "a dilution of {median:.2f}"
)
# A dilution under 3% is within a catalogue's error, so its prior would widen every depth and never be tested.
_DILUTIONS = np.geomspace(0.04, 0.6, 9)
_DILUTION_PROBABILITY = 0.05
_WRONG_RADIUS_PROBABILITY = 0.05
_WRONG_RADIUS_STD = 0.1  # relative
_NEGLIGIBLE_STD = 1e-6  # a shared column cannot be absent
_UNDILUTED_COUNT = 2  # the first Gaussians of the depth's prior: the catalogue's radius, and a wrong one


@dataclass(frozen=True)
class TransitShape(SharedComponent):
    """Linearized about the flux `fractions` (profile,) of the profiles 1, μ and μ²."""

    _LIMB_PARAMETERS = tuple(
        Parameter(
            f"limb_u{number}",
            Role.LIMB_DARKENING,
            "",
            f"limb darkening u{number}",
            phrase=None,
            is_optional=False,
            latex_label=f"limb darkening $u_{number}$",
        )
        for number in (1, 2)
    )
    PARAMETERS = (*_LIMB_PARAMETERS, DILUTION)

    occulted: np.ndarray  # (point, profile) the part of each profile's flux that the planet hides
    fractions: np.ndarray
    depth_factor: float  # on `signal`, about which the other columns are linearized
    radius_column: (
        np.ndarray
    )  # (point,) the derivative by the radius over the catalogue's; 0 if that is exact
    infers_dilution: bool

    @classmethod
    def from_visits(cls, study: Study, visits: Sequence[VisitData]) -> None:
        """Only the transit fit adds this component."""

    @property
    def signal(self) -> np.ndarray:
        """The transit's light curve (point,) at `fractions`."""
        return -self.occulted @ self.fractions

    def build_terms(self) -> Iterator[LinearTerm]:
        columns = self.depth_factor * (self.occulted[:, :1] - self.occulted[:, 1:])
        limb = Block("limb", Role.STAR, ("mu", "mu2"), columns, origin=self.fractions[1:])
        yield LinearTerm(limb, GaussianPrior(_FRACTION_STD, TYPICAL_FRACTIONS[1:]))
        # One term holds both explanations, so that a single step of the sampler exchanges them.
        columns = np.column_stack([self.signal, self.radius_column])
        yield LinearTerm(
            Block(DEPTH_BLOCK, Role.STAR, ("depth", "radius"), columns), self._build_depth_prior()
        )

    def find_diluted_draws(self, draws: DrawsByBlock) -> np.ndarray:
        """Return whether each of `draws` has a dilution."""
        return draws[DEPTH_BLOCK].mixture_indices >= _UNDILUTED_COUNT

    def estimate_fractions(self, draws: DrawsByBlock) -> np.ndarray:
        """Return the posterior mean (profile,) of the fractions."""
        return _complete_fractions(draws["limb"].coefficients.mean(axis=0))

    def summarize_draws(self, draws: DrawsByBlock) -> Iterator[ParameterDraws]:
        coefficients = compute_limb_darkening(_complete_fractions(draws["limb"].coefficients))
        for parameter, values in zip(self._LIMB_PARAMETERS, coefficients, strict=True):
            yield ParameterDraws(parameter, values, False)

    def _build_depth_prior(self) -> MixturePrior:
        """Return the prior of the relative changes of the depth and of the radius."""
        losses = (_DILUTIONS / (1 + _DILUTIONS))[: len(_DILUTIONS) * self.infers_dilution]
        # Neighbours are two σ apart, so that their sum is smooth.
        loss_stds = losses * (1 - losses) * np.log(_DILUTIONS[1] / _DILUTIONS[0]) / 2
        # A radius that the study states as exact cannot be wrong, and that Gaussian then repeats the first.
        weights = [_WRONG_RADIUS_PROBABILITY, *np.full(len(losses), _DILUTION_PROBABILITY / len(_DILUTIONS))]
        stds = np.full((_UNDILUTED_COUNT + len(losses), 2), [DEPTH_STD, _NEGLIGIBLE_STD])
        stds[1, 1] = _WRONG_RADIUS_STD
        stds[_UNDILUTED_COUNT:, 0] = np.hypot(DEPTH_STD, loss_stds)
        means = np.zeros(stds.shape)
        means[_UNDILUTED_COUNT:, 0] = -losses
        return MixturePrior(np.array([1 - sum(weights), *weights]), stds**2, means)


def _complete_fractions(last_two: np.ndarray) -> np.ndarray:
    return np.concatenate([1 - last_two.sum(axis=-1, keepdims=True), last_two], axis=-1)
