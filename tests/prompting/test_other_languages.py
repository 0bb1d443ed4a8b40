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


GO = "package main\n\n{}" + START + "func f() int {{ return {} }}\n" + END + "\nfunc main() {{ {} }}\n"
FORTRAN = (
    "module work\n{}  implicit none\ncontains\n  ! EVOLVE-BLOCK-START\n  ! {}\n  ! EVOLVE-BLOCK-END\n"
    "end module work\nprogram main\n  use iso_fortran_env\n  use work\n  {}\nend program\n"
)
PLAIN = "{}// EVOLVE-BLOCK-START\nf({})\n// EVOLVE-BLOCK-END\n{}\n"


@pytest.mark.parametrize(
    ("suffix", "frame", "old", "new"),
    [
        (".go", GO, "", 'import "math"\n'),
        (".go", GO, 'import "fmt"\n', 'import (\n\t"fmt"\n\tm "math" // (abs)\n)\n'),
        (".go", GO, 'import (\n\t"fmt"\n\t"sort"\n)\n', 'import (\n\t"fmt"\n\t"math"\n)\n'),
        (".go", GO, 'import "fmt"\nimport "sort"\n', 'import "fmt"\n'),
        (".jl", PLAIN, "", "using LinearAlgebra\n"),
        (".jl", PLAIN, "using Random: rand\n", "using Random: rand,\n    shuffle\n"),
        (".swift", PLAIN, "import Foundation\n", "import simd\nimport Foundation\n"),
        (".f90", FORTRAN, "", "  use iso_fortran_env\n"),
        (".f90", FORTRAN, "  USE a, ONLY: b\n", "  USE a, ONLY: b, &\n    c\n"),
        (".rs", PLAIN, "use std::collections::HashMap;\n", "use std::collections::{HashMap, HashSet};\n"),
        (
            ".rs",
            PLAIN,
            "use std::io;\nuse std::cmp::max;\n",
            "use std::{\n    cmp::{max, min},\n    io::{self, Read},\n};\n",
        ),
        (".rs", "#![allow(unused)]\n" + PLAIN, "", "use std::io;\n"),
        (".js", PLAIN, "import { a } from 'x'\n", 'import { a, b } from "x";\n'),
        (".js", PLAIN, "const { a } = require('x');\n", "const { a, b } = require('x');\n"),
        (".java", "package mine;\n" + PLAIN, "", "import java.util.*;\n"),
        (".hs", "module Main where\n" + PLAIN, "", "import Data.List (sort)\n"),
        (".rb", "#!/usr/bin/ruby\n" + PLAIN, "", "require 'set'\n"),
    ],
)
def test_an_import_above_the_block_is_kept_once(suffix, frame, old, new):
    parent, child = frame.format(old, 1, "fmt.Println(f())"), frame.format(new, 2, "fmt.Println(f())")
    assert extract(fenced(child, ""), parent, suffix=suffix).code.split() == child.split()


def test_a_narrowed_import_keeps_what_the_fixed_code_had():
    parent = PLAIN.format("use std::{cmp::max, io};\n", 1, "")
    code = extract(
        fenced(PLAIN.format("use std::{cmp::min, io};\n", 2, ""), "rust"), parent, suffix=".rs"
    ).code
    assert code == PLAIN.format("use std::{cmp::min, io};\nuse std::cmp::max;\n", 2, "")


def test_the_imports_of_a_bare_block_go_above_the_fixed_code():
    parent, reply = (
        GO.format('import "fmt"\n', 1, "fmt.Print()"),
        'import "math"\n\nfunc f() int { return 2 }\n',
    )
    code = extract(fenced(reply, "go"), parent, suffix=".go").code
    assert code == GO.format('import "math"\nimport "fmt"\n', 2, "fmt.Print()")


@pytest.mark.parametrize(
    ("suffix", "label"),
    [
        *[
            (".md", "markdown"),
            (".md", "md"),
            (".txt", "markdown"),
            (".sv", "systemverilog"),
            (".sv", "verilog"),
        ],
        *[(".wl", "wolfram"), (".wl", "Mathematica"), (".kt", "kotlin"), (".yml", "yaml"), (".cs", "c#")],
    ],
)
def test_a_fence_may_have_any_name_of_the_language(suffix, label):
    reply = fenced("the new one\n", label) + "Run:\n" + fenced("make\n", "bash")
    assert extract(reply, "the old one\n", suffix=suffix).code == "the new one\n"


LABELLED, BARE = (f"# Task\nAnswer so:\n```{label}\nx = 1\n```\nBe brief.\n" for label in ("python", ""))


@pytest.mark.parametrize("suffix", [".md", ".txt"])
@pytest.mark.parametrize(
    ("reply", "document"),
    [
        (fenced(LABELLED, "markdown") + "It is shorter.", LABELLED),
        (fenced(LABELLED, ""), LABELLED),
        (f"````text\n{BARE}````\n", BARE),
        (fenced("Wrap it in ```\nBe brief.\n", "text"), None),
        (fenced(BARE, "markdown"), None),
        (fenced(BARE, ""), None),
        (f"```markdown\n{LABELLED}", None),
        (BARE, None),
        (BARE.replace("```\nx", "```text\nx"), None),
    ],
)
def test_a_document_with_a_fence_inside_is_whole_or_fails(suffix, reply, document):
    found = extract(reply, "# Task\nAnswer at length.\n", suffix=suffix)
    assert found.code == document
    assert document or "four backticks" in found.error


@pytest.mark.parametrize(
    ("suffix", "code"),
    [
        (".rs", "/// ```\n/// f();\n/// ```\nfn main() { f() }\n"),
        (".jl", '"""\n```julia\nf()\n```\n"""\nf() = 2\n'),
        (".cpp", f"/*\n```\nf()\n```\n*/\n{CHILD}"),
    ],
)
def test_a_fence_in_a_comment_ends_no_program(suffix, code):
    assert extract(fenced(code, suffix[1:]) + "Done.", suffix=suffix).code == code


@pytest.mark.parametrize(
    "code",
    [
        f'#pragma GCC optimize("O3")\n{CHILD}',
        f"/*\nIt is faster.\n*/\n#ifndef SLOW\n#define N 2\n{CHILD}#endif\n",
        f"// Faster.\ntypedef long L;\n\ntemplate <class T>\n{BETTER}{MAIN}Table table;\n",
    ],
)
@pytest.mark.parametrize("frame", ["{}", "Here it is:\n\n{}\n**Why**\nIt uses a table, so that it is quick."])
def test_a_program_without_a_fence_is_whole(code, frame):
    assert extract(frame.format(code)).code == code


def test_a_script_without_a_fence_keeps_what_follows_its_last_function():
    code = "#!/bin/sh\nf() {\n    echo 2\n}\nf\n"
    assert extract(f"Sure!\n{code}\nThat is all.", "f() {\n    echo 1\n}\nf\n", suffix=".sh").code == code
