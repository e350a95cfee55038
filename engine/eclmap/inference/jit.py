"""Decorators that compile functions with numba, and the location of the compiled code's cache."""

import hashlib
import os
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any

import llvmlite.binding
import numba
import numba.core.event
import platformdirs

# numba invalidates a cached kernel when the kernel's source file changes, but not when these imports do.
_KERNEL_DEPENDENCIES = ("jit.py", "vector_math.py", "loo/tails.py")

# These flags allow loops to vectorize, and preserve the semantics of infinities and NaN.
FASTMATH_FLAGS = {"reassoc", "contract", "nsz", "arcp"}


def jit_inline[Function: Callable[..., Any]](
    *, assume_finite: bool = False
) -> Callable[[Function], Function]:
    """Compile a function that only kernels call. `assume_finite` declares that no value is inf or NaN."""
    # Inlining removes the reference counting of array arguments, which takes a fifth of the sampler's time.
    return numba.njit(  # type: ignore[no-any-return, unused-ignore]
        fastmath=assume_finite or FASTMATH_FLAGS,
        error_model="numpy",
        no_cpython_wrapper=True,
        no_cfunc_wrapper=True,
        forceinline=True,
    )


def jit_kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile `function` for calls from Python. It releases the GIL, and its code is cached on disk."""
    cache_directory = _find_cache_directory()
    # numba has no per-function cache directory, but reads its global setting at decoration time. That is
    # undocumented, so numba's version is capped and a test checks it. Other libraries keep their setting.
    previous_directory = numba.config.CACHE_DIR
    numba.config.CACHE_DIR = str(cache_directory)
    try:
        options = {"fastmath": FASTMATH_FLAGS, "error_model": "numpy", "no_cfunc_wrapper": True}
        return numba.njit(nogil=True, cache=cache_directory is not None, **options)(function)
    finally:
        numba.config.CACHE_DIR = previous_directory


@contextmanager
def watch_compilation(callback: Callable[[], None]) -> Iterator[None]:
    """Call `callback` whenever numba starts to compile a function that is not in the cache."""

    class Listener(numba.core.event.Listener):
        def on_start(self, event: Any) -> None:
            callback()

        def on_end(self, event: Any) -> None:
            pass

    with numba.core.event.install_listener("numba:compile", Listener()):
        yield


@cache
def _find_cache_directory() -> Path | None:
    """Return a writable cache directory, or None if there is none.

    Each CPU model has a separate one, so nodes that share a home directory never write the same file.
    """
    processor = llvmlite.binding.get_host_cpu_name() + llvmlite.binding.get_host_cpu_features().flatten()
    sources = b"".join((Path(__file__).parent / name).read_bytes() for name in _KERNEL_DEPENDENCIES)
    cache_key = f"{processor}{numba.config.CPU_NAME}{numba.__version__}".encode() + sources
    roots = [numba.config.CACHE_DIR, platformdirs.user_cache_dir(), tempfile.gettempdir()]
    for root in filter(None, roots):
        user_directory = Path(root) / f"eclmap-{os.getuid()}"
        with suppress(OSError):
            user_directory.mkdir(mode=0o700, parents=True, exist_ok=True)
            # Cached code is executed, so it must not come from a directory that another user owns.
            if user_directory.lstat().st_uid == os.getuid():
                cache_directory = user_directory / hashlib.sha256(cache_key).hexdigest()[:16]
                cache_directory.mkdir(exist_ok=True)
                tempfile.TemporaryFile(dir=cache_directory).close()
                return cache_directory
    return None
