"""Each loss recovers the statistic that minimizes it, through a module that knows no loss."""

from statistics import NormalDist

import flax.linen as nn
import numpy as np
import pytest

from commodax.models.forecast import DECILES
from commodax.models.forecaster import Task
from commodax.models.learner import Inputs, Samples
from commodax.models.networks import Network
from commodax.models.networks.losses import PinballLoss, create_loss
from commodax.optimizers.errors import ConfigError
from commodax.optimizers.gradient import Training

NORMAL_DECILES = np.array([NormalDist().inv_cdf(level) for level in DECILES])


class GroupTable(nn.Module):
    """Free outputs for each one-hot group."""

    @nn.compact
    def __call__(self, sequence, static, *, horizon, train):
        return nn.Dense(horizon, use_bias=False, kernel_init=nn.initializers.zeros)(sequence[:, 0])


@pytest.mark.parametrize("loss", ["mse", "mae", "pinball"])
def test_loss_recovers_the_mean_median_or_deciles_of_skewed_targets(loss):
    groups, scales = np.arange(2000) % 2, np.array([[0.5, 1.0], [-2.0, 1.5]])
    targets = (np.random.default_rng(0).exponential(size=(2000, 2)) * scales[groups]).astype("f4")
    weights = np.ones_like(targets)
    weights[::5, 1], targets[::5, 1] = 0, 50
    sequence = np.eye(2, dtype="f4")[groups, None]
    rows = Samples(Inputs(sequence, sequence[:, 0, :0]), targets, weights)
    learner = Network(GroupTable(), Training(1500, 2000, learning_rate=0.02), loss=loss)

    state = learner.fit(rows, None, Task(2, early_stopping=False)).state
    actual = learner.predict(state, Inputs(*(array[:2] for array in rows.inputs)), 2)

    known = np.where(weights, targets, np.nan).reshape(-1, 2, 2)  # (row, group, step)
    if loss == "pinball":
        deciles = np.stack([actual.quantiles[level][0] for level in DECILES])
        np.testing.assert_allclose(deciles, np.nanquantile(known, DECILES, axis=0), atol=0.05)
        np.testing.assert_array_equal(actual.point, actual.quantiles[0.5])
    else:
        statistic = np.nanmean if loss == "mse" else np.nanmedian
        np.testing.assert_allclose(actual[0], statistic(known, axis=0), atol=0.02)


def test_deciles_never_cross():
    outputs = np.random.default_rng(0).standard_cauchy((500, 27)).astype("f4") * 100
    assert (np.diff(PinballLoss(1.0).decode_outputs(outputs)) >= 0).all()


@pytest.mark.parametrize(("levels", "deviation"), [(False, 1.0), (True, 0.1)])
def test_zero_outputs_are_normal_deciles(levels, deviation):
    loss = create_loss("pinball", Task(1, levels=levels))
    actual = loss.decode_outputs(np.zeros((1, 9), "f4"))[0, 0]
    np.testing.assert_allclose(actual, deviation * NORMAL_DECILES, atol=1e-6)


def test_unknown_loss_is_refused():
    with pytest.raises(ConfigError, match=r"train\.loss must be one of mse, mae, pinball"):
        Network(GroupTable(), Training(), loss="huber")
