"""Simulated observations with the times and noise of real ones."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import tomlkit

from eclmap import Orbit
from eclmap.simulation.true_maps import Hotspot, compute_planet_flux


@dataclass(frozen=True)
class Planet:
    name: str
    orbit: dict[str, Any]
    hours: tuple[float, float]  # from mid-eclipse
    point_count: int
    noise: float  # ppm
    depth: float  # ppm

    @property
    def days_from_eclipse(self) -> np.ndarray:
        return np.linspace(*self.hours, self.point_count) / 24

    def compute_flux(self, spots: list[Hotspot]) -> np.ndarray:
        """Return the planet-to-star flux (time, spot) for each of `spots`."""
        orbit = Orbit(**self.orbit)
        maps = np.array([spot.compute_coefficients(orbit) for spot in spots]).T
        return compute_planet_flux(orbit, self.days_from_eclipse, np.zeros(self.point_count), maps)

    def draw_hotspots(self, count: int, rng: np.random.Generator) -> list[Hotspot]:
        """Draw `count` spots 20° to 60° wide, uniformly within 40° of the substellar point."""
        distance = np.arccos(rng.uniform(np.cos(np.radians(40)), 1, count))
        bearing = rng.uniform(0, 2 * np.pi, count)
        lat = np.degrees(np.arcsin(np.sin(distance) * np.cos(bearing)))
        lon = np.degrees(np.arctan2(np.sin(distance) * np.sin(bearing), np.cos(distance)))
        shapes = zip(lon, lat, rng.uniform(20, 60, count), rng.uniform(0.02, 0.4, count), strict=True)
        return [Hotspot(self.depth, *shape) for shape in shapes]

    def write_study(
        self,
        directory: Path,
        planet_signal: np.ndarray,
        rng: np.random.Generator,
        clip: bool | None = None,
        **fit: object,
    ) -> Path:
        """Write a study in `directory` with a noisy channel for each column of `planet_signal`."""
        directory.mkdir(parents=True, exist_ok=True)
        flux = 1 + planet_signal + rng.normal(0, 1e-6 * self.noise, planet_signal.shape)
        error = np.full_like(flux, 1e-6 * self.noise)
        time = self.days_from_eclipse + self.orbit["t_eclipse"]
        np.savez(directory / "curves.npz", time=time, flux=flux, flux_err=error)
        visit = {"file": "curves.npz"} | ({} if clip is None else {"clip": clip})
        study = {"name": self.name, "orbit": self.orbit, "visit": [visit], "fit": fit}
        (directory / "study.toml").write_text(tomlkit.dumps(study), encoding="utf-8")
        return directory / "study.toml"


ECLIPSE = Planet(
    "WASP-18b-like eclipse",
    {"period": 0.94145, "t_eclipse": 60000.0, "a_rs": 3.48, "inc": 84.35, "rp_rs": 0.0978},
    hours=(-3.88, 2.81),
    point_count=2690,
    noise=121,
    depth=1085,
)
PHASE_CURVE = Planet(
    "WASP-43b-like phase curve",
    {"period": 0.81347, "t_eclipse": 60000.0, "a_rs": 4.859, "inc": 82.1, "rp_rs": 0.1584},
    hours=(-2.1, 22.1),
    point_count=8424,
    noise=374,
    depth=5800,
)
# For the calibration, with longer exposures than the real ones and so fewer points of less noise.
PLANETS = (
    Planet("short eclipse", ECLIPSE.orbit, ECLIPSE.hours, point_count=1000, noise=74, depth=1085),
    Planet(
        "deep, high impact",
        {"period": 1.1, "t_eclipse": 60000.0, "a_rs": 4.5, "inc": 81.0, "rp_rs": 0.15},
        hours=(-3.5, 2.7),
        point_count=1000,
        noise=100,
        depth=5000,
    ),
    Planet("phase curve", PHASE_CURVE.orbit, PHASE_CURVE.hours, point_count=2000, noise=182, depth=5800),
)
