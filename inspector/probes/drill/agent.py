"""Runs the agent under test once, with no shell, in a process group of its own."""

from __future__ import annotations

import os
import subprocess
import tempfile
from collections.abc import Sequence

from inspector.model.errors import UsageError
from inspector.system.subprocesses import Child

URL = "{url}"
_TAIL = 2000


class AgentRun(Child):
    def __init__(self, command: Sequence[str], url: str) -> None:
        words = [word.replace(URL, url) for word in command]
        # A proxy could not reach our loopback, and must not see the drill.
        direct = {
            name: ",".join(filter(None, [os.environ.get(name), "127.0.0.1"]))
            for name in ("no_proxy", "NO_PROXY")
        }
        self._errors = tempfile.TemporaryFile()  # noqa: SIM115
        try:
            super().__init__(
                words, stdout=subprocess.DEVNULL, stderr=self._errors, env=os.environ | direct
            )
        except OSError as error:
            self._errors.close()
            raise UsageError(
                f"Cannot run {words[0]}: {error.strerror}.", hint="Check the command after --."
            ) from None

    def __exit__(self, *_: object) -> None:
        self.end()
        self.wait()  # The store is inspected next, so the agent's last write must be over.
        self._errors.close()

    def failure(self, seconds: float) -> str:
        """Wait for the agent to end, and return a clause on how it failed, or "" if it did not."""
        code = self.exit_code(seconds)
        if code is None:
            self.end()
            return f"it did not end within {seconds:g} s"
        if not code:
            return ""
        self._errors.seek(max(0, os.fstat(self._errors.fileno()).st_size - _TAIL))
        lines = [line.strip() for line in self._errors.read().decode(errors="replace").splitlines()]
        # The last line may say little: Node ends its traces with frames and its own version.
        telling = [line for line in lines if "rror" in line] or list(filter(None, lines))
        return f"it exited {code}" + (f" ({telling[-1][:200]})" if telling else "")
