"""`eclmap.fit` from a study to its result tables, on simulated data."""

from dataclasses import replace

import emcee
import numpy as np
import pytest
from scipy.optimize import least_squares
from scipy.signal import lfilter

import eclmap
import eclmap.fitting.model_fit
from eclmap import InputError, Orbit, design_matrix
from eclmap.fitting.pilot import build_observed_basis
from eclmap.observation.observe import observe
from eclmap.study.load import load_study
from tests.support import (
    HOTSPOT,
    ORBIT,
    fetch_records,
    index_by,
    simulate_light_curve,
    write_light_curve,
    write_study,
)

QUICK_FIT = {"n": 2, "draws": 400}


def fetch_tables(results):
    names = ("scores", "points", "summary", "checks", "data", "visits", "systematics", "orbit", "budget")
    return {name: results.table(name).fetchall() for name in names}


def test_results_are_independent_of_the_worker_count(fitted):
    results = eclmap.fit(fitted, fitted.with_name("two.duckdb"), workers=2)
    for name in ("scores", "points", "summary", "checks"):
        assert results.table(name).fetchall() == eclmap.load(fitted).table(name).fetchall()


@pytest.mark.slow
def test_multichannel_results_are_independent_of_worker_count_and_resumption(tmp_path):
    time = simulate_light_curve(point_count=200)[0]
    ramp = 1 + 1e-3 * np.exp(-(time - time[0]) / 0.02)
    flux = np.array([simulate_light_curve(point_count=200, seed=seed)[1] * ramp for seed in range(3)]).T
    study = write_study(tmp_path, visit={"file": "curves.npz"}, fit=QUICK_FIT)
    np.savez(tmp_path / "curves.npz", time=time, flux=flux, wavelength=[3, 4, 5])
    expected = fetch_tables(eclmap.fit(study, workers=1))
    # With two workers each job is a channel. With four, a channel's models are divided among jobs.
    for workers in (2, 4):
        assert fetch_tables(eclmap.fit(study, tmp_path / f"{workers}.duckdb", workers=workers)) == expected
    eclmap.fit(study, tmp_path / "resumed.duckdb", models=["smooth"])
    assert fetch_tables(eclmap.fit(study, tmp_path / "resumed.duckdb")) == expected


@pytest.mark.slow
def test_resumed_fit_equals_an_uninterrupted_fit(tmp_path):
    time, flux, error = simulate_light_curve(shift=40 / 86400)
    flux += lfilter([0.5], [1, -0.8], np.random.default_rng(3).normal(0, 80e-6, 400))
    flux *= 1 + 1e-3 * np.exp(-(time - time[0]) / 0.02) + 2e-3 * (time > 100.09)
    flux[60] += 2e-3
    study = write_study(tmp_path, (time, flux, error), fit=QUICK_FIT)
    store = tmp_path / "resumed.duckdb"
    eclmap.fit(study, store, models=["smooth"])
    eclmap.fit(study, store, models=["L1N2"])
    assert fetch_tables(eclmap.fit(study, store)) == fetch_tables(eclmap.fit(study))


@pytest.mark.slow
def test_regions_use_the_fitted_orbit_regardless_of_earlier_fits(tmp_path):
    late_curve = simulate_light_curve(point_count=200, shift=150 / 86400)
    fit = QUICK_FIT | {"n": 3}
    study = write_study(tmp_path, late_curve, fit=fit)
    incremental_store = tmp_path / "incremental_store.duckdb"
    eclmap.fit(study, incremental_store)
    checked = eclmap.fit(study, incremental_store, models="L2N2", check=True)
    assert fetch_tables(checked) == fetch_tables(eclmap.fit(study, check=True))
    # The robustness check has fitted this study already, as one of its variants.
    write_study(tmp_path, late_curve, fit=fit | {"positive": False})
    points = [
        eclmap.fit(study, store, models="smooth").table("points", "smooth")
        for store in (incremental_store, None)
    ]
    fresh = eclmap.fit(study, tmp_path / "fresh.duckdb", models="smooth").table("points", "smooth").fetchall()
    assert points[0].fetchall() == points[1].fetchall() == fresh


