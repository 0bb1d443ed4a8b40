"""Extracts a program from a reply. docs/models.md states the rules."""

import re
from dataclasses import dataclass
from functools import cached_property, lru_cache

from autoresearch_bench.core import CUT_OFF, PYTHON, Mode, Outcome, Reply, language_of
from autoresearch_bench.prompting.errors import EditError
from autoresearch_bench.prompting.extract.diffs import is_diff, read_bare_diff, read_diff
from autoresearch_bench.prompting.extract.fences import Block
from autoresearch_bench.prompting.extract.matchers import Matcher, PythonMatcher
from autoresearch_bench.prompting.extract.other_languages import OtherLanguageMatcher
from autoresearch_bench.prompting.extract.patching import apply_hunks
from autoresearch_bench.prompting.extract.reasoning import split_answer, unfinished_reasoning
from autoresearch_bench.prompting.extract.search_replace import (
    has_stray_divider,
    read_search_replace,
    without_outer_dividers,
)
from autoresearch_bench.prompting.python_source import Source, looks_like_code

MAX_LINES = 20_000
_OMITTED = "<lines that were not read>"
_WRAPPER = re.compile(
    r"^<(?:code|answer|program|solution|python)>|</(?:code|answer|program|solution|python)>$", re.MULTILINE
)


@dataclass(frozen=True)
class Extraction:
    """The program that a reply gave, or why it gave none."""

    code: str | None
    applied_as: Mode | None = None
    """The form that the reply had, which may not be the one that was asked for."""
    failure: Outcome | None = None
    """`no_code`, `truncated` or `edit_failed`, exactly when there is no code."""
    error: str | None = None
    altered_by_markers: bool = False
    """Whether the rule for marked blocks made the code differ from what the model wrote."""


def failure(outcome: Outcome, error: str) -> Extraction:
    """Builds a failed extraction. Samplers show its error to the model, so that names no setting."""
    return Extraction(None, failure=outcome, error=error)


TRUNCATED = failure("truncated", "The reply was cut off at the token limit.")
TOO_LONG = failure("no_code", f"The program is too long: keep the reply under {MAX_LINES:,} lines.")
_IN_REASONING = failure(
    "no_code",
    "The reply is empty and its code is in the reasoning field: "
    "the server's reasoning parser does not suit this model or its chat template.",
)


def extract_program(
    reply: Reply, parent: str, mode: Mode, function_name: str | None, *, suffix: str = PYTHON.suffix
) -> Extraction:
    """Takes the program from a reply, or applies its edits to the parent. `mode` is what was asked for."""
    is_truncated = reply.finish_reason in CUT_OFF
    text, still_thinking = split_answer(content := normalise(reply.content or ""))
    if is_truncated and (still_thinking or not text.strip()):
        return TRUNCATED
    if still_thinking:  # The model ended its reply, so it may only have forgotten the closing tag.
        pieces, matcher = (text, unfinished_reasoning(content)), matcher_for(parent, function_name, suffix)
        text = next((each for each in pieces if _Answer(_shorten(each), matcher, False).is_complete), text)
    if not text.strip():
        reasoning = reply.reasoning or ""
        if looks_like_code(reasoning) or re.search(r"```|<<<<<|@@", reasoning):
            return _IN_REASONING
        return failure("no_code", "The reply held no answer.")
    answer = _Answer(_shorten(text), matcher_for(parent, function_name, suffix), is_truncated)
    if is_truncated and answer.ends_inside_code():
        return TRUNCATED
    try:
        extraction = answer.extract(mode)
    except EditError as error:
        return failure("edit_failed", str(error))
    if extraction and _OMITTED in (extraction.code or ""):
        return TOO_LONG
    if extraction or is_truncated:
        return extraction or TRUNCATED
    wanted = "no program" if mode == "full_rewrite" else "neither an edit nor a whole program"
    return failure("no_code", f"The reply held {wanted}.")


def with_fixed_code(child: str, parent: str, suffix: str) -> Extraction:
    """Restores the parent's fixed code in a program that came from no reply, such as a framework's."""
    try:
        return _with_fixed_code(child, matcher_for(parent, None, suffix), "full_rewrite")
    except EditError as error:
        return failure("edit_failed", str(error))


@lru_cache(maxsize=64)  # A parent has many children, and is read once for them all.
def matcher_for(parent: str, function_name: str | None, suffix: str) -> Matcher:
    if suffix == PYTHON.suffix:
        return PythonMatcher(normalise(parent), function_name)
    return OtherLanguageMatcher(normalise(parent), language_of(suffix))


