"""Passes the package index and certificates that the user set up for pip on to uv, which ignores them."""

import configparser
import os
import re
import sys
from pathlib import Path

from autoresearch_bench.core import BenchError

_UV_INDEX_VARIABLE = re.compile(r"UV_(DEFAULT_INDEX|INDEX|(EXTRA_)?INDEX_URL|FIND_LINKS|CONFIG_FILE)")
_UV_INDEX_KEY = re.compile(rb"^[^#\n]*(\[\[index|index(-url)? *=|find-links *=)", re.MULTILINE)
_UV_VARIABLES = {
    "index-url": "UV_DEFAULT_INDEX",
    "extra-index-url": "UV_INDEX",
    "trusted-host": "UV_INSECURE_HOST",
    "client-cert": "SSL_CLIENT_CERT",
    "proxy": "ALL_PROXY",
}
"""By the name of pip's setting."""


def index_settings() -> tuple[list[str], dict[str, str]]:
    """Returns the options and the environment for `uv pip install`.

    If the user has set up an index for uv itself, pip's settings are not read.
    """
    if _uv_has_an_index():
        return [], dict(os.environ)
    pip = _pip_settings()
    # Variables and not options, since other users can read a command line, and a URL may hold a login.
    variables = {name: " ".join(pip[key].split()) for key, name in _UV_VARIABLES.items() if key in pip}
    # As pip does: trust the system's certificates, and take the best version from any index.
    variables |= {"UV_SYSTEM_CERTS": "true", "UV_INDEX_STRATEGY": "unsafe-best-match", **os.environ}
    if certificate := pip.get("cert") or os.environ.get("REQUESTS_CA_BUNDLE"):
        variables["SSL_CERT_FILE"] = _absolute(certificate)
    places = [place if "://" in place else _absolute(place) for place in pip.get("find-links", "").split()]
    # pip passes over a folder that is missing, and uv would fail.
    if places := [place for place in places if "://" in place or Path(place).exists()]:
        variables["UV_FIND_LINKS"] = ",".join(places)
    no_index = configparser.ConfigParser.BOOLEAN_STATES.get(pip.get("no-index", "").lower())
    return ["--no-index"] if no_index else [], variables


def _uv_has_an_index() -> bool:
    files = [folder / "uv" / "uv.toml" for folder in (Path("/etc"), *_config_folders())]
    in_a_file = any(_UV_INDEX_KEY.search(file.read_bytes()) for file in files if os.access(file, os.R_OK))
    return in_a_file or any(_UV_INDEX_VARIABLE.fullmatch(name) for name, value in os.environ.items() if value)


def _pip_settings() -> dict[str, str]:
    """Reads pip's files and variables in pip's order of precedence. pip itself may not be installed."""
    system, user = _config_folders()[:-1], _config_folders()[-1]
    files = [*(folder / "pip" for folder in system), Path("/etc"), Path.home() / ".pip", user / "pip"]
    files += [Path.home() / "Library/Application Support/pip", Path(sys.prefix)]
    chosen = os.environ.get("PIP_CONFIG_FILE", "")
    parser = configparser.RawConfigParser()
    parser.optionxform = _setting_name  # type: ignore[assignment]
    try:
        parser.read([] if chosen == os.devnull else [*(folder / "pip.conf" for folder in files), chosen])
    except (configparser.Error, UnicodeError) as error:
        source = getattr(error, "source", "pip.conf")  # Not the error's text, which may quote a login.
        raise BenchError(f"Cannot read pip's settings in {source}. Try `pip config list`.") from None
    sections = [parser[name] for name in ("global", "install") if name in parser]
    variables = {_setting_name(name[4:]): value for name, value in os.environ.items() if name[:4] == "PIP_"}
    return {key: value for source in (*sections, variables) for key, value in source.items() if value}


def _config_folders() -> list[Path]:
    """Returns the XDG folders for settings: the system's, and last the user's."""
    system = (os.environ.get("XDG_CONFIG_DIRS") or "/etc/xdg").split(os.pathsep)
    return [*map(Path, system), Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config")]


def _setting_name(name: str) -> str:
    return name.lower().replace("_", "-")


def _absolute(path: str) -> str:
    return str(Path(path).expanduser().absolute())