@pytest.mark.slow
def test_temperatures_propagate_the_fitted_radius_and_its_uncertainty(tmp_path):
    def fit_study(teff, **orbit):
        curve = simulate_light_curve(noise=20e-6)
        band = {"band": [4.0, 4.001]}
        star = {"teff": teff, "teff_sigma": 0, "model": "blackbody"}
        study = write_study(
            tmp_path, curve, orbit, band, {"draws": 1000}, star=star, planet={"albedo": 0}, infer=False
        )
        return eclmap.fit(study, models="L2N3")

    def compute_temperature(flux, radius, teff):
        return 14387.77 / 4.0005 / np.log1p(radius**2 * np.expm1(14387.77 / 4.0005 / teff) / flux)

    # The second fit differs only in teff, so it reuses the first fit's draws.
    for teff in (5000, 6000):
        results = fit_study(teff, rp_rs=0.147, sigma={"rp_rs": 0.01})
        for model in ("smooth", "L2N3"):
            summary = index_by("quantity", results.table("summary", model))
            radius = 0.147 + results.draws(model)["delta_rp_rs"].ravel()
            # The depth's uncertainty contributes a tenth as much as the radius's, and is neglected.
            expected = np.quantile(
                compute_temperature(1e-6 * summary["depth"]["median"], radius, teff), [0.16, 0.5, 0.84]
            )
            actual = [summary["dayside_temperature"][name] for name in ("low", "median", "high")]
            assert actual == pytest.approx(expected, abs=1.5) and np.ptp(expected) > 10
        cells = results.map("L2N3")
        radius = np.median(radius)
        brightest_index = np.nanargmax(cells["intensity"])
        flux = np.pi * cells["intensity_median"][brightest_index]
        assert cells["temperature_median"][brightest_index] == pytest.approx(
            compute_temperature(flux, radius, teff), abs=3
        )
        assert abs(compute_temperature(flux, 0.147, teff) - compute_temperature(flux, radius, teff)) > 30


@pytest.mark.slow
def test_reported_epoch_is_consistent_with_the_fitted_period(tmp_path):
    curves = [
        simulate_light_curve(point_count=200, seed=seed, shift=shift / 86400)
        for seed, shift in ((0, 30), (1, -30))
    ]
    visits = [
        {"time": time + 5000 + 2 * index, "flux": flux, "error": error}
        for index, (time, flux, error) in enumerate(curves)
    ]
    results = eclmap.fit({"orbit": ORBIT, "visit": visits, "fit": {"draws": 400}}, models="smooth")
    epoch, period = (
        index_by("name", results.table("orbit"))[name]["median"] for name in ("t_eclipse", "period")
    )
    assert period < 1 - 15 / 86400
    predicted = epoch + period * np.round((np.array([5100, 5102]) - epoch) / period)
    assert 86400 * (predicted - [5100, 5102]) == pytest.approx([30, -30], abs=20)


def test_data_table_reports_why_each_point_is_excluded(tmp_path):
    time, flux, error = simulate_light_curve(half_span=0.55, point_count=600)
    flux[100] = np.nan
    flux[200] += 3e-3
    study = write_study(
        tmp_path, (time, flux, error), visit={"mask": [[time[150], time[151]]]}, fit=QUICK_FIT
    )
    results = eclmap.fit(study, models=["smooth"])
    rows = fetch_records(results.table("data"))
    assert all(row["used"] == (row["reason"] is None) for row in rows)
    reasons = {row["point"]: row["reason"] for row in rows if not row["used"]}
    in_transit = {row["point"]: "transit" for row in rows if row["region"] == "transit"}
    assert in_transit
    assert reasons == in_transit | {100: "no flux", 150: "masked", 151: "masked", 200: "outlier"}
    scored = results.table("points", ["smooth"]).fetchnumpy()["point"]
    assert scored.tolist() == [row["point"] for row in rows if row["used"]]


@pytest.mark.parametrize("unit", [3.7e7, 1e-15])
@pytest.mark.slow
def test_results_do_not_depend_on_the_unit_of_flux(fitted, tmp_path, unit):
    time, flux, error = simulate_light_curve()
    scaled = eclmap.fit(write_study(tmp_path / "scaled", (time, unit * flux, unit * error)))
    for name, columns in [
        ("scores", "elpd, chi2, bic"),
        ("summary", "median, low"),
        ("points", "model_flux"),
    ]:
        actual, expected = (
            results.table(name).select(columns).fetchall() for results in (scaled, eclmap.load(fitted))
        )
        np.testing.assert_allclose(
            np.array(actual, dtype=float), np.array(expected, dtype=float), rtol=1e-5, atol=1e-9
        )


