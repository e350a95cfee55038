"""Conversion of a ThERESA configuration for a known planet, and a fit of the result."""

from functools import cache

import numpy as np
import pytest

import eclmap
from eclmap.errors import InputError
from eclmap.observation.observe import observe
from eclmap.study.from_theresa import convert_theresa
from eclmap.study.load import load_study
from tests.support import index_by, run_command

PERIOD = 2.2
T0 = 1.5
STAR_MASS = 1.2
STAR_RADIUS = 1.3
PLANET_RADIUS = 0.16
INC = 87.0
DEPTH = 3e-3
OFFSET = 20.0
# Kepler's third law in AU and years. Light crosses an AU in 499.005 s.
AXIS = (STAR_MASS * (PERIOD / 365.2569) ** 2) ** (1 / 3)
LIGHT_DAYS = AXIS * 499.005 / 86400
TIME = T0 + PERIOD / 2 + np.linspace(-0.16, 0.16, 500)
FILES = "timefile = time.txt\nfluxfile = flux.txt\nferrfile = ferr.txt\n"
FILTER = "filtfiles = filter.txt\n"
LAYOUTS = {
    "older": FILES + FILTER,
    "newer": f"[Observation1]\ninstrument = 1\nrenormalize = True\n{FILES}[Instrument1]\n{FILTER}",
}


@cache
def compute_planet_flux(delayed):
    """Return the flux at TIME of a dipole OFFSET east, summed over its disc without the engine's geometry."""
    inc = np.radians(INC)
    a_rs = AXIS * 215.032 / STAR_RADIUS
    phase = 2 * np.pi * (TIME - T0) / PERIOD
    if delayed:  # by the planet's distance behind the barycentre
        phase = phase + 2 * np.pi * LIGHT_DAYS * np.sin(inc) * np.cos(phase) / PERIOD
    index = np.arange(20000) + 0.5
    radius = np.sqrt(index / len(index))
    angle = index * np.pi * (3 - np.sqrt(5))
    x = radius * np.cos(angle)
    y = radius * np.sin(angle)
    z = np.sqrt(1 - radius**2)
    rp_rs = PLANET_RADIUS / STAR_RADIUS
    flux = []
    for angle_from_transit in phase:
        is_unocculted = (
            np.hypot(
                a_rs * np.sin(angle_from_transit) + rp_rs * x,
                a_rs * np.cos(angle_from_transit) * np.cos(inc) + rp_rs * y,
            )
            > 1
        )
        peak = angle_from_transit - np.pi + np.radians(OFFSET)
        flux.append(np.mean(is_unocculted * (1 + 0.8 * (x * np.sin(peak) + z * np.cos(peak)))))
    return DEPTH * np.array(flux) / (1 + 0.8 * 2 / 3 * np.cos(np.radians(OFFSET)))


def convert_config(directory, layout, ecc=0.0, omega=90.0, planet_keys=""):
    flux = 1 + compute_planet_flux(layout == "newer") + np.random.default_rng(1).normal(0, 3e-6, len(TIME))
    tables = {"time": TIME, "flux": flux, "ferr": np.full(len(TIME), 3e-6), "filter": [[4, 1], [5, 1]]}
    for name, values in tables.items():
        np.savetxt(directory / f"{name}.txt", values)
    (directory / "b.cfg").write_text(
        f"[2D]\nlmax = 1\nncurves = 2\n{LAYOUTS[layout]}"
        f"[Star]\nm = {STAR_MASS}\nr = {STAR_RADIUS}\nt = 6000\n"
        f"[Planet]\nm = 0\nr = {PLANET_RADIUS}\nporb = {PERIOD}\n"
        f"ecc = {ecc}\ninc = {INC}\nw = {omega}\nt0 = {T0}\n{planet_keys}"
    )
    outcome = run_command("init", "--from-theresa", directory / "b.cfg", "-o", directory / "b.toml")
    assert outcome.exit_code == 0, outcome.stderr
    return outcome


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.slow
def test_converted_study_recovers_depth_and_offset(tmp_path, layout):
    assert "Next:" in convert_config(tmp_path, layout).stdout
    delay = load_study(tmp_path / "b.toml").orbit.mid_eclipse - T0 - PERIOD / 2
    assert delay * 86400 == pytest.approx(LIGHT_DAYS * 86400 if layout == "newer" else 0, abs=0.05)
    study = tmp_path / "b.toml"
    inferred = index_by("quantity", eclmap.fit(study, models="smooth", workers=1).table("summary", "smooth"))
    for quantity, truth in (("depth", DEPTH * 1e6), ("hemisphere_offset", OFFSET)):
        row = inferred[quantity]
        assert abs(row["median"] - truth) < 3 * (row["range_high"] - row["range_low"]) / 2
    study.write_text(study.read_text().replace("# infer = true", "infer = false"))
    results = eclmap.fit(study, models="L1N2", workers=1)
    summary = index_by("quantity", results.table("summary", "L1N2"))
    assert summary["depth"]["median"] == pytest.approx(DEPTH * 1e6, abs=3)
    assert summary["hemisphere_offset"]["median"] == pytest.approx(OFFSET, abs=0.3)


