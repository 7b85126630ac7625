"""Take the manual's pictures of the page: `python -m docs.screenshots`. It needs Chromium."""

from pathlib import Path
from tempfile import TemporaryDirectory

from playwright.sync_api import Page, expect

from benchmarks.harness.processes import serving, ticnn
from tests.support.page import choose, chromium, follow, press

DOCS = Path(__file__).parent
SAMPLES = DOCS / "samples"


def save(page: Page, name: str, shows: str) -> None:
    expect(page.locator(shows).first).to_be_visible()
    page.wait_for_load_state("networkidle")
    for image in page.locator("main img").all():
        expect(image).not_to_have_js_property("naturalWidth", 0)
    page.screenshot(path=DOCS / name, quality=80)


def main() -> None:
    with TemporaryDirectory() as scratch, chromium() as browser:
        table = SAMPLES / "photos.csv"
        ticnn("index", SAMPLES / "photos", "--metadata", table, "--light", collection=scratch)
        with serving(scratch, light=True, read_key="reader", api_key="writer") as server:
            page = browser.new_page(viewport={"width": 1200, "height": 700})
            page.add_init_script("sessionStorage.setItem('ticnn-key', 'reader')")  # sees no paths
            page.goto(str(server.base_url))
            for file, name in ("snapshot.jpg", "search.jpg"), ("wall.jpg", "detection.jpg"):
                page.get_by_role("link", name="Search").click()
                choose(page, "Choose a photo", **{file: (SAMPLES / file).read_bytes()})
                if name == "detection.jpg":
                    press(page, "Detect objects")
                save(page, name, ".counts" if name == "detection.jpg" else ".confidence")
            follow(page, "Organise")
            save(page, "duplicates.jpg", "text=cat-small.jpg")


if __name__ == "__main__":
    main()
