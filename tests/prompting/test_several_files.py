"""Replies to a program of several files."""

import pytest
from hypothesis import given, strategies as st

from autoresearch_bench.core import Evaluator, Reply
from autoresearch_bench.core.program_files import join_files, split_files
from autoresearch_bench.prompting.extract.several_files import extract_files, from_framework
from tests.support.repository import PARTS, SOLVER, changed

EVALUATOR = Evaluator({"scale.py": b"", "pkg/fixed.py": b""}, editable=("pkg",), main="pkg/solver.py")
NEW = "def value():\n    return 2\n"
BLOCK = f"```python\n{NEW}```"
EDIT = "<<<<<<< SEARCH\n    return 1\n=======\n    return 2\n>>>>>>> REPLACE"
HUNK = "@@ -1,2 +1,2 @@\n def value():\n-    return 1\n+    return 2\n"


def extract(text, mode="full_rewrite", parent=None, evaluator=EVALUATOR, reason="stop"):
    return extract_files(Reply(text, None, reason, 1, 1), parent or changed({}), mode, evaluator)


@pytest.mark.parametrize("mode", ["full_rewrite", "edit", "search_replace"])
@pytest.mark.parametrize(
    "reply",
    [
        *(
            f"One file.\n\n{label}\n{BLOCK}\nRun `pkg/solver.py`:\n```bash\npython pkg/solver.py\n```"
            for label in (
                "pkg/parts.py",
                "**pkg/parts.py**",
                "### 1. `pkg/parts.py` (updated)\n",
                "File: ./pkg/parts.py",
                "pkg\\parts.py:",
                "path/to/pkg/parts.py",
                "parts.py",
                "--- pkg/parts.py ---",
                "Here is the faster `pkg/parts.py`:",
                '<file path="pkg/parts.py">',
            )
        ),
        *(
            f"```{info}\n{NEW}```"
            for info in ("python:pkg/parts.py", 'py title="pkg/parts.py"', "pkg/parts.py")
        ),
        f"```python\npkg/parts.py\n{NEW}```",
        f"```python\n# ==> pkg/parts.py <==\n{NEW}```",
        f'<file path="pkg/parts.py">\n{NEW}</file>',
        BLOCK,
        f"pkg/parts.py\n{BLOCK}\nIt was:\n\npkg/parts.py\n```python\n{PARTS}```\n"
        f"pkg/solver.py\n```\n{SOLVER}```",
        f"pkg/parts.py\n{EDIT}",
        f"pkg/parts.py\n  ```python\n{EDIT}\n  ```",
        f"```python\npkg/parts.py\n{EDIT}\n```",
        EDIT,
        f"```diff\n--- a/pkg/parts.py\n+++ b/pkg/parts.py\t2026-01-01\n{HUNK}```",
        f"Faster:\n\ndiff --git a/pkg/parts.py b/pkg/parts.py\n"
        f"--- pkg/parts.py\n+++ pkg/parts.py\n{HUNK}\nDone.",
        f"`pkg/parts.py`\n```diff\n{HUNK}```",
        f"*** Begin Patch\n*** Update File: pkg/parts.py\n{HUNK}*** End Patch",
    ],
)
def test_each_way_to_name_a_file_changes_only_that_file(reply, mode):
    assert extract(reply, mode).code == changed({"pkg/parts.py": NEW})


@pytest.mark.parametrize("comment", ["# pkg/new.py", "# File: pkg/new.py", "# filepath: pkg/new.py"])
def test_a_comment_in_the_first_line_names_the_file(comment):
    assert extract(f"```python\n{comment}\nN = 2\n```").code == changed({"pkg/new.py": f"{comment}\nN = 2\n"})


@pytest.mark.parametrize(
    "reply",
    [
        f"pkg/parts.py\n{BLOCK}\n\n**pkg/new.py** (new)\n```python\nN = 2\n```\nDELETE pkg/old.py",
        f"```\nDELETE pkg/old.py\n```\npkg/parts.py\n{BLOCK}\n```python:pkg/new.py\nN = 2\n```",
        f"- Delete `pkg/old.py`.\n\npkg/new.py\n<<<<<<< SEARCH\n=======\nN = 2\n>>>>>>> REPLACE\n{EDIT}",
        "```diff\n--- /dev/null\n+++ b/pkg/new.py\n@@ -0,0 +1 @@\n+N = 2\n"
        "diff --git a/pkg/old.py b/pkg/old.py\ndeleted file mode 100644\n--- a/pkg/old.py\n+++ /dev/null\n"
        f"@@ -1 +0,0 @@\n-UNUSED = 0\n--- a/pkg/parts.py\n+++ b/pkg/parts.py\n{HUNK}```",
        "*** Begin Patch\n*** Add File: pkg/new.py\n+N = 2\n*** Delete File: pkg/old.py\n"
        f"*** Update File: pkg/parts.py\n{HUNK}*** End Patch",
        "*** Update File: pkg/old.py\n*** Move to: pkg/new.py\n@@\n-UNUSED = 0\n+N = 2\n"
        f"*** Update File: pkg/parts.py\n{HUNK}",
    ],
)
def test_one_reply_changes_adds_and_deletes(reply):
    expected = changed({"pkg/parts.py": NEW, "pkg/new.py": "N = 2\n", "pkg/old.py": None})
    assert extract(reply, "edit").code == expected


