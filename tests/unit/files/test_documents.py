import json

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from podledger.errors import BadInput
from podledger.files.documents import parse_value, read_documents


@pytest.fixture
def read(tmp_path):
    def read(text, **options):
        (tmp_path / "input").write_text(text, encoding="utf-8")
        return list(read_documents(tmp_path / "input", **options))

    return read


@pytest.mark.parametrize(
    "text",
    [
        "a: 1\n---\nb: 2\n",
        "# heading\n---\n\n---\na: 1\n...\n--- # note\nb: 2\n---",
        "%YAML 1.1\n---\na: 1\n...\n%YAML 1.1\n---\nb: 2",
        "a: 1\n\ufeff---\n\ufeffb: 2\n",
        '{"a": 1}\n\n{"b": 2}\n',
        '{"a": 1}{"b": 2}',
        '{\n\t"a": 1\n}\n{\n\t"b":\t2\n}',
        '---\n{"a": 1}\n...\n--- {"b": 2} # note',
        '{"a": 1,}\n---\n{b: 2}',
    ],
)
def test_forms_of_the_same_two_documents(read, text):
    assert [document.value for document in read(text)] == [{"a": 1}, {"b": 2}]


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("2026-01-02T03:04:05Z", "2026-01-02T03:04:05Z"),
        ("2026-01-02", "2026-01-02"),
        ("1:30", "1:30"),
        ("=", "="),
        ("10s", "10s"),
        ("1e3", 1000.0),
        ("1e999", "1e999"),
        ("0.1", 0.1),
        ("0644", 420),
        ("0o17", 15),
        ("0x1F", 31),
        ("1_000", 1000),
        ("9007199254740993", 9007199254740993),
        ("y", True),
        ("Off", False),
        ("oFF", "oFF"),
        ("'no'", "no"),
        ("!!str 12", "12"),
        ("!!int '12'", 12),
        ("!!python/name:os.system x", "x"),
        ("", None),
        ("[a, 1]", ["a", 1]),
        ("{1: a, yes: b}", {"1": "a", "true": "b"}),
        ("[&a {x: 1, z: 1}, {<<: [*a, {x: 3}], z: 2}]", [{"x": 1, "z": 1}, {"x": 1, "z": 2}]),
    ],
)
def test_values_have_the_types_that_kubectl_gives_them(text, value):
    assert parse_value(text) == value
    assert type(parse_value(text)) is type(value)


@pytest.mark.parametrize("text", ["[1", "a\n---\nb", "*", "\udcff"])
def test_a_bad_value_is_refused(text):
    with pytest.raises(BadInput):
        parse_value(text)


def test_lines_in_yaml(read):
    text = "a: 1\n---\n# Source: c/templates/j.yaml\nbase: &b\n  x: 1\nlist:\n- 1\n- <<: *b\n  z: 2"
    first, second = read(text)
    assert (first.line, first.helm_source) == (1, None)
    assert (second.line, second.helm_source) == (4, "c/templates/j.yaml")
    paths = [["list"], ["list", 0], ["list", 1, "z"], ["list", 1, "x"], ["list", 1, "gone", 0]]
    assert [second.line_of(path) for path in paths] == [6, 7, 9, 5, 8]


def test_lines_in_json(read):
    _, second = read('{}\n\n{"a": "}\\"[",\n"\\u0062":\n[1,\n[],\n{"c":\nnull}]}')
    paths = [[], ["a"], ["b"], ["b", 0], ["b", 1], ["b", 2, "c"], ["a", "gone"]]
    assert [second.line_of(path) for path in paths] == [3, 3, 4, 5, 6, 7, 3]


BOMB = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(30))
CHAIN = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}]\n" for n in range(200))
FAULTS = {
    "colon": ("a: 1\nb: hunter2: x\n", "input:2: not valid YAML: mapping values are not allowed"),
    "quote": ('a: "hunter2\nb: 1\n', "input:2: .*quoted scalar from line 1"),
    "tab": ("a:\n\tb: hunter2\n", "input:2: .*not tabs"),
    "alias": ("a: *hunter2\n", "input:1: .*no finished anchor"),
    "cycle": ("a: &hunter2 [*hunter2]\n", "input:1: .*no finished anchor"),
    "merge": ("<<: hunter2\n", "input:1: .*needs a mapping"),
    "control": ("a: \u00e9\u00e9\u00e9\u00e9\nb: \x1b\nc: hunter2\n", "input:2: .*control char"),
    "template": ("a: 1\nb: {{ .hunter2 }}\n", "input:2: .*unrendered template"),
    "json": ('{"a": 1,\n"b": "hunter2" "c"}', "input:2: not valid JSON: .* at column 16"),
    "cut-json": ('\n{"a":\n["hunter2",\n', "input:2: .*cut off"),
    "long-number": ('{"a": ' + "1" * 5000 + "}", "input:1: a number has too many digits"),
    "deep-flow": ("[" * 200_000, "input:1: nested deeper"),
    "deep-block": ("- " * 200_000, "input:1: nested deeper"),
    "deep-json": ('{"a":' * 200_000, "input:1: nested deeper"),
    "deep-aliases": (CHAIN, "input:100: nested deeper"),
    "bomb": (BOMB, "aliases expand to more than the limit of 16 MiB"),
    "long-alias": (f"a: &a {'x' * 2**20}\nb: [{'*a, ' * 20}]", "input:2: aliases expand"),
}


@pytest.mark.parametrize("name", FAULTS)
def test_faults_name_the_line_and_quote_nothing(read, name):
    text, message = FAULTS[name]
    with pytest.raises(BadInput, match=message) as caught:
        read(text)
    assert "hunter2" not in str(caught.value)


@pytest.mark.parametrize("opening", ['{"a":', "{a: "])
def test_the_nesting_limit_is_the_same_in_both_formats(read, opening):
    assert read(opening * 100 + "1" + "}" * 100)
    with pytest.raises(BadInput, match="limit of 100 levels"):
        read(opening * 101 + "1" + "}" * 101)


@pytest.mark.parametrize(
    ("text", "line"),
    [
        ("a: 1\n---\nx: [\n---\nb: 2\n", 3),
        ('{"a": 1}\n{"x": 1\n{"b": 2}\n', 2),
        ('{"x": [\n{"a": 1}\n{"b": 2}\n', 1),
    ],
)
def test_reading_goes_on_after_a_broken_document(read, text, line):
    errors = []
    assert [document.value for document in read(text, on_broken=errors.append)] == [
        {"a": 1},
        {"b": 2},
    ]
    assert [f"input:{line}:" in str(error) for error in errors] == [True]


def test_endless_broken_documents_are_given_up_on(read):
    with pytest.raises(BadInput, match="input:100: gave up after 100 broken documents"):
        read('{"a" 1}\n' * 1000, on_broken=lambda error: None)


VALUES = st.recursive(
    st.none() | st.booleans() | st.integers(-(2**63), 2**63) | st.text(),
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(st.text(), inner, max_size=4),
    max_leaves=10,
)


@settings(derandomize=True, max_examples=100, deadline=None, database=None)
@given(VALUES)
def test_what_is_written_is_read_back(inner):
    value = {"value": inner}
    assert parse_value(json.dumps(value, indent="\t")) == value
    assert parse_value(yaml.safe_dump(value, default_style='"')) == value
