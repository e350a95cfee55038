"""Process-wide test settings, kernel compilation, and the fixtures that all test directories share."""

import os

# xdist already runs one worker per core, so BLAS threads would only oversubscribe the cores.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
# Let the many subprocesses reuse cached bytecode.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)

import fcntl
import gc
import shutil
from contextlib import contextmanager, suppress

import pytest
from threadpoolctl import threadpool_limits

import eclmap
from tests.support import write_study

# A plugin may have loaded NumPy already, and BLAS threads would change the last digit of cached geometry.
threadpool_limits(1)
gc.set_threshold(50_000)  # as the command does, since the libraries allocate many objects

XDIST_WORKER = os.environ.get("PYTEST_XDIST_WORKER")  # such as "gw0"; None without xdist


@contextmanager
def lock_file(path, blocking=True):
    """Hold an exclusive lock on `path`.

    If another process holds one, wait for it, or raise BlockingIOError if `blocking` is false.
    """
    with path.open("w") as file:
        fcntl.flock(file, fcntl.LOCK_EX | (0 if blocking else fcntl.LOCK_NB))
        yield


@pytest.fixture(scope="session")
def run_directory(tmp_path_factory):
    """The temporary directory that all xdist workers of this test run share."""
    base_directory = tmp_path_factory.getbasetemp()
    return base_directory.parent if XDIST_WORKER else base_directory


@pytest.fixture(scope="session", autouse=True)
def compiled_kernels(run_directory):
    """Divide the compilation of numba's kernels among the xdist workers, before any test runs.

    One worker compiles each kernel under a lock. Other workers and subprocesses load it from numba's cache.
    """
    if not XDIST_WORKER:
        return
    from tests.kernel_warmup import WARMUP_FUNCTIONS

    # The first pass skips the kernels that other workers are compiling, and the second waits for them.
    for blocking in (False, True):
        for run_kernels in WARMUP_FUNCTIONS:
            lock_path = run_directory / f"{run_kernels.__name__}.lock"
            with suppress(BlockingIOError), lock_file(lock_path, blocking):
                run_kernels()


@pytest.fixture(scope="session")
def shared_directory(run_directory, tmp_path_factory):
    """A function `(name, build)` that calls `build(directory)` once per test run, across all xdist workers.

    Each call returns a new copy of that directory, so workers never contend for a store's lock.
    """

    def copy_shared_directory(name, build):
        directory = run_directory / f"shared-{name}"
        completion_marker = run_directory / f"shared-{name}.complete"
        with lock_file(run_directory / f"shared-{name}.lock"):
            if not completion_marker.exists():
                shutil.rmtree(directory, ignore_errors=True)
                directory.mkdir()
                build(directory)
                completion_marker.touch()
        return shutil.copytree(directory, tmp_path_factory.mktemp(name), dirs_exist_ok=True)

    return copy_shared_directory


@pytest.fixture(scope="session")
def fitted_once(shared_directory):
    """The path of the default `write_study`, with its fitted store beside it. Tests only read these."""

    def fit_study(directory):
        eclmap.fit(write_study(directory), workers=1)

    return shared_directory("fitted", fit_study) / "study.toml"


@pytest.fixture
def fitted(fitted_once, tmp_path):
    """A copy of `fitted_once` that the test may modify."""
    return shutil.copytree(fitted_once.parent, tmp_path / "fitted") / fitted_once.name


@pytest.fixture(scope="session")
def fitted_without_inference_once(shared_directory):
    """As `fitted_once`, but with `infer = false`: an exact orbit, white noise and no systematics."""

    def fit_study(directory):
        eclmap.fit(write_study(directory, infer=False), workers=1)

    return shared_directory("without-inference", fit_study) / "study.toml"


@pytest.fixture
def fitted_without_inference(fitted_without_inference_once, tmp_path):
    """A copy of `fitted_without_inference_once` that the test may modify."""
    return shutil.copytree(fitted_without_inference_once.parent, tmp_path / "fitted") / "study.toml"
