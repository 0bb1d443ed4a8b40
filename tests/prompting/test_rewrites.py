import json

import pytest
from hypothesis import example, given, settings, strategies as st

from autoresearch_bench.core.records import Reply
from autoresearch_bench.prompting import Extraction, extract_program
from tests.support.reference_data import DATA, needs_reference_data

OLD = "def priority(value, weight):\n    return weight\n"
DRAFT = "def priority(value, weight):\n    return value\n"
NEW = "def priority(value, weight):\n    return value / weight\n"
MODES = ["full_rewrite", "edit", "search_replace"]


def fenced(code, language="python"):
    return f"```{language}\n{code}```\n"


def indented(text):
    return "".join(f"   {line}" for line in text.splitlines(keepends=True))


def extract(content, finish="stop", mode="full_rewrite", parent=OLD, name="priority", reasoning=None):
    return extract_program(Reply(content, reasoning, finish), parent, mode, name)


SHAPES = {
    "fenced": fenced(NEW),
    "among prose": f"Here's my idea: it's simple.\n\n{fenced(NEW)}\nThat's it (I hope).",
    "no label": fenced(NEW, ""),
    "short label": fenced(NEW, "py"),
    "capital label": fenced(NEW, "Python3"),
    "label with a title": fenced(NEW, ' python title="a.py"'),
    "label with a file": fenced(NEW, "python:program.py"),
    "label in braces": fenced(NEW, "{.python}"),
    "wrong label": fenced(NEW, "text"),
    "diff label": fenced(NEW, "diff"),
    "tildes": f"~~~python\n{NEW}~~~",
    "long fence": f"````python\n{NEW}````",
    "short closer": f"````python\n{NEW}```\nDone now.",
    "opener after prose": f"Try this: ```python\n{NEW}```",
    "code on the opener's line": f"```python {NEW}```",
    "closer on the code's line": f"```python\n{NEW.rstrip()}```\nIt divides.",
    "prose on the closer's line": f"```python\n{NEW}``` It divides.",
    "indented closer": f"```python\n{NEW}    ```",
    "no closer": f"```python\n{NEW}",
    "no closer, then prose": f"```python\n{NEW}\nThis divides the two.",
    "no opener": f"{NEW}```\nThis divides the two.",
    "first block never closed": f"```python\n{OLD}\n{fenced(NEW)}",
    "in a list item": f"1. Replace it:\n{indented(fenced(NEW))}2. Run it.",
    "indented code": fenced(indented(NEW)),
    "wrapped in markdown": f"````markdown\nSee:\n{fenced(NEW)}````",
    "windows line ends": fenced(NEW).replace("\n", "\r\n"),
    "byte-order mark": f"\ufeff{NEW}",
    "bare": NEW,
    "bare among prose": f"Sure, here it is:\n\n{NEW}\nThis divides; it doesn't add.\n- a point",
    "bare before a heading": f"{NEW}\n## Why\nIt divides.",
    "bare and indented": f"Use this:\n\n{indented(NEW)}\nIt divides.",
    "bare with an end token": f"{NEW}<|im_end|>",
    "in tags": f"<code>{NEW}</code>",
    "in brackets": f"[PYTHON]\n{NEW}[/PYTHON]",
    "old then new": f"Before:\n{fenced(OLD)}After:\n{fenced(NEW)}",
    "new then old": f"{fenced(NEW)}It replaces:\n{fenced(OLD)}",
    "new then old with a comment": fenced(NEW) + fenced(f"# Before\n{OLD}"),
    "old fenced, new bare": f"{fenced(OLD)}becomes\n\n{NEW}",
    "draft then final": f"{fenced(DRAFT)}Better still:\n{fenced(NEW)}",
    "then a signature": fenced(NEW) + fenced("def priority(value, weight):\n    ...\n"),
    "then a header": fenced(NEW) + fenced("def priority(value, weight) -> float:\n"),
    "shell before": fenced("pip install numpy\n", "bash") + fenced(NEW),
    "shell after": fenced(NEW) + fenced("python program.py\n", "sh"),
    "usage before": fenced("print(priority(1, 2))\n") + fenced(NEW),
    "usage after": fenced(NEW) + fenced("value = 3\nweight = 4\nprint(priority(value, weight))\n"),
    "usage that imports it": fenced(NEW) + fenced("from program import priority\npriority(1, 2)\n"),
    "a test after": fenced(NEW) + fenced("def test_it():\n    assert priority(4, 2) == 2\n"),
    "output after": fenced(NEW) + fenced("0.5\n", ""),
    "a doctest after": fenced(NEW) + fenced(">>> priority(1, 2)\n0.5\n"),
    "inline fences before": f"Change ```return weight``` so:\n{fenced(NEW)}",
    "fences mentioned before": f"I'll put it in a ``` block.\n{fenced(NEW)}",
    "think": f"<think>\n{fenced(DRAFT)}</think>\n{fenced(NEW)}",
    "think, then bare": f"<think>{fenced(DRAFT)}</think>{NEW}",
    "lone closing think": f"Hm.\n{fenced(DRAFT)}No.</think>Here:\n{NEW}",
    "think with an open fence": f"<think>```python\n{DRAFT}no.</think>Here:\n{fenced(NEW)}",
    "two thinks": f"<think>a</think>{fenced(DRAFT)}<think>b</think>{NEW}",
    "think never closed": f"<think>\nFirst:\n{fenced(DRAFT)}Better:\n{fenced(NEW)}",
    "words, then think never closed": f"Sure.\n[THINK]{fenced(NEW)}",
    "think never closed, after the answer": f"{fenced(NEW)}<think>{fenced(DRAFT)}",
    "mistral think": f"[THINK]{fenced(DRAFT)}[/THINK]{NEW}",
    "harmony": f"<|channel|>analysis<|message|>{fenced(DRAFT)}<|channel|>final<|message|>{NEW}<|return|>",
    "harmony without tokens": f"analysisHm.\n{fenced(DRAFT)}assistantfinal{NEW}",
    "a tag mentioned after": f"{fenced(NEW)}I used no `</think>` tag.",
}


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("name", ["priority", None])
@pytest.mark.parametrize("shape", SHAPES)
def test_the_new_program_is_taken_as_a_rewrite(shape, name, mode):
    assert extract(SHAPES[shape], mode=mode, name=name) == Extraction(NEW, "full_rewrite")


