"""The error budget: each range again, with one group of nuisance parameters fixed at its mean."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from eclmap.fitting.estimates import estimate_map_quantities
from eclmap.fitting.linearization import Linearization, linearize_model
from eclmap.fitting.pilot import Pilot
from eclmap.fitting.records import BudgetEntry
from eclmap.fitting.visits import VisitFit
from eclmap.inference.samplers.hyperparameters import HyperparameterDraws, VisitTerms, fix_coefficients
from eclmap.maps.summary import Estimate
from eclmap.models.components.column_groups import DETECTOR_GROUP
from eclmap.models.components.transients import TRANSIENTS_GROUP, Transients
from eclmap.models.maps.smooth import SMOOTH
from eclmap.models.parameter import Role
from eclmap.models.registry import get_parameter
from eclmap.models.term import LinearTerm

_SWEEP_COUNT = 100  # with _DRAWS_PER_SWEEP, enough for a width to about 4%
_DRAWS_PER_SWEEP = 8
_MIN_PROBABILITY = 0.2  # above which a kind of term has a group. Each group costs a further sampling.
_QUANTITIES = ("depth", "hemisphere_offset", "offset", "hotspot_lon", "hotspot_lat")


def compute_budget(
    pilot: Pilot,
    linearization: Linearization,
    draws: HyperparameterDraws,
    estimates: tuple[Estimate, ...],
    rng: np.random.Generator,
) -> tuple[BudgetEntry, ...]:
    """Return the rows of the `budget` table. `estimates` are those of the smooth map, from `draws`."""
    full_widths = {row.quantity: (row.high - row.low) / 2 for row in estimates if row.quantity in _QUANTITIES}
    entries = [BudgetEntry(quantity, "nothing", half_width) for quantity, half_width in full_widths.items()]
    for group, maps in _iter_conditioned_maps(pilot, linearization, draws, rng):
        for row in estimate_map_quantities(pilot.basis, SMOOTH, SMOOTH.build_maps(pilot.basis), maps):
            if row.quantity in full_widths:
                # Monte Carlo error must not make a conditional range wider than the full one.
                half_width = min((row.high - row.low) / 2, full_widths[row.quantity])
                entries.append(BudgetEntry(row.quantity, group, half_width))
    return tuple(entries)


def _iter_conditioned_maps(
    pilot: Pilot, linearization: Linearization, draws: HyperparameterDraws, rng: np.random.Generator
) -> Iterator[tuple[str, np.ndarray]]:
    """Yield the name of each group, and the harmonics (draw, harmonic) with that group fixed."""
    for group, visit_inputs in _iter_conditioned_inputs(pilot, linearization, draws):
        sampler = replace(linearization, visit_inputs=visit_inputs).create_sampler(rng)
        yield group, pilot.draw_maps(linearization, sampler.sample(_SWEEP_COUNT, _DRAWS_PER_SWEEP), rng)
    if pilot.transit_depth and pilot.transit_depth.dilution_probability > _MIN_PROBABILITY:
        # The dilution is a factor on the draws, and is not in the sampler.
        maps = pilot.draw_maps(linearization, draws, rng)
        factors = pilot.get_dilution_factors(len(maps))
        yield "dilution", maps * (factors.mean() / factors)[:, None]


def _iter_conditioned_inputs(
    pilot: Pilot, linearization: Linearization, draws: HyperparameterDraws
) -> Iterator[tuple[str, list[VisitTerms]]]:
    """Yield the name of each group, and the sampler's inputs with that group fixed."""
    shared_mean = draws.shared_coefficients.mean(axis=0)
    shared_count = len(shared_mean)
    for term, inputs in zip(linearization.shared_terms, linearization.shared_inputs, strict=True):
        if term.block.role is not Role.PLANET:
            columns = np.arange(shared_count)[inputs.columns]
            fixed = [
                fix_coefficients(visit, columns, shared_mean[columns]) for visit in linearization.visit_inputs
            ]
            yield term.block.name, fixed
    for group, (is_member, min_probability) in _list_visit_groups(pilot).items():
        visit_columns = [
            [
                np.arange(inputs.columns.start, inputs.columns.stop)
                # A visit's first term is its level, which is never fixed.
                for term, inputs in zip(terms[1:], visit.terms[1:], strict=True)
                if is_member(term)
            ]
            for terms, visit in zip(linearization.visit_terms, linearization.visit_inputs, strict=True)
        ]
        probabilities = [
            coefficients[:, columns].any(axis=1).mean()
            for coefficients, term_columns in zip(draws.visit_coefficients, visit_columns, strict=True)
            for columns in term_columns
        ]
        if any(probability > min_probability for probability in probabilities):
            fixed = list(linearization.visit_inputs)
            for index in np.flatnonzero(list(map(len, visit_columns))):
                columns = np.concatenate(visit_columns[index])
                mean = draws.visit_coefficients[index][:, columns].mean(axis=0)
                fixed[index] = fix_coefficients(fixed[index], shared_count + columns, mean)
            yield group, fixed
    if any(visit.error_mode is None for visit in pilot.visits):
        visits = [_remove_correlated_noise(pilot, linearization, draws, i) for i in range(len(pilot.visits))]
        whitened = linearize_model(visits, linearization.shared_terms, pilot.signal, 0 * pilot.signal)
        yield "correlated noise", whitened.visit_inputs


def _list_visit_groups(pilot: Pilot) -> dict[str, tuple[Callable[[LinearTerm], bool], float]]:
    """Return for each group of the visits' terms its predicate, and the probability that one must exceed.

    The systematics include the transients and the detector's terms.
    """
    transient_names = {
        term.block.name
        for visit in pilot.visits
        for component in visit.components
        if isinstance(component, Transients)
        for term in component.terms
    }
    return {
        "systematics": (lambda term: not term.is_visit_signal, 0.0),
        TRANSIENTS_GROUP: (lambda term: term.block.name in transient_names, _MIN_PROBABILITY),
        DETECTOR_GROUP: (
            lambda term: get_parameter(term.block.name).group == DETECTOR_GROUP,
            _MIN_PROBABILITY,
        ),
        "visit variation": (lambda term: term.is_visit_signal, _MIN_PROBABILITY),
    }


def _remove_correlated_noise(
    pilot: Pilot, linearization: Linearization, draws: HyperparameterDraws, index: int
) -> VisitFit:
    """Return the visit `index`, with its residuals replaced by their white part."""
    visit = pilot.visits[index]
    candidate = visit.noise_candidates[np.bincount(draws.noise_mixture_indices[:, index]).argmax()]
    noise = visit.build_noise(candidate)
    flux = linearization.compute_baseline(draws, index) * (
        1 + linearization.compute_signal(draws)[visit.rows]
    )
    flux[visit.inlier_mask] += noise.whiten((visit.flux - flux)[visit.inlier_mask]) * noise.error
    return replace(visit, flux=flux, noise_candidates=[replace(candidate, model=None)])
