"""CHEOPS's systematics: its field rotates once in each orbit, and the flux follows the roll angle."""

from collections.abc import Iterator
from typing import Self

import numpy as np

from eclmap.models.components.base import DrawsByBlock, ParameterDraws, VisitComponent
from eclmap.models.components.column_groups import (
    POINTING,
    WIDTHS_PPM,
    build_group_term,
    build_polynomial_term,
    build_truncated_shapes,
    define_detector_parameter,
    summarize_rms,
)
from eclmap.models.components.visit_data import VisitData
from eclmap.models.term import LinearTerm

_PHRASE = "a {label} of {value}"
_ROLL = define_detector_parameter("roll", "roll-angle modulation", _PHRASE)
_GLINT = define_detector_parameter("glint", "glint", _PHRASE)
_TRENDS = {
    role: define_detector_parameter(f"{role}_trend", f"trend with {label}", _PHRASE)
    for role, label in (
        ("background", "the background"),
        ("contamination", "the contamination"),
        ("smearing", "the smearing"),
        ("temperature", "the telescope's temperature"),
    )
}
_ROLL_ORDERS = (1, 2, 3, 4, 5)
_GLINT_ORDERS = (8, 12, 16)  # the highest resolves a feature 10° wide
_TREND_DEGREE = 2


class Cheops(VisitComponent):
    """Harmonics of the roll angle, and trends with the housekeeping series. Each row is an rms."""

    ORDER = 45
    PARAMETERS = (_ROLL, _GLINT, *_TRENDS.values(), POINTING)

    @classmethod
    def from_visit(cls, visit: VisitData) -> Self | None:
        return cls(visit) if visit.detector == "cheops" else None

    def build_terms(self) -> Iterator[LinearTerm]:
        visit = self.visit
        series = visit.detector_series
        orders = np.repeat(np.arange(1, _GLINT_ORDERS[-1] + 1), 2)
        columns = np.cos(series["roll_angle"][:, None] * orders - np.pi / 2 * (np.arange(len(orders)) % 2))
        is_low = orders <= _ROLL_ORDERS[-1]
        shapes = build_truncated_shapes(orders[is_low], _ROLL_ORDERS, 1 / orders[is_low])
        yield from build_group_term(visit, _ROLL, columns[:, is_low], shapes, probability=0.9)
        shapes = build_truncated_shapes(orders[~is_low], _GLINT_ORDERS, _ROLL_ORDERS[-1] / orders[~is_low])
        yield from build_group_term(visit, _GLINT, columns[:, ~is_low], shapes, widths_ppm=WIDTHS_PPM[:4])
        for role, parameter in _TRENDS.items():
            if role in series:
                yield from build_polynomial_term(visit, parameter, [series[role]], _TREND_DEGREE)
        centroids = [series[role] for role in ("centroid_x", "centroid_y") if role in series]
        yield from build_polynomial_term(visit, POINTING, centroids, _TREND_DEGREE)

    def summarize_draws(self, draws: DrawsByBlock) -> Iterator[ParameterDraws]:
        return (summarize_rms(self, term, draws) for term in self.terms)
