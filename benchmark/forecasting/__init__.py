"""The computation of `commodax forecast`: backtests, model selection, intervals and drivers."""
