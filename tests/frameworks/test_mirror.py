"""The copy of a framework's folder follows it, and nothing in it leads either side out of the folder."""

import io
import json
import os
import random
import shutil
import stat

import pytest

from autoresearch_bench.core import InfrastructureError
from autoresearch_bench.frameworks import mirror
from autoresearch_bench.frameworks.mirror import Original, apply_patch


@pytest.fixture
def folders(tmp_path):
    for name in "node", "copy", "outside":
        (tmp_path / name).mkdir()
    (tmp_path / "outside/a").write_text("private")
    yield tmp_path / "node", tmp_path / "copy", tmp_path / "outside"
    assert {path.name: path.read_text() for path in (tmp_path / "outside").iterdir()} == {"a": "private"}


def copy_changes(original, copy):
    original.write_patch(patch := io.BytesIO())
    apply_patch(io.BytesIO(patch.getvalue()), copy)
    return patch.getvalue()


def listing(folder):
    def describe(path):
        content = path.readlink() if path.is_symlink() else path.is_dir() or path.read_bytes()
        return content, path.lstat().st_mode & 0o100, path.is_dir() or path.lstat().st_mtime_ns

    walk = ((parent, name) for parent, below, files in os.walk(folder) for name in below + files)
    paths = (folder / parent / name for parent, name in walk)
    return {str(path.relative_to(folder)): describe(path) for path in paths}


def test_the_copy_equals_the_folder_after_any_changes(folders):
    (node, copy, outside), rng = folders, random.Random(0)
    original = Original(node)
    for step in range(400):
        parents = [node, *(node / name for name, entry in listing(node).items() if entry[0] is True)]
        path = rng.choice(parents) / rng.choice(["a", ".b", "c\n\udcff"])
        if path.is_dir() and not path.is_symlink():
            shutil.rmtree(path)
        path.unlink(missing_ok=True)
        kind = rng.choice(["file", "folder", "folder", "link", "none"])
        if kind == "file":
            path.write_bytes(rng.randbytes(rng.randrange(3)))
            path.chmod(rng.choice([0o644, 0o755]))
        elif kind == "folder":
            path.mkdir()
        elif kind == "link":
            path.symlink_to(rng.choice([outside, outside / "a"]))
        if step % 5 == 0:
            assert b"private" not in copy_changes(original, copy)
            assert listing(copy) == listing(node)


def test_only_changes_are_sent_and_a_pipe_is_not(folders):
    node, copy, _ = folders
    (node / "large").write_bytes(data := random.Random(0).randbytes(2_500_000))
    os.mkfifo(node / "pipe")
    copy_changes(original := Original(node), copy)

    assert copy_changes(original, copy) == b""
    (node / "small").write_text("new")
    assert len(copy_changes(original, copy)) < 200
    assert {path.name: path.read_bytes() for path in copy.iterdir()} == {"large": data, "small": b"new"}


def test_the_largest_files_and_the_deepest_folders_are_left_out(folders, monkeypatch):
    node, copy, _ = folders
    monkeypatch.setattr(mirror, "MAX_MB", 1)
    (node / "a_dump").write_bytes(bytes(2**20))
    (node / "state").write_text("kept")
    node.joinpath(*"d" * 60).mkdir(parents=True)

    copy_changes(original := Original(node), copy)

    assert original.left_out == "a_dump" and sorted(path.name for path in copy.iterdir()) == ["d", "state"]
    assert len(list(copy.rglob("d"))) == mirror.MAX_DEPTH + 1


@pytest.mark.parametrize("name", ["../outside/a", "{outside}/a", "link/a", "link/new", "..", ""])
@pytest.mark.parametrize("mode", [stat.S_IFREG | 0o644, 0], ids=["write", "remove"])
def test_a_patch_cannot_reach_out_of_the_folder(folders, name, mode):
    _, copy, outside = folders
    (copy / "link").symlink_to(outside)
    line = json.dumps([name.format(outside=outside), mode, 1, 0, 0, None])

    with pytest.raises((InfrastructureError, OSError)):
        apply_patch(io.BytesIO(f"{line}\nx".encode()), copy)