@pytest.mark.parametrize(
    "prose", ["Remove the loop from pkg/old.py.", "I did not delete pkg/old.py.", "Removed in pkg/old.py:"]
)
def test_prose_deletes_nothing(prose):
    assert extract(f"{prose}\n\npkg/parts.py\n{BLOCK}").code == changed({"pkg/parts.py": NEW})


@pytest.mark.parametrize(
    ("path", "cause"),
    [
        ("scale.py", "is a fixed file"),
        ("pkg/fixed.py", "is a fixed file"),
        ("candidate.py", "is a fixed file"),
        ("other.py", "is not an editable file"),
        ("../up.py", "is outside"),
        ("pkg/../scale.py", "is outside"),
        ("/tmp/pkg/parts.py", "is outside"),
    ],
)
@pytest.mark.parametrize(
    "form", [f"{{}}\n{BLOCK}", f"{{}}\n{EDIT}", f"--- {{0}}\n+++ {{0}}\n{HUNK}", "DELETE {}"]
)
def test_a_fixed_file_or_a_path_outside_fails_the_whole_reply(form, path, cause):
    found = extract(form.format(path) + ("" if "---" in form else "\n\npkg/new.py\n```python\nN = 2\n```"))
    assert (found.code, found.failure) == (None, "edit_failed")
    assert found.error.startswith(f"`{path}` {cause}")


def test_a_document_keeps_its_own_fences():
    notes = "# Notes\n\n```python\nsolve()\n```\n\nThat is all.\n"
    for fence in "```", "````":
        reply = f"pkg/notes.md\n{fence}markdown\n{notes}{fence}\n\npkg/parts.py\n{BLOCK}"
        assert extract(reply).code == changed({"pkg/notes.md": notes, "pkg/parts.py": NEW})


def test_what_cannot_be_placed_says_why():
    assert "named no file" in extract("```python\nN = 2\n```").error
    assert "both a file and a folder" in extract(f"pkg/parts.py/x.py\n{BLOCK}").error
    assert "in pkg/old.py and pkg/parts.py" in extract(EDIT, parent=changed({"pkg/old.py": PARTS})).error
    assert extract(f"pkg/old.py\n{EDIT}").error.startswith("pkg/old.py: An edit's old lines are not")
    assert extract(f"pkg/parts.py\n{BLOCK}\nAnd now", reason="length").failure == "truncated"


def test_an_only_file_needs_no_label_and_is_not_taken_for_another():
    parent = join_files({"pkg/solver.py": "def solve():\n    return 1\n"})
    better = "def solve():\n    return 2\n"
    for reply in f"```python\n{better}```", better, EDIT, f"pkg/solver.py\n```python\n{better}```":
        assert split_files(extract(reply, parent=parent).code) == {"pkg/solver.py": better}
    assert "fixed file" in extract(f"scale.py\n```python\n{better}```", parent=parent).error


def test_each_file_keeps_the_code_outside_its_markers():
    marked = "LIMIT = 1\n# EVOLVE-BLOCK-START\n{}# EVOLVE-BLOCK-END\n"
    parent = changed({"pkg/parts.py": marked.format(PARTS)})
    found = extract(f"pkg/parts.py\n```\n{marked.format(NEW).replace('= 1', '= 9')}```", parent=parent)
    assert (found.code, found.altered_by_markers) == (changed({"pkg/parts.py": marked.format(NEW)}), True)
    assert "cannot be deleted" in extract("DELETE pkg/parts.py", parent=parent).error


def test_a_frameworks_text_may_leave_files_out_and_its_folder_is_whole():
    text = from_framework(join_files({"pkg/parts.py": NEW}), changed({}), EVALUATOR)
    assert text.code == changed({"pkg/parts.py": NEW})
    assert from_framework({"pkg/a.py": NEW}, changed({}), EVALUATOR).code == join_files({"pkg/a.py": NEW})
    assert "belongs to no file" in from_framework(NEW, changed({}), EVALUATOR).error


LINES = st.sampled_from(["x = 1\n", "\n", "# ==> a.py <==\n", "## ==> b <== \n", "#\n"])


@given(st.dictionaries(st.sampled_from(["a.py", "b c/d", "é.txt"]), st.lists(LINES).map("".join)))
def test_files_survive_being_one_text(files):
    assert split_files(join_files(files)) == files
