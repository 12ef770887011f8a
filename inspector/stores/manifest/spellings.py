"""Reads the text of one record, in each of the ways that tools write it.

Most patterns are left to the cache of `re`, so that a plain manifest never pays to compile them.
"""

from __future__ import annotations

import re
from collections.abc import Sequence

from inspector.model.digest import SIZES, UNKNOWN, algorithm_named, parse_digest
from inspector.stores.manifest.record import ManifestRecord, Spelling

_HEX_LENGTHS = frozenset(size * 2 for size in SIZES.values())
# Where files were joined into one, a byte order mark may begin any line.
_GNU = re.compile(
    r"(?s)\ufeff?[ \t]*(\\?)([0-9a-fA-F]{8,128})(?: [ *]| ?\t+\*?| |\xa0[ \xa0*]?)(.+)"
)
_WORD = r"[A-Za-z0-9+/:=_-]{8,150}"
_TAG = r"[A-Za-z][A-Za-z0-9/_-]{1,19}"
_ESCAPES = {"\\\\": "\\", "\\n": "\n", "\\r": "\r"}
_CUT_MARKS = ("...", "\u2026")

CERTUTIL_START = r"(?i)(\w{3,6})[ -]hash (?:of file|of|von|de) (.+):"
LIST_START = r"Algorithm +: \w+ *"
GPG_START = r"(?:(.+): ?)?( *[0-9A-F]{2,8}(?:  ?[0-9A-F]{2,8})+)"


def read_record(text: str, *, loose: bool) -> ManifestRecord | None:
    """`text` is one line, or the lines of one block. `loose` admits the `LOOSE` spellings."""
    if "\0" in text:
        return None
    return (
        _gnu(text)
        or _tagged(text)
        or _bare(text)
        or _wheel_row(text)
        or _powershell(text)
        or (_certutil(text) if "\n" in text else None)
        or _gpg(text)
        or _size_first(text)
        or (_loose(text) if loose else None)
    )


def read_hashdeep_row(text: str, columns: Sequence[str]) -> ManifestRecord | None:
    cells = text.split(",", len(columns) - 1)
    if len(cells) < len(columns) or not cells[-1] or "\0" in text:
        return None
    record = ManifestRecord(Spelling.HASHDEEP, cells[-1], "", (0, 0))
    record.several = len(set(columns[:-1]) - {"size"}) > 1
    start, digests = 0, []
    for column, cell in zip(columns[:-1], cells, strict=False):
        span = (start, start + len(cell))
        start += len(cell) + 1
        if column == "size":
            if not re.fullmatch(r"[0-9]{1,19}", cell):
                return None
            record.size, record.size_span = int(cell), span
        elif algorithm := algorithm_named(column):
            if not (digest := parse_digest(cell, algorithm)):
                return None
            digests.append(digest)
            if len(digest.hex) > len(record.hex):
                record.hex, record.span, record.algorithm = digest.hex, span, algorithm
    record.others = tuple(digest for digest in digests if digest.algorithm != record.algorithm)
    if not record.hex:
        record.problem = _cannot_compute(", ".join(name for name in columns[:-1] if name != "size"))
    return record


def looks_like_a_record(text: str) -> bool:
    """Whether a line that could not be read is a broken record rather than prose."""
    start = (
        rf"\s*\\?(?:\S{{0,64}}?[0-9a-fA-F]{{16}}|({_TAG}) {{0,9}}\(.*\) ?=|[0-9]+,[0-9a-f]{{8}})"
    )
    found = re.match(start, text)
    return "\0" in text or bool(found and "://" not in found[0])


def _unescaped(name: str) -> str:
    return re.sub(r"\\[\\nr]", lambda found: _ESCAPES[found[0]], name)


def _cannot_compute(tag: str) -> str:
    return f"Its hash is {tag}, which cache-inspector cannot compute."


