"""Speed benchmarks against peers and targets: python -m benchmarks.speed [PART …]

It needs the `benchmarks` extra, two idle cores and about 20 minutes. It prints rows of a Markdown table.
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
import tomllib
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import numpy as np
import tomlkit
from arviz_stats.base import array_stats
from threadpoolctl import threadpool_limits

import eclmap
from benchmarks import peer
from benchmarks.app import EMPTY_APP, measure_first_frame, measure_key_latency
from benchmarks.caller import measure_serial_time
from benchmarks.measure import (
    ECLMAP,
    ResourceUsage,
    measure_cpu_time,
    measure_elapsed_time,
    open_terminal,
    run_processes,
)
from benchmarks.planets import ECLIPSE, PHASE_CURVE
from eclmap.inference.samplers.posterior import sample_posterior
from eclmap.models.maps.eigenmaps import get_grid_model
from eclmap.observation.observe import observe
from eclmap.simulation.true_maps import Hotspot
from eclmap.study.load import load_study

PAPER = Path(__file__).resolve().parents[2] / "shared/data/wasp18b/paper.toml"
Row = tuple[str, str, str, str, str]  # label, eclmap's result, the peer's result, ratio, target


class Workspace:
    """Copies of the benchmark's `study` in `directory`, and timed fits of them."""

    def __init__(self, study: Path, directory: Path) -> None:
        self.directory = directory
        self.rng = np.random.default_rng(0)
        self.study = self._copy_study(study, infer=True)
        self.plain_study = self._copy_study(study, infer=False)
        self.store = directory / "one.duckdb"
        self.measure_fit(self.study, self.store)  # fills numba's cache

    def _copy_study(self, study: Path, infer: bool) -> Path:
        """Copy `study` with `infer` set. If false, the analysis is the paper's and the peer's."""
        settings = tomllib.loads(study.read_text())
        settings["fit"] = settings.get("fit", {}) | {"infer": infer}
        for visit in settings["visit"]:
            for key in {"file", "time_file", "error_file"} & set(visit):
                visit[key] = str(study.resolve().parent / visit[key])
        copy = self.directory / ("inferring.toml" if infer else "plain.toml")
        copy.write_text(tomlkit.dumps(settings))
        return copy

    def measure_fit(self, study: Path, store: Path | None = None, workers: int = 1) -> ResourceUsage:
        store = store or study.with_suffix(".duckdb")
        store.unlink(missing_ok=True)
        return run_processes([ECLMAP, "fit", study, "--store", store, "--workers", workers])

    def write_channels(self, channel_count: int, name: str = "", infer: bool = True) -> Path:
        """Write a study with `channel_count` copies of the light curve, each with a little added noise."""
        observation = observe(load_study(self.study))
        directory = self.directory / f"channels{channel_count}{name}"
        error = np.repeat(observation.error.T, channel_count, axis=1)
        directory.mkdir()
        np.savez(
            directory / "curves.npz",
            time=observation.time,
            flux=observation.flux.T + self.rng.normal(0, 0.3 * error),
            flux_err=error,
        )
        settings = tomllib.loads((self.study if infer else self.plain_study).read_text())
        settings["visit"] = [{"file": "curves.npz"}]
        (directory / "study.toml").write_text(tomlkit.dumps(settings))
        return directory / "study.toml"

    def measure_median_fit(self, study: Path, store: Path | None = None) -> ResourceUsage:
        """Return the usage of the fit with the median CPU time, out of three fits of `study`."""
        return sorted(
            (self.measure_fit(study, store) for _ in range(3)), key=lambda usage: usage.cpu_seconds
        )[1]

    @cached_property
    def baseline_usage(self) -> ResourceUsage:
        return self.measure_median_fit(self.study, self.store)


def measure_whole_fit(workspace: Workspace) -> Iterator[Row]:
    peer_seconds = run_processes(
        [sys.executable, "-m", "benchmarks.peer", workspace.plain_study], OPENBLAS_NUM_THREADS="1"
    ).cpu_seconds
    usage = workspace.measure_median_fit(workspace.plain_study)
    channel_seconds = (
        workspace.measure_fit(workspace.write_channels(25, "plain", infer=False)).cpu_seconds / 25
    )
    yield (
        "`fit` with `infer = false`, the whole process",
        f"{usage.cpu_seconds:.1f} CPU s, {usage.peak_megabytes:.0f} MB",
        f"emcee and ArviZ, {peer_seconds:.0f} s",
        f"{peer_seconds / usage.cpu_seconds:.0f}× faster",
        "35×",
    )
    yield (
        "each of 25 channels",
        f"{channel_seconds:.1f} CPU s",
        "the same",
        f"{peer_seconds / channel_seconds:.0f}× faster",
        "70×",
    )
    yield _format_time_row(
        "`fit`, inferring", workspace.baseline_usage.cpu_seconds, "`infer = false`", usage.cpu_seconds, "1.6×"
    )
    inferring_seconds = workspace.measure_fit(workspace.write_channels(25)).cpu_seconds / 25
    yield _format_time_row(
        "each of 25 channels, inferring", inferring_seconds, "`infer = false`", channel_seconds, "1.6×"
    )


