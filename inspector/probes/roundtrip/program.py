"""Runs someone else's program once, within limits of time and output."""

from __future__ import annotations

import os
import selectors
import subprocess
import tempfile
import time
from collections.abc import Mapping, Sequence

from inspector.probes.roundtrip.kinds import ProbeError, ProbeTimeoutError

_MOST_OUTPUT = 32 << 20
_QUOTED = 200


def run_program(
    command: Sequence[str], data: bytes, environment: Mapping[str, str], timeout: float
) -> tuple[bytes, str]:
    """Its stdout, and the last line of its stderr. Raises `ProbeError` unless it succeeds."""
    verb, pipe = command[1], subprocess.PIPE
    try:
        with tempfile.TemporaryFile(dir=environment["HOME"]) as given:
            given.write(data)
            given.seek(0)
            with subprocess.Popen(
                command, stdin=given, stdout=pipe, stderr=pipe, env=environment
            ) as process:
                try:
                    output, errors = _collect(process, verb, time.monotonic() + timeout)
                finally:
                    process.kill()
    except (TimeoutError, subprocess.TimeoutExpired):
        raise ProbeTimeoutError(f"{verb} gave no answer in {timeout:g} seconds") from None
    except (OSError, ValueError) as error:
        reason = getattr(error, "strerror", None) or error
        raise ProbeError(f"{verb} could not be run: {reason}") from None
    last_line = errors.decode(errors="replace").strip().rpartition("\n")[2]
    if code := process.returncode:
        ending = f"exited with {code}" if code > 0 else f"was ended by signal {-code}"
        raise ProbeError(f"{verb} {ending}" + (f": {last_line[:_QUOTED]}" if last_line else ""))
    return output, last_line


def _collect(process: subprocess.Popen[bytes], verb: str, deadline: float) -> tuple[bytes, bytes]:
    assert process.stdout
    assert process.stderr
    output, errors = bytearray(), bytearray()
    with selectors.DefaultSelector() as selector:
        selector.register(process.stdout, selectors.EVENT_READ, output)
        selector.register(process.stderr, selectors.EVENT_READ, errors)
        while selector.get_map():
            if (left := deadline - time.monotonic()) <= 0:
                raise TimeoutError
            for key, _ in selector.select(left):
                chunk = os.read(key.fd, 1 << 16)
                key.data.extend(chunk)
                if not chunk:
                    selector.unregister(key.fileobj)
            if len(output) + len(errors) > _MOST_OUTPUT:
                raise ProbeError(f"{verb} wrote without end")
    process.wait(max(deadline - time.monotonic(), 0.1))
    return bytes(output), bytes(errors)
