"""Seeded eclipses of random planets, with valid perturbations or with input errors."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from eclmap.ephemeris.alignment import validate_alignment
from eclmap.errors import InputError
from eclmap.geometry.contacts import classify_regions, compute_contacts
from eclmap.geometry.design import design_matrix
from eclmap.geometry.harmonics import build_sphere_quadrature, evaluate_harmonics, to_unit_vectors
from eclmap.geometry.orbit import Orbit
from eclmap.observation.observation import Observation
from eclmap.study.schema import Study, Visit

EPOCH = 60000.25
LMAX = 8
POINTS, WEIGHTS = build_sphere_quadrature(4 * LMAX)
HARMONICS = evaluate_harmonics(POINTS, LMAX)
PERTURBATIONS = (
    "none",
    "channels",
    "catalogue",
    "grazing",
    "exposure",
    "partial",
    "ramp",
    "red",
    "jump",
    "waves",
)
CAUSE_BY_INPUT_ERROR = {
    "hours": "times are in hours",
    "phase": "orbital phases",
    "doubled": "period is doubled",
    "depth": "transit's depth",
    "magnitudes": "magnitudes",
}


def draw_orbit(rng, impact=(0, 0.8)):
    period = np.exp(rng.uniform(np.log(0.7), np.log(5)))
    a_rs = 4 * period ** (2 / 3) * rng.uniform(0.9, 1.4)
    inc = np.degrees(np.arccos(rng.uniform(*impact) / a_rs))
    return Orbit(period=period, t_eclipse=0.0, a_rs=a_rs, inc=inc, rp_rs=rng.uniform(0.07, 0.17))


def draw_planet_flux(rng, orbit, days_since_epoch, depth):
    """Return the flux of a random hotspot, 18° to 60° wide, at longitudes to ±60° and latitudes to ±40°."""
    spot = to_unit_vectors(rng.uniform(-40, 40, ()), rng.uniform(-60, 60, ()))
    angle = np.degrees(np.arccos(np.clip(POINTS @ spot, -1, 1)))
    brightness = rng.choice([0, 0.05, 0.4]) + np.exp(-0.5 * (angle / rng.uniform(18, 60)) ** 2)
    coefficients = brightness * WEIGHTS @ HARMONICS
    contacts = compute_contacts(orbit)
    level = (design_matrix(orbit, [contacts.first, contacts.fourth], LMAX) @ coefficients).mean()
    return depth / level * design_matrix(orbit, days_since_epoch, LMAX) @ coefficients


def get_alignment_error(orbit, days_since_epoch, flux, epoch=EPOCH, visit_count=1):
    """Return the error message of `validate_alignment` for `flux` (channel, point), or "" if it is valid.

    The points are divided equally among `visit_count` visits.
    """
    flux = np.atleast_2d(flux)
    zeros = np.zeros(len(days_since_epoch))
    visit_length = len(zeros) // visit_count
    study = Study("b", Path("study.toml"), "", orbit.with_epoch(epoch), (Visit(Path("curve.csv")),))
    observation = Observation(
        visit=np.arange(len(zeros)) // visit_length,
        time=epoch + days_since_epoch,
        days_since_epoch=days_since_epoch,
        exposure=zeros,
        region=classify_regions(orbit, days_since_epoch),
        masked=zeros.astype(bool),
        flux=flux,
        error=np.full(flux.shape, np.nan),
        regressors=(np.zeros((visit_length, 0)),) * visit_count,
        regressor_names=((),) * visit_count,
        has_data=np.isfinite(flux).any(axis=0),
        sections=(0,) * visit_count,
        instrument=(0,) * visit_count,
        bands=(None,) * len(flux),
        remarks=(),
    )
    try:
        validate_alignment(study, observation)
    except InputError as error:
        return str(error)
    return ""


def validate_perturbed_eclipse(seed, perturbation):
    """Return the error message, if any, for a valid eclipse with `perturbation` and 10 to 500 ppm noise."""
    rng = np.random.default_rng([seed, PERTURBATIONS.index(perturbation)])
    orbit = stated_orbit = draw_orbit(rng, (0.85, 1.03) if perturbation == "grazing" else (0, 0.8))
    contacts = compute_contacts(orbit)
    depth = rng.uniform(0.02, 0.35) * orbit.rp_rs**2
    end_time = rng.uniform(-0.5, 0.9) if perturbation == "partial" else rng.uniform(1.5, 4)
    days_since_epoch = contacts.fourth * np.linspace(-rng.uniform(1.8, 4), end_time, 400)
    if perturbation == "exposure":
        # Half-hour exposures that the study does not state, over a day and a half.
        subexposure_times = np.arange(-0.75, 0.75, 1 / 480) + rng.uniform(0, 1 / 48)
        days_since_epoch, planet_flux = (
            values[:720].reshape(-1, 10).mean(axis=1)
            for values in (subexposure_times, draw_planet_flux(rng, orbit, subexposure_times, depth))
        )
    else:
        planet_flux = draw_planet_flux(rng, orbit, days_since_epoch, depth)
    elapsed_fraction = (days_since_epoch - days_since_epoch[0]) / np.ptp(days_since_epoch)
    amplitude = depth * rng.normal()
    if perturbation == "catalogue":
        a_rs, rp_rs = np.array([orbit.a_rs, orbit.rp_rs]) * rng.uniform(0.95, 1.05, 2)
        stated_orbit = replace(orbit, a_rs=a_rs, rp_rs=rp_rs, inc=orbit.inc + rng.uniform(-0.5, 0.5))
    elif perturbation == "ramp":
        planet_flux += 3 * amplitude * np.exp(-elapsed_fraction / rng.uniform(0.005, 0.3))
    elif perturbation == "red":
        planet_flux += amplitude * np.cumsum(rng.normal(0, 0.03, len(days_since_epoch)))
    elif perturbation == "jump":
        planet_flux += amplitude * (elapsed_fraction > rng.uniform())
    elif perturbation == "waves":
        planet_flux += (
            amplitude / 3 * np.sin(2 * np.pi * (elapsed_fraction * rng.uniform(0.5, 6) + rng.uniform()))
        )
    noise = np.exp(rng.uniform(np.log(1e-5), np.log(5e-4)))
    channel_count = 100 if perturbation == "channels" else 1
    return get_alignment_error(
        stated_orbit,
        days_since_epoch,
        1 + planet_flux + rng.normal(0, noise, (channel_count, len(days_since_epoch))),
    )


def validate_with_input_error(seed, input_error, noise=1e-4):
    """Return the error message, if any, for the eclipse of a hot planet whose study has `input_error`."""
    rng = np.random.default_rng([seed, list(CAUSE_BY_INPUT_ERROR).index(input_error)])
    orbit = draw_orbit(rng)
    days_since_epoch = compute_contacts(orbit).fourth * np.linspace(
        -rng.uniform(2, 4), rng.uniform(2, 4), 1000
    )
    flux = 1 + draw_planet_flux(rng, orbit, days_since_epoch, rng.uniform(0.1, 0.3) * orbit.rp_rs**2)
    flux += rng.normal(0, noise, len(days_since_epoch))
    if input_error == "hours":
        return get_alignment_error(orbit, 24 * days_since_epoch, flux, epoch=0.0)
    if input_error == "phase":
        return get_alignment_error(orbit, days_since_epoch / orbit.period, flux, epoch=0.5)
    if input_error == "doubled":
        return get_alignment_error(replace(orbit, period=2 * orbit.period), days_since_epoch, flux)
    if input_error == "depth":
        return get_alignment_error(replace(orbit, rp_rs=orbit.rp_rs**2), days_since_epoch, flux)
    return get_alignment_error(orbit, days_since_epoch, 10 - 2.5 * np.log10(flux))
