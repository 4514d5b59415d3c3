import numpy as np
import pytest
from hydra.core.override_parser.overrides_parser import OverridesParser

from commodax.benchmark.sweep.search_space import decode_point


def decode_values(sweep, fractions):
    space = OverridesParser.create().parse_overrides([f"key={sweep}"])
    return [decode_point(space, [fraction])[0].removeprefix("key=") for fraction in fractions]


@pytest.mark.parametrize(
    ("sweep", "expected"),
    [
        ("range(2,8,2)", ["2", "4", "6"]),
        ("range(0.1,0.4,0.1)", ["0.1", "0.2", "0.3"]),
        ("int(interval(3,5))", ["3", "4", "5"]),
        ("a,'b c',null", ["a", "'b c'", "null"]),
    ],
)
def test_discrete_values_get_equal_parts_of_the_axis(sweep, expected):
    assert decode_values(sweep, [0, 0.33, 0.34, 0.66, 0.67, 1]) == np.repeat(expected, 2).tolist()


@pytest.mark.parametrize(
    ("sweep", "start", "middle", "end"),
    [
        ("interval(0,1)", 0, 0.5, 1),
        ("interval(1000,1001)", 1000, 1000.5, 1001),
        ("tag(log,interval(1e-6,1e-2))", 1e-6, 1e-4, 1e-2),
    ],
)
def test_interval_is_open_and_follows_its_scale(sweep, start, middle, end):
    low, center, high = map(float, decode_values(sweep, [0, 0.5, 1]))
    assert start < low < center < high < end
    assert center == pytest.approx(middle, rel=0.01)
