"""Borg's config files, and its integrity data: an XXH64 that covers a file's name and length."""

from __future__ import annotations

import os
import re
import struct

import msgspec

from inspector.content.hashing import digest_of, has_digest, read_chunks
from inspector.model.digest import Digest
from inspector.model.entry import Entry, Recipe, Trait
from inspector.stores.common.records import read_small
from inspector.system.files import open_regular

CHECKED_BY_BORG = Trait.ADDRESSED | Trait.GIVEN | Trait.MUTABLE
"""Borg hashes what it writes and records that last, so a match also shows the file whole."""

_INDEX_HEADER = struct.Struct("<8siibb")
_is_xxh64 = re.compile(r"[0-9a-f]{16}").fullmatch


class UnknownAlgorithmError(Exception):
    """Holds the name of an algorithm that Borg 1 does not write."""


def parse_config(content: bytes) -> dict[str, dict[str, str]]:
    """Empty if Borg could not read it. No reason is given, since that would quote the key."""
    import configparser

    parser = configparser.ConfigParser(interpolation=None)
    try:
        parser.read_string(content.decode().replace("\r\n", "\n"))
    except (configparser.Error, UnicodeError, AttributeError):
        return {}
    return {name: dict(parser[name]) for name in parser.sections()}


def digests_in(record: str | bytes) -> dict[str, str]:
    """Raises `ValueError` if the record is garbled, or `UnknownAlgorithmError`."""
    found = msgspec.json.decode(record)
    if not isinstance(found, dict) or not isinstance(found.get("algorithm"), str):
        raise ValueError
    if found["algorithm"] != "XXH64":
        raise UnknownAlgorithmError(found["algorithm"][:20])
    digests = found.get("digests")
    if not isinstance(digests, dict) or "final" not in digests:
        raise ValueError
    if not all(isinstance(digest, str) and _is_xxh64(digest) for digest in digests.values()):
        raise ValueError
    return digests


def recorded_entry(key: str, path: str, record: str, traits: int, part: str) -> Entry:
    """The entry of a file that `record` covers. Raises as `digests_in` does."""
    digests, name = digests_in(record), os.path.basename(path)
    recipe: Recipe = ((0, _label(name)),)
    size = None
    if header_digest := digests.get("HashHeader"):
        recipe += ((_INDEX_HEADER.size, f"{_label('HashHeader')}{_INDEX_HEADER.size}"),)
        size = _size_by_header(path, recipe, header_digest)
    recipe += ((-1, _label("final") + "{size}"),)
    digest, traits = Digest("xxh64", digests["final"]), traits | CHECKED_BY_BORG
    return Entry(key, key, digest, path, traits, record, size, part=part, recipe=recipe)


def is_intact(entry: Entry) -> bool:
    """For choosing what to trust or keep. Verdicts are not made here."""
    if entry.path is None or entry.recorded is None:
        return False
    try:
        descriptor, status = open_regular(entry.path)
        with open(descriptor, "rb") as file:
            return has_digest(read_chunks(file), entry.recorded, status.st_size, entry.recipe)
    except OSError:
        return False


def _size_by_header(path: str, recipe: Recipe, header_digest: str) -> int | None:
    """The length that an index's header calls for, if the header is the recorded one."""
    try:
        header = read_small(path, _INDEX_HEADER.size)
        _, _, buckets, key_size, value_size = _INDEX_HEADER.unpack(header)
    except (OSError, struct.error):
        return None
    if digest_of(header, "xxh64", recipe).hex != header_digest:
        return None
    return int(_INDEX_HEADER.size + buckets * (key_size + value_size))


def _label(text: str) -> str:
    return f"{len(text):10d}{text}"
