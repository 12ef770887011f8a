"""JSON, JSON Lines and CSV indexes, read and edited."""

import base64
import hashlib
import json

from inspector.stores.index import IndexStore
from tests.fuzz.editing import read_and_edit


def seeds():
    hashes = {name: hashlib.md5(name.encode()) for name in ("a.tar", "db/é c.sql")}
    rows = [
        {"path": name, "md5": each.hexdigest(), "size": 1024, "cached_at": "2026-03-01T02:14:00Z"}
        for name, each in hashes.items()
    ]
    tagged = {name: f"md5-{base64.b64encode(h.digest()).decode()}" for name, h in hashes.items()}
    table = [list(rows[0]), *([str(cell) for cell in row.values()] for row in rows)]
    texts = [
        json.dumps(tagged),
        json.dumps(rows, indent=1),
        json.dumps({row["path"]: f"{row['md5']}:1024" for row in rows}),
        json.dumps({row["path"]: [row["md5"], 1024, 1772331240.5] for row in rows}),
        json.dumps({"algo": "md5", "files": {row["path"]: {"meta": row} for row in rows}}),
        json.dumps([{"url": "https://u:p@h/a?s=1", "etag": f'"{rows[0]["md5"]}"', "crc32": 7}]),
        f"// by hand\n[{json.dumps(rows[0])}, /* kept */\n{json.dumps(rows[1])},\n]\n",
        "".join(json.dumps(row) + "\n" for row in [*rows, {"path": "a.tar", "op": "delete"}]),
        "".join(json.dumps({name: value}) + "\r\n" for name, value in tagged.items()),
        "".join(",".join(row) + "\n" for row in table),
        "sep=;\r\nTitle\r\n" + "".join('"' + '";"'.join(row) + '"\r\n' for row in table),
        "".join("\t".join(row) + "\n" for row in table[1:]),
    ]
    return [text.encode() for text in texts] + [texts[9].encode("utf-16")]


def exercise(data, scratch):
    read_and_edit(IndexStore, scratch / "index", data)