def test_init_lists_differences_from_theresa(tmp_path):
    stderr = convert_config(tmp_path, "newer", ecc=0.1, omega=0).stderr
    # To first order in e, the eclipse is 4 e cos ω radians late.
    assert f"add {np.degrees(0.4):+.1f}°" in stderr
    assert all(phrase in stderr for phrase in ("barycentre", "renormalize", "mean wavelength", "a and b"))
    study = load_study(tmp_path / "b.toml")
    (visit,) = study.visits
    assert "infer = false" in stderr and study.fit.infer
    assert {visit.baseline, visit.ramp, visit.jumps, visit.clip, study.fit.errors, study.sigma.epoch} == {
        None
    }
    circular = tmp_path / "circular"
    circular.mkdir()
    stderr = convert_config(circular, "older").stderr
    assert "no light delay" in stderr and "renormalize" not in stderr and "Longitude" not in stderr


def test_instrument_flag_filters_converted_visits(tmp_path):
    convert_config(tmp_path, "newer")
    np.savetxt(tmp_path / "flux2.txt", 2 * np.loadtxt(tmp_path / "flux.txt"))
    np.savetxt(tmp_path / "blue.txt", [[2, 1], [3, 1]])
    with (config := tmp_path / "b.cfg").open("a") as file:
        file.write(f"[Observation2]\ninstrument = 2\n{FILES.replace('flux.txt', 'flux2.txt')}")
        file.write("[Instrument2]\nfiltfiles = blue.txt\n")
    for flags, expected_band_lows in (((), [2, 4]), (("--instrument", 2), [2])):
        assert (
            "Next:"
            in run_command(
                "init", "--from-theresa", config, "-o", tmp_path / "b.toml", "--force", *flags
            ).stdout
        )
        assert [band.low for band in observe(load_study(tmp_path / "b.toml")).bands] == expected_band_lows


@pytest.mark.parametrize(
    ("layout", "switch", "expected_delay"),
    [
        ("newer", "light_delay = False", 0),
        ("newer", "light_travel = no", 0),
        ("older", "light_travel = True", LIGHT_DAYS),
    ],
)
def test_light_delay_switch_overrides_the_layout(tmp_path, layout, switch, expected_delay):
    convert_config(tmp_path, layout, planet_keys=switch)
    delay = load_study(tmp_path / "b.toml").orbit.mid_eclipse - T0 - PERIOD / 2
    assert delay * 86400 == pytest.approx(expected_delay * 86400, abs=0.05)


def test_invalid_light_delay_switch_is_rejected(tmp_path):
    convert_config(tmp_path, "older")
    path = tmp_path / "b.cfg"
    text = path.read_text()
    for keys, message in [
        ("light_delay = Flase", "must be True or False"),
        ("light_delay = True\nlight_travel = False", "contradicts"),
    ]:
        path.write_text(text + keys)
        with pytest.raises(InputError, match=message):
            convert_theresa(path)
