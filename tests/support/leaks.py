"""Finds the files that hold a test's secret. Most such secrets contain `MARK`."""

import base64
import gzip
import re
import zipfile
from contextlib import suppress

MARK = "n0tstored"


def contents(path):
    """Yields the file's bytes, and whatever is compressed in it."""
    yield path.read_bytes()
    if path.suffix == ".zip":
        with zipfile.ZipFile(path) as archive:
            yield from map(archive.read, archive.namelist())
    if path.suffix == ".html":
        yield from (
            gzip.decompress(base64.b64decode(it)) for it in re.findall(r"H4sI[\w+/=]+", path.read_text())
        )


def holders_of_a_secret(folder, secret=MARK):
    found = []
    for path in folder.rglob("*"):
        with suppress(FileNotFoundError):  # A running command may remove it.
            stored = contents(path) if path.is_file() else ()
            if secret in path.name or any(secret.encode() in data.replace(b"\0", b"") for data in stored):
                found.append(path)
    return found
