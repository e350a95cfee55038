"""Available memory and cores under mock cgroup trees."""

import os
from types import SimpleNamespace

import psutil
import pytest

from eclmap.parallel.resources import count_allocated_cores, get_available_memory

GB = 10**9


@pytest.fixture(autouse=True)
def large_machine(monkeypatch):
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(available=500 * GB))
    monkeypatch.delenv("SLURM_MEM_PER_NODE", raising=False)
    monkeypatch.delenv("SLURM_MEM_PER_CPU", raising=False)


def write_cgroup(root, version, group, limit, anonymous, page_cache=0, tmpfs=0, ancestor_limit=10**9):
    """Sizes are in GB. A `limit` of None is no limit."""
    usage = (anonymous + page_cache + tmpfs) * GB
    statistics = {"active_file": page_cache * GB // 4, "inactive_file": page_cache * GB * 3 // 4}
    statistics |= {"shmem": tmpfs * GB, "cache" if version == 1 else "file": (page_cache + tmpfs) * GB}
    if version == 1:
        directory = root / "memory" / group
        statistics = dict.fromkeys(statistics, 0) | {f"total_{key}": size for key, size in statistics.items()}
        statistics["hierarchical_memory_limit"] = ancestor_limit * GB
        files = {"limit_in_bytes": limit * GB if limit else 2**63 - 4096, "usage_in_bytes": usage}
    else:
        directory = root / group
        files = {"max": limit * GB if limit else "max", "high": "max", "current": usage}
    files["stat"] = "\n".join(f"{key} {size}" for key, size in statistics.items())
    directory.mkdir(parents=True, exist_ok=True)
    for name, content in files.items():
        (directory / f"memory.{name}").write_text(f"{content}\n")


def get_available_gigabytes(root, version):
    membership = "9:name=systemd:/other\n4:memory:/job/step\n" if version == 1 else "0::/job/step\n"
    (root / "membership").write_text(membership)
    return get_available_memory(root, root / "membership") / GB


@pytest.mark.parametrize("version", [1, 2])
def test_other_processes_and_tmpfs_count_but_page_cache_does_not(tmp_path, version):
    write_cgroup(tmp_path, version, "job/step", limit=16, anonymous=9, page_cache=4, tmpfs=2)
    write_cgroup(tmp_path, version, "other", limit=1, anonymous=1)
    assert get_available_gigabytes(tmp_path, version) == 5


@pytest.mark.parametrize("version", [1, 2])
@pytest.mark.parametrize(
    ("step_limit", "job_usage", "expected"), [(None, 29, 3), (8, 29, 3), (8, 2, 7), (8, 33, 0)]
)
def test_fullest_ancestor_sets_the_limit(tmp_path, version, step_limit, job_usage, expected):
    write_cgroup(tmp_path, version, "job/step", limit=step_limit, anonymous=1)
    write_cgroup(tmp_path, version, "job", limit=32, anonymous=job_usage)
    assert get_available_gigabytes(tmp_path, version) == expected


def test_container_sees_its_cgroup_as_the_root_and_a_hidden_ancestors_limit(tmp_path):
    write_cgroup(tmp_path, 1, "", limit=None, anonymous=3, ancestor_limit=4)
    assert get_available_gigabytes(tmp_path, 1) == 1


def test_throttling_threshold_is_a_limit(tmp_path):
    write_cgroup(tmp_path, 2, "job/step", limit=16, anonymous=3)
    (tmp_path / "job/step/memory.high").write_text(f"{10 * GB}\n")
    assert get_available_gigabytes(tmp_path, 2) == 7


def test_core_count_is_minimum_of_affinity_slurm_and_cgroup_quota(tmp_path, monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda pid: range(64), raising=False)
    monkeypatch.delenv("SLURM_CPUS_PER_TASK", raising=False)
    (tmp_path / "membership").write_text("0::/job/step\n")
    (tmp_path / "job/step").mkdir(parents=True)
    (tmp_path / "job/step/cpu.max").write_text("max 100000\n")
    assert count_allocated_cores(tmp_path, tmp_path / "membership") == 64
    monkeypatch.setenv("SLURM_CPUS_PER_TASK", "8")
    assert count_allocated_cores(tmp_path, tmp_path / "membership") == 8
    (tmp_path / "job/cpu.max").write_text("250000 100000\n")
    assert count_allocated_cores(tmp_path, tmp_path / "membership") == 3
