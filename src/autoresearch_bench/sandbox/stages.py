"""The jobs that make up one evaluation, in order: build, make inputs, run the program on each, score.

Each job is a confined fork of its own, and starts with a fresh scratch folder. Between jobs the inputs lie
only here, in the host. So a program can learn of no input but the one that its job carries, and can pass
nothing on to its next run. The clock is the host's too.
"""

from collections.abc import Callable, Mapping
from typing import cast

from autoresearch_bench.core import (
    CallableFormat,
    Evaluation,
    Evaluator,
    OpenEvolveFormat,
    Outcome,
    OutputFormat,
    ProgramFilesError,
    ShinkaFormat,
    SkyDiscoverFormat,
    SpeedUpFormat,
    derive_seed,
)
from autoresearch_bench.sandbox import workspace
from autoresearch_bench.sandbox.builds import built_files, precompiled_header
from autoresearch_bench.sandbox.compilation import Sources
from autoresearch_bench.sandbox.inside import jobs
from autoresearch_bench.sandbox.inside.protocol import MAX_ANSWER_MB, MB, about_input
from autoresearch_bench.sandbox.inside.results import MAX_TEXT, EvaluatorResult
from autoresearch_bench.sandbox.pairing import Notes
from autoresearch_bench.sandbox.program_folder import lay_out
from autoresearch_bench.sandbox.retries import JobResult
from autoresearch_bench.sandbox.toolchain import for_program

RunJob = Callable[[jobs.Task, int, Mapping[str, bytes]], JobResult]
"""Runs a task with a seed, and with the given files in its scratch folder."""


class _Ended(Exception):
    """A job has given the evaluation's result: a failure, or in the end a score."""

    def __init__(self, result: EvaluatorResult) -> None:
        self.result = result


class Stages:
    """Evaluates one program, once."""

    def __init__(self, run_job: RunJob, evaluator: Evaluator, sources: Sources, code: str, seed: int) -> None:
        self._run_job, self._evaluator, self._sources = run_job, evaluator, sources
        self._code, self._seed = code, seed
        self._files = program_files(evaluator)
        self._results: list[JobResult] = []
        self._printed = ""
        self.kept: list[bytes] = []
        """The file that was kept from each job of the program."""

    def evaluate(self) -> Evaluation:
        try:
            self._code, own_files = lay_out(self._evaluator, self._code)
        except ProgramFilesError as error:
            return Evaluation("invalid", error=str(error))
        self._files |= own_files
        try:
            self._run_all()
        except _Ended as ended:
            return self._evaluation(ended.result)
        raise AssertionError("A job that scores gives a result, never an output.")

    @property
    def notes(self) -> Notes:
        """What the stand-ins saw in all the jobs."""
        notes = [job.notes for job in self._results] or [Notes()]
        in_place = frozenset[str]().union(*(each.in_place for each in notes))
        return notes[-1]._replace(raised_calls=sum(each.raised_calls for each in notes), in_place=in_place)

    def _run_all(self) -> None:
        if self._evaluator.build:
            self._build(self._evaluator.build)
        match first := evaluator_task(self._evaluator, self._sources, self._code):
            case jobs.ScoreShared():
                self._run_program(first, self._seed)
            case jobs.MakeInputs(evaluator, entrypoint, parameters):
                answers = self._answers(self._run_evaluator(first, "instances").split(b"\n"))
                failed_score = self._evaluator.failed_instance_score
                self._run_evaluator(
                    jobs.ScoreAnswers(evaluator, entrypoint, parameters, answers, failed_score)
                )
            case jobs.LoadEvaluator(evaluator, entrypoint, parameters):
                output = self._run_program(self._program_task(), self._seed)
                self._run_evaluator(jobs.ScoreOutput(evaluator, entrypoint, parameters, output))

    def _build(self, command: str) -> None:
        command = for_program(command, self._code)
        headers = precompiled_header(command, self._code.encode(errors="replace"))
        built = self._run(jobs.Build(command, headers), self._seed, self._files)
        if headers and isinstance(built, EvaluatorResult) and built.outcome == "crashed":
            # Again without the header, so that the message is the compiler's usual one.
            built = self._run(jobs.Build(command), self._seed, self._files)
        if isinstance(built, EvaluatorResult):
            raise _Ended(built._replace(outcome="build_failed"))
        made = built_files(built)
        if not all(map(workspace.stays_inside, made)):
            raise _Ended(EvaluatorResult("build_failed", error="The build made a file outside its folder."))
        self._files |= made

    def _answers(self, inputs: list[bytes]) -> tuple[jobs.Answer, ...]:
        answers, size = [], 0
        for index, instance in enumerate(inputs):
            try:
                output = self._answer(instance, derive_seed(self._seed, "input", index))
            except _Ended as ended:
                is_own = not self._results[-1].blames_evaluator
                if is_own and self._evaluator.failed_instance_score is not None:
                    answers.append(jobs.Answer(instance, b"", 0, ended.result.error or ended.result.outcome))
                    continue
                error = about_input(index, len(inputs), str(ended.result.error))
                raise _Ended(ended.result._replace(error=error)) from None
            answers.append(jobs.Answer(instance, output, self._results[-1].finished.seconds))
            size += len(output)
            if size > MAX_ANSWER_MB * MB:
                error = f"The outputs are together larger than {MAX_ANSWER_MB} MB."
                raise _Ended(EvaluatorResult("invalid", error=error))
        return tuple(answers)

    def _answer(self, instance: bytes, seed: int) -> bytes:
        evaluator = self._evaluator
        if not (evaluator.interactor and evaluator.run):
            return self._run_program(self._program_task(instance), seed)
        program = jobs.RunInteractive(self._code, {}, None, False, evaluator.run)
        common = self._sources.evaluator, evaluator.entrypoint, dict(evaluator.parameters)
        return self._run_program(jobs.Interact(*common, evaluator.interactor, instance, program), seed)

    def _program_task(self, instance: bytes | None = None) -> jobs.RunProgram:
        evaluator = self._evaluator
        common = self._code, dict(evaluator.parameters), instance, evaluator.anytime
        if evaluator.run:
            return jobs.RunCommand(*common, for_program(evaluator.run, self._code))
        return jobs.CallFunction(*common, evaluator.function_name, self._sources.harness)

    def _run_program(self, task: jobs.Task, seed: int) -> bytes:
        output = self._run(task, seed, self._files)
        self._printed = (self._printed + self._results[-1].printed)[-MAX_TEXT:]
        self.kept.append(self._results[-1].finished.kept)
        if isinstance(output, EvaluatorResult):
            raise _Ended(output)
        return output

    def _run_evaluator(self, task: jobs.Task, seed_label: str = "evaluator") -> bytes:
        # Another seed, or a candidate could draw the evaluator's random instances itself.
        value = self._run(task, derive_seed(self._seed, seed_label), {})
        if isinstance(value, EvaluatorResult):
            # The other outcomes, such as `timeout`, would blame the program.
            raise _Ended(value if value.outcome == "scored" else value._replace(outcome="invalid"))
        return value

    def _run(self, task: jobs.Task, seed: int, files: Mapping[str, bytes]) -> bytes | EvaluatorResult:
        self._results.append(self._run_job(task, seed, files))
        return self._results[-1].value

    def _evaluation(self, result: EvaluatorResult) -> Evaluation:
        finished = [job.finished for job in self._results]
        return Evaluation(
            outcome=cast(Outcome, result.outcome),
            score=result.score,
            error=result.error and result.error[:MAX_TEXT],
            metrics=result.metrics or {},
            feedback=result.feedback,
            instance_scores=tuple(result.instance_scores),
            printed=self._printed or None,
            seconds=sum(job.seconds for job in finished),
            guards=self._results[0].guards,
            cpu_s=round(sum(job.cpu_s for job in finished), 6),
            waited_s=round(sum(job.waited_s for job in finished), 3),
            starved=any(job.starved for job in self._results),
            # A crash is the last such call, unless the evaluator went on after that one too.
            raised_calls=max(self.notes.raised_calls - (result.outcome in ("crashed", "memory")), 0),
        )


