"""Hugging Face caches written by hand, and a hub on loopback for the real client."""

import hashlib
import json
import os
import subprocess

from tests.support.cli import require_tool
from tests.support.http_origin import Reply
from tests.support.scenes import LONG_AGO, payload, put, sha256

COMMIT, OLDER = "c0" * 20, "01" * 20
WEIGHTS = payload("weights")
FILES = {"config.json": b'{"layers": 6}', "model.bin": WEIGHTS, "deep/a b.txt": b"words\n"}


def git_id(data, algorithm="sha1"):
    return hashlib.new(algorithm, b"blob %d\0%b" % (len(data), data)).hexdigest()


def etag_of(name, data):
    return sha256(data) if name.endswith(".bin") else git_id(data)


def tree_of(files):
    listed = {name: {"size": len(data), "blob_id": git_id(data)} for name, data in files.items()}
    for name, data in files.items():
        if name.endswith(".bin"):
            listed[name] |= {"blob_id": git_id(b"pointer"), "lfs_sha256": sha256(data)}
    return json.dumps({"format_version": 1, "files": listed}, indent=1)


def link(path, target):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.symlink_to(os.path.relpath(target, path.parent))
    os.utime(path, (LONG_AGO, LONG_AGO), follow_symlinks=False)


def add_repo(hub, name="models--org--net", files=FILES, commit=COMMIT, *, tree=True, links=True):
    repo = hub / name
    put(repo / "refs/main", commit)
    if tree:
        put(repo / f"trees/{commit}.json", tree_of(files | {"never-downloaded.txt": b"x"}))
    for file, data in files.items():
        if links:
            put(blob := repo / "blobs" / etag_of(file, data), data)
            link(repo / "snapshots" / commit / file, blob)
        else:
            put(repo / "snapshots" / commit / file, data)
    return repo


def share(repo, data=WEIGHTS):
    """Make a blob a link to a file that repositories share, as a download through Xet does."""
    put(repo.parent / "blobs/.huggingface-shared-blobs", "1\n")
    put(shared := repo.parent / "blobs/ab" / ("ab" * 32), data)
    (blob := repo / "blobs" / sha256(data)).unlink()
    link(blob, shared)
    return shared


def add_local_dir(folder):
    notes = folder / ".cache/huggingface"
    put(notes / f"trees/{COMMIT}.json", tree_of(FILES))
    for name, data in FILES.items():
        put(folder / name, data)
        put(notes / f"download/{name}.metadata", f"{COMMIT}\n{etag_of(name, data)}\n{LONG_AGO}\n")
    return folder


def publish(server, repo="org/net"):
    listing = []
    for name, data in FILES.items():
        item = {"type": "file", "path": name, "size": len(data), "oid": git_id(data)}
        if name.endswith(".bin"):
            item["lfs"] = {"oid": sha256(data), "size": len(data), "pointerSize": 130}
        listing.append(item)
    about = {"id": repo, "sha": COMMIT, "siblings": [{"rfilename": name} for name in FILES]}
    server.objects[f"api/models/{repo}"] = json.dumps(about).encode()
    for revision in ("main", COMMIT):
        server.objects[f"api/models/{repo}/revision/{revision}"] = json.dumps(about).encode()
        server.objects[f"api/models/{repo}/tree/{revision}"] = json.dumps(listing).encode()
        for name, data in FILES.items():
            server.objects[address := f"{repo}/resolve/{revision}/{name}"] = data
            headers = {"ETag": f'"{etag_of(name, data)}"', "X-Repo-Commit": COMMIT}
            server.always(address, Reply(headers=headers))


def run_hf(server, home, *args, **variables):
    """The real client, which knows no hub but `server`."""
    env = {"HOME": str(home), "HF_HOME": str(home), "HF_ENDPOINT": server.url.rstrip("/")}
    env |= {f"HF_HUB_DISABLE_{what}": "1" for what in ("TELEMETRY", "UPDATE_CHECK", "XET")}
    command = [require_tool("hf"), *map(str, args)]
    done = subprocess.run(command, env=env | variables, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout + done.stderr
