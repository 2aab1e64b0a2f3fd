"""Real apt and gpg, against an archive that stands in for Ubuntu's."""

import hashlib
import subprocess
import tempfile
from email.utils import formatdate
from pathlib import Path

import pytest

from deskfarm.core.errors import BadInput
from deskfarm.images import build, keyring

KEYS = b"\x99Debian Archive Automatic Signing Key (12/bookworm) <ftpmaster>"


def output(*command, **options):
    return subprocess.run(command, capture_output=True, check=True, timeout=120, **options).stdout


@pytest.fixture(scope="module")
def gpg(tmp_path_factory):
    home = ["--homedir", tmp_path_factory.mktemp("gpg")]

    def run(*arguments, **options):
        return output("gpg", *home, "--batch", "--passphrase=", *arguments, **options)

    for name in ("ubuntu", "stranger"):
        run("--quick-generate-key", name, "ed25519", "sign")
    yield run
    output("gpgconf", *home, "--kill", "gpg-agent")


def write_package(folder, keys):
    tree = folder / "tree"
    for path, content in {
        "DEBIAN/control": f"Package: {keyring.PACKAGE}\nVersion: 1\nArchitecture: all\n".encode(),
        keyring.HOSTS.relative_to("/"): keys,
    }.items():
        (tree / path).parent.mkdir(parents=True, exist_ok=True)
        (tree / path).write_bytes(content)
    output("dpkg-deb", "-Znone", "--build", tree, folder / "keys.deb")
    return (folder / "keys.deb").read_bytes()


@pytest.fixture
def fetch(gpg, tmp_path):
    def fetch(signer, *, is_tampered=False):
        archive, scratch = tmp_path / "archive", tmp_path / "scratch"
        package = write_package(archive, KEYS)
        index = output("dpkg-deb", "--field", archive / "keys.deb").decode()
        index += f"Filename: keys.deb\nSize: {len(package)}\n"
        index += f"SHA256: {hashlib.sha256(package).hexdigest()}\n"
        processor = output("dpkg", "--print-architecture", text=True).strip()
        suite, name = archive / "dists/noble", f"universe/binary-{processor}/Packages"
        (suite / name).parent.mkdir(parents=True)
        (suite / name).write_text(index)
        release = f"Codename: noble\nDate: {formatdate(0, usegmt=True)}\nSHA256:\n"
        release += f" {hashlib.sha256(index.encode()).hexdigest()} {len(index)} {name}\n"
        if signer:
            signed = gpg("--local-user", signer, "--clearsign", input=release.encode())
            (suite / "InRelease").write_bytes(signed)
        else:
            (suite / "Release").write_text(release)
        if is_tampered:
            write_package(archive, KEYS.upper())
        return keyring.from_ubuntu(f"copy:{archive}", trusted, scratch).read_bytes()

    # As root, apt checks signatures as another user, who must be able to read the key.
    with tempfile.NamedTemporaryFile(suffix=".gpg", dir="/var/tmp") as file:
        (trusted := Path(file.name)).write_bytes(gpg("--export", "ubuntu"))
        trusted.chmod(0o644)
        yield fetch


def test_the_keys_come_from_a_package_that_ubuntu_signed(fetch):
    assert fetch("ubuntu") == KEYS


@pytest.mark.parametrize(
    ("signer", "is_tampered", "cause"),
    [("stranger", False, "not signed"), (None, False, "not signed"), ("ubuntu", True, "mismatch")],
)
def test_keys_that_ubuntu_did_not_sign_are_refused(fetch, signer, is_tampered, cause):
    with pytest.raises(BadInput, match=f"(?s)install a debian-archive-keyring.*{cause}"):
        fetch(signer, is_tampered=is_tampered)


def test_a_host_that_has_the_keys_fetches_none_and_one_without_them_is_told_the_fix(
    tmp_path, monkeypatch
):
    monkeypatch.setattr(keyring, "HOSTS", hosts := tmp_path / "keyring.gpg")
    (tmp_path / "apt.conf").write_text(f'Dir::State::Lists "{tmp_path}";')
    monkeypatch.setenv("APT_CONFIG", str(tmp_path / "apt.conf"))
    hosts.write_bytes(KEYS)
    with keyring.debian_keyring() as found:
        assert found == hosts
    hosts.write_bytes(KEYS.replace(b"12/bookworm", b"11/bullseye"))
    with pytest.raises(BadInput, match="lists no Ubuntu mirror"), keyring.debian_keyring():
        pass


def test_mmdebstraps_own_choice_of_keys_is_undone_and_a_users_is_kept(tmp_path):
    theirs = "deb [signed-by=/etc/mirror.gpg] http://mirror.test bookworm main"
    own = '[signed-by="/usr/share/keyrings/debian-archive-removed-keys.gpg"] '
    sources = tmp_path / "etc/apt/sources.list"
    sources.parent.mkdir(parents=True)
    sources.write_text(f"deb {own}http://debian.test bookworm main\n{theirs}\n")
    command = build.mmdebstrap("apt", [], "http://debian.test", keyring.HOSTS)
    [hook] = [word.partition("=")[2] for word in command if word.startswith("--setup-hook")]
    output("sh", "-c", hook, "hook", tmp_path)
    assert sources.read_text().splitlines() == ["deb http://debian.test bookworm main", theirs]
