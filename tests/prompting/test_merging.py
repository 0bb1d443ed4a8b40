"""Marked blocks never break a program that ran as the model wrote it, unless it changed the fixed part."""

import pytest
from hypothesis import given, strategies as st

from autoresearch_bench.core.records import Reply
from autoresearch_bench.prompting import extract_program
from autoresearch_bench.prompting.marked_blocks.markers import END, MARKER, START, read_markers
from tests.support.one_run import Engine
from tests.support.scripted_server import Answer, ScriptedServer, fenced
from tests.support.toy import result_of, write_toy

HEAD = ['"""A search."""\n', "from math import floor\n", "SCALE = floor(10.5)\n"]
TAIL = ["import json\n", "def offset():\n    return 3\n", "def run():\n    return SCALE * pick()\n"]


def program(body, shape, *, top="", head="", block="", middle="", tail=""):
    """`pick` returns `body`. The keywords are code that is added in those places."""
    evolved = {
        "one": f"{START}{block}def pick():\n    return {body}\n{END}",
        "two": f"{START}BASE = 1\n{END}STEP = BASE\n{START}{block}def pick():\n    return {body}\n{END}",
        "nested": f"{block}def pick():\n    {START}    value = {body}\n    {END}    return value\n",
    }[shape]
    return "".join([HEAD[0], top, HEAD[1], head, HEAD[2], evolved, *TAIL[:2], middle, TAIL[2], tail])


def rewritten(parent, child):
    return extract_program(Reply(f"```python\n{child}```"), parent, "full_rewrite", None)


def value_of(code):
    names = {}
    exec(compile(code, "program", "exec", dont_inherit=True), names)
    return names["run"]()


def fixed_lines(code):
    lines = MARKER.sub("", "".join(read_markers(code).fixed)).split("\n")
    return [line for line in lines if line and "__future__" not in line]


SHAPES = ["one", "two", "nested"]
ADDITIONS = {
    "an import under try": (
        "gcd(4, 6)",
        {"head": "try:\n    from math import gcd\nexcept ImportError:\n    0\n"},
    ),
    "a future import": (
        "f(2)",
        {"top": "from __future__ import annotations\n", "block": "def f(x: Later): return x\n"},
    ),
    "a submodule": ("len(os.path.sep) + 1", {"top": "import os.path\n"}),
    "a star import that a fixed one overrides": (
        "floor(2.5) + (neg(0))",
        {"top": "from operator import *\n"},
    ),
    "an import that a fixed one overrides": ("floor(2.5)", {"top": "from math import ceil as floor\n"}),
    "a table that a loop fills": ("T[2]", {"head": "T = {}\nfor i in range(3):\n    T[i] = i\n"}),
    "a table that a command fills": ("U[0]", {"head": "U = []\n", "tail": "U.append(2)\n"}),
    "a constant from later fixed code": ("K", {"tail": "K = offset()\n"}),
    "the same through a helper": ("L", {"block": "def h():\n    return offset()\n", "middle": "L = h()\n"}),
    "a default from later fixed code": ("g()", {"tail": "def g(x=offset):\n    return x()\n"}),
    "a repeat of a later import": ("J", {"block": "import json\nJ = json.loads('2')\n"}),
    "unpacking": ("a + b", {"head": "(a, b), *c = (1, 1), 2\n"}),
    "a keyword like a fixed name": ("D['SCALE']", {"head": "D = dict(\n    SCALE=2,\n)\n"}),
}


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("markers", ["kept", "lost"])
@pytest.mark.parametrize("name", ADDITIONS)
def test_an_addition_runs_as_written_and_the_fixed_part_stays(name, markers, shape):
    body, added = ADDITIONS[name]
    parent, child = program("1", shape), program(body, shape, **added)
    code = rewritten(parent, child if markers == "kept" else MARKER.sub("", child)).code
    assert value_of(code) == value_of(child) != value_of(parent)
    assert fixed_lines(code) == fixed_lines(parent)


@given(
    st.sampled_from(SHAPES),
    st.lists(
        st.tuples(st.lists(st.sampled_from(list(ADDITIONS)), unique=True, max_size=4), st.booleans()),
        max_size=3,
    ),
)
def test_so_do_any_additions_over_several_generations(shape, generations):
    parent = program("1", shape)
    for names, keeps_markers in generations:
        chosen = [ADDITIONS[name] for name in ADDITIONS if name in names]
        chosen.sort(key=lambda addition: "__future__" not in addition[1].get("top", ""))
        places = {place for _, added in chosen for place in added}
        texts = {place: "".join(added.get(place, "") for _, added in chosen) for place in places}
        child = program(" + ".join(["1", *(body for body, _ in chosen)]), shape, **texts)
        parent = rewritten(parent, child if keeps_markers else MARKER.sub("", child)).code
        assert value_of(parent) == value_of(child)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("form", ["full_rewrite", "search_replace"])
def test_a_widened_import(shape, form):
    parent = program("floor(1.5)", shape)
    changes = {"import floor": "import ceil, floor", "floor(1.5)": "ceil(1.5)"}
    reply = "".join(f"<<<<<<< SEARCH\n{a}\n=======\n{b}\n>>>>>>> REPLACE\n" for a, b in changes.items())
    if form == "full_rewrite":
        reply = (
            "```python\n" + program("ceil(1.5)", shape).replace("import floor", "import ceil, floor") + "```"
        )
    found = extract_program(Reply(reply), parent, form, None)
    assert (value_of(found.code), found.altered_by_markers) == (20, True)
    assert fixed_lines(found.code) == fixed_lines(parent)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize(
    "addition",
    [
        "run = lambda: 999\n",
        "SCALE *= 100\n",
        "if True:\n    SCALE = 100\n",
        "try:\n    def run():\n        return 999\nfinally:\n    pass\n",
        "from math import ceil as floor\n",
        "The rest is unchanged.\n",
    ],
)
def test_an_addition_cannot_replace_fixed_code(shape, addition):
    found = rewritten(program("1", shape), program("2", shape, tail=addition))
    assert (found.code, found.altered_by_markers) == (program("2", shape), True)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("command", ["print(1)\n", "for i in range(1):\n    print(i)\n"])
def test_a_changed_command_is_not_taken_for_an_addition(shape, command):
    found = rewritten(program("1", shape, tail=command), program("2", shape, tail=command.replace("1", "5")))
    assert found.code == program("2", shape, tail=command)


@pytest.mark.parametrize("shape", SHAPES)
def test_a_reply_within_the_markers_is_not_altered(shape):
    found = rewritten(program("1", shape), program("2", shape))
    assert (found.code, found.altered_by_markers) == (program("2", shape), False)


def test_a_trial_records_the_change(tmp_path):
    parent = f"from math import floor\n{START}def solve():\n    return floor(1.5)\n{END}"
    child = parent.replace("import floor", "import ceil, floor").replace("floor(", "ceil(")
    engine = Engine()
    with ScriptedServer(lambda _: Answer(fenced(child))) as server:
        toy = write_toy(tmp_path / "toy", initial=parent)
        plan = engine.plan(tmp_path / "sweep", *server.overrides, *toy, "budget.calls=1")
        run = engine.run(tmp_path / "sweep", plan=plan)
    engine.close()
    [step] = result_of(run.journal.directory)["steps"]
    assert (step["outcome"], step["altered_by_markers"]) == ("scored", True)
