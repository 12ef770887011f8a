import os

import pytest

from inspector.system.resources import usable_cpus
from tests.support.scenes import put


@pytest.mark.parametrize(
    ("membership", "files", "cpus"),
    [
        ("0::/a/b", {"a/b/cpu.max": "max 100000"}, 16),
        ("0::/a/b", {"a/b/cpu.max": "250000 100000"}, 3),
        ("0::/a/b", {"a/b/cpu.max": "max 100000", "a/cpu.max": "50000 100000"}, 1),
        ("0::/", {"cpu.max": "9900000 100000"}, 16),
        (
            "3:cpu,cpuacct:/x",
            {"cpu/cpu.cfs_quota_us": "200\n", "cpu/cpu.cfs_period_us": "100\n"},
            2,
        ),
        (
            "3:cpu,cpuacct:/x",
            {"cpu/cpu.cfs_quota_us": "-1\n", "cpu/cpu.cfs_period_us": "100\n"},
            16,
        ),
    ],
)
def test_the_tightest_quota_above_us_counts(tmp_path, monkeypatch, membership, files, cpus):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(16), raising=False)
    for name, text in {"membership": membership, **files}.items():
        put(tmp_path / name, text)

    assert usable_cpus(str(tmp_path), str(tmp_path / "membership")) == cpus
