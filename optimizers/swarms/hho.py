"""Harris hawks optimization (Heidari et al. 2019, Future Generation Computer Systems 97)."""

import math

import jax
import jax.numpy as jnp

from commodax.optimizers.swarm import Population, Search, Swarm

BETA = 1.5  # the Levy flight's exponent
SIGMA = (
    math.gamma(1 + BETA)
    * math.sin(math.pi * BETA / 2)
    / (math.gamma((1 + BETA) / 2) * BETA * 2 ** ((BETA - 1) / 2))
) ** (1 / BETA)


class HHO(Swarm):
    """Hawks explore while the rabbit, the best point so far, has energy, and then besiege it.

    A hawk that dives moves only if it gains, and its second attempt costs one more evaluation.
    """

    def step(self, key: jax.Array, state: Population, search: Search) -> Population:
        choice_key, dive_key = jax.random.split(key)
        x, rabbit, mean = state.x, search.best, state.x.mean(axis=0)
        e0, q, other, r1, r2 = jax.random.uniform(choice_key, (5, len(x), 1))
        energy = 2 * (2 * e0 - 1) * (1 - search.progress)  # equation 3
        explores, soft = jnp.abs(energy) >= 1, jnp.abs(energy) >= 0.5
        dives = ~explores & (q < 0.5)

        peer = x[(other[:, 0] * len(x)).astype(int)]
        by_peer = peer - r1 * jnp.abs(peer - 2 * r2 * x)  # equation 1
        by_family = rabbit - mean - r1 * (search.lower + r2 * (search.upper - search.lower))
        jump = 2 * (1 - r1)
        soft_besiege = rabbit - x - energy * jnp.abs(jump * rabbit - x)  # equation 4
        hard_besiege = rabbit - energy * jnp.abs(rabbit - x)  # equation 6
        dive = rabbit - energy * jnp.abs(jump * rabbit - jnp.where(soft, x, mean))  # 7 and 12
        exploration = jnp.where(q >= 0.5, by_peer, by_family)
        siege = jnp.where(dives, dive, jnp.where(soft, soft_besiege, hard_besiege))
        first = search.evaluate(jnp.where(explores, exploration, siege))

        has_failed = dives[:, 0] & (first.loss >= state.loss)
        second = search.evaluate(
            dive + _sample_levy_flight(dive_key, x.shape), where=has_failed
        )  # equation 8
        kept = state.improved(second)
        return Population(
            jnp.where(has_failed[:, None], kept.x, first.x),
            jnp.where(has_failed, kept.loss, first.loss),
        )


def _sample_levy_flight(key: jax.Array, shape: tuple[int, ...]) -> jax.Array:
    """S times LF, of equations 8 and 9, with normal u and v as in Mantegna's method."""
    size_key, flight_key = jax.random.split(key)
    u, v = jax.random.normal(flight_key, (2, *shape))
    flight = 0.01 * SIGMA * u * jnp.exp(jnp.log(jnp.abs(v)) / -BETA)  # faster than a power
    return jax.random.uniform(size_key, shape) * flight