AWKWARD = {
    "fence in a docstring": 'def priority(v, w):\n    """Use:\n    ```python\n    f()\n    ```\n    """\n',
    "fence in a string": 'NOTE = """\n```\nx\n```\n"""\ndef priority(v, w):\n    return len("```")\n',
    "fence in a comment": "def priority(v, w):\n    # see ```\n    return v\n",
    "tags in strings": 'def priority(v, w):\n    return len("<think>a</think> b")  # no </think> here\n',
    "diff in a string": 'NOTE = """\n@@ -1 +1 @@\n-a\n+b\n"""\ndef priority(v, w):\n    return v\n',
    "syntax error": "def priority(v, w)\n    return (v\n",
    "open docstring": 'def priority(v, w):\n    """Oops\n    return v\n',
    "invalid escape": 'def priority(v, w):\n    return len("\\d")\n',
    "lambda": "priority = lambda v, w: v / w\n",
    "another name": "def rank(v, w):\n    return v\n",
    "main block": f'{NEW}\n\nif __name__ == "__main__":\n    print(priority(1, 2))\n',
    "form feed": 'def priority(v, w):\n    return len("\f\u2028")\n',
}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("kind", AWKWARD)
def test_code_is_taken_as_written(kind):
    assert extract(f"Here:\n{fenced(AWKWARD[kind])}That is all.").code == AWKWARD[kind]


