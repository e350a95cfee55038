"""Reference eclipses from batman, which does not model light travel time."""

import batman
import numpy as np


def build_batman_params(orbit):
    """Return batman's parameters for `orbit`, a dictionary with the keys of a study's [orbit] table."""
    params = batman.TransitParams()
    params.per, params.a, params.inc, params.rp = (orbit[key] for key in ("period", "a_rs", "inc", "rp_rs"))
    params.ecc = orbit.get("ecc", 0.0)
    params.w = orbit.get("omega", 90.0)
    params.limb_dark = "uniform"
    params.u = []
    params.fp = 1.0
    params.t0 = orbit.get("t_transit", 0.0)
    model = batman.TransitModel(params, np.zeros(1))
    params.t_secondary = orbit.get("t_eclipse", model.get_t_secondary(params))
    params.t0 = model.get_t_conjunction(params)
    return params


def compute_visible_fraction(orbit, times, exposure=0.0):
    """Return the unocculted fraction of a uniform planet at `times`, averaged over `exposure` days."""
    params = build_batman_params(orbit)
    subsample_count = 200 if exposure else 1
    subsample_times = times[:, None] + exposure * ((np.arange(subsample_count) + 0.5) / subsample_count - 0.5)
    flux = batman.TransitModel(params, subsample_times.ravel(), transittype="secondary").light_curve(params)
    return flux.reshape(subsample_times.shape).mean(axis=1) - 1
