"""Print the CPU seconds of jaxoplanet's compiled design matrix, at the times used for eclmap's."""

import jax
import jax.numpy as jnp
import numpy as np
from jaxoplanet.starry.light_curves import surface_light_curve
from jaxoplanet.starry.surface import Surface
from jaxoplanet.starry.ylm import Ylm

import eclmap
from benchmarks.measure import measure_cpu_time
from benchmarks.planets import ECLIPSE

jax.config.update("jax_enable_x64", True)
orbit = eclmap.Orbit(**ECLIPSE.orbit)
times = ECLIPSE.days_from_eclipse + ECLIPSE.orbit["t_eclipse"]
position, longitude = orbit.compute_apparent_state(times)


def compute_flux(coefficients, x, y, z, spin):
    surface = Surface(
        y=Ylm.from_dense(coefficients, normalize=False), inc=np.radians(orbit.inc), normalize=False
    )
    return surface_light_curve(surface, r=1 / orbit.rp_rs, x=x, y=y, z=z, theta=spin)


# The flux is linear in the coefficients, so one reverse pass gives a whole row.
compute_rows = jax.jit(jax.vmap(jax.grad(compute_flux), in_axes=(None, 0, 0, 0, 0)))
arguments = (jnp.ones(49), *(-position / orbit.rp_rs), -longitude)
np.testing.assert_allclose(compute_rows(*arguments), eclmap.design_matrix(orbit, times, 6), atol=1e-5)
print(measure_cpu_time(lambda: compute_rows(*arguments).block_until_ready(), 5))