def test_a_bare_program_keeps_every_statement():
    code = (
        '"""About.\n\nSome words here.\n"""\nimport math\nfrom os import (\n    path,\n)\n\n# A table\n'
        "TABLE: list[int] = [\n1, 2,\n]\nA, B = 1, 2\ntry:\n    import x\nexcept ImportError:\n    x = None\n"
        f"else:\n    pass\nfor i in TABLE:\n    A += i\nA -= 1\nprint(A)\n\n@staticmethod\n{NEW}"
    )
    assert extract(f"Here you go.\n\n{code}\nIt's better, I think.").code == code


def test_a_program_in_several_blocks_is_joined():
    blocks = [
        "import math\n",
        "def unused():\n    pass\n",
        "def priority(v, w):\n    return root(v) / w\n",
        "def root(x):\n    return math.sqrt(x)\n",
        "v = 3\nprint(priority(v, 1))\n",
    ]
    assert extract("Next:\n".join(map(fenced, blocks))).code == "\n\n".join([blocks[0], *blocks[2:4]])


def test_without_a_function_name_the_fullest_block_is_the_program():
    parent = "def helper():\n    return 1\ndef run():\n    return helper()\n"
    child = parent.replace("1", "2")
    reply = f"{fenced(child)}The change:\n" + fenced("def helper():\n    return 2\n")
    assert extract(reply, parent=parent, name=None).code == child


def test_a_reply_that_only_repeats_the_parent_is_that_program():
    assert extract(fenced(OLD)).code == OLD


@pytest.mark.parametrize(
    "content",
    [
        None,
        "",
        "Let me think about",
        f"<think>{fenced(DRAFT)}Or maybe",
        f"{fenced(DRAFT)}<think>Or maybe",
        f"<think>{fenced(DRAFT)}</think>",
        f"```python\n{NEW}",
        f"{fenced(OLD)}```python\n{NEW}",
        f"{fenced(DRAFT)}Better:\n```python\ndef prio",
        f"{fenced(DRAFT)}Better:\n```pyt",
        f"{fenced(OLD)}This is weak because",
        fenced("import math\n") + "Now the",
        'x\n```python\ndef priority(v, w):\n    """Use:\n    ```\n    f()\n    ```\n    and',
        NEW,
    ],
)
@pytest.mark.parametrize("mode", MODES)
def test_a_reply_cut_before_its_program_ends_is_truncated(content, mode):
    assert extract(content, "length", mode, reasoning=fenced(DRAFT)).failure == "truncated"


@pytest.mark.parametrize(
    "tail", ["", "It works because", "```bash\npython pro", "```python\nprint(priority(1"]
)
def test_a_reply_cut_after_its_program_is_used(tail):
    assert extract(fenced(NEW) + tail, "length").code == NEW


@pytest.mark.parametrize(
    "content",
    [
        None,
        " \n",
        "I cannot help with that.",
        "Set the ratio so:\nx = value / weight",
        "Changes:\n- one\n+ two",
        fenced(""),
        fenced("pip install x\n", "bash"),
        f"<think>{fenced(DRAFT)}</think>No idea.",
        f"<think>It was:\n{fenced(OLD)}",
        "<think>" + fenced("x = 1\n"),
    ],
)
def test_a_reply_without_a_program_is_no_code(content):
    found = extract(content, reasoning="Hm, hard.")
    assert found.failure == "no_code"
    assert "parser" not in found.error


@pytest.mark.parametrize("content", [None, "", "\n"])
@pytest.mark.parametrize("reasoning", [fenced(NEW), NEW, "<<<<<<< SEARCH\na\n=======\nb\n>>>>>>> REPLACE"])
def test_code_in_the_reasoning_field_blames_the_parser(content, reasoning):
    found = extract(content, reasoning=reasoning)
    assert found.failure == "no_code"
    assert "reasoning parser" in found.error


def test_a_runaway_reply_is_read_at_its_ends():
    noise = "And so on.\n" * 300_000
    assert extract(noise + fenced(NEW)).code == extract(fenced(NEW) + noise, "length").code == NEW
    assert "too long" in extract(fenced(NEW + "x = 1\n" * 30_000)).error


