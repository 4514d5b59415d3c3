"""Models saved by release 0.1.0, through public interfaces only."""

import numpy as np
import pytest
from released import read_manifest

from commodax.benchmark import forecast

SAVED_MODELS = read_manifest("saved_models")


@pytest.mark.usefixtures("released_project")
@pytest.mark.parametrize("name", SAVED_MODELS)
def test_released_saved_model_forecasts_the_same_values(name):
    case = SAVED_MODELS[name]
    # From monthly_newer.csv the forecast is computed from the state, not read from the file.
    for data_file, expected in case["forecasts"].items():
        actual = forecast(data_file, **case["arguments"])["forecast"]
        np.testing.assert_allclose(actual, expected, rtol=1e-6)
