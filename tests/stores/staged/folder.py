"""A plain folder of downloads."""

import gzip

from tests.support.scenes import payload, put, rot
from tests.support.staged import Staged


def stage_folder(folder):
    for name in ("a.gz", "deep/b c.gz"):
        for copy in ("downloads", "mirror"):
            put(folder / copy / name, gzip.compress(payload(name), mtime=0))

    def cut():
        rot(folder / "downloads/deep/b c.gz", lambda data: data[:8192])

    return Staged("folder", folder / "downloads", "deep/b c.gz", cut, folder / "mirror")
