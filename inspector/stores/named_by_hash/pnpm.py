"""Names the files of a pnpm store by its package indexes.

A listed file that is absent is no fault: `pnpm store prune` leaves that, and pnpm fetches it again.
"""

from __future__ import annotations

import os
import re
from binascii import a2b_base64
from contextlib import suppress
from typing import Any

from inspector.stores.common.walk import walk
from inspector.stores.named_by_hash.listings import Listings, Named, mapping, size_in

_is_digest = re.compile(r"[0-9a-f]{128}").fullmatch


class PackageIndexes(Listings):
    def read(self) -> None:
        top, ending = ("files", "-index.json") if self.version() == "v3" else ("index", ".json")
        for listing in walk(self.root, top):
            for name in listing.files:
                if name.endswith(ending) and (index := self.document(f"{listing.folder}/{name}")):
                    self._add_package(index, name.partition("-")[2].removesuffix(".json"))
        if os.path.isfile(database := f"{self.root}/index.db"):
            self._read_database(database)

    def _read_database(self, path: str) -> None:
        import sqlite3

        from inspector.model.entry import Entry, Flaw
        from inspector.stores.named_by_hash.packed_records import unpack
        from inspector.system.sqlite.connect import read_only

        try:
            with read_only(path, private=True) as database:
                for key, row in database.execute("SELECT key, data FROM package_index ORDER BY 1"):
                    with suppress(ValueError):  # its files go by their hashes
                        self._add_package(mapping(unpack(row)), str(key).rpartition("\t")[2])
        except (OSError, sqlite3.Error) as error:
            flaw = Flaw(f"The index cannot be read, so files go by their hashes: {error}.")
            self.flawed.append(Entry("index.db", "index.db", flaw=flaw))

    def _add_package(self, index: dict[str, Any], fallback: str) -> None:
        manifest = mapping(index.get("manifest")) or index
        name, version = manifest.get("name"), manifest.get("version")
        package = f"{name}@{version}" if name and version else fallback
        built = [mapping(each).get("added") for each in mapping(index.get("sideEffects")).values()]
        for files in (index.get("files"), *built):
            for path, record in mapping(files).items():
                if digits := _digest_in(mapping(record)):
                    self.add(digits, Named(package, str(path), size_in(record)))


def _digest_in(record: dict[str, Any]) -> str | None:
    digits = record.get("digest")
    with suppress(ValueError):
        digits = digits or a2b_base64(str(record.get("integrity")).partition("-")[2]).hex()
    return digits if isinstance(digits, str) and _is_digest(digits) else None
