"""The table of layouts. Patterns match a whole path, from the store's folder."""

from __future__ import annotations

import os
from dataclasses import dataclass

from inspector.model.entry import Trait

_ASKED_FOR_BY_HASH = Trait.ADDRESSED | Trait.GIVEN | Trait.VERBATIM
_OCI_ALGORITHM = r"(?P<algorithm>[a-z0-9+._-]+)"


@dataclass(frozen=True)
class Layout:
    title: str
    marks: tuple[str, ...]
    """Globs, each of which must find something in the store's folder. `|` parts alternatives."""
    folders: tuple[str, ...]
    """Those that hold blobs or temporary files. An empty name is the store's own."""
    blob: str
    """The groups `fan` and `hex` spell the digest; `algorithm` may name its algorithm."""
    algorithm: str
    traits: int
    places: tuple[str, ...]
    """Globs. `~`, `$VARIABLE` and `{project}` (the working folder or one above) are filled in."""
    folder_name: str = ".*"
    versions: str = ".*"
    """The versions that we know: of the folder's name, unless the reader finds another."""
    key: str = ""
    """A template over the groups of `blob`, for blobs that no listing names."""
    temporary: str = "(?!)"
    resumable: str = "(?!)"
    listings: str = "(?!)"
    """The files that name blobs, and their folders."""
    reader: str = ""
    """The `names.Reader` of those files, as `module:class` in this package."""
    refetch: str = ""
    """The owner's command. `{owner}` stands for the package, image or model."""
    isolation: str = ""
    subject: str = "cache"


LAYOUTS = {
    "git-lfs": Layout(
        "Git LFS objects",
        marks=("objects/[0-9a-f][0-9a-f]/[0-9a-f][0-9a-f]",),
        folders=("objects", "incomplete", "tmp"),
        blob=r"objects/[0-9a-f]{2}/[0-9a-f]{2}/(?P<hex>[0-9a-f]{64})",
        algorithm="sha256",
        traits=_ASKED_FOR_BY_HASH | Trait.ONLY_COPY,
        places=("{project}/.git/lfs",),
        temporary=r"(?:incomplete|tmp)/.+",
        resumable=r"incomplete/[0-9a-f]{64}\.part",
        reader="git_lfs:Pointers",
        refetch="git lfs fetch --all",
    ),
    "pnpm": Layout(
        "pnpm store",
        marks=("files/[0-9a-f][0-9a-f]",),
        folders=("files",),
        blob=r"files/(?P<fan>[0-9a-f]{2})/(?P<hex>[0-9a-f]{126})(?:-exec)?",
        algorithm="sha512",
        # pnpm hashes what it unpacked, but only from a tarball that had the registry's hash.
        traits=_ASKED_FOR_BY_HASH,
        places=(
            "$npm_config_store_dir/v*",
            "$NPM_CONFIG_STORE_DIR/v*",
            "$pnpm_config_store_dir/v*",
            "$PNPM_CONFIG_STORE_DIR/v*",
            "$PNPM_HOME/store/v*",
            "$XDG_DATA_HOME/pnpm/store/v*",
            "~/.local/share/pnpm/store/v*",
            "~/Library/pnpm/store/v*",
            "~/.pnpm-store/v*",
            "{project}/.pnpm-store/v*",
        ),
        folder_name=r"v\d+",
        versions=r"v3|v10|v11",
        temporary=r"files/[0-9a-f]{2}/[0-9a-f]{126}x?\d+",
        listings=r"index(?:/[0-9a-f]{2}(?:/.+\.json)?|\.db(?:-wal)?)?|files/.+-index\.json",
        reader="pnpm:PackageIndexes",
        refetch="pnpm install --force",
        isolation='pnpm install --store-dir "$(mktemp -d)"',
    ),
    "oci": Layout(
        "OCI image layout",
        marks=("oci-layout",),
        folders=("blobs", "ingest"),
        blob=rf"blobs/{_OCI_ALGORITHM}/(?P<hex>[0-9a-f]{{32,128}})",
        algorithm="sha256",
        traits=_ASKED_FOR_BY_HASH | Trait.ONLY_COPY,
        places=(),
        versions=r"1\.\d+\.\d+",
        temporary=r"ingest/[^/]+/data|ingest/[^/]+",
        listings=r"index\.json|oci-layout|blobs/.+",
        reader="images:OciIndex",
        subject="image layout",
    ),
    "ollama": Layout(
        "Ollama models",
        marks=("manifests", "blobs", "blobs/sha256[-:]*|manifests/*.*/*/*/*"),
        folders=("blobs",),
        blob=r"blobs/sha256[-:](?P<hex>[0-9a-f]{64})",
        algorithm="sha256",
        traits=_ASKED_FOR_BY_HASH | Trait.ONLY_COPY,
        places=("$OLLAMA_MODELS", "~/.ollama/models", "/usr/share/ollama/.ollama/models"),
        temporary=r"blobs/sha256[-:](?:[0-9a-f]{64}(?:-partial(?:-\d+)?|\.tmp)|\d{1,20})",
        resumable=r".+(?:-partial(?:-\d+)?|\.tmp)",
        listings=r"manifests(?:/.+)?",
        reader="images:OllamaManifests",
        refetch="ollama pull {owner}",
    ),
    "gradle": Layout(
        "Gradle dependency cache",
        marks=(),
        folders=("",),
        # Gradle leaves out leading zeros, and the folder of an empty group.
        blob=r"(?:(?P<group>[^/]+)/)?(?P<name>[^/]+)/(?P<version>[^/]+)/(?P<hex>[0-9a-f]{30,40})"
        r"/(?P<file>[^/.][^/]*)(?<!\.fslck)",
        algorithm="sha1",
        traits=Trait.ADDRESSED | Trait.DOWNLOAD,
        places=("$GRADLE_USER_HOME/caches/modules-*/files-*", "~/.gradle/caches/modules-*/files-*"),
        folder_name=r"files-\d+\.\d+",
        versions=r"files-2\.1",
        key="{group}:{name}:{version}/{file}",
        temporary=r".+/[0-9a-f]{30,40}/[^/]+\.fslck",  # marks a file that is being written
        refetch="gradle --refresh-dependencies",
        isolation='GRADLE_USER_HOME="$(mktemp -d)"',
    ),
    "bazel": Layout(
        "Bazel repository cache",
        marks=("content_addressable",),
        folders=("content_addressable",),
        blob=rf"content_addressable/{_OCI_ALGORITHM}/(?P<hex>[0-9a-fA-F]{{32,128}})/file",
        algorithm="sha256",
        traits=Trait.ADDRESSED | Trait.DOWNLOAD,
        places=(
            "$XDG_CACHE_HOME/bazel/_bazel_*/cache/repos/v1",
            "~/.cache/bazel/_bazel_*/cache/repos/v1",
            "~/Library/Caches/bazel/_bazel_*/cache/repos/v1",
            "/private/var/tmp/_bazel_*/cache/repos/v1",
        ),
        temporary=r"content_addressable/[^/]+/[^/]+/tmp-[^/]+",
        refetch="bazel fetch //...",
    ),
}


def unknown_version(layout: Layout, version: str) -> str:
    return (
        f"This {layout.title} has layout version {version}, which this cache-inspector does not "
        "know, so nothing in it was checked."
    )


def version_in_name(root: str) -> str:
    return os.path.basename(os.path.realpath(root))