def measure_kernels(workspace: Workspace) -> Iterator[Row]:
    problem, constraints = peer.build_posterior(
        *peer.prepare_first_channel(workspace.plain_study), get_grid_model(5, 5)
    )
    samples = sample_posterior(problem, constraints, len(problem.mean), "exact", 4000, workspace.rng)
    chain = peer.run_emcee(len(problem.mean), constraints)
    log_lik = peer.compute_log_likelihood(problem, chain[0])
    eclmap_result = measure_cpu_time(lambda: eclmap.psis_loo(log_lik), 5)
    peer_result = measure_cpu_time(lambda: array_stats.psislw(log_lik), 2)
    yield (
        "`psis_loo`, 2,690 × 4,000",
        f"{1e3 * eclmap_result:.0f} ms",
        f"arviz-stats, {peer_result:.1f} s",
        f"{peer_result / eclmap_result:.0f}× faster",
        "30×",
    )

    start_time = time.process_time()
    total_ess = sum(
        sample_posterior(problem, constraints, len(problem.mean), "exact", 4000, workspace.rng).ess
        for _ in range(10)
    )
    eclmap_result = total_ess / (time.process_time() - start_time)
    peer_result = chain[1] / measure_cpu_time(lambda: peer.run_emcee(len(samples.mode), constraints), 2)
    yield (
        "effective draws a second, L5N5",
        f"{eclmap_result:,.0f}",
        f"emcee, {peer_result:,.0f}",
        f"{eclmap_result / peer_result:.0f}× more",
        "50×",
    )

    orbit = eclmap.Orbit(**ECLIPSE.orbit)
    times = ECLIPSE.days_from_eclipse + ECLIPSE.orbit["t_eclipse"]
    eclmap_result = measure_cpu_time(lambda: eclmap.design_matrix(orbit, times, 6), 50)
    peer_result = float(subprocess.check_output([sys.executable, "-m", "benchmarks.jax_design"]))
    yield (
        "design matrix, 2,690 times, lmax 6",
        f"{1e3 * eclmap_result:.1f} ms",
        f"jaxoplanet, {1e3 * peer_result:.0f} ms",
        f"{peer_result / eclmap_result:.0f}× faster",
        "100×",
    )


def _format_time_row(
    label: str, seconds: float, peer_name: str, peer_seconds: float, target: str, suffix: str = ""
) -> Row:
    return (
        label,
        f"{seconds:.3g} s{suffix}",
        f"{peer_name}, {peer_seconds:.3g} s",
        f"{seconds / peer_seconds:.2f}× as long",
        target,
    )


def _format_usage_row(
    label: str, usage: ResourceUsage, peer_name: str, peer_usage: ResourceUsage, target: str
) -> Row:
    memory = f", {usage.peak_megabytes:.0f} MB"
    return _format_time_row(label, usage.cpu_seconds, peer_name, peer_usage.cpu_seconds, target, memory)


def measure_parallel_scaling(workspace: Workspace) -> Iterator[Row]:
    study = workspace.write_channels(24)
    serial_seconds, parallel_seconds = (
        workspace.measure_fit(study, workers=worker_count).elapsed_seconds for worker_count in (1, 2)
    )
    yield (
        "24 channels on two workers",
        f"{parallel_seconds:.0f} s",
        f"one, {serial_seconds:.0f} s",
        f"{serial_seconds / parallel_seconds:.2f}× faster",
        "1.85×",
    )
    half_study = workspace.write_channels(12)
    separate_seconds = run_processes(
        *(
            [ECLMAP, "fit", half_study, "--store", half_study.with_name(f"{name}.duckdb"), "--workers", 1]
            for name in "ab"
        )
    ).elapsed_seconds
    yield _format_time_row(
        "those two workers", parallel_seconds, "two separate fits of 12", separate_seconds, ""
    )
    caller_cpu, job_cpu = measure_serial_time(study)
    yield (
        "the caller alone, for those",
        f"{caller_cpu:.1f} CPU s",
        f"the workers, {job_cpu:.0f} s",
        f"{caller_cpu / (caller_cpu + job_cpu):.1%} of the fit",
        "2%",
    )


