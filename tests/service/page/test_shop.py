"""The commands of docs/shop.md, and then its camera box in a page of another origin."""

import base64
import io
import re
import shlex
from types import SimpleNamespace

import pytest
from PIL import Image
from playwright.sync_api import expect

import ticnn
from benchmarks.harness.processes import serving, wait_for
from benchmarks.harness.processes import ticnn as command
from tests.support.feeds import table, web_server
from tests.support.page import choose, drop_from_disk, expect_drawn, press, watched_page
from tests.support.paths import ROOT
from tests.support.pictures import difference, drawing, encode, jpeg, oriented, view
from tests.support.shops import BOOT, DRAFT, HAT, UNKNOWN

GUIDE = (ROOT / "docs/shop.md").read_text(encoding="utf-8")
SIDES = ("x", "width"), ("y", "height")
MARKUP = "<img src=x onerror=alert(1)> Hat"
LISTEN = """() => {
    window.heard = [];
    for (const name of ["results", "select", "feedback", "error"])
        document.addEventListener(`ticnn-${name}`, ({ detail }) => heard.push([name, detail]));
}"""


def feed(url, *, with_hat=True):
    products = [("boot", "Boot", "1289.50", BOOT, "active"), ("new", "Secret", "9", DRAFT, "draft")]
    products += [("hat", MARKUP, "20", HAT, "active")] * with_hat
    columns = "Handle", "Title", "Variant Price", "Image Src", "Status"
    rows = [(*start, f"{url}/{seed}.jpg", status) for *start, seed, status in products]
    return table(*(dict(zip(columns, row, strict=True)) for row in rows))


@pytest.fixture(scope="module")
def shop(tmp_path_factory, small_model):
    place = tmp_path_factory.mktemp("shop")
    with web_server() as site:
        site.files |= {f"/{seed}.jpg": jpeg(seed) for seed in (BOOT, HAT, DRAFT)}
        site.files["/products.csv"] = feed(site.url)
        block = re.search(r"```sh\n(.*?)```", GUIDE, re.DOTALL)[1]
        lines = block.replace("https://boots.example", site.url).splitlines()
        *commands, serve = [shlex.split(line, comments=True) for line in lines]
        for program, *arguments in commands:
            assert program == "ticnn"
            printed = command(*arguments, collection=place, model=small_model).stdout
        assert serve == ["ticnn", "serve"]
        key = max(printed.split(), key=len)
        with serving(place) as server, ticnn.Collection(place, name="boots") as boots:
            boots.log_searches()
            url = str(server.base_url).rstrip("/")
            yield SimpleNamespace(site=site, url=url, key=key, boots=boots)


def visit(page, shop, attributes="", key=None):
    """The guide's snippet, in a page with the strictest policy that the guide allows."""
    snippet = re.search(r"```html\n(.*?)```", GUIDE, re.DOTALL)[1]
    snippet = snippet.replace("https://search.example", shop.url)
    snippet = snippet.replace('"…"', f'"{key or shop.key}" {attributes}')
    sources = "".join(f"{kind}-src {shop.url}; " for kind in ("script", "connect", "img"))
    policy = f"default-src 'none'; {sources}style-src 'self'; require-trusted-types-for 'script'"
    head = '<meta name="viewport" content="width=device-width"><link rel=stylesheet href=/shop.css>'
    html = f'<!doctype html><html lang="de"><meta charset="utf-8">{head}{snippet}<input>'
    styles = re.search(r"```css\n(.*?)```", GUIDE, re.DOTALL)[1]
    headers = {"Content-Type": "text/html", "Content-Security-Policy": policy}
    shop.site.files["/"] = lambda request: request.answer(200, html.encode(), headers)
    shop.site.files["/shop.css"] = styles.encode()
    page.goto(shop.site.url)
    page.evaluate(LISTEN)


