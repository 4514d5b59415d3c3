"""Generated inputs for the device suite."""

import numpy as np

from commodax.models.forecaster import Task
from commodax.models.learner import Inputs, Samples
from commodax.models.networks import EncoderDecoder, Network
from commodax.models.vmd import decompose, rolling
from commodax.optimizers.gradient import Training

PRICES = 600 * np.exp(0.02 * np.random.default_rng(0).normal(size=2310).cumsum())
METL = EncoderDecoder("mcnn", layers=4, attention=True, dropout=0.09)
BATCH, STEPS, CHANNELS = 128, 10, 8
BATCH_COUNT = 15  # an epoch of the METL paper's daily series


def decompose_whole():
    return decompose(PRICES, 5, tol=0, max_iterations=499).modes / PRICES.max()


def decompose_rolling():
    return rolling(PRICES, 512, 32, modes=5, tol=0, max_iterations=237).modes / PRICES.max()


def make_samples(row_count=BATCH * BATCH_COUNT, steps=STEPS, channels=CHANNELS, seed=0):
    """A signal and noise of equal variance, so that a trained loss is far from both 0 and 1."""
    generator = np.random.default_rng(seed)
    x = generator.standard_normal((row_count, steps, channels), np.float32)
    y = (x[:, -1, :1] + generator.standard_normal((row_count, 1), np.float32)) / 2**0.5
    return Samples(Inputs(x, np.zeros((row_count, 0), np.float32)), y, np.ones_like(y))


def fit_metl(seed_count, epochs, **settings):
    network = Network(METL, Training(epochs, BATCH, optimizer="radam", **settings))
    return network.fit(
        make_samples(), None, Task(1, tuple(range(seed_count)), early_stopping=False)
    )
