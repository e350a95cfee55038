"""The CPU and memory limits of this process, which on a shared node are far below the machine's."""

import math
import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

_CGROUP_ROOT = Path("/sys/fs/cgroup")
_MEMBERSHIP_FILE = Path("/proc/self/cgroup")
# Bytes for each worker, rounded up: its libraries, the results that wait to be written, and a fit.
_BASE_BYTES = 300e6
_BYTES_PER_DRAW = 35e3
_BYTES_PER_POINT = 5e3


@dataclass(frozen=True)
class _MemoryInterface:
    """File and key names of one version of the memory controller. Each value includes descendant cgroups."""

    limit_files: tuple[str, ...]
    usage_file: str
    reclaimable_keys: tuple[str, ...]  # of memory.stat; `cache` and `file` would wrongly include tmpfs


_MEMORY_V1 = _MemoryInterface(
    ("memory.limit_in_bytes",), "memory.usage_in_bytes", ("total_active_file", "total_inactive_file")
)
_MEMORY_V2 = _MemoryInterface(
    ("memory.max", "memory.high"), "memory.current", ("active_file", "inactive_file", "slab_reclaimable")
)


def count_allocated_cores(cgroup_root: Path = _CGROUP_ROOT, membership_file: Path = _MEMBERSHIP_FILE) -> int:
    """Return the smallest core count that the affinity mask, Slurm and the cgroup quotas allow."""
    limits = [len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1]
    with suppress(KeyError, ValueError):
        limits.append(int(os.environ["SLURM_CPUS_PER_TASK"]))
    for group in _iter_cgroups(membership_file, "cpu"):
        v1_files = [cgroup_root / "cpu" / group / f"cpu.cfs_{name}_us" for name in ("quota", "period")]
        for files in ([cgroup_root / group / "cpu.max"], v1_files):
            with suppress(OSError, ValueError):
                quota, period = (int(word) for file in files for word in file.read_text().split())
                limits += [math.ceil(quota / period)] if quota > 0 else []
    return max(1, min(limits))


def get_available_memory(cgroup_root: Path = _CGROUP_ROOT, membership_file: Path = _MEMBERSHIP_FILE) -> float:
    """Return the bytes that are free under the limits of the machine, Slurm and the cgroups."""
    limits = [math.inf]
    with suppress(KeyError, ValueError):
        limits.append(2**20 * int(os.environ["SLURM_MEM_PER_NODE"]) or math.inf)  # 0 is the whole node
    with suppress(KeyError, ValueError):
        limits.append(2**20 * int(os.environ["SLURM_MEM_PER_CPU"]) * count_allocated_cores() or math.inf)
    # What other processes use of Slurm's limit shows only in the cgroup that enforces it.
    available_bytes = [min(limits) - psutil.Process().memory_info().rss, psutil.virtual_memory().available]
    for group in _iter_cgroups(membership_file, "memory"):
        available_bytes.append(_read_available_memory(cgroup_root / group, _MEMORY_V2))
        available_bytes.append(_read_available_memory(cgroup_root / "memory" / group, _MEMORY_V1))
    return max(0.0, min(available_bytes))


def estimate_process_capacity(point_count: int, draw_count: int) -> int:
    """Return how many workers fit in memory, each fitting `point_count` points with `draw_count` draws."""
    worker_bytes = _BASE_BYTES + _BYTES_PER_DRAW * draw_count + _BYTES_PER_POINT * point_count
    return max(1, int(get_available_memory() / worker_bytes))


def _read_available_memory(directory: Path, interface: _MemoryInterface) -> float:
    """Return the memory limit of the cgroup at `directory` minus its unreclaimable usage, in bytes."""
    limits = [math.inf]
    for name in interface.limit_files:
        with suppress(OSError, ValueError):  # "max" is no limit
            limits.append(int((directory / name).read_text()))
    try:
        usage = int((directory / interface.usage_file).read_text())
        lines = (directory / "memory.stat").read_text().splitlines()
    except OSError:
        return min(limits) - psutil.Process().memory_info().rss
    statistics = {key: int(value) for key, value in map(str.split, lines)}
    # Version 1 gives the lowest limit of the ancestors here, even of those that a container cannot see.
    limits.append(statistics.get("hierarchical_memory_limit", math.inf))
    return min(limits) - usage + sum(statistics.get(key, 0) for key in interface.reclaimable_keys)


def _iter_cgroups(membership_file: Path, controller: str) -> Iterator[Path]:
    """Yield the version 1 and 2 cgroups for `controller` in `membership_file`, and all their ancestors."""
    yield Path()
    with suppress(OSError):
        for line in membership_file.read_text().splitlines():
            _, controllers, path = line.split(":", 2)
            if not controllers or controller in controllers.split(","):
                group = Path(path.lstrip("/"))
                yield from (group, *group.parents)
