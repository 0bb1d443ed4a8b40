import pytest
from hypothesis import given, strategies as st

from autoresearch_bench.config.text import decode
from autoresearch_bench.core.errors import BenchError

UNICODE = ["utf-8", "utf-8-sig", "utf-16", "utf-32"]


# Short texts, which a guess from their looks gets wrong.
@pytest.mark.parametrize("text", ["", "é", "café", "name: µs\n", "# n\xd7n\n", "# 5 °C\n", "“q”\n", "# €5\n"])
@pytest.mark.parametrize("encoding", [*UNICODE, "cp1252"])
def test_short_text_with_few_accents(text, encoding):
    assert decode(text.encode(encoding), "a.md") == text


@given(st.text(st.characters(codec="utf-8", exclude_characters="\0\r\ufeff")), st.sampled_from(UNICODE))
def test_unicode_is_never_misread(text, encoding):
    assert decode(text.encode(encoding), "a.md") == text


def test_an_encoding_that_the_text_mentions_is_not_its_own():
    text = "open('é.csv', encoding='cp1252')\n"
    assert decode(text.encode(), "a.py") == text


def test_every_line_end_becomes_a_newline():
    assert decode(b"a\r\nb\rc\n", "a.md") == "a\nb\nc\n"


@pytest.mark.parametrize(
    "data",
    [
        b"PK\x03\x04\0\0",
        b"\x81\x8d",
        "ab\n".encode("utf-16")[:-1],
        "ab\n".encode("utf-16-le"),
    ],
)
def test_what_cannot_be_read_is_refused_with_the_fix(data):
    with pytest.raises(BenchError, match=r"a\.md is not text.*\. Save it as UTF-8"):
        decode(data, "a.md")
