"""The cost of a computation, read from its trace without compiling it."""

import math
from collections.abc import Iterator
from typing import Any

from jax.extend.core import Jaxpr, jaxprs_in_params


def count_matmul_flops(jaxpr: Jaxpr) -> int:
    """The operations in matrix products and convolutions. A `while_loop`'s body counts once."""
    total = 0
    for equation, repeats in walk_equations(jaxpr):
        if equation.primitive.name == "dot_general":
            (contracted_axes, _), _ = equation.params["dimension_numbers"]
            depth = math.prod(equation.invars[0].aval.shape[axis] for axis in contracted_axes)
        elif equation.primitive.name == "conv_general_dilated":
            kernel = equation.invars[1].aval
            depth = kernel.size // kernel.shape[equation.params["dimension_numbers"].rhs_spec[0]]
        else:
            continue
        total += 2 * depth * equation.outvars[0].aval.size * repeats
    return total


def get_largest_array_size(jaxpr: Jaxpr) -> int:
    """The number of elements in the largest array that any operation reads or writes."""
    return max(
        (
            getattr(variable.aval, "size", 0)
            for equation, _ in walk_equations(jaxpr)
            for variable in (*equation.invars, *equation.outvars)
        ),
        default=0,
    )


def walk_equations(jaxpr: Jaxpr, repeats: int = 1) -> Iterator[tuple[Any, int]]:
    """Every equation, nested ones included, with the number of times that `scan` repeats it."""
    for equation in jaxpr.eqns:
        yield equation, repeats
        length = equation.params["length"] if equation.primitive.name == "scan" else 1
        for inner in jaxprs_in_params(equation.params):
            yield from walk_equations(inner, repeats * length)
