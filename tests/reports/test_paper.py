import shutil
import subprocess
from xml.etree import ElementTree

import pytest

from autoresearch_bench import compare_runs
from autoresearch_bench.cli.main import main
from tests.support.stored_runs import store_run

AWKWARD = r"[_a&b] 50% #1 $x^2$ \input{/none} ~<|>-- é 中"


@pytest.fixture
def study(tmp_path):
    for seed in range(5):
        for lead, sampler in (1, "random"), (9, AWKWARD.replace("/", "")):
            store_run(tmp_path / "runs", [-lead - seed], sampler=sampler, seed=seed, initial_score=-20.0)
    return tmp_path / "runs"


def test_users_text_is_escaped_in_the_table(study):
    rows = compare_runs(study).to_latex().splitlines()[6:8]

    assert rows[0].endswith(r"random & 5 & $-$3.0 & -- & -- & baseline \\")
    assert r"{}[\_a\&b] 50\% \#1 \$x\textasciicircum{}2\$ \textbackslash{}input\{none\}" in rows[1]
    assert r"é (U+4E2D) & 5 & $-$11.0 & $-$8.0 {\scriptsize [$-$" in rows[1]
    assert rows[1].endswith(r"& worse \\")


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="no pdflatex on PATH")
def test_the_table_compiles_without_any_package(study, tmp_path):
    for rival in range(40):  # Each has a note, and together they are more than a caption can hold.
        ended = {"ended_by": "crashed", "settings": {"budget": {"calls": 9}}}
        store_run(study, [0], sampler=f"a rival that crashed, {rival}", problem="other", tokens=1, **ended)
    store_run(study, [0] * 9, problem="other")
    assert main(["compare", str(study), "--latex", str(tmp_path / "table.tex")]) == 0
    (tmp_path / "paper.tex").write_text(r"\documentclass{article}\begin{document}\input{table}\end{document}")

    done = subprocess.run(
        ["pdflatex", "-halt-on-error", "paper"], cwd=tmp_path, capture_output=True, input=b""
    )

    assert done.returncode == 0, done.stdout
    assert b"Overfull" not in done.stdout


def test_the_suffix_chooses_the_figure(study, tmp_path, capsys):
    files = [tmp_path / name for name in ("f.pdf", "f.SVG")]
    assert main(["compare", str(study), *(f"--figure={file}" for file in files)]) == 0

    pdf = files[0].read_bytes()
    assert pdf.startswith(b"%PDF")
    assert b"/Subtype /Image" not in pdf
    assert b"/Type3" not in pdf
    assert ElementTree.parse(files[1]).getroot().tag.endswith("svg")
    assert b"Model calls" in files[1].read_bytes()

    assert main(["compare", str(study), "--figure", "f.docx"]) == 2
    assert "End it in .pdf, .svg or .png" in capsys.readouterr().err
