"""Chronos-2 inference in float32, from the same weights and contexts of 256 steps."""

import numpy as np
import pytest
from checkpoints import require_published_weights
from generated import generate_random_walks

from commodax.models.pretrained import Chronos2
from commodax.models.pretrained.chronos2_inference import output_cache, predict_quantiles

HORIZON = 6


@pytest.mark.parametrize(("group_count", "group_size"), [(100, 1), (12, 10)])
def test_inference(race, group_count, group_size):
    chronos = pytest.importorskip("chronos", reason="chronos-forecasting is not installed")
    require_published_weights()
    checkpoint = Chronos2().checkpoint
    pipeline = chronos.Chronos2Pipeline.from_pretrained(checkpoint.locate())
    groups = list(generate_random_walks((group_count, group_size, 256)))

    def predict_without_cache():
        output_cache.clear()
        return predict_quantiles(checkpoint, groups, HORIZON)

    title = f"Chronos-2, {group_count} groups of {group_size} series"
    actual = race.ours(title, predict_without_cache, rounds=3)
    expected = race.peer(
        "chronos-forecasting", lambda: pipeline.predict(groups, prediction_length=HORIZON), target=2
    )
    np.testing.assert_allclose(actual, np.sort(np.stack(expected), axis=2), rtol=1e-4)
