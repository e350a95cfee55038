"""Convergence of the relinearization loops and of the chains, and how a failure is reported."""

import numpy as np
import pytest
from arviz_stats.base import array_stats

import eclmap
from eclmap.fitting import iteration, pilot
from eclmap.fitting.convergence import IterationHistory, OrbitStepper
from eclmap.fitting.iteration import CONTACT_TOLERANCE, MAX_ITERATIONS
from eclmap.fitting.prepare import run_pilot
from eclmap.fitting.residual_search import update_noise_and_outliers
from eclmap.fitting.white_light import fit_white_light
from eclmap.inference.samplers import CHAIN_COUNT
from eclmap.inference.samplers.chains import sample_chains
from eclmap.inference.samplers.hyperparameters import (
    HyperparameterSampler,
    SharedMixture,
    VisitMixture,
    VisitTerms,
)
from eclmap.models.orbit import ORBIT_VALUES
from eclmap.models.orbit_prior import build_uncertain_orbit
from tests.fitting import test_transit
from tests.fitting.simulated import ORBIT, fit_visits, make_study, make_visit, simulate_eclipse
from tests.fitting.test_dense_reference import SmallProblem

DAYS = np.linspace(-0.13, 0.13, 300)


def get_coefficients(samples):
    return {f"x{index}": draws for index, draws in enumerate(samples.shared_coefficients.T)}


def build_timing_orbit():
    sigmas = dict.fromkeys((*ORBIT_VALUES, "ecc"), 0.0) | {"epoch": 0.01}
    return build_uncertain_orbit(eclmap.Orbit(**ORBIT), sigmas, 0.0, DAYS)


