import jax
import pytest


@pytest.fixture
def compilations():
    """A list that gains an entry whenever any thread asks for a program, cached on disk or not."""
    seen = []

    def listener(event, seconds, **details):
        if event.endswith("/backend_compile_duration"):
            seen.append(details)

    jax.monitoring.register_event_duration_secs_listener(listener)
    yield seen
    jax.monitoring.unregister_event_duration_listener(listener)
