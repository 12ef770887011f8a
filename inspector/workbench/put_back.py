"""Writes the shell command that puts a rescued file back at its origin. It is never run."""

from __future__ import annotations

import os
from urllib.parse import unquote, urlsplit

from inspector.origins.s3.locations import parse_place
from inspector.workbench.settings import shell_words


def put_back_command(saved: str, address: str, *, replaces: bool) -> str:
    """It is empty if no command is known for such an address. `saved` is absolute."""
    if address.startswith("/"):
        steps = [] if replaces else [["mkdir", "-p", os.path.dirname(address)]]
        steps.append(["cp", "-f", saved, address])  # -f: restic's files are read-only
    elif place := parse_place(address):
        server = ["--endpoint-url", place.endpoint] if place.endpoint else []
        steps = [["aws", *server, "s3", "cp", saved, f"s3://{place.bucket}/{place.key}"]]
    elif address.startswith("rest:"):
        steps = _by_rest(saved, address.removeprefix("rest:"), replaces)
    else:
        return ""
    return " && ".join(map(shell_words, steps))


def _by_rest(saved: str, url: str, replaces: bool) -> list[list[str]]:
    parts = urlsplit(url)
    plain = parts._replace(netloc=parts.netloc.rpartition("@")[2], query="").geturl()
    # Given a user alone, curl asks for the password, which then shows nowhere.
    user = unquote(parts.username or "") or os.environ.get("RESTIC_REST_USERNAME")
    if parts.username and parts.password is None:
        user = "USER"  # with no password, the name is itself the secret
    curl = ["curl", "-fsSg", *(["--user", user] if user else [])]
    upload = [*curl, "--data-binary", f"@{saved}", plain]
    # restic's REST server refuses to overwrite a file.
    return [[*curl, "-X", "DELETE", plain], upload] if replaces else [upload]
