"""Raw HST, CHEOPS and Spitzer eclipses, whose systematics have other shapes than the models'."""

import numpy as np

from tests.fitting.simulated import make_visit, simulate_eclipse

MINUTE = 1 / 1440


def make_orbit_days(period=95.6, visible=48.0, cadence=2.3, orbit_count=5, start=-0.16):
    """Return the days from mid-eclipse of exposures in low Earth orbit. The durations are in minutes."""
    return (
        start + MINUTE * np.add.outer(period * np.arange(orbit_count), np.arange(0, visible, cadence)).ravel()
    )


def simulate_charge_traps(days, rng):
    """Return the relative flux of a pixel with slow and fast charge traps, which empty between orbits."""
    loss = np.zeros(len(days))
    for capacity, fill_minutes, release_minutes in ((9e-3, 25, 270), (1.5e-3, 5, 5)):
        fill_minutes *= rng.uniform(0.6, 1.4)
        occupancy = rng.uniform(0, 0.4)
        intervals = np.diff(days, append=days[-1]) / MINUTE
        for index, minutes in enumerate(intervals):
            loss[index] += capacity * (1 - occupancy)
            if minutes < 15:
                occupancy = 1 - (1 - occupancy) * np.exp(-minutes / fill_minutes)
            else:
                occupancy *= np.exp(-minutes / release_minutes)
    return 1 - loss


def simulate_hst(seed, depth=800.0, has_systematics=True, missing_fraction=0.05):
    """Return a visit with charge traps, breathing and a scan offset, and no column of directions."""
    rng = np.random.default_rng([seed, 1])
    days = make_orbit_days(orbit_count=6, start=rng.uniform(-0.2, -0.135))
    flux = simulate_eclipse(days, depth)
    if has_systematics:
        breathing = 1e-4 * np.sin(2 * np.pi * days / (95.6 * MINUTE) + rng.uniform(0, 7))
        scan = rng.uniform(1e-3, 5e-3) * (np.arange(len(days)) % 21 % 2)
        flux *= simulate_charge_traps(days, rng) * (1 + breathing + scan + rng.normal(0, 1e-3) * days)
    is_kept = rng.random(len(days)) >= missing_fraction
    return make_visit(flux[is_kept], days[is_kept], seed=seed)


def simulate_cheops(seed, depth=400.0, has_systematics=True):
    """Return a visit with a glint and scattered light. The roll angle's rate is not uniform."""
    rng = np.random.default_rng([seed, 2])
    days = make_orbit_days(98.77, 62, 1.0, 7, rng.uniform(-0.25, -0.18))
    phase = 2 * np.pi * (days - days[0]) / (98.77 * MINUTE)
    roll = -(phase + 0.4 * np.sin(phase + rng.uniform(0, 7))) % (2 * np.pi)
    background = np.exp(3 * np.cos(phase - 5.0)) * (1 + 0.3 * np.sin(20 * days + rng.uniform(0, 7)))
    flux = simulate_eclipse(days, depth)
    if has_systematics:
        glint = 4e-4 * np.exp((np.cos(roll - rng.choice(roll)) - 1) / np.radians(rng.uniform(6, 20)) ** 2)
        modulation = 2e-4 * np.abs(np.sin(roll + rng.uniform(0, 7)))
        flux *= 1 + glint + modulation + 3e-4 * (background / background.max()) ** 0.7
    return make_visit(
        flux, days, seed=seed, regressors={"roll_angle": np.degrees(roll), "background": background}
    )


def simulate_spitzer(seed, depth=1500.0, has_systematics=True, has_pixels=False):
    """Return a visit with an intrapixel gain map, and either its measured centroids or 3 × 3 pixels."""
    rng = np.random.default_rng([seed, 3])
    days = np.linspace(-0.13, 0.13, 700)
    wobble = np.sin(2 * np.pi * days / (40 * MINUTE) + rng.uniform(0, 7))
    x, y = (
        rng.uniform(-0.2, 0.2)
        + rng.normal(0, 0.4) * days
        + amplitude * wobble
        + rng.normal(0, 0.025, len(days))
        for amplitude in (0.02, 0.05)
    )
    flux = simulate_eclipse(days, depth)
    if has_systematics:
        flux *= 1 + 0.05 * np.exp(-(x**2 + 1.5 * y**2) / 0.18) + 4e-4 * np.sin(17 * x + 1) * np.sin(14 * y)
    if has_pixels:
        grid = [(column, row) for column in (-1, 0, 1) for row in (-1, 0, 1)]
        stamp = np.array([np.exp(-((x - column) ** 2 + (y - row) ** 2)) for column, row in grid])
        stamp = flux * stamp / stamp.sum(axis=0) + rng.normal(0, 1e-4, stamp.shape)
        columns = {f"pixel{number}": values for number, values in enumerate(stamp, 1)}
    else:
        columns = {"x": 15 + x + rng.normal(0, 1e-3, len(x)), "y": 15 + y + rng.normal(0, 1e-3, len(y))}
    return make_visit(flux, days, 3e-4, seed, regressors=columns, detector="spitzer")
