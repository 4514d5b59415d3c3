"""Training by gradient descent: one compiled loop for every network."""

from commodax.optimizers.gradient.epochs import Objective, Weights
from commodax.optimizers.gradient.settings import Training
from commodax.optimizers.gradient.trainer import TrainingResult, jit_single_threaded, train_seeds

__all__ = [
    "Objective",
    "Training",
    "TrainingResult",
    "Weights",
    "jit_single_threaded",
    "train_seeds",
]
