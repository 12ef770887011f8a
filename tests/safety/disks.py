"""Small, full, read-only and hanging disks, in a mount namespace that nobody else sees."""

import ctypes
import errno
import functools
import os
import struct
import subprocess
from contextlib import suppress
from pathlib import Path

import pytest

from tests.safety.processes import Process, end_all
from tests.support.cli import until

_LIBC = ctypes.CDLL(None, use_errno=True)
_NEW_MOUNTS = 0x20000
_GETATTR, _OPEN, _READ, _RELEASE, _INIT, _INTERRUPT = 3, 14, 15, 18, 26, 36
_DIRECT_IO = 1


def with_own_mounts(test):
    """Runs the test in a child that may mount what it likes."""

    @functools.wraps(test)
    def isolated(**fixtures):
        def work():
            assert _LIBC.unshare(_NEW_MOUNTS) == 0
            mount("--make-rprivate", "/")
            try:
                test(**fixtures)
            finally:
                end_all()

        if Process(lambda: _LIBC.unshare(_NEW_MOUNTS) and 1).wait().code:
            pytest.skip("needs the right to make a mount namespace")
        Process(work).wait(0, seconds=120)

    return isolated


def mount(*words):
    subprocess.run(["mount", *words], check=True)


def small_disk(folder, size="2m"):
    folder.mkdir(parents=True, exist_ok=True)
    mount("-t", "tmpfs", "-o", f"size={size}", "tmpfs", folder)
    return folder


def fill(folder):
    """Use up the disk. Removing the file that this returns makes room again."""
    with suppress(OSError), open(folder / "filler", "ab", buffering=0) as file:
        while True:
            file.write(bytes(4096))
    assert os.statvfs(folder).f_bfree == 0
    return folder / "filler"


needs_fuse = pytest.mark.skipif(not os.access("/dev/fuse", os.W_OK), reason="needs /dev/fuse")


class HangingFile:
    """Covers a file with a FUSE mount of the same bytes, whose reads can be left unanswered."""

    def __init__(self, path, scratch):
        self._path, self._data, self._status = path, path.read_bytes(), path.stat()
        self._switch = Path(scratch, "hang")
        server = Process(self._serve)
        until(lambda: path.stat().st_dev != self._status.st_dev or server.err)
        assert not server.err

    def hang(self):
        self._switch.touch()

    def uncover(self):
        subprocess.run(["umount", "--lazy", self._path], check=True)

    def _serve(self):
        device = os.open("/dev/fuse", os.O_RDWR)
        options = f"fd={device},rootmode=100000,user_id=0,group_id=0".encode()
        failed = _LIBC.mount(b"hanging", bytes(self._path), b"fuse", 0, options)
        assert not failed, os.strerror(ctypes.get_errno())

        def reply(request, body=b"", error=0):
            with suppress(FileNotFoundError):  # its asker has gone
                os.write(device, struct.pack("IiQ", 16 + len(body), -error, request) + body)

        while True:
            message = os.read(device, 1 << 20)
            (_, kind, request), body = struct.unpack_from("IIQ", message), message[40:]
            if kind == _INTERRUPT:
                interrupted = struct.unpack_from("Q", body)[0]
                reply(interrupted, error=errno.EINTR)
            elif kind == _READ and self._switch.exists():
                continue
            elif (answer := self._answer(kind, body)) is None:
                reply(request, error=errno.ENOSYS)
            else:
                reply(request, answer)

    def _answer(self, kind, body):
        if kind == _READ:
            _, offset, size = struct.unpack_from("QQI", body)
            return self._data[offset : offset + size]
        time = int(self._status.st_mtime)
        file = (1, len(self._data), 0, time, time, time, 0, 0, 0, self._status.st_mode, 1)
        return {
            _INIT: struct.pack("4I2HI", 7, 22, 0, 0, 0, 0, 4096),
            _GETATTR: struct.pack("16x6Q5I20x", *file),
            _OPEN: struct.pack("QI4x", 0, _DIRECT_IO),
            _RELEASE: b"",
        }.get(kind)
