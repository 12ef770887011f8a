"""Digests, times, the filter, log lines and masking. The first byte of an input chooses which."""

from contextlib import suppress
from datetime import UTC
from urllib.parse import urlsplit

from inspector.model import text as texts
from inspector.model.digest import Digest, parse_digest, respell
from inspector.model.errors import InspectorError
from inspector.model.query import parse_filter, parse_size
from inspector.model.times import day_comes_first, lacks_zone, parse_time
from inspector.model.typed_times import iso_utc, local_time, parse_duration, parse_when
from inspector.triage.windows.from_log import DEFAULT_FINISH, DEFAULT_START, unfinished_transfers

_NOW = 1772331240
_SECRET = "hunter2secret"


def digests(text, scratch):
    if old := parse_digest(text):
        new = Digest(old.algorithm, "fb" * (len(old.hex) // 2))
        assert parse_digest(respell(text, new)) == new


def times(text, scratch):
    lacks_zone(text)
    if (moment := parse_time(text, UTC, day_first=day_comes_first([text]))) is not None:
        assert iso_utc(moment)
        assert local_time(moment, None)


def typed_values(text, scratch):
    for parse in (parse_duration, parse_size):
        with suppress(InspectorError):
            assert parse(text) >= 0
    assert iso_utc(parse_when(text, now=_NOW, zone=None))


def filters(text, scratch):
    query = parse_filter(text, now=_NOW, zone=UTC)
    assert all(abs(size or 0) < 1 << 63 for size in (query.smallest, query.largest))


def logs(text, scratch):
    (scratch / "log").write_bytes(text.encode("utf-8", "surrogateescape"))
    unfinished_transfers(str(scratch / "log"), DEFAULT_START, DEFAULT_FINISH, UTC)


def masks(text, scratch):
    """Each `$` stands for a secret. Python's own parser says which are passwords."""
    text = text.replace(_SECRET, "").replace("$", _SECRET)
    shown = texts.printable(text)
    assert shown.isprintable()
    texts.mask_record(text)
    try:
        url = urlsplit(text)
    except ValueError:
        return
    is_one_url = text.isprintable() and not set(text) & set(' "<>') and len(url.scheme) < 30
    if url.scheme and is_one_url and _SECRET in (url.password or "") and text.count(_SECRET) == 1:
        assert _SECRET not in shown


_PARTS = {
    digests: ["sha256:" + "ab" * 32, "md5-1B2M2Y8AsgTpgAmY7PhCfg==", '"0x' + "AB" * 16 + '"'],
    times: ["2026-03-01 02:14:00.5 +0100 CET", "13/02/26 2:14 PM", "1,772,331,240", "46082.5",
            "Sun, 01 Mar 2026 02:14:00 GMT", "Sun Mar 01 2026 02:14:00 GMT+0100 (CET)"],
    typed_values: ["1h30m ago", "last friday 2pm", "2026-03-01T02:14+02:00", "1.5 GiB", "@17"],
    filters: ['verdict:ok cause:tr since:2h until:"today 9:00" size>4k window:W1 *.tar ab12cd34'],
    logs: ["2026-03-01 02:14:00,5 start download of a.tar\nMar  1 02:15:00 finished file 'a.tar'\n",
           '{"ts": 1772331240123, "msg": "fetching", "url": "https://u:p@h/a"}\n'],
    masks: ["https://user:$@host:80/a?b=c#d", "rest:http://u:$@[::1]/", '{"token": "a\\"$"}'],
}  # fmt: skip


def seeds():
    return [bytes([n]) + text.encode() for n, part in enumerate(_PARTS.values()) for text in part]


def exercise(data, scratch):
    part = list(_PARTS)[sum(data[:1]) % len(_PARTS)]
    with suppress(InspectorError):
        part(data[1:].decode("utf-8", "surrogateescape"), scratch)
