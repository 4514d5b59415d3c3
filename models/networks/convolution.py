"""The convolutional encoders of Pan et al. 2024: CNN and the multi-head MCNN."""

import flax.linen as nn
from jax import Array

from commodax.models.kernels.convolution import centred_sigmoid, convolve_and_pool
from commodax.models.networks.blocks import glorot

glorot_by_head = nn.initializers.glorot_uniform(batch_axis=0)


class Convolution(nn.Module):
    """Sigmoid convolutions, max pooling by two, flatten and a sigmoid dense layer (equations 6-7).

    Maps (steps, channels, batch) to (filters, batch). With `multi_head`, each channel has filters
    of its own.
    """

    filters: int
    width: int
    layers: int
    multi_head: bool

    @nn.compact
    def __call__(self, inputs: Array) -> Array:
        _, channels, batch = inputs.shape
        heads = channels if self.multi_head else 1
        layers = []
        for index in range(self.layers):
            features = self.filters if index else channels // heads
            shape = heads, self.filters, features * self.width
            kernel = self.param(f"kernel{index}", glorot_by_head, shape)
            bias = self.param(f"bias{index}", nn.initializers.zeros, (heads, self.filters, 1))
            layers.append((kernel, bias))
        flat = convolve_and_pool(layers, inputs).reshape(-1, batch)  # equation 6
        kernel = self.param("kernel", glorot, (self.filters, len(flat)))
        bias = self.param("bias", nn.initializers.zeros, (self.filters, 1))
        return centred_sigmoid(kernel @ flat + bias)  # equation 7