def test_the_code_can_always_be_written_as_utf8():
    assert extract(fenced(f"# \ud83d é\n{NEW}")).code == f"# ? é\n{NEW}"


STATEMENTS = st.sampled_from(
    ["x = 1", "# it's", "", 's = "```"', 's = """\n```\n"""', "y = [\n1,\n]", "if v:\n        w = 2"]
)
ASIDES = st.lists(
    st.sampled_from(
        [
            "It's better (I think.\n",
            "- a point\n",
            "\n",
            'A stray """.\n',
            fenced(OLD),
            fenced("ls\n", "bash"),
        ]
    )
).map("".join)


@settings(max_examples=200)
@given(st.lists(STATEMENTS), ASIDES, ASIDES, st.sampled_from(["```", "````", "~~~"]), st.sampled_from(MODES))
def test_any_program_survives_any_surroundings(body, before, after, fence, mode):
    code = "def priority(v, w):\n" + "".join(f"    {line}\n" for line in body) + "    return v\n"
    reply = f"<think>{fenced(DRAFT)}</think>{before}{fence}python\n{code}{fence}\n{after}"
    assert extract(reply, mode=mode).code == code


FRAGMENTS = [
    *[
        "```",
        "```python",
        "```diff",
        "~~~",
        "\n",
        "\n",
        "\n",
        " ",
        "    ",
        "\t",
        '"""',
        "'",
        "(",
        "\\",
        "#",
        "@",
    ],
    *["<think>", "</think>", "<<<<<<< SEARCH\n", "=======\n", ">>>>>>> REPLACE\n", "@@\n", "@@ -1,0 +1 @@\n"],
    *["-", "+", "--- a\n+++ b\n", "# EVOLVE-BLOCK-START\n", "# EVOLVE-BLOCK-END\n", "\0", "\r", OLD, NEW],
    *["    return weight\n", "import x\n", "x = 1"],
]
SOUP = st.lists(st.sampled_from(FRAGMENTS) | st.text(max_size=3), max_size=30).map("".join)
PARENTS = st.sampled_from(
    [
        OLD,
        f"import x\n# EVOLVE-BLOCK-START\n{OLD}# EVOLVE-BLOCK-END\nx = 1",
        "def priority(v, w):\n    # EVOLVE-BLOCK-START\n    return weight\n    # EVOLVE-BLOCK-END\n",
    ]
)


@settings(max_examples=500)
@given(SOUP, PARENTS | SOUP, st.sampled_from(["stop", "length", None]), st.sampled_from(MODES), st.booleans())
@example("```python\n" + "(" * 100_000, OLD, "stop", "full_rewrite", True)
def test_any_reply_gives_either_code_or_a_failure(content, parent, finish, mode, named):
    found = extract(content, finish, mode, parent, "priority" if named else None)
    if found.code is None:
        assert found.failure in ("no_code", "truncated", "edit_failed")
        assert found.error
        assert found.applied_as is None
    else:
        assert found.applied_as in MODES
        assert found.failure is found.error is None


@needs_reference_data
def test_real_replies_of_the_embedded_model():
    modes = {"full": "full_rewrite", "prefill": "full_rewrite", "diff": "edit", "sr": "search_replace"}
    for line in (DATA / "small-model-replies.jsonl").read_text().splitlines():
        row = json.loads(line)
        text, parent = row["reply"], row["start_program"]
        name = parent[4 : parent.index("(")]
        found = extract(text, row["finish_reason"], modes[row["mode"]], parent, name)
        if row["finish_reason"] == "stop" and "```python" in text:
            assert found.code.strip() == text.split("```python")[-1].split("```")[0].strip()
        elif row["finish_reason"] == "stop":
            assert found.failure == "edit_failed"
        elif found.code:
            assert fenced(found.code).strip() in text
        else:
            assert found.failure == "truncated"
            assert text.count("```") % 2 or parent in text
