"""One seed's memory and arithmetic, from shapes alone: nothing is allocated or compiled."""

from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from commodax.optimizers import keys
from commodax.optimizers.gradient.epochs import Loop, Objective, State, Weights
from commodax.optimizers.runtime.memory import count_bytes
from commodax.optimizers.runtime.tracing import count_matmul_flops


class SeedCost(NamedTuple):
    weight_count: int
    state_bytes: int
    activation_bytes: int  # what one step's forward pass saves for its backward pass
    step_flops: int  # in the matrix products of one step


def estimate_cost(loop: Loop, row: Any) -> SeedCost:
    """For training on rows shaped like `row`, a tree of arrays of length 1."""
    batch = jax.tree.map(
        lambda x: jax.ShapeDtypeStruct((loop.batch_size, *x.shape[1:]), x.dtype), row
    )
    with jax.default_matmul_precision("float32"):  # The precision is in the trace cache's key.
        state = _get_initial_state.eval_shape(loop, row)
        forward = _get_activations.trace(loop.objective, state.weights, batch)
    return SeedCost(
        weight_count=sum(leaf.size for leaf in jax.tree.leaves(state.weights.parameters)),
        state_bytes=count_bytes(state),
        activation_bytes=count_bytes(forward.out_info),
        # Each product of the forward pass has two of its size in the backward pass.
        step_flops=3 * count_matmul_flops(forward.jaxpr.jaxpr),
    )


@partial(jax.jit, static_argnums=0)
def _get_initial_state(loop: Loop, row: Any) -> State:
    return loop.initialize_state(jnp.zeros(2, jnp.uint32), row)


@partial(jax.jit, static_argnums=0)
def _get_activations(objective: Objective, weights: Weights, batch: Any) -> list[jax.Array]:
    def compute_errors(parameters: Any) -> jax.Array:
        key = keys.create_key(jnp.zeros(2, jnp.uint32))
        return objective.compute_errors(weights._replace(parameters=parameters), batch, key)[0]

    return jax.tree.leaves(jax.vjp(compute_errors, weights.parameters.unpack())[1])
