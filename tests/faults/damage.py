"""Copies of a sound JSON value, each with an odd value in a random place."""

import random

from tests.faults.soak import SOAK

LEFT_OUT = object()
ODD_VALUES = [
    *(LEFT_OUT, None, True, False, [], {}, [None], [[1]], [{}], {"a": {}}),
    *(0, -1, 7, 2**31, 2**53 + 1, 2**63, 10**30, 0.5, -0.0, 1e-300, 1e308),
    *(float("nan"), float("inf")),
    *("", " ", "a b", "*", "(", "[", "\0", "\ud800", "٣", "²", "x" * 5000),
    *("7", "-1", "1e3", "1e999999", "1e-999999", "NaN", "sNaN", "Infinity", "9" * 5000),
    *("0001-01-01", "9999-12-31", "2027-02-30", "24:00:00Z"),
    *("0001-01-01T00:00:00+23:59", "9999-12-31T23:59:59-23:59"),
]


def places(value, path=()):
    """Yield the path to each value inside another."""
    if isinstance(value, dict | list):
        for name in value if isinstance(value, dict) else range(len(value)):
            yield (*path, name)
            yield from places(value[name], (*path, name))


def replaced(value, path, new):
    if not path:
        return new
    copy = value.copy()
    copy[path[0]] = replaced(value[path[0]], path[1:], new)
    if copy[path[0]] is LEFT_OUT:
        del copy[path[0]]
    return copy


def damaged(sound, count):
    """Yield (path, odd value, copy). The soak takes 20 times as many, which is most or all."""
    cases = [(path, odd) for path in places(sound) for odd in ODD_VALUES]
    random.Random(0).shuffle(cases)
    for path, odd in cases[: count * 20 if SOAK else count]:
        yield path, odd, replaced(sound, path, odd)


def assert_each_is_handled(check, sound, count):
    """Call `check` with damaged copies. It returns whether a copy was taken, and some must be."""
    assert check(sound)
    outcomes, failures = set(), {}
    for path, odd, copy in damaged(sound, count):
        try:
            outcomes.add(bool(check(copy)))
        except Exception as error:
            cause = f"{error!r:.160}"
            failures.setdefault((path, type(error)), f"{odd!r:.30} at {path}: {cause}")
    assert not failures, "\n".join(failures.values())
    return outcomes
