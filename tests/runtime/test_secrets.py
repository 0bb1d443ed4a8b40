import pytest

from autoresearch_bench.core.errors import BenchError
from autoresearch_bench.runtime.secrets import redact, redact_url, url_secrets
from autoresearch_bench.sweep.compose.grid import expand
from tests.support.leaks import holders_of_a_secret
from tests.support.model_pool import complete
from tests.support.processes import bench
from tests.support.scripted_server import ScriptedServer, refusal
from tests.support.toy import climbing, write_toy

KEY = "hunter2-hunter2"


@pytest.mark.parametrize(
    ("url", "shown"),
    [
        ("https://me:s3cret@host/v1", "https://me:***@host/v1"),
        ("https://s3cret@host/v1", "https://***@host/v1"),
        ("postgresql://me:ab/c@d@db/mlflow", "postgresql://me:***@db/mlflow"),
        ("postgresql://db/x?user=me&Password=a@b&x=1", "postgresql://db/x?user=me&Password=***&x=1"),
        ("postgresql://db:5432/mlflow?password=a@b", "postgresql://db:5432/mlflow?password=***"),
        ("mssql+pyodbc:///?odbc_connect=UID%3Dme%3BPWD%3Dx", "mssql+pyodbc:///?odbc_connect=***"),
        ("https://host/v1?k=0123456789abcdef0123456789abcdef", "https://host/v1?k=***"),
        ("https://host/v1?0123456789abcdef0123456789abcdef", "https://host/v1?***"),
    ],
)
def test_a_urls_secret_is_hidden(url, shown):
    assert redact_url(url) == redact_url(shown) == shown


@pytest.mark.parametrize(
    "name",
    ["api-key", "API_KEY", "api%2Dkey", "apiKey", "key", "subscription-key", "access_token", "code", "sig"],
)
def test_a_key_in_the_query_is_hidden_and_the_rest_stays(name):
    url = "https://host/v1?api-version=2024-10-21&{}={}&region=eu"
    assert redact_url(url.format(name, "a/b+c==")) == url.format(name, "***")


@pytest.mark.parametrize(
    "url",
    [
        "http://host:8000/me@work/v1",
        "https://host/v1?api-version=2025-04-01-preview&deployment=gpt-4o-mini&max_tokens=5",
        "postgresql://me@db/mlflow?sslmode=require",
        "sqlite:////runs/a:b@c/mlflow.db",
    ],
)
def test_a_url_without_secrets_stays(url):
    assert (redact_url(url), url_secrets(url)) == (url, [])


def test_a_message_loses_a_key_in_any_spelling():
    secrets = url_secrets("https://host/v1?api-key=abc%2Fdef%2Bghi")
    assert redact("abc/def+ghi, abc/def%2bghi, key%3Dabc%2Fdef%2Bghi", secrets) == "***, ***, key%3D***"


def test_an_error_that_quotes_the_url_does_not_show_its_key():
    with ScriptedServer(lambda _: refusal(404, f"Cannot POST {server.paths[-1]}")) as server:
        url = f"{server.url}?api-key={KEY}"
        with pytest.raises(BenchError, match=r"Cannot POST /v1/chat/completions\?api-key=\*\*\*") as raised:
            complete(url)
    assert KEY not in str(raised.value)


@pytest.mark.parametrize("value", [f"http://host/v1?api-key={KEY}", f"'host/v1?api-key={KEY}'"])
def test_a_url_that_is_refused_is_shown_without_its_key(value):
    with pytest.raises(BenchError, match=r"api-key=\*\*\*") as raised:
        expand(["model=vllm", f"model.base_url={value}"], multirun=False)
    assert KEY not in str(raised.value)


@pytest.mark.sweeps
def test_a_key_in_a_url_reaches_no_file_and_resume_asks_for_it(tmp_path, outputs):
    toy, sweep = write_toy(tmp_path / "toy"), outputs / "night"
    with ScriptedServer(climbing) as server, ScriptedServer(climbing) as replica:
        first, second = (f"'{each.url}?api-version=1&api-key={KEY}'" for each in (server, replica))
        urls = [f"model.base_url=[{first},{second}]", f"++models.cheap.base_url={first}"]
        store = f"tracking.uri='sqlite:///{outputs}/mlflow.db?api-key={KEY}'"
        settings = ["model=vllm", "model.name=my-model", "++models.cheap.name=my-model", "sweep_name=night"]
        settings.append("model_weights={default:1,cheap:1}")
        said = [
            bench("run", *toy, *settings, *urls, store, "budget.calls=2", cwd=tmp_path),
            bench("resume", sweep, "budget.calls=3", status=2),
            bench("resume", sweep, "budget.calls=3", *urls, store),
            bench("show", sweep, "--html", outputs / "trials.html"),
        ]
    assert "add model.base_url=... models.cheap.base_url=... tracking.uri=..." in said[1].stderr
    assert len(server.requests) + len(replica.requests) == 3
    assert all(path.endswith(f"?api-version=1&api-key={KEY}") for path in server.paths + replica.paths)
    assert not any(KEY in each.stdout + each.stderr for each in said)
    files = {path.name: path.read_bytes() for path in outputs.rglob("*") if path.is_file()}
    assert b"?api-version=1&api-key=***" in files["sweep.json"]
    assert {"journal.jsonl", "result.json", "mlflow.db", "trials.html"} <= files.keys()
    assert holders_of_a_secret(outputs, KEY) == []
