"""Random true maps and systematics for the calibrations. None is drawn from a prior that eclmap uses."""

from collections.abc import Callable

import numpy as np
from scipy.spatial.transform import Rotation

from eclmap.geometry.harmonics import to_unit_vectors

Map = Callable[[np.ndarray], np.ndarray]  # the brightness, in any unit, at unit vectors (…, 3)
MapGenerator = Callable[[np.random.Generator], Map]


def _to_lat_lon(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the latitude and longitude, in degrees, of the unit vectors `points` (…, 3)."""
    return np.degrees(np.arcsin(points[..., 1].clip(-1, 1))), np.degrees(
        np.arctan2(points[..., 0], points[..., 2])
    )


def _draw_tilted_map(brightness: Map, rng: np.random.Generator) -> Map:
    """Return `brightness` rotated north or south by up to 20°.

    Every range holds a latitude of exactly 0, so maps that all peak on the equator could not calibrate it.
    """
    rotation = Rotation.from_euler("x", rng.spawn(1)[0].uniform(-20, 20), degrees=True).as_matrix()
    return lambda points: brightness(points @ rotation)


def draw_hotspot_map(rng: np.random.Generator) -> Map:
    """Draw a Gaussian spot 20° to 60° wide, up to 40° from the substellar point, on a uniform background."""
    centre = to_unit_vectors(np.array(rng.normal(0, 8)), np.array(rng.uniform(-15, 40)))
    width = rng.uniform(20, 60)
    night = rng.uniform(0.02, 0.4)
    return lambda points: (
        night + np.exp(-0.5 * (np.degrees(np.arccos((points @ centre).clip(-1, 1))) / width) ** 2)
    )


def draw_jet_map(rng: np.random.Generator) -> Map:
    """Draw a chevron: heat advected east along the equator and west at mid-latitudes."""
    shift = rng.uniform(10, 50)
    half_width = rng.uniform(15, 35)
    night = rng.uniform(0.05, 0.3)

    def compute_brightness(points: np.ndarray) -> np.ndarray:
        lat, lon = _to_lat_lon(points)
        band = np.exp(-0.5 * (lat / half_width) ** 2)
        day = (1 + np.cos(np.radians(lon - shift * (1.3 * band - 0.3)))) / 2
        return night * (1 + band) + np.cos(np.radians(lat)) * day**2

    return _draw_tilted_map(compute_brightness, rng)


def draw_equilibrium_map(rng: np.random.Generator) -> Map:
    """Draw a map in local radiative equilibrium, observed between the Wien and Rayleigh–Jeans limits."""
    power = rng.uniform(0.3, 1.5)
    night = rng.uniform(0.0, 0.1)
    return lambda points: (points[..., 2].clip(0) + night**2) ** power


def draw_cloud_edge_map(rng: np.random.Generator) -> Map:
    """Draw a warm dayside that is dimmed by cloud west of an edge about 10° wide."""
    edge = rng.uniform(-50, 10)
    dimming = rng.uniform(0.3, 0.7)
    night = rng.uniform(0.05, 0.3)

    def compute_brightness(points: np.ndarray) -> np.ndarray:
        cover = (1 - np.tanh((_to_lat_lon(points)[1] - edge) / 10)) / 2
        return night + ((1 + points[..., 2]) / 2) ** 2 * (1 - dimming * cover)

    return _draw_tilted_map(compute_brightness, rng)


MAP_GENERATORS = (draw_hotspot_map, draw_jet_map, draw_equilibrium_map, draw_cloud_edge_map)


def draw_ramp(hours: np.ndarray, rng: np.random.Generator, minutes: tuple[float, float]) -> np.ndarray:
    """Draw an exponential of ±300 to 3,000 ppm at `hours`, with a time scale in the range `minutes`."""
    height = rng.choice([-1, 1]) * np.exp(rng.uniform(np.log(3e-4), np.log(3e-3)))
    return height * np.exp(-(hours - hours[0]) * 60 / rng.uniform(*minutes))


def draw_slope(hours: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Draw a linear trend at `hours`, with a σ of 50 ppm per hour."""
    return rng.normal(0, 50e-6) * (hours - hours.mean())


def draw_red_noise(hours: np.ndarray, rng: np.random.Generator, white_sigma: float) -> np.ndarray:
    """Draw Matérn 3/2 noise at `hours`: 20% to 50% of `white_sigma`, correlated over 1 to 15 minutes.

    This kernel is smoother than eclmap's.
    """
    count = 4 * len(hours)
    scale = np.exp(rng.uniform(np.log(1), np.log(15))) / 60
    frequency = 2 * np.pi * np.fft.rfftfreq(count, hours[1] - hours[0])
    gain = 1 / (3 / scale**2 + frequency**2)
    values = np.fft.irfft(np.fft.rfft(rng.standard_normal(count)) * gain / np.sqrt(np.mean(gain**2)), count)
    return values[: len(hours)] * white_sigma * rng.uniform(0.2, 0.5)


def draw_jump(hours: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Draw a step of 200 to 1,000 ppm at any of `hours`, including ingress and egress."""
    jump_hour = rng.uniform(*np.quantile(hours, [0.03, 0.97]))
    return rng.choice([-1, 1]) * rng.uniform(2e-4, 1e-3) * (hours > jump_hour)


def draw_cosmic_rays(hours: np.ndarray, rng: np.random.Generator, white_sigma: float) -> np.ndarray:
    """Draw outliers of 8 to 60 times `white_sigma` at 0.5% of `hours`."""
    is_outlier = rng.random(len(hours)) < 0.005
    return is_outlier * white_sigma * np.exp(rng.uniform(np.log(8), np.log(60), len(hours)))


def draw_stellar_variation(phase: np.ndarray, rng: np.random.Generator, a_rs: float) -> np.ndarray:
    """Draw the star's ellipsoidal variation and beaming at `phase`, in radians from the eclipse.

    Masses are log-normal about 1.5 Jupiters. The tide has a third harmonic, which eclmap does not fit.
    """
    mass_ratio = 1.5e-3 * rng.lognormal(0, 0.9)
    ellipsoidal = mass_ratio * a_rs**-3 * rng.uniform(0.9, 1.5)
    beaming = mass_ratio * rng.uniform(8e-4, 2.5e-3)
    tide = -np.cos(2 * phase) + 0.3 / a_rs * np.cos(3 * phase)
    return ellipsoidal * tide - beaming * np.sin(phase)


def draw_perturbed_orbit(catalogue: dict[str, float], rng: np.random.Generator) -> dict[str, float]:
    """Return `catalogue` perturbed by up to 4% in a_rs, 0.4° in inc and 2% in rp_rs."""
    a_rs, inc, rp_rs = rng.uniform(-1, 1, 3) * (0.04 * catalogue["a_rs"], 0.4, 0.02 * catalogue["rp_rs"])
    changes = {"a_rs": a_rs, "inc": inc, "rp_rs": rp_rs}
    return {name: value + changes.get(name, 0.0) for name, value in catalogue.items()}
