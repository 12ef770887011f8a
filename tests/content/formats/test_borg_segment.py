import io

from inspector.content.formats import inspect_format
from inspector.model.verdict import Cause
from tests.stores.staged.borg import segment_entry
from tests.support.scenes import flipped, payload

ENTRIES = [segment_entry(0, payload("put", 90)), segment_entry(1, bytes(32)), segment_entry(2)]
WHOLE = b"BORG_SEG" + b"".join(ENTRIES)


def cause_of(data):
    return inspect_format(io.BytesIO(data), "7.borg-segment", len(data), decompress=True).cause


def test_a_whole_segment_is_shown_whole():
    assert cause_of(WHOLE) is None


def test_a_flipped_bit_is_found_in_every_byte():
    assert {cause_of(flipped(WHOLE, at)) for at in range(len(WHOLE))} <= {
        Cause.ALTERED,
        Cause.TRUNCATED,  # in the size of the last entry, the two cannot be told apart
    }


def test_every_cut_inside_an_entry_is_found():
    between = {8 + sum(map(len, ENTRIES[:number])) for number in range(len(ENTRIES))}
    cuts = set(range(1, len(WHOLE))) - between

    assert {cause_of(WHOLE[:length]) for length in cuts} == {Cause.TRUNCATED}
    assert cause_of(b"") is Cause.EMPTY


def test_zeros_in_place_of_entries_are_named():
    assert cause_of(bytes(len(WHOLE))) is Cause.ZERO_FILLED
    assert cause_of(WHOLE[:-9] + bytes(9)) is Cause.ZERO_FILLED
