"""Downloading a dataset's public files into the cache."""

import pandas as pd

from commodax.benchmark.data import download
from commodax.benchmark.data.config import (
    build_data_config,
    get_data_directories,
    validate_data_config,
)
from commodax.benchmark.data.sources import describe_manual_download, find_supplied_file


def fetch(dataset: str) -> pd.DataFrame:
    """Download again the files of a dataset, `currencies`, `pink_sheet` or `fred:SERIES`.

    Returns `file, credit, note`, a row for each file. One failure does not stop the other
    downloads: an OSError at the end names them all.
    """
    if dataset in ("currencies", "pink_sheet") or dataset.lower().startswith("fred:"):
        entries = [{"download": dataset}]
    else:
        config = validate_data_config(build_data_config(dataset))
        entries = [
            {"download": "currencies"} if entry.get("builtin") == "currencies" else entry
            for entry in (config, *config["with"])
        ]
    rows, failures = [], []
    for entry in entries:
        supplied_path = find_supplied_file(entry)
        if "download" in entry:
            remote = download.get_remote(entry["download"])
            try:
                path = download.download_file(remote)
            except OSError as error:
                failures.append(str(error))
                continue
            note = (
                f"{supplied_path} is read instead"
                if supplied_path and supplied_path.parent in get_data_directories()
                else ""
            )
            rows.append((str(path), remote.credit, note))
        elif supplied_path:
            rows.append((str(supplied_path), "your own file", ""))
        elif "find" in entry:
            failures.append(describe_manual_download(entry))
    if failures:
        raise OSError("\n".join(failures))
    return pd.DataFrame(rows, columns=["file", "credit", "note"])
