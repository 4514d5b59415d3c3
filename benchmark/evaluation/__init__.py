"""The backtest loop, and the checks of its results."""
