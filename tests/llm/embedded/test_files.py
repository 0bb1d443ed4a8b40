import socket
import subprocess
import sys
from pathlib import Path

import pytest

from autoresearch_bench.core.errors import BenchError
from autoresearch_bench.llm.embedded import model_file

FETCH = """
import sys
from autoresearch_bench.core.log import log_to_stderr
from autoresearch_bench.llm.embedded import model_file
log_to_stderr()
print(model_file("tiny/llama"), *{"numpy", "gguf", "huggingface_hub", "xllamacpp"} & set(sys.modules))
"""


def launch(*arguments):
    return subprocess.Popen(
        [sys.executable, *arguments], stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    )


def test_launches_at_once_fetch_once_and_say_only_what_they_do(hub, cache):
    outputs = [process.communicate() for process in [launch("-c", FETCH) for _ in range(3)]]
    (path,) = {Path(out.split()[0]) for out, _ in outputs}
    assert path.is_relative_to(cache)
    assert [file for file in cache.rglob("tiny/llama/*") if file.suffix != ".lock"] == [path]
    assert hub.downloads().count("model.safetensors") == 1
    said = [line for _, err in outputs for line in err.splitlines() if not line.startswith("Waiting for")]
    assert said == ["Converting tiny/llama for llama.cpp, once."]
    assert all(path.startswith("/tiny/llama/resolve/") for _, path, _ in hub.requests)


def test_a_later_launch_makes_no_contact_and_no_heavy_import(hub, tiny_gguf):
    hub.requests.clear()
    assert launch("-c", FETCH).communicate() == (f"{tiny_gguf}\n", "")
    assert hub.requests == []


def test_a_mirror_need_not_say_what_is_missing(hub):
    hub.names_its_errors = False
    assert model_file("tiny/llama").is_file()


def test_a_mirror_is_forgotten_once_its_variable_is_unset(hub, monkeypatch):
    monkeypatch.setenv("https_proxy", hub.url)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    launch("-c", FETCH + "import os; del os.environ['HF_ENDPOINT']; model_file('tiny/other')").communicate()
    assert "model.safetensors" in hub.downloads()
    assert hub.requests[-1][:2] == ("CONNECT", "huggingface.co:443")


def test_a_gguf_on_the_hub_is_fetched_once(hub):
    hub.files["q4/tiny.Q4_K_M.gguf"] = b"GGUF and the rest"
    for _ in range(2):
        assert model_file("tiny/llama/q4/tiny.Q4_K_M.gguf").read_bytes() == b"GGUF and the rest"
    assert hub.downloads() == ["tiny.Q4_K_M.gguf"]


@pytest.mark.parametrize(
    "name", ["a.gguf", "my models/é.GGUF", "tiny/llama/a.gguf", "~/a.gguf", "blobs/sha256-1"]
)
def test_a_local_file_is_used_where_it_is(hub, tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))
    path = tmp_path / name.removeprefix("~/")
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(b"GGUF")
    assert model_file(name) == path
    assert hub.requests == []


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("missing.gguf", "Cannot read missing.gguf: No such file"),
        ("models/small/missing.gguf", "No such file"),
        ("other/missing.gguf", "No such file"),
        ("~nobody-at-all/a.gguf", "No such file"),
        ("tiny/llama/../../a.gguf", "No such file"),
        ("page.gguf", "not in the GGUF format"),
        ("folder.gguf", "not a file"),
        ("smollm", "owner/repo"),
        ("./models", "owner/repo"),
        ("https://example.org/tiny/llama", "owner/repo"),
        ("", "owner/repo"),
    ],
)
def test_a_bad_path_or_name_is_named_without_asking_the_hub(hub, tmp_path, monkeypatch, name, message):
    monkeypatch.chdir(tmp_path)
    Path("models/small").mkdir(parents=True)
    Path("folder.gguf").mkdir()
    Path("page.gguf").write_text("<html>")
    with pytest.raises(BenchError, match=message):
        model_file(name)
    assert hub.requests == []


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("tiny/lama", "no repository tiny/lama"),
        ("tiny/llama/missing.gguf", "has no file missing.gguf"),
        ("tiny/llama/page.gguf", "not in the GGUF format"),
    ],
)
def test_what_the_hub_lacks_is_named(hub, cache, name, message):
    hub.files["page.gguf"] = b"<html>"
    with pytest.raises(BenchError, match=message):
        model_file(name)
    assert list(cache.rglob("*.gguf")) == []


def test_the_command_names_the_default_model_when_there_is_no_network(cache, monkeypatch, tmp_path):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{closed.getsockname()[1]}")
        command = launch("-m", "autoresearch_bench", "run", f"output_dir={tmp_path}/outputs")
        (line,) = command.communicate()[1].splitlines()
    assert command.returncode == 2
    assert line.startswith("error: Cannot download HuggingFaceTB/SmolLM2-360M-Instruct")
    assert "needs the network" in line


def test_the_command_announces_a_large_download_and_the_conversion(hub, tmp_path):
    hub.files["model.safetensors"] = bytes(12 * 10**6)  # Damaged, so that the launch ends before Ray starts.
    command = launch("-m", "autoresearch_bench", "run", "model.name=tiny/llama", f"output_dir={tmp_path}/out")
    *notes, error = command.communicate()[1].splitlines()
    assert notes == [
        "Downloading tiny/llama/model.safetensors (12 MB), once.",
        "Converting tiny/llama for llama.cpp, once.",
    ]
    assert error.startswith("error: Cannot convert tiny/llama")


def test_a_damaged_cache_says_what_to_delete(tiny_gguf):
    whole = tiny_gguf.read_bytes()
    tiny_gguf.write_bytes(b"")
    with pytest.raises(BenchError, match=f"{tiny_gguf.name} is damaged.*Delete it"):
        model_file("tiny/llama")
    tiny_gguf.unlink()
    assert model_file("tiny/llama").read_bytes() == whole


def test_a_cache_that_cannot_be_written_says_how_to_move_it(hub, cache):
    cache.write_text("a file in the way")
    with pytest.raises(BenchError, match="XDG_CACHE_HOME"):
        model_file("tiny/llama")
