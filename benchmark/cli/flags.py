"""The data flags, the same on every command. Each is also a key of a dataset's YAML."""

import argparse
from typing import Any

# Flag: (what it takes, whether it may be repeated, help).
_FLAGS = {
    "target": ("COLUMN", True, "the price to forecast; repeat it for a panel of columns"),
    "date": ("COLUMN", False, "the column of dates"),
    "series": ("COLUMN", False, "the id column of a long panel"),
    "where": ("COLUMN=VALUE", True, "keep only these rows; repeatable"),
    "since": ("DATE", False, "the first date to keep: 2014, 2014-01 or 2014-01-02"),
    "until": ("DATE", False, "the last date to keep"),
    "resample": (
        "PERIOD[:HOW]",
        False,
        "daily, weekly, monthly, quarterly, yearly; :mean, :last",
    ),
    "calendar": ("NAME", False, "holidays of daily data: LME, DCE, XNYS, DE, none; default: infer"),
    "close": ("COLUMN", False, "the closing price, where the target is an average"),
    "curve": ("COLUMN", True, "a futures contract; the k-th given is k - 1 months ahead"),
    "currency": ("[FROM:]TO", False, "convert at the ECB's rates: EUR (from USD), or CNY:EUR"),
    "exchange-rate": ("FILE|COLUMN", False, "multiply by your own rate; 1/FILE divides"),
    "deflate": ("FILE|COLUMN", False, "convert to real terms, in the latest money, by this index"),
    "unit": ("TEXT", False, "the prices' unit, such as USD/t, for labels on the leaderboard"),
    "covariates": ("COLUMN", True, "a covariate from the same file, or all; repeatable (none)"),
    "static": ("COLUMN", True, "a panel's static attribute; repeatable"),
    "with": ("FILE", True, "covariates from another file, or `currencies`; repeatable"),
    "lag": ("[NAME=]DELAY", True, "publication delay of covariates: 0, 15d, 2w or 1m"),
    "sheet": ("NAME", False, "the sheet of a workbook"),
    "date-format": ("FORMAT", False, "dmy, mdy, ymd or a pattern such as %%d/%%m/%%Y"),
    "time-zone": ("NAME", False, "the zone to convert UTC times to, such as Europe/London"),
    "decimal": ("MARK", False, "the decimal mark: . or ,"),
    "encoding": ("NAME", False, "the text encoding, such as cp1251"),
}


def add_data_flags(parser: argparse.ArgumentParser) -> None:
    """Give `parser` the flags that say how to read a dataset."""
    group = parser.add_argument_group("data flags")
    for flag, (value, is_repeatable, summary) in _FLAGS.items():
        action = "append" if is_repeatable else "store"
        group.add_argument(f"--{flag}", metavar=value, action=action, help=summary)


def get_data_flags(args: argparse.Namespace) -> dict[str, Any]:
    """The data flags that were given, by their YAML keys."""
    values = {key: getattr(args, key) for key in (flag.replace("-", "_") for flag in _FLAGS)}
    return {
        key: value[0] if key == "target" and len(value) == 1 else value
        for key, value in values.items()
        if value is not None
    }
