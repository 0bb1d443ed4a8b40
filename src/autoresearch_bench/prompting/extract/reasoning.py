"""Separates the answer from reasoning that a server left in the reply's content."""

import re

_NAMES = "think|thinking|thought|reasoning|seed:think"
# The look-ahead at the first character, like `_HINTS`, only saves time on long replies.
_MARK = re.compile(
    r"(?=[`<\[◁a])(?:(?P<fence>```+)"
    rf"|(?P<opens><(?:{_NAMES})>|\[THINK]|◁think▷|<\|channel\|>analysis)"
    rf"|(?P<closes></(?:{_NAMES})>|\[/THINK]|◁/think▷|<\|channel\|>final<\|message\|>|assistantfinal))"
)
_HINTS = ("think", "thought>", "reasoning>", "THINK]", "<|channel|>", "assistantfinal")
_ENDS_LINE = re.compile(r"[ \t]*(?:\n|```|\Z)")
_END_TOKEN = re.compile(r"(?:<\|\w{1,20}\|>|</s>|<end_of_turn>)\s*\Z")


def split_answer(content: str) -> tuple[str, bool]:
    """Returns what follows the last finished reasoning, and whether reasoning was left unfinished."""
    start, opened = _scan(content)
    return _without_end_token(content[start : opened.start() if opened else None]), opened is not None


def unfinished_reasoning(content: str) -> str:
    """Returns what follows an opening tag that is never closed."""
    opened = _scan(content)[1]
    return _without_end_token(content[opened.end() :]) if opened else ""


def _scan(content: str) -> tuple[int, re.Match[str] | None]:
    """Returns the end of the last finished reasoning, and the opening tag of an unfinished one."""
    start, opened, in_fence = 0, None, False
    marks = _MARK.finditer(content) if any(hint in content for hint in _HINTS) else ()
    for mark in marks:
        if mark["fence"]:
            in_fence = not in_fence
        elif mark["closes"] and not _is_quoted(mark, in_fence and opened is None):
            start, opened, in_fence = mark.end(), None, False
        elif mark["opens"] and opened is None and not in_fence and _begins_line(mark, start):
            opened = mark
    return start, opened


def _without_end_token(answer: str) -> str:
    end_token = _END_TOKEN.search(answer, max(0, len(answer) - 40))
    return answer[: end_token.start() if end_token else None]


def _begins_line(mark: re.Match[str], start: int) -> bool:
    before = mark.string[max(start, mark.start() - 20) : mark.start()]
    return not before.rpartition("\n")[2].strip()


def _is_quoted(mark: re.Match[str], in_code: bool) -> bool:
    """Whether a closing tag is only mentioned, in a program or in prose."""
    if _ENDS_LINE.match(mark.string, mark.end()):
        return False
    return in_code or mark.string[mark.end()] in "\"'`\\"
