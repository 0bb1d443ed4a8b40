import pytest
from hypothesis import given, strategies as st

from autoresearch_bench.core.records import Reply
from autoresearch_bench.prompting import extract_program

START, END = "# EVOLVE-BLOCK-START\n", "# EVOLVE-BLOCK-END\n"
HEAD = '"""A search."""\nimport math\n\nSCALE = 1\n\n'
OLD, NEW = "def pick():\n    return 1\n", "def pick():\n    return 2\n"
TAIL = '\n# Fixed\ndef run():\n    return SCALE * pick()\n\nif __name__ == "__main__":\n    print(run())\n'
PARENT = HEAD + START + OLD + END + TAIL


def extract(code, parent=PARENT, name=None):
    return extract_program(Reply(f"```python\n{code}```"), parent, "full_rewrite", name)


@pytest.mark.parametrize("name", [None, "run"])
@pytest.mark.parametrize("head", ["", HEAD, HEAD.replace("= 1", "= 100")], ids=["none", "same", "changed"])
@pytest.mark.parametrize("start", ["", START], ids=["lost", "kept"])
@pytest.mark.parametrize("end", ["", END], ids=["lost", "kept"])
@pytest.mark.parametrize(
    "tail", ["", TAIL, TAIL.replace("run()", "run(x=9)")], ids=["none", "same", "changed"]
)
def test_the_fixed_part_stays_fixed_and_stands_once(head, start, end, tail, name):
    assert extract(head + start + NEW + end + tail, name=name).code == HEAD + START + NEW + END + TAIL


@pytest.mark.parametrize(
    "child",
    [
        START + HEAD + NEW + TAIL + END,
        HEAD + END + NEW + START + TAIL,
        START + START + NEW + END,
        HEAD + TAIL + NEW,
        HEAD + START + END + NEW + TAIL,
        HEAD + NEW + START + TAIL,
    ],
)
def test_misplaced_markers_change_nothing_fixed(child):
    code = extract(child).code
    assert code.startswith(HEAD + START)
    assert code.removeprefix(HEAD + START).removesuffix(END + TAIL).strip() == NEW.strip()


def test_what_is_added_outside_moves_inside():
    new = "def pick():\n    return half()\n"
    helper = "def half():\n    return np.float64(0.5)\n"
    child = f"import numpy as np\nimport os\n{HEAD}{START}{new}{END}{helper}"
    assert extract(child).code == f"{HEAD}{START}import numpy as np\nimport os\n{new}{helper}{END}{TAIL}"


def test_thousands_of_added_statements_are_merged_by_lines():
    block = "".join(f"X{n} = {n}\n" for n in range(3000)) + NEW
    assert extract(f"import os\n{HEAD}{START}{block}{END}").code == HEAD + START + block + END + TAIL
    assert extract(block).failure == "edit_failed"


def test_thousands_of_fixed_statements_are_merged_as_usual():
    head = "".join(f"X{n} = {n}\n" for n in range(3000))
    code = extract(f"import os\n{head}{NEW}", head + START + OLD + END).code
    assert code == f"{head}{START}import os\n{NEW}{END}"


def test_a_decorated_copy_of_a_fixed_function_goes_whole():
    child = f"{NEW}@cache\ndef run():\n    x = 1\n# a note\n# of two lines\n    return 9\n"
    assert extract(child).code == HEAD + START + NEW + END + TAIL


def test_several_blocks_are_filled_by_name_without_markers():
    def program(first, second):
        return f"{START}{first}{END}FIXED = 1\n{START}{second}{END}"

    parent = program("def a():\n    return 1\n", OLD)
    assert extract(f"def helper():\n    pass\n{NEW}", parent).code == parent.replace(
        OLD, f"def helper():\n    pass\n{NEW}"
    )
    assert extract(program("a = 3\n", NEW).replace("FIXED = 1", "FIXED = 2"), parent).code == program(
        "a = 3\n", NEW
    )


NESTED = f"import math\ndef run():\n    x = 0\n    {START}    y = 1\n    {END}    z = y\n    return x + z\n"
NESTED_CHILD = NESTED.replace("y = 1", "y = 2\n    y *= y")


@pytest.mark.parametrize(
    "child",
    [
        NESTED_CHILD.replace("x = 0", "x = 5").replace("x + z", "99"),
        NESTED_CHILD.replace(f"    {START}", ""),
        NESTED_CHILD.replace(f"    {END}", "").replace("x + z", "99"),
        NESTED_CHILD.replace(f"    {START}", "").replace(f"    {END}", ""),
        f"{START}y = 2\ny *= y\n{END}",
        "y = 2\ny *= y\n",
    ],
)
def test_a_block_inside_a_function(child):
    assert extract(child, NESTED).code == NESTED_CHILD
    after_the_old = Reply(f"```python\n{NESTED}```\n```python\n{child}```")
    assert extract_program(after_the_old, NESTED, "edit", "run").code == NESTED_CHILD


def edit(*pairs):
    reply = "".join(f"<<<<<<< SEARCH\n{old}\n=======\n{new}\n>>>>>>> REPLACE\n" for old, new in pairs)
    return extract_program(Reply(reply), PARENT, "search_replace", None)


def test_an_edit_counts_only_inside_the_block():
    outside = ("SCALE = 1", "SCALE = 100")
    assert edit(outside, ("    return 1", "    return 2")).code == HEAD + START + NEW + END + TAIL
    assert edit(outside).failure == "edit_failed"
    assert "EVOLVE-BLOCK" in edit(outside).error


@given(st.lists(st.sampled_from([START, END, HEAD, TAIL, NEW, "SCALE = 7\n", "def run():\n    return 9\n"])))
def test_no_arrangement_changes_or_repeats_the_fixed_part(parts):
    code = extract("".join([*parts, NEW])).code
    assert code.startswith(HEAD + START)
    assert code.endswith(END + TAIL)
    assert [code.count(text) for text in (START, END, "def run", "SCALE =")] == [1, 1, 1, 1]
