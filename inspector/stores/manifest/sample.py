"""Reads the start of a manifest, to learn its encoding, its line ends and its spelling."""

from __future__ import annotations

import os
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import BinaryIO

from inspector.model.encoding import TextEncoding, sniff_encoding
from inspector.model.entry import Flaw
from inspector.model.errors import cannot_read
from inspector.model.verdict import Cause
from inspector.stores.manifest.lines import LONGEST_LINE, decoded, separator_in
from inspector.stores.manifest.record import LOOSE, ManifestRecord, Spelling
from inspector.stores.manifest.scanner import SIGNED_START, Scanner
from inspector.system.files import open_regular

BLOCK = 1 << 19
"""How many bytes are read at once. They hold a line of the greatest length, even in UTF-32."""
_HEAD_RECORDS, _HEAD_PROSE = 100, 500
_SPREAD_PLACES, _SPREAD_BYTES = 16, 2048
_PROSE_LINES = 10
_SMALL = 4096
_PAGE = r"(?i)\s*<(?:!doctype|!--|\?xml|html|head|body|title|h1|error|pre|div)\b"
_HASH_COLUMN = r"(?i)hash|sum\b|digest|sha-?\d|md5|blake|crc|etag|integrity"


@contextmanager
def open_file(path: str) -> Iterator[BinaryIO]:
    """The file at `path`. Failing to open or read it is a `StoreError`."""
    try:
        with open(open_regular(path)[0], "rb") as file:
            yield file
    except OSError as error:
        raise cannot_read(path, error) from None


@dataclass(frozen=True)
class Sample:
    encoding: TextEncoding
    separator: str
    text: str
    """The beginning of the manifest."""
    scanner: Scanner
    """The scanner as it stood after the sample."""
    records: list[ManifestRecord]
    signed: bool
    whole: bool
    """Whether `records` are all that there are."""

    def new_scanner(self) -> Scanner:
        return Scanner(loose=self.scanner.loose, signed=self.signed)

    @property
    def spelling(self) -> Spelling:
        counts = Counter(record.spelling for record in self.records)
        return counts.most_common(1)[0][0] if counts else Spelling.GNU

    @property
    def label(self) -> str:
        parts = [str(self.spelling)]
        parts += ["NUL-separated"] if self.separator == "\0" else []
        parts += ["clearsigned"] if self.signed else []
        parts += [self.encoding.label] if self.encoding != TextEncoding() else []
        return ", ".join(parts)

    @property
    def from_windows(self) -> bool:
        return self.encoding.wide or "\r\n" in self.text

    @property
    def refusal(self) -> Flaw | None:
        """Why this is no manifest, to follow the file's name. A broken one has a cause."""
        if re.match(_PAGE, self.text):
            return Flaw("is a web page, not a list of hashes.", Cause.ERROR_PAGE)
        if self.records:
            return None
        if not self.text.strip():
            return Flaw("is empty.", Cause.EMPTY)
        if not self.text.strip("\0"):
            return Flaw("holds only zero bytes.", Cause.ZERO_FILLED)
        if len(self.text) > LONGEST_LINE and self.separator not in self.text[: LONGEST_LINE + 2]:
            return Flaw(f"begins with a line longer than the limit of {LONGEST_LINE:,} characters.")
        if re.fullmatch(r"\\?[0-9a-fA-F]+\s*", self.text) or (
            self.scanner.flaw and self.scanner.flaw.cause is Cause.TRUNCATED
        ):
            return Flaw("is cut off inside its first hash.", Cause.TRUNCATED)
        return Flaw("has no line with a hash and a file name.")

    @property
    def is_a_table(self) -> bool:
        """Whether its lines are rows of separated cells, which the index store reads better."""
        if not self.records or self.spelling not in (Spelling.GNU, Spelling.POWERSHELL, *LOOSE):
            return False
        title, first = self.scanner.title, self.records[0].raw
        if any(0 < title.count(mark) == first.count(mark) for mark in "\t,;|"):
            return re.search(_HASH_COLUMN, title) is not None
        return all(
            "\t" in record.name.strip() or record.name.endswith((",", ";", "|"))
            for record in self.records
        )


def sample_of(head: bytes, *, whole: bool, codec: str = "utf-8") -> Sample:
    """`head` is the first bytes of a manifest, and with `whole` all of them."""
    encoding = sniff_encoding(head, codec)
    texts = decoded([head], encoding)
    text = next(texts)
    separator = separator_in(text)
    text += "".join(texts) if whole else ""
    signed = SIGNED_START in text and bool(re.search(rf"(?m)^{SIGNED_START}\s*$", text))
    *lines, tail = text.split(separator)

    def read(*, loose: bool) -> Sample:
        scanner = Scanner(loose=loose, signed=signed)
        records: list[ManifestRecord] = []
        for line in lines:
            records += scanner.feed(line.rstrip("\r") if separator == "\n" else line)
            if len(records) >= _HEAD_RECORDS or scanner.passed_over > _HEAD_PROSE:
                return Sample(encoding, separator, text, scanner, records, signed, whole=False)
        records += scanner.finish(tail) if whole else []
        return Sample(encoding, separator, text, scanner, records, signed, whole)

    strict = read(loose=False)
    if strict.records and not strict.scanner.passed_over:
        return strict
    loose = read(loose=True)
    gained = sum(record.spelling in LOOSE for record in loose.records)
    prose = loose.scanner.passed_over - _PROSE_LINES
    is_mostly_loose = gained > max(len(strict.records), prose) and gained >= loose.scanner.unread
    return loose if is_mostly_loose else strict


def sample_file(file: BinaryIO, codec: str = "utf-8") -> tuple[Sample, bytes]:
    """The sample of an open manifest, and the bytes that were read for it."""
    head = file.read(_SMALL)  # asking for a whole block is slow, and most sidecars are tiny
    head += file.read(BLOCK - _SMALL) if len(head) == _SMALL else b""
    return sample_of(head, whole=len(head) < BLOCK, codec=codec), head


def spread_records(file: BinaryIO, sample: Sample) -> list[ManifestRecord]:
    """Records from all over the file, since its first ones may all lie in one lost folder."""
    if sample.whole:
        return []
    last_start = max(os.fstat(file.fileno()).st_size - _SPREAD_BYTES, 0)
    records: list[ManifestRecord] = []
    for place in range(1, _SPREAD_PLACES + 1):
        file.seek(last_start * place // _SPREAD_PLACES // 4 * 4)  # UTF-32 has 4-byte units
        text = next(decoded([file.read(_SPREAD_BYTES + 4)], sample.encoding))
        scanner = Scanner(loose=sample.scanner.loose, columns=sample.scanner.columns)
        records += scanner.scan(line.rstrip("\r") for line in text.split(sample.separator)[1:-1])
    return records
