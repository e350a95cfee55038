"""`eclmap init`: flags, missing values, overwrite protection and ThERESA conversion."""

import argparse
from pathlib import Path

import numpy as np
import pytest

from eclmap.errors import InputError
from eclmap.observation.observe import observe
from eclmap.study.load import load_study
from eclmap_tui.cli import init
from tests.io.sample_data import ORBIT_ELEMENTS, TRUE_ORBIT, simulate_eclipse, write_csv
from tests.support import SHARED_DATA, requires_shared_data

ORBIT_FLAGS = " ".join(f"--{key.replace('_', '-')} {value}" for key, value in ORBIT_ELEMENTS.items())
SIGMAS = {"epoch": 0.0001, "period": 0.0, "a_rs": 0.02, "inc": 0.1, "rp_rs": 0.001}
STUDY = Path("study.toml")


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_csv(Path("a.csv"), *simulate_eclipse())


def run_init(flags, *extra_arguments):
    parser = argparse.ArgumentParser()
    init.add_arguments(parser)
    return init.run_command(parser.parse_args([*flags.split(), *map(str, extra_arguments)]))


def test_flags_are_written_to_study(capsys):
    Path("sub").mkdir()
    assert (
        run_init(
            f"a.csv {ORBIT_FLAGS} --teff 6000 --ramp --band 1 2 --mask 1 2 --flux-column flux -o sub/b.toml"
        )
        == 0
    )
    study = load_study(Path("sub/b.toml"))
    visit = study.visits[0]
    assert (study.orbit, study.star.teff, visit.ramp, visit.band, visit.mask) == (
        TRUE_ORBIT,
        6000,
        True,
        (1, 2),
        ((1, 2),),
    )
    assert 'file = "../a.csv"' in study.text
    output = capsys.readouterr()
    assert "eclmap open sub/b.toml" in output.out and "holds no point" in output.err


def test_init_and_load_list_missing_values(capsys):
    run_init("a.csv --period 1.3 --t-transit 2460000 --inc 87")
    assert "a_rs, rp_rs, the star's radius" in capsys.readouterr().out
    with pytest.raises(InputError, match="a_rs, rp_rs"):
        load_study(STUDY)


def test_init_reports_wrong_eclipse_time(capsys):
    run_init(f"a.csv {ORBIT_FLAGS} --t-eclipse {TRUE_ORBIT.epoch + 0.5}")
    assert "half-day offset" in capsys.readouterr().out


def test_pixels_are_binned_to_white_light():
    time, flux, _ = simulate_eclipse()
    np.savez("b.npz", time=time, flux=np.tile(flux, (150, 1)))
    run_init(f"b.npz {ORBIT_FLAGS}")
    assert load_study(STUDY).bins == 1


def test_ambiguous_flux_column_error_names_flag():
    time, flux, error = simulate_eclipse()
    write_csv(Path("b.csv"), time, flux, error, 9 * flux, header="time,flux,err,raw_flux")
    with pytest.raises(InputError, match="--flux-column"):
        run_init(f"b.csv {ORBIT_FLAGS}")
    run_init(f"b.csv {ORBIT_FLAGS} --flux-column raw_flux")
    np.testing.assert_array_equal(observe(load_study(STUDY)).flux[0], 9 * flux)


def test_overwrite_requires_force_and_valid_input():
    STUDY.write_text("mine")
    for flags, message in [
        ("", "--force"),
        ("--force --inc 1.5", "radians"),
        ("--force -o a.csv", "own files"),
    ]:
        with pytest.raises(InputError, match=message):
            run_init(f"a.csv {ORBIT_FLAGS} {flags}")
    assert STUDY.read_text() == "mine"
    run_init(f"a.csv {ORBIT_FLAGS} --force")
    assert load_study(STUDY).orbit == TRUE_ORBIT


def test_omitted_keys_stay_unset_and_are_documented_as_inferred():
    run_init(f"a.csv {ORBIT_FLAGS}")
    study = load_study(STUDY)
    (visit,) = study.visits
    inferred = [visit.baseline, visit.ramp, visit.jumps, visit.regressors, visit.clip, visit.exposure]
    inferred += [study.fit.errors, study.star.mass_ratio, *(getattr(study.sigma, name) for name in SIGMAS)]
    assert set(inferred) == {None} and study.fit.infer
    assert "inferred" in STUDY.read_text().partition("[orbit]")[0]


def test_flags_override_inferred_values():
    sigmas = " ".join(f"--sigma-{name.replace('_', '-')} {value}" for name, value in SIGMAS.items())
    run_init(f"a.csv {ORBIT_FLAGS} {sigmas} --mass-ratio 0.008 --no-clip")
    study = load_study(STUDY)
    assert {name: getattr(study.sigma, name) for name in SIGMAS} == SIGMAS
    assert (study.star.mass_ratio, study.visits[0].clip) == (0.008, False)


def test_invalid_theresa_configuration_is_rejected():
    with pytest.raises(InputError, match="not a ThERESA configuration"):
        run_init("--from-theresa a.csv")


@requires_shared_data
@pytest.mark.parametrize("name", ["wasp76-example.cfg", "wasp76-example-dev.cfg"])
def test_both_theresa_layouts_are_converted(name, capsys):
    data_directory = SHARED_DATA / "data/formats/theresa"
    run_init("--from-theresa", data_directory / "theresa" / name)
    output = capsys.readouterr()
    assert "Next:" in output.out and "3D retrieval" in output.err
    study = load_study(STUDY)
    # Kepler's third law in AU, years and solar masses.
    semimajor_axis = (1.460878 * (1.809866 / 365.2569) ** 2) ** (1 / 3)
    assert study.orbit.a_rs == pytest.approx(semimajor_axis * 215.032 / 1.73, rel=1e-5)
    observation = observe(study)
    np.testing.assert_array_equal(
        observation.flux.T, np.loadtxt(data_directory / "examples/wasp76b/flux.txt")
    )
    centres = [(band.low + band.high) / 2 for band in observation.bands]
    np.testing.assert_allclose(centres, np.loadtxt(data_directory / "examples/wasp76b/wl.txt"), atol=0.03)
