import pytest

from autoresearch_bench.core.evaluators import Limits
from autoresearch_bench.sandbox import Sandbox
from tests.sandbox.support import ECHO, problem, program


@pytest.fixture(scope="session")
def sandbox():
    with Sandbox() as sandbox:
        yield sandbox


@pytest.fixture
def run(sandbox):
    def run(code, evaluator=ECHO, seed=0, **limits):
        evaluator = problem(evaluator) if isinstance(evaluator, str) else evaluator
        return sandbox.evaluate(evaluator, Limits(**limits), program(code), seed)

    return run


@pytest.fixture
def returned(run):
    """What a program that must succeed returns, as JSON."""

    def returned(code, **options):
        result = run(code, **options)
        assert result.outcome == "scored", result.error
        return result.metrics["output"]

    return returned


@pytest.fixture
def needs(sandbox):
    def needs(*guards):
        if missing := set(guards) & set(sandbox.missing_guards()):
            pytest.skip(f"this system lacks the guards {sorted(missing)}")

    return needs
