"""JAX random keys that hash a counter, for swarms, weights, dropout masks and shuffles.

On a CPU, each use of JAX's own Threefry is a loop that is slow to compile and stays outside the
kernel that consumes it. This hash is a few integer operations that fuse into their consumer.
Element i of a draw depends only on the key and i, so padding an array changes no real element.
Stored results depend on these streams: another generator would make every seeded run stale.
"""

import math
from collections.abc import Sequence

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.extend.random import define_prng_impl
from jax.typing import ArrayLike

GOLDEN_RATIO = np.uint32(0x9E3779B9)


def split_seed_words(seeds: Sequence[int]) -> np.ndarray:
    """(seeds, 2): two 32-bit words for each seed, however large it is."""
    return np.stack([np.random.SeedSequence(seed).generate_state(2) for seed in seeds])


def create_key(words: Array) -> Array:
    """The key of a seed, given as its two 32-bit words."""
    return jax.random.wrap_key_data(_fold_in(words, jnp.uint32(0)), impl=_HASHED)


def _mix_bits(x: Array, salt: Array) -> Array:
    """MurmurHash3's finaliser, salted halfway: for each salt, a different bijection."""
    x = (x ^ (x >> 16)) * np.uint32(0x85EBCA6B)
    x = ((x ^ (x >> 13)) + salt) * np.uint32(0xC2B2AE35)
    return x ^ (x >> 16)


def _fold_in(words: Array, data: ArrayLike) -> Array:
    lanes = GOLDEN_RATIO * np.array([1, 2], np.uint32)
    return _mix_bits(
        _mix_bits(jnp.asarray(data, jnp.uint32)[..., None] + lanes, words[0]) ^ words[1], words[0]
    )


def _split_key(words: Array, shape: tuple[int, ...]) -> Array:
    return _fold_in(words, ~_make_counter(shape))


def _generate_bits(words: Array, width: int, shape: tuple[int, ...]) -> Array:
    if width == 64:
        return lax.bitcast_convert_type(_generate_bits(words, 32, (*shape, 2)), jnp.uint64)
    return _mix_bits(_make_counter(shape) * GOLDEN_RATIO + words[0], words[1]).astype(
        f"uint{width}"
    )


def _make_counter(shape: tuple[int, ...]) -> Array:
    return lax.iota(jnp.uint32, math.prod(shape)).reshape(shape)


_HASHED = define_prng_impl(
    key_shape=(2,),
    seed=lambda seed: _fold_in(jnp.zeros(2, jnp.uint32), seed),
    split=_split_key,
    random_bits=_generate_bits,
    fold_in=_fold_in,
    name="hashed",
    tag="hash",
)
