"""JAX's context managers are thread-local, so work handed to another thread must re-enter them."""

import contextvars
from collections.abc import Callable

import jax


def bind_context[**P, T](function: Callable[P, T]) -> Callable[P, T]:
    """Wrap `function` to run, in any thread, with this thread's JAX settings and context vars."""
    settings, context = jax.config.values, contextvars.copy_context()

    def call_in_context(*args: P.args, **kwargs: P.kwargs) -> T:
        with (
            jax.enable_x64(settings["jax_enable_x64"]),
            jax.default_device(settings["jax_default_device"]),
            jax.default_matmul_precision(settings["jax_default_matmul_precision"]),
            jax.default_prng_impl(settings["jax_default_prng_impl"]),
        ):
            return context.copy().run(function, *args, **kwargs)

    return call_in_context
