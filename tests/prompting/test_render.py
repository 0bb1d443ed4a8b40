from dataclasses import replace

import pytest

from autoresearch_bench.core.errors import BenchError
from autoresearch_bench.core.evaluators import Evaluator, Limits, OutputFormat, ShellCommand
from autoresearch_bench.core.problem import Problem
from autoresearch_bench.core.records import Reply
from autoresearch_bench.core.trials import Program, Proposal
from autoresearch_bench.prompting import Prompter, default_template, extract_program

CODE = "def solve():\n    return 1\n"
PROBLEM = Problem("p", "Find much.\n", CODE, Evaluator({}, parameters={"n": 6}), reference=512.125)


def program(score, code=CODE, **metrics):
    return Program(0, code, score, score or 0.0, metrics)


def prompt(proposal, mode="full_rewrite", problem=PROBLEM, template=None):
    (message,) = Prompter(problem, template or default_template()).render(proposal, mode)
    assert message["role"] == "user"
    return message["content"]


def test_the_default_prompt_is_short():
    assert prompt(Proposal([program(0.5)])) == (
        "Find much.\nThe time limit is 30 s, on 1 CPU core.\n\n"
        "Current program (score 0.5, higher is better):\n"
        f"```python\n{CODE}```\n"
        "Write an improved version of the function. Reply with one Python code block only."
    )


def test_a_proposal_may_hide_the_scores():
    text = prompt(Proposal([program(None), program(0.5)], [program(0.25)], show_scores=False))
    assert "score" not in text
    assert all(f"{title}:\n```" in text for title in ("for ideas", "Earlier program", "Current program"))


def test_it_follows_the_language_the_limits_and_the_form_of_answers():
    evaluator = Evaluator(
        {}, suffix=".cpp", format=OutputFormat(ShellCommand("./candidate"), "inputs", anytime=True)
    )
    problem = replace(PROBLEM, evaluator=evaluator, limits=Limits(timeout_s=2.5, cpus=4))
    proposal = Proposal([program(1, "int main() {}")])
    text = prompt(proposal, problem=problem)
    for part in (
        "2.5 s for each input, on 4 CPU cores",
        "each on one line",
        "```cpp\nint",
        "one C++ code block",
    ):
        assert part in text
    assert "--- a/program.cpp" in prompt(proposal, "edit", problem)
    assert "Write a program for this task. " in prompt(Proposal([]), problem=problem)
    assert "Python" not in text


def test_only_an_anytime_function_is_told_to_yield():
    problem = replace(PROBLEM, evaluator=Evaluator({}, OutputFormat(anytime=True)))
    assert "`solve` may `yield`" in prompt(Proposal([program(1)]), problem=problem)
    assert "yield" not in prompt(Proposal([program(1)]))


def test_it_shows_the_feedback_on_the_current_program_alone():
    earlier, current = (replace(program(1), feedback=text) for text in ("Old.", "Row 3 is {{ slack }}.\n```"))
    text = prompt(Proposal([earlier, current], [earlier]))
    assert "````text\nRow 3 is {{ slack }}.\n```\n````\n" in text
    assert "Old." not in text


def test_the_task_alone_is_what_the_prompt_says_before_any_program():
    assert Prompter(PROBLEM, default_template()).task() == prompt(Proposal([program(1)])).split("\n\n")[0]
    assert Prompter(PROBLEM, "{{ parent.code }}").task() == "Find much."


def test_a_longer_program_is_asked_for_whole():
    assert "the whole program" in prompt(Proposal([program(1, f"import math\n{CODE}")]))


def test_it_shows_everything_in_order():
    parents = [program(2.6358627564, "first"), program(0.0, "second")]
    proposal = Proposal(parents, [program(7, "idea")], ["Boom", "x" * 5000], "Be {{ bold }}.")
    text = prompt(proposal, problem=replace(PROBLEM, maximize=False))
    parts = [
        "score 7",
        "idea\n",
        "2.635862756, lower",
        "first",
        "score 0, lower",
        "second",
        "Boom",
        "{{ bold }}",
    ]
    places = [text.index(part) for part in parts]
    assert places == sorted(places)
    assert len(text) < 1000


def test_a_program_without_a_score_is_shown_as_such():
    assert "no valid score" in prompt(Proposal([program(None)], [program(None)]))


@pytest.mark.parametrize("mode", ["edit", "search_replace"])
def test_the_format_that_a_mode_shows_is_one_that_applies(mode):
    example = prompt(Proposal([program(1)]), mode).rpartition(":\n")[2]
    found = extract_program(Reply(example), "unchanged line\nold line\nold lines\n", mode, "solve")
    assert found.applied_as == mode


def test_code_with_fences_stays_inside_its_block():
    code = 'def solve():\n    return """\n```\n````\n"""\n'
    assert f"`````python\n{code}`````\n" in prompt(Proposal([program(1, code)]))


def test_markers_are_explained_only_where_they_stand():
    marked = f"# EVOLVE-BLOCK-START\n{CODE}# EVOLVE-BLOCK-END\n"
    assert "Change only" in prompt(Proposal([program(1, marked)]))


def test_the_reference_value_is_out_of_reach():
    assert "512" not in prompt(Proposal([program(1, record=512.125)]))
    for name in "reference", "problem.reference":
        with pytest.raises(BenchError, match="is not a variable"):
            Prompter(PROBLEM, f"{{{{ description }}}} {{{{ {name} }}}}")


def test_a_system_message_comes_first_and_verbatim():
    messages = Prompter(PROBLEM, "{{ mode }}", "Be {{ x }}").render(Proposal([program(1)]), "edit")
    assert messages == [{"role": "system", "content": "Be {{ x }}"}, {"role": "user", "content": "edit"}]


def test_a_template_may_use_metrics_parameters_and_its_own_variables():
    template = (
        "{% if maximize %}{% set aim = 'up' %}{% endif %}"
        "{{ aim }} {{ function_name }} {{ parameters.n }} {{ timeout_s }} {{ parent.metrics.sizes | sum }}"
    )
    assert prompt(Proposal([program(1, sizes=[1, 2])]), template=template) == "up solve 6 30.0 3"


@pytest.mark.parametrize(
    ("template", "message"),
    [
        (
            "{{ mode }}\n{{ descripton }}",
            "line 2: `descripton` is not a variable. Did you mean `description`",
        ),
        ("{% if not errors %}\n\n{{ parnet }}{% endif %}", "line 3: .*Did you mean `parent`"),
        ("\n{% for p in parents %}{{ p.scor }}{% endfor %}", "line 2: .*Did you mean `score`"),
        ("{% if mode == 'edit' %}{{ parent.source }}{% endif %}", "a program has no `source`"),
        ("{{ mode }}\n{% if mode %}", "line 2: Unexpected end"),
        ("{{ mode | fence }}", "line 1: No filter named 'fence'"),
        ("{{ parents | random }}", "No filter named 'random'"),
        ("{% include 'other.jinja' %}", "cannot use other files"),
        ("{{ description.__class__.__mro__ }}", "unsafe"),
        ("{{ parent.metrics.clear() }}", "unsafe"),
        ("Improve {parent}", "uses no variable"),
        ("prompts/mine.jinja", "prompt.template_file"),
        ("", "uses no variable"),
    ],
)
def test_a_bad_template_is_refused_before_the_run(template, message):
    with pytest.raises(BenchError, match=message):
        Prompter(PROBLEM, template)


def test_a_fault_that_shows_only_in_a_trial_names_its_line():
    with pytest.raises(BenchError, match=r"line 2: .*'size'"):
        prompt(Proposal([program(1)]), template="\n{{ parent.metrics.size }}")
