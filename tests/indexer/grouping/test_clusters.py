"""From links to groups."""

from itertools import permutations

import pytest
from hypothesis import given
from hypothesis import strategies as st

from indexer.grouping.clusters import COPY, cluster


def linked(*groups, **more):
    """The letters of each group are sure of one another. `ab=2` links a to b alone."""
    links = {letter: {} for word in (*groups, *more) for letter in word}
    for group in groups:
        for first, second in permutations(group, 2):
            links[first][second] = 4
    for (first, second), odds in more.items():
        links[first][second] = odds
    return links


def words(links, fixed=()):
    return sorted("".join(sorted(group)) for group in cluster(links, map(list, fixed)))


@pytest.mark.parametrize(
    ("links", "expected"),
    [
        (linked("ab", "cd", "bc"), ["ab", "cd"]),
        (linked("abc", "def", "cd"), ["abc", "def"]),
        (linked("abx", "cdx"), ["abx", "cd"]),  # x shows both things
        (linked("abxy", "cdxy", xy=COPY), ["abxy", "cd"]),  # and so does its copy
        (linked(ab=9), ["a", "b"]),
        (linked(ab=-1.5, ba=-1.5), ["a", "b"]),
        (linked(**dict.fromkeys(["ab", "ba", "bc", "cb"], -1.5)), ["a", "b", "c"]),
        (linked("ab", xa=-1.5, ax=-1.5), ["abx"]),
        (linked("ab", "cd", ac=1, ca=1, bd=1, db=1), ["abcd"]),
        (linked("ab", "cd", ac=-1, ca=-1, bd=-1, db=-1), ["ab", "cd"]),
        (linked("abcdefgh", xa=2, xb=2, xc=2, xd=2), ["abcdefghx"]),  # they had no room for x
    ],
)
def test_what_joins(links, expected):
    assert words(links) == expected


def test_fixed_groups_grow_but_never_join():
    assert words(linked("abcd", "xy"), ["a", "bx"]) == ["acd", "bxy"]
    assert words(linked(ab=COPY, cb=COPY), "ac") == ["ab", "c"]


letters = st.sampled_from("abcdefghij")


@given(st.dictionaries(letters, st.dictionaries(letters, st.sampled_from([-4, -1, 0, 3, COPY]))))
def test_every_picture_is_in_one_group_whatever_the_order(links):
    found = words(links)
    assert sorted("".join(found)) == sorted(links)
    assert words(dict(reversed(links.items()))) == found
