"""The compiled part of training: one seed's state, and the epochs that advance it."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Protocol

import jax
import jax.numpy as jnp
import optax
from jax import Array, lax

from commodax.optimizers import keys
from commodax.optimizers.gradient.transformations import Optimizer
from commodax.optimizers.packing import PackedParameters

MAX_CHUNK_EPOCHS = 256  # epochs in one call
# One vector saves a kernel for each array, but costs a copy of the weights and of the gradient at
# each step. Once those leave a CPU's cache, the copies take longer than the rest of the step.
MAX_RAVELLED_WEIGHTS = 2**18


class Weights(NamedTuple):
    """A model's trainable and non-trainable variables, as pytrees."""

    parameters: Any  # updated by the optimizer
    statistics: Any  # updated by the forward pass, such as BatchNorm's running averages


class Objective(Protocol):
    """What to train. Hashable, and equal objectives share their compiled programs."""

    def initialize_weights(self, key: Array, rows: Any) -> Weights:
        """Initial weights for inputs shaped like `rows`."""

    def compute_errors(
        self, weights: Weights, rows: Any, key: Array | None
    ) -> tuple[Array, Array, Any]:
        """Each row's summed error, its number of terms, and the new statistics.

        `key` is None for validation.
        """


class PaddedRows(NamedTuple):
    """A tree of arrays with a row for each sample, padded beyond the first `length`."""

    arrays: Any
    length: Any


class Limits(NamedTuple):
    """The settings that are arguments of the compiled program, and so cause no recompilation."""

    learning_rate: Any
    epochs: Any
    patience: Any


class State(NamedTuple):
    """One seed's complete training state, from which it can resume."""

    seed: Array  # two 32-bit words
    weights: Weights  # the parameters are `PackedParameters`
    optimizer_state: optax.OptState
    plateau: Any
    epoch: Array  # the number of completed epochs
    best: Weights
    best_loss: Array
    best_epoch: Array
    diverged: Array

    def is_running(self, limits: Limits) -> Array:
        is_within_patience = self.epoch - self.best_epoch < limits.patience
        return (self.epoch < limits.epochs) & is_within_patience & ~self.diverged


