"""DVC's state database. While a row's validator fits a file, DVC never reads that file."""

from __future__ import annotations

import os
import pwd
import re
import sqlite3
from collections.abc import Iterator
from contextlib import suppress

import msgspec

from inspector.model.digest import Digest
from inspector.model.entry import Entry, Flaw, Trait
from inspector.model.step import SQLITE, Book, DropRecord
from inspector.model.verdict import Cause
from inspector.stores.common.dvc_tokens import token_of, validator_of
from inspector.stores.common.walk import list_folder
from inspector.stores.dvc.project import OBJECT_NAME, OLD_HASH, OTHER_OLD_HASHES, Project, name_of
from inspector.stores.dvc.tracked import Tracked
from inspector.system.sqlite.connect import read_only
from inspector.system.sqlite.rows import encode_row

DATABASE = os.path.join("hashes", "local", "cache.db")
PART = "state"
_MD5 = re.compile(r"[0-9a-f]{32}")
_TRAITS = Trait.OBSERVED | Trait.ADDRESSED | Trait.GIVEN | Trait.VERBATIM | Trait.FOUND_BY_FILE
_TRIES = 3


class _Value(msgspec.Struct, gc=False):
    checksum: str
    hash_info: dict[str, str]
    version: int | None = None


def find_states(project: Project) -> list[str]:
    """The folders of the project's state: DVC keeps one for each user and major version."""
    repositories = os.path.join(project.site, "repo")
    named = (os.path.join(repositories, token) for token in _tokens(project))
    if found := [folder for folder in named if os.path.isfile(f"{folder}/{DATABASE}")]:
        return found
    others = (os.path.join(repositories, name) for name in list_folder(repositories).names)
    return [folder for folder in others if _has_rows_under(f"{folder}/{DATABASE}", project.root)]


def _tokens(project: Project) -> Iterator[str]:
    try:
        birth = os.stat(os.path.join(project.own, "tmp", "btime"))
    except OSError:
        return
    users = {os.environ.get(name) for name in ("LOGNAME", "USER", "SUDO_USER")}
    for uid in (birth.st_uid, os.getuid()):
        with suppress(KeyError):
            users.add(pwd.getpwuid(uid).pw_name)
    for user in sorted(filter(None, users)):
        yield token_of((project.root, None, birth.st_mtime, user, 3, 0))


def _has_rows_under(database: str, root: str) -> bool:
    query = "SELECT 1 FROM Cache WHERE key > ? AND key < ? LIMIT 1"
    try:
        with read_only(database) as connection:
            return bool(connection.execute(query, (f"{root}/", f"{root}0")).fetchone())
    except (OSError, sqlite3.Error, UnicodeError):
        return False


def rows_in(state: str, root: str, tracked: Tracked) -> Iterator[Entry]:
    """An entry for each working file that has a row. Objects have rows too, but need no second."""
    database, token = os.path.join(state, DATABASE), os.path.basename(state)
    query = "SELECT key, value FROM Cache WHERE typeof(key) = 'text' AND typeof(value) = 'text'"
    for _ in range(_TRIES):
        try:
            with read_only(database) as connection:
                for path, raw in connection.execute(query):
                    if entry := _entry(token, database, path, raw, root, tracked):
                        yield entry
            return
        except FileNotFoundError:
            return
        except OSError as error:
            flaw = Flaw(f"DVC's state database cannot be read: {error.strerror}.")
        except sqlite3.OperationalError as error:
            if "no such table" in str(error):  # DVC is only just making it.
                return
            flaw = Flaw(f"DVC's state database cannot be read: {error}.")
        except sqlite3.Error as error:
            advice = f"Move {os.path.dirname(database)} away, and DVC makes it anew."
            flaw = Flaw(f"DVC's state database is broken: {error}. {advice}", Cause.ALTERED)
    yield Entry(f"{PART}/{token}", DATABASE, part=PART, flaw=flaw)


def _entry(
    token: str, database: str, path: str, raw: str, root: str, tracked: Tracked
) -> Entry | None:
    if re.search(rf"/{OBJECT_NAME}\Z", path) or not os.path.isabs(path):
        return None
    try:
        value = msgspec.json.decode(raw, type=_Value)
    except (msgspec.DecodeError, UnicodeError):
        return None  # DVC makes no use of it either.
    md5 = value.hash_info.get("md5") or value.hash_info.get(OLD_HASH, "")
    if not _MD5.fullmatch(md5) or (value.version or 0) > 1:
        return None
    try:
        status = os.stat(path)
        lapsed = validator_of(status) != value.checksum
    except (FileNotFoundError, NotADirectoryError, ValueError):
        return None  # DVC keeps the rows of files long gone.
    except OSError:
        lapsed = False  # The check will say why it cannot be read.
    legacy = value.version is None or OLD_HASH in value.hash_info
    output = tracked.outputs.get(name_of(md5, legacy))
    return Entry(
        f"{PART}/{token}:{path}",
        f"{path.removeprefix(root + os.sep)} (working file)",
        Digest(OLD_HASH if legacy else "md5", md5),
        os.path.normpath(path),
        _TRAITS | (Trait.LAPSED if lapsed else 0),
        raw,
        size=output.size if output else None,
        part=PART,
        locator=database,
        format=os.path.splitext(path)[1],
        also=OTHER_OLD_HASHES if legacy else (),
    )


def step_to_drop(entry: Entry) -> DropRecord:
    key = encode_row({"key": entry.id.partition(":")[2], "raw": 1})
    book = Book("dvc", entry.locator, SQLITE, "Cache")
    return DropRecord(book, key, encode_row({"value": entry.raw}))
