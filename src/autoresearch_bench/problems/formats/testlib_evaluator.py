"""The evaluator of a Frontier-CS problem. It runs in the sandbox, beside the cases and the built `judge`.

The judge is the problem's testlib checker or interactor. Its report may quote the answer, so only the
verdict is passed on.
"""

import re
import signal
import subprocess  # noqa: TID251  # Nothing of this package can be imported here.
import tempfile
from functools import cache
from pathlib import Path
from typing import Any

HERE = Path(__file__).parent
JUDGE = ["/bin/sh", "-c", 'ulimit -s 262144 2>/dev/null; exec "$0" "$@"', HERE / "judge"]

# testlib's exit codes. Any other, such as its own FAIL, is a fault of the judge.
OK, POINTS = 0, 7
REJECTIONS = {1: "Wrong answer.", 2: "Wrong output format.", 4: "Extra output.", 8: "The output ends early."}
RATIO = re.compile(r"Ratio: (-?(?:\d*\.?\d+(?:e[-+]?\d+)?|nan|inf))")


class JudgeError(Exception):
    pass


def cases() -> list[int]:
    return sorted(int(path.stem) for path in HERE.glob("testdata/*.in"))


def inputs() -> list[bytes]:
    return [(HERE / f"testdata/{case}.in").read_bytes() for case in cases()]


def check(output: str, instance: bytes, checker_timeout_s: float) -> dict[str, Any]:
    with tempfile.NamedTemporaryFile() as file:
        Path(file.name).write_bytes(output.encode())
        command = _command(_cases_by_input()[instance], file.name)
        try:
            ended = subprocess.run(command, input=b"", capture_output=True, timeout=checker_timeout_s)
        except subprocess.TimeoutExpired:
            raise JudgeError(f"The checker timed out after {checker_timeout_s:g} s.") from None
    return _verdict("The checker", ended.returncode, ended.stdout + ended.stderr)


def interact(program: Any, case: int) -> dict[str, Any]:
    with tempfile.NamedTemporaryFile() as file:
        # SIGPIPE stays ignored, or a program could end its interactor by leaving.
        ended = subprocess.run(
            _command(case, file.name),
            stdin=program.stdout,
            stdout=program.stdin,
            stderr=subprocess.PIPE,
            restore_signals=False,
        )
    return _verdict("The interactor", ended.returncode, ended.stderr)


def accept(output: dict[str, Any]) -> dict[str, Any]:
    """Scores an interaction, whose output is already the verdict."""
    return output


@cache
def _cases_by_input() -> dict[bytes, int]:
    return dict(zip(inputs(), cases(), strict=True))


def _command(case: int, output: str) -> list[Any]:
    return [*JUDGE, f"testdata/{case}.in", output, f"testdata/{case}.ans"]


def _verdict(judge: str, code: int, report: bytes) -> dict[str, Any]:
    text = report.decode(errors="replace").strip()
    if code in REJECTIONS:  # Its report may quote the program, so a ratio in it does not count.
        return {"valid": False, "error": REJECTIONS[code]}
    if code not in (OK, POINTS):
        cause = f"was ended by {signal.Signals(-code).name}" if code < 0 else f"failed with code {code}"
        raise JudgeError(f"{judge} {cause}. {text[:300]}".strip())
    ratio = float(found[1]) if (found := RATIO.search(text)) else float(code == OK)
    return {"valid": True, "score": 100 * max(ratio, 0)}
