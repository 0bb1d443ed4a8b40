import difflib
import re
import textwrap

import pytest
from hypothesis import assume, given, settings, strategies as st

from autoresearch_bench.core.records import Reply
from autoresearch_bench.prompting import Extraction, extract_program

PARENT = """\
import math

def scale(x):
    total = 0
    return x * 2

def solve(n):
    total = 0
    for i in range(n):
        total += scale(i)

    return total
"""
CHILD = PARENT.replace("+= scale(i)", "-= scale(i)")
OLD, NEW = "        total += scale(i)", "        total -= scale(i)"
BODY = f"     for i in range(n):\n-{OLD}\n+{NEW}\n"


def extract(content, mode="edit", finish="stop", parent=PARENT):
    return extract_program(Reply(content, finish_reason=finish), parent, mode, "solve")


def block(old, new):
    return f"<<<<<<< SEARCH\n{old}\n=======\n{new}\n>>>>>>> REPLACE\n"


def diff(body):
    return f"```diff\n{body}```\n"


DIFFS = {
    "correct": diff(f"--- a/p.py\n+++ b/p.py\n@@ -9,2 +9,2 @@\n{BODY}"),
    "git header": diff(
        f"diff --git a/p b/p\nindex 1a..2b 100644\n--- a/p\n+++ b/p\n@@ -9,2 +9,2 @@ def s\n{BODY}"
    ),
    "wrong numbers": diff(f"@@ -70,9 +1,1 @@\n{BODY}"),
    "bare header": diff(f"@@\n{BODY}"),
    "dots in the header": diff(f"@@ ... @@\n{BODY}"),
    "no header": diff(BODY),
    "no context": diff(f"-{OLD}\n+{NEW}\n"),
    "no label": f"```\n@@\n{BODY}```",
    "python label": f"```python\n{BODY}```",
    "no fence": f"Here:\n--- a/p.py\n+++ b/p.py\n@@ -9 +9 @@\n{BODY}\nIt subtracts.\n- a point\n",
    "no fence, then bullets": f"@@\n{BODY}\n- Now it subtracts\n",
    "no closing fence": f"```diff\n@@\n{BODY}",
    "no last newline": f"@@\n{BODY.rstrip()}",
    "no-newline notes": diff(
        f"@@\n-{OLD}\n\\ No newline at end of file\n+{NEW}\n\\ No newline at end of file\n"
    ),
    "context without its space": diff(f"@@\ndef solve(n):\n    total = 0\n{BODY[1:]}\n    return total\n"),
    "blank context left out": diff(f"@@\n{BODY}     return total\n"),
    "blank context invented": diff(f"@@\n\n{BODY}\n\n\n"),
    "space after the sign": diff(f"@@\n     for i in range(n):\n- {OLD}\n+ {NEW}\n"),
    "sign in place of a space": diff(f"@@\n    for i in range(n):\n-{OLD[1:]}\n+{NEW[1:]}\n"),
    "no indent": diff(f"-{OLD.strip()}\n+{NEW.strip()}\n"),
    "elided context": diff(f"@@\n def solve(n):\n...\n{BODY}"),
    "windows line ends": diff(f"@@\n{BODY}").replace("\n", "\r\n"),
    "in a list item": "1. Apply:\n" + textwrap.indent(diff(f"@@\n{BODY}"), "   "),
    "apply_patch": f"*** Begin Patch\n*** Update File: p.py\n@@ def solve(n):\n{BODY}*** End Patch",
    "given twice": diff(BODY) + "Again:\n" + diff(BODY),
    "revised": diff(BODY.replace("-= scale", "*= scale")) + "No, rather:\n" + diff(BODY),
    "after the old program": f"```python\n{PARENT}```\n{diff(BODY)}",
    "then an excerpt": f"{diff(BODY)}So:\n```python\n{CHILD[CHILD.index('def solve') :]}```",
    "after a draft": f"<think>{diff('-import math')}</think>{diff(BODY)}",
}
BLOCKS = {
    "exact": block(OLD, NEW),
    "fenced": f"p.py\n```python\n{block(OLD, NEW)}```",
    "fences inside": block(f"```python\n{OLD}\n```", f"```python\n{NEW}\n```"),
    "other marker lengths": f"<<<<< search\n{OLD}\n=====\n{NEW}\n>>>>>>>>REPLACE",
    "no last marker": f"```\n<<<<<<< SEARCH\n{OLD}\n=======\n{NEW}\n```\nDone.",
    "trailing spaces": block(f"{OLD}  ", NEW),
    "windows line ends": block(OLD, NEW).replace("\n", "\r\n"),
    "no indent": block(OLD.strip(), NEW.strip()),
    "less indent": block(f"for i in range(n):\n{OLD[4:]}", f"for i in range(n):\n{NEW[4:]}"),
    "more indent": textwrap.indent(block(OLD, NEW), "  "),
    "only the search lacks its indent": block(OLD.strip(), NEW),
    "only first lines lack it": block(f"for i in range(n):\n{OLD}", f"for i in range(n):\n{NEW}"),
    "part of a line": block("+= scale", "-= scale"),
    "blank line left out": block(f"{OLD}\n    return total", f"{NEW}\n\n    return total"),
    "a whole function": block(PARENT[PARENT.index("def solve") : -1], CHILD[CHILD.index("def solve") : -1]),
    "in two steps": block(OLD, "        pass") + "Then:\n" + block("        pass", NEW),
    "given twice": block(OLD, NEW) * 2,
}


