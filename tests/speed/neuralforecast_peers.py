"""neuralforecast's N-HiTS and PatchTST modules, trained by a plain PyTorch loop on one thread."""

import functools
import sys
from importlib.util import find_spec
from unittest.mock import MagicMock

from commodax.models.networks import NHiTS

RAY_MODULES = (
    "ray",
    "ray.tune",
    "ray.tune.integration.pytorch_lightning",
    "ray.tune.search.basic_variant",
)


def import_neuralforecast():
    """Ray has no build for Python 3.15, and neuralforecast uses it only for tuning."""
    if "ray" not in sys.modules and not find_spec("ray"):
        sys.modules.update(dict.fromkeys(RAY_MODULES, MagicMock()))
    import neuralforecast.models

    return neuralforecast


def build_peer(module, lookback, horizon, **options):
    """The neuralforecast model with the sizes of `module`, for one channel."""
    models = import_neuralforecast().models
    if isinstance(module, NHiTS):
        block_count = len(module.pool_sizes)
        return models.NHITS(
            horizon,
            lookback,
            stack_types=["identity"] * block_count,
            n_blocks=[1] * block_count,
            mlp_units=[[module.units, module.units]] * (module.layers - 1),
            n_pool_kernel_size=list(module.pool_sizes),
            n_freq_downsample=list(module.knot_spacings),
            dropout_prob_theta=module.dropout,
            **options,
        )
    return models.PatchTST(
        horizon,
        lookback,
        encoder_layers=module.layers,
        n_heads=module.heads,
        hidden_size=module.units,
        linear_hidden_size=module.feed_forward,
        patch_len=module.patch_length,
        stride=module.stride,
        dropout=module.dropout,
        **options,
    )


def apply_peer(peer, sequence):
    """(batch, horizon), from a tensor (batch, lookback, 1)."""
    exogenous = dict.fromkeys(["futr_exog", "hist_exog", "stat_exog"])
    mask = sequence.new_ones(sequence.shape)
    return peer({"insample_y": sequence, "insample_mask": mask, **exogenous})[..., 0]


def train_peer(job):
    """The peer's weight count, and its mean loss in each epoch."""
    import torch

    module, x, y, batch, epochs = job
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    peer = _get_cached_peer(module, x.shape[1], y.shape[1])
    weights = [weight for weight in peer.parameters() if weight.requires_grad]
    optimizer = torch.optim.Adam(weights, lr=0.001, fused=True)
    x, y, curve = torch.tensor(x), torch.tensor(y), []
    for _ in range(epochs):
        losses = []
        for rows in torch.randperm(len(x)).split(batch):
            optimizer.zero_grad()
            loss = torch.nn.functional.mse_loss(apply_peer(peer, x[rows]), y[rows])
            loss.backward()
            optimizer.step()
            losses.append(loss.detach())
        curve.append(torch.stack(losses).mean().item())
    return sum(weight.numel() for weight in weights), curve


_get_cached_peer = functools.cache(build_peer)  # so that construction is not timed
