import base64
import hashlib

import pytest

from inspector.model.digest import Digest, parse_digest, respell

OLD, NEW = hashlib.sha256(b"old").digest(), hashlib.sha256(b"new").digest()
SPELLINGS = {
    "hex": bytes.hex,
    "upper": lambda raw: raw.hex().upper(),
    "tagged": lambda raw: f"SHA-256:{raw.hex()}",
    "sri": lambda raw: f"sha256-{base64.b64encode(raw).decode()}",
    "record": lambda raw: f"sha256={base64.urlsafe_b64encode(raw).decode().rstrip('=')}",
    "quoted": lambda raw: f'"{raw.hex()}"',
    "blob": bytes,
}


@pytest.mark.parametrize("spell", SPELLINGS.values(), ids=SPELLINGS)
def test_a_digest_is_read_and_written_back_as_it_was_spelled(spell):
    assert parse_digest(spell(OLD), "sha256") == Digest("sha256", OLD.hex())
    assert respell(spell(OLD), Digest("sha256", NEW.hex())) == spell(NEW)


@pytest.mark.parametrize("text", ["", "blue", OLD.hex()[:-1], OLD.hex()[:44], "md5:" + OLD.hex()])
def test_what_is_no_whole_digest_is_not_read_as_one(text):
    assert parse_digest(text) is None
