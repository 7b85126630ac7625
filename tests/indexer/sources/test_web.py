"""Downloads and their guard. Every connection ends at the test's own server on loopback."""

import gzip
import threading
import time
from contextlib import closing
from email.utils import formatdate
from ipaddress import ip_address

import pytest

from indexer.execution.threads import in_parallel
from indexer.sources.web import urls
from indexer.sources.web.fetcher import ATTEMPTS, Allowance, Fetcher
from indexer.sources.web.guard import Guard, is_public
from indexer.store.feeds import Download
from tests.support.feeds import PUBLIC, fake_network
from ticnn.types.errors import Cancelled, SourceError

SHOP = "http://shop.example"
ALLOWANCE = Allowance(size=10_000, seconds=60)


@pytest.fixture
def network():
    with fake_network() as network:
        network.server.files["/a"] = b"picture"
        yield network


@pytest.fixture
def web(network):
    return network.server


def get(url, *listed, own=None, allowance=ALLOWANCE, **known):
    with closing(Fetcher(Guard(listed, own), 4)) as fetcher:
        return fetcher.get(Download(url, **known), allowance)


def redirect(to):
    return lambda request: request.answer(302, headers={"Location": to})


def in_turn(*answers):
    left = iter(answers)
    return lambda request: request.answer(*next(left))


def test_only_global_addresses_are_public():
    private = "127.0.0.1 10.1.2.3 172.16.0.1 192.168.1.1 169.254.1.1 100.64.0.1 0.0.0.0 192.0.0.192"
    for text in [*private.split(), "224.0.0.1", "255.255.255.255", "198.18.0.1"]:
        packed = ip_address(text).packed.hex(":", 2)
        for form in (text, f"::ffff:{text}", f"64:ff9b::{text}", f"2002:{packed}::1", f"::{text}"):
            assert not is_public(ip_address(form)), form
    private = "::1 :: fe80::1 fc00::1 fec0::1 ff02::1 2001::1 2001:db8::1 64:ff9b:1::1"
    for text in private.split():
        assert not is_public(ip_address(text)), text
    for text in (PUBLIC, f"::ffff:{PUBLIC}", f"64:ff9b::{PUBLIC}", "2606:4700::1"):
        assert is_public(ip_address(text)), text


@pytest.mark.parametrize(
    "target",
    [
        "http://intranet/a",
        "http://127.0.0.1/a",
        "http://[::ffff:127.0.0.1]/a",
        "http://shop.example@intranet/a",
        "file:///a",
        "ftp://shop.example/a",
    ],
)
def test_a_private_address_is_refused_also_after_a_redirect(network, web, target):
    web.files["/go"] = redirect(target)
    for url in (target, f"{SHOP}/go"):
        with pytest.raises(SourceError, match=r"not at a public address|Only http"):
            get(url, own="shop.example")
    assert network.connected == [PUBLIC]


def test_the_address_that_was_checked_is_the_one_connected_to(network, web, monkeypatch):
    monkeypatch.setenv("HTTP_PROXY", "http://intranet:3128")
    answers = iter([["10.0.0.5", PUBLIC]])
    network.hosts["shop.example"] = lambda: next(answers, "10.0.0.5")
    assert get(f"{SHOP}/a").data == b"picture"
    assert network.connected == [PUBLIC]
    assert web.asked[0][1]["Host"] == "shop.example"


def test_the_operator_lists_hosts(network):
    network.hosts["img.corp"] = "10.0.0.5"
    for entry in ("img.corp", "IMG.corp:81", "*.corp", "10.0.0.5", "10.0.0.0/8"):
        assert get("http://img.corp:81/a", entry).data == b"picture"
    for entry in ("corp", "img.corp:80", "*.img.corp", "10.0.0.6", "mg.corp"):
        with pytest.raises(SourceError, match="TICNN_FEED_HOSTS"):
            get("http://img.corp:81/a", entry)