def _gnu(text: str) -> ManifestRecord | None:
    found = _GNU.fullmatch(text)
    if not found or len(found[2]) not in _HEX_LENGTHS or len(found[2]) == 8:
        return None
    escaped, digits, name = found.groups()
    if not name.strip(" *") and text[found.end(2) :] in ("  ", " *"):
        return None  # cut off just before the name
    record = ManifestRecord(Spelling.GNU, name, digits.lower(), found.span(2), exact=bool(escaped))
    if escaped:
        record.name = _unescaped(name)
    elif text[0] == " " and (sized := re.fullmatch(r" \w+( +[0-9]{1,19}) (\S+)", text)):
        # Debian's Release and .dsc files indent by one space, and put the size between.
        record.spelling, record.name = Spelling.SIZED, sized[2]
        record.size, record.size_span = int(sized[1]), sized.span(1)
    return record


def _loose(text: str) -> ManifestRecord | None:
    """A name may itself look like a short hash, so the longer of two readings wins."""
    readings = [record for record in (_short(text), _name_first(text)) if record]
    return max(readings, key=lambda record: len(record.hex), default=None)


def _short(text: str) -> ManifestRecord | None:
    found = re.fullmatch(rf"({_WORD})(?: [ *]|\t)(.+)", text)
    if not found or not (digest := parse_digest(found[1].removeprefix("XXH3_"))):
        return None
    return ManifestRecord(Spelling.SHORT, found[2], digest.hex, found.span(1), digest.algorithm)


def _size_first(text: str) -> ManifestRecord | None:
    found = re.fullmatch(r"( *[0-9]{1,19})  ([0-9a-f]{32,128})  (.+)", text)
    if not found or len(found[2]) not in _HEX_LENGTHS or found.end(1) < 10:
        return None
    size, size_span = int(found[1]), found.span(1)
    return ManifestRecord(
        Spelling.SIZED, found[3], found[2], found.span(2), UNKNOWN, size, size_span
    )


def _tagged(text: str) -> ManifestRecord | None:
    pattern = rf"(?s)\ufeff?[ \t]*(\\?)({_TAG}) {{0,9}}\((.+)\) ?= ?([\w+/:=-]{{8,200}})[ \t]*"
    found = re.fullmatch(pattern, text) if "=" in text else None
    if not found:
        return None
    escaped, tag, name, word = found.groups()
    name = _unescaped(name) if escaped else name
    record = ManifestRecord(Spelling.TAGGED, name, "", found.span(4), exact=bool(escaped))
    if not (algorithm := algorithm_named(tag)):
        record.problem = _cannot_compute(tag)
        return record if len(word) >= 16 and tag[0].isupper() else None
    if not (digest := parse_digest(word.replace(":", ""), algorithm)):
        return None
    record.hex, record.algorithm = digest.hex, algorithm
    return record


def _bare(text: str) -> ManifestRecord | None:
    pattern = rf"\ufeff?\s*(?:(?:({_TAG}) ?)?(?:\(stdin\))?(?:: |= | = ))?({_WORD})(?: \*|\s*)"
    found = re.fullmatch(pattern, text)
    if not found:
        return None
    algorithm = algorithm_named(found[1]) if found[1] else UNKNOWN
    digest = None if algorithm is None else parse_digest(found[2], algorithm)
    # Any long word is base64 of something, so it takes padding or a tag to count.
    if not digest or not (digest.algorithm or found[2].lower() == digest.hex or "=" in found[2]):
        return None
    return ManifestRecord(
        Spelling.BARE, "", digest.hex, _span_of_digits(found, 2, digest.hex), digest.algorithm
    )


def _span_of_digits(found: re.Match[str], group: int, digits: str) -> tuple[int, int]:
    """The span of a hash without the tag before it, whose letters could pass for hex."""
    start, end = found.span(group)
    return (end - len(digits), end) if found[group].lower().endswith(digits) else (start, end)


def _name_first(text: str) -> ManifestRecord | None:
    """Reads SFV, Pooch's registries, and RHash's lines with several hashes."""
    rest = text.rstrip()
    if len(parts := rest.rsplit(None, 1)) == 2 and re.match(r"[a-z0-9]+://", parts[1]):
        rest = parts[0]
    record = None
    while len(parts := rest.rsplit(None, 1)) == 2 and (found := re.fullmatch(_WORD, parts[1])):
        digest = parse_digest(parts[1])
        if not digest or not (digest.algorithm or parts[1].lower() == digest.hex):
            break
        start = len(rest) - len(parts[1])
        # RHash puts two spaces before each hash; after one, the word is part of the name.
        if record and not rest[:start].endswith("  "):
            break
        several = record is not None
        if not record or len(digest.hex) >= len(record.hex):
            first, last = _span_of_digits(found, 0, digest.hex)
            spelling = Spelling.SFV if len(digest.hex) == 8 else Spelling.NAME_FIRST
            record = ManifestRecord(spelling, "", digest.hex, (start + first, start + last))
            record.algorithm = digest.algorithm
        record.several, rest = several, parts[0]
    if record:
        record.name = rest.removeprefix("\ufeff")
    return record


