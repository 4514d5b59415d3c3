"""The regressors of `auto` at each origin, and the priors of their coefficients.

Signals and targets are in units of the series' typical move at the origin, so one set of priors
serves every price. The priors were estimated on the World Bank's monthly commodity prices,
excluding the metals after 2015.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from commodax.models.history import Windows
from commodax.models.moves import LONG_RUN_WEIGHT, RECENT_DECAY
from commodax.models.seasons import get_season_index
from commodax.models.volatility import DEFAULT_RELATIVE_MOVE, MAX_TYPICAL_MOVES, MIN_CAPPED_MOVE

LOOKBACK = 61  # prices: five years of monthly moves
RECENT_MOVE_COUNT = 12
MAX_MOVE = 3.0  # in typical moves; signals and residuals are clipped to it
MAX_LEAD = 6  # steps by which a covariate may lead the price
CURRENCIES = "currencies"
LAST_CLOSE, RECENT_MOVES = "last close", "recent moves"


@dataclass(frozen=True)
class CoefficientPrior:
    """The prior of a signal's coefficient in the forecast of each step's move."""

    common_std: float  # between panels
    series_std: float  # between the series of one panel
    decay: float  # the factor that each further step applies to both, and to `second_mean`
    first_mean: float = 0.0  # at step 1
    second_mean: float = 0.0  # at step 2

    def get_moments(self, step: int) -> tuple[float, float, float]:
        """The mean and the two standard deviations at `step`, counted from 0."""
        mean = self.second_mean * self.decay ** (step - 1) if step else self.first_mean
        factor = max(self.decay**step, 0.1)
        return mean, self.common_std * factor, self.series_std * factor


class SignalGroup(NamedTuple):
    """Signals whose coefficients share one prior."""

    driver: str | int  # its name in `explain`, or the index of a covariate
    prior: CoefficientPrior
    values: np.ndarray  # (N, k)


@dataclass(frozen=True)
class Design:
    """Which signals a fit uses."""

    step_days: float
    season: int
    currency_column: int | None  # the covariate that holds the currency gap
    covariate_columns: list[int]  # the other covariates in use

    def to_state(self) -> dict[str, Any]:
        """The keys are part of the saved-model format, and independent of the attribute names."""
        return {
            "days": self.step_days,
            "season": self.season,
            "currencies": self.currency_column,
            "covariates": list(self.covariate_columns),
        }

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> "Design":
        """The inverse of `to_state`. Unknown fields are ignored."""
        return cls(
            state["days"], state["season"], state.get("currencies"), state.get("covariates", [])
        )


@dataclass(frozen=True)
class TrailingPrices:
    """N rows of trailing prices, in logs where the whole window is positive."""

    windows: Windows
    is_log: np.ndarray  # (N,)
    levels: np.ndarray  # (N, LOOKBACK)
    typical_move: np.ndarray  # (N,), weighted toward the origin
    long_run_move: np.ndarray  # (N,), the mean over the window
    activity: np.ndarray  # (N,), the share of recent prices that differ from the one before
    close_gap: np.ndarray  # (N,), the period's close minus its price, in typical moves, or NaN

    def compute_step_moves(self, path: np.ndarray) -> np.ndarray:
        """(N, steps): the moves along `path` from the close or the price, in typical moves."""
        start = self.levels[:, -1] + np.nan_to_num(self.close_gap) * self.typical_move
        return np.diff(path, axis=1, prepend=start[:, None]) / self.typical_move[:, None]


def to_model_scale(prices: np.ndarray, is_log: np.ndarray) -> np.ndarray:
    """(N, k) prices, in logs in the rows `is_log`; NaN where the log is undefined."""
    return np.where(is_log[:, None], np.log(np.where(prices > 0, prices, np.nan)), prices)


def measure_trailing_prices(windows: Windows, caps_jumps: bool) -> TrailingPrices:
    """Measure each row's recent moves."""
    prices = windows.prices(LOOKBACK)
    is_log = prices.min(axis=1) > 0
    levels = np.log(prices, out=prices, where=is_log[:, None])
    moves = np.abs(np.diff(levels, axis=1))
    if caps_jumps and (rows := is_log & (moves.max(axis=1) > MIN_CAPPED_MOVE)).any():
        levels[rows] = _cap_jumps(levels[rows])
        moves[rows] = np.abs(np.diff(levels[rows], axis=1))
    has_moved = moves > 0
    move_count = np.count_nonzero(has_moved, axis=1)
    long_run_move = np.where(
        move_count > 0, moves.sum(axis=1) / move_count.clip(1), DEFAULT_RELATIVE_MOVE
    )
    weights = RECENT_DECAY ** np.arange(LOOKBACK - 1)[::-1]
    total, count = (moves * weights).sum(axis=1), (has_moved * weights).sum(axis=1)
    typical_move = (total + LONG_RUN_WEIGHT * long_run_move) / (count + LONG_RUN_WEIGHT)
    quote_count = windows.observed(RECENT_MOVE_COUNT).sum(axis=1)
    quote_count -= windows.age <= RECENT_MOVE_COUNT
    activity = has_moved[:, -RECENT_MOVE_COUNT:].sum(axis=1) / quote_count.clip(1)
    close_gap = (to_model_scale(windows.closes(1), is_log)[:, 0] - levels[:, -1]) / typical_move
    close_gap = close_gap.clip(-3 * MAX_MOVE, 3 * MAX_MOVE)
    return TrailingPrices(windows, is_log, levels, typical_move, long_run_move, activity, close_gap)


