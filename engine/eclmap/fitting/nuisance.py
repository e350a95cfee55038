"""The pilot's estimates of the systematics, the noise and the orbit."""

from collections.abc import Iterator

import numpy as np

from eclmap.fitting.linearization import Linearization
from eclmap.fitting.noise_summary import summarize_noise
from eclmap.fitting.pilot import Pilot
from eclmap.fitting.records import NuisanceSummary, OrbitEstimate, summarize_term
from eclmap.fitting.visits import VisitFit
from eclmap.geometry.orbit import SECONDS_PER_DAY
from eclmap.inference.samplers.hyperparameters import HyperparameterDraws
from eclmap.maps.summary import compute_quantiles
from eclmap.models.components.base import ParameterDraws
from eclmap.models.components.transit_shape import DILUTION
from eclmap.models.orbit import ORBIT_VALUES, UncertainOrbit
from eclmap.models.registry import CLIPPED, EXPOSURE

_CIRCULAR_CHI2 = 6.0  # the 95% point for two degrees of freedom (Lucy & Sweeney 1971)


def summarize_nuisance(
    pilot: Pilot, linearization: Linearization, draws: HyperparameterDraws, rng: np.random.Generator
) -> NuisanceSummary:
    """Return the rows of the `systematics` and `orbit` tables and the clipped points, from `draws`."""
    terms = []
    for index, visit in enumerate(pilot.visits):
        # The fit's unit is the median flux, which includes the planet. The table's is the star's flux.
        level = float(linearization.compute_baseline(draws, index).mean())
        visit_draws = linearization.get_visit_draws(draws, index, level)
        rows = [
            *(row for component in visit.components for row in component.summarize_draws(visit_draws)),
            *summarize_noise(visit, draws.noise_mixture_indices[:, index], level, rng),
            *_summarize_bookkeeping(pilot, visit),
        ]
        terms += [summarize_term(visit.data.index, *row) for row in rows]
    shared_draws = linearization.get_shared_draws(draws)
    for component in pilot.shared_components:
        terms += [summarize_term(None, *row) for row in component.summarize_draws(shared_draws)]
    if pilot.variations:
        scatters = pilot.variations.components[0].summarize_scatter(
            linearization.get_visit_draws(draws, 0), rng
        )
        terms += [summarize_term(None, *row) for row in scatters]
    if transit := pilot.transit_depth:
        terms.append(
            summarize_term(None, DILUTION, np.where(transit.dilutions, transit.dilutions, np.nan), False)
        )
    orbit_changes = shared_draws["orbit"].coefficients if pilot.orbit.names else np.empty((0, 0))
    return NuisanceSummary(
        terms=(*terms, *pilot.prior.transit_terms),
        orbit=tuple(_summarize_orbit(pilot.orbit, orbit_changes)),
        clipped_points=pilot.points[~np.concatenate([visit.inlier_mask for visit in pilot.visits])],
        transits=pilot.prior.transit_depths,
    )


def _summarize_bookkeeping(pilot: Pilot, visit: VisitFit) -> Iterator[ParameterDraws]:
    settings = visit.data.settings
    exposure = float(pilot.observation.exposure[pilot.points[visit.rows.start]]) * SECONDS_PER_DAY
    # With infer = false, an unstated exposure has been filled in as 0.
    is_stated = settings.exposure is not None if pilot.study.fit.infer else bool(settings.exposure)
    yield ParameterDraws(EXPOSURE, np.full(2, exposure), is_stated)
    if visit.clips_outliers:
        yield ParameterDraws(CLIPPED, np.full(2, np.sum(~visit.inlier_mask)), settings.clip is not None)


def _summarize_orbit(orbit: UncertainOrbit, all_changes: np.ndarray) -> Iterator[OrbitEstimate]:
    """Yield the rows of the `orbit` table, from the draws `all_changes` (draw, name)."""
    changes_by_name = dict(zip(orbit.names, all_changes.T, strict=True))
    sources = dict(zip(orbit.names, orbit.sources, strict=True))
    epoch_key = "t_transit" if orbit.stated.t_eclipse is None else "t_eclipse"
    for name in ORBIT_VALUES:
        changes = changes_by_name.get(name, np.zeros(2))
        if name == "epoch" and "period" in orbit.names:
            # The fitted period belongs with the epoch at the data. From a distant epoch it would miss them.
            period_count = round(orbit.pivot)
            drift = (period_count - orbit.pivot) * changes_by_name["period"]
            changes = changes_by_name.get(name, 0.0) + period_count * orbit.stated.period + drift
        quantiles = getattr(orbit.stated, name) + compute_quantiles(changes)[:3]
        yield OrbitEstimate(epoch_key if name == "epoch" else name, sources.get(name, "stated"), *quantiles)
    if "e_cos" in orbit.names:
        vectors = orbit.compute_eccentricity_vector(all_changes)
        yield OrbitEstimate("ecc", sources["e_cos"], *_summarize_eccentricity(vectors))


def _summarize_eccentricity(vectors: np.ndarray) -> np.ndarray:
    """Return the median and interval of e, from the draws `vectors` of e·cos ω + i·e·sin ω.

    A modulus is never 0, so where a circular orbit is allowed the interval runs from 0 to the 68% limit.
    """
    components = np.array([vectors.real, vectors.imag])
    mean = components.mean(axis=1)
    median, low, high, *_ = compute_quantiles(np.abs(vectors))
    if mean @ np.linalg.solve(np.cov(components), mean) < _CIRCULAR_CHI2:
        low = 0.0
        high = np.quantile(np.abs(vectors), 0.68)
    return np.array([median, low, high])
