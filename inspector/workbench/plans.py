"""What the front ends need to ask for a repair plan, or to use a saved one."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import replace

from inspector.model.plan import Plan, Skip
from inspector.repair.plan.plan_file import load_plan
from inspector.repair.plan.preflight import require_same_store
from inspector.repair.plan.remedies import ASKS, Request
from inspector.workbench.settings import Settings

__all__ = ["ASKS", "Request", "as_planned", "load_plan", "require_same_store", "skips_by_reason"]


def as_planned(settings: Settings, plan: Plan) -> Settings:
    """Add the origin that a saved plan was made with, unless the settings name their own."""
    if settings.origin or settings.online:
        return settings
    # A plan file may come from anywhere, so it must not supply a command to run.
    origin = None if (plan.origin or "").startswith("cmd:") else plan.origin
    return replace(settings, origin=origin, online=plan.online, any_source=plan.any_source)


def skips_by_reason(plan: Plan) -> dict[str, list[Skip]]:
    by_reason = defaultdict(list)
    for skip in plan.skipped:
        by_reason[skip.reason].append(skip)
    return by_reason
