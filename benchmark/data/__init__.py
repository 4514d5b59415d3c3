"""Parsing of price files into datasets on one calendar. This package does not import JAX."""

from commodax.benchmark.data.config import build_data_config, list_dataset_names
from commodax.benchmark.data.dataset import Dataset, get_future_dates
from commodax.benchmark.data.fetching import fetch
from commodax.benchmark.data.inspection import Inspection, inspect
from commodax.benchmark.data.loading import load_dataset

__all__ = [
    "Dataset",
    "Inspection",
    "build_data_config",
    "fetch",
    "get_future_dates",
    "inspect",
    "list_dataset_names",
    "load_dataset",
]
