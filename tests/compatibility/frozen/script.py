"""A user's script, written against commit 8fb5e04. It runs in an empty folder."""

import hashlib
from pathlib import Path

from inspector.cache import MismatchError, VerifiedCache, read_stats
from inspector.model.errors import InspectorError
from inspector.model.query import Order, Query
from inspector.model.verdict import FAULTS, Verdict
from inspector.workbench.bench import Workbench
from inspector.workbench.settings import Settings

cache = VerifiedCache("cache")
for name in ("good", "rotten"):
    data = name.encode() * 1000
    stored = cache.put(name, data, expect=f"sha256:{hashlib.sha256(data).hexdigest()}")
try:
    cache.put("short", [b"abc"], size=4, version="1")
except MismatchError as error:
    print("refused:", error.what, error.expected, error.found)
print("hit:", cache.get("rotten", expect=stored.record.expected_hash).hit)
print("entries:", read_stats("cache").entries)

Path(stored.path).chmod(0o600)
Path(stored.path).write_bytes(b"R" + data[1:])

with Workbench(Settings("cache", read_only=True)) as bench:
    bench.check(lambda progress: progress.fraction)
    summary = bench.summary()
    print("checked:", bench.store.kind, bench.info.family, bench.is_checked, bench.progress.done)
    print("summary:", summary.total, summary.faults, summary.counts[Verdict.OK], summary.exit_code)
    for row in bench.rows(bench.select(Query(verdicts=FAULTS), Order.KEY)):
        print("fault:", row.key, row.verdict, row.finding.cause, row.size, bench.payload(row, 6))
        print("hashes differ:", any(line.differs for line in bench.provenance(row).hashes))
    print("found:", [row.verdict.value for row in bench.find("good")])
    print("headline:", bool(bench.headline(summary).text))
    window = bench.add_window(0, 60, "a test")
    print("windows:", [one.reason for one in bench.windows()], bench.remove_window(window.id).id)
    print("repairs:", bench.history.runs())

try:
    Workbench(Settings("nowhere"))
except InspectorError as error:
    print("error:", type(error).__name__, bool(error.hint))
