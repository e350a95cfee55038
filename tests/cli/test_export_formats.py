"""The exported smooth map and scores, as other programs read them."""

import arviz_stats
import numpy as np
import pytest
import xarray

import eclmap
from eclmap.geometry.harmonics import build_intensity_matrix
from eclmap.results.source import open_source
from eclmap_tui.charts.cached_results import CachedResults
from eclmap_tui.charts.noise import build_noise_chart
from tests.app.stores import write_store
from tests.support import index_by, run_command, simulate_light_curve, write_study


@pytest.mark.slow
def test_map_export_matches_api_smooth_map_in_every_channel(tmp_path):
    store = write_store(tmp_path / "study", channels=2, models=["fourier1"])
    assert run_command("export", store, "map", "-o", tmp_path / "all").exit_code == 0
    exported = np.genfromtxt(tmp_path / "all/map.csv", delimiter=",", names=True)
    results = eclmap.load(store)
    for channel in range(2):
        grid = results.map(channel=channel)
        rows = exported[exported["channel"] == channel]
        np.testing.assert_equal({name: rows[name] for name in exported.dtype.names[1:]}, grid)
        draws = np.load(tmp_path / f"all/harmonic-draws-{channel}.npy")
        np.testing.assert_allclose(draws[:, 0], results.draws("smooth", channel)["c0"].ravel())
        cell = len(rows) // 2 + 9
        intensities = draws @ build_intensity_matrix(grid["lat"][cell], grid["lon"][cell], 10)
        assert grid["intensity_high"][cell] == pytest.approx(np.quantile(intensities, 0.84))

    assert run_command("export", store, "map", "-o", tmp_path / "one", "--channel", 1).exit_code == 0
    assert (tmp_path / "one/map.csv").read_text().startswith("lon,lat,")
    np.testing.assert_array_equal(np.load(tmp_path / "one/harmonic-draws.npy"), draws)
    with pytest.raises(eclmap.InputError, match="no map"):
        results.map("fourier1")


def get_noise_label(study):
    source = open_source(study)
    return build_noise_chart(CachedResults(source.store), source.build_selection(channel=0)).layers[1].label


def test_innovations_under_white_noise_are_labelled_residuals(fitted_once):
    assert get_noise_label(fitted_once) == "residuals"


@pytest.mark.slow
def test_arviz_reproduces_elpd_under_correlated_noise(tmp_path):
    time, flux, error = simulate_light_curve()
    flux += np.convolve(np.random.default_rng(1).normal(0, 3e-5, len(time)), np.ones(8), "same")
    study = write_study(tmp_path, (time, flux, error), fit={"infer": True})
    results = eclmap.fit(study, models="L2N3", workers=1)
    terms = index_by("term", results.table("systematics"))
    assert sum(terms[name]["probability"] for name in ("red_noise", "matern_noise", "oscillation")) > 0.9
    assert get_noise_label(study) == "innovations"

    def load_scores(model):
        path = tmp_path / f"{model}.nc"
        assert run_command("export", study, "arviz", "--models", model, "-o", path).exit_code == 0
        with xarray.open_datatree(path) as tree:
            arviz_elpd = arviz_stats.loo(tree, pointwise=True, reff=1.0).elpd_i.to_numpy()
            likelihood = np.exp(tree.log_likelihood["flux"].to_numpy().reshape(-1, len(arviz_elpd)))
        # The Monte Carlo error of importance sampling, whose weights are 1 / likelihood.
        error = np.std(1 / likelihood, axis=0) / np.mean(1 / likelihood, axis=0) / np.sqrt(len(likelihood))
        return arviz_elpd, results.table("points", model).fetchnumpy()["elpd"], error

    arviz_elpd, stored_elpd, _ = load_scores("L2N3")
    np.testing.assert_allclose(arviz_elpd, stored_elpd, rtol=0, atol=1e-8)
    arviz_elpd, stored_elpd, error = load_scores("smooth")
    assert (np.abs(arviz_elpd - stored_elpd) < 5 * error).all()
    assert arviz_elpd.sum() == pytest.approx(stored_elpd.sum(), abs=0.3)
