"""Applies a reply to a program of several files. Each file follows the rules for a program of one."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import PurePosixPath

from autoresearch_bench.core import (
    CUT_OFF,
    Evaluator,
    Mode,
    ProgramFilesError,
    Reply,
    check_files,
    check_path,
    join_files,
    language_of,
    split_files,
)
from autoresearch_bench.prompting.errors import EditError
from autoresearch_bench.prompting.extract.extraction import (
    MAX_LINES,
    TOO_LONG,
    TRUNCATED,
    Extraction,
    extract_program,
    failure,
    matcher_for,
    normalise,
    with_fixed_code,
)
from autoresearch_bench.prompting.extract.file_changes import FileChanges
from autoresearch_bench.prompting.extract.file_labels import FileLabels
from autoresearch_bench.prompting.extract.patching import MAX_HUNKS, Hunk, apply_hunks
from autoresearch_bench.prompting.extract.reasoning import split_answer, unfinished_reasoning
from autoresearch_bench.prompting.extract.search_replace import has_stray_divider
from autoresearch_bench.prompting.python_source import Source

_UNLABELLED = "The reply named no file. Put each file's path on the line above its block."


def extract_files(reply: Reply, parent: str, mode: Mode, evaluator: Evaluator) -> Extraction:
    """Returns the parent with the files that the reply changes, adds or deletes."""
    text, still_thinking = split_answer(content := normalise(reply.content or ""))
    if still_thinking and not text.strip():  # The model may only have forgotten the closing tag.
        text = unfinished_reasoning(content)
    if reply.finish_reason in CUT_OFF:  # Whatever is whole may need a file that was still to come.
        return TRUNCATED
    if not text.strip():
        return extract_program(reply, "", mode, None)
    if text.count("\n") > MAX_LINES:
        return TOO_LONG
    before = split_files(parent)
    try:
        changes = FileChanges(text, parent, FileLabels(before, evaluator), language_of(evaluator.suffix))
        if len(before) == 1 and not changes.names_a_file_besides(*before):
            return _of_only_file(reply, before, mode, evaluator, changes)
        return _apply(changes, before, mode, evaluator)
    except (EditError, ProgramFilesError) as error:
        return failure("edit_failed", str(error))


def from_framework(given: str | Mapping[str, str], initial: str, evaluator: Evaluator) -> Extraction:
    """Checks a program that came from no reply, and restores its fixed code.

    A mapping holds all its files. A text may leave some out, and those stay the initial ones.
    """
    if not evaluator.editable:
        if isinstance(given, str):
            return with_fixed_code(given, initial, evaluator.suffix)
        return failure("no_code", 'This problem\'s program is one file. Send it as {"code": TEXT}.')
    before = split_files(initial)
    if isinstance(given, str):
        files = split_files(normalise(given))
        if "" in files and len(before) == 1:
            [path] = before
            files[path] = files.pop("") + files.get(path, "")
        given = before | files
    try:
        return _finish({path: normalise(text) for path, text in given.items()}, before, evaluator, None)
    except (EditError, ProgramFilesError) as error:
        return failure("edit_failed", str(error))


def _of_only_file(
    reply: Reply, before: dict[str, str], mode: Mode, evaluator: Evaluator, changes: FileChanges
) -> Extraction:
    """With one file, a reply needs no label."""
    [(path, text)] = before.items()
    if changes.written and not changes.edits:
        return _apply(changes, before, mode, evaluator)
    found = extract_program(reply, text, mode, evaluator.called_function, suffix=PurePosixPath(path).suffix)
    return found if found.code is None else replace(found, code=join_files({path: found.code}))


def _apply(changes: FileChanges, before: dict[str, str], mode: Mode, evaluator: Evaluator) -> Extraction:
    for path in changes.paths():
        check_path(path, evaluator)
    files = dict(before)
    for old, new in changes.moved.items():
        files[new] = _text_of(old, files)
        del files[old]
    whole = _whole_files(changes, before, evaluator)
    edits = _edits_by_file(changes, files)
    if not (whole or edits or changes.deleted or changes.moved):
        if changes.written:
            return Extraction(join_files(before), "full_rewrite")
        return failure("no_code", _UNLABELLED if changes.mentioned else "The reply held no file and no edit.")
    for path, hunks in edits.items():
        if path in whole and path not in files:
            files[path] = whole.pop(path)
        if path not in whole or mode != "full_rewrite":  # The form that was asked for wins.
            whole[path] = _edited(path, files, hunks)
    files |= whole
    for path in {*changes.deleted} - whole.keys():
        _text_of(path, files)
        del files[path]
    form: Mode = "full_rewrite" if not edits else "search_replace" if changes.is_search_replace else "edit"
    found = _finish(files, before, evaluator, form)
    if edits and found.code == join_files(before):
        raise EditError("The edit changes nothing.")
    return found


def _whole_files(changes: FileChanges, before: dict[str, str], evaluator: Evaluator) -> dict[str, str]:
    """Returns the last text of each file, passing over the blocks that only quote it."""
    texts = list(changes.written)
    for path, block in [] if changes.edits else changes.mentioned:
        if path in before:
            is_whole = _could_replace(block.text, path, before)
            texts[:0] = [(path, block.text)] if is_whole else []
        elif path:
            try:
                check_path(path, evaluator)
                texts.insert(0, (path, block.text))
            except ProgramFilesError:  # Among other changes, it is taken for a quotation.
                if len(changes.mentioned) == 1 and not changes.written:
                    raise
    if not texts and not changes.edits:  # A block without any label may fit just one file.
        for _, block in changes.mentioned[-1:]:
            names = Source(block.text).definitions
            likely = (path for path, text in before.items() if any(name in text for name in names))
            fitting = [path for path in likely if _could_replace(block.text, path, before)]
            texts = [(fitting[0], block.text)] if len(fitting) == 1 else []
    cleaned = ((path, text.strip("\n").rstrip()) for path, text in texts)
    return {
        path: text and f"{text}\n"
        for path, text in cleaned
        if not (text and path in before and text in before[path] and len(texts) > 1)
    }


def _could_replace(text: str, path: str, files: Mapping[str, str]) -> bool:
    matcher, piece = matcher_for(files[path], None, PurePosixPath(path).suffix), Source(text)
    return matcher.is_program(piece) and matcher.is_new(piece) and matcher.is_self_contained(piece)


def _edits_by_file(changes: FileChanges, files: Mapping[str, str]) -> dict[str, list[Hunk]]:
    """An edit without a label goes to the file of the edit before it, or to the only one that it fits."""
    if len(changes.edits) > MAX_HUNKS:
        raise EditError(f"The reply holds more than {MAX_HUNKS} edits.")
    by_file: dict[str, list[Hunk]] = {}
    last = None
    for label, hunk in changes.edits:
        fitting = [label] if label else [path for path, text in files.items() if _fits(hunk, text)]
        if len(fitting) == 1:
            [last] = fitting
        elif last is None or (fitting and last not in fitting):
            where = " and ".join(fitting[:3]) or "no file"
            raise EditError(f"An edit has no path above it, and its old lines are in {where}.")
        by_file.setdefault(last, []).append(hunk)
    return by_file


def _fits(hunk: Hunk, text: str) -> bool:
    if hunk.quoted and hunk.quoted[0].strip() in text:
        with suppress(EditError):
            return bool(apply_hunks(text, [hunk]))
    return False


def _edited(path: str, files: Mapping[str, str], hunks: list[Hunk]) -> str:
    if not hunks[0].quoted and not files.get(path, "").strip():  # It writes a new or an empty file.
        text, hunks = "".join(f"{line}\n" for line in hunks[0].side("+")), hunks[1:]
    else:
        text = _text_of(path, files)
    try:
        edited = apply_hunks(text, hunks) if hunks else text
    except EditError as error:
        raise EditError(f"{path}: {error}") from None
    if path.endswith(".py") and has_stray_divider(edited, text):
        raise EditError(f"{path}: An edit has more than one ======= line.")
    return edited


def _text_of(path: str, files: Mapping[str, str]) -> str:
    if path not in files:
        raise EditError(f"The program has no file `{path}`.")
    return files[path]


def _finish(
    files: dict[str, str], before: Mapping[str, str], evaluator: Evaluator, form: Mode | None
) -> Extraction:
    """Checks the files, and restores what lies outside the EVOLVE-BLOCK markers of each."""
    check_files(files, evaluator)
    altered = False
    for path, old in before.items():
        if "EVOLVE-BLOCK-START" in old and files.get(path) != old:
            if path not in files:
                raise EditError(f"`{path}` has fixed code outside its EVOLVE-BLOCK, so it cannot be deleted.")
            found = with_fixed_code(files[path], old, PurePosixPath(path).suffix)
            if found.code is None:
                raise EditError(f"{path}: {found.error}")
            files[path], altered = found.code, altered or found.altered_by_markers
    return Extraction(join_files(files), form, altered_by_markers=altered)
