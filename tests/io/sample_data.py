"""Builders for small studies, light curves and data files with known contents."""

from pathlib import Path

import numpy as np

from eclmap.geometry.design import design_matrix
from eclmap.geometry.orbit import Orbit
from eclmap.io.light_curves import LightCurves
from eclmap.io.read import read_visit
from eclmap.observation.observation import Observation
from eclmap.observation.observe import observe
from eclmap.study.load import parse_study
from eclmap.study.schema import Study

EPOCH = 2460000.25
ORBIT_ELEMENTS = {"period": 1.3, "t_eclipse": EPOCH, "a_rs": 4.0, "inc": 87.0, "rp_rs": 0.11}
TRUE_ORBIT = Orbit(**ORBIT_ELEMENTS)


def format_study_toml(*visits: str, **orbit: float | None) -> str:
    """Return a study with one [[visit]] for each TOML fragment in `visits`. `orbit` overrides elements."""
    keys = "".join(
        f"{key} = {value}\n" for key, value in (ORBIT_ELEMENTS | orbit).items() if value is not None
    )
    return f"[orbit]\n{keys}" + "".join(f"[[visit]]\n{visit}\n" for visit in visits)


def build_study(directory: Path, *visits: str, **orbit: float | None) -> Study:
    return parse_study(format_study_toml(*visits, **orbit), directory / "study.toml")


def observe_file(path: Path, visit_keys: str = "", **orbit: float | None) -> Observation:
    return observe(build_study(path.parent, f'file = "{path.name}"\n{visit_keys}', **orbit))


def read_light_curves(path: Path, visit_keys: str = "") -> list[LightCurves]:
    return read_visit(build_study(path.parent, f'file = "{path.name}"\n{visit_keys}').visits[0])


def simulate_eclipse(depth=2e-3, noise=1e-4, span=(-0.17, 0.15), point_count=600, seed=0, orbit=TRUE_ORBIT):
    """Return the time, flux and error of a dipole map's eclipse. `span` is in days from `EPOCH`."""
    time = EPOCH + np.linspace(*span, point_count)
    planet = design_matrix(orbit, time, 1) @ [1, 0, 0.5, 0.15]
    flux = 1 + depth / 1.6 * planet + np.random.default_rng(seed).normal(0, noise, point_count)
    return time, flux, np.full(point_count, noise)


def write_csv(path: Path, *columns: np.ndarray, header: str = "time,flux,flux_err") -> Path:
    np.savetxt(path, np.column_stack(columns), delimiter=",", header=header, comments="")
    return path


def write_journal_table(path, time, flux, flux_unit, error, error_unit, label="Flux"):
    rule = "-" * 80
    header = f"""Title: An eclipse
Authors: A. Nother
Table: The light curve
{"=" * 80}
Byte-by-byte Description of file: table1.txt
{rule}
   Bytes Format Units    Label  Explanations
{rule}
   1- 17 F17.9  d        BJD    Time, from BJD_UTC
  19- 38 F20.12 {flux_unit:8} {label}   Brightness
  40- 59 F20.12 {error_unit:8} e_{label} Its uncertainty
{rule}
"""
    rows = (f"{t:17.9f} {f:20.12f} {e:20.12f}\n" for t, f, e in zip(time, flux, error, strict=True))
    path.write_text(header + "".join(rows))
    return path
