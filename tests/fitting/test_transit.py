"""The transit's light curve, and the orbit that it gives the other fits."""

import re

import batman
import numpy as np
import pytest

import eclmap
from eclmap.fitting.transit import fit_orbit_prior
from eclmap.geometry.transit import compute_flux_fractions, compute_limb_darkening, compute_occulted_starlight
from tests.support import (
    ORBIT,
    SHARED_DATA,
    fetch_records,
    index_by,
    requires_shared_data,
    simulate_light_curve,
)

NOISE = 150e-6
SECOND = 1 / 86400
TRUE = {"period": 1.0, "t_transit": 99.5, "a_rs": 4.5, "inc": 82.5, "rp_rs": 0.14, "light_travel": False}
CATALOGUE = TRUE | {"t_transit": 99.5 + 50 * SECOND, "a_rs": 4.58, "inc": 82.8, "rp_rs": 0.141}
TIME = np.linspace(99.37, 99.63, 900)


def compute_batman_flux(orbit, time, darkening=(0.3, 0.2), **options):
    parameters = batman.TransitParams()
    parameters.t0 = orbit.t_transit
    parameters.per = orbit.period
    parameters.rp = orbit.rp_rs
    parameters.a = orbit.a_rs
    parameters.inc = orbit.inc
    parameters.ecc = orbit.ecc
    parameters.w = orbit.omega
    parameters.limb_dark = "quadratic"
    parameters.u = list(darkening)
    return batman.TransitModel(parameters, time, **options).light_curve(parameters)


def simulate_transit(spot=0.0, **orbit):
    flux = compute_batman_flux(eclmap.Orbit(**TRUE | orbit), TIME)
    flux += (1 - flux) * spot * np.exp(-0.5 * ((TIME - 99.52) / 0.004) ** 2)
    return {"time": TIME, "flux": flux + np.random.default_rng(1).normal(0, NOISE, len(TIME)), "error": NOISE}


def measure_orbit(visit, orbit=CATALOGUE, **sigma):
    """Return each value's change from the catalogue's, and its σ."""
    study = eclmap.load_study({"orbit": orbit | {"sigma": sigma}, "visit": [visit]})
    prior = fit_orbit_prior(study, eclmap.observe(study))[0]
    return dict(
        zip(prior.names, zip(prior.mean, np.sqrt(np.diag(prior.covariances[0])), strict=True), strict=True)
    )


def assert_covers_truth(changes):
    for name, key in (("epoch", "t_transit"), ("a_rs", "a_rs"), ("inc", "inc"), ("rp_rs", "rp_rs")):
        assert abs(CATALOGUE[key] + changes[name][0] - TRUE[key]) < 2.5 * changes[name][1], name


@pytest.mark.parametrize(
    "changes", [{}, {"inc": 90.0}, {"inc": 76.5}, {"ecc": 0.3, "omega": 40.0}, {"rp_rs": 0.02}]
)
@pytest.mark.parametrize("exposure", [0.0, 0.005])
def test_flux_matches_batman_within_one_ppm(changes, exposure):
    orbit = eclmap.Orbit(**TRUE | changes)
    time = np.linspace(99.44, 99.56, 301)
    actual = 1 - compute_occulted_starlight(orbit, time, np.full(301, exposure)) @ compute_flux_fractions(
        0.5, 0.15
    )
    options = {"supersample_factor": 8001, "exp_time": exposure} if exposure else {}
    np.testing.assert_allclose(
        actual, compute_batman_flux(orbit, time, (0.5, 0.15), **options), rtol=0, atol=1e-6
    )
    assert compute_limb_darkening(compute_flux_fractions(0.5, 0.15)) == pytest.approx((0.5, 0.15))


def test_a_transit_gives_the_orbit_and_a_spot_widens_it():
    clean = measure_orbit(simulate_transit())
    spotted = measure_orbit(simulate_transit(spot=0.06))
    assert_covers_truth(clean)
    assert_covers_truth(spotted)
    assert clean["epoch"][1] < 3 * SECOND and clean["a_rs"][1] < 0.02
    assert spotted["epoch"][1] > 1.5 * clean["epoch"][1]


def test_an_orbit_that_is_stated_as_edge_on_can_tilt():
    changes = measure_orbit(simulate_transit(inc=87.5), TRUE | {"inc": 90.0}, inc=2)
    assert abs(changes["a_rs"][0]) < 2.5 * changes["a_rs"][1]
    assert changes["inc"][0] == pytest.approx(-2.5, abs=0.6) and changes["inc"][1] < 0.4


def test_old_epoch_sigma_is_widened_at_the_data():
    shift, sigma = measure_orbit(
        simulate_transit(), TRUE | {"t_transit": -1900.5 + 50 * SECOND}, epoch=2 * SECOND
    )["epoch"]
    assert abs(shift + 50 * SECOND) < 2.5 * sigma < 8 * SECOND


def test_transit_keeps_old_ephemeris_uncertainty_at_eclipse():
    orbit = TRUE | {"t_transit": -1900.5, "sigma": {"epoch": 2 * SECOND, "period": 0.05 * SECOND}}
    study = eclmap.load_study({"orbit": orbit, "visit": [simulate_transit()]})
    prior = fit_orbit_prior(study, eclmap.observe(study))[0]
    orbits = map(
        prior.apply_changes,
        np.random.default_rng(0).multivariate_normal(prior.mean, prior.covariances[0], 300),
    )
    assert np.std([sample.mid_eclipse + 2000 * sample.period for sample in orbits]) / SECOND == pytest.approx(
        100, rel=0.15
    )


