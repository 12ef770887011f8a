"""Computes the hashes by which DVC tells whether a file or a value has changed."""

from __future__ import annotations

import hashlib
import os


def token_of(value: object) -> str:
    return hashlib.md5(str(value).encode(), usedforsecurity=False).hexdigest()


def validator_of(status: os.stat_result) -> str:
    """DVC trusts a row of its state database while this is unchanged."""
    return str(int(token_of(([status.st_ino, status.st_mtime, status.st_size],)), 16))
