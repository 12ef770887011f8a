"""Finds the file that a name means, though another system may have spelled it."""

from __future__ import annotations

import os
import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from inspector.model.file_names import as_file_name
from inspector.stores.common.listed_files import is_inside, path_under

# Western first. One is believed only if it gives the name of a file that is there.
_CODE_PAGES = (
    "cp1252", "cp850", "cp437", "mac-roman", "cp1250", "cp852", "cp1251", "cp866", "cp1253",
    "cp1254", "cp1255", "cp1256", "cp1257", "cp874", "cp932", "gbk", "cp949", "cp950",
)  # fmt: skip
_UNMISTAKABLE = re.compile(r"[\w./][\w./ +,=()@~-]*(?<! )", re.ASCII)
_WINDOWS_ROOT = re.compile(r"[A-Za-z]:[\\/]|\\\\[^\\/]+[\\/]")


@dataclass
class Locator:
    base: str
    foreign_root: str = ""
    """The folder, with its last slash, that stood where `base` does when the names were written."""
    windows: bool = False
    bag: bool = False
    decomposed: bool = False
    """The disk holds accents as separate characters, and the manifest does not."""
    code_page: str = "cp1252"

    def find(self, name: str, *, exact: bool = False) -> tuple[str, str]:
        """The name as a person would write it, and the file's path.

        The disk is asked only about names that can be read in more than one way.
        """
        if _UNMISTAKABLE.fullmatch(name):
            return name, self._path(name)
        readings = list(dict.fromkeys(self._readings(name, exact or self.only_looks_foreign(name))))
        if len(readings) > 1:
            for shown, spelled, code_page in readings:
                path = self._path(spelled)
                # A manifest lists files, so a folder proves no other reading of a name.
                if os.path.lexists(path) and (spelled == name or not os.path.isdir(path)):
                    self.code_page = code_page or self.code_page
                    return shown, path
            if self.windows:
                shown = _decoded(name, self.code_page) or name
                return shown, self._path(shown if exact else shown.replace("\\", "/"))
        return readings[0][0], self._path(readings[0][1])

    def only_looks_foreign(self, name: str) -> bool:
        """Whether what looks like a Windows path is the very name of a file here."""
        return _WINDOWS_ROOT.match(name) is not None and os.path.lexists(self._path(name))

    def name_at_origin(self, path: str) -> str:
        return path[len(self.base) :].lstrip("/") if is_inside(path, self.base) else path

    def count_found(self, names: Sequence[str]) -> int:
        return sum(os.path.lexists(self.find(name)[1]) for name in names)

    def _path(self, name: str) -> str:
        if self.foreign_root and name.startswith(self.foreign_root):
            name = name[len(self.foreign_root) :]
        return path_under(self.base, name if name.isascii() else as_file_name(name)) or self.base

    def _readings(self, name: str, exact: bool) -> Iterator[tuple[str, str, str]]:
        """The name to show, the name to look for, and the code page; the likeliest first."""
        if self.bag and "%" in name:
            # bagit-python encodes line ends but not the percent sign itself.
            for codes in ("0A|0D|25", "0A|0D"):
                plain = re.sub(f"(?i)%({codes})", lambda found: chr(int(found[1], 16)), name)
                yield plain, plain, ""
        texts = [(name, "")]
        if _decoded(name, "utf-8") is None:
            pages = (self.code_page, *_CODE_PAGES)
            texts += [(text, page) for page in pages if (text := _decoded(name, page))]
        for text, page in texts:
            if _WINDOWS_ROOT.match(text) and not exact:
                yield text, text.replace("\\", "/"), page
            yield text, text, page
            tidy = text.strip(" \t\xa0\ufeff")
            tidy = tidy[1:-1] if len(tidy) > 2 and tidy[0] == tidy[-1] in "\"'" else tidy
            spelled = tidy if exact else tidy.replace("\\", "/")
            yield tidy, spelled, page
            if not text.isascii():
                yield tidy, unicodedata.normalize("NFC", spelled), page
                yield tidy, tidy.replace("\u240a", "\n").replace("\u240d", "\r"), page  # rclone
                if self.decomposed:
                    yield tidy, unicodedata.normalize("NFD", spelled), page


def is_absolute(name: str) -> bool:
    return name.startswith("/") or _WINDOWS_ROOT.match(name) is not None


def fit_to_disk(locator: Locator, names: Sequence[str], *, prefer_base: bool) -> None:
    """Set how `locator` reads names, by which way finds the files of this sample."""
    if accented := [name for name in names if not name.isascii()]:
        composed = locator.count_found(accented)
        locator.decomposed = composed < len(accented)
        locator.decomposed = locator.decomposed and locator.count_found(accented) > composed
    absolute = [
        name for name in names if is_absolute(name) and not locator.only_looks_foreign(name)
    ]
    if not absolute or (not prefer_base and locator.count_found(absolute)):
        return
    if all(is_inside(name, locator.base) for name in absolute):
        return
    slashed = [name if name[0] == "/" else name.replace("\\", "/") for name in absolute]
    roots = [slashed[0][: place + 1] for place, char in enumerate(slashed[0]) if char == "/"]
    roots = [root for root in roots if all(name.startswith(root) for name in slashed)]
    # A Windows path means nothing here, so its folder is dropped even if no file is found.
    best, most = (roots[-1] if roots and absolute[0][0] != "/" else ""), 0
    for root in roots:
        locator.foreign_root = root
        if (found := locator.count_found(absolute)) > most:
            best, most = root, found
    locator.foreign_root = best


def _decoded(name: str, codec: str) -> str | None:
    try:
        return name.encode("utf-8", "surrogateescape").decode("utf-8")
    except UnicodeEncodeError:
        return None
    except UnicodeDecodeError:
        try:
            return name.encode("utf-8", "surrogateescape").decode(codec)
        except UnicodeDecodeError:
            return None
