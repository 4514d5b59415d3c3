"""PyTorch's stock LSTM on the levels of `iron_ore_weekly`, as `protocol=paper` trains ours.

    python tests/accuracy/saturation.py

The test span leaves the training range. This shows what that does to a network that is not ours.
"""

import numpy as np
import torch

from commodax.benchmark.data import build_data_config, load_dataset

LOOKBACK = 10

history = load_dataset(build_data_config("iron_ore_weekly")).history
columns = np.column_stack([history.prices[0], history.covariates[0]])
low, high = np.nanmin(columns, 0), np.nanmax(columns, 0)
scaled = torch.tensor(np.nan_to_num((columns - low) / (high - low), nan=0.5), dtype=torch.float32)
x, y = scaled.unfold(0, LOOKBACK, 1)[:-1].transpose(1, 2), scaled[LOOKBACK:, 0]
training = int(0.7 * len(scaled)) - LOOKBACK

for layers in (1, 3):
    errors = []
    for seed in range(4):
        torch.manual_seed(seed)
        stack = torch.nn.LSTM(x.shape[2], 50, layers, batch_first=True)
        head = torch.nn.Linear(50, 1)
        optimizer = torch.optim.RAdam(
            [*stack.parameters(), *head.parameters()], 1e-3, (0.99, 0.999)
        )
        for _ in range(200):
            for rows in torch.randperm(training).split(32):
                optimizer.zero_grad()
                (head(stack(x[rows])[0][:, -1])[:, 0] - y[rows]).square().mean().backward()
                optimizer.step()
        forecasts = head(stack(x[training:])[0][:, -1])[:, 0].detach()
        errors.append(100 * (forecasts - y[training:]).square().mean().sqrt().item())
    print(f"{layers} x LSTM 50: RMSE {np.mean(errors):.1f}% of the range")
