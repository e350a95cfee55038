"""jaxoplanet's design matrices, from its Kepler solver. Reads JSON cases and prints a matrix for each.

This script runs as a subprocess, since JAX starts threads that make it unsafe to fork afterwards.
"""

import json
import sys

import jax
import numpy as np
from jaxoplanet.orbits.keplerian import Central, System
from jaxoplanet.starry.light_curves import surface_light_curve
from jaxoplanet.starry.surface import Surface
from jaxoplanet.starry.ylm import Ylm

jax.config.update("jax_enable_x64", True)
jax.config.update("jax_disable_most_optimizations", True)  # compilation dominates the run time


@jax.jit
def compute_star_position(orbit, times):
    """Return the star's position (3, time) relative to the planet, in planet radii."""
    star = Central.from_orbital_properties(period=orbit["period"], semimajor=orbit["a_rs"], radius=1.0)
    system = System(star).add_body(
        period=orbit["period"],
        time_transit=orbit["t_transit"],
        inclination=orbit["inc"] * np.pi / 180,
        eccentricity=orbit["ecc"],
        omega_peri=orbit["omega"] * np.pi / 180,
    )
    return -jax.numpy.array(system.bodies[0].relative_position(times)) / orbit["rp_rs"]


def compute_flux(coefficients, inc, radius, position, spin):
    surface = Surface(y=Ylm.from_dense(coefficients, normalize=False), inc=inc, normalize=False)
    x, y, z = position
    return surface_light_curve(surface, r=radius, x=x, y=y, z=z, theta=spin, order=100)


# The flux is linear in the coefficients, so its gradient is a row of the matrix.
compute_design_rows = jax.jit(jax.vmap(jax.grad(compute_flux), in_axes=(None, None, None, 1, 0)))

for case in json.load(sys.stdin):
    orbit = case["orbit"]
    times = np.array(case["times"])
    # The planet rotates uniformly once per orbit, with longitude 0 toward the observer at mid-eclipse.
    spin = 2 * np.pi * (times - case["mid_eclipse"]) / orbit["period"]
    harmonics = np.ones((case["lmax"] + 1) ** 2)
    matrix = compute_design_rows(
        harmonics, np.radians(orbit["inc"]), 1 / orbit["rp_rs"], compute_star_position(orbit, times), spin
    )
    print(json.dumps(matrix.tolist()))
