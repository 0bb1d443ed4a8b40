"""The jobs that make up one evaluation, in order: build, make inputs, run the program on each, score.

Each job is a confined fork of its own, and starts with a fresh scratch folder. Between jobs the inputs lie
only here, in the owner. So a program can learn of no input but the one that its job carries, and can pass
nothing on to its next run. The clock is the owner's too.
"""

from __future__ import annotations

import json
from base64 import b64decode
from collections.abc import Mapping
from typing import Any, NamedTuple, Protocol, cast

from autoresearch_bench.core.evaluators import Evaluator
from autoresearch_bench.core.hashing import derive_seed
from autoresearch_bench.core.records import Evaluation, Outcome
from autoresearch_bench.sandbox import workspace
from autoresearch_bench.sandbox.inside.protocol import MAX_ANSWER_MB, MB, Answer, Role, about_input
from autoresearch_bench.sandbox.inside.results import MAX_TEXT, EvaluatorResult


class Step(NamedTuple):
    """What one job gave: its encoded output, or a result."""

    value: bytes | EvaluatorResult
    printed: str
    seconds: float
    cpu_s: float
    guards: tuple[str, ...]
    waited_s: float
    starved: bool


class RunJob(Protocol):
    def __call__(self, role: Role, seed: int, files: Mapping[str, bytes], **fields: Any) -> Step:
        """Runs one job with those files in its scratch folder. `fields` are those of `Job`."""


class _Ended(Exception):
    """A job has given the evaluation's result: a failure, or in the end a score."""

    def __init__(self, result: EvaluatorResult) -> None:
        self.result = result


class Stages:
    """Evaluates one program, once."""

    def __init__(self, run_job: RunJob, evaluator: Evaluator, code: str, seed: int) -> None:
        self._run_job, self._evaluator, self._code, self._seed = run_job, evaluator, code, seed
        self._files = program_files(evaluator) | {evaluator.program_file: code.encode(errors="replace")}
        self._steps: list[Step] = []
        self._printed = ""

    def evaluate(self) -> Evaluation:
        try:
            self._run_all()
        except _Ended as ended:
            return self._evaluation(ended.result)
        raise AssertionError("A job that scores gives a result, never an output.")

    def _run_all(self) -> None:
        if self._evaluator.build:
            self._build()
        if self._evaluator.format.kind != "output":
            self._run_program("shared", self._seed)
        elif self._evaluator.instances:
            self._run_evaluator("evaluator", answers=self._answers())
        else:
            self._run_evaluator("evaluator", output=self._run_program("candidate", self._seed))

    def _build(self) -> None:
        built = self._job("candidate", self._seed, self._files, build=self._evaluator.build)
        if isinstance(built, EvaluatorResult):
            raise _Ended(built._replace(outcome="build_failed"))
        made = {name: b64decode(data) for name, data in json.loads(built).items()}
        if not all(map(workspace.stays_inside, made)):
            raise _Ended(EvaluatorResult("build_failed", error="The build made a file outside its folder."))
        self._files |= made

    def _answers(self) -> tuple[Answer, ...]:
        inputs = self._run_evaluator("instances").split(b"\n")
        answers, size = [], 0
        for index, instance in enumerate(inputs):
            try:
                output = self._run_program("candidate", derive_seed(self._seed, "input", index), instance)
            except _Ended as ended:
                error = about_input(index, len(inputs), str(ended.result.error))
                raise _Ended(ended.result._replace(error=error)) from None
            answers.append(Answer(instance, output, self._steps[-1].seconds))
            size += len(output)
            if size > MAX_ANSWER_MB * MB:
                error = f"The outputs are together larger than {MAX_ANSWER_MB} MB."
                raise _Ended(EvaluatorResult("invalid", error=error))
        return tuple(answers)

    def _run_program(self, role: Role, seed: int, instance: bytes | None = None) -> bytes:
        anytime = self._evaluator.anytime
        output = self._job(role, seed, self._files, code=self._code, instance=instance, anytime=anytime)
        self._printed = (self._printed + self._steps[-1].printed)[-MAX_TEXT:]
        if isinstance(output, EvaluatorResult):
            raise _Ended(output)
        return output

    def _run_evaluator(self, seed_label: str, **fields: Any) -> bytes:
        # Another seed, or a candidate could draw the evaluator's random instances itself.
        value = self._job("evaluator", derive_seed(self._seed, seed_label), {}, **fields)
        if isinstance(value, EvaluatorResult):
            # The other outcomes, such as `timeout`, would blame the program.
            raise _Ended(value if value.outcome == "scored" else value._replace(outcome="invalid"))
        return value

    def _job(
        self, role: Role, seed: int, files: Mapping[str, bytes], **fields: Any
    ) -> bytes | EvaluatorResult:
        self._steps.append(self._run_job(role, seed, files, **fields))
        return self._steps[-1].value

    def _evaluation(self, result: EvaluatorResult) -> Evaluation:
        steps = self._steps
        return Evaluation(
            outcome=cast(Outcome, result.outcome),
            score=result.score,
            error=result.error and result.error[:MAX_TEXT],
            metrics=result.metrics or {},
            feedback=result.feedback,
            instance_scores=tuple(result.instance_scores),
            printed=self._printed or None,
            seconds=sum(step.seconds for step in steps),
            guards=steps[0].guards,
            cpu_s=round(sum(step.cpu_s for step in steps), 6),
            waited_s=round(sum(step.waited_s for step in steps), 3),
            starved=any(step.starved for step in steps),
        )


def program_files(evaluator: Evaluator) -> dict[str, bytes]:
    """The problem's files that lie beside the program."""
    if evaluator.format.kind == "output":
        return {name: evaluator.files[name] for name in evaluator.candidate_files}
    # OpenEvolve's settings may hold a key.
    files = {name: data for name, data in evaluator.files.items() if name != "config.yaml"}
    config = getattr(evaluator.format, "config", "")
    return {**files, "config.yaml": config.encode()} if config else files
