"""Incidents with a known truth, in memory: a record, a cached copy and an origin, each harmed."""

import gzip
import io
import itertools
import tarfile
import zipfile
from dataclasses import dataclass

from inspector.model.entry import Trait
from tests.support.scenes import payload

BLOCK = 4096
PAGE = b"<!DOCTYPE html><html><title>502 Bad Gateway</title></html>"


def _tarred(data):
    archive, member = io.BytesIO(), tarfile.TarInfo("member")
    member.size = len(data)
    with tarfile.open(fileobj=archive, mode="w") as writer:
        writer.addfile(member, io.BytesIO(data))
    return archive.getvalue()


def _zipped(data):
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as writer:
        writer.writestr(zipfile.ZipInfo("member"), data)
    return archive.getvalue()


_DATA = payload("data", 5 * BLOCK + 700)
_SPARSE = _DATA + bytes(4 * BLOCK) + payload("more", 2 * BLOCK)
OBJECTS = {
    "opaque.bin": _DATA,
    "program": _DATA,
    "sparse.bin": _SPARSE,
    "disk.img": _DATA + bytes(4 * BLOCK),
    "blank.img": bytes(6 * BLOCK),
    "a.gz": gzip.compress(_DATA, mtime=0),
    "a.zip": _zipped(_DATA),
    "a.tar": _tarred(_SPARSE),
}
HARMS = (
    "good", "flipped", "rotten-zeros", "overwritten", "cut", "empty", "page", "zeros", "zero-tail",
    "hole", "doubled", "twice", "grew", "padded",
)  # fmt: skip


def harmed(true, how, rng):
    cut = rng.randrange(1, 4) * BLOCK
    if how == "flipped":
        at = rng.randrange(1000, 4 * BLOCK)
        return true[:at] + bytes([true[at] ^ 1 << rng.randrange(8)]) + true[at + 1 :]
    if how == "rotten-zeros":
        at, size = true.find(bytes(3 * BLOCK)), rng.choice((512, BLOCK))
        at = cut if at < 0 else at + -at % BLOCK
        return true[:at] + rng.randbytes(size) + true[at + size :]
    return {
        "good": lambda: true,
        "missing": lambda: None,
        "overwritten": lambda: rng.randbytes(len(true)),
        "cut": lambda: true[:cut],
        "empty": lambda: b"",
        "page": lambda: PAGE,
        "zeros": lambda: bytes(len(true)),
        "zero-tail": lambda: true[:cut].ljust(len(true), b"\0"),
        "hole": lambda: true[:cut] + bytes(BLOCK) + true[cut + BLOCK :],
        "doubled": lambda: true[: cut + 123] + true,
        "twice": lambda: true * 2,
        "grew": lambda: true + rng.randbytes(999),
        "padded": lambda: true + bytes(BLOCK),
    }[how]()


@dataclass(frozen=True)
class Incident:
    name: str
    record: str
    copy: str
    origin: str
    """How each was harmed. A `copy` of "none" makes it a checksum cache."""
    hashed: bytes
    held: bytes | None
    there: bytes | None
    listed: bytes | None
    """What the publisher hashed, if there is a list of expected hashes."""
    seen_stale: bool
    traits: int = 0
    size: int | None = None
    """As the record states it."""

    @property
    def true(self):
        return OBJECTS[self.name]

    def __str__(self):
        listed = {None: "none", b"": "of nothing"}.get(self.listed, "right")
        harms = f"record={self.record} copy={self.copy} origin={self.origin}"
        more = f"seen_stale={self.seen_stale} traits={self.traits} size={self.size}"
        return f"{self.name} {harms} expected={listed} {more}"


def incidents(name, rng):
    """Every pair of harms to the record and the origin, each with the telling kinds of copy."""
    true = OBJECTS[name]
    for record, origin in itertools.product((*HARMS, "as-origin"), (*HARMS, "missing")):
        there = harmed(true, origin, rng)
        hashed = (there or b"") if record == "as-origin" else harmed(true, record, rng)
        others = (*HARMS[1:], "missing")
        drawn = others if record == origin == "good" else [rng.choice(others), "missing"]
        for copy in ("none", "good", "as-recorded", "as-origin", *drawn):
            known = {"none": None, "as-recorded": hashed, "as-origin": there}
            held = known[copy] if copy in known else harmed(true, copy, rng)
            facts = name, record, copy, origin, hashed, held, there
            yield Incident(*facts, None, False)
            if rng.random() < 0.25:
                listed = rng.choice((true, true, b"", None))
                yield Incident(*facts, listed, listed is None)
            if record == "cut":
                yield Incident(*facts, None, False, size=len(true))
            if record == "good" and held is not None:
                yield Incident(*facts, None, False, Trait.ADDRESSED)
            if record == origin == copy == "good":
                yield Incident(*facts, None, False, Trait.MUTABLE)
