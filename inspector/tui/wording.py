"""Explains each verdict, and which key to press next, to someone who is new to them."""

from __future__ import annotations

from inspector.model.verdict import Verdict
from inspector.workbench.reports.headline import Next

MEANINGS = {
    Verdict.POISONED: "The cache's record is shown to be wrong.",
    Verdict.DAMAGED: "The cached bytes are shown to be wrong.",
    Verdict.MISSING: "The record names bytes that are not there.",
    Verdict.ORIGIN_CORRUPT: "The origin is wrong, not the cache. Do not evict.",
    Verdict.WRONG_SOURCE: "Recorded from another origin: fix the configuration.",
    Verdict.MISMATCH: "Record and object differ; nothing shows which is right.",
    Verdict.STALE: "The object changed after it was recorded.",
    Verdict.SUSPECT: "Written around an interruption, and not confirmed.",
    Verdict.UNVERIFIABLE: "It could not be checked.",
    Verdict.IN_FLIGHT: "It is being written.",
    Verdict.PARTIAL: "What is left of a transfer that never finished.",
    Verdict.EXPIRED: "Its owner will drop or rehash it by itself.",
    Verdict.UNCHECKED: "The check has not reached it yet.",
    Verdict.OK: "Every comparison that was made agrees.",
}

_ADVICE = {
    Next.REPAIR: ("r", "to repair"),
    Next.DECIDE: ("enter", "for the evidence"),
    Next.RESCUE: ("i", "for how to rescue the good copies"),
    Next.CONFIRM: ("o", "to compare with the origin"),
    Next.NAME_ORIGIN: ("i", "for how to name an origin"),
}


def advice(step: Next, *, can_repair: bool) -> tuple[str, str] | None:
    """The key to press, and what for."""
    return _ADVICE.get(Next.DECIDE if step is Next.REPAIR and not can_repair else step)
