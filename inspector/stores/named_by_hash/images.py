"""Names the blobs of OCI layouts and of Ollama by their manifests, and says which must be there."""

from __future__ import annotations

import os
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from inspector.model.entry import Entry, Flaw
from inspector.model.verdict import Cause
from inspector.stores.common.records import read_small, unreadable
from inspector.stores.common.walk import walk
from inspector.stores.named_by_hash.listings import Listings, Named, json_object, mapping, size_in

_DIGEST = re.compile(r"([a-z0-9]+):([0-9a-f]{32,128})")
_LARGEST_MANIFEST = 4 << 20
_DEEPEST = 8
_IMAGE_NAMES = ("io.containerd.image.name", "org.opencontainers.image.ref.name")


def _descriptors(value: object) -> Iterator[tuple[dict[str, Any], str, str]]:
    """Each descriptor that has a digest, with its algorithm and its digits."""
    for each in map(mapping, value if isinstance(value, list) else [value]):
        if found := _DIGEST.fullmatch(str(each.get("digest"))):
            yield each, found[1], found[2]


class OciIndex(Listings):
    def version(self) -> str:
        with suppress(OSError):
            marker = json_object(read_small(f"{self.root}/oci-layout")) or {}
            return str(marker.get("imageLayoutVersion", "1.0.0"))
        return "1.0.0"

    def read(self) -> None:
        self._followed: set[str] = set()
        self._parts: list[tuple[list[str], bool]] = []
        """Each manifest's blobs, and whether the index names that manifest itself."""
        self.document("oci-layout")
        if not os.path.lexists(f"{self.root}/index.json"):
            flaw = Flaw("The layout has no index.json, so no image can be found.", Cause.ALTERED)
            self.flawed.append(Entry("index.json", "index.json", flaw=flaw))
        index = self.document("index.json") or {}
        for descriptor, algorithm, digits in _descriptors(index.get("manifests")):
            notes = mapping(descriptor.get("annotations"))
            image = next((str(notes[n]) for n in _IMAGE_NAMES if notes.get(n)), digits[:12])
            self.needed[f"blobs/{algorithm}/{digits}"] = None
            self._follow(image, "", descriptor, f"blobs/{algorithm}/{digits}", 0)
        # Platforms share layers, so only a blob of its own shows that a platform was copied.
        uses = Counter(blob for blobs, _ in self._parts for blob in set(blobs))
        for blobs, is_named in self._parts:
            own = (blob for blob in blobs if uses[blob] == 1)
            if is_named or any(os.path.lexists(f"{self.root}/{blob}") for blob in own):
                self.needed |= dict.fromkeys(blobs)

    def _follow(
        self, image: str, prefix: str, descriptor: dict[str, Any], blob: str, depth: int
    ) -> None:
        self.add(os.path.basename(blob), Named(image, f"{prefix}manifest", size_in(descriptor)))
        if blob in self._followed or depth > _DEEPEST:
            return
        self._followed.add(blob)
        try:
            manifest = json_object(read_small(f"{self.root}/{blob}", _LARGEST_MANIFEST)) or {}
        except OSError:
            return  # its own entry says why
        # A copy of one platform's image keeps the list of them all.
        for inner, algorithm, digits in _descriptors(manifest.get("manifests")):
            platform = mapping(inner.get("platform"))
            words = [str(platform[w]) for w in ("os", "architecture", "variant") if w in platform]
            label = "-".join(words) or digits[:12]
            self._follow(image, f"{label}/", inner, f"blobs/{algorithm}/{digits}", depth + 1)
        parts = [("config", each) for each in _descriptors(manifest.get("config"))]
        for number, each in enumerate(_descriptors(manifest.get("layers")), 1):
            title = mapping(each[0].get("annotations")).get("org.opencontainers.image.title")
            parts.append((str(title or f"layer-{number}"), each))
        held = []
        for name, (inner, algorithm, digits) in parts:
            self.add(digits, Named(image, prefix + name, size_in(inner)))
            if not (inner.get("urls") or inner.get("data")):
                held.append(f"blobs/{algorithm}/{digits}")
        self._parts.append((held, not depth))


class OllamaManifests(Listings):
    def read(self) -> None:
        for listing in walk(self.root, "manifests"):
            if listing.error:
                self.flawed.append(unreadable(f"{listing.folder}/", listing.error, ""))
            # manifests/HOST/NAMESPACE/MODEL/TAG
            for tag in listing.files if listing.folder.count("/") == 3 else ():
                if tag[0] != "." and (manifest := self.document(f"{listing.folder}/{tag}")):
                    name = listing.folder.removeprefix("manifests/")
                    name = name.removeprefix("registry.ollama.ai/").removeprefix("library/")
                    self._add_model(f"{name}:{tag}", manifest)

    def _add_model(self, model: str, manifest: dict[str, Any]) -> None:
        names: set[str] = set()
        for field in ("config", "layers"):
            for layer, _, digits in _descriptors(manifest.get(field)):
                role = str(layer.get("mediaType", "layer")).rpartition(".")[2]
                name = "config" if field == "config" else str(layer.get("name") or role)
                name += f"@{digits[:10]}" if name in names else ""
                names.add(name)
                self.add(digits, Named(model, name, size_in(layer)))
                older = f"blobs/sha256:{digits}"
                is_older = os.path.lexists(f"{self.root}/{older}")
                self.needed[older if is_older else f"blobs/sha256-{digits}"] = None
