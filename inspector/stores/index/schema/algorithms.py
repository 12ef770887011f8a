"""Settles the algorithm of the hashes that name none themselves."""

from __future__ import annotations

from inspector.model.digest import SIZES, UNKNOWN, algorithms_of_size, shortened
from inspector.model.errors import UsageError
from inspector.stores.index.schema import field_names
from inspector.stores.index.schema.fields import Field
from inspector.stores.index.schema.layout import Layout
from inspector.stores.index.schema.values import DIGITS_OF_MD5, read_digest

_TAKEN_FOR = "The hashes are taken for the first {} digits of {}."


def default_algorithm(
    path: str, hashes: Field, layout: Layout, asked: str, declared: str
) -> tuple[str, list[str]]:
    """The algorithm, and notes on it. `declared` is the one that the index names for all hashes."""
    named = field_names.algorithm_in(hashes.names)
    if asked:
        if _fits(hashes, asked):
            return asked, []
        short = shortened(asked, hashes.digits)
        if short and not (named and _fits(hashes, named)):
            return short, [_TAKEN_FOR.format(hashes.digits, asked)]
        raise does_not_fit(path, len(hashes.digests[0].hex), asked)
    around = field_names.algorithm_in((*map(str, layout.trail), *hashes.names))
    if (named or declared or around) == "blake2b" and 0 < hashes.digits < SIZES["blake2b"] * 2:
        return UNKNOWN, []  # BLAKE2b with a smaller digest_size is not the same as one cut short.
    for algorithm in (named, declared, around):
        if algorithm and _fits(hashes, algorithm):
            return algorithm, []
    if hashes.digits < DIGITS_OF_MD5 and (short := shortened(named or declared, hashes.digits)):
        return short, [_TAKEN_FOR.format(hashes.digits, named or declared)]
    # The name may be wrong or the hash shortened, and a trial tells which.
    return UNKNOWN, [f"{hashes.label} holds no whole {named}."] if named else []


def does_not_fit(path: str, digits: int, asked: str) -> UsageError:
    fitting = ", ".join(algorithms_of_size(digits // 2))
    return UsageError(
        f"The hashes in {path} have {digits // 2} bytes, "
        f"and those of {asked} have {SIZES.get(asked)}.",
        hint=f"Their length fits --algorithm {fitting}."
        if fitting
        else "Leave out --algorithm, and it is found by trial.",
    )


def _fits(hashes: Field, algorithm: str) -> bool:
    return not hashes.digests or any(read_digest(value, algorithm) for value in hashes.values)
