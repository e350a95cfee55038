"""Generate the sample data in the working directory, which must contain the two studies and no data."""

import shlex

import numpy as np
from scipy.signal import lfilter

from eclmap.geometry.orbit import Orbit
from eclmap.simulation.simulate import Instrument, generate_visit_times, simulate_visit
from eclmap.simulation.true_maps import Hotspot
from eclmap_tui.cli.main import main

SIMULATE_ARGUMENTS = (
    "demo.toml -o eclipse.csv --hours 7 --cadence 12 --depth 3000 --offset 25 --latitude 15 --width 35"
    " --night 0.25 --noise 50 --seed 1",
    "spectrum.toml -o visit1.npz --map truth --hours 7 --cadence 30 --noise 50 --band 2.5:4 --channels 3"
    " --ramp 1500 --ramp-days 0.012 --seed 2",
    "spectrum.toml -o visit2.npz --map truth --hours 7 --cadence 30 --noise 60 --band 4:5.5 --channels 3"
    " --ramp -900 --ramp-days 0.02 --seed 3 --orbit 4",
)
HEADER_COMMENT = "# Simulated: this planet does not exist."

# hotspot.csv
NIGHT_KELVIN = 1200.0
PEAK_KELVIN = 2300.0  # of the hotspot, outside the emission feature
HOTSPOT_LONGITUDE = 20.0  # degrees east
HOTSPOT_SIGMA = 50.0  # degrees
FEATURE_KELVIN = 900.0  # added to the peak at FEATURE_MICRONS
FEATURE_MICRONS = 4.25
FEATURE_SIGMA = 25.0  # degrees

# raw.csv
ORBIT = Orbit(period=1.1, t_eclipse=60000.5, a_rs=4.5, inc=82.5, rp_rs=0.14)
PLANET = Hotspot(depth=4000, lon=20, lat=0, width=40, night=0.2)
INSTRUMENT = Instrument(noise=50, ramp=1200, ramp_days=0.015, exposure=30)
VISIT_HOURS = 7
CADENCE_SECONDS = 30.0
RED_NOISE_PPM = 40.0  # standard deviation
RED_NOISE_SECONDS = 300.0  # correlation time
COSMIC_RAY_ROWS = [130, 655]
COSMIC_RAY_PPM = 900.0
STAR_ELECTRONS = 4e8  # per exposure, so that the photon noise equals INSTRUMENT.noise


def write_hotspot_map() -> None:
    """Write hotspot.csv, the true map of spectrum.toml."""
    axes = np.arange(2.75, 5.5, 0.5), np.arange(-82.5, 90, 15), np.arange(-172.5, 180, 15)
    microns, lat, lon = (axis.ravel() for axis in np.meshgrid(*axes, indexing="ij"))
    angle = np.degrees(np.arccos(np.cos(np.radians(lat)) * np.cos(np.radians(lon - HOTSPOT_LONGITUDE))))
    kelvin = NIGHT_KELVIN + (PEAK_KELVIN - NIGHT_KELVIN) * np.exp(-0.5 * (angle / HOTSPOT_SIGMA) ** 2)
    kelvin += np.where(
        microns == FEATURE_MICRONS, FEATURE_KELVIN * np.exp(-0.5 * (angle / FEATURE_SIGMA) ** 2), 0
    )
    rows = np.column_stack([lon, lat, microns, kelvin.round()])
    header = f"{HEADER_COMMENT}\nlon,lat,wavelength,temperature"
    np.savetxt("hotspot.csv", rows, fmt="%g", delimiter=",", header=header, comments="")


def write_raw_flux() -> None:
    """Write raw.csv: an eclipse in electrons, with a ramp, red noise and cosmic rays."""
    eclipse = simulate_visit(
        ORBIT, *generate_visit_times(ORBIT, VISIT_HOURS, CADENCE_SECONDS, 0, 1), PLANET, INSTRUMENT, seed=4
    )
    autocorrelation = np.exp(-CADENCE_SECONDS / RED_NOISE_SECONDS)
    innovations = np.random.default_rng(5).normal(size=len(eclipse.time))
    innovations[1:] *= np.sqrt(1 - autocorrelation**2)
    flux = eclipse.flux[:, 0] + 1e-6 * RED_NOISE_PPM * lfilter([1], [1, -autocorrelation], innovations)
    flux[COSMIC_RAY_ROWS] += 1e-6 * COSMIC_RAY_PPM
    rows = np.column_stack(
        [eclipse.time, STAR_ELECTRONS * flux, np.full_like(flux, STAR_ELECTRONS * eclipse.noise)]
    )
    header = f"{HEADER_COMMENT}\nBMJD_TDB,flux,flux_err"
    np.savetxt("raw.csv", rows, fmt=["%.8f", "%.0f", "%.0f"], delimiter=",", header=header, comments="")
    print(f"raw.csv's hemisphere offset is {eclipse.offsets['hemisphere_offset'][0]:+.1f}°.")


if __name__ == "__main__":
    write_hotspot_map()
    write_raw_flux()
    for arguments in SIMULATE_ARGUMENTS:
        if exit_code := main(["simulate", *shlex.split(arguments)]):
            raise SystemExit(exit_code)
