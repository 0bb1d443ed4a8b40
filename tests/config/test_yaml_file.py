import pytest

from autoresearch_bench import BenchError
from autoresearch_bench.config.yaml_file import read_yaml

BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n}: &a{n} [{f'*a{n - 1}, ' * 9}]\n" for n in range(1, 20))


@pytest.fixture
def read(tmp_path):
    def read(content):
        (tmp_path / "file.yaml").write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_yaml(tmp_path / "file.yaml")

    return read


def test_numbers_are_read_as_people_mean_them(read):
    assert read("a: 1e-3\nb: 010\nc: 0x10\nd: '1e3'\n").data == {"a": 0.001, "b": 10, "c": 16, "d": "1e3"}


def test_aliases_and_merges_work_and_keys_know_their_lines(read):
    file = read("base: &base {x: 1, y: 2}\nmine:\n  <<: *base\n  y: 3\n")

    assert file.data["mine"] == {"x": 1, "y": 3}
    assert file.locate(("mine", "y")).endswith("line 4")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (BOMB, "expands past the limit"),
        ("a: &a [*a]\n", "expands past the limit"),
        ("a: " + "[" * 5000, "nested deeper"),
        ("#" * 2**20 + "\n", "limit of 1 MB"),
        ("- a\n", "expected `key: value`"),
        ("a: 1\n---\nb: 2\n", "line 2: .*single document"),
        ("a: !!python/object:os.system x\n", "line 1"),
        (bytes(range(256)), "not text"),
        ("a:\u00a0\n  b: 1\n", "line 1: .*non-breaking"),
    ],
    ids=["bomb", "cycle", "deep", "large", "list", "two documents", "tag", "binary", "pasted space"],
)
def test_what_cannot_be_meant_is_refused(read, content, message):
    with pytest.raises(BenchError, match=message):
        read(content)


@pytest.mark.parametrize(
    ("text", "line"),
    [
        ("a:\xa01\n", 1),
        ("a:\xa01\nb: 2\n", 1),
        ("a: 1\nb:\xa02\n", 2),
        ("a:\n\xa0\xa0b: 2\n", 2),
        ("a:\n  b:\xa02\n", 2),
        ("a:\n  -\u3000b\n", 2),
    ],
)
def test_a_no_break_space_in_place_of_a_plain_one_is_named(tmp_path, text, line):
    (tmp_path / "a.yaml").write_text(text)

    with pytest.raises(BenchError, match=f"line {line}: YAML takes a non-breaking or wide space"):
        read_yaml(tmp_path / "a.yaml")


def test_a_no_break_space_within_text_stays(tmp_path):
    (tmp_path / "a.yaml").write_text("a: Goal:\xa05\xa0km\nb: |\n  \xa0indented\n")

    assert read_yaml(tmp_path / "a.yaml").data == {"a": "Goal:\xa05\xa0km", "b": "\xa0indented\n"}
