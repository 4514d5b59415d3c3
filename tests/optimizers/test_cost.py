"""Operation counts against plain arithmetic."""

import jax
import numpy as np

from commodax.models.forecaster import Task
from commodax.models.learner import Inputs, Samples
from commodax.models.networks import EncoderDecoder, Network
from commodax.optimizers.gradient import Training
from commodax.optimizers.runtime import progress
from commodax.optimizers.runtime.tracing import count_matmul_flops


def test_grouped_convolution_flops():
    def convolve(x, kernel):
        return jax.lax.conv_general_dilated(x, kernel, (1,), "VALID", feature_group_count=2)

    jaxpr = jax.make_jaxpr(convolve)(np.ones((5, 6, 10), "f4"), np.ones((4, 3, 2), "f4")).jaxpr
    output_size, patch_size = 5 * 4 * 9, 3 * 2
    assert count_matmul_flops(jaxpr) == 2 * output_size * patch_size


def test_training_reports_the_flops_of_an_lstm():
    counts = {}

    class Counter(progress.Monitor):
        def count(self, name, amount):
            counts[name] = counts.get(name, 0) + amount

    batch, steps, channels, units = 4, 6, 3, 5
    x = np.ones((2 * batch, steps, channels), np.float32)
    rows = Samples(Inputs(x, x[:, 0, :0]), x[:, 0, :1], x[:, 0, :1])
    with progress.use_monitor(Counter()):
        network = Network(EncoderDecoder(layers=1, units=units), Training(epochs=3, batch=batch))
        network.fit(rows, None, Task(1, early_stopping=False))
    forward_flops = 2 * batch * (steps * 4 * units * (channels + units) + units)
    assert (counts["steps"], counts["flops"]) == (6, 6 * 3 * forward_flops)
