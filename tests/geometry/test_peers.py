"""The geometry against jaxoplanet and batman, each of which has an independent Kepler solver."""

import json
import subprocess
import sys
from pathlib import Path

import batman
import numpy as np
import pytest

from eclmap import Orbit, design_matrix
from eclmap.geometry.contacts import compute_contacts
from eclmap.geometry.design import integrate_design_matrix
from tests.batman_reference import build_batman_params, compute_visible_fraction

LMAX = 3
ORBIT_ELEMENTS = {
    "period": 1.3,
    "t_transit": 2.0,
    "a_rs": 5.0,
    "inc": 84.0,
    "rp_rs": 0.12,
    "ecc": 0.0,
    "omega": 90.0,
}
ORBITS = {
    "circular": ORBIT_ELEMENTS,
    "grazing": ORBIT_ELEMENTS | {"inc": 78.5},
    "eccentric": ORBIT_ELEMENTS | {"ecc": 0.3, "omega": 40.0},
    "eclipsed near periastron": ORBIT_ELEMENTS | {"ecc": 0.6, "omega": 235.0, "a_rs": 9.0, "inc": 87.0},
}


def build_orbit(name):
    return Orbit(**ORBITS[name], light_travel=False)


def sample_times(name):
    """Return times that cover ingress, egress and one period of the orbit `name`."""
    orbit = build_orbit(name)
    contacts = compute_contacts(orbit)
    spans = [
        (contacts.first, contacts.second),
        (contacts.third, contacts.fourth),
        (-orbit.period / 2, orbit.period / 2),
    ]
    return orbit.mid_eclipse + np.concatenate([np.linspace(*span, 32)[1:-1] for span in spans])


@pytest.mark.slow
def test_design_matrix_equals_jaxoplanet():
    cases = [
        {
            "orbit": orbit,
            "times": sample_times(name).tolist(),
            "mid_eclipse": build_batman_params(orbit).t_secondary,
            "lmax": LMAX,
        }
        for name, orbit in ORBITS.items()
    ]
    command = [sys.executable, Path(__file__).with_name("jaxoplanet_design.py")]
    process = subprocess.run(command, input=json.dumps(cases), capture_output=True, text=True, timeout=240)
    assert process.returncode == 0, process.stderr
    for name, line in zip(ORBITS, process.stdout.splitlines(), strict=True):
        matrix = design_matrix(build_orbit(name), sample_times(name), LMAX)
        np.testing.assert_allclose(matrix, json.loads(line), rtol=0, atol=1e-8, err_msg=name)


@pytest.mark.parametrize("name", ORBITS)
def test_uniform_eclipse_equals_batman(name):
    times = sample_times(name)
    assert (
        abs(build_orbit(name).compute_eclipse_offsets(build_batman_params(ORBITS[name]).t_secondary)) < 1e-12
    )
    np.testing.assert_allclose(
        design_matrix(build_orbit(name), times, 0)[:, 0],
        compute_visible_fraction(ORBITS[name], times),
        rtol=0,
        atol=1e-5,
    )


@pytest.mark.parametrize("name", ORBITS)
def test_long_exposures_equal_batman(name):
    times = sample_times(name)
    exposure = 200 / 86400
    np.testing.assert_allclose(
        integrate_design_matrix(build_orbit(name), times, np.full(len(times), exposure), 0)[:, 0],
        compute_visible_fraction(ORBITS[name], times, exposure),
        rtol=0,
        atol=1e-4,
    )


@pytest.mark.parametrize("name", ORBITS)
def test_contact_times_match_batman(name):
    orbit = build_orbit(name)
    contacts = compute_contacts(build_orbit(name))
    bracket_times = orbit.mid_eclipse + np.array([-0.05, 0.05]) / 86400

    def compute_occulted_fraction(contact):
        return 1 - compute_visible_fraction(ORBITS[name], contact + bracket_times)

    def is_in_transit(contact):
        params = build_batman_params(ORBITS[name])
        return (batman.TransitModel(params, contact + bracket_times).light_curve(params) < 1).tolist()

    assert (compute_occulted_fraction(contacts.first) > 1e-12).tolist() == [False, True]
    assert (compute_occulted_fraction(contacts.fourth) > 1e-12).tolist() == [True, False]
    assert is_in_transit(contacts.transit_start) == [False, True]
    assert is_in_transit(contacts.transit_end) == [True, False]
    if name == "grazing":
        assert contacts.second == contacts.third and compute_occulted_fraction(contacts.second).max() < 1
    else:
        assert (compute_occulted_fraction(contacts.second) > 1 - 1e-12).tolist() == [False, True]
        assert (compute_occulted_fraction(contacts.third) > 1 - 1e-12).tolist() == [True, False]
