import pytest

from commodax.benchmark.data import build_data_config, load_dataset


@pytest.fixture(autouse=True)
def _isolate_cache(monkeypatch, tmp_path):
    """Use an empty cache, and no proxy for local servers."""
    monkeypatch.setenv("COMMODAX_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")


@pytest.fixture
def read(tmp_path):
    """Load text, bytes or a DataFrame with data flags."""

    def read(content, name="prices.csv", **flags):
        if isinstance(content, str | bytes):
            (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
            content = tmp_path / name
        return load_dataset(build_data_config(content, **flags))

    return read


@pytest.fixture
def prices(read):
    """A lone series as {ISO date: value}."""

    def prices(content, **flags):
        frame = read(content, **flags).frame()
        return dict(zip(frame["date"].dt.strftime("%Y-%m-%d"), frame["value"], strict=True))

    return prices