@pytest.mark.parametrize("draw_count", [404, 8000])
def test_each_chain_samples_the_enumerated_posterior(draw_count):
    problem = SmallProblem()
    _, probability, means, _ = problem.enumerate_posterior()
    sampler = HyperparameterSampler(problem.shared, problem.visits, np.random.default_rng(0), CHAIN_COUNT)
    chains = sample_chains(sampler, draw_count, get_coefficients, target_ess=0.95 * draw_count)
    by_chain = chains.draws.shared_coefficients.T.reshape(3, CHAIN_COUNT, draw_count // CHAIN_COUNT)
    standard_error = by_chain.std(axis=2) / np.sqrt(chains.ess / CHAIN_COUNT)
    assert np.abs((by_chain.mean(axis=2) - (probability @ means)[:3, None]) / standard_error).max() < 4
    assert chains.converged
    assert chains.rhat == pytest.approx(array_stats.rhat(by_chain).max())
    assert chains.ess == pytest.approx(array_stats.ess(by_chain).min())


def test_chains_confined_to_different_modes_do_not_converge():
    # Two shared coefficients must agree, at +1 or at -1. A single chain keeps the sign that it starts
    # with, since it would have to change both shared terms in one step.
    rng = np.random.default_rng(1)
    matrix = np.array([[1e3, -1e3, 0.0, 0.0], [0.0, 0.0, 1.0, 0.0]])
    means = np.array([[1.0], [-1.0]])
    shared = [SharedMixture(index, np.ones(2), np.full((2, 1, 1), 1e-4), means) for index in range(2)]
    visits = [
        VisitTerms([VisitMixture(0, np.ones(1), np.ones((1, 1)))], (matrix.T @ matrix)[None], np.zeros(1))
    ]
    assert (
        len(np.unique(HyperparameterSampler(shared, visits, rng).sample(400, 1).shared_mixture_indices)) == 1
    )
    chains = sample_chains(HyperparameterSampler(shared, visits, rng, CHAIN_COUNT), 400, get_coefficients)
    assert not chains.converged
    assert chains.rhat > 1.3
    # Extending and thinning must keep each chain's draws together.
    assert not np.ptp(chains.draws.shared_mixture_indices.reshape(CHAIN_COUNT, -1), axis=1).any()


def test_smooth_is_unreliable_when_its_chains_disagree(monkeypatch):
    original = HyperparameterSampler.sample

    def sample_with_offset_chain(sampler, sweeps, draws_per_sweep):
        samples = original(sampler, sweeps, draws_per_sweep)
        samples.shared_coefficients[: len(samples.shared_coefficients) // CHAIN_COUNT, 0] += (
            2 * samples.shared_coefficients[:, 0].std()
        )
        return samples

    monkeypatch.setattr(HyperparameterSampler, "sample", sample_with_offset_chain)
    fit = fit_visits(make_visit(simulate_eclipse(DAYS), DAYS), fit={"draws": 400, "infer": False}).result.fit
    assert fit.status == "unreliable"
    assert f"R-hat {fit.scores.rhat:.3f} (limit 1.025)" in fit.reason
    assert "Raise fit.draws" in fit.reason


@pytest.mark.parametrize("slope", [-1.0, -2.5, 0.3])
def test_orbit_steps_reach_the_fixed_point_where_full_steps_oscillate(slope):
    orbit = build_timing_orbit()
    stepper = OrbitStepper()
    fixed_point = 0.002
    for _ in range(8):
        orbit, distance = stepper.compute_step(
            orbit, fixed_point + slope * (orbit.center - fixed_point), DAYS
        )
    assert distance < CONTACT_TOLERANCE
    assert orbit.center[0] == pytest.approx(fixed_point, abs=1e-4)


def test_an_unreachable_orbit_is_not_taken_for_convergence():
    orbit = build_uncertain_orbit(eclmap.Orbit(**ORBIT), dict.fromkeys((*ORBIT_VALUES, "ecc")), 0.0, DAYS)
    target = -60.0 * np.equal(orbit.names, "inc")
    assert OrbitStepper().compute_step(orbit, target, DAYS)[1] == np.inf
    history = IterationHistory()
    history.record_iteration({"inc": np.array([-60.0])}, orbit)
    assert history.find_unstable_quantity({"inc": np.array([-62.0, -58.0])}) == ("inc", 30.0)


def test_a_faint_eclipse_with_a_loose_epoch_converges():
    rng = np.random.default_rng([15, 7])
    flux = simulate_eclipse(DAYS, depth=rng.uniform(0, 150), delay_seconds=rng.normal(0, 200))
    study = make_study(make_visit(flux, DAYS, seed=15), orbit={"sigma": {"epoch": 0.003}})
    observation = eclmap.observe(study)
    fit = pilot.Pilot(study, observation, pilot.build_initial_prior(study, observation), is_white_light=True)
    fit.iterate_with_fixed_seed()
    assert fit.history.converged
    assert fit.history.iteration_count < 12


@pytest.mark.parametrize(("shift_ppm", "status"), [(0, "ok"), (200, "unreliable")])
def test_a_cycle_is_reported_only_if_it_changes_the_result(monkeypatch, shift_ppm, status):
    shifts = iter(np.tile([1e-6 * shift_ppm, -1e-6 * shift_ppm], MAX_ITERATIONS))

    def update_and_cycle(visits, *arguments):
        update_noise_and_outliers(visits, *arguments)
        visits[0].flux[np.abs(DAYS) < 0.03] += next(shifts)
        return True

    monkeypatch.setattr(iteration, "update_noise_and_outliers", update_and_cycle)
    fit = fit_visits(make_visit(simulate_eclipse(DAYS), DAYS), fit={"infer": False}).result.fit
    assert fit.status == status
    assert ("did not converge in 36 iterations: depth varied by" in (fit.reason or "")) == bool(shift_ppm)


def test_a_white_light_failure_reaches_each_channel(monkeypatch):
    flux = np.column_stack([simulate_eclipse(DAYS, delay_seconds=400)] * 2)
    study = make_study(make_visit(flux, DAYS), orbit={"sigma": {"epoch": 0.005}})
    observation = eclmap.observe(study)
    with monkeypatch.context() as patch:
        patch.setattr(iteration, "MAX_ITERATIONS", 2)
        white_light = fit_white_light(study, observation)
    fit = run_pilot(study, observation.select_channel(1), 1, white_light, with_budget=False).fit
    assert fit.status == "unreliable"
    assert fit.reason.startswith("The white-light fit did not converge in 2 iterations")


def test_a_transit_failure_reaches_smooth(monkeypatch):
    monkeypatch.setattr(iteration, "MAX_ITERATIONS", 2)
    orbit = test_transit.CATALOGUE | {"t_transit": 99.504, "sigma": {"epoch": 0.005}}
    visits = [test_transit.simulate_transit(), make_visit(simulate_eclipse(DAYS, inc=82.5), DAYS)]
    study = eclmap.load_study({"orbit": orbit, "visit": visits, "fit": {"draws": 400}})
    fit = run_pilot(study, eclmap.observe(study), with_budget=False).fit
    assert fit.status == "unreliable"
    assert fit.reason.startswith("The transit fit of visit 0 did not converge in 2 iterations")