def measure_spectrum(workspace: Workspace) -> Iterator[Row]:
    study = workspace.write_channels(100)
    grid_seconds = workspace.measure_fit(workspace.write_channels(10)).cpu_seconds / 10
    smooth_seconds = (
        run_processes([ECLMAP, "fit", study, "--models", "smooth", "--workers", 1]).cpu_seconds / 100
    )
    yield (
        "`--models smooth`, each of 100 channels",
        f"{smooth_seconds:.2f} CPU s",
        f"a grid in each of 10, {grid_seconds:.2f} s",
        f"{grid_seconds / smooth_seconds:.1f}× faster",
        "4×",
    )


def measure_size_scaling(workspace: Workspace) -> Iterator[Row]:
    spots = ECLIPSE.draw_hotspots(1, workspace.rng)
    planets = [replace(ECLIPSE, point_count=point_count) for point_count in (2690, 26900)]
    small, large = (
        workspace.measure_fit(
            planet.write_study(workspace.directory / "points", planet.compute_flux(spots), workspace.rng)
        )
        for planet in planets
    )
    yield _format_usage_row("26,900 points", large, "2,690", small, "11×, 1 GB")
    small, large = (workspace.measure_fit(workspace.write_channels(count)) for count in (3, 30))
    yield _format_usage_row("30 channels", large, "3", small, "11×, 1 GB")


def measure_commands(workspace: Workspace) -> Iterator[Row]:
    import_seconds = measure_elapsed_time([sys.executable, "-c", "import duckdb, numpy"])
    for label, arguments in (
        ("`fit`, with nothing to do", ["fit", workspace.study]),
        ("`table`", ["table", workspace.study, "scores"]),
    ):
        yield _format_time_row(
            label,
            measure_elapsed_time([ECLMAP, *arguments, "--store", workspace.store]),
            "importing duckdb and numpy",
            import_seconds,
            "3×",
        )
    yield _format_time_row(
        "`--help`",
        measure_elapsed_time([ECLMAP, "--help"]),
        "importing rich",
        measure_elapsed_time([sys.executable, "-c", "import rich.console"]),
        "3×",
    )
    check_seconds = run_processes(
        [ECLMAP, "check", workspace.study, "--store", workspace.directory / "check.duckdb", "--workers", 1]
    ).cpu_seconds
    yield _format_time_row(
        "`check`, from nothing", check_seconds, "`fit`", workspace.baseline_usage.cpu_seconds, "5×"
    )
    cold_store = workspace.directory / "cold.duckdb"
    cold_command = [ECLMAP, "fit", workspace.study, "--store", cold_store, "--workers", 1]
    cold_usage = run_processes(cold_command, NUMBA_CACHE_DIR=str(workspace.directory / "cache"))
    compile_seconds = cold_usage.elapsed_seconds - workspace.baseline_usage.elapsed_seconds
    yield "compiling, once", f"{compile_seconds:.0f} s", "", "", "15 s"


def measure_app(workspace: Workspace) -> Iterator[Row]:
    command = [ECLMAP, "open", workspace.study, "--store", workspace.store]
    empty_app_seconds = measure_first_frame([sys.executable, "-c", EMPTY_APP], b"Opening")
    yield _format_time_row(
        "the app's first frame",
        measure_first_frame(command, b"Opening"),
        "an empty Textual app",
        empty_app_seconds,
        "2×",
    )
    yield _format_time_row(
        "its first frame with results",
        measure_first_frame(command, b"Recommended"),
        "the same",
        empty_app_seconds,
        "2×",
    )

    # The smallest grid makes the store cheap. Widening it then gives the app fits to run.
    flux = ECLIPSE.compute_flux(ECLIPSE.draw_hotspots(25, workspace.rng))
    study = ECLIPSE.write_study(workspace.directory / "app", flux, workspace.rng, lmax=2, infer=False)
    workspace.measure_fit(study, workers=2)
    steps = measure_key_latency(study, "]" * 12 + "[" * 12)
    seconds, cpu, _ = np.median(steps, axis=0)
    label = "a step between channels, of 25 with 2,690 points and lmax 2, the median"
    yield label, f"{seconds:.2f} s, {cpu:.2f} CPU s", "", "", "0.15 s"

    study.write_text(study.read_text().replace("lmax = 2", "lmax = 6"))
    presses = [
        press for press in measure_key_latency(study, "jjj2l3j4j5j6j7j8j9j1" * 2) if press.while_fitting
    ]
    seconds, cpu, _ = 1e3 * np.percentile(presses, 90, axis=0)
    label = f"a key to its repainted view while fits run, the 90th percentile of {len(presses)}"
    yield label, f"{seconds:.0f} ms, {cpu:.0f} CPU ms", "", "", "100 ms"


