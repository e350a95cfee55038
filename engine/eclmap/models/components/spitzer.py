"""Spitzer's systematics: IRAC's gain varies within a pixel, so the flux follows the star's image."""

from collections.abc import Iterator
from typing import Self

import numpy as np

from eclmap.models.components.base import DrawsByBlock, ParameterDraws, VisitComponent
from eclmap.models.components.column_groups import (
    POINTING,
    build_group_term,
    build_polynomial_term,
    define_detector_parameter,
    standardize_columns,
    summarize_rms,
)
from eclmap.models.components.visit_data import VisitData
from eclmap.models.term import LinearTerm

_PHRASE = "a {label} of {value}"
_PSF_WIDTH = define_detector_parameter("psf_width", "trend with the PSF's width", _PHRASE)
_PIXELS = define_detector_parameter("pixel_fractions", "trend with the pixels' flux fractions", _PHRASE)
_CENTROID_DEGREE = 6
_WIDTH_DEGREE = 2


class Spitzer(VisitComponent):
    """Polynomials in the centroids and PSF widths, and pixel-level decorrelation. Each row is an rms."""

    ORDER = 45
    PARAMETERS = (POINTING, _PSF_WIDTH, _PIXELS)

    @classmethod
    def from_visit(cls, visit: VisitData) -> Self | None:
        return cls(visit) if visit.detector == "spitzer" else None

    def build_terms(self) -> Iterator[LinearTerm]:
        visit = self.visit

        def select_series(*prefixes: str) -> list[np.ndarray]:
            return [values for role, values in visit.detector_series.items() if role.startswith(prefixes)]

        centroids = select_series("centroid")
        if pixels := select_series("pixel"):
            fractions = np.column_stack(pixels)
            yield from build_group_term(visit, _PIXELS, standardize_columns(fractions))
            # The two principal components of the fractions measure the pointing.
            principal_components = np.linalg.svd(fractions - fractions.mean(axis=0), full_matrices=False).U
            centroids = centroids or list(principal_components.T[:2])
        yield from build_polynomial_term(visit, POINTING, centroids, _CENTROID_DEGREE, 0.9)
        yield from build_polynomial_term(visit, _PSF_WIDTH, select_series("width", "noise"), _WIDTH_DEGREE)

    def summarize_draws(self, draws: DrawsByBlock) -> Iterator[ParameterDraws]:
        return (summarize_rms(self, term, draws) for term in self.terms)