def heard(page, name, number=1):
    """The detail of that event of its kind, once it has come."""
    events = f"heard.filter(([name]) => name === '{name}')"
    wait_for(lambda: page.evaluate(f"{events}.length") >= number)
    return page.evaluate(f"{events}[{number - 1}][1]")


def sent(page, shop, number):
    """The photo of that search of the page, as the server has logged it."""
    search_id = heard(page, "results", number)["searchId"]
    wait_for(lambda: search_id in [each.id for each in shop.boots._log.all()])
    return Image.open(io.BytesIO(shop.boots.search_photo(search_id)))


@pytest.fixture
def shopper(browser):
    with watched_page(browser) as opened:
        yield opened


def test_the_script_is_small_and_the_guide_names_all_its_texts():
    script = (ROOT / "service/web/widget.js").read_bytes()
    assert len(script) < 15_000
    names = re.findall(r'^  ([a-z]+): "', script.decode(), re.MULTILINE)
    assert len(names) > 20
    assert [name for name in names if f"`{name}`" not in GUIDE] == []


def test_a_photo_gives_product_cards_and_feedback_reaches_the_owner(shopper, shop, tmp_path):
    visit(shopper, shop, 'currency="EUR" text-choose="Foto wählen"')
    choose(shopper, "Foto wählen", **{"boot.jpg": view(BOOT, 2)})
    expect(shopper.get_by_role("status")).to_have_text("We found a match.")
    expect(shopper.locator("[part~=title]")).to_have_text(["Boot", MARKUP])
    boot = shopper.get_by_role("link", name="Boot 1.289,50 €")
    expect(boot).to_have_attribute("href", f"{shop.site.url}/products/boot")
    expect_drawn(boot.locator("img"))
    expect(boot.locator("[part~=price]")).to_have_css("color", "rgb(187, 0, 0)")
    boot.evaluate(
        "link => { link.addEventListener('click', (e) => e.preventDefault()); link.click() }"
    )
    assert heard(shopper, "select")["item"]["id"] == "boot"

    (tmp_path / "unknown.jpg").write_bytes(jpeg(UNKNOWN))
    drop_from_disk(shopper, tmp_path / "unknown.jpg")
    expect(shopper.get_by_role("status")).to_have_text("No exact match, but these look alike.")
    press(shopper, f"This is it: {MARKUP}")
    expect(shopper.get_by_role("status")).to_contain_text("Thank you")
    (waiting,) = shop.boots.searches("waiting").searches
    assert heard(shopper, "feedback") == {"item": "hat", "searchId": waiting.id}

    shop.boots.feedback(waiting.id, waiting.item)
    for with_hat, status in (True, ["confirmed"]), (False, []):
        shop.site.files["/products.csv"] = feed(shop.site.url, with_hat=with_hat) + b"\r\n"
        shop.boots.index(f"{shop.site.url}/products.csv", prune=True)
        assert [each.status for each in shop.boots.searches("confirmed").searches] == status


