"""Runs the drill against an agent whose cache is read as the settings say."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from dataclasses import asdict

from inspector.probes.drill.inspection import Cache
from inspector.probes.drill.trials import run_drill
from inspector.workbench.opening import store_options
from inspector.workbench.profile import with_profile
from inspector.workbench.reports import json_output
from inspector.workbench.settings import Settings

_RESULTS = {True: "pass", False: "fail", None: "skip"}


def trials(
    settings: Settings, command: Sequence[str], timeout: float
) -> Iterator[json_output.Record]:
    """Yield each trial's record as it ends. One run of the agent may take `timeout` seconds."""
    settings = with_profile(settings)
    cache = Cache(os.path.abspath(settings.path), store_options(settings), settings.kind)
    for outcome in run_drill(cache, command, timeout):
        result, proof = _RESULTS[outcome.passed], json_output.text(outcome.proof)
        yield asdict(outcome) | {"result": result, "proof": proof}
