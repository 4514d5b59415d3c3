"""METL in PyTorch on cuDNN, in TensorFloat-32, with a CUDA graph and a stream for each seed.

It is spared shuffling, and uses the fused Adam, since RAdam has no fused implementation.
"""

from speed.workloads import BATCH, CHANNELS, METL, STEPS, make_samples


def build_model():
    import torch
    from torch import nn

    units, maps = METL.units, METL.units * CHANNELS

    class TorchMetl(nn.Module):
        def __init__(self):
            super().__init__()
            self.convolutions = nn.ModuleList(
                nn.Conv1d(width, maps, 2, groups=CHANNELS) for width in (CHANNELS, maps)
            )
            self.dense = nn.Linear(maps * ((STEPS - 2) // 2), units)
            widths = [CHANNELS] + [units] * (METL.layers - 1)
            self.stack = nn.ModuleList(nn.LSTM(width + units, units) for width in widths)
            for layer in self.stack:
                layer.bias_hh_l0.requires_grad_(False)  # one bias for each gate
            self.query = nn.Linear(units, units, bias=False)
            self.output = nn.Linear(units, 1)
            self.dropout = nn.Dropout(METL.dropout)

        def forward(self, sequence):
            features = sequence.transpose(1, 2)
            for convolution in self.convolutions:
                features = convolution(features).sigmoid()
            pooled = nn.functional.max_pool1d(features, 2).flatten(1)
            context = self.dropout(self.dense(pooled).sigmoid()).expand(STEPS, -1, -1)
            states = sequence.transpose(0, 1)
            for layer in self.stack:
                states = self.dropout(layer(torch.cat([states, context], 2))[0])
            scores = (states * self.query(states[-1])).sum(2, keepdim=True) / units**0.5
            return self.output((scores.softmax(0) * states).sum(0))

    return TorchMetl()


def build_graph_replay(stream_count, step_count):
    """A function that runs `step_count` steps on each stream, and one model's number of weights."""
    import torch

    torch.backends.cuda.matmul.allow_tf32 = torch.backends.cudnn.allow_tf32 = True
    torch.backends.cudnn.benchmark = True
    rows = make_samples(BATCH)
    x, y = (torch.tensor(array, device="cuda") for array in (rows.inputs.sequence, rows.targets))
    captures = []
    for _ in range(stream_count):
        model = build_model().cuda()
        trainable = [weights for weights in model.parameters() if weights.requires_grad]
        optimizer = torch.optim.Adam(trainable, fused=True, capturable=True)

        def run_step(model=model, optimizer=optimizer):
            optimizer.zero_grad()
            loss = torch.nn.functional.mse_loss(model(x), y)
            loss.backward()
            optimizer.step()
            return loss.detach()

        stream, graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
        torch.cuda.synchronize()
        with torch.cuda.stream(stream):
            for _ in range(3):
                run_step()
        torch.cuda.synchronize()
        with torch.cuda.graph(graph, stream=stream):
            loss = run_step()
        captures.append((stream, graph, loss, run_step))

    def replay():
        for _ in range(step_count):
            for stream, graph, *_ in captures:
                with torch.cuda.stream(stream):
                    graph.replay()
        torch.cuda.synchronize()
        return captures[0][2].item()

    return replay, sum(weights.numel() for weights in trainable)
