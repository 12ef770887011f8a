"""A BagIt bag."""

import hashlib

from tests.support.scenes import payload, put, rot
from tests.support.staged import Staged

NAMES = ("a.bin", "deep/b c.bin", "é.bin")


def make_bag(root, names=NAMES, encoding="UTF-8", algorithms=("sha256",), version="1.0"):
    files = {f"data/{name}": put(root / "data" / name, payload(name)) for name in names}

    def manifests(start, listed):
        for algorithm in algorithms:
            lines = (
                f"{hashlib.new(algorithm, data).hexdigest()}  "
                + name.replace("%", "%25").replace("\n", "%0A").replace("\r", "%0D")
                for name, data in listed.items()
            )
            yield f"{start}-{algorithm}.txt", "".join(f"{s}\n" for s in lines).encode(encoding)

    declaration = f"BagIt-Version: {version}\nTag-File-Character-Encoding: {encoding}\n"
    oxum = f"{sum(map(len, files.values()))}.{len(files)}"
    tags = {
        "bagit.txt": declaration.encode(),
        "bag-info.txt": f"Source-Organization: Musée\nPayload-Oxum: {oxum}\n".encode(encoding),
        **dict(manifests("manifest", files)),
    }
    for name, data in (tags | dict(manifests("tagmanifest", tags))).items():
        put(root / name, data)
    return root


def stage_bagit(folder):
    bag, key = make_bag(folder / "bag"), "data/deep/b c.bin"
    copy = make_bag(folder / "copy")
    return Staged("bagit", bag, key, lambda: rot(bag / key), copy, eviction_cures=False)