def test_chi2_and_elpd_without_positivity_equal_plain_least_squares(tmp_path):
    time, flux, error = simulate_light_curve()
    results = eclmap.fit(
        write_study(tmp_path, fit={"positive": False, "errors": "given"}, infer=False), models=["L1N3"]
    )
    columns = np.column_stack([np.ones(400), design_matrix(Orbit(**ORBIT), time, 1)]) / error[:, None]
    hat = columns @ np.linalg.pinv(columns)
    residual = flux / error - hat @ (flux / error)
    residual_variance = 1 - np.diag(hat)
    (score,) = fetch_records(results.table("scores", ["L1N3"]))
    (visit,) = fetch_records(results.table("visits"))
    assert (score["chi2"], score["bic"]) == pytest.approx(
        (residual @ residual, residual @ residual + 5 * np.log(400))
    )
    exact = -0.5 * residual**2 / residual_variance - 0.5 * np.log(
        2 * np.pi * (error / visit["level"]) ** 2 / residual_variance
    )
    points = results.table("points", ["L1N3"]).fetchnumpy()
    np.testing.assert_allclose(points["elpd"], exact, atol=0.15)
    assert score["elpd"] == pytest.approx(exact.sum(), abs=0.3)
    np.testing.assert_allclose(points["residual"], residual * error / visit["level"], atol=1e-10)


@pytest.mark.slow
def test_underestimated_or_missing_errors_are_rescaled(fitted_without_inference, tmp_path):
    time, flux, error = simulate_light_curve()
    small = eclmap.fit(
        write_study(tmp_path / "small", (time, flux, error / 1.5), infer=False), models=["L2N3"]
    )
    study = write_study(tmp_path / "none", infer=False)
    np.savetxt(
        study.with_name("curve.csv"), np.c_[time, flux], delimiter=",", header="time,flux", comments=""
    )
    assert fetch_records(small.table("visits"))[0]["error_scale"] == pytest.approx(1.5, rel=0.08)
    expected = index_by("model", eclmap.load(fitted_without_inference).table("scores"))["L2N3"]["chi2"]
    for results in (small, eclmap.fit(study, models=["L2N3"])):
        assert index_by("model", results.table("scores"))["L2N3"]["chi2"] == pytest.approx(expected)


@pytest.mark.parametrize(
    ("orbit", "depth", "degenerate"),
    [
        ({"inc": 90.0}, 3000, {"L1N3", "L2N6", "L2N7", "L2N8"}),
        ({"inc": 89.9}, 3000, set()),
        ({"inc": 77.0}, 3000, set()),
        ({}, 5, set()),
    ],
    ids=["edge-on", "nearly edge-on", "grazing", "faint"],
)
@pytest.mark.slow
def test_extreme_geometries_and_depths_converge(tmp_path, orbit, depth, degenerate):
    curve = simulate_light_curve(orbit=orbit, hotspot=replace(HOTSPOT, depth=depth))
    scores = fetch_records(
        eclmap.fit(write_study(tmp_path, curve, orbit, fit={"n": 8}, infer=False)).table("scores")
    )
    assert {row["model"] for row in scores if row["status"] != "ok"} == degenerate
    for row in scores:
        if row["model"] in degenerate:
            assert (row["status"], row["elpd"], row["chi2"]) == ("degenerate", None, None)
            assert "no trace" in row["reason"]
        else:
            assert row["ess"] >= 1000 and row["rhat"] < 1.01


@pytest.mark.slow
def test_emcee_gives_the_same_posterior(fitted_without_inference, tmp_path):
    emcee_draws = eclmap.fit(
        write_study(tmp_path / "emcee", fit={"sampler": "emcee"}, infer=False), models=["L2N3"]
    ).draws("L2N3")
    for name, actual in eclmap.load(fitted_without_inference).draws("L2N3").items():
        assert emcee_draws[name].shape == (4, 1000)
        np.testing.assert_allclose(
            np.quantile(emcee_draws[name], [0.16, 0.5, 0.84]),
            np.quantile(actual, [0.16, 0.5, 0.84]),
            atol=0.15 * actual.std(),
        )


