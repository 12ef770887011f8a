"""Runs a function in a forked child, and kills it for real at a chosen system call."""

import itertools
import os
import signal
import traceback

from inspector.system import path_at

_CHANGING = ("write", "rename", "replace", "unlink", "mkdir", "rmdir", "symlink", "ftruncate")
_FINISHING = ("fchown", "fchmod", "utime")


def in_child(work):
    """The child's exit code: 0, or minus the signal that ended it."""
    pid = os.fork()
    if pid == 0:
        try:
            work()
        except BaseException:
            traceback.print_exc()
            os._exit(1)
        os._exit(0)
    code = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
    assert code != 1, "the child raised: see its stderr"
    return code


def die():
    os.kill(os.getpid(), signal.SIGKILL)


def killed_at(point, work):
    """Whether `work` was killed at its `point`th change, rather than finished with fewer."""
    calls = itertools.count()

    def deadly(call):
        def wrapper(*arguments, **options):
            if next(calls) == point:
                die()
            return call(*arguments, **options)

        return wrapper

    def arm_and_work():
        write, torn = os.write, deadly(os.write)
        for name in (*_CHANGING, *_FINISHING):
            setattr(os, name, deadly(getattr(os, name)))

        def write_in_halves(descriptor, data):
            # So there is a point before, inside and after each line of the journal.
            half = torn(descriptor, data[: len(data) // 2])
            half += torn(descriptor, data[half:-1])
            return half + write(descriptor, data[half:])

        os.write = write_in_halves
        path_at._renameat2 = deadly(path_at._renameat2)
        work()

    return in_child(arm_and_work) == -signal.SIGKILL