def _wheel_row(text: str) -> ManifestRecord | None:
    pattern = r"(.+),(\w{3,9})=([\w+/-]{16,128}={0,2}),([0-9]{0,19})"
    found = re.fullmatch(pattern, text) if "=" in text else None
    algorithm = found and algorithm_named(found[2])
    if not found or not algorithm or not (digest := parse_digest(found[3], algorithm)):
        return None
    record = ManifestRecord(
        Spelling.RECORD, _unquoted(found[1]), digest.hex, found.span(3), algorithm
    )
    if found[4]:
        record.size, record.size_span = int(found[4]), found.span(4)
    return record


def _unquoted(cell: str) -> str:
    quoted = len(cell) > 1 and cell[0] == cell[-1] == '"'
    return cell[1:-1].replace('""', '"') if quoted else cell


def _powershell(text: str) -> ManifestRecord | None:
    if not text.lstrip('" ').upper().startswith(("SHA", "MD5", "RIPEMD", "ALGORITHM")):
        return None
    word = "[0-9A-Fa-f]{16,128}(?:\\.{3}|\u2026)?"
    between = '[" ]*[,;\\t][" ]*'
    found = (
        re.fullmatch(rf"([A-Z][A-Z0-9]{{2,11}}) +({word})(?: +(.*)|)", text)
        or re.fullmatch(rf'[" ]*(\w{{3,12}}){between}({word})[" ]*[,;\t] *(.*)', text)
        or re.fullmatch(r"(?s)Algorithm +: (\w+) *\nHash +: (\w[\w\s]*)\nPath +: ?(.*)", text)
    )
    if not found or not (algorithm := algorithm_named(found[1])):
        return None
    name = (found[3] or "").rstrip(" \t,;")
    while name.endswith((',""', ';""')):  # empty cells that a spreadsheet added
        name = name[:-3]
    if name.count('"') % 2:
        return None  # a CSV row that ends inside its last cell
    name = _unquoted(re.sub(r"\n {0,12}", "", name)).strip()
    record = ManifestRecord(Spelling.POWERSHELL, name, "", found.span(2), algorithm)
    if found[2].endswith(_CUT_MARKS) or name.endswith(_CUT_MARKS):
        record.problem = (
            "PowerShell cut this row to fit its window: save the hashes with Export-Csv instead."
        )
        return record
    return _with_spaced_hash(record, found[2])


def _certutil(text: str) -> ManifestRecord | None:
    found = re.fullmatch(rf"{CERTUTIL_START} *\n([0-9a-f ]+)(?:\nCertUtil:.*)?", text)
    if not found:
        return None
    record = ManifestRecord(Spelling.CERTUTIL, found[2], "", found.span(3))
    if not (algorithm := algorithm_named(found[1])):
        record.problem = _cannot_compute(found[1])
        return record
    record.algorithm = algorithm
    return _with_spaced_hash(record, found[3])


def _gpg(text: str) -> ManifestRecord | None:
    found = re.fullmatch(r"(?:([^\n]+):(?= |\n))?(\s*[0-9A-F]{2,8}(?:\s+[0-9A-F]{2,8}){3,})", text)
    if not found:
        return None
    return _with_spaced_hash(
        ManifestRecord(Spelling.GPG, found[1] or "", "", found.span(2)), found[2]
    )


def _with_spaced_hash(record: ManifestRecord, spaced: str) -> ManifestRecord | None:
    digits = "".join(spaced.split()).lower()
    digest = parse_digest(digits, record.algorithm)
    record.hex = digits
    return record if digest and digest.hex == digits and len(digits) >= 32 else None
