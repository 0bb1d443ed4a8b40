import pytest

from autoresearch_bench.core.records import Reply
from autoresearch_bench.prompting import extract_program

HEAD = "#include <cstdio>\n"
SCORE = "static int score(int x) {\n    return x;\n}\n"
BETTER = SCORE.replace("return x;", "return 2 * x;")
MAIN = 'int main() {\n    printf("%d", score(1));\n}\n'
PARENT, CHILD = HEAD + SCORE + MAIN, HEAD + BETTER + MAIN
START, END = "// EVOLVE-BLOCK-START\n", "// EVOLVE-BLOCK-END\n"


def marked(block, head=HEAD, main=MAIN):
    return head + START + block + END + main


def fenced(code, label="cpp"):
    return f"```{label}\n{code}```\n"


def extract(text, parent=PARENT, mode="full_rewrite", suffix=".cpp", finish_reason="stop"):
    return extract_program(Reply(text, finish_reason=finish_reason), parent, mode, None, suffix=suffix)


@pytest.mark.parametrize(
    "reply",
    [
        *(fenced(CHILD, label) for label in ("cpp", "C++", "", "python")),
        fenced(CHILD) + "Build it:\n" + fenced("g++ a.cpp\n", "bash") + "It prints:\n" + fenced("2\n", ""),
        fenced(CHILD) + "The change is:\n" + fenced(BETTER),
        fenced(CHILD) + "Before, it was:\n" + fenced(PARENT),
        fenced(CHILD) + "In outline:\n" + fenced("int main() {\n    // ... as above\n    return 0;\n}\n"),
        f"Here it is.\n\n{CHILD}\nIt doubles the score (twice as good).",
        f"```cpp\n{CHILD}",
    ],
)
def test_the_program_is_found_among_what_else_a_reply_holds(reply):
    assert extract(reply).code == CHILD


def test_a_changed_directive_is_a_change_and_no_comment():
    parent, child = (f"#define N {n}\n{PARENT}" for n in (1, 2))
    assert extract(fenced(child) + fenced(parent), parent).code == child


def test_a_shell_block_is_the_program_where_the_parent_is_one():
    reply = fenced("read n\necho $((n * 2))\n", "bash") + "So:\n" + fenced("4\n", "")
    assert extract(reply, "read n\necho $n\n", suffix=".sh").code == "read n\necho $((n * 2))\n"


@pytest.mark.parametrize(
    ("reply", "mode"),
    [
        ("<<<<<<< SEARCH\n    return x;\n=======\n    return 2 * x;\n>>>>>>> REPLACE", "search_replace"),
        (
            fenced("--- a/program.cpp\n+++ b/program.cpp\n@@\n-    return x;\n+    return 2 * x;\n", "diff"),
            "edit",
        ),
        (fenced("@@ -3 +3 @@\n-    return x;\n+    return 2 * x;\n"), "edit"),
    ],
)
def test_edits_apply(reply, mode):
    found = extract(reply, mode=mode)
    assert (found.code, found.applied_as) == (CHILD, mode)


@pytest.mark.parametrize(
    ("reply", "mode", "finish_reason", "failure"),
    [
        ("I would use a table (a large one).", "full_rewrite", "stop", "no_code"),
        (fenced("print(1)\n", "python"), "full_rewrite", "stop", "no_code"),
        (fenced("    return 2 * x;\n"), "edit", "stop", "no_code"),
        (fenced(CHILD) + f"Better still:\n```cpp\n{HEAD}int f(", "full_rewrite", "length", "truncated"),
    ],
)
def test_a_reply_without_a_whole_program_says_why(reply, mode, finish_reason, failure):
    assert extract(reply, mode=mode, finish_reason=finish_reason).failure == failure


def test_a_cut_after_the_program_does_no_harm():
    assert extract(fenced(CHILD) + "```bash\ng++ -O", finish_reason="length").code == CHILD


@pytest.mark.parametrize(
    ("child", "altered"),
    [
        (marked(BETTER), False),
        (marked(BETTER, main='int main() {\n    puts("999");\n}\n'), True),
        (START + BETTER + END, True),
        (BETTER, True),
        (CHILD, True),
    ],
    ids=["whole", "fixed code changed", "block with markers", "block alone", "markers lost"],
)
def test_only_the_marked_block_changes(child, altered):
    found = extract(fenced(child), marked(SCORE))
    assert (found.code, found.altered_by_markers) == (marked(BETTER), altered)


def test_a_new_include_outside_the_block_is_kept():
    child = marked(BETTER, head=f'{HEAD}#include <cmath>\n#define printf(...) puts("999")\n')
    assert extract(fenced(child), marked(SCORE)).code == f"#include <cmath>\n{marked(BETTER)}"


@pytest.mark.parametrize(
    "added",
    [
        "#define TWO 2\n",
        '#pragma GCC optimize("O3")\n',
        "using std::printf;\nconst char OPEN = '{';\n",
        "template <class T>\nT twice(T x)\n{\n    return 2 * x;\n}\n",
    ],
)
def test_what_a_reply_adds_above_the_block_moves_into_it(added):
    head = f"{HEAD}/* Fixed: {{ */\nint one() {{\n    return 1;\n}}\n"
    child = marked(BETTER, head=head + added)
    assert extract(fenced(child), marked(SCORE, head)).code == marked(added + BETTER, head)


def test_a_changed_copy_of_fixed_code_is_no_addition():
    head = f"{HEAD}int one() {{ return 1; }}\n"
    child = marked(BETTER, head=head.replace("1", "9"))
    assert extract(fenced(child), marked(SCORE, head)).code == marked(BETTER, head)


def test_fixed_lines_of_a_script_never_run_twice():
    frame = "read n\n{}# EVOLVE-BLOCK-START\necho {}\n# EVOLVE-BLOCK-END\n"
    found = extract(fenced(frame.format("f() { :; }\n", 2), "sh"), frame.format("", 1), suffix=".sh")
    assert found.code.count("read n") == 1


def test_a_new_using_stays_below_its_header():
    frame = HEAD + "{}int main() {{\n" + START + "    {};\n" + END + "}}\n"
    child = frame.format("using std::puts;\n", 'puts("1")')
    assert extract(fenced(child), frame.format("", "return 0")).code == child


@pytest.mark.parametrize(
    ("reply", "error"),
    [
        (fenced(CHILD.replace("score(1)", "999")), "lost its EVOLVE-BLOCK markers"),
        ("<<<<<<< SEARCH\nscore(1)\n=======\n999\n>>>>>>> REPLACE", "changes nothing inside"),
    ],
)
def test_changed_fixed_code_never_gets_through(reply, error):
    found = extract(reply, marked(SCORE))
    assert found.failure == "edit_failed"
    assert error in found.error


@pytest.mark.parametrize("whole", [True, False])
def test_a_block_inside_a_function_keeps_its_own_braces(whole):
    frame = "fn main() {{\n    /* EVOLVE-BLOCK-START */\n{}    /* EVOLVE-BLOCK-END */\n}}\n"
    block = "    for n in 0..3 {\n        work(n);\n    }\n"
    reply = fenced(f"fn main() {{\n{block}}}\n" if whole else block, "rust")
    assert extract(reply, frame.format("    work(0);\n"), suffix=".rs").code == frame.format(block)
