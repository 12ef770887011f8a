"""npm's cache."""

from tests.support.npm_cache import FULL, REGISTRY, Cacache, packument
from tests.support.scenes import rot
from tests.support.staged import Staged


def stage_npm(folder):
    cache = Cacache(folder / "npm")
    cache.fetched(f"{REGISTRY}left", packument("left"), FULL)
    cache.package("left")
    victim = cache.package("@scope/right")
    return Staged("npm", cache.home, "@scope/right@1.0.0", lambda: rot(victim))
