"""The precompiled header changes no result, and programs cannot change it."""

import pytest

from autoresearch_bench.core.evaluators import Limits
from autoresearch_bench.sandbox.builds import precompiled_header
from tests.sandbox.support import problem

BUILD = "g++ -w -o candidate candidate.cpp"
HEADER = "/* A comment. */\n#include <bits/stdc++.h>\n"


@pytest.fixture(scope="module")
def header(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
        yield precompiled_header(BUILD, HEADER.encode())


@pytest.fixture
def built(sandbox, header):
    def built(code, build=BUILD, run="./candidate"):
        return sandbox.evaluate(problem(run=run, build=build, suffix=".cpp"), Limits(), code, 0)

    return built


def test_the_header_gives_the_same_binary_also_when_it_is_included_twice(built):
    code = f"{HEADER}{HEADER}int main() {{ std::cout << std::gcd(12, 18); }}"
    fast, plain = (built(code, build, "./candidate; cksum candidate") for build in (BUILD, f"true; {BUILD}"))
    assert fast.metrics["output"].startswith("6")
    assert fast.metrics == plain.metrics


def test_a_failed_build_has_the_compilers_usual_message(built, header):
    result = built(f"{HEADER}int main() {{ std::vector<void> none; }}")
    assert (result.outcome, "candidate.cpp" in result.error) == ("build_failed", True)
    assert header not in result.error


def test_only_a_build_can_read_the_header_and_no_job_can_write_it(built, header, needs):
    needs("files")
    file = f"{header}/bits/stdc++.h"
    seen = f'{HEADER}#if !__has_include("{file}")\n#error\n#endif\nint main() {{}}'
    attempts = f"echo x >> {file} || rm {file}.gch || echo > {header}/vector || cat {file} || echo refused"
    assert built(seen, run=attempts).metrics == {"output": "refused\n"}


@pytest.mark.parametrize(
    ("build", "source"),
    [
        (BUILD, f"#define _GLIBCXX_DEBUG\n{HEADER}"),
        (BUILD, f'#pragma GCC optimize("O3")\n{HEADER}'),
        (f"{BUILD} -fplugin=./mine.so", HEADER),
        (f"{BUILD} && strip candidate", HEADER),
    ],
)
def test_a_build_that_the_header_could_change_goes_without(build, source):
    assert precompiled_header(build, source.encode()) is None
