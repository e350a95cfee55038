"""Minimal calls that compile every numba kernel, with the argument types that a fit passes."""

import numpy as np

from eclmap.inference.constraints import LinearConstraints
from eclmap.inference.kalman import compute_filter_gains, unwhiten_in_place, whiten_in_place
from eclmap.inference.loo.psis import psis_loo
from eclmap.inference.matched_filter import correlate_pulse
from eclmap.inference.samplers.exact import sample_exact
from eclmap.inference.samplers.hyperparameters import (
    HyperparameterSampler,
    SharedMixture,
    VisitMixture,
    VisitTerms,
)
from eclmap.models.noise.matern import MaternNoise


def run_psis_kernels():
    psis_loo(np.zeros((1, 30)))


def run_hyperparameter_kernel():
    shared_term = SharedMixture(0, np.ones(1), np.ones((1, 1, 1)))
    visit = VisitTerms([VisitMixture(0, np.ones(1), np.ones((1, 1)))], np.eye(3)[None], np.zeros(1))
    HyperparameterSampler([shared_term], [visit], np.random.default_rng(0))


def run_trajectory_kernel():
    constraints = LinearConstraints(np.eye(2), np.ones(2), np.full(2, 0.5**0.5))
    sample_exact(constraints, np.zeros(2), 2, 8, 1, np.random.default_rng(0))


def run_kalman_kernels():
    ones = np.ones(2)
    compute_filter_gains(ones, 1.0, ones, np.empty((2, 2)))
    whiten_in_place(ones, ones, ones, np.ones((2, 2)))
    unwhiten_in_place(ones, ones, ones, np.ones(2))


def run_two_state_kalman_kernels():
    noise = MaternNoise.from_hyperparameters(np.arange(2.0), np.ones(2), 1.0, 1.0)
    noise.unwhiten(noise.whiten(np.ones(2)))


def run_matched_filter_kernel():
    correlate_pulse(np.arange(2.0), np.ones(2), np.ones((2, 2)), 1.0, 1.0, np.empty((2, 2)))


# In descending order of compilation time, so that the xdist workers finish together.
WARMUP_FUNCTIONS = [
    run_hyperparameter_kernel,
    run_psis_kernels,
    run_trajectory_kernel,
    run_two_state_kalman_kernels,
    run_matched_filter_kernel,
    run_kalman_kernels,
]
