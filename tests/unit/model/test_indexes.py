import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from podledger.model.indexes import IndexSet

INDEX = st.integers(0, 30)
EDITS = st.lists(st.tuples(st.sampled_from(["add", "add_run", "discard", "cut"]), INDEX, INDEX))


@settings(derandomize=True, deadline=None, database=None)
@given(EDITS, INDEX, INDEX)
def test_it_acts_as_a_set(edits, start, width):
    indexes, plain = IndexSet(), set()
    for edit, first, last in edits:
        getattr(indexes, edit)(*((first, last) if edit == "add_run" else (first,)))
        plain = {
            "add": plain | {first},
            "add_run": plain | set(range(first, last)),
            "discard": plain - {first},
            "cut": plain & set(range(first)),
        }[edit]
        assert {index for index in range(32) if index in indexes} == plain
        assert len(indexes) == len(plain)
        assert indexes.bounds == sorted(set(indexes.bounds))
    assert IndexSet.parse(str(indexes)) == indexes
    assert list(indexes.missing_below(start)) == sorted(set(range(start)) - plain)
    end = start + width + 1
    assert indexes.count_between(start, end) == len(plain & set(range(start, end)))


@pytest.mark.parametrize(
    ("text", "written"),
    [
        (None, ""),
        ("1,2", "1,2"),
        ("1-2", "1,2"),
        ("1,2,3,7", "1-3,7"),
        ("0-2,3-5", "0-5"),
        ("x,4,-1,9-7,5-y", "4"),
        ("0-2000000000", "0-2000000000"),
    ],
)
def test_its_text_is_that_of_kubernetes(text, written):
    assert str(IndexSet.parse(text)) == written
