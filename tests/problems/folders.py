"""Small problem folders, and ways to load them."""

from autoresearch_bench.config.settings import ProblemConfig
from autoresearch_bench.problems import load_problem

LIBRARY_FORMAT = {
    "spec.yaml": "name: guess\nmaximize: false\ntimeout_seconds: 5\nknown_best_score: 0.001\n"
    "parameters:\n  n: 3\n  scale: 0.001\n  primes: [3, 5]\n",
    "evaluator.py": "from pathlib import Path\nfrom measure import distance\n\n"
    "def evaluate(output, n, **_):\n"
    "    target = float((Path(__file__).parent / 'data/target.txt').read_text())\n"
    "    return {'score': distance(output, n * target), 'valid': True}\n",
    "measure.py": "# Écart.\ndef distance(a, b):\n    return abs(a - b)\n",
    "data/target.txt": "7\n",
    "initial_program.py": "# Première idée.\ndef solve(n):\n    return n\n",
    "initial_prompt.md": "Devinez {{ n }} fois x, où x est caché.\nReturn it.\n",
}

OPENEVOLVE_FORMAT = {
    "config.yaml": "llm:\n  api_key: sk-hidden\nprompt:\n  system_message: Make f large.\n"
    "evaluator:\n  timeout: 45\n",
    "evaluator.py": "import runpy\n\ndef evaluate(program_path):\n"
    "    return {'combined_score': runpy.run_path(program_path)['f']()}\n",
    "initial_program.py": "# EVOLVE-BLOCK-START\ndef f():\n    return 1.5\n# EVOLVE-BLOCK-END\n",
}


def write(folder, files):
    """A value of None leaves the file out."""
    for name, content in files.items():
        if content is not None:
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return folder


def load(folder, files, evaluation=None, **settings):
    return load_problem(ProblemConfig(path=str(write(folder, files)), **settings), evaluation)


def by_id(problem_id, **settings):
    return load_problem(ProblemConfig(id=problem_id, **settings))
