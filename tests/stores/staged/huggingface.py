"""The Hugging Face hub cache, in each of its forms."""

from tests.support.hub_cache import COMMIT, add_local_dir, add_repo, share
from tests.support.scenes import rot
from tests.support.staged import Staged


def _staged(path, repo):
    victim = repo / "snapshots" / COMMIT / "model.bin"
    return Staged("huggingface", path, "org/net/model.bin", lambda: rot(victim))


def stage_huggingface_home(folder):
    return _staged(folder / "home", add_repo(folder / "home/hub"))


def stage_huggingface_without_links(folder):
    return _staged(folder / "hub", add_repo(folder / "hub", links=False))


def stage_huggingface_repo_with_shared_blob(folder):
    share(repo := add_repo(folder / "hub"))
    return _staged(repo, repo)


def stage_huggingface_local_dir(folder):
    local = add_local_dir(folder / "net")
    return Staged("huggingface", local, "model.bin", lambda: rot(local / "model.bin"))
