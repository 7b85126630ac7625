"""One browser and one tab serve all these tests, since a new tab costs more than most of them.

A test that needs other options, an init script or a second tab opens `watched_page(browser)`.
"""

import pytest

from tests.support.hosting import hosted
from tests.support.page import chromium, clear, watched


@pytest.fixture(scope="package")
def browser():
    with chromium() as launched:
        yield launched


@pytest.fixture(scope="package")
def tab(browser):
    return browser.new_page()


@pytest.fixture
def page(tab):
    size = tab.viewport_size
    with watched(tab):
        yield tab
    clear(tab, size)


@pytest.fixture(scope="module")
def server(home):
    with hosted(home / "collection", home / "photos") as client:
        yield client
