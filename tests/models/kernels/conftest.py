"""Without a GPU, the Triton kernels run in Triton's interpreter."""

import os

import jax
import numpy as np
import pytest


def interpret_kernel(*arrays, kernel, out_type, grid, backend_options, **options):
    """`jax_triton.triton_call` on the host. Outputs start as NaN or -1, to expose gaps."""
    import triton.language as tl
    from triton.runtime.interpreter import TensorHandle

    def make_pointer(array):
        dtype = tl.pointer_type(getattr(tl, array.dtype.name))
        return tl.tensor(TensorHandle(np.array([array.ctypes.data], np.uint64), dtype), dtype)

    def run_kernel(*inputs):
        inputs = [np.ascontiguousarray(array) for array in inputs]
        outputs = [
            np.full(out.shape, np.nan if out.dtype.kind == "f" else -1, out.dtype)
            for out in out_type
        ]
        kernel[grid](*map(make_pointer, inputs + outputs), **options)
        return outputs

    return jax.pure_callback(run_kernel, out_type, *arrays)


@pytest.fixture
def implementation(request, monkeypatch):
    """The name given by indirect parametrization, made ready to run on this machine."""
    if request.param == "triton":
        if jax.default_backend() != "gpu":
            monkeypatch.setitem(os.environ, "TRITON_INTERPRET", "1")
        jax_triton = pytest.importorskip("jax_triton", reason="Triton is built for Linux only")
        if jax.default_backend() != "gpu":
            monkeypatch.setattr(jax_triton, "triton_call", interpret_kernel)
    return request.param
