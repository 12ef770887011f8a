"""Says what a file's name promises about its content."""

from __future__ import annotations

import re

_ENDINGS = {
    "zip": "zip jar war ear aar apk aab ipa whl egg nupkg snupkg vsix xpi conda npz pt docx xlsx "
    "pptx docm xlsm odt ods odp odg epub kmz appx msix keras pyz",
    "gzip": "gz tgz crate svgz",
    "xz": "xz txz",
    "bzip2": "bz2 tbz tbz2",
    "zstd": "zst zstd tzst",
    "tar": "tar gem ova",
    "safetensors": "safetensors",
    "Parquet": "parquet",
    "JSON": "json geojson ipynb jsonl ndjson",
    "XML": "pom nuspec",
    "GGUF": "gguf",
    "PNG": "png",
    "PDF": "pdf",
    "SQLite": "sqlite sqlite3",
    "ar": "deb udeb ddeb",
    "7z": "7z",
}
FORMAT_OF = {f".{end}": name for name, endings in _ENDINGS.items() for end in endings.split()}
MAY_BE_EMPTY = frozenset({".sqlite", ".sqlite3", ".jsonl", ".ndjson"})
MAY_BE_OTHER = frozenset({".pt"})
"""PyTorch wrote pickles under this ending before it wrote zips."""
COMPRESSED = frozenset({".gz", ".xz", ".bz2", ".zst", ".zstd"})

# As split, 7-Zip, zip -s and people name the pieces of a file.
_PIECE = re.compile(
    r"""(?x)
    ^x(?:[a-z]{2}|\d\d)$
    | \.(?:0\d+|z\d\d+|aa+)$
    | (?:part|split|chunk|piece|vol|seg)[._-]?(?:\d+|aa+)(?:[._-]?of[._-]?\d+)?$
    | [._-](?:aa+|00+|0+1)$
    | \.(?:zip|tar|t?gz|xz|bz2|zst|7z|gguf|safetensors|parquet|json)
      [._-]?(?:\d+|a[a-z]|(?:part|split|chunk).+)$
    """
)


def base_name(name: str) -> str:
    """The last name of a path or URL, in lower case."""
    if "://" in name:
        name = name.partition("?")[0].partition("#")[0].partition("://")[2].partition("/")[2]
    return name.rpartition("/")[2].rpartition("\\")[2].lower()


def ending_of(base: str) -> str:
    _, dot, ending = base.rpartition(".")
    return dot + ending if dot else ""


def is_piece(base: str) -> bool:
    """Whether it is named as a piece of a split file, which rightly ends in the middle."""
    return _PIECE.search(base) is not None
