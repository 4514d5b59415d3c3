"""Runs a sweep that is interrupted once, and prints as JSON what each merged call trained.

It needs a process of its own, in which virtual devices select the accelerator code path.
"""

import json
import sys
from contextlib import suppress

from commodax.benchmark import run
from commodax.optimizers import search
from commodax.optimizers.gradient import checkpoints, trainer

INTERRUPTED_CHUNK = 4

search_calls, start_epochs = [], []
search_tiles, train_chunk = search._search_tiles, trainer._train_merged_chunk


def record_search(objective, budget, tiles):
    search_calls.append(tiles.seed_words.shape[:2])
    return search_tiles(objective, budget, tiles)


def record_chunk(loop, states, *arguments):
    start_epochs.append(states.epoch.tolist())
    if len(start_epochs) == INTERRUPTED_CHUNK:
        raise KeyboardInterrupt
    return train_chunk(loop, states, *arguments)


record_chunk.lower = train_chunk.lower
search._search_tiles, trainer._train_merged_chunk = record_search, record_chunk
checkpoints.INTERVAL_SECONDS = trainer.CHUNK_SECONDS = 0  # a checkpoint after each epoch
for overrides in json.loads(sys.argv[1]):
    with suppress(KeyboardInterrupt):
        run("prices.csv", overrides, store="merged")
    run("prices.csv", overrides, store="merged")
print(json.dumps([search_calls, start_epochs]))
