# A control: gradient descent, by the loop that trains the networks.
_target_: commodax.optimizers.gradient.Training
optimizer: ${train.optimizer}
optimizer_options: ${train.optimizer_options}
epochs: ${train.epochs}
batch: ${train.batch}
learning_rate: ${train.learning_rate}
patience: ${train.patience}
patience_steps: ${train.patience_steps}
plateau_patience: ${train.plateau_patience}
plateau_factor: ${train.plateau_factor}
keep_best: ${train.keep_best}
precision: ${train.precision}
