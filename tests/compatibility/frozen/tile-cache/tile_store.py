"""A map server's cache: a file named TILES, and tiles named like `12_2200_1343.MD5.tile`."""

import os
import re
from collections.abc import Iterable, Iterator

from inspector.model.digest import Digest
from inspector.model.entry import Entry, Family, Trait
from inspector.model.errors import NotThisKindError
from inspector.stores.base import Store, StoreInfo, StoreOptions

TILE = re.compile(r"(\d+)_(\d+)_(\d+)\.([0-9a-f]{32})\.tile")


class TileStore(Store):
    kind = "tiles"

    def __init__(self, path: str, options: StoreOptions) -> None:
        super().__init__(path, options)
        if not self.recognises(path):
            raise NotThisKindError(f"{path} is no tile cache.", hint="Give the folder with TILES.")
        self.info = StoreInfo(Family.CONTENT, folders=(path,))

    @classmethod
    def recognises(cls, path: str) -> bool:
        return os.path.isfile(os.path.join(path, "TILES"))

    @classmethod
    def standard_places(cls) -> Iterable[str]:
        return [os.path.expanduser("~/.cache/tiles")]

    def entries(self) -> Iterator[Entry]:
        for name in sorted(os.listdir(self.path)):
            if found := TILE.fullmatch(name):
                zoom, x, y, md5 = found.groups()
                yield Entry(
                    id=name,
                    key=f"{zoom}/{x}/{y}",
                    recorded=Digest("md5", md5),
                    path=os.path.join(self.path, name),
                    traits=Trait.ADDRESSED | Trait.DOWNLOAD | Trait.FOUND_BY_FILE,
                )

    def command_to_refetch(self, entry: Entry) -> str:
        return f"render-tile {entry.key}"
