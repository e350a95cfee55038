"""Groups of columns that share one prior width, from which the detector models are built."""

from collections.abc import Iterator, Sequence
from itertools import product

import numpy as np
from numpy.polynomial.legendre import legvander

from eclmap.models.components.base import Component, DrawsByBlock, ParameterDraws
from eclmap.models.components.visit_data import VisitData
from eclmap.models.parameter import PPM, Parameter, Role
from eclmap.models.prior import MixturePrior
from eclmap.models.term import LinearTerm

DETECTOR_GROUP = "detector"
WIDTHS_PPM = (10, 30, 100, 300, 1000, 3000, 10000)
# Below ½, so that a term too small for the data to test is not reported as found.
_DEFAULT_PROBABILITY = 0.4


def define_detector_parameter(name: str, label: str, phrase: str | None = "{label} of {value}") -> Parameter:
    """Return a parameter in ppm that the key `detector` states or forbids."""
    return Parameter(name, Role.SYSTEMATICS, "ppm", label, phrase, parent_group=DETECTOR_GROUP)


POINTING = define_detector_parameter("pointing", "trend with the centroid", "a {label} of {value}")


def build_group_term(
    visit: VisitData,
    parameter: Parameter,
    columns: np.ndarray,
    shapes: np.ndarray | None = None,
    probability: float = _DEFAULT_PROBABILITY,
    widths_ppm: Sequence[float] = WIDTHS_PPM,
) -> Iterator[LinearTerm]:
    """Yield the term of `columns` (point, column), present with `probability`, unless all are constant.

    The prior σ of the coefficients is one of `widths_ppm` times one row of `shapes` (alternative, column).
    """
    if not np.ptp(columns, axis=0).any():
        return
    column_count = columns.shape[1]
    shapes = np.ones((1, column_count)) if shapes is None else shapes
    variances = np.vstack([np.square(PPM * width * shapes) for width in widths_ppm])
    weights = np.r_[1 - probability, np.full(len(variances), probability / len(variances))]
    names = [f"{parameter.name}_{number}" for number in range(1, column_count + 1)]
    prior = MixturePrior(weights, np.vstack([np.zeros(column_count), variances]))
    yield LinearTerm(visit.build_block(parameter.name, names, columns), prior, bool(visit.settings.detector))


def build_truncated_shapes(degrees: np.ndarray, max_degrees: Sequence[int], scales: np.ndarray) -> np.ndarray:
    """Return for each of `max_degrees` the `scales` (column,), with 0 where `degrees` exceeds it."""
    return np.asarray(scales * (degrees <= np.array(max_degrees)[:, None]))


def build_polynomial_term(
    visit: VisitData,
    parameter: Parameter,
    series: Sequence[np.ndarray],
    max_degree: int,
    probability: float = _DEFAULT_PROBABILITY,
) -> Iterator[LinearTerm]:
    """Yield a polynomial in all of `series` (point,), with cross terms, of degree 1 to `max_degree`."""
    series = [values for values in series if np.ptp(values)]
    if not series:
        return
    bases = [legvander(2 * (values - values.min()) / np.ptp(values) - 1, max_degree) for values in series]
    all_powers = product(range(max_degree + 1), repeat=len(series))
    powers = sorted((row for row in all_powers if 0 < sum(row) <= max_degree), key=sum)
    columns = np.column_stack(
        [
            np.prod([basis[:, power] for basis, power in zip(bases, row, strict=True)], axis=0)
            for row in powers
        ]
    )
    degrees = np.sum(powers, axis=1)
    # Each degree is expected to add half as much as the previous one.
    shapes = build_truncated_shapes(degrees, range(1, max_degree + 1), 0.5 ** (degrees - 1))
    yield from build_group_term(visit, parameter, standardize_columns(columns), shapes, probability)


def standardize_columns(columns: np.ndarray) -> np.ndarray:
    """Return `columns` (point, column) with mean 0 and σ 1. A constant column becomes 0."""
    deviations = columns - columns.mean(axis=0)
    is_varying = np.ptp(columns, axis=0) > 1e-12 * np.abs(columns).max(axis=0)
    return np.divide(deviations, deviations.std(axis=0), out=np.zeros(columns.shape), where=is_varying)


def summarize_rms(component: Component, term: LinearTerm, draws: DrawsByBlock) -> ParameterDraws:
    """Return the rms over the points of the flux that `term` of `component` adds, in ppm."""
    parameter = component.find_parameter(term.block.name)
    assert parameter is not None
    columns = term.block.columns
    coefficients = draws[term.block.name].coefficients
    variances = np.sum(coefficients @ (columns.T @ columns / len(columns)) * coefficients, axis=1)
    rms = np.where(coefficients.any(axis=1), np.sqrt(np.maximum(variances, 0)), np.nan)
    return ParameterDraws(parameter, rms / PPM, term.is_stated)
