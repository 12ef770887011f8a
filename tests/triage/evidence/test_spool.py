import resource

from inspector.content.hashing import Head
from inspector.triage.evidence.spool import Spool


def test_a_temporary_file_that_cannot_grow_leaves_the_object_in_doubt(monkeypatch):
    monkeypatch.setattr("inspector.triage.evidence.spool._MOST_IN_MEMORY", 1000)
    spool, limits = Spool("a.gz", Head()), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (2000, limits[1]))
    try:
        for _ in range(10):
            spool.update(b"x" * 500)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)

    assert "TMPDIR" in spool.find_doubt(())[1].reason