def compute_signals(trailing: TrailingPrices, design: Design) -> list[SignalGroup]:
    """All signals, multiplied by the price's activity. Their order is part of the saved format."""
    groups = [
        *_compute_price_signals(trailing, design),
        *_compute_seasonal_signals(trailing, design),
        *_compute_covariate_signals(trailing, design),
    ]
    return [group._replace(values=group.values * trailing.activity[:, None]) for group in groups]


def compute_covariate_leads(windows: Windows, columns: list[int]) -> np.ndarray:
    """(N, columns, MAX_LEAD + 1): covariates' latest moves and their distance from their mean."""
    values = windows.covariates(LOOKBACK, np.array(columns, int)).transpose(0, 2, 1)
    moves = np.diff(values, axis=-1)
    deviations = values - _compute_known_mean(values)
    latest_moves = _standardize(moves[..., -MAX_LEAD:], _compute_known_mean(np.abs(moves)))
    distance = _standardize(deviations[..., -1:], _compute_known_mean(np.abs(deviations)))
    return np.concatenate([latest_moves, distance], axis=-1)


def _cap_jumps(levels: np.ndarray) -> np.ndarray:
    """Log `levels` (N, LOOKBACK), with the same last value and with isolated jumps cut short.

    A typing error or a change of unit would otherwise inflate the typical move, and with it every
    term of the forecast, for years. A jump into the origin is kept, so that a spike can revert.
    """
    moves = np.diff(levels, axis=1)
    sizes = np.abs(moves)
    is_ordinary = (sizes > 0) & (sizes <= MIN_CAPPED_MOVE)
    ordinary_count = is_ordinary.sum(axis=1, keepdims=True)
    mean_size = np.sum(sizes, axis=1, where=is_ordinary, keepdims=True) / ordinary_count.clip(1)
    is_jump = (sizes > np.maximum(MIN_CAPPED_MOVE, MAX_TYPICAL_MOVES * mean_size)) & (mean_size > 0)
    is_jump[:, -1] &= is_jump[:, -2]
    excess = np.where(is_jump, moves - np.sign(moves) * MAX_MOVE * mean_size, 0)
    return levels + np.cumulative_sum(excess[:, ::-1], axis=1, include_initial=True)[:, ::-1]


