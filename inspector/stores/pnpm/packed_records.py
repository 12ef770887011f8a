"""Reads MessagePack with msgpackr's records, which pnpm 11 writes and no Python library reads."""

from __future__ import annotations

import struct
from typing import Any

_CONSTANTS = {0xC0: None, 0xC2: False, 0xC3: True}
_NUMBERS = dict(zip(range(0xCA, 0xD4), [struct.Struct(f">{c}") for c in "fdBHIQbhiq"], strict=True))
_LENGTH_BYTES = {0xD9: 1, 0xDA: 2, 0xDB: 4, 0xDC: 2, 0xDD: 4, 0xDE: 2, 0xDF: 4}
_ONE_BYTE_EXTENSION, _RECORD = 0xD4, 0x72


def unpack(data: bytes) -> Any:
    """Raises `ValueError` for whatever it cannot read."""
    try:
        return _Unpacker(data).value()
    except (IndexError, TypeError, RecursionError, struct.error) as error:
        raise ValueError("not MessagePack") from error


class _Unpacker:
    def __init__(self, data: bytes) -> None:
        self._data, self._at = data, 0
        self._field_names: dict[int, list[str]] = {}

    def value(self) -> Any:
        code = self._data[self._at]
        self._at += 1
        if code in self._field_names:
            return {name: self.value() for name in self._field_names[code]}
        if code < 0x80 or code >= 0xE0:
            return code if code < 0x80 else code - 0x100
        if number := _NUMBERS.get(code):
            return number.unpack(self._take(number.size))[0]
        if code in _CONSTANTS:
            return _CONSTANTS[code]
        if code == _ONE_BYTE_EXTENSION:
            return self._extension(*self._take(2))
        if code < 0xC0:
            length = code & (0x1F if code >= 0xA0 else 0x0F)
        elif code in _LENGTH_BYTES:
            length = int.from_bytes(self._take(_LENGTH_BYTES[code]))
        else:
            raise ValueError(f"unknown code {code}")
        if 0xA0 <= code <= 0xDB:
            return self._take(length).decode("utf-8", "surrogateescape")
        if code < 0x90 or code >= 0xDE:
            return {self.value(): self.value() for _ in range(length)}
        return [self.value() for _ in range(length)]

    def _extension(self, kind: int, code: int) -> Any:
        if kind != _RECORD:
            return None  # JavaScript's `undefined`
        names = self.value()
        if not isinstance(names, list) or not 0x40 <= code < 0x80:
            raise ValueError("not a record")
        self._field_names[code] = names
        return {name: self.value() for name in names}

    def _take(self, length: int) -> bytes:
        self._at += length
        if self._at > len(self._data):
            raise ValueError("cut short")
        return self._data[self._at - length : self._at]
