"""Reads how a job ended. Its answer may be forged, so every field is checked again."""

import json
import math
import re
import signal
import sys
from contextlib import suppress
from pathlib import Path

from autoresearch_bench.sandbox.forkserver import FinishedJob, JobLimits
from autoresearch_bench.sandbox.inside import protocol
from autoresearch_bench.sandbox.inside.jobs import Job, RunCommand, ScoreAnswers, ScoreSpeedUp, program_of
from autoresearch_bench.sandbox.inside.protocol import MAX_ANSWER_MB, MB
from autoresearch_bench.sandbox.inside.results import MAX_TEXT, EvaluatorResult, strict_json

_MAX_RESULT = 2 * MB
_MAX_QUOTED = 300
# What differs between two runs of one program: addresses, temporary names, process ids, install paths.
_VARYING = [
    (
        re.compile(r"(?<![^\s'\"(])[^\s'\"(]*/autoresearch-sandbox-\w+/scratch\b/?"),
        "",
    ),  # the program's, apart
    (re.compile(r"\b0x[0-9a-f]{8,16}\b"), "0x..."),
    (re.compile(r"\b(tmp|pymp-|psm_)(?=[a-z_]*\d|[a-z_]{8}[./])[a-z0-9_]{8}\b"), r"\1..."),
    (re.compile(r"\bcc[A-Za-z0-9]{6}(?=\.[os]\b)"), "cc..."),  # GCC's temporary files
    (re.compile(r"\b(pid[ =:]+)\d+", re.IGNORECASE), r"\1..."),
    (re.compile(r"(?<![^\s'\"(])[^\s'\"(]*/(?:site|dist)-packages/"), ""),
    (re.compile(r"(?<![^\s'\"(])[^\s'\"(]*/problems/packages-\w+/bin/"), ""),  # a problem's own Python
    (re.compile("[\ud800-\udfff]"), "\ufffd"),  # Lone surrogates, which no file can hold.
]


def read(finished: FinishedJob, job: Job, root: Path, limits: JobLimits) -> bytes | EvaluatorResult:
    """Returns the job's encoded output, or else its score or failure."""
    who = job.task.subject if program_of(job.task) is None else "The program"
    too_much_memory = f"{who} needed more than {limits.memory_mb} MB of memory"
    if len(finished.answer) > MAX_ANSWER_MB * MB:
        return EvaluatorResult("invalid", error=f"The output is larger than {MAX_ANSWER_MB} MB.")
    if job.anytime:
        finished = _with_last_answer(finished)
    if finished.limit_hit == protocol.TIME_LIMIT:
        return _out_of_time(who, job, limits)
    if finished.limit_hit == protocol.CPU_LIMIT:
        return EvaluatorResult("timeout", error=f"{who} needed more than {limits.cpu_s:g} s of CPU time.")
    if finished.limit_hit == protocol.MEMORY_LIMIT:
        return EvaluatorResult("memory", error=f"{too_much_memory}.")
    if finished.limit_hit == protocol.TASK_LIMIT:
        return EvaluatorResult("crashed", error=f"{who} started too many processes or threads.")
    if isinstance(job.task, RunCommand):
        return _read_command(finished, printed(finished, job, root))
    if finished.exit_code < 0:
        return EvaluatorResult("crashed", error=f"{who} was ended by {_signal_name(-finished.exit_code)}.")
    if finished.exit_code or not finished.answer:
        return EvaluatorResult(
            "crashed", error=f"{who} exited with code {finished.exit_code} before it returned."
        )

    head_size = len(job.token) + len(protocol.OUTPUT)
    head, body = finished.answer[:head_size], finished.answer[head_size:]
    if head == job.token + protocol.OUTPUT and not job.scores:
        return body
    if head == job.token + protocol.RESULT and (result := _parse(body, job, root)):
        if result.outcome == "memory":
            return result._replace(error=f"{too_much_memory}{result.error}.")
        return result
    return EvaluatorResult("crashed", error=f"{who} wrote to a file descriptor that is not its own.")


def printed(finished: FinishedJob, job: Job, root: Path) -> str:
    text = finished.printed.decode(errors="replace")
    return text and normalize(text, job.folder, root)[-MAX_TEXT:]


