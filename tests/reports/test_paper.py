import itertools
import re
import shutil
import subprocess
from xml.etree import ElementTree

import pytest

from autoresearch_bench import compare_runs
from autoresearch_bench.cli.main import main
from tests.support.stored_runs import store_run

AWKWARD = r"[_a&b] 50% #1 $x^2$ \input{/none} ~<|>-- é 中"

needs_latex = pytest.mark.skipif(not shutil.which("pdflatex"), reason="no pdflatex on PATH")


@pytest.fixture
def study(tmp_path):
    for seed in range(5):
        for lead, sampler in (1, "random"), (9, AWKWARD.replace("/", "")):
            store_run(tmp_path / "runs", [-lead - seed], sampler=sampler, seed=seed, initial_score=-20.0)
    return tmp_path / "runs"


def store_rows(folder, problem, scores, seeds=5, step=1, **options):
    """`scores` has each sampler's lowest. Its further seeds go up from there in steps."""
    for (sampler, score), seed in itertools.product(scores.items(), range(seeds)):
        score = None if score is None else score + seed * step
        tests = {"tests": {0: -score}} if options.get("tests") else {}
        store_run(
            folder,
            [score],
            sampler=sampler,
            seed=seed,
            problem=problem,
            initial_score=None,
            **options | tests,
        )


def main_table(comparison):
    """Returns the first table's source, and the cells of each of its rows."""
    source = comparison.to_latex().partition(r"\end{table*}")[0]
    rows = (re.sub(r"\\hline\\noalign\S+| \\\\.*", "", row) for row in source.splitlines() if "&" in row)
    return source, [[cell.strip() for cell in row.split(" & ")] for row in rows]


def bold(text):
    return rf"\textbf{{\boldmath {text}}}"


def compile_log(comparison, folder):
    """Compiles the tables in a bare article, whose page is smaller than a conference's."""
    (folder / "table.tex").write_text(comparison.to_latex(), encoding="utf-8")
    (folder / "paper.tex").write_text(r"\documentclass{article}\begin{document}\input{table}\end{document}")
    done = subprocess.run(["pdflatex", "-halt-on-error", "paper"], cwd=folder, capture_output=True, input=b"")
    assert done.returncode == 0, done.stdout
    return done.stdout.decode(errors="replace")


def test_users_text_is_escaped_in_the_table(study):
    text = compare_runs(study).to_latex()

    assert r"random & 5 & $-$3.0 & -- & -- & baseline \\" in text
    assert r"{}[\_a\&b] 50\% \#1 \$x\textasciicircum{}2\$ & 5 & $-$11.0 & $-$8.0 {\scriptsize [$-$" in text
    assert r"\textbackslash{}input\{none\}" in text
    assert "é" in text
    assert "(U+4E2D)" in text


def test_the_main_table_has_each_problems_leader_spread_and_verdicts(tmp_path):
    store_rows(tmp_path, "gain", {"random": 0, "mine": 20}, seeds=7)
    store_rows(tmp_path, "held", {"random": 1, "mine": 21}, seeds=7, tests=True)
    store_rows(tmp_path, "loss", {"random": 20, "mine": 0}, seeds=7, maximize=False)
    store_rows(tmp_path, "tie", {"random": 5, "mine": 5}, seeds=7, step=0)

    source, rows = main_table(compare_runs(tmp_path))

    assert rows[:5] == [
        ["Problem", "random (baseline)", "mine"],
        [r"gain $\uparrow$", "3.0 (4.0)", bold("23.0") + " (4.0) ${+}$"],
        [r"held (test) $\uparrow$", bold("$-$4.0") + " (4.0)", "$-$24.0 (4.0) ${-}$"],
        [r"loss $\downarrow$", "23.0 (4.0)", bold("3.0") + " (4.0) ${+}$"],
        [r"tie $\uparrow$", bold("5") + " (0)", bold("5") + r" (0) ${\sim}$"],
    ]
    assert rows[5][0].startswith("Across 4 problems")
    assert "of 7 runs at 1 call, with scripted" in source


def test_the_main_table_has_a_block_for_each_model_and_shows_what_is_missing(tmp_path):
    store_rows(tmp_path, "toy", {"random": 1, "mine": None}, seeds=1, model="large")
    store_rows(tmp_path, "toy", {"random": 2}, seeds=1, model="small")

    source, rows = main_table(compare_runs(tmp_path))

    assert [row[1:] for row in rows[1:]] == [[bold("1"), r"no score ${\sim}$"], ["2", "--"]]
    assert source.index("With large") < source.index("no score") < source.index("With small")
    assert "Too few runs for any verdict in 1 of 1 comparison" in source


def test_scores_too_long_for_their_columns_keep_the_digits_that_differ(tmp_path):
    scores = {f"s{n}": 1000 + n * 1e-6 for n in range(1, 7)}
    store_rows(tmp_path, "close", scores, seeds=1)
    store_rows(tmp_path, "large", {f"s{n}": n * 1.5e20 for n in range(1, 7)}, seeds=1)

    source, rows = main_table(compare_runs(tmp_path))

    assert r"{\times}10^{-6}{+1000}" in source
    assert r"{\times}10^{20}" in source
    assert ["1.00", "2.00", "3.00", "4.00", "5.00", bold("6.00")] in [row[1:] for row in rows]
    assert ["1.5", "3", "4.5", "6", "7.5", bold("9")] in [row[1:] for row in rows]


