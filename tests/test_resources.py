"""The default thread count and cache size."""

import os

import pytest

from fastklr import _resources

MB, GB = 1 << 20, 1 << 30


@pytest.fixture(autouse=True)
def _eight_cores(monkeypatch):
    monkeypatch.setattr(_resources, "_cores", lambda: 8)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(8), raising=False)
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)


@pytest.mark.parametrize(
    ("n_jobs", "threads"), [(None, 8), (-1, 8), (-2, 7), (-99, 1), (3, 3), (20, 20), (10**9, 1024)]
)
def test_n_jobs(n_jobs, threads):
    assert _resources.thread_count(n_jobs) == threads


@pytest.mark.parametrize(
    ("value", "threads"), [("2", 2), ("3,1", 3), (" 4 ", 4), ("99", 8), ("0", 8), ("", 8), ("x", 8)]
)
def test_omp_num_threads_limits_only_the_default(value, threads, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", value)
    assert _resources.thread_count(None) == threads
    assert _resources.thread_count(5) == 5


def test_affinity_limits_the_default(monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: {0, 5})
    assert _resources.thread_count(None) == 2


@pytest.mark.parametrize(("size", "expected"), [(200, 200 * MB), (0.5, MB // 2), (1e999, 2**60)])
def test_cache_size_is_in_megabytes(size, expected):
    assert _resources.cache_bytes(size, 1000) == expected


@pytest.mark.parametrize(
    ("available", "threads", "expected"), [(9 * GB, 8, 4 * GB), (9 * GB, 2, GB), (0, 8, MB)]
)
def test_automatic_cache_is_a_share_of_free_memory(available, threads, expected, monkeypatch):
    monkeypatch.setattr(_resources, "_available_bytes", lambda: available)
    monkeypatch.setenv("OMP_NUM_THREADS", str(threads))
    assert _resources.cache_bytes("auto", 10**6) == expected


@pytest.mark.parametrize(("headroom", "expected"), [([5000, 900], 900), ([-5], 0)])
def test_free_memory_honours_the_tightest_cgroup(headroom, expected, monkeypatch):
    monkeypatch.setattr(_resources, "_cgroup_headroom", lambda: headroom)
    assert _resources._available_bytes() == expected


def version_2(folder, limit):
    statistics = "anon 7\ninactive_file 30\nactive_file 9"
    files = {"memory.max": limit, "memory.current": 100, "memory.stat": statistics}
    return {f"{folder}/{name}": content for name, content in files.items()}


VERSION_1 = {
    "memory/job/memory.limit_in_bytes": 1000,
    "memory/job/memory.usage_in_bytes": 100,
    "memory/job/memory.stat": "inactive_file 1\ntotal_inactive_file 30",
}
CGROUPS = {
    "nested": ({"self": "0::/a/b"} | version_2("a/b", 1000) | version_2("a", 500), [939, 439]),
    "unlimited": ({"self": "0::/a/b"} | version_2("a/b", "max") | version_2("a", 500), [439]),
    "container": ({"self": "0::/not/mounted"} | version_2(".", 1000), [939]),
    "version 1": ({"self": "5:cpu,cpuacct:/other\n4:memory:/job"} | VERSION_1, [930]),
    "high": ({"self": "0::/a", "a/memory.high": 600} | version_2("a", 1000), [539]),
    "only high": ({"self": "0::/a", "a/memory.high": 600} | version_2("a", "max"), [539]),
    "unwritten and shared pages": (
        {"self": "0::/a", "a/memory.high": "max"}
        | version_2("a", 100)
        | {"a/memory.stat": "file 90\nshmem 20\nactive_file 70\nfile_dirty 4\nfile_writeback 1"},
        [65],
    ),
    "version 1, active pages": (
        {"self": "4:memory:/job"}
        | VERSION_1
        | {"memory/job/memory.stat": "total_active_file 80\ntotal_dirty 5"},
        [975],
    ),
    "none": ({}, []),
}


def write_files(files, folder):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(f"{content}\n")


@pytest.mark.parametrize(("files", "expected"), CGROUPS.values(), ids=CGROUPS)
def test_cgroup_headroom(files, expected, tmp_path):
    write_files(files, tmp_path)
    assert list(_resources._cgroup_headroom(tmp_path / "self", tmp_path)) == expected


QUOTAS = {
    "nested": ({"self": "0::/a/b", "a/b/cpu.max": "max 100", "a/cpu.max": "250 100"}, [3]),
    "container": ({"self": "0::/not/mounted", "cpu.max": "50 100"}, [1]),
    "version 1": (
        {
            "self": "5:cpu,cpuacct:/job\n4:cpuset:/other",
            "cpu/job/cpu.cfs_quota_us": 200,
            "cpu/job/cpu.cfs_period_us": 100,
            "cpu/cpu.cfs_quota_us": -1,
            "cpu/cpu.cfs_period_us": 100,
        },
        [2],
    ),
    "none": ({}, []),
}


@pytest.mark.parametrize(("files", "expected"), QUOTAS.values(), ids=QUOTAS)
def test_cgroup_quotas(files, expected, tmp_path):
    write_files(files, tmp_path)
    assert list(_resources._cgroup_quotas(tmp_path / "self", tmp_path)) == expected
