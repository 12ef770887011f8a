"""Confirms an entry from the hashes that its origin states, with no download."""

from __future__ import annotations

from collections.abc import Sequence

from inspector.content.hashing import Hasher, feed, new_hasher, read_chunks
from inspector.content.multipart import PartedHasher, likely_part_sizes
from inspector.model.digest import Digest
from inspector.model.evidence import Reading
from inspector.origins.base import Claim, ObjectInfo
from inspector.triage.evidence.cached_copy import open_cached
from inspector.triage.evidence.origin_object import OriginObject


def stated_reading(
    target: OriginObject, info: ObjectInfo, expected: Digest | None
) -> Reading | None:
    """The object's reading, if `info` shows it to match the cached copy and every known hash.

    None is no fault: only a download can show one.
    """
    entry, cached, checksum = target.entry, target.evidence.cached, info.checksum
    hashes = (target.evidence.record_of(entry), expected, *entry.other_hashes)
    wanted = tuple(dict.fromkeys(filter(None, hashes)))
    digests = cached.digests if cached else wanted
    if info.size is None or entry.recipe or not digests or not set(wanted) <= set(digests):
        return None
    if (cached.size if cached else entry.size) not in (None, info.size):
        return None
    if checksum and any(d.algorithm == checksum.algorithm and d != checksum for d in digests):
        return None
    whole = {claim.digest for claim in info.claims if not claim.parts}
    if not cached:
        confirmed = all(digest == checksum or digest in whole for digest in digests)
    elif checksum:
        # The one value that can accuse the origin is never passed over for an ETag.
        confirmed = checksum in digests or _copy_fits(target, [Claim(checksum)], info.size)
    else:
        confirmed = not whole.isdisjoint(digests) or _copy_fits(target, info.claims, info.size)
    if not confirmed:
        return None
    return Reading(
        digests,
        info.size,
        info.mtime,
        address=target.address,
        etag=info.etag,
        version=info.version,
        stated=True,
    )


def _copy_fits(target: OriginObject, claims: Sequence[Claim], size: int) -> bool:
    """Whether hashing the cached copy gives any of the claimed values."""
    has_parts = any(claim.parts > 1 for claim in claims)
    part_size = target.origin.part_size(target.address) if has_parts else None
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
    with open_cached(target.entry) as copy:
        sinks = [hasher.update for hasher, _ in trials]
        feed(read_chunks(copy.stream), [*sinks, target.heartbeat.count])
    return any(hasher.hexdigest() == value for hasher, value in trials)
