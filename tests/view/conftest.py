import pytest
from playwright.sync_api import sync_playwright

from tests.view.helpers import QUIET


@pytest.fixture(scope="module")
def browser(program):
    """For one module only: playwright holds the thread's event loop while it is open."""
    path = program("chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=QUIET)


@pytest.fixture
def visit(browser):
    """Open a page. The test fails if it has an error, or asks for anything from elsewhere."""
    context, faults = browser.new_context(viewport={"width": 1300, "height": 900}), []
    context.set_default_timeout(60_000)

    def open_page(url):
        home = url.partition("?")[0]
        page = context.new_page()
        page.on("pageerror", faults.append)
        page.on("console", lambda line: "Content Security Policy" in line.text and faults.append(line.text))
        page.on("request", lambda sent: sent.url.startswith((home, "blob:")) or faults.append(sent.url))
        page.goto(url)
        return page

    yield open_page
    context.close()
    assert not faults
