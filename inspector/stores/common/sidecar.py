"""Reads the hash in a sidecar file, such as `x.jar.sha1`."""

from __future__ import annotations

import re
from contextlib import suppress

from inspector.model.digest import SIZES, Digest
from inspector.model.encoding import decode_text
from inspector.model.entry import Flaw
from inspector.model.verdict import Cause
from inspector.stores.common.records import read_small


def read_sidecar(path: str) -> tuple[Digest | Flaw, str]:
    """The hash and the file's text. Its ending names the algorithm. Raises `OSError`.

    Servers write the bare hash, or a line of sha1sum or of OpenSSL.
    """
    text = decode_text(read_small(path, 4096), "replace").strip()
    algorithm = path.rpartition(".")[2]
    if text.startswith(("<", "{")):
        return Flaw("The sidecar is an error page, not a hash.", Cause.ERROR_PAGE), ""
    digits = f"([0-9a-fA-F]{{{2 * SIZES[algorithm]}}})"
    if found := re.search(rf"(?m)^\\?{digits}(?!\S)|[=:\s]{digits}\s*$", text):
        return Digest(algorithm, (found[1] or found[2]).lower()), text
    if len(squeezed := "".join(text.rpartition(":")[2].split())) == 2 * SIZES[algorithm]:
        with suppress(ValueError):  # `gpg --print-md` writes the digits in groups.
            return Digest(algorithm, bytes.fromhex(squeezed).hex()), text
    if not text.strip("\0"):
        cause = Cause.ZERO_FILLED if text else Cause.EMPTY
    else:
        cause = Cause.TRUNCATED if re.fullmatch(r"[0-9a-fA-F]+", text) else Cause.ALTERED
    return Flaw(f"The sidecar holds no {algorithm} hash.", cause), ""
