"""Each real preset improves a program of several files."""

from typing import get_args

import pytest

from autoresearch_bench.frameworks import Preset
from tests.problems.folders import write
from tests.support.agents import in_the_shell, is_tool_check, passing_the_tool_check
from tests.support.landscape import text_of
from tests.support.repository import REPOSITORY, changed
from tests.support.scripted_server import Answer
from tests.support.toy import result_of

pytestmark = pytest.mark.frameworks

BETTER = "def value():\n    return 2\n"


def doubling(request):
    """Changes one file, in the form that is asked for."""
    if is_tool_check(request):
        return passing_the_tool_check()
    if request.get("tools"):
        return in_the_shell(request, "sed -i s/1/2/ program/pkg/parts.py && ./evaluate program")
    preamble = "<NAME>up</NAME>\n<DESCRIPTION>Twice.</DESCRIPTION>\n"
    if "<<<<<<< SEARCH" in text_of(request):
        edit = "<<<<<<< SEARCH\n    return 1\n=======\n    return 2\n>>>>>>> REPLACE"
        return Answer(f"{preamble}<DIFF>\n{edit}\n</DIFF>")
    code = changed({"pkg/parts.py": BETTER}).rstrip()
    if "<DESCRIPTION>" in text_of(request):
        code = f"# EVOLVE-BLOCK-START\n{code}\n# EVOLVE-BLOCK-END"
    return Answer(f"{preamble}```python\n{code}\n```")


@pytest.mark.parametrize("name", get_args(Preset))
def test_a_preset_changes_one_file_and_keeps_the_others(name, engine, server, tmp_path):
    server.script = doubling
    problem = f"problem='{write(tmp_path / 'mine', REPOSITORY)}'"
    limits = ["budget.calls=2", "model.max_tokens=9000", "evaluation.rechecks=0"]

    engine.run(tmp_path / "sweep", f"sampler={name}", *server.overrides, problem, *limits)

    result = result_of(tmp_path / "sweep/run")
    assert (result["error"], result["initial_score"], result["best_score"]) == (None, 10, 20)
    assert (tmp_path / "sweep/run/best_program/pkg/parts.py").read_text() == BETTER
    assert (tmp_path / "sweep/run/best_program/pkg/old.py").exists()
