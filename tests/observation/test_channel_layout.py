"""Channel assignment for visits in different bands, and a joint fit of several instruments."""

import numpy as np
import pytest

import eclmap
from eclmap.ephemeris.eclipse_search import wrap_to_period
from eclmap.errors import InputError
from eclmap.geometry.orbit import Orbit
from eclmap.geometry.transit import compute_flux_fractions, compute_occulted_starlight
from eclmap.io import limits
from eclmap.observation.observe import observe
from tests.io.sample_data import (
    EPOCH,
    ORBIT_ELEMENTS,
    TRUE_ORBIT,
    build_study,
    format_study_toml,
    simulate_eclipse,
)
from tests.support import fetch_records, index_by, run_command

TEFF = 6000.0
EPOCH_SHIFT = 40 / 86400
SHIFTED_ORBIT = Orbit(**ORBIT_ELEMENTS | {"t_eclipse": EPOCH + EPOCH_SHIFT})


def write_visit_file(directory, name, edges, orbit_count=0, depths=None, transit=False, point_count=300):
    """Write a file with a channel between each pair of `edges`, and return its `file` key.

    If `edges` is an integer, write that many channels without wavelengths.
    """
    channel_count = edges if isinstance(edges, int) else len(edges) - 1
    middle = TRUE_ORBIT.period * (orbit_count + 0.5 * transit)
    seed = list(name.encode())
    curves = [
        simulate_eclipse(
            depth, 6e-5, (middle - 0.17, middle + 0.15), point_count, [*seed, index], SHIFTED_ORBIT
        )
        for index, depth in enumerate(depths or [2e-3] * channel_count)
    ]
    time = curves[0][0]
    flux = np.array([curve[1] for curve in curves])
    flux -= compute_occulted_starlight(
        SHIFTED_ORBIT.with_epoch(0.0), time - SHIFTED_ORBIT.epoch, 0 * time
    ) @ compute_flux_fractions(0.3, 0.1)
    bands = {} if isinstance(edges, int) else {"wave_low": edges[:-1], "wave_high": edges[1:]}
    np.savez(directory / f"{name}.npz", time=time, flux=flux.T, err=0 * flux.T + 6e-5, **bands)
    return f'file = "{name}.npz"'


def list_channels(observation):
    """Return the band edges and the visit indices of each channel."""
    return [
        (band.low, band.high, *np.unique(observation.visit[np.isfinite(flux)]))
        for band, flux in zip(observation.bands, observation.flux, strict=True)
    ]


def test_each_distinct_band_is_one_channel(tmp_path):
    files = [("a", [5, 6, 7], 0), ("b", [2, 3, 4], 0), ("c", [5.01, 6, 7], 3), ("d", [3, 4, 6], 5)]
    observation = observe(build_study(tmp_path, *(write_visit_file(tmp_path, *file) for file in files)))
    assert list_channels(observation) == [(2, 3, 1), (3, 4, 1, 3), (4, 6, 3), (5, 6, 0, 2), (6, 7, 0, 2)]
    assert observation.instrument == (0, 1, 0, 2)
    np.testing.assert_array_equal(
        observation.flux[1:3, observation.visit == 3].T, np.load(tmp_path / "d.npz")["flux"]
    )
    assert not any("No usable flux" in message for message in observation.remarks)


def test_single_instrument_keeps_file_channel_order(tmp_path):
    visits = [
        write_visit_file(tmp_path, name, [7, 6, 5], orbit_count) for orbit_count, name in enumerate("ab")
    ]
    assert list_channels(observe(build_study(tmp_path, *visits))) == [(6, 7, 0, 1), (5, 6, 0, 1)]


@pytest.mark.parametrize(
    ("bins", "expected"),
    [
        ("2", [(1, 3, 0), (3, 5, 0), (7, 8, 1)]),
        ("[1, 2, 5, 6, 9]", [(1, 2, 0), (2, 5, 0), (7, 8, 1)]),
    ],
)
def test_empty_bins_are_omitted_per_file(tmp_path, bins, expected):
    first = write_visit_file(tmp_path, "a", [1, 2, 3, 4, 5])
    second = write_visit_file(tmp_path, "b", [7, 8])
    assert (
        list_channels(observe(build_study(tmp_path, first, f"{second}\n[channels]\nbins = {bins}")))
        == expected
    )


def test_unassignable_visits_are_rejected(tmp_path):
    blue = write_visit_file(tmp_path, "a", [1, 2])
    red = write_visit_file(tmp_path, "b", [3, 4])
    no_band = write_visit_file(tmp_path, "c", 1, 2)
    assert list_channels(observe(build_study(tmp_path, no_band, red))) == [(3, 4, 0, 1)]
    for others in ([blue, red], [write_visit_file(tmp_path, "d", [1, 2, 3])]):
        with pytest.raises(InputError, match=r"c\.npz has 1 channel.* no wavelengths.*a band or filters"):
            observe(build_study(tmp_path, no_band, *others))
    with pytest.raises(InputError, match=r"b\.npz has no channel centred"):
        observe(build_study(tmp_path, blue, f"{red}\n[channels]\nbins = [1, 2]"))
    with pytest.raises(InputError, match="hold the same points"):
        observe(build_study(tmp_path, blue, f"{blue}\nband = [3, 4]"))


