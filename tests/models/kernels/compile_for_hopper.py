"""Compile the Triton kernels for an H100, without one, and print their shared memory as JSON."""

import json

import jax
import jax.numpy as jnp
import jax_triton
import triton
from triton.backends.compiler import GPUTarget

from commodax.models.kernels.convolution import convolve_and_pool
from commodax.models.kernels.lstm import run_lstm

POINTER_TYPES = {"float32": "*fp32", "int8": "*i8"}
shared_bytes = {}


def compile_kernel(
    *arrays, kernel, out_type, grid, backend_options, num_warps, num_stages, **arguments
):
    types = [POINTER_TYPES[array.dtype.name] for array in (*arrays, *out_type)]
    aligned = {(index,): [["tt.divisibility", 16]] for index in range(len(types))}
    constants = {p.name: arguments[p.name] for p in kernel.params if p.is_constexpr}
    types += ["constexpr" if p.is_constexpr else "i32" for p in kernel.params[len(types) :]]
    signature = {p.name: kind for p, kind in zip(kernel.params, types, strict=True)}
    compiled = triton.compile(
        triton.compiler.ASTSource(kernel, signature, constants, aligned),
        GPUTarget("cuda", 90, 32),
        {"num_warps": num_warps, "num_stages": num_stages} | backend_options,
    )
    shared_bytes[compiled.name] = max(compiled.metadata.shared, shared_bytes.get(compiled.name, 0))
    return [jnp.zeros(out.shape, out.dtype) for out in out_type]


def trace_with_gradient(function, *shapes):
    def compute_sum(*arguments):
        return function(*arguments, "triton").sum()

    jax.eval_shape(compute_sum, *shapes)
    jax.eval_shape(jax.grad(compute_sum), *shapes)


def make_shape(*shape):
    return jax.ShapeDtypeStruct(shape, jnp.float32)


if __name__ == "__main__":
    jax_triton.triton_call = compile_kernel
    lstm_shapes = make_shape(200, 100), make_shape(200, 128), make_shape(10, 50, 128)
    trace_with_gradient(run_lstm, *lstm_shapes)
    layers = [(make_shape(8, 50, width), make_shape(8, 50, 1)) for width in (2, 100)]
    trace_with_gradient(convolve_and_pool, layers, make_shape(10, 8, 128))
    print(json.dumps(shared_bytes))