@pytest.mark.parametrize("mode", ["edit", "search_replace", "full_rewrite"])
class TestEditsApplyInEveryMode:
    @pytest.mark.parametrize("shape", DIFFS)
    def test_diff(self, shape, mode):
        assert extract(DIFFS[shape], mode) == Extraction(CHILD, "edit")

    @pytest.mark.parametrize("shape", BLOCKS)
    def test_search_replace(self, shape, mode):
        assert extract(BLOCKS[shape], mode) == Extraction(CHILD, "search_replace")


@pytest.mark.parametrize(
    "new",
    [
        "y = x * 2\nif y:\n    y += 1\nreturn y",
        "y = x * 2\n    if y:\n        y += 1\n    return y",
        "    y = x * 2\n    if y:\n        y += 1\n    return y",
    ],
)
def test_new_lines_land_at_the_parents_indent(new):
    expected = PARENT.replace("return x * 2", "y = x * 2\n    if y:\n        y += 1\n    return y")
    assert extract(block("return x * 2", new)).code == expected


def test_tabs_in_the_parent_are_kept():
    parent = "def solve():\n\treturn 1\n"
    assert extract(block("    return 1", "    return 2"), parent=parent).code == "def solve():\n\treturn 2\n"


def test_an_empty_replacement_deletes_the_lines():
    assert extract("<<<<<<< SEARCH\nimport math\n\n=======\n>>>>>>> REPLACE").code == PARENT[13:]


def test_a_parent_without_a_last_newline_has_no_lines_joined():
    reply = "@@\n     return total\n\\ No newline at end of file\n+solve(1)"
    assert extract(reply, parent=PARENT.rstrip()).code == f"{PARENT}solve(1)\n"


def test_an_insertion_after_context_without_its_space_keeps_its_indent():
    reply = diff("@@\n    return x * 2\n+    pass\n")
    assert extract(reply).code == PARENT.replace("x * 2\n", "x * 2\n    pass\n")


@pytest.mark.parametrize("new", [f"{NEW}\n=======", f"=======\n{NEW}", f"{NEW}\n\n=====\n"])
def test_a_second_divider_at_the_edge_is_left_out(new):
    assert extract(block(OLD, new)).code == PARENT.replace(OLD, NEW)


def test_a_second_divider_in_the_middle_fails_the_edit():
    found = extract(block(OLD, f"{OLD} + 1\n=======\n{NEW}"))
    assert (found.failure, found.error) == ("edit_failed", "An edit has more than one ======= line.")


@pytest.mark.parametrize("title", ["    Title\n    =======", "Title\n======="])
def test_an_underline_in_a_docstring_is_not_the_divider(title):
    parent = f'def solve():\n    """\n{title}\n    """\n    return 1\n'
    child = parent.replace("1", "2")
    assert extract(block(parent[:-1], child[:-1]), parent=parent).code == child


@pytest.mark.parametrize("header", ["@@ -8 +8 @@", "@@ def solve(n):", "@@ -99 +99 @@ def solve(n):"])
def test_a_header_tells_equal_matches_apart(header):
    reply = diff(f"@@ -1,0 +2 @@\n+import os\n{header}\n-    total = 0\n+    total = 1\n")
    expected = PARENT.replace("math\n", "math\nimport os\n").replace("0\n    for", "1\n    for")
    assert extract(reply).code == expected


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        (block("    return nothing", "    return 1"), "`return nothing`"),
        (block(f"{OLD}\n        invented()", NEW), "`invented()`"),
        (block("    total = 0", "    total = 1"), "more than one place"),
        (block("total = 0 ", "total = 1"), "more than one place"),
        (block("scale(", "grow("), "more than one place"),
        (block("mat", "cmat"), "not in the program"),
        (block("", "x = 1"), "quotes no line"),
        (block(OLD, OLD), "changes nothing"),
        (block(OLD, NEW) + block("absent", "x"), "`absent`"),
        (block("def solve(m):\n    pass", "def solve(n):\n    return 1"), "`def solve(m):`"),
        (block("absent", "x") + f"```python\n{PARENT}```", "`absent`"),
        (block("absent", "x") + "```python\ndef solve(n):\n    return scale(n)\n```", "`absent`"),
        (f"<<<<<<< SEARCH\n{OLD}\n{NEW}\n>>>>>>> REPLACE", "======="),
        (diff("@@ -3 +3 @@\n-    return nothing\n+    return 1\n"), "`return nothing`"),
        (diff(f"@@\n invented()\n-{OLD}\n+{NEW}\n"), "`invented()`"),
        (diff("@@ -6 +6 @@\n-    total = 0\n+    total = 1\n"), "more than one place"),
        (diff("@@\n+x = 1\n"), "quotes no line"),
        ("".join(block(f"a{i}", "b") for i in range(201)), "more than 200 edits"),
    ],
    ids=lambda value: value[:30],
)
def test_an_edit_that_does_not_fit_fails_and_says_why(reply, cause):
    found = extract(reply)
    assert (found.code, found.failure) == (None, "edit_failed")
    assert cause in found.error


