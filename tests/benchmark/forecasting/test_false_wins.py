"""A small version of tests/accuracy/false_wins.py."""

import pytest
from accuracy.false_wins import claims_forecast_win, claims_leaderboard_win, count_wins

pytestmark = pytest.mark.parametrize("claims_win", [claims_forecast_win, claims_leaderboard_win])


def test_random_walks_seldom_get_a_win(claims_win):
    kinds = ("monthly", "resampled", "settlement", "derived", "derived_named")
    assert sum(count_wins(kind, claims_win, 2) for kind in kinds) <= 1


def test_planted_gain_is_found(claims_win):
    assert count_wins("planted_daily", claims_win, 2) == 2