@pytest.mark.slow
def test_many_outliers_make_a_model_unreliable(tmp_path):
    time, flux, error = simulate_light_curve(point_count=80)
    results = eclmap.fit(
        write_study(
            tmp_path, (time, flux, error / 60), fit={"errors": "given", "positive": False}, infer=False
        )
    )
    score = index_by("model", results.table("scores"))["L2N4"]
    assert (score["status"], score["refits"]) == ("unreliable", 25)
    assert results.table("points", ["L2N4"]).filter("refit").count("*").fetchall() == [(25,)]
    assert index_by("name", results.table("checks"))["sampling"]["verdict"] == "fail"


@pytest.mark.slow
def test_failed_model_is_recorded_and_retried(tmp_path, monkeypatch):
    study = write_study(tmp_path, infer=False)
    create_rng = eclmap.fitting.model_fit.create_rng

    def create_rng_or_fail(seed, channel, model):
        if model.name == "L2N2":
            raise MemoryError("out of memory")
        return create_rng(seed, channel, model)

    with monkeypatch.context() as patch:
        patch.setattr(eclmap.fitting.model_fit, "create_rng", create_rng_or_fail)
        results = eclmap.fit(study)
    scores = index_by("model", results.table("scores"))
    assert (scores["L2N2"]["status"], scores["L2N2"]["reason"]) == ("failed", "MemoryError: out of memory")
    assert [row["status"] for row in scores.values()].count("ok") == 10
    assert "Failed: L2N2" in " ".join(results.verdict().cautions)
    assert eclmap.fit(study).table("scores").select("status").fetchall() == [("ok",)] * 11


@pytest.mark.slow
def test_mask_does_not_change_the_eigenmaps(fitted, tmp_path):
    studies = [
        load_study(path)
        for path in (fitted, write_study(tmp_path / "masked", visit={"mask": [[99.8, 99.93]]}))
    ]
    unmasked, masked = (
        build_observed_basis(study, observe(study), study.orbit).with_eigenmaps(2) for study in studies
    )
    np.testing.assert_array_equal(unmasked.eigenmaps[2].maps, masked.eigenmaps[2].maps)
    points = eclmap.fit(studies[1].path, models=["L2N2"]).table("points", ["L2N2"]).fetchnumpy()
    assert points["time"].tolist() == [time for time in simulate_light_curve()[0] if time > 99.93]


def test_jumps_regressors_and_a_trend_are_fitted_with_the_map(tmp_path):
    time, flux, error = simulate_light_curve(noise=20e-6)
    regressor = np.sin(300 * time)
    study = write_study(
        tmp_path, visit={"baseline": "linear", "jumps": [100.08], "regressors": ["x"]}, infer=False
    )
    instrument = 1 + 0.01 * (time - 100) + 2e-3 * (time > 100.08) + 1e-3 * regressor
    write_light_curve(study.with_name("curve.csv"), time, flux * instrument, error, x=regressor)
    results = eclmap.fit(study, models=["L3N7"])
    assert index_by("quantity", results.table("summary", ["L3N7"]))["depth"]["median"] == pytest.approx(
        3000, abs=15
    )
    np.testing.assert_allclose(
        results.table("points", ["L3N7"]).fetchnumpy()["systematics"],
        instrument / instrument.mean(),
        atol=1e-4,
    )


def test_constant_regressor_is_rejected(tmp_path):
    study = write_study(tmp_path, visit={"regressors": ["x"]}, infer=False)
    write_light_curve(study.with_name("curve.csv"), *simulate_light_curve(), x=np.ones(400))
    for _ in range(2):
        with pytest.raises(InputError, match="regressors that vary"):
            eclmap.fit(study)


@pytest.mark.slow
def test_channels_are_fitted_separately_and_compared_under_one_model(tmp_path):
    curves = [
        simulate_light_curve(seed=seed, hotspot=replace(HOTSPOT, depth=depth))
        for seed, depth in enumerate((300, 3000, 1, 6000))
    ]
    flux = np.array([curve[1] for curve in curves]).T
    flux[:, 2] = np.nan
    study = write_study(tmp_path, visit={"file": "curves.npz"}, star={"teff": 5500}, infer=False)
    np.savez(
        tmp_path / "curves.npz",
        time=curves[0][0],
        flux=flux,
        flux_err=flux * 0 + 80e-6,
        wavelength=[3, 4, 5, 6],
    )
    results = eclmap.fit(study)
    spectrum = fetch_records(results.table("spectrum"))
    assert {row["model"] for row in spectrum} == {"smooth"}
    assert [row["depth"] for row in spectrum] == [
        pytest.approx(depth, abs=40) for depth in (300, 3000, None, 6000)
    ]
    assert [row["recommended"] for row in spectrum] == [
        results.verdict(channel).recommended for channel in range(4)
    ]
    assert "too few points" in results.verdict(2).choice


