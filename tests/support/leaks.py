"""Finds the files that hold a test's secrets, each of which contains `MARK`."""

from contextlib import suppress

MARK = "n0tstored"


def holders_of_a_secret(folder):
    found = []
    for path in folder.rglob("*"):
        with suppress(OSError):
            content = path.read_bytes().replace(b"\0", b"") if path.is_file() else b""
            if MARK in path.name or MARK.encode() in content:
                found.append(path)
    return found