def measure_large_store(workspace: Workspace) -> Iterator[Row]:
    def measure_repaint(study: Path) -> float:
        with open_terminal([ECLMAP, "open", study]) as screen:
            screen.wait_until_idle(3)
            return statistics.mean(screen.press_key(key) for key in "jjj2l3j4j5j6j7j8j9j1")

    large_study = PHASE_CURVE.write_study(
        workspace.directory / "large",
        PHASE_CURVE.compute_flux(PHASE_CURVE.draw_hotspots(25, workspace.rng)),
        workspace.rng,
    )
    workspace.measure_fit(large_study, workers=2)
    run_processes([ECLMAP, "demo", workspace.directory / "demo"])
    yield _format_time_row(
        "a key to the repainted view, 25 channels × 8,000 points",
        measure_repaint(large_study),
        "the demo",
        measure_repaint(workspace.directory / "demo/demo.toml"),
        "2×",
    )
    yield "that store", f"{large_study.with_suffix('.duckdb').stat().st_size / 1e6:.0f} MB", "", "", "400 MB"


def measure_exports_and_forecast(workspace: Workspace) -> Iterator[Row]:
    for kind in ("figures", "paper"):
        output_directory = workspace.directory / kind
        arguments = ["export", workspace.study, kind, "--store", workspace.store, "-o", output_directory]
        serial_seconds, parallel_seconds = (
            run_processes([ECLMAP, *arguments, "--force", "--workers", worker_count]).elapsed_seconds
            for worker_count in (1, 2)
        )
        yield _format_time_row(f"`export {kind}` on two workers", parallel_seconds, "one", serial_seconds, "")
    forecast_seconds = run_processes(
        [ECLMAP, "forecast", workspace.study, "--hours", 6, "--workers", 2]
    ).elapsed_seconds
    yield (
        "`forecast`, 100 trials of 1, 2 and 4 visits, on two cores",
        f"{forecast_seconds:.0f} s",
        "",
        "",
        "60 s",
    )


def measure_edge_cases(workspace: Workspace) -> Iterator[Row]:
    spot = Hotspot(1085, 15, 10, 35, 0.05)
    cases = {
        "200 points": (replace(ECLIPSE, point_count=200), {}),
        "300,000 points": (replace(ECLIPSE, point_count=300_000), {}),
        "89.9°": (replace(ECLIPSE, orbit=ECLIPSE.orbit | {"inc": 89.9}), {}),
        "a grazing eclipse": (replace(ECLIPSE, orbit=ECLIPSE.orbit | {"inc": 73.0}), {}),
        "a faint channel": (replace(ECLIPSE, noise=20000), {}),
        "20 outliers of 100σ": (ECLIPSE, {"errors": "given", "clip": False}),
        "lmax 10, 78 models": (ECLIPSE, {"lmax": 10}),
    }
    for name, (planet, settings) in cases.items():
        flux = planet.compute_flux([spot])
        if "outliers" in name:
            flux[workspace.rng.choice(len(flux), 20, replace=False)] += 100e-6 * planet.noise
        usage = workspace.measure_fit(
            planet.write_study(workspace.directory / "edge_case", flux, workspace.rng, **settings)
        )
        yield _format_usage_row(f"`fit`, {name}", usage, "the usual", workspace.baseline_usage, "")


# `kernels` and `parallel` run last: they grow this process, which inflates later children's peak memory.
PARTS: dict[str, Callable[[Workspace], Iterator[Row]]] = {
    "whole": measure_whole_fit,
    "growth": measure_size_scaling,
    "awkward": measure_edge_cases,
    "spectrum": measure_spectrum,
    "commands": measure_commands,
    "app": measure_app,
    "large": measure_large_store,
    "features": measure_exports_and_forecast,
    "kernels": measure_kernels,
    "parallel": measure_parallel_scaling,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(PARTS))
    parser.add_argument(
        "--study", type=Path, default=PAPER, help="default: WASP-18b, or a simulation like it"
    )
    args = parser.parse_args()
    # Every process should find its bytecode compiled, as after an ordinary install.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    with tempfile.TemporaryDirectory() as temporary_directory, threadpool_limits(1):
        if args.study == PAPER and not PAPER.exists():
            rng = np.random.default_rng(0)
            args.study = ECLIPSE.write_study(
                Path(temporary_directory) / "simulated",
                ECLIPSE.compute_flux(ECLIPSE.draw_hotspots(1, rng)),
                rng,
            )
        workspace = Workspace(args.study, Path(temporary_directory))
        print("| what | eclmap | against | ratio | target |\n|---|---|---|---|---|")
        for name in args.parts or PARTS:
            for row in PARTS[name](workspace):
                print(f"| {' | '.join(row)} |", flush=True)
