import pytest

from commodax.benchmark.config import model_factory
from commodax.benchmark.forecasting import candidates


@pytest.fixture
def use_forecaster(monkeypatch):
    """Make `model="ridge"` build the given forecaster, without a configuration file."""

    def install(forecaster):
        build_model = model_factory.build_model
        model = model_factory.Model("ridge", forecaster, {"model._target_": "tests.Forecaster"})
        monkeypatch.setattr(
            candidates.model_factory,
            "build_model",
            lambda spec: model if spec.name == "ridge" else build_model(spec),
        )
        return "ridge"

    return install