def test_a_photo_is_sent_upright_reduced_and_cropped_by_mouse_or_keyboard(shopper, shop):
    visit(shopper, shop, 'options="rerank=false"')
    photo = drawing(BOOT, (2400, 1800))
    file = base64.b64encode(oriented(photo, 6, "JPEG")).decode()
    paste = """([selector, text]) => {
        const clipboardData = new DataTransfer();
        const bytes = Uint8Array.from(atob(text), (c) => c.charCodeAt(0));
        clipboardData.items.add(new File([bytes], "a"));
        const options = { clipboardData, bubbles: true, cancelable: true };
        const event = new ClipboardEvent("paste", options);
        return !document.querySelector(selector).dispatchEvent(event);
    }"""
    shopper.evaluate("() => { const send = fetch; fetch = (url, r) => send(url, window.last = r) }")
    assert not shopper.evaluate(paste, ["input", file])  # the shop's own field keeps it
    assert shopper.evaluate(paste, ["body", file])
    assert difference(sent(shopper, shop, 1), photo.resize((800, 600))) < 4
    size = "async () => (await createImageBitmap(last.body.get('image'))).width"
    assert shopper.evaluate(size) == 1024

    def shows(number, *shares):
        region = photo.crop([s * side for s, side in zip(shares, photo.size * 2, strict=True)])
        image = sent(shopper, shop, number)
        return difference(image, region.resize(image.size)) < 8

    frame = shopper.locator("[part~=photo]").bounding_box()
    shopper.mouse.move(frame["x"] + frame["width"] / 4, frame["y"] + frame["height"] / 4)
    shopper.mouse.down()
    shopper.mouse.move(frame["x"] + frame["width"] * 0.75, frame["y"] + frame["height"] + 50)
    shopper.mouse.up()
    assert shows(2, 0.25, 0.25, 0.75, 1)
    shopper.get_by_role("button", name="Top left corner").press("ArrowRight")
    assert shows(3, 0.29, 0.25, 0.75, 1)
    press(shopper, "Use the whole photo")
    assert shows(4, 0, 0, 1, 1)


def test_on_a_phone_with_the_camera_a_finger_and_a_heic_file(browser, shop):
    phone = {"viewport": {"width": 390, "height": 800}, "has_touch": True, "is_mobile": True}
    with watched_page(browser, **phone) as shopper:
        visit(shopper, shop, 'options="rerank=false"')
        with shopper.expect_file_chooser() as chooser:
            press(shopper, "Take a photo")
        assert chooser.value.element.get_attribute("capture") == "environment"
        chooser.value.set_files({"name": "a.jpg", "mimeType": "image/jpeg", "buffer": jpeg(BOOT)})
        assert sent(shopper, shop, 1).size == (320, 240)

        frame = shopper.locator("[part~=photo]").bounding_box()
        session = shopper.context.new_cdp_session(shopper)
        for kind, share in ("touchStart", 0), ("touchMove", 0.2), ("touchMove", 0.5):
            point = {axis: frame[axis] + share * frame[side] for axis, side in SIDES}
            session.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": [point]})
        session.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})
        assert sent(shopper, shop, 2).size == pytest.approx((160, 120), abs=2)
        assert shopper.evaluate("document.documentElement.scrollWidth") == 390

        choose(shopper, "Choose a photo", **{"a.heic": encode(drawing(HAT), "HEIF")})
        assert difference(sent(shopper, shop, 3), drawing(HAT)) < 8
        expect(shopper.locator("[part~=editor]")).to_be_hidden()


def test_each_failure_is_explained_and_only_web_links_are_followed(shopper, shop):
    def says(text, photo=None):
        choose(shopper, "Choose a photo", **{"a.jpg": photo or jpeg(BOOT)})
        expect(shopper.get_by_role("status")).to_contain_text(text)

    def key(**options):
        return shop.boots.add_key("search", **{"origins": [shop.site.url]} | options).key

    for refused, status in ("wrong", 401), (key(collections=["default"]), 403):
        visit(shopper, shop, key=refused)
        says("not set up for this site")
        assert heard(shopper, "error")["status"] == status
    visit(shopper, shop, key=key(rate_limit=1))
    says("cannot be read as a photo", b"<html>")
    says("Too many searches")

    visit(shopper, shop)
    shopper.context.set_offline(True)
    says("cannot be reached")
    shopper.context.set_offline(False)
    item = {"id": "x", "title": "Trap", "url": " JavaScript:alert(1)", "price": None}
    answer = {"results": [{"item": item, "confidence": 1, "thumbnail_url": "/none"}]}
    shopper.route("**/query?*", lambda route: route.fulfill(json=answer))
    press(shopper, "Try again")
    expect(shopper.locator("a")).to_have_text("Trap")
    assert shopper.locator("a").get_attribute("href") is None
    expect(shopper.get_by_role("status")).to_be_focused()