class _Answer:
    """A reply without its reasoning. It is parsed in every mode, since a model may ignore the one asked."""

    def __init__(self, text: str, matcher: Matcher, is_truncated: bool) -> None:
        self._matcher, self._is_truncated = matcher, is_truncated
        unwrapped = _WRAPPER.sub("\n", text) if "<" in text else text
        self._search_replace = read_search_replace(unwrapped, matcher.parent.text)
        self._blocks = matcher.blocks(self._search_replace.rest)
        diffs = {block: is_diff(block) for block in dict.fromkeys(self._blocks)}
        self._code_blocks = [block for block in self._blocks if not diffs[block]]
        self._diff = [hunk for block in diffs if diffs[block] for hunk in read_diff(block.text)]
        self._bare_diff = [] if self._diff else read_bare_diff(self._search_replace.rest)
        self._hunks = self._search_replace.hunks or self._diff or self._bare_diff
        self._has_edits = bool(self._hunks or self._search_replace.malformed)

    @property
    def is_complete(self) -> bool:
        """Whether it has edits or a whole new program."""
        try:
            return self._has_edits or bool(self._program and self._is_new_program(self._program))
        except EditError:
            return True

    def ends_inside_code(self) -> bool:
        unclosed = [block for block in self._blocks if not block.closed]
        in_edit = self._search_replace.unfinished or bool(self._bare_diff)
        return in_edit or not all(map(self._matcher.is_example, unclosed))

    def extract(self, mode: Mode) -> Extraction | None:
        """Returns the program, if any. Raises EditError if the edits fail and there is no whole program."""
        if self._has_edits and not (mode == "full_rewrite" and self._has_full_rewrite):
            try:
                return self._apply_edits()
            except EditError:
                if not self._has_full_rewrite:
                    raise
        program = self._program
        if program is None or (self._is_truncated and not self._is_new_program(program)):
            return None
        if mode != "full_rewrite" and not self._matcher.is_program(program):
            return None
        return _with_fixed_code(program.text, self._matcher, "full_rewrite")

    @cached_property
    def _program(self) -> Source | None:
        """The best piece of code. Fenced code goes first, unless only bare code is a new program."""
        blocks = [block for block in self._code_blocks if block.closed or not self._is_truncated]
        fenced = self._matcher.choose([block for block in blocks if block.closed])
        if self._is_truncated or self._has_edits:
            return fenced
        bare_code = self._matcher.bare_code
        # Without a closing fence, prose may follow the code.
        unclosed = [Block("", code) for block in blocks if not block.closed for code in bare_code(block.text)]
        if unclosed or not fenced:
            fenced = self._matcher.choose([*blocks, *unclosed])
        if fenced and self._is_new_program(fenced):
            return fenced
        bare = self._matcher.choose([Block("", code) for code in bare_code(self._search_replace.rest)])
        if bare and (self._is_new_program(bare) or (not fenced and bare.definitions)):
            return bare
        return fenced

    @property
    def _has_full_rewrite(self) -> bool:
        program = self._program
        return bool(program and self._is_new_program(program) and self._matcher.is_self_contained(program))

    def _is_new_program(self, program: Source) -> bool:
        return self._matcher.is_program(program) and self._matcher.is_new(program)

    def _apply_edits(self) -> Extraction:
        if self._search_replace.malformed:
            raise EditError("An edit lacks the ======= line between its old and its new lines.")
        hunks, is_search_replace = self._hunks, bool(self._search_replace.hunks)
        if len(hunks) == 1 and not hunks[0].quoted:  # It may add the whole file.
            new_file = Source("\n".join(hunks[0].side("+")) + "\n")
            if self._matcher.is_program(new_file):
                return _with_fixed_code(new_file.text, self._matcher, "full_rewrite")
        parent = self._matcher.parent.text
        edited = apply_hunks(parent, hunks)
        if is_search_replace and has_stray_divider(edited, parent):
            edited = apply_hunks(parent, [without_outer_dividers(hunk) for hunk in hunks])
            if has_stray_divider(edited, parent):
                raise EditError("An edit has more than one ======= line.")
        child = _with_fixed_code(edited, self._matcher, "search_replace" if is_search_replace else "edit")
        if (child.code or "").rstrip() == parent.rstrip():
            only_fixed = edited.rstrip() != parent.rstrip()
            raise EditError(f"The edit changes nothing{' inside the EVOLVE-BLOCK' if only_fixed else ''}.")
        return child


def _with_fixed_code(child: str, matcher: Matcher, form: Mode) -> Extraction:
    code = matcher.with_fixed_code(child)
    altered = code != child and _non_blank_lines(code) != _non_blank_lines(child)
    return Extraction(code, form, altered_by_markers=altered)


def _non_blank_lines(code: str) -> list[str]:
    return [line.rstrip() for line in code.split("\n") if line.strip()]


def normalise(text: str) -> str:
    """Normalises line ends, and replaces the lone surrogates that no file can hold."""
    text = text.encode(errors="replace").decode().lstrip("\ufeff")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def _shorten(text: str) -> str:
    """Cuts the middle out of a very long reply, because parsing it would hold up every other run."""
    if text.count("\n") <= MAX_LINES:
        return text
    half = MAX_LINES // 2
    head, tail = text.split("\n", half)[:-1], text.rsplit("\n", half)[1:]
    return "\n".join([*head, f" {_OMITTED}", *tail])
