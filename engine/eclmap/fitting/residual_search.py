"""The search of an iteration's residuals for outliers, correlated noise and the components' candidates."""

import numpy as np

from eclmap.fitting.linearization import Linearization
from eclmap.fitting.visit_residuals import FittedResiduals
from eclmap.fitting.visits import VisitFit
from eclmap.inference.samplers.hyperparameters import HyperparameterDraws
from eclmap.models.outliers import find_isolated_outliers


def update_noise_and_outliers(
    visits: list[VisitFit],
    linearization: Linearization,
    draws: HyperparameterDraws,
    signal: np.ndarray,
    is_stable: bool,
    is_orbit_final: bool,
) -> bool:
    """Update each of `visits` from `draws`. Return whether its outliers or components changed materially.

    Until the orbit `is_stable`, ingress and egress may be misfitted, and are excluded from the searches.
    """
    has_changed = False
    for index, visit in enumerate(visits):
        visit.baseline = linearization.compute_baseline(draws, index)
        residual = visit.flux - visit.baseline * (1 + signal[visit.rows])
        if _update_inliers(visit, residual / visit.error):
            # The outliers still bias these residuals, so the searches wait for the next iteration.
            has_changed = True
            continue
        residuals = FittedResiduals(visit, linearization, draws, index, signal, is_stable)
        # A fit under white noise bends toward correlated noise, and its residuals resemble transients.
        # So those wait for one iteration with that noise.
        is_noise_new = bool(residuals.noise_grid.most_probable.model and not visit.noise_candidates[0].model)
        must_wait = is_orbit_final and is_noise_new and not visit.has_waited_for_noise
        visit.has_waited_for_noise |= must_wait
        has_changed |= _search_components(visit, residuals, is_orbit_final and not must_wait) or must_wait
        visit.noise_grid = residuals.noise_grid
        if visit.error_mode != "given":
            visit.noise_candidates = [visit.noise_grid.most_probable]
    return has_changed


def prune_candidates(visits: list[VisitFit], linearization: Linearization, rng: np.random.Generator) -> bool:
    """Remove the components' candidates that the posterior rejects. Return whether there were any."""
    if not any(component.candidate_count for visit in visits for component in visit.components):
        return False
    draws = linearization.create_sampler(rng).sample(sweep_count=50, draws_per_sweep=8)
    has_changed = False
    for index, visit in enumerate(visits):
        visit_draws = linearization.get_visit_draws(draws, index)
        for component_index, component in enumerate(visit.components):
            if component.candidate_count and (pruned := component.prune_candidates(visit_draws)):
                visit.components[component_index] = pruned
                has_changed = True
    return has_changed


def _search_components(visit: VisitFit, residuals: FittedResiduals, is_fit_stable: bool) -> bool:
    """Update the components of `visit`, up to the first whose candidates change. Return whether one did."""
    for index, component in enumerate(visit.components):
        if component.WAITS_FOR_STABLE_FIT and not is_fit_stable:
            continue
        visit.components[index] = component.search_residuals(residuals) or component
        if visit.components[index].candidate_count != component.candidate_count:
            visit.inlier_mask = visit.inlier_mask & _find_included_points(visit)
            return True  # the next component would find the same feature
    return False


def _update_inliers(visit: VisitFit, whitened: np.ndarray) -> bool:
    """Update `visit.inlier_mask`. Return whether the points that changed can have biased the fit."""
    inlier_mask = _find_included_points(visit)
    if visit.clips_outliers:
        inlier_mask[inlier_mask] = ~find_isolated_outliers(whitened[inlier_mask])
    total_sigmas = np.abs(whitened)[inlier_mask != visit.inlier_mask].sum() / visit.noise_candidates[0].scale
    visit.inlier_mask = inlier_mask
    return bool(total_sigmas > np.sqrt(len(inlier_mask)))


def _find_included_points(visit: VisitFit) -> np.ndarray:
    return ~np.any([component.find_excluded_points() for component in visit.components], axis=0)
