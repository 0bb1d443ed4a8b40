import sys

import pytest


@pytest.fixture
def write_module(tmp_path, monkeypatch):
    """Writes a module into the current folder, and forgets earlier imports of it."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [entry for entry in sys.path if entry])
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    names = set()

    def write(name, text):
        names.update([name, name.partition(".")[0], name.rpartition(".")[0]])
        path = tmp_path / f"{name.replace('.', '/')}.py"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text.encode())
        forget()

    def forget():
        for name in names:
            sys.modules.pop(name, None)

    yield write
    forget()
