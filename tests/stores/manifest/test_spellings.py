"""Every spelling is read to the right file and hash, and survives a rewrite and a drop."""

import base64
import os
import shutil
import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st

from inspector.model.digest import Digest
from inspector.model.entry import Trait
from inspector.model.errors import RepairError
from inspector.model.step import EditOutcome
from inspector.stores.manifest import ManifestStore, manifest_entries
from tests.support.seeds import examples

NAMES = sorted(["a b.iso", "sub/é, (1) = x.iso", "plain.tar", "sub/.hidden", "20260301"])

WRITERS = [
    ("sha256sum", "sha256"),
    ("sha256sum -b", "sha256"),
    ("sha256sum -z", "sha256"),
    ("sha256sum --tag", "sha256"),
    ("sha256sum --tag -z", "sha256"),
    ("md5sum", "md5"),
    ("b2sum --tag -l 256", "blake2b-256"),
    ("b3sum", "blake3"),
    ("shasum -a 512256 --tag", "sha512-256"),
    ("shasum -U", "sha1"),
    ("openssl dgst -sha256", "sha256"),
    ("openssl dgst -sha256 -c", "sha256"),
    ("openssl dgst -sha3-256 -r", "sha3-256"),
    ("openssl dgst -blake2s256", "blake2s"),
    ("rhash --sha256", "sha256"),
    ("rhash --sha256 --base64", "sha256"),
    ("rhash --bsd --md5 --tiger", "md5"),
    ("rhash --sfv", "crc32"),
    ("rhash --simple --crc32", "crc32"),
    ("hashdeep -j0 -c sha256", "sha256"),
    ("hashdeep -j0 -c sha1 -l", "sha1"),
    ("md5deep -j0 -z", "md5"),
    ("gpg --no-options --no-keyring --homedir . --print-md sha512", "sha512"),
]


def spaced(digits):
    return " ".join(digits[place : place + 2] for place in range(0, len(digits), 2))


def windows(name):
    return "C:\\Users\\me\\" + name.replace("/", "\\")


def urlsafe(digits):
    return base64.urlsafe_b64encode(bytes.fromhex(digits)).decode().rstrip("=")


TYPED = {
    "one space": ("", lambda h, n: f"{h} {n}\n"),
    "tab": ("", lambda h, n: f"{h}\t{n}\n"),
    "aligned": ("", lambda h, n: f"  {h.upper()}     {n}  \n"),
    "dot slash": ("Release 20260301\n\n", lambda h, n: f"{h}  ./{n}\n\n# note\n"),
    "backslashes": ("", lambda h, n: f"{h} *.\\" + n.replace("/", "\\") + "\r\n"),
    "old mac": ("", lambda h, n: f"{h}  {n}\r"),
    "openssl 1": ("", lambda h, n: f"SHA256({n})= {h}\n"),
    "pooch": ("# registry\n", lambda h, n: f"{n} {h}\n"),
    "pooch with urls": ("", lambda h, n: f"{n} sha256:{h} https://example.org/x\n"),
    "record": ("x.dist-info/RECORD,,\n", lambda h, n: f'"{n}",sha256={urlsafe(h)},7\n'),
    "certutil": ("", lambda h, n: f"SHA256 hash of {n}:\r\n{h}\r\nCertUtil: -hashfile done.\r\n"),
    "old certutil": ("", lambda h, n: f"SHA256 hash of file {n}:\r\n{spaced(h)}\r\n"),
    "table": (
        "\r\nAlgorithm       Hash          Path\r\n---------       ----          ----\r\n",
        lambda h, n: f"SHA256          {h.upper()}       {windows(n)}     \r\n",
    ),
    "list": (
        "",
        lambda h, n: (
            f"\r\nAlgorithm : SHA256\r\nHash      : {h.upper()}\r\n"
            f"Path      : {windows(n)[:16]}\r\n            {windows(n)[16:]}\r\n"
        ),
    ),
    "csv from a spreadsheet": (
        "Algorithm;Hash;Path;\r\n;;;\r\n",
        lambda h, n: f'SHA256; {h.upper()} ; {windows(n)} ;"";\r\n',
    ),
    "csv": (
        '#TYPE Microsoft.Powershell.Utility.FileHash\r\n"Algorithm","Hash","Path"\r\n',
        lambda h, n: f'"SHA256","{h.upper()}","{windows(n)}"\r\n',
    ),
}


