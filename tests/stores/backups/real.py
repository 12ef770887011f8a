"""Running the real restic and Borg on small backups."""

import os
import shutil
import subprocess
from contextlib import contextmanager

from tests.support.cli import require_tool
from tests.support.scenes import flipped, payload, put

DAMAGES = {"truncated": lambda data: data[: len(data) // 2], "empty": lambda _: b""}
DAMAGES["altered"] = flipped


class Tool:
    """A tool with a repository, a cache and files to back up, all under `home`."""

    def __init__(self, name, home, **variables):
        self.program, self.home = require_tool(name), home
        self.repository, self.root, self.files = home / "repo", home / "cache", home / "files"
        others = {k: v for k, v in os.environ.items() if not k.startswith(("RESTIC_", "BORG_"))}
        self.environment = others | {name: str(value) for name, value in variables.items()}
        for number in range(4):
            put(self.files / f"folder{number}/file", payload(str(number)))

    @property
    def cache(self):
        return next(path for path in self.root.iterdir() if len(path.name) == 64)

    def __call__(self, *args, exits=0, **variables):
        """`exits` is the right exit code, or None for any."""
        ran = subprocess.run(
            [self.program, *map(str, args)],
            env=self.environment | {name: str(value) for name, value in variables.items()},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
        )
        assert exits in (None, ran.returncode), f"{args}\n{ran.stdout}{ran.stderr}"
        return ran

    @contextmanager
    def running(self, *args):
        """It waits on its standard input, and is killed if it still runs at the end."""
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        command = [self.program, *map(str, args)]
        with subprocess.Popen(
            command, env=self.environment, stdin=subprocess.PIPE, bufsize=0, **quiet
        ) as process:
            try:
                yield process
            finally:
                process.kill()

    def remember(self):
        shutil.copytree(self.home, f"{self.home}.pristine")

    def reset(self):
        """Back to what `remember` saw, under the same paths."""
        shutil.rmtree(self.home)
        shutil.copytree(f"{self.home}.pristine", self.home)
        return self
