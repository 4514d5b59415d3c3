"""A parameter tree in the layout that an optimizer updates, usually one vector."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache
from typing import Any, Self

import jax
import numpy as np
from jax.flatten_util import ravel_pytree


def _get_tree(tree: Any) -> Any:
    return tree


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class PackedParameters:
    """A pytree of `values` that carries the function to restore the tree, also through `jit`."""

    values: Any
    unravel: Callable[[Any], Any] = field(default=_get_tree, metadata={"static": True})

    @classmethod
    def ravel(cls, tree: Any) -> Self:
        """`tree` as one vector, so that an update is one kernel, not one for each array."""
        return cls(*ravel_pytree(tree))

    def unpack(self) -> Any:
        return self.unravel(self.values)

    def unpack_seeds(self) -> Any:
        """`unpack` for NumPy `values` with a leading axis, as views: `vmap` would compile."""
        if self.unravel is _get_tree:
            return self.values
        shapes, structure = jax.tree.flatten(_get_tree_shapes(self.unravel, self.values.shape[1]))
        parts = np.split(self.values, np.cumsum([leaf.size for leaf in shapes[:-1]], dtype=int), 1)
        arrays = [x.reshape(len(x), *leaf.shape) for x, leaf in zip(parts, shapes, strict=True)]
        return jax.tree.unflatten(structure, arrays)


@cache
def _get_tree_shapes(unravel: Callable[[Any], Any], size: int) -> Any:
    return jax.eval_shape(unravel, jax.ShapeDtypeStruct((size,), np.float32))
