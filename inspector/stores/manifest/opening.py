"""Settles from a sample whether a file is a manifest, and where the files that it lists lie."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import suppress

from inspector.model.digest import SIZES
from inspector.model.entry import Flaw
from inspector.model.errors import NotThisKindError, StoreError
from inspector.model.verdict import Cause
from inspector.stores.manifest import naming
from inspector.stores.manifest.locator import Locator, is_absolute
from inspector.stores.manifest.record import ManifestRecord, Spelling
from inspector.stores.manifest.sample import Sample, open_sample


class NoRecordsError(StoreError):
    """The file is no manifest, or one that is broken from its start."""

    def __init__(self, path: str, refusal: Flaw) -> None:
        self.refusal = refusal
        super().__init__(
            f"{path} {refusal.reason} Nothing was checked.",
            hint="Download or write it again."
            if refusal.cause
            else "Give a file such as sha256sum writes, or a folder of sidecar files.",
        )


class NotAManifestError(NoRecordsError, NotThisKindError):
    """Nothing suggests that it ever was a manifest."""


class Manifest:
    """With no `root`, the base is searched for. `prefer_base` applies it to absolute names too."""

    def __init__(self, path: str, root: str | None, *, prefer_base: bool) -> None:
        with open_sample(path) as (sample, file):
            require_records(path, sample)
            records = [*sample.records, *sample.spread_records(file)]
            file.seek(max(os.fstat(file.fileno()).st_size - 4, 0))
            ending = file.read().rstrip(b"\0") if sample.separator != "\0" else b"\n"
        self.path, self.sample = path, sample
        base = root or os.path.dirname(path)
        self.target = naming.sidecar_target(path, sample, base)
        if self.target:
            locator = Locator(base)
            notes = [f"A sidecar file: it describes {self.target} in {base}."]
            self.sampled_paths = [locator.find(self.target, exact=True)[1]]
        else:
            if root:
                locator = locator_for(path, sample, records, root, prefer_base)
                notes = [f"Names start from {root}."]
            else:
                locator, why = _search_for_base(path, sample, records)
                notes = [f"Names start from {locator.base}, {why}. Change that with --root."]
            self.sampled_paths = [_path_of(record, locator) for record in records if record.name]
        if not self.target and not ending.endswith((b"\n", b"\r")):
            notes.append("The last line has no line end, so the manifest may have been cut off.")
        self.locator, self.notes = locator, [*notes, *_notes(path, sample, locator)]


def require_records(path: str, sample: Sample) -> None:
    """Raise `NoRecordsError` unless the sample shows something to check."""
    refusal = sample.refusal
    if not refusal and sample.whole and len(sample.records) == 1:
        record, named = sample.records[0], naming.algorithm_in(os.path.basename(path))
        # Cut at 32 or 40 digits, a hash would pass for one of another algorithm.
        cut = sample.text.lower().endswith(record.hex) and not record.algorithm
        if cut and len(record.hex) < 2 * SIZES.get(named, 0):
            refusal = Flaw("is cut off inside its first hash.", Cause.TRUNCATED)
    if refusal:
        raise (NoRecordsError if refusal.cause else NotAManifestError)(path, refusal)


def locator_for(
    path: str, sample: Sample, records: list[ManifestRecord], base: str, prefer_base: bool = False
) -> Locator:
    from_windows = sample.encoding.wide or "\r\n" in sample.text
    locator = Locator(base, from_windows, naming.is_bag_manifest(os.path.basename(path)))
    names = [record.name for record in records if record.name and not record.problem]
    locator.fit_to_disk(names, prefer_base=prefer_base)
    return locator


def _search_for_base(
    path: str, sample: Sample, records: list[ManifestRecord]
) -> tuple[Locator, str]:
    bases = {os.path.dirname(path): "the manifest's folder"}
    if own := naming.own_base(path):
        bases = {own: "as its format says"} | bases
    if sample.scanner.invoked_from.startswith("/"):
        bases.setdefault(os.path.normpath(sample.scanner.invoked_from), "where hashdeep was run")
    with suppress(OSError):
        bases.setdefault(os.getcwd(), "the working directory, as none of its files lie beside it")
    relative = [each for each in records if each.name and not is_absolute(each.name)]
    tried = []
    for base, why in bases.items():
        locator = locator_for(path, sample, records, base)
        if not relative or any(os.path.lexists(_path_of(each, locator)) for each in relative):
            return locator, why
        tried.append((locator, why))
    return tried[0]


def _path_of(record: ManifestRecord, locator: Locator) -> str:
    path = locator.find(record.name, exact=record.exact)[1]
    if record.unmarked_name and not os.path.lexists(path):
        return locator.find(record.unmarked_name, exact=record.exact)[1]
    return path


def _notes(path: str, sample: Sample, locator: Locator) -> Iterator[str]:
    if locator.foreign_root:
        yield f"What it lists under {locator.foreign_root} is looked for under {locator.base}."
    if authority := naming.authority_of(path, sample):
        yield f"Its hashes count as expected and are never rewritten, because {authority}."
        if "signed" in authority:
            yield "The signature itself is not verified."
    if sample.signed:
        yield "Only the signed part is read."
    if sample.spelling is Spelling.RECORD:
        yield "Rows with no hash, such as that of RECORD itself, are left out."
    if any(record.mtime for record in sample.records):
        yield "The times in its comments name no zone; --tz says which, else it is the local one."