def _compute_price_signals(trailing: TrailingPrices, design: Design) -> list[SignalGroup]:
    typical_move, levels = trailing.typical_move[:, None], trailing.levels
    moves = _standardize(np.diff(levels[:, -RECENT_MOVE_COUNT - 1 :], axis=1), typical_move)
    close_gap = trailing.close_gap[:, None]
    has_close = ~np.isnan(close_gap)
    exists = np.arange(LOOKBACK)[::-1] < trailing.windows.age[:, None]
    distance = levels[:, -1:] - np.mean(levels, axis=1, where=exists, keepdims=True)
    distance = _standardize(distance, trailing.long_run_move[:, None] * np.sqrt(LOOKBACK / 3))
    momentum = moves.sum(axis=1, keepdims=True) / np.sqrt(RECENT_MOVE_COUNT)
    # Low-frequency prices are mostly averages, whose changes have an autocorrelation of 0.25
    # (Working 1960). Where the period's close is known, the forecast starts from it instead.
    averaging = 1.0 if design.step_days > 20 else 0.4 if design.step_days > 4 else 0.0
    carry_prior = CoefficientPrior(0.08, 0.08, 0.5, 0.25 * averaging, 0.04 * averaging)
    monthly = float(20 < design.step_days < 40)
    scale = min(1.0, np.sqrt(design.step_days / 30))
    stds = 0.03 * scale, 0.02 * scale
    momentum_prior = CoefficientPrior(*stds, 0.8, 0.04 * monthly, 0.04 * monthly)
    reversion_prior = CoefficientPrior(*stds, 0.9, -0.08 * monthly, -0.08 * monthly)
    drift_prior = CoefficientPrior(0.02 * scale, 0.01 * scale, 1.0)
    return [
        SignalGroup(LAST_CLOSE, CoefficientPrior(0.2, 0.1, 0.2), np.nan_to_num(close_gap)),
        SignalGroup(RECENT_MOVES, carry_prior, moves[:, -1:] * ~has_close),
        SignalGroup(RECENT_MOVES, CoefficientPrior(0.04, 0.04, 0.5), moves[:, -1:] * has_close),
        SignalGroup(RECENT_MOVES, CoefficientPrior(0.03, 0.03, 0.7), moves[:, -2:-1]),
        SignalGroup(RECENT_MOVES, CoefficientPrior(0.01, 0.01, 0.8), moves[:, :-2]),
        SignalGroup("momentum", momentum_prior, momentum),
        SignalGroup("mean reversion", reversion_prior, distance),
        SignalGroup("long-run trend", drift_prior, np.ones_like(typical_move)),
    ]


def _compute_seasonal_signals(trailing: TrailingPrices, design: Design) -> list[SignalGroup]:
    """The year's first two harmonics, and in a second group the next four."""
    harmonics = np.arange(1, min(design.season // 2, 6) + 1)
    angles = 2 * np.pi * np.arange(design.season)[:, None] / design.season * harmonics
    waves = np.stack([np.sin(angles), np.cos(angles)], axis=-1).reshape(design.season, -1)
    waves = waves[get_season_index(trailing.windows.dates, design.season)]
    waves *= (trailing.long_run_move / trailing.typical_move)[:, None]
    return [
        SignalGroup("seasonality", CoefficientPrior(0.02, 0.06, 1.0), waves[:, :4]),
        SignalGroup("seasonality", CoefficientPrior(0.01, 0.02, 1.0), waves[:, 4:]),
    ]


def _compute_covariate_signals(trailing: TrailingPrices, design: Design) -> list[SignalGroup]:
    leads = compute_covariate_leads(trailing.windows, design.covariate_columns)
    groups = [
        SignalGroup(column, CoefficientPrior(0.05, 0.02, 0.9), leads[:, index, lead, None])
        for index, column in enumerate(design.covariate_columns)
        for lead in range(MAX_LEAD + 1)
    ]
    if (column := design.currency_column) is not None:
        gaps = trailing.windows.covariates(2, np.array([column]))[..., 0]
        typical_gap = 0.012 * np.sqrt(design.step_days / 30)
        gaps = _standardize(gaps, typical_gap) * np.isnan(trailing.close_gap)[:, None]
        groups += [
            SignalGroup(column, CoefficientPrior(0.1, 0.06, 0.4, 0.15, 0.02), gaps[:, 1:]),
            SignalGroup(column, CoefficientPrior(0.04, 0.02, 0.5, -0.02), gaps[:, :1]),
        ]
    return groups


def _compute_known_mean(values: np.ndarray) -> np.ndarray:
    """The mean over the last axis, which is kept, ignoring NaN; 0 if all are NaN."""
    known_count = (~np.isnan(values)).sum(axis=-1, keepdims=True)
    return np.nansum(values, axis=-1, keepdims=True) / known_count.clip(1)


def _standardize(values: np.ndarray, unit: np.ndarray | float) -> np.ndarray:
    """`values / unit`, clipped to MAX_MOVE, and 0 where it is undefined."""
    ratios = (values / np.where(unit > 0, unit, np.inf)).clip(-MAX_MOVE, MAX_MOVE)
    return np.where(np.isnan(ratios), 0, ratios)
