"""Confirms an entry from the hashes that its origin states, with no download."""

from __future__ import annotations

from collections.abc import Sequence

from inspector.content.hashing import CHUNK, Hasher, new_hasher
from inspector.content.multipart import PartedHasher, likely_part_sizes
from inspector.model.digest import Digest
from inspector.model.entry import Entry
from inspector.model.evidence import Reading
from inspector.origins.base import Claim, ObjectInfo, Origin
from inspector.triage.evidence.cached_copy import open_cached
from inspector.triage.job import Heartbeat


def stated_reading(
    entry: Entry,
    cached: Reading | None,
    wanted: Sequence[Digest],
    origin: Origin,
    address: str,
    info: ObjectInfo,
    heartbeat: Heartbeat,
) -> Reading | None:
    """The object's reading, if what `info` states shows it to be the cache's and to have `wanted`.

    None accuses nobody: only a download can.
    """
    claims = [Claim(info.checksum), *info.claims] if info.checksum else list(info.claims)
    if not claims or info.size is None or entry.recipe:
        return None
    digests = cached.digests if cached else tuple(dict.fromkeys(wanted))
    if not digests or not set(wanted) <= set(digests):
        return None
    if (cached.size if cached else entry.size) not in (None, info.size):
        return None
    whole = {claim.digest for claim in claims if not claim.parts}
    if info.checksum and any(_contradict(info.checksum, digest) for digest in digests):
        return None
    if not cached:
        confirmed = whole.issuperset(digests)
    else:
        confirmed = info.checksum in digests or (not info.checksum and bool(whole & set(digests)))
        if not confirmed:
            # The one value that can accuse the origin is never passed over for an ETag.
            claims = claims[:1] if info.checksum else claims
            told = origin.part_size(address) if any(c.parts > 1 for c in claims) else None
            confirmed = _file_bears_out(entry, claims, info.size, told, heartbeat)
    if not confirmed:
        return None
    return Reading(
        digests,
        info.size,
        info.mtime,
        address=address,
        etag=info.etag,
        version=info.version,
        stated=True,
    )


def _contradict(first: Digest, second: Digest) -> bool:
    return first.algorithm == second.algorithm and first != second


def _file_bears_out(
    entry: Entry, claims: Sequence[Claim], size: int, part_size: int | None, heartbeat: Heartbeat
) -> bool:
    trials: list[tuple[Hasher | PartedHasher, str]] = []
    for claim in claims:
        algorithm, value = claim.digest.algorithm, claim.digest.hex
        if claim.parts:
            sizes = likely_part_sizes(size, claim.parts, part_size)
            trials += [(PartedHasher(algorithm, each), value) for each in sizes]
        else:
            trials.append((new_hasher(algorithm), value))
    if not trials:
        return False
    with open_cached(entry) as held:
        while chunk := held.stream.read(CHUNK):
            for hasher, _ in trials:
                hasher.update(chunk)
            heartbeat.beat(len(chunk))
    return any(hasher.hexdigest() == value for hasher, value in trials)
