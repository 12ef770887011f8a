"""Finds the file that a name means, though another system may have spelled it."""

from __future__ import annotations

import os
import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from inspector.model.file_names import CODE_PAGES, as_file_name, in_code_page
from inspector.stores.common.listed_files import is_inside, path_under

_UNMISTAKABLE = re.compile(r"[\w./][\w./ +,=()@~-]*(?<! )", re.ASCII)
_WINDOWS_ROOT = re.compile(r"[A-Za-z]:[\\/]|\\\\[^\\/]+[\\/]")


@dataclass
class Locator:
    base: str
    windows: bool = False
    bag: bool = False
    foreign_root: str = ""
    """The folder, with its last slash, that stood where `base` does when the names were written."""
    decomposed: bool = False
    """The disk holds accents as separate characters, and the manifest does not."""
    code_page: str = CODE_PAGES[0]
    """The sample settles this. Another takes its place only by finding a file that it does not."""

    def find(self, name: str, *, exact: bool = False) -> tuple[str, str]:
        """The name as a person would write it, and the file's path.

        The disk is asked only about names that can be read in more than one way.
        """
        if _UNMISTAKABLE.fullmatch(name):
            return name, self._path(name)
        is_literal = exact or self._only_looks_foreign(name)
        candidates = list(dict.fromkeys(self._candidates(name, is_literal)))
        if len(candidates) > 1:
            for shown, on_disk, code_page in candidates:
                path = self._path(on_disk)
                # A manifest lists files, so a folder proves no other reading of a name.
                if os.path.lexists(path) and (on_disk == name or not os.path.isdir(path)):
                    self.code_page = code_page or self.code_page
                    return shown, path
            if self.windows:
                shown = in_code_page(name, self.code_page, "strict") or name
                return shown, self._path(shown if exact else shown.replace("\\", "/"))
        shown, on_disk, _ = candidates[0]
        return shown, self._path(on_disk)

    def name_at_origin(self, path: str) -> str:
        return path[len(self.base) :].lstrip("/") if is_inside(path, self.base) else path

    def fit_to_disk(self, names: Sequence[str], *, prefer_base: bool) -> None:
        """Settle how names are read, by which way finds the files of this sample."""
        accented = [name for name in names if not name.isascii()]
        if (found := self._count_found(accented)) < len(accented):
            self.decomposed = True
            self.decomposed = self._count_found(accented) > found
        absolute = [
            name for name in names if is_absolute(name) and not self._only_looks_foreign(name)
        ]
        if not absolute or (not prefer_base and self._count_found(absolute)):
            return
        if not all(is_inside(name, self.base) for name in absolute):
            self._choose_foreign_root(absolute)

    def _choose_foreign_root(self, names: list[str]) -> None:
        slashed = [name if name[0] == "/" else name.replace("\\", "/") for name in names]
        roots = [slashed[0][: place + 1] for place, char in enumerate(slashed[0]) if char == "/"]
        roots = [root for root in roots if all(name.startswith(root) for name in slashed)]
        # A Windows path means nothing here, so its folder is dropped even if no file is found.
        best = roots[-1] if roots and names[0][0] != "/" else ""
        most = 0
        for root in roots:
            self.foreign_root = root
            if (found := self._count_found(names)) > most:
                best, most = root, found
        self.foreign_root = best

    def _only_looks_foreign(self, name: str) -> bool:
        """Whether what looks like a Windows path is the very name of a file here."""
        return _WINDOWS_ROOT.match(name) is not None and os.path.lexists(self._path(name))

    def _count_found(self, names: Sequence[str]) -> int:
        return sum(os.path.lexists(path) for _, path in map(self.find, names))

    def _path(self, name: str) -> str:
        name = name.removeprefix(self.foreign_root)
        return path_under(self.base, name if name.isascii() else as_file_name(name)) or self.base

    def _candidates(self, name: str, exact: bool) -> Iterator[tuple[str, str, str]]:
        """Each way to read the name, likeliest first: as shown, as on disk, and its code page."""
        if self.bag and "%" in name:
            # bagit-python encodes line ends but not the percent sign itself.
            for plain in (without_bag_escapes(name), without_bag_escapes(name, "0A|0D")):
                yield plain, plain, ""
        yield from self._tidied(name, exact)
        if in_code_page(name):
            for code_page in (self.code_page, *CODE_PAGES):
                if text := in_code_page(name, code_page, "strict"):
                    yield from self._tidied(text, exact, code_page)

    def _tidied(
        self, name: str, exact: bool, code_page: str = ""
    ) -> Iterator[tuple[str, str, str]]:
        if _WINDOWS_ROOT.match(name) and not exact:
            yield name, name.replace("\\", "/"), code_page
        yield name, name, code_page
        tidy = name.strip(" \t\xa0\ufeff")
        if len(tidy) > 2 and tidy[0] == tidy[-1] and tidy[0] in "\"'":
            tidy = tidy[1:-1]
        slashed = tidy if exact else tidy.replace("\\", "/")
        forms = [slashed]
        if not name.isascii():
            forms.append(unicodedata.normalize("NFC", slashed))
            # rclone writes a line end in a name as its picture.
            forms.append(tidy.replace("\u240a", "\n").replace("\u240d", "\r"))
            if self.decomposed:
                forms.append(unicodedata.normalize("NFD", slashed))
        yield from ((tidy, form, code_page) for form in forms)


def is_absolute(name: str) -> bool:
    return name.startswith("/") or _WINDOWS_ROOT.match(name) is not None


def without_bag_escapes(name: str, codes: str = "0A|0D|25") -> str:
    """The name with BagIt's percent escapes undone."""
    return re.sub(f"(?i)%({codes})", lambda found: chr(int(found[1], 16)), name)
