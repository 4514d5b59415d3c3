"""An LSTM stack trained by PyTorch and by Keras, from given weights, on one thread."""

import functools
import os

import numpy as np


def torch_network(weights):
    """`weights` is one seed's parameters of an `EncoderDecoder` without an encoder."""
    import torch

    layers = [weights[f"LSTM_{n}"] for n in range(len(weights) - 1)]
    units, channels = layers[0]["recurrent"].shape[1], layers[0]["input"].shape[1]
    stack = torch.nn.LSTM(channels, units, len(layers), batch_first=True)
    head = torch.nn.Linear(units, 1)
    for n, layer in enumerate(layers):
        for ours, theirs in {"input": "weight_ih", "recurrent": "weight_hh"}.items():
            getattr(stack, f"{theirs}_l{n}").data = torch.tensor(layer[ours])
        getattr(stack, f"bias_ih_l{n}").data = torch.tensor(layer["bias"][:, 0])
        getattr(stack, f"bias_hh_l{n}").requires_grad_(False).zero_()  # one bias a gate
    head.weight.data = torch.tensor(weights["output"]["kernel"].T)
    head.bias.data = torch.tensor(weights["output"]["bias"])
    return stack, head


def train_torch(job):
    import torch

    weights, x, y, batch, epochs = job
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    torch.manual_seed(0)
    stack, head = torch_network(weights)
    trained = [p for p in (*stack.parameters(), *head.parameters()) if p.requires_grad]
    optimizer = torch.optim.Adam(trained, lr=0.001, fused=True)
    x, y = torch.tensor(x), torch.tensor(y)
    for _ in range(epochs):
        losses = []
        for rows in torch.randperm(len(x)).split(batch):
            optimizer.zero_grad()
            loss = torch.nn.functional.mse_loss(head(stack(x[rows])[0][:, -1]), y[rows])
            loss.backward()
            optimizer.step()
            losses.append(loss.detach())
    return torch.stack(losses).mean().item()


@functools.cache
def _keras_model(steps, channels, units, layers, steps_per_execution):
    """Compiled once a process, on the JAX backend unless KERAS_BACKEND names another."""
    os.environ.setdefault("KERAS_BACKEND", "jax")
    import keras

    stack = [keras.layers.LSTM(units, return_sequences=n < layers - 1) for n in range(layers)]
    model = keras.Sequential([keras.Input((steps, channels)), *stack, keras.layers.Dense(1)])
    optimizer = keras.optimizers.Adam(0.001, epsilon=1e-8)
    optimizer.build(model.trainable_variables)
    model.compile(optimizer, "mse", steps_per_execution=steps_per_execution)
    return model, [variable.numpy() for variable in optimizer.variables]


def train_keras(job):
    """Keras takes an epoch's steps in one call, which is its fastest setting."""
    weights, x, y, batch, epochs = job
    layers = [weights[f"LSTM_{n}"] for n in range(len(weights) - 1)]
    units = layers[0]["recurrent"].shape[1]
    model, untouched = _keras_model(*x.shape[1:], units, len(layers), len(x) // batch)
    arrays = [np.squeeze(layer[n]).T for layer in layers for n in ("input", "recurrent", "bias")]
    model.set_weights([*arrays, weights["output"]["kernel"], weights["output"]["bias"]])
    model.optimizer.set_weights(untouched)
    return model.fit(x, y, batch_size=batch, epochs=epochs, verbose=0).history["loss"][-1]
