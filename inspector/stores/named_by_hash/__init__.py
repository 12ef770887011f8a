"""Caches in which a file's name is its hash. Each is a row of `layouts.LAYOUTS`."""

from inspector.stores.named_by_hash.store import NamedByHashStore


class GitLfsStore(NamedByHashStore):
    kind = "git-lfs"


class PnpmStore(NamedByHashStore):
    kind = "pnpm"


class OciStore(NamedByHashStore):
    kind = "oci"


class OllamaStore(NamedByHashStore):
    kind = "ollama"


class GradleStore(NamedByHashStore):
    kind = "gradle"


class BazelStore(NamedByHashStore):
    kind = "bazel"
