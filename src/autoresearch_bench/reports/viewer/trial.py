"""Renders one trial in the sections that the terminal and the pages both show."""

import difflib
import json

from autoresearch_bench.core import INITIAL, BenchError, plain, split_files
from autoresearch_bench.reports.wording.numbers import distinct_format
from autoresearch_bench.store import (
    SYSTEM_FIELDS,
    Entry,
    RunResult,
    Transcript,
    prompt_text,
    reply_text,
    tool_names,
)

_IN_THE_EXCHANGE = ("prompt_messages", "continues", "raw_response", "tool_calls")
_IN_OTHER_SECTIONS = ("step", "outcome", "score", "valid", *_IN_THE_EXCHANGE)


def find_trial(run: RunResult, name: str) -> int:
    """Returns the index of the trial that the user named by its number, or as `best` or `initial`."""
    if name in ("initial", str(INITIAL)):
        return INITIAL
    if name == "best":
        if run.best_step is None:
            raise BenchError(f"{run.name} has no best trial: no program has a score.")
        return run.best_step
    if not name.isdecimal():
        raise BenchError(f"TRIAL should be a number, `best` or `initial` (it is {name!r}).")
    if int(name) >= len(run.steps):
        known = f"Its trials are 0 to {len(run.steps) - 1}" if run.steps else "It has none"
        so_far = " so far" if run.status == "running" else ""
        raise BenchError(f"{run.name} has no trial {name}. {known}{so_far}.")
    return int(name)


def trial_name(index: int) -> str:
    return "the initial program" if index == INITIAL else f"trial {index}"


def readable(text: str) -> str:
    """Escapes control characters. CRLF is an ordinary line end, and is not shown as an escape."""
    return plain(text.replace("\r\n", "\n"))


def sections(transcript: Transcript, entry: Entry, diff: str | None = None) -> dict[str, str]:
    """Returns a trial's texts by title, without those that are empty."""
    details = {key: value for key, value in entry.items() if key not in _IN_OTHER_SECTIONS}
    if parameters := details.get("parameters"):
        details["parameters"] = {
            name: tool_names(value) if name == "tools" else value
            for name, value in parameters.items()
            if name not in SYSTEM_FIELDS
        }
    texts = {
        "Error": details.pop("error", None),
        "Feedback": details.pop("feedback", None),
        "Diff": diff,
        "Program": details.pop("generated_code", None),
        "Printed": details.pop("printed", None),
        "Prompt": prompt_text(entry) or _why_no_prompt(transcript, entry["step"]),
        "Reasoning": details.pop("reasoning_content", None),
        "Reply": reply_text(entry),
        "Details": "\n".join(
            f"{key}: {value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)}"
            for key, value in details.items()
            if value not in (None, {}, [], ())
        ),
    }
    return {title: readable(text) for title, text in texts.items() if text}


def _why_no_prompt(transcript: Transcript, index: int) -> str | None:
    if index == INITIAL or transcript.step(index).kind != "candidate":
        return None
    text = "None: this program was handed in without a call, as a framework's are."
    if (call := transcript.last_call(index)) is None:
        return text
    return f"{text} The last call before it is trial {call}, which may have written it."


def _diff(transcript: Transcript, index: int) -> str | None:
    """Returns the diff against the trial's last parent, or against the initial program if it has none."""
    if index == INITIAL or (code := transcript.code(index)) is None:
        return None
    parent = (transcript.step(index).parents or [INITIAL])[-1]
    if (before := transcript.code(parent)) is None:
        return None
    old, new = ({"": text} if transcript.suffix else split_files(text) for text in (before, code))
    lines: list[str] = []
    for path in sorted(path for path in {*old, *new} if old.get(path) != new.get(path)):
        names = [
            "/dev/null"
            if path not in files
            else f"{path} ({trial_name(trial)})"
            if path
            else trial_name(trial)
            for files, trial in ((old, parent), (new, index))
        ]
        texts = (files.get(path, "").splitlines() for files in (old, new))
        hunks = list(difflib.unified_diff(next(texts), next(texts), lineterm=""))[2:]
        if hunks or path:
            lines += [f"--- {names[0]}", f"+++ {names[1]}", *hunks]
    return "\n".join(lines) or f"The same as {trial_name(parent)}."


def trial_text(run: RunResult, index: int) -> str:
    transcript = Transcript(run)
    if transcript.is_unevaluated:
        return plain(f"{run.name}, {trial_name(index)}: not evaluated")
    trial = transcript.step(index)
    show = distinct_format([run.initial_score, *(step.score for step in run.steps)])
    result = trial.outcome if trial.score is None else f"scored {show(trial.score)}"
    best = ", the run's best" if index == run.best_step else ""
    parts = [plain(f"{run.name}, {trial_name(index)}: {result}{best}")]
    texts = sections(transcript, transcript.entry(index), _diff(transcript, index))
    parts += [f"== {title} ==\n{text.rstrip()}" for title, text in texts.items()]
    return "\n\n".join(parts)