def test_passing_faults_are_retried_and_others_are_not(web):
    web.files["/flaky"] = in_turn((503,), (500,), (200, b"at last"))
    assert get(f"{SHOP}/flaky").data == b"at last"
    web.files |= {"/down": lambda request: request.answer(502), "/loop": redirect("/loop")}
    for path, cause, requests in ("/down", "502", ATTEMPTS), ("/no", "404", 1), ("/loop", "8", 9):
        web.asked.clear()
        with pytest.raises(SourceError, match=cause):
            get(SHOP + path)
        assert len(web.asked) == requests


def test_retry_after_pauses_the_whole_host(web):
    web.files["/soon"] = in_turn((429, b"", {"Retry-After": "1"}), (200, b"now"))
    started = time.monotonic()
    assert get(f"{SHOP}/soon").data == b"now"
    assert time.monotonic() - started >= 1

    web.asked.clear()
    web.files["/later"] = in_turn((503, b"", {"Retry-After": formatdate(time.time() + 3600)}))
    with closing(Fetcher(Guard([]), 4)) as fetcher:
        for path in ("/later", "/a"):
            with pytest.raises(SourceError, match="long pause"):
                fetcher.get(Download(SHOP + path), ALLOWANCE)
    assert len(web.asked) == 1


def test_requests_are_conditional(web):
    first = get(f"{SHOP}/a").download
    assert get(**first._asdict())[:2] == (first, None)
    time = "Mon, 01 Jan 2024 00:00:00 GMT"
    web.files["/dated"] = in_turn((200, b"x", {"Last-Modified": time}), (304,))
    assert get(**get(f"{SHOP}/dated").download._asdict()).data is None
    assert web.asked[-1][1]["If-Modified-Since"] == time


def test_a_host_gets_its_limit_of_connections_and_no_more(network, web):
    full = threading.Barrier(3, timeout=30)
    web.files["/busy"] = lambda request: (full.wait(), request.answer(200, b"x"))
    with closing(Fetcher(Guard([]), 3)) as fetcher:
        wanted = [Download(f"{SHOP}/busy")] * 12
        answers = list(in_parallel(lambda each: fetcher.get(each, ALLOWANCE), wanted, 12))
    assert (len(answers), len(network.connected)) == (12, 3)


def endless(start, pause=0.0):
    def answer(request):
        request.wfile.write(start)
        while True:
            request.wfile.write(b"x" if pause else b"x" * 4096)
            time.sleep(pause)

    return answer


def test_sizes_and_times_are_limited(web):
    bomb = gzip.compress(bytes(5_000_000))
    assert len(bomb) < ALLOWANCE.size
    web.files |= {
        "/declared": lambda request: request.answer(200, headers={"Content-Length": 10**12}),
        "/endless": endless(b"HTTP/1.0 200 OK\r\n\r\n"),
        "/bomb": lambda request: request.answer(200, bomb, {"Content-Encoding": "gzip"}),
        "/body": endless(b"HTTP/1.0 200 OK\r\n\r\n", 0.02),
        "/header": endless(b"HTTP/1.0 200 OK\r\nName: ", 0.02),
    }
    for path in ("/declared", "/endless", "/bomb"):
        with pytest.raises(SourceError, match="limit of 10,000 bytes"):
            get(SHOP + path)
    for path in ("/body", "/header"):
        with pytest.raises(SourceError, match="too long"):
            get(SHOP + path, allowance=Allowance(10_000, 0.2))


def test_a_download_can_be_stopped(web):
    with closing(Fetcher(Guard([]), 4)) as fetcher:
        web.files["/silent"] = lambda request: (fetcher.stop(), request.rfile.read(1))
        with pytest.raises(Cancelled):
            fetcher.get(Download(f"{SHOP}/silent"), ALLOWANCE)


def test_a_picture_keeps_its_name_through_versions_and_signatures():
    def name(rest):
        return urls.picture_path(urls.parse(f"https://cdn.example/{rest}"))

    same = ["a%20b.jpg", "a b.jpg?v=2", "a%20b.jpg?X-Amz-Signature=1&Expires=2#top"]
    assert set(map(name, same)) == {"cdn.example/a b.jpg"}
    assert name("show?id=1&v=1") == name("show?v=2&id=1") != name("show?id=2")
    assert name("%00%23.jpg") == "cdn.example/%00%23.jpg"
    assert len(name("x" * 5000 + ".jpg")) <= urls.LONGEST_NAME
