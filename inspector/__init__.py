"""Find out whether a cache is lying or the data is corrupt, and repair only what is wrong."""

import os
import sys

__version__ = "0.1.0"


def _is_the_program() -> bool:
    """Whether Python was started to run us, and not some program that imports us."""
    started, *arguments = sys.argv or [""]
    # Python has "-m" there while it is still looking for the module.
    if started == "-m" and len(arguments) < len(sys.orig_argv):
        module = sys.orig_argv[-len(arguments) - 1]
        return (module.partition("m")[2] if module.startswith("-") else module) == __name__
    return os.path.basename(started) == "cache-inspector"


def _leave_at_once(*_: object) -> None:
    """For Ctrl-C before a command begins and after it ends, when nothing needs to be put right."""
    os._exit(130)


# This is the first code of ours to run, and the imports that follow it take a while.
try:
    if _is_the_program():
        import signal

        if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
            signal.signal(signal.SIGINT, _leave_at_once)
except KeyboardInterrupt:
    if _is_the_program():
        _leave_at_once()
    raise
