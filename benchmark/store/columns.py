"""The columns of a stored run."""

import pyarrow as pa

from commodax.models.forecast import DECILES

# Levels by column name, "p10" to "p90". A run of release 0.1.0 has only `INTERVAL_COLUMNS`.
QUANTILE_COLUMNS = {f"p{round(100 * level)}": level for level in DECILES}
INTERVAL_COLUMNS = ("p10", "p90")  # the bounds of the 80% prediction interval

FORECAST_SCHEMA = pa.schema(
    {
        "series": pa.string(),
        "origin": pa.timestamp("ms"),
        "step": pa.int32(),
        "date": pa.timestamp("ms"),
        "actual": pa.float64(),
        "forecast": pa.float64(),
        **dict.fromkeys(QUANTILE_COLUMNS, pa.float64()),
    }
)
