"""A visit's baseline: Legendre polynomials in time, which run from −1 to 1 over the visit."""

from collections.abc import Iterator

import numpy as np
from numpy.polynomial.legendre import legvander

from eclmap.models.block import Block
from eclmap.models.components.base import DrawsByBlock, ParameterDraws, VisitComponent
from eclmap.models.parameter import PPM, Parameter, Role
from eclmap.models.prior import FlatPrior, MixturePrior
from eclmap.models.term import LinearTerm

SLOPE = Parameter("slope", Role.SYSTEMATICS, "ppm/h", "slope", "a slope of {value}", is_optional=False)
_SLOPE_WIDTHS_PPM = (30, 300, 3000)
_CURVATURE_WIDTHS_PPM = (30, 100, 300, 1000)


class Polynomial(VisitComponent):
    """Of the study's `baseline` degree under a flat prior, or else of an inferred degree from 1 to 3."""

    ORDER = 10
    # By degree, from 1. The robustness check fits one degree more than a study can state.
    PARAMETERS = (
        SLOPE,
        Parameter("curvature", Role.SYSTEMATICS, "ppm", "curvature", "a curved baseline"),
        Parameter("cubic", Role.SYSTEMATICS, "ppm", "cubic term", phrase=None),
        Parameter("quartic", Role.SYSTEMATICS, "ppm", "quartic", phrase=None),
    )

    def build_terms(self) -> Iterator[LinearTerm]:
        degree = self.visit.settings.baseline
        if degree is None:
            yield LinearTerm(self._build_block("slope", 1, 1), MixturePrior.from_widths(_SLOPE_WIDTHS_PPM))
            # Curvature has a prior probability of 1/2, and the cubic term of 1/2 given curvature.
            variances = np.kron(np.square(PPM * np.array(_CURVATURE_WIDTHS_PPM))[:, None], [[1, 0], [1, 1]])
            weights = np.array([len(variances), *np.ones(len(variances))])
            prior = MixturePrior(weights, np.vstack([np.zeros(2), variances]))
            yield LinearTerm(self._build_block("curvature", 2, 3), prior)
        elif degree:
            yield LinearTerm(self._build_block("baseline", 1, degree), FlatPrior(), is_stated=True)

    def summarize_draws(self, draws: DrawsByBlock) -> Iterator[ParameterDraws]:
        half_span_hours = 12 * np.ptp(self.visit.span)
        parameters = iter(self.PARAMETERS)
        for term in self.terms:
            for draws_ppm in draws[term.block.name].present_coefficients.T / PPM:
                parameter = next(parameters)
                values = draws_ppm / half_span_hours if parameter is SLOPE else draws_ppm
                yield ParameterDraws(parameter, values, term.is_stated)

    def _build_block(self, name: str, min_degree: int, max_degree: int) -> Block:
        visit = self.visit
        scaled_time = 2 * (visit.time - visit.span[0]) / np.ptp(visit.span) - 1
        columns = np.ascontiguousarray(legvander(scaled_time, max_degree)[:, min_degree:])
        names = [f"poly{degree}" for degree in range(min_degree, max_degree + 1)]
        return visit.build_block(name, names, columns)
