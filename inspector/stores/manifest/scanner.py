"""Follows a manifest line by line: headers, comments, blocks, a signature, and what is broken."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator

from inspector.model.digest import UNKNOWN, algorithm_named
from inspector.model.entry import Flaw
from inspector.model.text import count
from inspector.model.verdict import Cause
from inspector.stores.manifest import spellings
from inspector.stores.manifest.record import ManifestRecord, Spelling

LONGEST_LINE = 65_536
"""The limit in characters. A longer line is held only in part, and is never a record."""
SIGNED_START = "-----BEGIN PGP SIGNED MESSAGE-----"
_SIGNATURE_START = "-----BEGIN PGP SIGNATURE-----"
_ARMOUR = (SIGNED_START, "", _SIGNATURE_START, "-----END PGP SIGNATURE-----")
"""The lines that divide a clearsigned message, in order. The blank one ends its headers."""
_HEADING = r"(?i)\W*(?:checksums-)?([a-z][\w/-]{1,12}?)[ -]?(?:(?:check)?sums?|hash(?:es)?)?\W*"
_RHASH_COMMENT = (
    r";(?P<size> +[0-9]{1,19})  (?P<minute>\d\d:\d\d)\.(?P<second>\d\d)"
    r" (?P<day>\d{4}-\d\d-\d\d) (?P<name>.+)"
)
_DECORATION = (
    r"(?i)[-=_*~`,;\"\s\x1a]*|```\w+|CertUtil: .*"
    r"|\"?Algorithm[\",;\s]+Hash(?:[\",;\s]+Path)?[\",;\s]*"
)
_GPG_CONTINUATION = r" *[0-9A-F]{2,8}(?:  ?[0-9A-F]{2,8})*"
_LONGEST_BLOCK = 64


class Scanner:
    """Is fed the lines of one manifest in order, and gives back their records."""

    def __init__(self, *, loose: bool, signed: bool = False, columns: tuple[str, ...] = ()) -> None:
        self.loose = loose
        self.columns = columns
        """The columns that a hashdeep header names."""
        self.invoked_from = ""
        """The folder in which hashdeep was run."""
        self.line_number = 0
        self.last: ManifestRecord | None = None
        self.between_records = False
        """The last line was a whole record, so the caller may read more like it by itself."""
        self.title = ""
        """The last line of prose above the first record."""
        self.unread = 0
        """How many lines should have been records and could not be read."""
        self.passed_over = 0
        """How many lines were prose or damage."""
        self._first_unread, self._cause, self._overlong = 0, Cause.ALTERED, False
        self._signed = signed
        self._awaited_armour = list(_ARMOUR) if signed else []
        self._heading = UNKNOWN
        self._block: list[str] = []
        """The lines so far of a record that takes several."""
        self._block_start, self._continuation = 0, ""
        self._rhash_comments: dict[str, tuple[int, re.Match[str]]] = {}

    def scan(self, lines: Iterable[str], tail: str = "") -> Iterator[ManifestRecord]:
        """The records of a whole text."""
        for line in lines:
            yield from self.feed(line)
        yield from self.finish(tail)

    def feed(self, line: str) -> list[ManifestRecord]:
        """The records that this line completes."""
        self.line_number += 1
        self.between_records = False
        if len(line) > LONGEST_LINE:
            done = self._flush()
            self._overlong = self._overlong or not self.unread
            self._note_unread(line, self.line_number)
            return done
        if self._signed:
            if not self._is_in_signed_part(line):
                return self._flush()
            line = line.removeprefix("- ")
        if 0 < len(self._block) < _LONGEST_BLOCK and re.fullmatch(self._continuation, line):
            self._block.append(line)
            return []
        return self._flush() + self._start(line)

    def finish(self, tail: str) -> list[ManifestRecord]:
        """The last records. `tail` is the text after the last line end."""
        unread_before, previous, number = self.unread, self.last, self.line_number + 1
        records = (self.feed(tail.rstrip("\r")) if tail else []) + self._flush()
        if tail and records and previous and _is_shortened(records[-1], previous):
            self.reject(records.pop())
        if self._awaited_armour and not self.unread:
            self._note_unread("", number)
        if not unread_before and self._cause is Cause.ALTERED:
            self._cause = Cause.TRUNCATED
        return records

    def reject(self, record: ManifestRecord) -> None:
        """Count the last record as unread after all: it only looked whole."""
        self._note_unread("", record.lines[-1], Cause.TRUNCATED)

    @property
    def flaw(self) -> Flaw | None:
        if not self.unread:
            return None
        line = f"line {self._first_unread:,}"
        if self._cause is Cause.ZERO_FILLED:
            reason = f"The manifest holds zero bytes in place of text, from {line}"
        elif self._overlong:
            reason = (
                f"The manifest's {line} is longer than the limit of {LONGEST_LINE:,} characters"
            )
        elif self._cause is Cause.TRUNCATED:
            reason = f"The manifest is cut off at {line}"
        elif self.unread == 1:
            reason = f"The manifest's {line} cannot be read as a record"
        else:
            reason = f"{count(self.unread, 'line')} of the manifest cannot be read, from {line}"
        return Flaw(f"{reason}, so files that it should list may go unchecked.", self._cause)

    def _is_in_signed_part(self, line: str) -> bool:
        if self._awaited_armour[:1] == [line.rstrip()]:
            del self._awaited_armour[0]
            return False
        return self._awaited_armour[:1] == [_SIGNATURE_START]

    def _start(self, line: str) -> list[ManifestRecord]:
        bare, number = line.strip().lstrip("\ufeff"), self.line_number
        if not bare:
            return []
        if bare.startswith(("#", ";", "%%%%")):
            # A name may begin with either sign, and RECORD has no comments.
            record = spellings.read_record(line, loose=False) if "," in line else None
            if record and record.spelling is Spelling.RECORD:
                return self._accept(record, line, (number,))
            self._read_comment(bare, line, number)
            return []
        if self.columns:
            return self._accept(spellings.read_hashdeep_row(line, self.columns), line, (number,))
        record = spellings.read_record(line, loose=self.loose)
        if not record or record.spelling in (Spelling.GPG, Spelling.SFV):
            self._continuation = _continuation_of(line, record)
            if self._continuation:
                self._block, self._block_start = [line], number
                return []
        self.between_records = bool(record and record.name and not self._rhash_comments)
        return self._accept(record, line, (number,))

    def _flush(self) -> list[ManifestRecord]:
        if not self._block:
            return []
        text = "\n".join(self._block)
        numbers = tuple(range(self._block_start, self._block_start + len(self._block)))
        self._block = []
        return self._accept(spellings.read_record(text, loose=self.loose), text, numbers)

    def _accept(
        self, record: ManifestRecord | None, text: str, numbers: tuple[int, ...]
    ) -> list[ManifestRecord]:
        # Among named records, a bare hash is one that lost its name.
        if not record or (not record.name and self.last and self.last.name):
            self._pass_over(text, numbers[0])
            return []
        record.raw, record.lines, record.heading = text, numbers, self._heading
        if record.name in self._rhash_comments:
            _join_comment(record, *self._rhash_comments.pop(record.name))
        self.last = record
        return [record]

    def _read_comment(self, bare: str, line: str, number: int) -> None:
        if "\0" in line:
            self._note_unread(line, number)
        elif bare.startswith("%%%%") and bare.endswith(",filename"):
            self.columns = tuple(bare[4:].strip().split(","))
        elif bare.startswith("## Invoked from: "):
            self.invoked_from = bare.partition(": ")[2]
        elif bare[0] == ";" and (found := re.fullmatch(_RHASH_COMMENT, line)):
            self._rhash_comments[found["name"].strip()] = (number, found)
        else:
            self._take_heading(bare)

    def _take_heading(self, text: str) -> bool:
        """Whether the text names an algorithm. If so, it holds for the records below."""
        found = re.fullmatch(_HEADING, text) if len(text) < 100 else None
        algorithm = algorithm_named(found[1]) if found else None
        self._heading = algorithm or self._heading
        return algorithm is not None

    def _pass_over(self, text: str, number: int) -> None:
        """Text that is no record is a decoration, a heading, a title, or damage."""
        if re.fullmatch(_DECORATION, text) or (text[-1] == ":" and self._take_heading(text)):
            return
        if text.endswith(",,") and (not self.last or self.last.spelling is Spelling.RECORD):
            return  # RECORD has no hash for itself, nor for compiled files
        if spellings.looks_like_a_record(text):
            self._note_unread(text, number)
        elif len(text.split()) > 1 and "(" not in text and self._take_heading(text):
            return
        elif not self.last:
            self._take_heading(text)
            self.title = text
            self.passed_over += 1
        elif not self._signed:  # a signature shows that prose is meant to be there
            self._note_unread(text, number)

    def _note_unread(self, text: str, number: int, cause: Cause = Cause.ALTERED) -> None:
        if not self.unread:
            self._first_unread = number
            self._cause = Cause.ZERO_FILLED if "\0\0" in text else cause
        self.unread += 1
        self.passed_over += 1


def _continuation_of(line: str, record: ManifestRecord | None) -> str:
    """The pattern of the further lines of the block that `line` opens; empty if it opens none."""
    if re.fullmatch(spellings.GPG_START, line):
        return _GPG_CONTINUATION
    if record:
        return ""
    if re.fullmatch(spellings.CERTUTIL_START, line.rstrip()):
        return r"[0-9a-fA-F ]{32,}|CertUtil:.*"
    if re.fullmatch(spellings.LIST_START, line):
        return r"(?:Hash +:|Path +:| {12}).*"
    # After a long name, gpg begins the hash on a line of its own.
    return _GPG_CONTINUATION if line.endswith(":") else ""


def _is_shortened(record: ManifestRecord, previous: ManifestRecord) -> bool:
    """Whether its hash was cut, at a length where it passes for one of another algorithm."""
    ends_in_hash = record.span[1] == len(record.raw)
    return ends_in_hash and not record.algorithm and len(record.hex) < len(previous.hex)


def _join_comment(record: ManifestRecord, number: int, comment: re.Match[str]) -> None:
    """RHash keeps a file's size and mtime in a comment, which is thus part of its record."""
    shift = len(comment.string) + 1
    record.raw, record.lines = f"{comment.string}\n{record.raw}", (number, *record.lines)
    record.span = (record.span[0] + shift, record.span[1] + shift)
    record.size, record.size_span = int(comment["size"]), comment.span("size")
    record.mtime = f"{comment['day']}T{comment['minute']}:{comment['second']}"
