"""Git LFS objects, named by the pointers in Git's history. No command that it runs writes."""

from __future__ import annotations

import os
import re
import subprocess
import threading
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from typing import IO

from inspector.model.entry import Trait
from inspector.origins.key_paths import local_path
from inspector.stores.base import StoreOptions
from inspector.stores.common.blobs import ASKED_FOR_BY_HASH, BlobStore, Listings, Named

_SECONDS_FOR_HISTORY = 10.0
_POINTER = re.compile(rb"(?s)version https://.{1,600}?\noid sha256:([0-9a-f]{64})\nsize (\d{1,18})")
_SMALL_BLOBS = (
    "rev-list", "--objects", "--indexed-objects", "--all", "--in-commit-order",
    "--filter=blob:limit=1024", "--missing=allow-any",
)  # fmt: skip
_CONTENTS = ("cat-file", "--buffer", "--batch=%(objectsize) %(rest)")


class GitLfsStore(BlobStore):
    kind, title = "git-lfs", "Git LFS objects"
    markers = ("objects/[0-9a-f][0-9a-f]/[0-9a-f][0-9a-f]",)
    places = ("{project}/.git/lfs",)
    folders = ("objects", "incomplete", "tmp")
    files = r"objects/[0-9a-f]{2}/[0-9a-f]{2}/(?P<hex>[0-9a-f]{64})"
    temporary = r"(?:incomplete|tmp)/.+"
    resumable = r"incomplete/[0-9a-f]{64}\.part"
    traits = ASKED_FOR_BY_HASH | Trait.ONLY_COPY
    notes = ("An object may not have been pushed yet, so each counts as an only copy.",)
    refetch = "git lfs fetch --all"

    def __init__(self, path: str, options: StoreOptions) -> None:
        super().__init__(path, options)
        self._git_folder = os.path.dirname(path)
        self._in_git = os.path.isfile(f"{self._git_folder}/HEAD")
        self._prefix, self._remote = "", None
        if options.origin is not None:
            folder = local_path(options.origin) or os.path.abspath(options.origin)
            self._prefix = _objects_in(folder) or ""
        elif self._in_git and (remote := self._local_remote()):
            self._remote = remote
            self.add_info(notes=[f"With --online, objects are compared with those in {remote}."])

    def at_origin(self, relative: str) -> tuple[str, str | None]:
        name = relative.removeprefix("objects/")
        return self._prefix + name, self._remote and self._remote + name

    def read_listings(self, listings: Listings) -> None:
        taken = set()
        with suppress(OSError):  # Without git, objects go by their hashes.
            for path, content in self._small_files() if self._in_git else ():
                if pointer := _POINTER.match(content):
                    digits = pointer[1].decode()
                    # The newest comes first, and older versions of a path are told apart.
                    name = f"{path}@{digits[:10]}" if path in taken else path
                    taken.add(path)
                    listings.add(digits, Named("", name or digits, int(pointer[2])))

    def _small_files(self) -> Iterator[tuple[str, bytes]]:
        with ExitStack() as stack:
            lister = stack.enter_context(self._git(*_SMALL_BLOBS))
            stack.callback(lister.kill)
            printer = stack.enter_context(self._git(*_CONTENTS, source=lister.stdout))
            stack.callback(printer.kill)
            timer = threading.Timer(_SECONDS_FOR_HISTORY, lister.kill)
            timer.daemon = True
            timer.start()
            stack.callback(timer.cancel)
            assert printer.stdout
            for header in printer.stdout:
                size, _, path = header[:-1].partition(b" ")
                if size.isdigit():  # Otherwise the line says that the object is missing.
                    yield os.fsdecode(path), printer.stdout.read(int(size) + 1)

    def _local_remote(self) -> str | None:
        """The folder of objects of the remote, where that is on this machine."""
        wanted = r"^(lfs\.url|remote\..*\.url)$"
        try:
            with self._git("config", "--null", "--get-regexp", wanted) as git:
                text = os.fsdecode(git.communicate()[0])
        except OSError:
            return None
        urls = dict(line.partition("\n")[::2] for line in text.split("\0") if line)
        url = urls.get("lfs.url") or urls.get("remote.origin.url") or next(iter(urls.values()), "")
        folder = local_path(url)
        inner = folder and _objects_in(folder)
        return f"{folder}/{inner}" if inner else None

    def _git(self, *words: str, source: IO[bytes] | None = None) -> subprocess.Popen[bytes]:
        environment = {k: v for k, v in os.environ.items() if not k.startswith("GIT_")}
        # A partial clone would fetch what it lacks, and the repository may name a monitor to run.
        environment |= {
            "GIT_OPTIONAL_LOCKS": "0",
            "GIT_NO_LAZY_FETCH": "1",
            "GIT_ALLOW_PROTOCOL": "",
        }
        return subprocess.Popen(
            ["git", "-c", "core.fsmonitor=false", "-C", self._git_folder, *words],
            stdin=source or subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env=environment,
        )


def _objects_in(folder: str) -> str | None:
    """Where a work tree, a bare repository or a copy of `lfs` keeps its objects."""
    if os.path.isdir(f"{folder}/.git"):
        return ".git/lfs/objects/"
    if os.path.isfile(f"{folder}/HEAD") or os.path.isdir(f"{folder}/lfs/objects"):
        return "lfs/objects/"
    return "objects/" if os.path.isdir(f"{folder}/objects") else None