def holds_through_repairs(tree, algorithm):
    assert ManifestStore.recognises(str(tree.root / "list"))
    store, content = tree.open("list"), (tree.root / "list").read_bytes()
    before = list(store.entries())
    assert tree.verified(before, algorithm) == NAMES
    assert sorted(entry.origin_name for entry in before) == NAMES

    tree.put(before[1].path, "other and longer bytes")
    digest = Digest(algorithm, tree.hash(before[1].path, algorithm))
    book, edits = tree.edits(store.steps_to_record(before[1], digest, 22))
    rewritten, outcomes = ManifestStore.edit_text(book, content, edits)
    assert outcomes == [EditOutcome.APPLIED]
    assert ManifestStore.edit_text(book, rewritten, [edits[0].reversed()])[0] == content
    tree.put("list", rewritten)
    after = list(store.entries())
    assert tree.verified(after, algorithm) == NAMES
    assert [entry.id for entry in after] == [entry.id for entry in before]
    assert after[1].size == (None if before[1].size is None else 22)

    book, edits = tree.edits(store.steps_to_evict(after[0]))
    dropped = ManifestStore.edit_text(book, rewritten, edits)[0]
    tree.put("list", dropped)
    assert [entry for entry in store.entries() if not entry.flaw] == after[1:]
    tree.put("list", ManifestStore.edit_text(book, dropped, [edits[0].reversed()])[0])
    assert set(store.entries()) == set(after)


@pytest.mark.parametrize(("command", "algorithm"), WRITERS)
def test_what_real_tools_write(tree, command, algorithm):
    for name in NAMES:
        tree.put(name)
    tree.put("list", tree.run(command, *NAMES))
    holds_through_repairs(tree, algorithm)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "cp1252"])
@pytest.mark.parametrize("spelling", TYPED)
def test_what_people_and_windows_write(tree, spelling, encoding):
    title, line = TYPED[spelling]
    text = title + "".join(line(tree.hash(name), name) for name in NAMES)
    tree.put("list", text.encode(encoding))
    holds_through_repairs(tree, "sha256")


@pytest.mark.parametrize("command", ["hashdeep", "rhash --md5 --sha256"])
def test_of_several_hashes_the_strongest_is_checked_and_none_is_rewritten(tree, command):
    tree.put("list", tree.run(command, tree.put("a b").name))
    store = tree.open("list")
    [entry] = store.entries()
    assert entry.recorded.hex == tree.hash("a b")
    with pytest.raises(RepairError, match="several hashes"):
        store.steps_to_record(entry, Digest("sha256", "0" * 64), 1)


def test_rhash_comments_give_size_and_mtime(tree):
    os.utime(tree.put("a", "12345"), (1772331240, 1772331240))
    tree.put("x.sfv", tree.run("rhash --sfv", "a"))
    [entry] = tree.entries("x.sfv")
    assert (entry.size, entry.object_mtime, entry.recorded.algorithm) == (5, 1772331240, "crc32")


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        (f"{'a' * 64}  -", "names no file"),
        (f"{'a' * 64}  ./list", "lists itself"),
        (f"TIGER (b) = {'a' * 48}", "TIGER"),
        (f"SHA256          {'A' * 64}       C:\\Users\\me\\Down...", "Export-Csv"),
        (f"{'a' * 64} Ucrlf.txt", "shasum"),
    ],
)
def test_what_cannot_be_checked_says_why_and_is_not_called_damage(tree, line, reason):
    tree.put("crlf.txt", "a\r\n")
    tree.put("list", tree.lines("a") + line + "\n")
    _, entry = tree.entries("list")
    assert (entry.flaw.cause, entry.path, entry.recorded) == (None, None, None)
    assert reason in entry.flaw.reason


@pytest.mark.parametrize(("name", "codec"), [("Ärger.txt", "cp850"), ("отчёт.txt", "cp1251")])
def test_a_code_page_is_found_by_the_files(tree, name, codec):
    tree.put("list", tree.lines("a", name).encode(codec))
    assert [entry.key for entry in tree.entries("list")] == ["a", name]


