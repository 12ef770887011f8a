"""Holds a command at each system call that changes a disk, SQLite's too, to fail it or end there.

The kernel hands the calls over (seccomp's user notification), so the product needs no hook.
"""

import ctypes
import errno
import fcntl
import os
import platform
import select
import socket
import struct
from contextlib import suppress
from typing import NamedTuple

import pytest

from tests.safety.processes import Process, start

_LIBC = ctypes.CDLL(None, use_errno=True)
_NO_NEW_PRIVILEGES, _SET_FILTER, _WITH_LISTENER = 38, 1, 8
_LOAD, _JUMP_IF_EQUAL, _RETURN = 0x20, 0x15, 0x06
_ALLOW, _HAND_OVER = 0x7FFF0000, 0x7FC00000
_RECEIVE, _ANSWER, _GO_ON = 0xC0502100, 0xC0182101, 1
_SECCOMP = 317

# By their numbers on x86-64: the kind, and the arguments that hold the descriptor and the name.
_CALLS = {
    1: ("write", 0, None),
    18: ("write", 0, None),  # pwrite64
    77: ("write", 0, None),  # ftruncate
    74: ("sync", 0, None),
    75: ("sync", 0, None),  # fdatasync
    306: ("sync", 0, None),  # syncfs
    82: ("rename", None, 1),
    264: ("rename", 2, 3),  # renameat
    316: ("rename", 2, 3),  # renameat2
    83: ("mkdir", None, 0),
    258: ("mkdir", 0, 1),  # mkdirat
    84: ("remove", None, 0),  # rmdir
    87: ("remove", None, 0),  # unlink
    263: ("remove", 0, 1),  # unlinkat
}


class Call(NamedTuple):
    kind: str
    path: str

    @property
    def is_the_checks(self):
        """Whether it is for the databases of the check that comes before and after a repair."""
        return os.path.basename(self.path).startswith(("catalog.db", "ledger.db"))


def require_interception():
    if platform.machine() != "x86_64" or Process(lambda: _listen() < 0).wait().code:
        pytest.skip("needs seccomp's user notification, on x86-64")


def intercepted(args, folders, visit):
    """Run a command, and ask `visit` before each call that changes something under `folders`.

    It answers "fail" for EIO, "kill" for SIGKILL, or None to let the call be made.
    """
    ours, theirs = socket.socketpair()

    def hand_over():
        listener = _listen()
        socket.send_fds(theirs, [b"."], [listener])
        os.close(listener)

    with ours:
        with theirs:
            process = start(*args, before=hand_over)
        (listener,) = socket.recv_fds(ours, 1, 1)[1]
    ended = os.pidfd_open(process.pid)
    inside = tuple(f"{folder}/" for folder in folders)
    try:
        while (request := _next_request(listener, ended)) is not None:
            ticket, call = request
            answer = visit(call) if f"{call.path}/".startswith(inside) else None
            if answer == "kill":
                process.signal()
                break
            outcome = (-errno.EIO, 0) if answer == "fail" else (0, _GO_ON)
            with suppress(FileNotFoundError):  # a signal took the call back
                fcntl.ioctl(listener, _ANSWER, struct.pack("QqiI", ticket, 0, *outcome))
        return process.wait()
    finally:
        os.close(ended)
        os.close(listener)


def _listen():
    steps = [(_LOAD, 0, 0, 0)]
    for number in _CALLS:
        steps += [(_JUMP_IF_EQUAL, 0, 1, number), (_RETURN, 0, 0, _HAND_OVER)]
    steps.append((_RETURN, 0, 0, _ALLOW))
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
    program = struct.pack("HP", len(steps), ctypes.addressof(code))
    _LIBC.prctl(_NO_NEW_PRIVILEGES, *map(ctypes.c_ulong, (1, 0, 0, 0)))
    return _LIBC.syscall(_SECCOMP, _SET_FILTER, _WITH_LISTENER, program)


def _next_request(listener, ended):
    """None once the command has ended."""
    events = select.poll()
    for descriptor in (listener, ended):
        events.register(descriptor, select.POLLIN)
    while True:
        ready = dict(events.poll(60_000))
        assert ready, "it hangs"
        if not ready.get(listener, 0) & select.POLLIN:
            return None
        with suppress(FileNotFoundError):  # a signal took the call back
            request = fcntl.ioctl(listener, _RECEIVE, bytes(80))
            ticket, thread, _, number, _, _, *arguments = struct.unpack("QIIiIQ6Q", request)
            return ticket, _describe(thread, number, arguments)


def _describe(thread, number, arguments):
    kind, descriptor, name = _CALLS[number]
    parts = []
    if descriptor is not None:
        with suppress(FileNotFoundError):  # it stands for the working folder
            parts.append(os.readlink(f"/proc/{thread}/fd/{arguments[descriptor]}"))
    if name is not None:
        with open(f"/proc/{thread}/mem", "rb", buffering=0) as memory:
            text = os.pread(memory.fileno(), 4096, arguments[name])
        parts.append(os.fsdecode(text.partition(b"\0")[0]))
    return Call(kind, os.path.join("", *parts))
