"""Every command and snippet of the manual runs, page by page, outside the checkout."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
from docs.api_page import PAGE_PATH, build_page
from generated import generate_walk

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r'(?ms)^```(\w+)(?: title="(.+?)")?\n(.*?)^```$')


@pytest.fixture
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [str(tmp_path), *sys.path])
    dates = pd.date_range("2005-01-01", periods=240, freq="MS")
    prices = pd.DataFrame(
        {"Date": dates, "Price": generate_walk(240), "Freight": generate_walk(240, seed=1)}
    )
    prices.to_csv("prices.csv", index=False)
    prices.to_excel("prices.xlsx", index=False)
    markets = prices.set_axis(["Date", "North", "South"], axis=1)
    markets.melt("Date", var_name="Market", value_name="Price").to_csv("markets.csv", index=False)
    return tmp_path


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_code_blocks_run(page, working_directory, commodax):
    namespace = {"__name__": "__main__"}
    for language, title, code in BLOCK.findall(page.read_text()):
        if title:
            (working_directory / title).parent.mkdir(parents=True, exist_ok=True)
            (working_directory / title).write_text(code)
        elif language == "python":
            exec(compile(code, page.name, "exec"), namespace)
        elif language == "sh" and not re.search(r"(?m)^(?!commodax|\s|$)", code):
            for line in filter(None, code.replace("\\\n", " ").splitlines()):
                status, _, errors = commodax(*shlex.split(line, comments=True)[1:])
                assert status == 0, f"{line}\n{errors}"
        elif language == "sh":
            path = f'PATH="{Path(sys.executable).parent}:$PATH"\n'
            subprocess.run(["bash", "-e", "-c", path + code], check=True)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_resolve(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", linked.read_text())
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]


def test_api_page_matches_the_docstrings():
    assert PAGE_PATH.read_text() == build_page(), "run `python tests/docs/api_page.py`"
