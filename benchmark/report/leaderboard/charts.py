"""Every chart of every board, within a limit on the number of points in the page."""

from collections.abc import Sequence

from commodax.benchmark.report.chart import Chart
from commodax.benchmark.report.leaderboard import run_charts, score_charts
from commodax.benchmark.scoring.boards import ScoredBoard, group_horizons
from commodax.benchmark.store import Store

MAX_FORECAST_POINTS = 600_000  # shared among the boards


def build_charts(store: Store, boards: Sequence[ScoredBoard]) -> dict[ScoredBoard, list[Chart]]:
    """Each board's charts, in order of importance."""
    return {
        board: _build_board_charts(store, board, group, MAX_FORECAST_POINTS // len(boards))
        for group in group_horizons(boards)
        for board in group
    }


def _build_board_charts(
    store: Store, board: ScoredBoard, horizon_group: list[ScoredBoard], max_points: int
) -> list[Chart]:
    charts = [
        score_charts.build_interval_chart(board),
        *run_charts.build_forecast_charts(store, board, max_points),
        score_charts.build_calibration_chart(board),
        score_charts.build_series_chart(board),
        score_charts.build_step_chart(board),
        score_charts.build_horizon_chart(board, horizon_group),
        score_charts.build_seed_chart(board),
        *run_charts.build_curve_charts(store, board),
        score_charts.build_improvement_chart(board),
        score_charts.build_time_chart(board),
    ]
    return [chart for chart in charts if chart is not None]