def test_a_huge_penalty_leaves_the_other_scores_readable(tmp_path):
    store_rows(tmp_path, "a", {"random": -1e300, "mine": 0.5}, seeds=1)
    store_rows(tmp_path, "b", {"random": 0, "mine": 1e-300}, seeds=1)

    rows = main_table(compare_runs(tmp_path))[1]

    assert [cell.split(" ${")[0] for cell in rows[1][1:]] == ["$-$1e300", bold("0.5")]
    assert r"10^{-300}" in rows[2][0]


@needs_latex
def test_twenty_problems_by_six_strategies_fit_a_page(tmp_path):
    names = ["random", "iterative", "openevolve", "map_elites islands=4 temperature=0.7"]
    names += ["shinka_evolve_with_novelty_judge", "ReflectiveMutationWithMemory"]
    sizes = [(2.6, 0.03), (0.380927, 4e-7), (-1234567, 900), (7e10, 4e9), (3e-9, 4e-10), (1000, 1e-4)]
    for n, (size, step) in zip(range(20), itertools.cycle(sizes)):
        problem = f"frontier_cs/polyomino_packing_{n}" if n % 4 == 0 else f"autocorrelation_{n}"
        scores = {name: size + 3 * step * rank for rank, name in enumerate(names)}
        store_rows(tmp_path / "runs", problem, scores, seeds=3, step=step, maximize=n % 3 > 0)
    comparison = compare_runs(tmp_path / "runs")

    assert "Across 20 problems" in main_table(comparison)[0]
    assert not re.search("Overfull|too large", compile_log(comparison, tmp_path))


@needs_latex
def test_a_grid_beyond_a_page_continues_and_awkward_names_compile(tmp_path):
    names = ["random", "W" * 40, AWKWARD.replace("/", ""), "*", *(f"rival {n}" for n in range(4))]
    for n in range(25):
        scores = {
            name: (-1) ** rank * (1e5 + rank * 1e-6) for rank, name in enumerate(names[: 8 if n < 2 else 1])
        }
        store_rows(tmp_path / "runs", f"[{n}] {'long_name' * 3}", scores, seeds=1, model=AWKWARD)
    comparison = compare_runs(tmp_path / "runs")

    assert comparison.to_latex().count("The table before, continued.") > 1
    assert not re.search("Overfull|too large", compile_log(comparison, tmp_path))


@needs_latex
def test_a_note_longer_than_a_caption_can_be_compiles(study, tmp_path):
    for rival in range(40):
        ended = {"ended_by": "crashed", "settings": {"budget": {"calls": 9}}}
        store_run(study, [0], sampler=f"a rival that crashed, {rival}", problem="other", tokens=1, **ended)
    store_run(study, [0] * 9, problem="other")

    assert "Overfull" not in compile_log(compare_runs(study), tmp_path)


def test_the_figure_has_one_legend_and_a_panel_across_problems(tmp_path):
    for problem in "abcde":
        store_rows(tmp_path, problem, {"random": 0, "mine": 9}, seeds=2, maximize=problem != "e")

    texts = re.findall("<!-- +(.*) -->", compare_runs(tmp_path).to_figure("svg").decode())

    assert texts.count("mine") == texts.count("random") == 1
    assert {"↑ a", "↓ e", "Across 5 problems"} <= set(texts)
    assert any(text.startswith("mine: 0.") and text.endswith(", not distinguishable") for text in texts)


def test_a_notebook_shows_the_table_with_users_text_as_text(tmp_path):
    name = "<b>$x$ & <img src=x>"

    def cells():
        page = ElementTree.fromstring(compare_runs(tmp_path)._repr_html_().replace("<br>", " "))
        assert "mathjax_ignore" in page.get("class")
        return [["".join(cell.itertext()) for cell in row] for row in page.iter("tr")], [
            it.text for it in page.iter("b")
        ]

    store_rows(tmp_path, "a", {"random": 0, name: 20})
    rows, leaders = cells()
    assert ([row[:2] for row in rows], leaders) == (
        [["Strategy", "Median"], [name, "22.0"], ["random", "2.0"]],
        ["22.0"],
    )

    store_rows(tmp_path, "b", {"random": 0, name: 20}, maximize=False)
    rows, leaders = cells()
    assert rows[0] == ["Problem", "random", name]
    assert rows[2][:2] == ["b lower is better", "2.0 (2.0) baseline"]
    assert (rows[3][0], leaders[:2]) == ("Across 2 problems", ["22.0", "2.0"])


def test_the_suffix_chooses_the_figure(study, tmp_path, capsys):
    files, table = [tmp_path / name for name in ("f.pdf", "f.SVG")], tmp_path / "table.tex"
    assert main(["compare", str(study), f"--latex={table}", *(f"--figure={file}" for file in files)]) == 0

    assert table.read_text(encoding="utf-8") == compare_runs(study).to_latex()
    pdf = files[0].read_bytes()
    assert pdf.startswith(b"%PDF")
    assert b"/Subtype /Image" not in pdf
    assert b"/Type3" not in pdf
    assert ElementTree.parse(files[1]).getroot().tag.endswith("svg")
    assert b"Model calls" in files[1].read_bytes()

    assert main(["compare", str(study), "--figure", "f.docx"]) == 2
    assert "End it in .pdf, .svg or .png" in capsys.readouterr().err
