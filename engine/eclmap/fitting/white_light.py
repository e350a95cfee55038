"""With several channels, one fit of white light for the orbit, the jumps and the ramps' time scales."""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from eclmap.errors import InputError
from eclmap.fitting.convergence import describe_convergence_failures
from eclmap.fitting.pilot import Pilot, WhiteLightPrior, build_initial_prior
from eclmap.fitting.visits import split_by_instrument
from eclmap.inference.samplers import CHAIN_COUNT
from eclmap.inference.samplers.chains import sample_chains
from eclmap.io.limits import require_min_points
from eclmap.models.orbit import UncertainOrbit
from eclmap.models.term import TermDraws
from eclmap.observation.observation import Observation
from eclmap.observation.white_light import compute_white_light
from eclmap.study.schema import Study

_DRAW_COUNT = 2000
_CHAIN_REMEDY = "State the visits' baseline, ramp and jumps, or mask what the model cannot fit."


def fit_white_light(study: Study, observation: Observation) -> WhiteLightPrior:
    """Fit the transits, then run the pilot on the white light of each instrument in `observation`."""
    white_light = compute_white_light(observation, study.orbit)
    prior = build_initial_prior(study, white_light)
    for instrument in split_by_instrument(white_light):
        # An instrument that cannot be fitted raises its error again in each of its channels.
        with suppress(InputError):
            require_min_points(study, int(instrument.used(0).sum()))
            prior = _fit_instrument(study, instrument, prior)
    return prior


def _fit_instrument(study: Study, observation: Observation, prior: WhiteLightPrior) -> WhiteLightPrior:
    rng = np.random.default_rng([study.fit.seed, *b"white light"])
    pilot = Pilot(study, observation, prior, is_white_light=True)
    linearization = pilot.iterate_with_fixed_seed()
    chains = sample_chains(
        linearization.create_sampler(rng, CHAIN_COUNT),
        _DRAW_COUNT,
        lambda draws: pilot.get_quantities(linearization, draws, pilot.draw_maps(linearization, draws, rng)),
    )
    failures = describe_convergence_failures("The white-light fit", pilot.history, chains, _CHAIN_REMEDY)
    summaries = dict(prior.component_summaries)
    for index, visit in enumerate(pilot.visits):
        visit_draws = linearization.get_visit_draws(chains.draws, index)
        for component in visit.components:
            summaries[visit.data.index, type(component)] = component.summarize_white_light(visit_draws)
    orbit = pilot.orbit
    if orbit.names:
        orbit = _apply_half_likelihood(orbit, linearization.get_shared_draws(chains.draws)["orbit"])
    failures = prior.convergence_failures + failures
    return replace(prior, orbit=orbit, component_summaries=summaries, convergence_failures=failures)


def _apply_half_likelihood(orbit: UncertainOrbit, draws: TermDraws) -> UncertainOrbit:
    """Return `orbit` with white light's likelihood at half weight, since it includes each channel."""
    prior_precision = np.linalg.inv(orbit.covariances[np.bincount(draws.mixture_indices).argmax()])
    posterior_precision = np.linalg.inv(np.atleast_2d(np.cov(draws.coefficients.T)))
    covariance = np.linalg.inv((prior_precision + posterior_precision) / 2)
    posterior_mean = draws.coefficients.mean(axis=0)
    mean = covariance @ (prior_precision @ orbit.mean + posterior_precision @ posterior_mean) / 2
    return replace(orbit, weights=np.ones(1), covariances=covariance[None], mean=mean)
