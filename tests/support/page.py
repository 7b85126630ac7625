"""Using the web page as its user does, through Playwright."""

import base64
import re
import shutil
from contextlib import contextmanager

import pytest
from playwright.sync_api import expect, sync_playwright

OWN_ADDRESSES = ("http://127.0.0.1:", "blob:", "data:", "file:")
expect.set_options(timeout=60_000)


@contextmanager
def chromium():
    """Its headless shell is preferred, since that opens a page with a third of the work."""
    names = "chromium-headless-shell", "chromium", "google-chrome"
    path = next(filter(None, map(shutil.which, names)), None)
    if not path:
        pytest.skip("needs Chromium on the PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path)


@contextmanager
def watched(page):
    """Fails the test on a script error, a breach of the policy, an alert or an outside request."""
    faults = []

    def on_dialog(dialog):
        if dialog.type != "beforeunload":
            faults.append(dialog.message)
        dialog.accept()

    listeners = {
        "pageerror": lambda error: faults.append(error),
        "dialog": on_dialog,
        "console": lambda line: "Content Security" in line.text and faults.append(line.text),
        "request": lambda sent: sent.url.startswith(OWN_ADDRESSES) or faults.append(sent.url),
    }
    for event, listener in listeners.items():
        page.on(event, listener)
    yield
    for event, listener in listeners.items():
        page.remove_listener(event, listener)
    assert not faults


@contextmanager
def watched_page(browser, **options):
    with browser.new_page(**options) as page, watched(page):
        yield page


def clear(page, size):
    """Make a used tab as good as a new one."""
    page.unroute_all(behavior="ignoreErrors")
    if page.url.startswith("http"):  # after the page's own listener, which stores its state
        page.evaluate("addEventListener('pagehide', () => sessionStorage.clear())")
    page.goto("about:blank")
    page.context.new_cdp_session(page).send("Page.resetNavigationHistory")
    page.emulate_media(color_scheme="light")
    page.set_viewport_size(size)


def press(page, name):
    page.get_by_role("button", name=name, exact=True).first.click()


def follow(page, *links):
    """Such as a section's link, and then that of one of its views."""
    for name in links:
        page.get_by_role("link", name=name, exact=True).first.click()


def choose(page, label, **files):
    with page.expect_file_chooser() as chooser:
        press(page, label)
    chooser.value.set_files(
        [{"name": n, "mimeType": "image/jpeg", "buffer": b} for n, b in files.items()]
    )


def hand_over(page, how, name, data):
    page.evaluate(
        """([how, name, text]) => {
            const files = new DataTransfer();
            files.items.add(new File([Uint8Array.from(atob(text), (c) => c.charCodeAt(0))], name));
            dispatchEvent(how === "drop" ? new DragEvent(how, { dataTransfer: files })
                : new ClipboardEvent(how, { clipboardData: files }));
        }""",
        [how, name, base64.b64encode(data).decode()],
    )


def first_name(page):
    return page.get_by_label("Results").locator(".card .name").first


def expect_drawn(image):
    expect(image).to_have_js_property("complete", True)
    expect(image).not_to_have_js_property("naturalWidth", 0)


def heading(page, text):
    return page.get_by_role("heading", name=text, exact=True)


def chips(page):
    return page.locator(".chip span")


def sign_in(page, key):
    page.locator("input[name=key]").fill(key)
    page.keyboard.press("Enter")


def drop_from_disk(page, *paths):
    """A drag from a file manager, which alone gives a page folders to walk through."""
    session = page.context.new_cdp_session(page)
    data = {"items": [], "files": list(map(str, paths)), "dragOperationsMask": 1}
    for step in "dragEnter", "dragOver", "drop":
        session.send("Input.dispatchDragEvent", {"type": step, "x": 300, "y": 90, "data": data})


def drag_box(page, left, top, right, bottom):
    """Across the query's picture, between shares of its width and height."""
    expect_drawn(page.locator(".selectable img"))
    box = page.locator(".selectable").bounding_box()
    page.mouse.move(box["x"] + left * box["width"], box["y"] + top * box["height"])
    page.mouse.down()
    page.mouse.move(box["x"] + right * box["width"], box["y"] + bottom * box["height"])
    page.mouse.up()


def box_in_address(page):
    expect(page).to_have_url(re.compile("box="))
    return list(map(int, re.search("box=([^&]+)", page.url)[1].split("%2C")))


def downloaded(page, control):
    """The path of the file that a click on `control` saves."""
    with page.expect_download() as download:
        control.click()
    return download.value.path()


@contextmanager
def unreachable(page, pattern):
    """Meanwhile, the requests that fit the pattern fail as on a broken connection."""
    page.route(pattern, lambda route: route.abort())
    yield
    page.unroute(pattern)
