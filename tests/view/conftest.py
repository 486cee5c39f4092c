import json
import subprocess
import sys
from contextlib import contextmanager

import pytest
from playwright.sync_api import sync_playwright

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-quic", "--disable-sync"]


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


@pytest.fixture(scope="session")
def viewing():
    """Run `smartair view`, and give its URL."""

    @contextmanager
    def run(*arguments):
        command = [sys.executable, "-m", "smartair", "view", "--no-browser", "--json", *map(str, arguments)]
        with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
            try:
                yield json.loads(process.stdout.readline())["url"]
            finally:
                process.terminate()
        assert process.returncode == 0

    return run
