"""Extracts a program from a reply. docs/prompts.md states the rules."""

from __future__ import annotations

import re
from dataclasses import dataclass
from functools import cached_property, lru_cache

from autoresearch_bench.core.languages import PYTHON, language_of
from autoresearch_bench.core.records import Mode, Outcome, Reply
from autoresearch_bench.prompting.extract.diffs import is_diff, read_bare_diff, read_diff
from autoresearch_bench.prompting.extract.fences import Block, fenced_blocks
from autoresearch_bench.prompting.extract.matchers import Matcher, PythonMatcher
from autoresearch_bench.prompting.extract.other_languages import OtherLanguageMatcher
from autoresearch_bench.prompting.extract.patching import EditError, Hunk, apply_hunks
from autoresearch_bench.prompting.extract.reasoning import split_answer
from autoresearch_bench.prompting.extract.search_replace import (
    has_stray_divider,
    read_search_replace,
    without_outer_dividers,
)
from autoresearch_bench.prompting.python_source import Source, looks_like_code

MAX_LINES = 20_000
_GAP = "<lines that were not read>"
_WRAPPER = re.compile(
    r"^<(?:code|answer|program|solution|python)>|</(?:code|answer|program|solution|python)>$", re.MULTILINE
)


@dataclass(frozen=True)
class Extraction:
    code: str | None
    applied_as: Mode | None = None
    """The form that the reply had, which may not be the one that was asked for."""
    failure: Outcome | None = None
    """`no_code`, `truncated` or `edit_failed`, exactly when there is no code."""
    error: str | None = None
    altered_by_markers: bool = False
    """Whether the rule for marked blocks made the code differ from what the model wrote."""


# Samplers show these errors to the model, so they name no setting.
_TRUNCATED = Extraction(None, None, "truncated", "The reply was cut off at the token limit.")
_IN_REASONING = Extraction(
    None,
    None,
    "no_code",
    "The reply is empty and its code is in the reasoning field: "
    "the server's reasoning parser does not suit this model or its chat template.",
)


def extract_program(
    reply: Reply,
    parent: str,
    mode: Mode,
    function_name: str | None,
    *,
    revision: int = 2,
    suffix: str = PYTHON.suffix,
) -> Extraction:
    """`revision` is that of `prompts`, since a resumed run must read replies as it did at first."""
    was_cut = reply.finish_reason in ("length", "max_tokens", "model_length")
    text, still_thinking = split_answer(_normalised(reply.content or ""))
    if was_cut and (still_thinking or not text.strip()):
        return _TRUNCATED
    if not text.strip():
        reasoning = reply.reasoning or ""
        if looks_like_code(reasoning) or re.search(r"```|<<<<<|@@", reasoning):
            return _IN_REASONING
        return Extraction(None, None, "no_code", "The reply held no answer.")
    answer = _Answer(_shortened(text), _matcher(parent, function_name, suffix, revision), was_cut, revision)
    if was_cut and answer.ends_inside_code():
        return _TRUNCATED
    try:
        extraction = answer.extract(mode)
    except EditError as error:
        return Extraction(None, None, "edit_failed", str(error))
    if extraction and _GAP in (extraction.code or ""):
        return Extraction(
            None, None, "no_code", f"The program is too long: keep the reply under {MAX_LINES:,} lines."
        )
    if extraction or was_cut:
        return extraction or _TRUNCATED
    wanted = "no program" if mode == "full_rewrite" else "neither an edit nor a whole program"
    return Extraction(None, None, "no_code", f"The reply held {wanted}.")


def with_fixed_code(child: str, parent: str, suffix: str, revision: int) -> Extraction:
    """For a program that came from no reply: the rule for marked blocks alone."""
    try:
        return _protected(child, _matcher(parent, None, suffix, revision), "full_rewrite")
    except EditError as error:
        return Extraction(None, None, "edit_failed", str(error))


@lru_cache(maxsize=64)  # A parent has many children, and is read once for them all.
def _matcher(parent: str, function_name: str | None, suffix: str, revision: int) -> Matcher:
    if suffix == PYTHON.suffix:
        return PythonMatcher(_normalised(parent), function_name, revision)
    return OtherLanguageMatcher(_normalised(parent), language_of(suffix))


