"""Small, full and hanging disks, and power cuts, in a mount namespace that nobody else sees."""

import ctypes
import errno
import fcntl
import functools
import os
import struct
import subprocess
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

from tests.safety.processes import Process, end_all
from tests.support.cli import until

_LIBC = ctypes.CDLL(None, use_errno=True)
_NEW_MOUNTS = 0x20000
_GETATTR, _OPEN, _READ, _RELEASE, _INIT, _INTERRUPT = 3, 14, 15, 18, 26, 36
_DIRECT_IO = 1
_SHUT_DOWN, _NO_LOG_FLUSH = 0x8004587D, 2


def with_own_mounts(test, seconds=120):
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
        print(Process(work).wait(0, seconds).out, end="")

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


def require_images(scratch):
    """Skips the test unless it may mount an `Image`."""

    def work():
        return (
            _LIBC.unshare(_NEW_MOUNTS)
            or subprocess.run(["sh", "-c", script], cwd=scratch).returncode
        )

    script = "mount --make-rprivate / && mkfs.ext4 -q probe.img 4m && mount -o loop probe.img ."
    if (ran := Process(work).wait()).code:
        pytest.skip(f"needs mkfs.ext4, and the right to mount a loop device. {ran.err}".strip())


class Image:
    """An ext4 filesystem in a file, whose power can be cut. Only in a test `with_own_mounts`.

    Its loop device is detached by the kernel when it is unmounted, or when the namespace ends.
    """

    def __init__(self, file, folder):
        self._file, self.folder = file.resolve(), Path(folder)
        self.folder.mkdir(exist_ok=True)
        subprocess.run(
            ["mkfs.ext4", "-qF", "-b4096", "-I256", file, "32m"],
            check=True,
            stdout=subprocess.DEVNULL,
        )
        self._mount()

    def _mount(self):
        # Left to itself, ext4 syncs a file that is renamed over another, and commits every 5 s.
        mount("-t", "ext4", "-o", "loop,noauto_da_alloc,commit=600", self._file, self.folder)

    @contextmanager
    def _opened(self):
        descriptor = os.open(self.folder, os.O_RDONLY | os.O_DIRECTORY)
        try:
            device = os.fstat(descriptor).st_dev
            backing = Path(
                f"/sys/dev/block/{os.major(device)}:{os.minor(device)}/loop/backing_file"
            )
            assert backing.exists(), f"{self.folder} is not on a loop device"
            assert backing.read_text() == f"{self._file}\n", f"{self.folder} is on another image"
            yield descriptor
        finally:
            os.close(descriptor)

    def sync(self):
        with self._opened() as descriptor:
            assert _LIBC.syncfs(descriptor) == 0

    def sync_another_file(self):
        """This makes every new name durable, but not the bytes behind it."""
        with open(self.folder / "bystander", "ab", buffering=0) as file:
            file.write(b".")
            os.fsync(file.fileno())

    def cut(self):
        """Nothing more reaches the image, not even the filesystem's own log."""
        with self._opened() as descriptor:
            fcntl.ioctl(descriptor, _SHUT_DOWN, struct.pack("I", _NO_LOG_FLUSH))

    def restart(self):
        subprocess.run(["umount", self.folder], check=True)
        self._mount()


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