def caller_seed(seed: int) -> int:
    """Returns the seed of an evaluator or harness that calls a program with that seed."""
    return derive_seed(seed, "caller")


def evaluator_task(evaluator: Evaluator, sources: Sources, code: str | None) -> jobs.LoadEvaluator:
    """Returns the evaluator's first task. Without `code`, that checks that the evaluator loads."""
    common = sources.evaluator, evaluator.entrypoint, dict(evaluator.parameters)
    match evaluator.format:
        case OutputFormat(instances=name):
            as_text = bool(evaluator.run) and not evaluator.interactor
            return jobs.MakeInputs(*common, name, as_text) if name else jobs.LoadEvaluator(*common)
        case CallableFormat(shared_draws=shared_draws):
            return jobs.ScoreCallable(*common, code, evaluator.function_name, shared_draws)
        case SpeedUpFormat(instances, reference):
            return jobs.ScoreSpeedUp(*common, code, evaluator.function_name, instances, reference)
        case OpenEvolveFormat(metric, thresholds=thresholds):
            return jobs.ScoreOpenEvolve(*common, code, evaluator.program_file, metric, thresholds)
        case ShinkaFormat(metric):
            return jobs.ScoreShinka(*common, code, evaluator.program_file, metric)
        case SkyDiscoverFormat(metric):
            return jobs.ScoreSkyDiscover(*common, code, evaluator.program_file, metric)


def program_files(evaluator: Evaluator) -> dict[str, bytes]:
    """Returns the problem's files that lie beside the program."""
    if evaluator.isolation == "shared":
        return caller_files(evaluator)
    return {name: evaluator.files[name] for name in (*evaluator.candidate_files, *evaluator.imported_files)}


def caller_files(evaluator: Evaluator) -> dict[str, bytes]:
    """Returns the problem's files that lie beside an evaluator or harness which calls the program."""
    if isinstance(evaluator.format, OutputFormat):
        return {name: evaluator.files[name] for name in evaluator.candidate_files}
    # OpenEvolve's settings may hold a key.
    files = {name: data for name, data in evaluator.files.items() if name != "config.yaml"}
    config = getattr(evaluator.format, "config", "")
    return {**files, "config.yaml": config.encode()} if config else files