@pytest.mark.slow
def test_two_visits_with_ramps_and_an_uncertain_orbit_match_the_full_non_linear_model(tmp_path):
    rng = np.random.default_rng(5)
    sigma = np.array([4e-5, 0.05])
    time = np.concatenate([np.linspace(-0.13, 0.13, 200) + center for center in (100, 103)])
    visit = np.repeat([0, 1], 200)
    elapsed = np.tile(np.linspace(0, 0.26, 200), 2)
    visits = [f'file = "{index}.csv"\nramp = true' for index in (0, 1)]
    study = write_study(
        tmp_path,
        orbit={"sigma": {"epoch": sigma[0], "inc": sigma[1]}},
        fit={"positive": False, "errors": "given"},
        infer=False,
    )
    study.write_text(study.read_text().replace('file = "curve.csv"', "\n[[visit]]\n".join(visits)))

    def compute_flux(values):
        """`values`: 4 harmonics; the visits' levels, ramps and time scales; epoch and inclination in σ."""
        delta_epoch, delta_inc = values[10:] * sigma
        orbit = Orbit(**ORBIT | {"t_eclipse": 100 + delta_epoch, "inc": 82.5 + delta_inc})
        level, amplitude, time_scale = values[4:10].reshape(3, 2)[:, visit]
        planet = design_matrix(orbit, time, 1) @ values[:4] * 1e-3
        return (1 + planet) * level * (1 + 1e-3 * amplitude * np.exp(-elapsed / time_scale))

    truth = np.array([2.0, 0.2, 0.8, 0.3, 1.0, 1.02, 3.0, -2.5, 0.012, 0.02, 0.8, -0.7])
    flux = compute_flux(truth) + rng.normal(0, 6e-5, 400)
    for index in (0, 1):
        write_light_curve(
            tmp_path / f"{index}.csv", time[visit == index], flux[visit == index], np.full(200, 6e-5)
        )

    def compute_residuals(values):
        return np.r_[(flux - compute_flux(values)) / 6e-5, values[10:]]

    peak = least_squares(compute_residuals, truth, x_scale="jac")
    start = rng.multivariate_normal(peak.x, np.linalg.inv(peak.jac.T @ peak.jac), 40)
    sampler = emcee.EnsembleSampler(
        40, 12, lambda values: -0.5 * np.sum(compute_residuals(values) ** 2), moves=emcee.moves.DEMove()
    )
    sampler.run_mcmc(emcee.State(start, random_state=np.random.RandomState(0).get_state()), 330)
    chain = sampler.get_chain(discard=30, flat=True)

    def compute_quantities(values):
        _, y, z, x = values[..., :4].T
        depth = 1e3 * (
            values[..., 0] + 2 / np.sqrt(3) * (z * np.sin(np.radians(82.5)) + y * np.cos(np.radians(82.5)))
        )
        orbit = (values[..., 10:] * sigma).T
        return {
            "depth": depth,
            "hemisphere_offset": np.degrees(np.arctan2(x, z)),
            "delta_epoch": orbit[0],
            "delta_inc": orbit[1],
        }

    summary = index_by("quantity", eclmap.fit(study, models=["L1N3"]).table("summary", ["L1N3"]))
    for name, draws in compute_quantities(chain).items():
        actual = summary[name]
        assert actual["median"] == pytest.approx(np.median(draws), abs=0.3 * draws.std()), name
        assert (actual["high"] - actual["low"]) / 2 == pytest.approx(draws.std(), rel=0.2), name
        assert abs(actual["median"] - compute_quantities(truth)[name]) < 3 * draws.std(), name


@pytest.mark.slow
def test_one_component_model_has_an_offset_range_but_no_median(tmp_path):
    curve = simulate_light_curve(noise=450e-6, hotspot=replace(HOTSPOT, lon=0, lat=0, width=60))
    results = eclmap.fit(write_study(tmp_path, curve, infer=False))
    recommended = results.verdict().recommended
    offset = index_by("quantity", results.table("summary", [recommended]))["hemisphere_offset"]
    assert recommended.endswith("N1") and offset["median"] is None
    assert -90 < offset["range_low"] < -1 and 1 < offset["range_high"] < 90
