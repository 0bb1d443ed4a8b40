"""A problem whose program is a package."""

from autoresearch_bench.core.program_files import join_files

SOLVER = (
    "from pkg.parts import value\nfrom scale import SCALE\n\n\ndef solve():\n    return value() * SCALE\n"
)
PARTS = "def value():\n    return 1\n"
PROGRAM = {
    "pkg/__init__.py": "",
    "pkg/solver.py": SOLVER,
    "pkg/parts.py": PARTS,
    "pkg/old.py": "UNUSED = 0\n",
}
REPOSITORY = {
    "spec.yaml": "description: Return much.\neditable: pkg\ncandidate_files: [scale.py, data]\n",
    "evaluator.py": "def evaluate(output):\n    return {'valid': True, 'score': output}\n",
    "scale.py": "SCALE = int(open('data/scale.txt').read())\n",
    "data/scale.txt": "10\n",
    "answers.txt": "42\n",
    **PROGRAM,
}


def changed(files):
    """The program's text with these files. None deletes one."""
    return join_files({path: text for path, text in (PROGRAM | files).items() if text is not None})
