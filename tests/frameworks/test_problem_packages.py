"""What `python` means to a command whose problem has its own environment."""

import pytest

from autoresearch_bench import evaluate_program
from tests.support import wheels
from tests.support.toy import write_toy

pytestmark = wheels.needs_own_settings

SPEC = "requirements: [tiny]"
SCRIPT = """
    import pydantic
    shell = {**os.environ, "PATH": os.environ["PATH"].partition(os.pathsep)[2]}
    tried = subprocess.run(["python", "-c", "import tiny; print(tiny.VALUE)"], env=shell, capture_output=True)
    report(printed=tried.stdout.decode())
"""


@pytest.mark.parametrize(("agent", "printed"), [(True, "7\n"), (False, "")])
def test_an_agents_shell_has_the_problems_packages_and_the_command_keeps_its_own(
    go, reported, tmp_path, monkeypatch, agent, printed
):
    wheels.clear_settings(tmp_path, monkeypatch)(f"no-index = yes\nfind-links = {tmp_path}/index")
    wheels.write_wheel(tmp_path / "index", "tiny", "1", "VALUE = 7")
    write_toy(tmp_path / "toy", spec=SPEC)
    evaluate_program(tmp_path / "toy", "")  # It builds the environment, as a sweep's launch does.

    go(SCRIPT, f"sampler.agent={agent}", "budget.calls=1", spec=SPEC)

    assert reported() == {"printed": printed}
