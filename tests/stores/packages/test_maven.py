import hashlib

import pytest

from tests.stores.staged.maven import artifact, jar, pom
from tests.support.scenes import INCIDENT, put, rot, snapshot

PAGE = b"<!DOCTYPE html><html><title>Welcome to the hotel</title></html>"
KEY = "org.example:a:1.0/a-1.0"


@pytest.mark.parametrize(
    "line",
    ["{0}\n", "{1}  /build/a-1.0.jar\r\n", "SHA1(a-1.0.jar)= {0}\n", "\ufeff{0} *-", "a.jar: {0}"],
)
def test_a_sidecar_is_read_however_the_server_spells_it(tmp_path, cli, line):
    digits = hashlib.sha1(jar("a")).hexdigest()
    put(f"{artifact(tmp_path / 'repo', 'a')}.sha1", line.format(digits, digits.upper()))

    assert cli.check("repo")[f"{KEY}.jar"]["recorded"] == f"sha1:{digits}"


def test_an_error_page_is_found_in_a_file_or_in_its_sidecar(tmp_path, cli, not_ok):
    good = artifact(tmp_path / "repo", "a")
    put(f"{good}.sha1", PAGE)
    put(good.with_suffix(".pom"), PAGE)

    assert not_ok("repo") == dict.fromkeys([f"{KEY}.jar.sha1", f"{KEY}.pom"], "damaged error-page")
    assert "-Dartifact=org.example:a:1.0:pom" in cli("repair", "repo", "--yes").out
    assert sorted(path.name for path in good.parent.iterdir()) == [
        "_remote.repositories",
        good.name,
    ]


def test_an_installed_artifact_is_judged_by_its_format_and_is_an_only_copy(tmp_path, cli, not_ok):
    artifact(tmp_path / "repo", "a")
    installed = artifact(tmp_path / "repo", "a", came_from="")
    put(installed, jar("built here"))
    put(installed.parent.parent / "maven-metadata-local.xml", "<metadata/>")
    assert not_ok("repo", exits=0) == {}, "the sidecar of the old download does not count"

    rot(installed, lambda data: data[:9000])
    put(installed.with_suffix(".pom"), pom("a")[:90])
    assert not_ok("repo") == dict.fromkeys([f"{KEY}.jar", f"{KEY}.pom"], "damaged truncated")
    assert "only copy" in cli("repair", "repo", "--yes", exits=1).out
    assert installed.exists()


def test_a_failed_download_opens_a_window_and_an_absent_file_does_not(tmp_path, cli):
    folder = artifact(tmp_path / "repo", "a").parent
    url, moment = r"https\://repo.example/", int(INCIDENT * 1000)
    put(folder / "a-1.0-sources.jar.lastUpdated", f"{url}.error=\n{url}.lastUpdated={moment}\n")
    assert cli("check", "repo", "--format", "json").json["windows"] == []

    failure = f"{url}.error=Connection reset\ndefault-central-{url}.lastUpdated={moment}\n"
    put(folder / "a-1.0-tests.jar.lastUpdated", failure)
    put(folder / "a-1.0-tests.jar.part", b"PK", INCIDENT)
    report = cli("check", "repo", "--format", "json").json
    assert report["counts"] == {"ok": 2, "partial": 1}
    assert "Maven failed to download a-1.0-tests.jar" in report["windows"][0]["reason"]


def test_metadata_that_a_deploy_rewrote_is_no_fault(cli, tmp_path):
    metadata = tmp_path / "repository/org/x/maven-metadata-releases.xml"
    put(metadata, '<?xml version="1.0"?><metadata><release>2</release></metadata>')
    put(f"{metadata}.sha1", "0123456789abcdef" * 2 + "01234567")
    put(metadata.parent / "1/_remote.repositories", "")

    assert cli.verdicts("repository", "--kind", "maven") == {}


@pytest.mark.parametrize("kept", ["*.jar*", "*.pom*", "*.lastUpdated"])
def test_a_repository_is_known_anywhere_by_whatever_maven_left_in_it(tmp_path, cli, kept):
    folder = artifact(tmp_path / "ci-cache", "a").parent
    put(folder / "a-1.0.pom", PAGE)
    put(folder / "a-1.0.war.lastUpdated", "")
    for path in set(folder.iterdir()) - set(folder.glob(kept)):
        path.unlink()

    assert cli("check", "ci-cache", "--format", "json", exits=None).json["store"]["kind"] == "maven"


def test_a_repository_is_known_behind_many_emptied_folders(tmp_path, cli):
    artifact(tmp_path / "ci-cache", "a")
    for number in range(30):
        (tmp_path / f"ci-cache/org/example/gone{number}/1.0").mkdir(parents=True)
        (tmp_path / f"ci-cache/org/gone{number}/x/1.0").mkdir(parents=True)

    assert cli("check", "ci-cache", "--format", "json").json["store"]["kind"] == "maven"


def test_downloads_with_one_jar_among_them_are_no_repository(tmp_path, cli):
    put("downloads/tools/a/1.0/a-1.0.jar", jar("a"))
    put("downloads/tools/a/1.0/a-1.0.jar.sha1", hashlib.sha1(jar("a")).hexdigest())
    put("downloads/b.zip", jar("b"))

    assert cli("check", "downloads", "--format", "json").json["store"]["kind"] != "maven"


@pytest.mark.parametrize("downloads", ["a", "z/deep"])
def test_a_repository_with_broken_poms_does_not_claim_its_neighbours(tmp_path, cli, downloads):
    for number in range(40):
        put(artifact(tmp_path / "work/m2/repository", f"a{number}").with_suffix(".pom"), PAGE)
    put(f"work/{downloads}/b.zip", jar("b"))

    assert cli.verdicts(f"work/{downloads}") == {"b.zip": "ok"}
    assert "org.example:a0:1.0/a0-1.0.jar" in cli.check("work/m2", exits=1)


def test_a_file_is_checked_against_each_of_its_sidecars(tmp_path, cli, not_ok):
    file = artifact(tmp_path / "repo", "a")
    put(f"{file}.md5", hashlib.md5(jar("other")).hexdigest())
    assert not_ok("repo") == {f"{KEY}.jar": "mismatch"}
    cli("repair", "repo", "--yes", exits=1)
    assert file.exists(), "it is right by its strongest hash"

    rot(file)
    before = snapshot(tmp_path / "repo")
    assert "-Dartifact=org.example:a:1.0:jar" in cli("repair", "repo", "--yes").out
    assert list(file.parent.glob("*.jar*")) == []
    cli("undo", "repo", "--yes")
    assert snapshot(tmp_path / "repo") == before


def test_an_older_sidecar_of_a_snapshot_is_no_fault(tmp_path, not_ok):
    artifact(tmp_path / "repo", "a")
    put(file := tmp_path / "repo/org/example/a/2-SNAPSHOT/a-2-SNAPSHOT.jar", jar("new"))
    put(f"{file}.sha1", hashlib.sha1(jar("new")).hexdigest())
    put(f"{file}.md5", hashlib.md5(jar("old")).hexdigest())

    assert not_ok("repo", exits=0) == {}


def test_a_cut_jar_is_damaged_though_one_sidecar_was_made_from_it(tmp_path, not_ok):
    file = artifact(tmp_path / "repo", "a")
    rot(file, lambda data: data[: len(data) // 2])
    put(f"{file}.md5", hashlib.md5(file.read_bytes()).hexdigest())

    assert not_ok("repo") == {f"{KEY}.jar": "damaged truncated"}