@pytest.mark.parametrize(("listed", "kept"), [("e\u0301", "\xe9"), ("\xe9", "e\u0301")])
def test_accents_may_be_composed_differently_on_disk(tree, listed, kept):
    tree.put("list", f"{tree.lines('a')}{tree.hash(kept)}  {listed}\n")
    assert tree.verified(tree.entries("list")) == ["a", kept]


def test_a_bag_has_encoded_names_and_a_declared_encoding(tree):
    names = {"data/a\nb": "data/a%0Ab", "data/5%": "data/5%25", "data/x%25": "data/x%25"}
    names["data/ж"] = "data/ж"
    text = "".join(f"{tree.hash(name)}  {spelled}\n" for name, spelled in names.items())
    path = tree.put("manifest-sha256.txt", text.encode("koi8-r"))
    entries = list(manifest_entries(str(path), str(tree.root), Trait.DOWNLOAD, "KOI8-R"))
    assert tree.verified(entries) == sorted(names)
    assert {(each.traits, each.recorded.algorithm) for each in entries} == {
        (Trait.DOWNLOAD, "sha256")
    }


def test_only_the_part_that_gpg_signed_is_read(tree, tmp_path_factory):
    home = tmp_path_factory.mktemp("g")
    gpg = f"gpg --batch --homedir {home} --pinentry-mode loopback --passphrase="
    tree.put("plain", f"- a dashed title\n{tree.lines('a', 'b')}Thanks for testing.\n")
    try:
        tree.run(f"{gpg} --quick-gen-key test ed25519")
        signed = tree.run(f"{gpg} --digest-algo SHA512 --clearsign -o - plain").decode()
    finally:
        if shutil.which("gpgconf"):
            subprocess.run(["gpgconf", "--homedir", home, "--kill", "gpg-agent"], check=False)
    tree.put("list", tree.lines("before") + signed + tree.lines("after"))
    entries = tree.entries("list")
    assert tree.verified(entries) == ["a", "b"]
    assert all(entry.traits & Trait.GIVEN for entry in entries)

    tree.put("list", signed.partition("-----BEGIN PGP SIGNATURE")[0])
    assert tree.entries("list")[-1].flaw.cause == "truncated"


ODD_NAME = st.lists(
    st.sampled_from([*"ab *\\\n\r\t#;()=,\"'-.%é\x1b\u2028\udcff", ") = ", "\\n", "  "]),
    min_size=1,
    max_size=6,
).map("".join)


@examples(40)
@given(
    st.sets(ODD_NAME.filter(lambda name: name not in (".", "..", "-")), min_size=1, max_size=8),
    st.sampled_from(["", "-b", "--tag", "-z", "--tag -z"]),
)
def test_any_name_that_sha256sum_writes_is_read_back(tree, names, flags):
    for path in tree.root.iterdir():
        path.unlink()
    for name in names:
        tree.put(name)
    tree.put("list", tree.run(f"sha256sum {flags} --", *sorted(names)))
    entries = tree.entries("list")
    assert tree.verified(entries) == sorted(names)
    assert [entry.key for entry in entries] == sorted(names)


BACKSLASHED = ["\\", "\\\\", "\\\\\\", "\\\\tmp", "\\\\usr\\bin", "\\\\host\\share\\a", "C:\\a"]


@pytest.mark.parametrize("flags", ["", "-z", "--tag -z"])
@pytest.mark.parametrize("name", BACKSLASHED)
def test_a_file_that_is_there_outranks_a_windows_reading_of_its_name(tree, name, flags):
    tree.put(name)
    tree.put("a")
    tree.put("list", tree.run(f"sha256sum {flags} --", name, "a"))

    assert tree.verified(tree.entries("list")) == sorted([name, "a"])


@pytest.mark.parametrize("name", ["\\", "\\\\", "\\tmp", "sub\\"])
def test_a_lost_file_is_not_taken_for_a_folder_that_its_name_resembles(tree, name):
    lost = tree.put(name)
    tree.put("sub/a")
    tree.put("list", tree.run("sha256sum -z --", name, "sub/a"))
    lost.unlink()

    assert tree.entries("list")[0].path == str(lost)
