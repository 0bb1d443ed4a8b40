"""The folder that a framework runs in, as its run keeps it."""

import hashlib
import json
import os
from contextlib import suppress
from pathlib import Path
from typing import Any

from autoresearch_bench.config import read_json
from autoresearch_bench.core import BenchError, Evaluation, Problem, editable_pattern, language_of, safe_files
from autoresearch_bench.engine import RunSpec
from autoresearch_bench.frameworks.command import PACKAGE, Command
from autoresearch_bench.frameworks.environments import adapter_files
from autoresearch_bench.frameworks.masks import Masks
from autoresearch_bench.runtime import without_secrets, writing
from autoresearch_bench.sandbox import folders, install_wrappers

_FILE_TIME = 1_000_000_000
"""The same in every launch, so that a listing of the folder is too."""
_FOLDER = "program"
WORKSPACE = "workspace"
LOG = "command.log"
WRAPPERS = ".bin"


class Workspace:
    """A framework's folder within its run's.

    A replay needs a fresh folder, and may fail. So the earlier one is kept aside until it has succeeded.
    Whenever the folder aside exists, it is the one that holds the framework's latest state.
    """

    def __init__(self, spec: RunSpec, command: Command, run_folder: Path) -> None:
        self.path = run_folder.resolve() / WORKSPACE
        self._aside = self.path.with_name("workspace.earlier")
        self._spec = spec
        self._command = command

    def start_afresh(self, initial: Evaluation, masks: Masks | None) -> None:
        """Sets the present folder aside, and fills a new one."""
        hide = (masks or Masks({})).hiding().end
        with writing(self.path):
            if self.path.exists() and not self._aside.exists():
                self.path.rename(self._aside)
            folders.remove(self.path)
            (self.path / ".tmp").mkdir(parents=True)
            install_wrappers(self.path / WRAPPERS)
            for name, (data, is_executable) in workspace_files(self._spec, self._command, initial).items():
                # Its name is masked too, or the command's changes would come back as a second file.
                file = self.path / os.fsdecode(hide(os.fsencode(name)))
                file.parent.mkdir(parents=True, exist_ok=True)
                file.write_bytes(hide(data))
                file.chmod(0o755 if is_executable else 0o644)
            for path in (self.path, *self.path.rglob("*")):
                os.utime(path, (_FILE_TIME, _FILE_TIME))

    def discard_earlier(self) -> None:
        """Deletes the folder that was set aside."""
        # Renamed first, or a kill could leave half of it to be taken for the latest state.
        discarded = self.path.with_name("workspace.discarded")
        folders.remove(discarded)
        if self._aside.exists():
            with writing(self._aside):
                self._aside.rename(discarded)
            folders.remove(discarded)

    def restore_earlier(self) -> None:
        """Puts back the folder that was set aside. There is none if only the journal was copied here."""
        folders.remove(self.path)
        if self._aside.exists():
            with writing(self.path):
                self._aside.rename(self.path)


def restore_config(workspace: Path, config: dict[str, Any]) -> None:
    """Puts the secrets of `sampler.config` into the settings.json of a command's private folder."""
    file = workspace / "settings.json"
    # The command may have removed or rewritten the file, or put a link in its place.
    with suppress(BenchError, TypeError):
        if _storable(config) != config and file.is_file() and not file.is_symlink():
            file.write_text(json.dumps({**read_json(file), "config": config}, indent=1))
            os.utime(file, (_FILE_TIME, _FILE_TIME))


def _storable(config: dict[str, Any]) -> Any:
    return without_secrets(config, "sampler.config")


def workspace_files(
    spec: RunSpec, command: Command, initial: Evaluation | None = None
) -> dict[str, tuple[bytes, bool]]:
    """The files of a fresh workspace, by relative path: the bytes, and whether they are executable."""
    suffix = spec.problem.evaluator.suffix
    program = f"initial_program{suffix}"
    settings = {
        "initial_program": program,
        "program": _FOLDER if spec.problem.evaluator.editable else program,
        "language": language_of(suffix).label,
        "maximize": spec.problem.maximize,
        "initial_score": initial.score if initial else None,
        "instances": len(initial.instance_scores) if initial else 0,
        "temperature": spec.config.model.temperature,
        "max_tokens": spec.config.model.max_tokens,
        "needs": command.needs.model_dump(),
        "pinned": command.pinned,
        "config": _storable(command.config),
    }
    texts = {
        "task.md": task_text(spec),
        program: spec.problem.initial_program,
        "settings.json": json.dumps(settings, indent=1),
    }
    ours = {name: (text.encode(), False) for name, text in texts.items()}
    ours |= {name: (data, False) for name, data in adapter_files(command).items()}
    ours |= {name: (data, False) for name, data in _program_folder(spec.problem).items()}
    ours["evaluate"] = (PACKAGE / "stubs" / "evaluate.py").read_bytes(), True
    theirs = command.read_files()
    if taken := sorted({Path(name).parts[0] for name in ours} & {Path(name).parts[0] for name in theirs}):
        raise BenchError(f"`sampler.files` holds {taken[0]}, a name that the run itself uses. Rename it.")
    return ours | theirs


def _program_folder(problem: Problem) -> dict[str, bytes]:
    """Returns a program of several files beside its fixed ones, and what tells the two apart."""
    evaluator = problem.evaluator
    if not evaluator.editable:
        return {}
    files = {name: evaluator.files[name] for name in evaluator.candidate_files}
    rules = {
        "editable": editable_pattern(evaluator.editable).pattern,
        "fixed": {name: hashlib.sha256(data).hexdigest() for name, data in files.items()},
    }
    files |= {name: text.encode() for name, text in safe_files(problem.initial_program).items()}
    return {"files.json": json.dumps(rules).encode()} | {f"{_FOLDER}/{name}": files[name] for name in files}


def task_text(spec: RunSpec) -> str:
    """What our samplers' prompts say of the problem, without the form that a reply should have."""
    lines = [spec.config.prompt.system, spec.prompter.task()]
    if spec.problem.maximize:
        lines.append("A higher score is better.")
    else:
        lines.append(
            "A lower score is better. A fitness or a combined score rises as the score falls: raise that."
        )
    if "EVOLVE-BLOCK-START" in spec.problem.initial_program:
        lines.append("Change only the lines between EVOLVE-BLOCK-START and EVOLVE-BLOCK-END.")
    if spec.problem.evaluator.editable:
        lines.append(
            "Where the program is shown as one text, each file begins with `# ==> PATH <==`. Keep those. "
            f"Where it is the folder {_FOLDER}, `./evaluate {_FOLDER}` scores it."
        )
    return "\n".join(filter(None, lines)) + "\n"
