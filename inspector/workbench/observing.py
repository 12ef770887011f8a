"""Watches a store's writer at work, to give an audit more evidence."""

from __future__ import annotations

import time
from collections.abc import Callable
from contextlib import closing

from inspector.model.typed_times import local_time
from inspector.probes.audit.observer import WriterObserver
from inspector.workbench.bench import Workbench


def observe_writer(
    bench: Workbench,
    seconds: float,
    should_stop: Callable[[], bool],
    *,
    on_ready: Callable[[], None],
    on_write: Callable[[str], None],
) -> WriterObserver:
    """Watch for `seconds`, or until `should_stop`. `on_write` gets a line for each write."""
    with closing(WriterObserver(bench.store)) as observer:
        on_ready()
        deadline = time.monotonic() + seconds
        while not should_stop() and (started := time.monotonic()) < deadline:
            for write in observer.look():
                at = local_time(write.at, bench.settings.zone, "%H:%M:%S.%f")[:-3]
                on_write(f"{at} {'X' if write.premature else '.'} {write.entry.key}: {write.story}")
            time.sleep(max(0.005, time.monotonic() - started))
    return observer
