import jax
import numpy as np
from scipy import stats

from commodax.optimizers import keys


@jax.jit
def draws():
    """A row from each of some neighbouring seeds, of keys folded from them, and of their splits."""
    roots = jax.vmap(keys.create_key)(np.array([[0, 0], [1, 0], [2, 0], [0, 1]], np.uint32))
    folded = jax.vmap(lambda root: jax.vmap(jax.random.fold_in, (None, 0))(root, np.arange(8)))
    split = jax.vmap(lambda root: jax.random.split(root, 8))
    every = jax.numpy.concatenate([roots, folded(roots).ravel(), split(roots).ravel()])
    return jax.vmap(lambda key: jax.random.uniform(key, (20_000,)))(every)


def test_draws_are_uniform_and_independent_within_and_between_keys():
    rows = np.asarray(draws(), float)
    fits = [stats.kstest(row, "uniform").pvalue for row in rows]
    assert stats.kstest(fits, "uniform").pvalue > 0.001
    shifted = np.concatenate([np.roll(rows, lag, axis=1) for lag in (0, 1, 2, 128)])
    scores = np.corrcoef(shifted)[np.triu_indices(len(shifted), 1)] * rows.shape[1] ** 0.5
    assert np.abs(scores).max() < 5
    assert 0.95 < scores.std() < 1.05


def test_neighbouring_seeds_steps_and_variables_are_independent():
    def draws(words):
        key = keys.create_key(words)
        return jax.vmap(lambda i: jax.random.uniform(jax.random.fold_in(key, i), (64,)))(steps)

    steps = np.arange(64)
    values = np.asarray(jax.jit(jax.vmap(draws))(keys.split_seed_words(range(64))))
    assert stats.kstest(values.ravel(), "uniform").pvalue > 0.001
    for axis in range(3):  # neighbouring seeds, steps and variables
        pairs = np.moveaxis(values, axis, -1).reshape(-1, 2)
        counts, _, _ = np.histogram2d(*pairs.T, bins=32, range=[(0, 1), (0, 1)])
        assert 0.001 < stats.chisquare(counts.ravel()).pvalue < 0.999
