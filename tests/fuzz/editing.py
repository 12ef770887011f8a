"""What the harnesses of both text stores hold them to."""

from contextlib import suppress

from inspector.model.digest import Digest
from inspector.model.encoding import sniff_encoding
from inspector.model.errors import InspectorError, RepairError
from inspector.model.step import DropRecord, Edit, EditOutcome, PutRecord
from inspector.stores.base import StoreOptions


def read_and_edit(kind, path, data):
    path.write_bytes(data)
    try:
        store = kind(str(path), StoreOptions())
        entries = list({entry.id: entry for entry in store.entries()}.values())
    except InspectorError:
        return
    for entry in [each for each in entries if each.recorded and not each.flaw][-1:]:
        other = Digest(entry.recorded.algorithm, "e7" * (len(entry.recorded.hex) // 2))
        with suppress(RepairError):
            steps = store.steps_to_record(entry, other, 7)
            if (undone := _there_and_back(kind, steps, data)) is not None:
                assert undone == data, "a rewrite and its reverse did not restore the bytes"
        with suppress(RepairError):
            # A record that comes back is appended, so only its text can be asked for.
            if (undone := _there_and_back(kind, store.steps_to_evict(entry), data)) is not None:
                _require_back(undone, entry)


def _there_and_back(kind, steps, data):
    steps = [step for step in steps if isinstance(step, DropRecord | PutRecord)]
    if not steps:
        return None
    book, edit = steps[0].book, Edit.of(steps[0])
    edited, outcomes = kind.edit_text(book, data, [edit])
    if outcomes != [EditOutcome.APPLIED]:
        assert edited == data, "an edit that was not applied changed the bytes"
        return None
    try:
        undone, outcomes = kind.edit_text(book, edited, [edit.reversed()])
    except RepairError as error:
        raise AssertionError("an edit cannot be undone") from error
    assert outcomes == [EditOutcome.APPLIED], "the reverse of an edit was not applied"
    return undone


def _require_back(content, entry):
    text = sniff_encoding(content).decode(content)
    assert all(line in text for line in entry.raw.split("\n")), "a dropped record did not return"
