"""Answers the questions that the judge's rules ask about an entry and its evidence."""

from __future__ import annotations

from inspector.model.entry import Entry, Trait
from inspector.model.evidence import Evidence, Reading, Side
from inspector.model.proof import change_after_record
from inspector.model.verdict import Cause, FormatCheck


class Case:
    def __init__(self, entry: Entry, evidence: Evidence) -> None:
        self.entry, self.evidence = entry, evidence
        self.recorded = evidence.record_of(entry)
        self.cached, self.origin = evidence.cached, evidence.origin
        self.fresh = evidence.fresh_of(entry)
        self.expected = None if self.refutes_expected else evidence.expected_of(entry)
        # Against a sign of damage, an expected hash stands only if it comes from an authority.
        readings = filter(None, (self.cached, self.origin))
        if any(each.has(self.expected) and (each.doubt or each.is_broken) for each in readings):
            self.expected = evidence.authority_of(entry)

    @property
    def refutes_expected(self) -> FormatCheck | None:
        """Return the check that shows the object whole, though the hash of nothing is expected."""
        for reading in (self.cached, self.origin) if self.evidence.expects_nothing else ():
            if reading and reading.is_whole:
                return reading.shape
        return None

    def contradicts_record(self, reading: Reading | None) -> bool:
        """Whether `reading` lacks the recorded hash. With no record, the cached bytes stand in."""
        if reading is None:
            return False
        if self.recorded is None:
            return bool(self.cached) and reading is self.origin and not self.cached_is_origins
        return not reading.has(self.recorded)

    def contradicts_expected(self, reading: Reading | None) -> bool:
        return reading is not None and self.expected is not None and not reading.has(self.expected)

    @property
    def cached_is_origins(self) -> bool:
        return self.cached is not None and self.cached.same_bytes(self.origin)

    @property
    def cached_has_record(self) -> bool:
        return self.cached is not None and self.cached.has(self.recorded)

    @property
    def origin_has_record(self) -> bool:
        return self.origin is not None and self.origin.has(self.recorded)

    @property
    def is_expected(self) -> bool:
        """Whether the record, or with none the bytes, is what the authority expects."""
        if self.expected is None:
            return False
        return self.expected == self.recorded or any(
            reading.has(self.expected) and not self.contradicts_record(reading)
            for reading in (self.cached, self.origin)
            if reading
        )

    @property
    def superseded(self) -> str | None:
        """Say what shows that the origin has a newer version, if the owner will notice that."""
        if not (self.entry.traits & Trait.SELF_HEALING and self.origin):
            return None
        # Under a name that is its hash, an object has no other version.
        if not self.entry.has_validator:
            return None
        if not self.contradicts_record(self.origin):
            return None
        return change_after_record(self.entry, self.evidence, self.origin, exactly=True)

    @property
    def change(self) -> tuple[Reading, str] | None:
        """Return the object that changed after it was recorded, and a clause that shows it."""
        readings = [self.origin, self.cached]
        if self.origin and self.origin.mtime is not None and self.cached_is_origins:
            readings.pop()  # A late copy of an unchanged object is no change to the object.
        for reading in readings:
            if not reading or not self.contradicts_record(reading):
                continue
            if clause := change_after_record(self.entry, self.evidence, reading):
                return reading, clause
            if self.side_of(reading) in self.evidence.seen_changed:
                return reading, "as an earlier check saw"
        return None

    def side_of(self, reading: Reading) -> Side:
        return Side.ORIGIN if reading is self.origin else Side.CACHED

    @property
    def broken(self) -> FormatCheck | None:
        """Return the check that shows the fresh bytes broken, unless other evidence outranks it."""
        check = self.fresh.shape if self.fresh else None
        if not check or not check.cause or self.is_expected:
            return None
        if check.cause is not Cause.ERROR_PAGE and (self.cached_is_origins or not self.cached):
            return None
        return check
