"""Real installations with uv, from an index on loopback."""

import ssl
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from autoresearch_bench.core.errors import BenchError
from autoresearch_bench.runtime.environments import PythonEnvironment
from autoresearch_bench.runtime.processes import run_process
from tests.support import wheels
from tests.support.notes import collecting_notes

pytestmark = wheels.needs_own_settings


@pytest.fixture(autouse=True)
def pip_conf(tmp_path, monkeypatch):
    return wheels.clear_settings(tmp_path, monkeypatch)


def write_wheel(index, version):
    wheels.write_wheel(index / "tiny", "tiny", version, f"print('tiny {version}')")
    return index


def installed_version():
    environment = PythonEnvironment(["tiny"], "tests")
    environment.install()
    return environment.packages()["tiny"]


def test_launches_at_once_install_it_once_from_pips_folder_of_wheels(tmp_path, pip_conf):
    write_wheel(tmp_path / "wheels", "1.0")
    pip_conf("no_index = yes\nfind-links = /absent\n  ~/wheels/tiny")
    notes = []
    with collecting_notes(notes), ThreadPoolExecutor() as threads:
        assert list(threads.map(lambda _: installed_version(), range(3))) == ["1.0"] * 3
    assert sum(note.startswith("Installing tiny") for note in notes) == 1
    environment = PythonEnvironment(["tiny"], "tests")
    assert list(environment.folder.glob("lib/*/site-packages/__pycache__/tiny.*.pyc"))
    assert run_process([environment.python, "-c", "import tiny"]).stdout == "tiny 1.0\n"


def test_the_best_version_of_pips_indexes_is_taken(tmp_path, pip_conf, monkeypatch):
    with (
        wheels.serving(write_wheel(tmp_path / "a", "2.0")) as main,
        wheels.serving(write_wheel(tmp_path / "b", "1.0")) as extra,
    ):
        pip_conf(f"index-url = {extra}\nextra-index-url = {extra}")
        monkeypatch.setenv("PIP_INDEX_URL", main)
        assert installed_version() == "2.0"


def test_an_index_that_is_set_up_for_uv_wins(tmp_path, pip_conf):
    with (
        wheels.serving(write_wheel(tmp_path / "a", "2.0")) as pips,
        wheels.serving(write_wheel(tmp_path / "b", "1.0")) as uvs,
    ):
        pip_conf(f"index-url = {pips}")
        (tmp_path / ".config/uv").mkdir()
        (tmp_path / ".config/uv/uv.toml").write_text(f'[[index]]\nurl = "{uvs}"\ndefault = true')
        assert installed_version() == "1.0"


def test_pips_certificate_is_trusted_and_a_failure_shows_no_login(tmp_path, pip_conf, monkeypatch):
    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    command = "openssl req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -subj /CN=index"
    command += " -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=critical,CA:FALSE"
    subprocess.run([*command.split(), "-keyout", key, "-out", certificate], check=True, capture_output=True)
    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    tls.load_cert_chain(certificate, key)
    monkeypatch.setenv("UV_HTTP_RETRIES", "0")
    with wheels.serving(write_wheel(tmp_path / "index", "1.0"), tls) as url:
        index = f"index-url = {url.replace('://', '://me:s3cret@')}"
        pip_conf(index)
        with pytest.raises(BenchError, match=r"(?s)Cannot install tiny.*certificate") as raised:
            installed_version()
        assert "s3cret" not in str(raised.value)
        assert not PythonEnvironment(["tiny"], "tests").is_installed

        pip_conf(f"{index}\ncert = {certificate}")
        assert installed_version() == "1.0"


def test_a_damaged_pip_conf_is_named_and_not_quoted(pip_conf):
    pip_conf("s3cret")
    with pytest.raises(BenchError, match=r"Cannot read pip's settings in .*pip\.conf") as raised:
        installed_version()
    assert "s3cret" not in str(raised.value)
