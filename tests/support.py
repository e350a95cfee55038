"""Simulated studies, command runners, and the location of the reference data."""

import csv
import io
import subprocess
import sys
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
import tomlkit

from eclmap import Orbit
from eclmap.inference.linear import LinearEquations, solve_least_squares
from eclmap.models.maps import parse_model
from eclmap.simulation.true_maps import Hotspot, compute_planet_flux
from eclmap_tui.cli.main import main

ROOT = Path(__file__).resolve().parents[1]
SHARED_DATA = ROOT.parent / "shared"
requires_shared_data = pytest.mark.skipif(
    not SHARED_DATA.is_dir(), reason="the reference data in ../shared are absent"
)

COMMAND = [sys.executable, "-m", "eclmap_tui"]
ORBIT = {"period": 1.0, "t_eclipse": 100.0, "a_rs": 4.5, "inc": 82.5, "rp_rs": 0.14}
HOTSPOT = Hotspot(depth=3000, lon=20, lat=10, width=45, night=0.4)
SMALL_GRID = {"lmax": 2, "n": 4}


def simulate_light_curve(
    point_count=400, noise=80e-6, seed=0, hotspot=HOTSPOT, orbit=None, half_span=0.13, shift=0.0
):
    """Return time, flux and error within `half_span` days of t = 100. The eclipse is at 100 + `shift`."""
    true_orbit = Orbit(**ORBIT | (orbit or {}))
    days = np.linspace(-half_span, half_span, point_count)
    coefficients = hotspot.compute_coefficients(true_orbit)
    flux = 1 + compute_planet_flux(true_orbit, days - shift, np.zeros(point_count), coefficients)
    flux += np.random.default_rng(seed).normal(0, noise, point_count)
    return days + 100, flux, np.full(point_count, noise)


def write_light_curve(path, time, flux, error, **extra_columns):
    header = ",".join(["time", "flux", "flux_err", *extra_columns])
    columns = np.column_stack([time, flux, error, *extra_columns.values()])
    np.savetxt(path, columns, fmt="%.17g", delimiter=",", header=header, comments="")


def tabulate_map(value, lon=range(-175, 180, 10), lat=range(-85, 90, 10)):
    """Return rows of lon, lat and `value(lon, lat)`, for the grid of `lon` and `lat` in degrees."""
    lon, lat = (axis.ravel() for axis in np.meshgrid(lon, lat))
    return np.column_stack([lon, lat, value(lon, lat)])


def write_map(path, rows, columns="intensity"):
    np.savetxt(path, rows, fmt="%.10g", delimiter=",", header=f"lon,lat,{columns}", comments="")
    return path


def write_study(directory, curve=None, orbit=None, visit=None, fit=None, *, infer=True, **sections):
    """Write `curve` and a study of that one visit, on SMALL_GRID, in `directory`. Return the study's path.

    `orbit`, `visit` and `fit` override keys of those tables, and `sections` adds or replaces top-level keys.
    `infer=False` selects the paper's analysis, in which the noise and systematics are not inferred.
    """
    directory.mkdir(exist_ok=True)
    write_light_curve(directory / "curve.csv", *(curve or simulate_light_curve()))
    study = {
        "name": "Test b",
        "orbit": ORBIT | (orbit or {}),
        "visit": [{"file": "curve.csv"} | (visit or {})],
        "fit": SMALL_GRID | ({} if infer else {"infer": False}) | (fit or {}),
    }
    (directory / "study.toml").write_text(tomlkit.dumps(study | sections), encoding="utf-8")
    return directory / "study.toml"


def fetch_records(relation):
    """Return the rows of the DuckDB `relation` as dictionaries."""
    return [dict(zip(relation.columns, row, strict=True)) for row in relation.fetchall()]


def index_by(key, relation):
    """Return `fetch_records(relation)` as a dictionary keyed by the column `key`."""
    return {row[key]: row for row in fetch_records(relation)}


@dataclass
class CommandResult:
    exit_code: int
    stdout: str
    stderr: str

    def parse_csv(self):
        """Assert that the command succeeded, and return the CSV rows of `stdout` as dictionaries."""
        assert self.exit_code == 0, self.stderr
        return list(csv.DictReader(io.StringIO(self.stdout)))


def run_command(*arguments):
    """Run `eclmap` with `arguments` in this process."""
    stdout = io.TextIOWrapper(io.BytesIO(), "utf-8", write_through=True)
    stderr = io.StringIO()
    with redirect_stdout(stdout), redirect_stderr(stderr):
        try:
            exit_code = main([str(argument) for argument in arguments])
        except SystemExit as system_exit:
            exit_code = system_exit.code
    return CommandResult(exit_code, stdout.buffer.getvalue().decode(), stderr.getvalue())


def run_subprocess(*arguments, **options):
    """Run `eclmap` with `arguments` in a subprocess, passing `options` to `subprocess.run`."""
    process = subprocess.run(
        [*COMMAND, *map(str, arguments)], capture_output=True, text=True, timeout=240, **options
    )
    return CommandResult(process.returncode, process.stdout, process.stderr)


def solve_weighted_least_squares(columns, values, error):
    """Return the solved linear problem `columns @ parameters = values ± error`, with no prior."""
    data = LinearEquations(np.arange(columns.shape[1]), columns / error[:, None], values / error)
    return solve_least_squares([data], [], columns.shape[1], -np.log(error * np.sqrt(2 * np.pi)))


def compute_model_curves(name, basis):
    model = parse_model(name)
    return model.compute_light_curves(basis, basis.points, model.build_maps(basis))