WHOLE = "def solve(n):\n    return n\n"


@pytest.mark.parametrize(
    "reply",
    [
        diff("@@\n unchanged line\n-old line\n+new line\n") + f"```python\n{WHOLE}```",
        diff("--- /dev/null\n+++ b/p.py\n@@ -0,0 +1,2 @@\n" + textwrap.indent(WHOLE, "+")),
        block("", WHOLE[:-1]),
    ],
)
def test_a_whole_program_in_or_beside_a_useless_edit_is_a_rewrite(reply):
    assert extract(reply) == Extraction(WHOLE, "full_rewrite")


def test_the_mode_decides_between_an_edit_and_a_program():
    reply = f"{diff(BODY)}```python\n{WHOLE}```"
    assert extract(reply, "edit") == Extraction(CHILD, "edit")
    assert extract(reply, "full_rewrite") == Extraction(WHOLE, "full_rewrite")


def test_a_fragment_is_neither_an_edit_nor_a_program():
    assert extract(f"Use:\n```python\n{NEW}\n```").failure == "no_code"


@pytest.mark.parametrize(
    "reply",
    [
        f"```diff\n@@\n{BODY}",
        f"@@\n{BODY}",
        f"{diff(BODY)}```diff\n@@\n-import",
        f"<<<<<<< SEARCH\n{OLD}\n=======\n{NEW}",
        f"{block(OLD, NEW)}<<<<<<< SEARCH\nimport",
        f"{block(OLD, NEW)}<<<<",
    ],
)
def test_a_cut_edit_is_never_applied_in_part(reply):
    assert extract(reply, finish="length").failure == "truncated"


@pytest.mark.parametrize("edit", [diff(BODY), block(OLD, NEW)])
def test_a_whole_edit_before_cut_prose_is_applied(edit):
    assert extract(f"{edit}This works because", finish="length").code == CHILD


def text_of(lines):
    return "".join(f"{line}\n" for line in lines)


REPEATING = st.lists(
    st.sampled_from(["", "a = 1", "    a = 1", "    b()", "# c", '"""', "    ...", "-x", "```"]), min_size=1
)


@settings(max_examples=300)
@given(REPEATING, REPEATING, st.integers(0, 3))
def test_a_true_diff_gives_the_true_child(old, new, context):
    assume(text_of(old).rstrip() != text_of(new).rstrip())
    patch = text_of(difflib.unified_diff(old, new, "a", "b", n=context, lineterm=""))
    assert extract(diff(patch), parent=text_of(old)).code == text_of(new)


@st.composite
def edits(draw):
    """Distinct lines, a span of them, and its replacement."""
    depths = draw(st.lists(st.integers(1, 3), min_size=1, max_size=12))
    lines = [f"{'    ' * depth}step_{row}()" for row, depth in enumerate(depths)]
    start = draw(st.integers(0, len(lines) - 1))
    end = draw(st.integers(start + 1, len(lines)))
    return (
        lines,
        start,
        end,
        [lines[start].replace("step", f"new{i}") for i in range(draw(st.integers(1, 3)))],
    )


@given(edits(), st.integers(0, 99), st.integers(0, 3))
def test_a_diff_with_any_numbers_applies_by_content(edit, number, context):
    lines, start, end, new = edit
    child = lines[:start] + new + lines[end:]
    patch = text_of(difflib.unified_diff(lines, child, "a", "b", n=context, lineterm=""))
    patch = re.sub("@@.*@@", f"@@ -{number},{number} +1,7 @@", patch)
    assert extract(diff(patch), parent=text_of(lines)).code == text_of(child)


@settings(max_examples=200)
@given(edits(), st.integers(0, 9), st.sampled_from(["\n", "\r\n"]), st.sampled_from(["", " ", "\t"]))
def test_search_text_at_any_uniform_indent_applies_at_the_parents(edit, indent, line_end, trailing):
    lines, start, end, new = edit
    old = "\n".join(" " * indent + line[4:] + trailing for line in lines[start:end])
    reply = block(old, "\n".join(" " * indent + line[4:] for line in new)).replace("\n", line_end)
    assert extract(reply, parent=text_of(lines)).code == text_of(lines[:start] + new + lines[end:])
