"""Decides what a repair may believe. The verdict, the headline and the plan go by these rules.

The origin is not taken for the truth, since it can be the corrupt side.
"""

from __future__ import annotations

from inspector.model.case import Case
from inspector.model.entry import Trait
from inspector.model.evidence import Reading
from inspector.model.verdict import SHOWN_WRONG, Cause, FormatCheck, Verdict

_TOO_SHORT = FormatCheck("it is shorter than the size that the record states", Cause.TRUNCATED)


def doubt_about(case: Case, reading: Reading | None) -> FormatCheck | None:
    """Say why these bytes may not be the true object, unless an authority vouches for them."""
    if reading is None or reading.has(case.expected):
        return None
    if case.entry.traits & Trait.VERBATIM and reading.has(case.recorded):
        return None
    # A recorded size may be that of the unpacked file, so a whole format outranks it.
    begins_as_recorded = reading.prefix_bytes is not None or reading.has(case.recorded)
    if begins_as_recorded and reading.size < (case.entry.size or 0) and not reading.is_whole:
        return reading.doubt or _TOO_SHORT
    return reading.doubt


def trusted_origin(case: Case) -> Reading | None:
    """Return the origin's object, if it is fit to blame a cached copy."""
    return None if doubt_about(case, case.origin) else case.origin


def is_failed_transfer(case: Case) -> bool:
    """Whether the cached copy is shown to be a cut, holed or doubled form of the object."""
    return case.evidence.failed_transfer and trusted_origin(case) is not None


def replacement(case: Case, verdict: Verdict) -> Reading | None:
    """Return the bytes that a repair would install, or whose hash it would record."""
    found = case.origin or case.cached
    if found is None or case.contradicts_expected(found):
        return None
    differs_from_record = case.recorded is not None and not found.has(case.recorded)
    if verdict is Verdict.DAMAGED and differs_from_record and not found.has(case.expected):
        return None  # The record is right, so other bytes are no cure.
    differs_from_copy = case.entry.path and found is case.origin and not case.cached_is_origins
    return found if differs_from_record or differs_from_copy else None


def objection(case: Case, verdict: Verdict) -> str:
    """Say in a sentence why the replacement is not proven. Say nothing if it is, or is absent."""
    if not (found := replacement(case, verdict)):
        return ""
    if doubt := doubt_about(case, found):
        whose = "origin's own object" if found is case.origin else "file"
        return f"The {whose} is {'broken' if found.is_broken else 'doubtful'}: {doubt.reason}."
    # Under the other verdicts nothing is claimed against the copy, and a person decides.
    if verdict in SHOWN_WRONG and found is case.origin and not _copy_may_go(case):
        return "Nothing shows the origin's object to be better than the cached copy."
    return ""


def _copy_may_go(case: Case) -> bool:
    """Whether more than a difference from the origin speaks against the cached copy."""
    if not (copy := case.cached) or case.cached_is_origins:
        return True
    if case.contradicts_expected(copy) or is_failed_transfer(case) or copy.is_broken:
        return True
    if not case.origin_has_record:
        return False
    # If the copy begins with the recorded bytes, the record and the origin may both be cut.
    return copy.prefix_bytes is None or bool(case.entry.traits & Trait.ADDRESSED)
