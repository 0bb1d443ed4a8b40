"""Lays out a program's files for its jobs."""

import json
import re
from collections.abc import Collection
from pathlib import PurePosixPath

from autoresearch_bench.core import Evaluator, check_files, split_files
from autoresearch_bench.sandbox.compilation import preload_for
from autoresearch_bench.sandbox.inside.protocol import FILES_MARK

# Jobs load one file. For a program of several, this one takes over the names of its main module.
_LOADER = """\
{mark}{paths}
# It needs: {preload}
def __load():
    import importlib, os, sys
    sys.path.insert(0, os.path.normpath(os.path.join(os.path.dirname(__file__), {root!r})))
    names = vars(importlib.import_module({module!r}))
    globals().update({{name: names[name] for name in names if not name.startswith("__")}})
__load()
"""


def lay_out(evaluator: Evaluator, code: str) -> tuple[str, dict[str, bytes]]:
    """Returns the source that jobs load, and the program's files. It may raise ProgramFilesError."""
    if not evaluator.editable:
        return code, {evaluator.program_file: code.encode(errors="replace")}
    files = split_files(code)
    check_files(files, evaluator)
    source = ""
    if evaluator.loader_file:
        root, module = _import_path(evaluator.main, {*files, *evaluator.files})
        paths, preload = json.dumps([*files]), " ".join(preload_for(code))
        source = _LOADER.format(mark=FILES_MARK, paths=paths, preload=preload, root=root, module=module)
        files[evaluator.loader_file] = source
    return source, {path: text.encode(errors="replace") for path, text in files.items()}


def named_by_commands(evaluator: Evaluator) -> set[str]:
    """Returns the words of `build` and `run`. A script among them must be a copy, and not a link:
    Python would look for its imports where the link leads.
    """
    return {word.removeprefix("./") for word in re.findall(r"[\w./-]+", f"{evaluator.build} {evaluator.run}")}


def _import_path(main: str, paths: Collection[str]) -> tuple[str, str]:
    """Returns the folder from which a file is imported, such as `src`, and the name of its module."""
    path = PurePosixPath(main)
    root = path.parent
    while root.parts and f"{root}/__init__.py" in paths:
        root = root.parent
    module = path.parent if path.stem == "__init__" and root != path.parent else path.with_suffix("")
    return str(root), ".".join(module.relative_to(root).parts)
