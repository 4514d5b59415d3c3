import sys

import pytest
from released import extract_project


@pytest.fixture
def released_project(tmp_path, monkeypatch):
    """The working directory of a user of release 0.1.0."""
    monkeypatch.chdir(extract_project(tmp_path))
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    yield tmp_path
    for name in [name for name in sys.modules if name.startswith("released_")]:
        del sys.modules[name]