def test_size_limits_distinguish_fitted_and_allocated_values(tmp_path, monkeypatch):
    study = build_study(
        tmp_path, write_visit_file(tmp_path, "a", [1, 2, 3]), write_visit_file(tmp_path, "b", [4, 5, 6])
    )
    monkeypatch.setattr(limits, "MAX_FITTED_VALUES", 1200)
    assert observe(study).flux.shape == (4, 600)
    for name, limit, message in (
        ("MAX_ALLOCATED_VALUES", 2399, "4 channels"),
        ("MAX_FITTED_VALUES", 1199, "1,200"),
    ):
        monkeypatch.setattr(limits, name, limit)
        with pytest.raises(InputError, match=message):
            observe(study)


@pytest.mark.slow
def test_reordered_channels_do_not_reuse_stored_fits(tmp_path):
    first = write_visit_file(tmp_path, "a", 1, depths=[1e-3])
    second = write_visit_file(tmp_path, "b", 1, depths=[3e-3])
    for band, expected in (([1, 2], [1000, 3000]), ([5, 6], [3000, 1000])):
        text = format_study_toml(f"{first}\nband = {band}", f"{second}\nband = [3, 4]\n[fit]\ninfer = false")
        (tmp_path / "study.toml").write_text(text)
        rows = fetch_records(
            eclmap.fit(tmp_path / "study.toml", models="smooth", workers=1).table("spectrum")
        )
        assert [row["depth"] for row in rows] == pytest.approx(np.multiply(expected, DEPTH_FACTOR), abs=60)


# The mid-eclipse depth divided by the `depth` argument of `simulate_eclipse`.
DEPTH_FACTOR = (1 + 0.5 * 2 / np.sqrt(3) * np.sin(np.radians(TRUE_ORBIT.inc))) / 1.6
TEMPERATURE_BY_BAND = {(3.0, 3.6): 2400, (4.0, 4.5): 2100, (4.5, 5.0): 2700, (7.0, 9.0): 1900}


def compute_depth(band):
    """Return the planet-to-star ratio of black-body photon fluxes in `band`."""
    microns = np.linspace(*band, 400)
    planet, star = (
        np.sum(microns**-4 / np.expm1(14387.77 / microns / temperature))
        for temperature in (TEMPERATURE_BY_BAND[band], TEFF)
    )
    return TRUE_ORBIT.rp_rs**2 * planet / star


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    directory = tmp_path_factory.mktemp("instruments")
    depths = [compute_depth(band) / DEPTH_FACTOR for band in TEMPERATURE_BY_BAND]
    write_visit_file(directory, "miri", [7, 9], -40, depths[3:])
    write_visit_file(directory, "nrs1", [3, 3.6], 0, depths[:1])
    write_visit_file(directory, "nrs2", [4, 4.5, 5], 0, depths[1:3])
    write_visit_file(directory, "soss", [1, 1.5, 2], 2, [0, 0], transit=True)
    simulated = ORBIT_ELEMENTS | {"teff": TEFF, "teff_sigma": 0, "model": "blackbody", "albedo": 0}
    flags = [f"--{key.replace('_', '-')}={value}" for key, value in simulated.items()]
    result = run_command(
        "init", *sorted(directory.glob("*.npz")), *flags, "--sigma-ecc=0", "-o", directory / "study.toml"
    )
    assert "Next:" in result.stdout, result
    assert "No usable flux" not in result.stderr
    return directory / "study.toml"


@pytest.fixture(scope="module")
def results(study):
    return eclmap.fit(study, models=["smooth", "L1N2"], workers=1)


@pytest.mark.slow
def test_depth_and_temperature_are_recovered_per_channel(results):
    rows = fetch_records(results.table("spectrum"))
    assert [(row["wave_low"], row["wave_high"]) for row in rows] == list(TEMPERATURE_BY_BAND)
    for row, band in zip(rows, TEMPERATURE_BY_BAND, strict=True):
        for name, truth in (
            ("depth", 1e6 * compute_depth(band)),
            ("dayside_temperature", TEMPERATURE_BY_BAND[band]),
        ):
            sigma = (row[f"{name}_high"] - row[f"{name}_low"]) / 2
            assert abs(row[name] - truth) < 3 * sigma < 0.1 * truth


@pytest.mark.slow
def test_channels_share_orbit_from_transit_in_another_band(results):
    rows = [row for row in fetch_records(results.table("orbit")) if row["name"] == "t_eclipse"]
    assert [row["source"] for row in rows] == ["transit"] * 4
    seconds = 86400 * wrap_to_period(
        SHIFTED_ORBIT, np.array([row["median"] for row in rows]) - SHIFTED_ORBIT.epoch
    )
    assert np.abs(seconds).max() < 10
    assert np.ptp(seconds) < 3


@pytest.mark.slow
def test_channel_tables_list_only_covering_visits(results, study):
    for name in ("data", "curve", "visits"):
        assert set(index_by("visit", results.table(name, channel=1))) == {2}
    assert all(abs(row["elapsed"] - row["hours"]) < 1e-6 for row in fetch_records(results.table("curve")))
    assert run_command("table", study, "data", "--channel", 1, "--visit", 2).exit_code == 0
    assert run_command("table", study, "data", "--channel", 1, "--visit", 0).exit_code != 0


@pytest.mark.slow
def test_transit_only_visit_constrains_single_channel_study(tmp_path):
    visits = (
        write_visit_file(tmp_path, "a", [1, 2, 3], transit=True),
        write_visit_file(tmp_path, "b", [4, 5], 1),
    )
    (path := tmp_path / "study.toml").write_text(format_study_toml(*visits))
    results = eclmap.fit(path, models="smooth", workers=1)
    assert [row["wave_low"] for row in fetch_records(results.table("channels"))] == [4]
    assert index_by("name", results.table("orbit"))["a_rs"]["source"] == "transit"
