"""A download cache with the usual bugs, to try `audit` and `drill` on. Never use it.

python naive_agent.py CACHE URL
"""

import hashlib
import json
import sys
import time
from pathlib import Path
from urllib.request import urlopen

cache, url = Path(sys.argv[1]), sys.argv[2]
index, name = cache / "index.json", url.rpartition("/")[2]
cache.mkdir(exist_ok=True)
records = json.loads(index.read_text()) if index.exists() else {}  # bug: no lock

if name not in records:  # bug: the key has no version
    hasher, size = hashlib.sha256(), 0
    with urlopen(url) as response, open(cache / name, "wb", buffering=0) as file:
        # Bug: a body that is cut off ends like any other.
        while chunk := response.read(65536):
            file.write(chunk)
            hasher.update(chunk)
            size += len(chunk)
            # Bugs: the record is written before the end, and over the only index.
            record = {"sha256": hasher.hexdigest(), "size": size, "cached_at": time.time()}
            index.write_text(json.dumps(records | {name: record | {"url": url}}))
print(cache / name)
