"""Counts the processors that this process may really use, and tunes its garbage collector."""

from __future__ import annotations

import atexit
import gc
import math
import os
from collections.abc import Iterator

from inspector.system.files import kernel_text


def usable_cpus(cgroups: str = "/sys/fs/cgroup", membership: str = "/proc/self/cgroup") -> int:
    """The processors that we may run on, or fewer if a cgroup's quota says so."""
    affinity = getattr(os, "sched_getaffinity", None)
    cpus = len(affinity(0)) if affinity else os.cpu_count() or 1
    return max(1, min([cpus, *map(math.ceil, _quotas(cgroups, membership))]))


def _quotas(cgroups: str, membership: str) -> Iterator[float]:
    """A quota binds from any ancestor, in either version of cgroups."""
    for line in kernel_text(membership).splitlines() or ["0::/"]:
        _, controllers, group = line.split(":", 2)
        if controllers and "cpu" not in controllers.split(","):
            continue
        parts = [part for part in group.split("/") if part]
        for depth in range(len(parts) + 1):
            folder = os.path.join(cgroups, "cpu" if controllers else "", *parts[:depth])
            words = (
                kernel_text(f"{folder}/cpu.max")
                or kernel_text(f"{folder}/cpu.cfs_quota_us")
                + kernel_text(f"{folder}/cpu.cfs_period_us")
            ).split()
            if len(words) == 2 and all(word.isdigit() and int(word) for word in words):
                yield int(words[0]) / int(words[1])


def calm_the_collector() -> None:
    """A check makes millions of tuples and no cycles, so collecting often is wasted work."""
    gc.set_threshold(100_000, 50, 100)
    atexit.register(gc.freeze)  # the last collections took a tenth of a short run