@dataclass(frozen=True)
class Loop:
    """The static settings of the compiled program, and its pure functions."""

    objective: Objective
    batch_size: int
    optimizer: Optimizer
    plateau: tuple[float, int] | None  # factor and patience

    def initialize_state(self, seed: Array, rows: Any) -> State:
        key = jax.random.fold_in(keys.create_key(seed), 0)
        parameters, statistics = self.objective.initialize_weights(key, rows)
        parameters = optax.tree.cast(parameters, jnp.float32)
        is_small = optax.tree.size(parameters) <= MAX_RAVELLED_WEIGHTS
        is_ravelled = is_small and self.optimizer.is_elementwise
        pack = PackedParameters.ravel if is_ravelled else PackedParameters
        weights = Weights(pack(parameters), statistics)
        return State(
            seed=seed,
            weights=weights,
            optimizer_state=self.optimizer.build(jnp.float32(1)).init(weights.parameters.values),
            plateau=self._make_schedule().init(jnp.float32(0)) if self.plateau else None,
            epoch=jnp.int32(0),
            best=weights,
            best_loss=jnp.float32(jnp.inf),
            best_epoch=jnp.int32(0),
            diverged=jnp.bool(False),
        )

    def run_epochs(
        self,
        state: State,
        train: PaddedRows,
        validation: PaddedRows | None,
        limits: Limits,
        epoch_count: Array,
    ) -> tuple[State, Array]:
        """Up to `epoch_count` more epochs, and their training and validation losses (epochs, 2)."""
        first_epoch = state.epoch

        def should_continue(carry: tuple[State, Array]) -> Array:
            return carry[0].is_running(limits) & (carry[0].epoch - first_epoch < epoch_count)

        def run_epoch(carry: tuple[State, Array]) -> tuple[State, Array]:
            state, curves = carry
            state, loss = self._train_epoch(state, train, limits.learning_rate)
            score = (
                loss
                if validation is None
                else self._compute_validation_loss(state.weights, validation)
            )
            # A select, since an indexed update becomes a scatter under `vmap`.
            is_current = jnp.arange(MAX_CHUNK_EPOCHS)[:, None] == state.epoch - first_epoch
            curves = jnp.where(is_current, jnp.stack([loss, score]), curves)
            return self._finish_epoch(state, loss, score), curves

        return lax.while_loop(
            should_continue, run_epoch, (state, jnp.zeros((MAX_CHUNK_EPOCHS, 2), jnp.float32))
        )

    def _train_epoch(self, state: State, train: PaddedRows, rate: Array) -> tuple[State, Array]:
        """One pass over the shuffled rows, and its mean loss."""
        key = jax.random.fold_in(keys.create_key(state.seed), state.epoch + 1)
        order = _shuffle_indices(key, train)
        rate = rate * state.plateau.scale if self.plateau else rate
        transformation = self.optimizer.build(rate)

        def run_step(index: Array, carry: Any) -> Any:
            (parameters, statistics), optimizer_state, sums = carry
            indices, is_data = self._get_batch_indices(index, train)
            rows = _gather_rows(train.arrays, order[indices])

            def compute_loss(parameters: Any) -> tuple[Array, Any]:
                errors, terms, updated = self.objective.compute_errors(
                    Weights(parameters.unpack(), statistics), rows, jax.random.fold_in(key, index)
                )
                total, count = batch_sums = _sum_errors(errors, terms, is_data)
                return total / jnp.maximum(count, 1), (batch_sums, updated)

            gradient, (batch_sums, statistics) = jax.grad(compute_loss, has_aux=True)(parameters)
            values = parameters.values
            updates, optimizer_state = transformation.update(
                gradient.values, optimizer_state, values
            )
            parameters = replace(parameters, values=optax.apply_updates(values, updates))
            return Weights(parameters, statistics), optimizer_state, sums + batch_sums

        carry = state.weights, state.optimizer_state, jnp.zeros(2, jnp.float32)
        weights, optimizer_state, sums = lax.fori_loop(
            0, self._count_batches(train), run_step, carry
        )
        return state._replace(weights=weights, optimizer_state=optimizer_state), sums[0] / sums[1]

    def _compute_validation_loss(self, weights: Weights, rows: PaddedRows) -> Array:
        weights = weights._replace(parameters=weights.parameters.unpack())

        def add_batch(index: Array, sums: Array) -> Array:
            indices, is_data = self._get_batch_indices(index, rows)
            errors, terms, _ = self.objective.compute_errors(
                weights, _gather_rows(rows.arrays, indices), None
            )
            return sums + _sum_errors(errors, terms, is_data)

        sums = lax.fori_loop(0, self._count_batches(rows), add_batch, jnp.zeros(2, jnp.float32))
        return sums[0] / sums[1]

    def _finish_epoch(self, state: State, loss: Array, score: Array) -> State:
        """Update the best weights, the learning rate schedule and the divergence flag."""
        is_improved = score < state.best_loss
        finite = [jnp.isfinite(x).all() for x in jax.tree.leaves((loss, score, state.weights))]
        if self.plateau:
            state = state._replace(
                plateau=self._make_schedule().update((), state.plateau, value=score)[1]
            )
        return state._replace(
            epoch=state.epoch + 1,
            best=optax.tree.where(is_improved, state.weights, state.best),
            best_loss=jnp.where(is_improved, score, state.best_loss),
            best_epoch=jnp.where(is_improved, state.epoch + 1, state.best_epoch),
            diverged=~jnp.stack(finite).all(),
        )

    def _make_schedule(self) -> optax.GradientTransformationExtraArgs:
        """Keras's ReduceLROnPlateau."""
        assert self.plateau
        return optax.contrib.reduce_on_plateau(*self.plateau, rtol=0, atol=1e-4)

    def _count_batches(self, rows: PaddedRows) -> Array:
        return (rows.length + self.batch_size - 1) // self.batch_size

    def _get_batch_indices(self, index: Array, rows: PaddedRows) -> tuple[Array, Array]:
        """A batch's row indices, and a mask of those that are not padding."""
        indices = index * self.batch_size + jnp.arange(self.batch_size, dtype=jnp.int32)
        return lax.rem(indices, rows.length), indices < rows.length


def _shuffle_indices(key: Array, rows: PaddedRows) -> Array:
    """The indices of the real rows in random order, then those of the padding."""
    indices = jnp.arange(len(jax.tree.leaves(rows.arrays)[0]), dtype=jnp.int32)
    draws = jax.random.bits(key, indices.shape, jnp.uint32)
    return lax.sort_key_val(jnp.where(indices < rows.length, draws, ~jnp.uint32(0)), indices)[1]


def _gather_rows(rows: Any, indices: Array) -> Any:
    return jax.tree.map(lambda column: column.at[indices].get(mode="promise_in_bounds"), rows)


def _sum_errors(errors: Array, terms: Array, is_data: Array) -> Array:
    return jnp.where(is_data, jnp.stack([errors, terms]), 0).sum(1, dtype=jnp.float32)
