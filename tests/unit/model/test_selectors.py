from random import Random

import pytest

from podledger.model.selectors import LONGEST_SELECTOR, parse_selector

KEYS, VALUES = ("app", "example.com/tier", "in", "A_b.9"), ("web", "7", "12", "notin", "x-1.y")


def random_term(random):
    """Its tokens, and what it says of the label's value, which is None if that is absent."""
    key, value, some = random.choice(KEYS), random.choice((*VALUES, "")), random.sample(VALUES, 2)
    listed = ["(", some[0], ",", some[1], ")"]
    tokens, holds = random.choice(
        [
            ([key], lambda found: found is not None),
            (["!", key], lambda found: found is None),
            ([key, random.choice(("=", "==")), value], lambda found: found == value),
            ([key, "!=", value], lambda found: found != value),
            ([key, " in", *listed], lambda found: found in some),
            ([key, " notin", *listed], lambda found: found not in some),
            ([key, ">", "7"], lambda found: found == "12"),
            ([key, "<", "12"], lambda found: found == "7"),
        ]
    )
    return "".join(random.choice(("", "", " ", "\t ")) + each for each in tokens), key, holds


def test_a_selector_matches_when_each_of_its_terms_does():
    random = Random(0)
    for _ in range(2000):
        terms = [random_term(random) for _ in range(random.randint(0, 3))]
        text = ",".join(term for term, _, _ in terms) + random.choice(("", " "))
        labels = {key: random.choice((*VALUES, "")) for key in random.sample(KEYS, 3)}
        expected = all(holds(labels.get(key)) for _, key, holds in terms)
        assert parse_selector(text).matches(labels) == expected, (text, labels)


@pytest.mark.parametrize(
    "text",
    [
        *(",", "a,", ",a", "a,,b", "!", "=b", "!a=b", "a b", "a=b c", "a=b=c", "a===b", "a=~b"),
        *("a in b", "a in (b", "a in (b))", "a in ((b))", "a in (b c)", "ain(b)", "a IN (b)"),
        *("a>b", "a>", "a>=1", "a=-b", "-a", "a/b/c", "/a", "A.com/b", "a=é", "a=b;c", "a\0"),
        *("a" * 64, "a=" + "b" * 64, "a..b/c", "a.-b/c"),
    ],
)
def test_a_bad_selector_is_refused_by_position(text):
    with pytest.raises(ValueError, match=r"not a label selector, from character \d"):
        parse_selector(text)


def test_any_text_gives_a_selector_or_a_value_error():
    random = Random(0)
    pieces = ("a", "in", "notin", "1", " ", ",", "(", ")", "=", "!", "<", "/", ".", "\n", "²")
    accepted = 0
    for _ in range(5000):
        try:
            selector = parse_selector("".join(random.choices(pieces, k=random.randint(1, 7))))
        except ValueError:
            continue
        accepted += 1
        assert selector.matches({"a": "²", "in": "1"}) in (True, False)
    assert 100 < accepted < 4000


def test_a_selector_past_the_limit_is_refused():
    assert parse_selector("a," * (LONGEST_SELECTOR // 2 - 1) + "a").matches({"a": ""})
    with pytest.raises(ValueError, match="at most"):
        parse_selector("a," * (LONGEST_SELECTOR // 2) + "a")
