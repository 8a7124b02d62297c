"""Rows for property tests, with few keys and awkward values so that types collide."""

import math

from hypothesis import strategies as st

keys = st.sampled_from(["a", "b", "c", "a/b", "step", "id", "", "é", 'x":"NaN"', "null"])
scalars = st.one_of(
    st.none(),
    st.booleans(),
    st.integers(-5, 5),
    st.sampled_from([2**53, 2**53 + 1, -(2**63), 2**63, 2**64, 10**30]),
    st.floats(),
    st.sampled_from(["", "x", "2020-01-02", "1.5", "nan", "{}", ':"NaN"', "a\nb"]),
)
values = st.recursive(
    scalars,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(keys, inner, max_size=3),
    max_leaves=5,
)
rows = st.dictionaries(keys, values, max_size=4)


def same(one, other):
    """Equality, in which NaN equals NaN and a boolean is not a number."""
    if isinstance(one, dict) and isinstance(other, dict):
        return one.keys() == other.keys() and all(same(one[key], other[key]) for key in one)
    if isinstance(one, list) and isinstance(other, list):
        return len(one) == len(other) and all(map(same, one, other))
    if isinstance(one, float) and math.isnan(one):
        return isinstance(other, float) and math.isnan(other)
    return one == other and isinstance(one, bool) == isinstance(other, bool)
