import os

import jax
import pytest


@pytest.fixture(autouse=True)
def device():
    """The platform under test, as JAX's default device."""
    if not (platform := os.environ.get("COMMODAX_TEST_DEVICE")):
        pytest.skip("run `python tests/speed/device.py gpu`")
    try:
        jax.devices(platform)
    except RuntimeError as error:
        pytest.exit(f"there is no {platform} device: {error}", returncode=2)
    with jax.default_device(platform), jax.default_matmul_precision("float32"):
        yield platform


@pytest.fixture
def seed_count():
    return int(os.environ["COMMODAX_TEST_SEEDS"])
