import atexit
import os
import socket
import sys
import textwrap
from pathlib import Path

import pytest
from generated import write_prices

from commodax.benchmark.cli.main import main

REAL_DATA = Path(os.environ.get("COMMODAX_DATA") or Path(__file__).parents[2] / "shared" / "data")


# Tests share compiled programs with each other, and leave the user's own cache alone.
os.environ.setdefault("COMMODAX_CACHE", str(Path(__file__).parents[1] / "build" / "test-cache"))
# Tests must not download. This socket is bound and never listens, so connections are refused.
RESERVED_SOCKET = socket.socket()
RESERVED_SOCKET.bind(("127.0.0.1", 0))
atexit.register(RESERVED_SOCKET.close)
for variable in ("COMMODAX_ECB_URL", "COMMODAX_FRED_URL", "COMMODAX_PINK_SHEET_URL"):
    os.environ[variable] = f"http://127.0.0.1:{RESERVED_SOCKET.getsockname()[1]}/"
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")


@pytest.fixture(scope="session", autouse=True)
def jax_settings():
    """Tests that call models directly get the settings and compile cache that commands use."""
    from commodax.benchmark.runtime import use_device

    with use_device():
        yield


@pytest.fixture
def real_data(monkeypatch):
    """The directory of real price files, which may not be redistributed."""
    if not REAL_DATA.is_dir():
        pytest.skip("the real price files are absent: point COMMODAX_DATA at them")
    monkeypatch.setenv("COMMODAX_DATA", str(REAL_DATA.resolve()))
    return REAL_DATA.resolve()


@pytest.fixture
def commodax(capsys):
    """Run a command in this process, and return its exit status, output and errors."""

    def run_command(*argv):
        try:
            status = main([str(argument) for argument in argv])
        except SystemExit as exit_error:
            status = exit_error.code
        return status, *capsys.readouterr()

    return run_command


@pytest.fixture
def user_directory(tmp_path, monkeypatch):
    """The working directory, outside the checkout, with prices.csv."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    write_prices(tmp_path / "prices.csv")
    return tmp_path


@pytest.fixture
def own_model(user_directory):
    """A function that writes mine.py and conf/model/mine.yaml, and returns `run`'s arguments."""

    def write_model(code, yaml="_target_: mine.Mine"):
        (user_directory / "conf" / "model").mkdir(parents=True, exist_ok=True)
        (user_directory / "conf" / "model" / "mine.yaml").write_text(yaml)
        header = "import numpy as np\nfrom commodax.models.forecaster import Fit, Forecaster\n"
        (user_directory / "mine.py").write_text(header + textwrap.dedent(code))
        unload_modules()
        return ["--file", "prices.csv", "-cd", "conf", "model=mine"]

    def unload_modules():
        for name in ("mine", "mine_helper"):
            sys.modules.pop(name, None)

    previous, sys.dont_write_bytecode = sys.dont_write_bytecode, True
    yield write_model
    sys.dont_write_bytecode = previous
    unload_modules()
