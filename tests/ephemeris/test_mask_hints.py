"""Errors that suggest a mask: the suggested line removes the dip, and the first listed cause is correct."""

import re
from dataclasses import replace

import numpy as np
import pytest

from eclmap.ephemeris.alignment import validate_alignment
from eclmap.errors import InputError
from eclmap.geometry.contacts import compute_contacts
from eclmap.geometry.transit import compute_flux_fractions, compute_occulted_starlight
from eclmap.observation.observe import observe
from tests.io.sample_data import EPOCH, TRUE_ORBIT, build_study, simulate_eclipse, write_csv

MJD_ZERO = 2400000.5
ECLIPSE_DAYS = compute_contacts(TRUE_ORBIT).fourth - compute_contacts(TRUE_ORBIT).first


def get_alignment_error(directory, keys="", **orbit):
    study = build_study(directory, f'file = "a.csv"\n{keys}', **orbit)
    try:
        validate_alignment(study, observe(study))
    except InputError as error:
        return str(error)
    return ""


def get_mask_line(message):
    return re.search(r"(?m)^ +(mask = .*)$", message)[1]


@pytest.mark.parametrize(
    ("eclipse_depth", "dip_depth", "relative_duration", "evidence"),
    [
        (1e-5, 0.04, 1.3, "The transit is at the orbit's time, so the likely cause is another planet's"),
        (1e-5, 0.012, 1.0, "The transit is at the orbit's time, so the likely cause is another planet's"),
        (1e-5, 0.004, 1.0, "The transit is at the orbit's time, so either the orbit is eccentric"),
        (3e-3, 0.004, 0.6, "The eclipse is at the orbit's time, so the likely cause is another planet's"),
    ],
)
def test_suggested_mask_covers_another_planets_transit(
    tmp_path, eclipse_depth, dip_depth, relative_duration, evidence
):
    wide_orbit = {"a_rs": 15.0, "inc": 89.0}
    orbit = replace(TRUE_ORBIT, **wide_orbit)
    time, flux, error = simulate_eclipse(
        eclipse_depth, 1e-3, span=(-0.85, 0.3), point_count=3000, orbit=orbit
    )
    flux -= compute_occulted_starlight(
        orbit.with_epoch(0.0), time - EPOCH, 0 * time
    ) @ compute_flux_fractions(0.3, 0.1)
    half_duration = relative_duration * compute_contacts(orbit).fourth
    dip = dip_depth * np.clip((half_duration - np.abs(time - EPOCH + 0.33)) / (0.2 * half_duration), 0, 1)
    write_csv(tmp_path / "a.csv", time - MJD_ZERO, flux - dip, error)
    old_mask = f"mask = [[{time[0] - MJD_ZERO}, {time[3] - MJD_ZERO}]]"
    # Beside a detected eclipse the dip is fitted, unless transients are forbidden.
    assert bool(get_alignment_error(tmp_path, old_mask, **wide_orbit)) == (eclipse_depth < 1e-3)
    message = get_alignment_error(tmp_path, f"{old_mask}\ntransients = false", **wide_orbit)
    assert evidence in message
    line = get_mask_line(message)
    assert not get_alignment_error(tmp_path, line, **wide_orbit)
    masked = observe(build_study(tmp_path, f'file = "a.csv"\n{line}')).masked
    assert masked[:4].all()
    assert masked[dip > 0].all()
    assert masked.sum() < 2 * np.count_nonzero(dip)


@pytest.mark.parametrize(
    ("orbit", "cause"), [({"t_eclipse": EPOCH + 0.07}, "stale"), ({"period": 2.6}, "doubled")]
)
def test_orbit_error_is_listed_first_and_mask_covers_the_dip(tmp_path, orbit, cause):
    write_csv(tmp_path / "a.csv", *simulate_eclipse())
    message = get_alignment_error(tmp_path, **orbit)
    assert cause in message
    start, end = np.array(re.findall(r"[\d.]+", get_mask_line(message)), dtype=float) - EPOCH
    assert -ECLIPSE_DAYS < start < -ECLIPSE_DAYS / 2
    assert ECLIPSE_DAYS / 2 < end < ECLIPSE_DAYS


def test_suggested_mask_covers_overlap_of_two_files(tmp_path):
    columns = np.array(simulate_eclipse())
    write_csv(tmp_path / "a.csv", *columns[:, :400])
    write_csv(tmp_path / "b.csv", *columns[:, 300:])
    with pytest.raises(InputError, match=r"\[\[visit\]\] of b\.csv") as raised:
        observe(build_study(tmp_path, 'file = "a.csv"', 'file = "b.csv"'))
    line = get_mask_line(str(raised.value))
    observation = observe(build_study(tmp_path, 'file = "a.csv"', f'file = "b.csv"\n{line}'))
    np.testing.assert_array_equal(observation.time[~observation.masked], columns[0])
