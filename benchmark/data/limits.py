"""Limits on input size. Each limit is checked before the work that it guards."""

from commodax.optimizers.errors import DataError

LIMITS = {
    "bytes": 2_000_000_000,
    "bytes unpacked": 1_000_000_000,  # of a workbook or zip archive
    "rows": 20_000_000,
    "columns": 10_000,
    "cells": 200_000_000,  # of a sheet, or series x dates x columns of a dataset
}


def check_limit(unit: str, count: int, advice: str = "keep only what you need") -> None:
    """Raise DataError if `count` exceeds the limit for `unit`."""
    if count > LIMITS[unit]:
        raise DataError(f"it has {count:,} {unit}, past the limit of {LIMITS[unit]:,}: {advice}")
