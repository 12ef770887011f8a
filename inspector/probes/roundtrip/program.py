"""Runs someone else's program once, within limits of time and output."""

from __future__ import annotations

import tempfile
import time
from collections.abc import Mapping, Sequence

from inspector.probes.roundtrip.drivers import ProbeError, ProbeTimeoutError
from inspector.system.subprocesses import Child, describe_exit, last_line

_MOST_OUTPUT = 32 << 20
_QUOTED = 200


def run_program(
    command: Sequence[str], data: bytes, environment: Mapping[str, str], timeout: float
) -> tuple[bytes, str]:
    """Its stdout, and the last line of its stderr. Raises `ProbeError` unless it succeeds."""
    verb = command[1]
    try:
        with tempfile.TemporaryFile(dir=environment["HOME"]) as given:
            given.write(data)
            given.seek(0)
            # The program stays in the worker's group, so that killing the worker kills it too.
            with Child(command, own_group=False, stdin=given, env=environment) as child:
                output, errors = _collect(child, verb, time.monotonic() + timeout)
    except TimeoutError:
        raise ProbeTimeoutError(f"{verb} gave no answer in {timeout:g} seconds") from None
    except (OSError, ValueError) as error:
        reason = getattr(error, "strerror", None) or error
        raise ProbeError(f"{verb} could not be run: {reason}") from None
    said = last_line(errors)
    if child.returncode:
        quoted = f": {said[:_QUOTED]}" if said else ""
        raise ProbeError(f"{verb} {describe_exit(child.returncode)}{quoted}")
    return output, said


def _collect(child: Child, verb: str, deadline: float) -> tuple[bytes, bytes]:
    output, errors = bytearray(), bytearray()
    while child.open_pipes and (left := deadline - time.monotonic()) > 0:
        for pipe, chunk in child.read(left).items():
            (output if pipe is child.stdout else errors).extend(chunk)
        if len(output) + len(errors) > _MOST_OUTPUT:
            raise ProbeError(f"{verb} wrote without end")
    if child.open_pipes or child.exit_code(max(deadline - time.monotonic(), 0.1)) is None:
        raise TimeoutError
    return bytes(output), bytes(errors)