def test_a_value_with_no_sigma_stays_exact():
    assert "inc" not in measure_orbit(simulate_transit(), CATALOGUE | {"inc": 82.5}, inc=0)


def test_removed_transit_is_ignored():
    flat = simulate_transit() | {"flux": 1 + np.random.default_rng(1).normal(0, NOISE, len(TIME))}
    assert measure_orbit(flat)["a_rs"] == pytest.approx((0, 0.02 * 4.58))


@pytest.mark.parametrize("given", ["t_transit", "t_eclipse"])
@pytest.mark.parametrize(("sigma", "seconds"), [({}, (50, 70)), ({"ecc": 0}, (0, 3))])
def test_the_eclipses_time_is_narrowed_only_with_a_sigma_of_ecc(given, sigma, seconds):
    orbit = CATALOGUE if given == "t_transit" else ORBIT | {"light_travel": False}
    study = eclmap.load_study(
        {"orbit": orbit | {"sigma": sigma | {"period": 0}}, "visit": [simulate_transit()]}
    )
    prior = fit_orbit_prior(study, eclmap.observe(study))[0]
    draws = np.random.default_rng(0).multivariate_normal(prior.mean, prior.covariances[0], 300)
    assert (
        seconds[0]
        < np.std([prior.apply_changes(changes).mid_eclipse for changes in draws]) / SECOND
        < seconds[1]
    )


@pytest.mark.slow
def test_transit_only_visit_constrains_every_model_without_scores():
    eclipse = dict(zip(("time", "flux", "error"), simulate_light_curve(), strict=True))
    results = eclmap.fit({"orbit": CATALOGUE, "visit": [simulate_transit(), eclipse]}, models="L2N3")
    orbit = index_by("name", results.table("orbit"))
    summary = index_by("quantity", results.table("summary", "L2N3"))
    assert orbit["a_rs"]["source"] == "transit" and orbit["a_rs"]["median"] == pytest.approx(4.5, abs=0.03)
    assert summary["delta_a_rs"]["median"] == pytest.approx(-0.08, abs=0.03)
    assert summary["delta_a_rs"]["high"] - summary["delta_a_rs"]["low"] < 0.04
    assert orbit["ecc"]["low"] == 0 < orbit["ecc"]["high"] < 0.002
    assert {row["visit"] for row in fetch_records(results.table("points"))} == {1}
    assert index_by("term", results.table("systematics"))["limb_u1"]["median"] == pytest.approx(0.3, abs=0.1)
    assert "the orbit, from the transit" in results.verdict().inferred


@pytest.mark.slow
@requires_shared_data
def test_wasp43b_transit_converges_from_wrong_orbit(tmp_path):
    directory = SHARED_DATA / "data/wasp43b"
    text = (directory / "study.toml").read_text().replace("lightcurve.csv", str(directory / "lightcurve.csv"))
    text = re.sub("inc = .*", "inc = 82.35", re.sub("a_rs = .*", "a_rs = 4.95", text))
    (tmp_path / "study.toml").write_text(text)
    orbit = index_by("name", eclmap.fit(tmp_path / "study.toml", models="smooth").table("orbit"))
    for name, value, sigma in (
        ("a_rs", 4.858, 0.015),
        ("inc", 82.06, 0.05),
        ("t_transit", 55934.292283 + 4893 * 0.8134740621723353 - 7.4 * SECOND, 1.1 * SECOND),
    ):
        assert orbit[name]["median"] == pytest.approx(value, abs=sigma), name
        assert (orbit[name]["high"] - orbit[name]["low"]) / 2 == pytest.approx(sigma, rel=0.3), name


@pytest.mark.slow
def test_changing_a_transit_band_refits_the_limb_darkening(tmp_path):
    rng = np.random.default_rng(0)
    limb_darkenings = [(0.6, 0.1), (0.1, 0.1)]
    fluxes = [
        compute_batman_flux(eclmap.Orbit(**TRUE), TIME, coefficients) for coefficients in limb_darkenings
    ]
    transits = [
        {"time": TIME + index, "flux": flux + rng.normal(0, 1e-4, len(TIME)), "error": 1e-4}
        for index, flux in enumerate(fluxes)
    ]
    time, flux, error = simulate_light_curve(point_count=300)
    visits = [{"time": time, "flux": flux, "error": error}, transits[0] | {"band": [1, 2]}]

    def fit_limb_u1(last_band):
        study = {"orbit": TRUE, "visit": [*visits, transits[1] | {"band": last_band}], "fit": {"draws": 400}}
        results = eclmap.fit(study, models="smooth", store=tmp_path / "store.duckdb")
        rows = results.sql("SELECT median FROM systematics WHERE term = 'limb_u1' ORDER BY visit").fetchall()
        return [median for (median,) in rows]

    assert len(fit_limb_u1([1, 2])) == 1
    assert fit_limb_u1([4, 5]) == pytest.approx([0.6, 0.1], abs=0.05)
