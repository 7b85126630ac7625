"""The page's main flow in Firefox. Playwright drives only its own build, so this uses Selenium."""

import shutil

import pytest

from tests.support.hosting import hosted
from tests.support.http import KEY
from tests.support.pictures import encode, write
from tests.support.scenes import side_by_side

webdriver = pytest.importorskip("selenium.webdriver")
exceptions = pytest.importorskip("selenium.common.exceptions")
waiting = pytest.importorskip("selenium.webdriver.support.wait")


class Firefox:
    """Finds elements by CSS selector, and waits for them."""

    def __init__(self, driver):
        self.driver = driver
        redrawn = [exceptions.StaleElementReferenceException]
        self._wait = waiting.WebDriverWait(driver, 60, 0.1, ignored_exceptions=redrawn)

    def until(self, condition, message=""):
        return self._wait.until(lambda _: condition(), message)

    def all(self, selector):
        return self.driver.find_elements("css selector", selector)

    def find(self, selector, text=""):
        def first():
            return next((each for each in self.all(selector) if text in each.text), None)

        return self.until(first, f"No {selector} holds {text!r}")

    def press(self, text):
        self.find("button, a", text).click()

    def expect_texts(self, selector, texts):
        self.until(lambda: [each.text for each in self.all(selector)] == texts, str(texts))

    def expect_drawn(self, selector):
        self.until(lambda: self.find(selector).get_property("naturalWidth"), selector)


@pytest.fixture
def firefox():
    browser = shutil.which("firefox-esr") or shutil.which("firefox")
    geckodriver = shutil.which("geckodriver")
    if not (browser and geckodriver):
        pytest.skip("needs Firefox and geckodriver on the PATH")
    options = webdriver.FirefoxOptions()
    options.binary_location = browser
    options.add_argument("-headless")
    with webdriver.Firefox(options, webdriver.FirefoxService(geckodriver)) as driver:
        driver.set_window_size(1280, 900)
        yield Firefox(driver)


def test_add_search_box_compare_reload_and_go_back(firefox, tmp_path, small_model):
    files = {"mug.jpg": 21, "hat.jpg": 22, "both.jpg": encode(side_by_side(21, 22))}
    write(tmp_path, files)
    with hosted(tmp_path / "c", model=small_model, api_key=KEY) as server:
        firefox.driver.get(f"{server.base_url}/#collection")
        firefox.find("input[name=key]").send_keys(KEY, webdriver.Keys.ENTER)
        firefox.find("h2", "Add your first photos")
        firefox.find("input[multiple]").send_keys(f"{tmp_path}/mug.jpg\n{tmp_path}/hat.jpg")
        firefox.find("h1", "2 images")
        firefox.expect_drawn(".card img")

        firefox.press("Search")
        firefox.find(".drop input").send_keys(str(tmp_path / "both.jpg"))
        firefox.find(".badge")
        frame = firefox.find(".selectable")
        across = frame.size["width"] // 2 - 3
        down = frame.size["height"] // 2 - 3
        drag = webdriver.ActionChains(firefox.driver).move_to_element_with_offset(frame, 2, -down)
        drag.click_and_hold().move_to_element_with_offset(frame, across, down).release().perform()
        firefox.expect_texts(".card:has(.badge) .name", ["hat.jpg"])

        firefox.press("Compare")
        firefox.expect_drawn("dialog figure:last-child img")
        outlines = [each.get_dom_attribute("points") for each in firefox.all("dialog polygon")]
        assert [len(outline.split()) >= 4 for outline in outlines] == [True, True]
        firefox.press("Search from this")
        firefox.expect_texts(".about .name", ["hat.jpg"])
        firefox.driver.refresh()
        firefox.expect_texts(".about .name", ["hat.jpg"])
        firefox.driver.back()
        firefox.expect_texts(".about .name, .chip span", ["both.jpg", "One region"])
        firefox.expect_texts(".card:has(.badge) .name", ["hat.jpg"])
        assert firefox.all(".notice") == []