class _Answer:
    """A reply without its reasoning, read in every form at once: a model may not use the one asked for."""

    def __init__(self, text: str, matcher: Matcher, was_cut: bool, revision: int) -> None:
        self._matcher, self._was_cut, self._revision = matcher, was_cut, revision
        unwrapped = _WRAPPER.sub("\n", text) if "<" in text else text
        self._search_replace = read_search_replace(unwrapped, matcher.parent.text if revision > 1 else "")
        self._blocks = list(fenced_blocks(self._search_replace.rest))
        diffs = {block: is_diff(block) for block in dict.fromkeys(self._blocks)}
        self._code_blocks = [block for block in self._blocks if not diffs[block]]
        self._diff = [hunk for block in diffs if diffs[block] for hunk in read_diff(block.text)]
        self._bare_diff = [] if self._diff else read_bare_diff(self._search_replace.rest)

    def ends_inside_code(self) -> bool:
        unclosed = [block for block in self._blocks if not block.closed]
        return (
            self._search_replace.unfinished
            or bool(self._bare_diff)
            or not all(map(self._matcher.is_illustration, unclosed))
        )

    def extract(self, mode: Mode) -> Extraction | None:
        """None if it holds no program. Raises EditError if its edits fail, and no whole program is given."""
        if self._has_edits and not (mode == "full_rewrite" and self._whole_new_program):
            try:
                return self._edited()
            except EditError:
                if not self._whole_new_program:
                    raise
        program = self._program
        if program is None or (self._was_cut and not self._is_new_program(program)):
            return None
        if mode != "full_rewrite" and not self._matcher.is_program(program):
            return None
        return _protected(program.text, self._matcher, "full_rewrite")

    @property
    def _has_edits(self) -> bool:
        blocks = self._search_replace
        return bool(blocks.hunks or blocks.malformed or self._diff or self._bare_diff)

    @cached_property
    def _program(self) -> Source | None:
        """Its best piece of code. Fenced code goes first, unless only bare code is a new program."""
        blocks = [block for block in self._code_blocks if block.closed or not self._was_cut]
        fenced = self._matcher.choose([block for block in blocks if block.closed])
        if self._was_cut or self._has_edits:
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
    def _whole_new_program(self) -> bool:
        program = self._program
        return bool(program and self._is_new_program(program) and self._matcher.is_self_contained(program))

    def _is_new_program(self, program: Source) -> bool:
        return self._matcher.is_program(program) and self._matcher.is_new(program)

    def _edited(self) -> Extraction:
        if self._search_replace.malformed:
            raise EditError("An edit lacks the ======= line between its old and its new lines.")
        hunks = self._search_replace.hunks or self._diff or self._bare_diff
        if (new_file := _added_file(hunks)) and self._matcher.is_program(new_file):
            return _protected(new_file.text, self._matcher, "full_rewrite")
        parent = self._matcher.parent.text
        edited = apply_hunks(parent, hunks)
        if self._revision > 1 and self._search_replace.hunks and has_stray_divider(edited, parent):
            edited = apply_hunks(parent, [without_outer_dividers(hunk) for hunk in hunks])
            if has_stray_divider(edited, parent):
                raise EditError("An edit has more than one ======= line.")
        child = _protected(edited, self._matcher, "search_replace" if self._search_replace.hunks else "edit")
        if (child.code or "").rstrip() == parent.rstrip():
            only_fixed = edited.rstrip() != parent.rstrip()
            raise EditError(f"The edit changes nothing{' inside the EVOLVE-BLOCK' if only_fixed else ''}.")
        return child


def _protected(child: str, matcher: Matcher, form: Mode) -> Extraction:
    code = matcher.with_fixed_code(child)
    altered = code != child and _filled_lines(code) != _filled_lines(child)
    return Extraction(code, form, altered_by_markers=altered)


def _filled_lines(code: str) -> list[str]:
    return [line.rstrip() for line in code.split("\n") if line.strip()]


def _normalised(text: str) -> str:
    """With `\\n` for line ends, and without the lone surrogates that no file can hold."""
    text = text.encode(errors="replace").decode().lstrip("\ufeff")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def _shortened(text: str) -> str:
    """The two ends of a runaway reply, because reading it would hold up every other run."""
    if text.count("\n") <= MAX_LINES:
        return text
    half = MAX_LINES // 2
    head, tail = text.split("\n", half)[:-1], text.rsplit("\n", half)[1:]
    return "\n".join([*head, f" {_GAP}", *tail])


def _added_file(hunks: list[Hunk]) -> Source | None:
    """The text of an edit that quotes nothing of the parent."""
    if len(hunks) > 1 or hunks[0].quoted:
        return None
    return Source("\n".join(hunks[0].side("+")) + "\n")
