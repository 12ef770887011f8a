"""python crowd.py PATH URL NAME ROUNDS: one of many writers. crowd.mjs does the same."""

import sys

from inspector.cache import VerifiedCache

path, url, name, rounds = sys.argv[1:]
print("ready", flush=True)
sys.stdin.read()
cache = VerifiedCache(path)
for number in range(int(rounds)):
    data = f"{name}/{number};".encode() * 9000
    for object_id in (f"{name}/{number}", "contested"):
        cache.put(object_id, data, size=len(data), version="1")
    fetched = cache.fetch(f"{url}{number}?signed=yes")
    assert fetched.read_bytes() == f"{number};".encode() * 9000
