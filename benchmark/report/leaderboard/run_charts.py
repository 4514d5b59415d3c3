"""Charts of single runs: forecasts against prices, and training curves.

Each row is shown by its median seed, so that no chart overstates its accuracy.
"""

from itertools import islice

import numpy as np
import pandas as pd

from commodax.benchmark.report.chart import BLACK, GRAY, PALETTE, Chart, Trace
from commodax.benchmark.report.leaderboard.score_charts import (
    MAX_ROWS,
    assign_colors,
    format_chart_label,
    list_ranked_rows,
)
from commodax.benchmark.report.text import format_count
from commodax.benchmark.scoring import ScoredBoard
from commodax.benchmark.scoring.benchmarks import NO_CHANGE
from commodax.benchmark.scoring.rows import Row
from commodax.benchmark.scoring.targets import Targets
from commodax.benchmark.store import INTERVAL_COLUMNS, Record, Store

MIN_MODELS = 2  # drawn even if that exceeds `max_points`
MAX_SERIES = 30
MAX_CURVE_POINTS = 120
MIN_TRAINING_POINTS = 24


class MedianRun:
    """The test forecasts and in-sample forecasts of a row's median seed."""

    def __init__(self, store: Store, row: Row, targets: Targets) -> None:
        record = select_median_run(row)
        table = store.read_forecasts(record, ["forecast", *INTERVAL_COLUMNS])
        columns = (column.to_numpy()[targets.table_index] for column in table.columns)
        self.forecast, self.low, self.high = columns
        self.fitted = store.read_fitted(record)
        self.name, self.targets = format_chart_label(row), targets

    def get_points(self, series_index: int, since: np.datetime64) -> tuple[np.ndarray, np.ndarray]:
        """One series' dates and forecasts: in sample from `since`, then over the test span."""
        fitted, targets = self.fitted, self.targets
        is_shown = (fitted["series"] == targets.series[series_index]) & (fitted["date"] >= since)
        mask = targets.series_index == series_index
        x = np.concatenate([fitted["date"][is_shown], targets.date[mask]])
        return x, np.concatenate([fitted["forecast"][is_shown], self.forecast[mask]])

    def get_interval_polygon(self, series_index: int) -> tuple[np.ndarray, np.ndarray]:
        """The outline of P10 to P90. Empty if the run has no interval."""
        mask = (self.targets.series_index == series_index) & np.isfinite(self.low + self.high)
        x = self.targets.date[mask]
        return np.concatenate([x, x[::-1]]), np.concatenate([self.low[mask], self.high[mask][::-1]])


def select_median_run(row: Row) -> Record:
    return row.runs[np.argsort(row.by_seed, kind="stable")[len(row.runs) // 2]]


def build_forecast_charts(store: Store, board: ScoredBoard, max_points: int) -> list[Chart]:
    """A chart for each series, with as many series and models as `max_points` allows."""
    targets, colors = board.targets, assign_colors(board)
    if targets is None or not colors:
        return []
    max_lines = max_points // (2 * int(targets.counts.max()))
    series_count = min(len(targets.series), MAX_SERIES, max(max_lines // (MIN_MODELS + 2), 1))
    rows = islice(colors, max(max_lines // series_count - 2, MIN_MODELS))
    runs = {colors[row]: MedianRun(store, row, targets) for row in rows}
    return [_build_forecast_chart(board, targets, runs, index) for index in range(series_count)]


def build_curve_charts(store: Store, board: ScoredBoard) -> list[Chart]:
    """The convergence of the best swarms, and the learning curves of the best networks."""
    rows = list_ranked_rows(board)[:MAX_ROWS]
    curves = {row: store.read_curves(select_median_run(row)) for row in rows}
    swarms, networks = [], []
    for row, color in _extend_colors([row for row in rows if curves[row].get("best")], board):
        points = _downsample_curve(curves[row]["best"], curves[row].get("evaluations"))
        swarms.append(Trace("line", *points, color, format_chart_label(row)))
    for row, color in _extend_colors([row for row in rows if curves[row].get("train")], board):
        points = _downsample_curve(curves[row]["train"])
        networks.append(Trace("line", *points, color, format_chart_label(row)))
        if validation := curves[row].get("validation"):
            networks.append(Trace("dashed_line", *_downsample_curve(validation), color))
    kinds = (
        ("Convergence", "The best loss found so far", "Evaluations", swarms),
        ("Learning curves", "Training loss, and validation loss in dashes", "Epoch", networks),
    )
    return [
        Chart(title, f"{description}, for the median seed.", x_title, "Loss", traces, log_axes="y")
        for title, description, x_title, traces in kinds
        if traces
    ]


def _build_forecast_chart(
    board: ScoredBoard, targets: Targets, runs: dict[str, MedianRun], series_index: int
) -> Chart:
    """`runs` is keyed by color, the best first."""
    mask, series = targets.series_index == series_index, targets.series[series_index]
    dates, prices = _select_prices(board.prices, targets, series_index)
    best_color, best = next(iter(runs.items()))
    interval = Trace("area", *best.get_interval_polygon(series_index), best_color)
    has_interval = len(interval.x) > 0
    traces = [interval] * has_interval + [Trace("line", dates, prices, BLACK, "Actual")]
    for color, run in runs.items():
        points = run.get_points(series_index, dates[0])
        traces.append(Trace("line", *points, color, run.name, is_hidden=run is not best))
    points = targets.date[mask], targets.no_change[mask]
    traces.append(Trace("dashed_line", *points, GRAY, NO_CHANGE, is_hidden=True))
    return Chart(
        title="Forecasts",
        caption=f"Forecasts made {format_count(board.board.horizon, 'step')} earlier by the median "
        f"seed{', with P10 to P90' * has_interval}. Left of the line is the training span.",
        x_title="",
        y_title=f"{series}, {board.unit}" if board.unit not in series else series,
        traces=traces,
        vertical_line=str(targets.origin[mask][0].astype("datetime64[D]")),
        series=series,
    )


def _select_prices(
    prices: pd.DataFrame, targets: Targets, series_index: int
) -> tuple[np.ndarray, np.ndarray]:
    """One series' dates and prices over its test span, and an equally long training span."""
    mask = targets.series_index == series_index
    is_selected = (prices["series"] == targets.series[series_index]).to_numpy()
    if not is_selected.any():
        return targets.date[mask], targets.actual[mask]
    dates, values = (prices[name].to_numpy()[is_selected] for name in ("date", "value"))
    first_origin_index = np.searchsorted(dates, targets.origin[mask][0])
    start = max(first_origin_index - max(mask.sum(), MIN_TRAINING_POINTS), 0)
    return dates[start:], values[start:]


def _extend_colors(rows: list[Row], board: ScoredBoard) -> list[tuple[Row, str]]:
    """The first of `rows`, each with its color on the board, or else an unused one."""
    rows, assigned = rows[: len(PALETTE)], assign_colors(board)
    unused = (color for color in PALETTE if color not in map(assigned.get, rows))
    return [(row, assigned.get(row) or next(unused)) for row in rows]


def _downsample_curve(
    y: list[float], x: list[float] | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """At most `MAX_CURVE_POINTS` evenly spaced points. `x` defaults to 1, 2, ..."""
    index = np.linspace(0, len(y) - 1, min(len(y), MAX_CURVE_POINTS)).round().astype(int)
    return (np.array(x)[index] if x else index + 1), np.array(y, float)[index]