def _out_of_time(who: str, job: Job, limits: JobLimits) -> EvaluatorResult:
    """Describes a job that reached its limit in wall-clock time."""
    if isinstance(job.task, ScoreSpeedUp):  # Its runner would have ended a slow program.
        own_s = limits.timeout_s - job.task.timeout_s
        return EvaluatorResult("invalid", error=f"The evaluator did not finish within {own_s:g} s.")
    error = f"{who} did not finish within {limits.timeout_s:g} s."
    if limits.cpu_s:
        error += " It had CPU time left, so it may have waited for input, or not flushed its output."
    return EvaluatorResult("timeout", error=error)


def _with_last_answer(finished: FinishedJob) -> FinishedJob:
    """Keeps only the last line of an `anytime` job's answer. With one, the time limit is no failure."""
    lines = finished.answer.split(b"\n")
    out_of_time = finished.limit_hit in (protocol.TIME_LIMIT, protocol.CPU_LIMIT)
    if out_of_time:
        lines.pop()  # it was cut off, or is empty
    last = next((line for line in reversed(lines) if line.strip()), b"")
    if last and out_of_time:
        return finished._replace(answer=last, exit_code=0, limit_hit=protocol.NO_LIMIT)
    return finished._replace(answer=last)


def _read_command(finished: FinishedJob, standard_error: str) -> bytes | EvaluatorResult:
    """Encodes a command's standard output as a function's text would be, or describes its failure."""
    code = finished.exit_code
    if code == 0:
        return json.dumps(finished.answer.decode(errors="replace"), ensure_ascii=False).encode()
    # A shell reports the signal that ended its child as 128 more than its number.
    number = code - 128 if 128 < code < 160 else -code
    cause = f"was ended by {_signal_name(number)}" if number > 0 else f"exited with code {code}"
    tail = standard_error.strip()[-_MAX_QUOTED:]
    error = f"The program {cause}: {tail}" if tail else f"The program {cause}."
    return EvaluatorResult("crashed", error=error)


def _parse(body: bytes, job: Job, root: Path) -> EvaluatorResult | None:
    """Validates a result. Returns None for one that a runner would not have sent."""

    def clean(text: str) -> str:
        return normalize(text[: 2 * MAX_TEXT], job.folder, root)[:MAX_TEXT]

    with suppress(ValueError, RecursionError, TypeError):
        sent = EvaluatorResult(*json.loads(body[:_MAX_RESULT]))
        if not isinstance(sent.feedback, str | None):
            return None
        match sent:
            case ["scored", float(score), None, _, _, list(scores)] if job.scores:
                expected = len(job.task.answers) if isinstance(job.task, ScoreAnswers) else 0
                if len(scores) != expected or not all(map(math.isfinite, [score, *scores])):
                    return None
                result = EvaluatorResult("scored", score, instance_scores=scores)
            case ["invalid" | "crashed" | "memory" as outcome, None, str(error), *_]:
                result = EvaluatorResult(outcome, None, clean(error))
            case ["timeout", None, str(error), *_] if isinstance(job.task, ScoreSpeedUp):
                result = EvaluatorResult("timeout", None, clean(error))
            case _:
                return None
        if job.task.role == "candidate":  # only an evaluator has a say in the rest
            return result
        feedback = sent.feedback and clean(sent.feedback)
        return result._replace(metrics=strict_json(sent.metrics, clean), feedback=feedback)
    return None


def normalize(text: str, folder: str, root: Path) -> str:
    """Masks paths, addresses and ids, which differ between runs, since these texts reach later prompts."""
    # A temporary name without a digit could be a variable's, so it is masked while its path still shows.
    text = re.sub(rf"(?<={re.escape(folder)}/)(tmp|pymp-)[a-z_]{{8}}\b", r"\1...", text)
    for path in folder, f"{root}/scratch", str(root):
        text = text.replace(f"{path}/", "").replace(path, ".")
    text = text.replace(sys.executable, "python").replace(f"{sys.base_prefix}/lib/", "")
    for pattern, replacement in _VARYING:
        text = pattern.sub(replacement, text)
    return text


def _signal_name(number: int) -> str:
    try:
        return signal.Signals(number).name
    except ValueError:
        return f"signal {number}"
