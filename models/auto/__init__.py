"""`auto`: the forecaster to use when nothing is known of the series."""

from commodax.models.auto.forecaster import Auto

__all__ = ["Auto"]
