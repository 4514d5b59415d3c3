"""Real Chromium, for tests of pages: `from browser import chromium, visit`."""

import shutil

import pytest

DESKTOP_WIDTH, PHONE_WIDTH = 1280, 375
TIMEOUT_MILLISECONDS = 120_000  # Parallel tests can leave the browser a fraction of a core.


@pytest.fixture(scope="module")
def chromium():
    api = pytest.importorskip("playwright.sync_api", reason="playwright is not installed")
    executable = next(filter(None, map(shutil.which, ("chromium", "google-chrome"))), None)
    if executable is None:
        pytest.skip("neither chromium nor google-chrome is on PATH")
    with api.sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=executable)
        yield browser
        browser.close()


@pytest.fixture
def visit(chromium):
    """Open a file offline. The test fails if the page logs an error or requests another URL."""
    context, problems = chromium.new_context(offline=True), []
    context.set_default_timeout(TIMEOUT_MILLISECONDS)

    def open_page(path, width=DESKTOP_WIDTH, fragment=""):
        page = context.new_page()
        page.set_viewport_size({"width": width, "height": 900})
        page.on("console", lambda m: m.type in ("error", "warning") and problems.append(m.text))
        page.on("pageerror", lambda error: problems.append(str(error)))
        page.on("dialog", lambda dialog: (problems.append(dialog.message), dialog.dismiss()))
        page.on("request", lambda r: r.url != path.as_uri() and problems.append(r.url))
        page.goto(f"{path.as_uri()}#{fragment}".removesuffix("#"))
        return page

    yield open_page
    context.close()
    assert not problems


def list_accessibility_violations(page):
    """axe-core's findings on the page as it now is, as "rule: selector". Expect an empty list."""
    axe = pytest.importorskip(
        "axe_playwright_python.sync_playwright", reason="axe is not installed"
    )
    violations = axe.Axe().run(page).response["violations"]
    return [f"{rule['id']}: {node['target']}" for rule in violations for node in rule["nodes"]]


def measure_horizontal_overflow(page):
    """The pixels by which the page is wider than its viewport."""
    return page.evaluate("document.documentElement.scrollWidth - innerWidth")
