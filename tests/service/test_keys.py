"""Keys with a scope, on an application in this process."""

import re
from contextlib import contextmanager
from types import SimpleNamespace

import pytest
from starlette.testclient import TestClient

import ticnn
from service.api.app import create_app
from service.api.keyring import Keyring
from service.settings import Settings
from tests.support.hosting import hosted
from tests.support.http import refused
from tests.support.pictures import jpeg, write

SHOP = "https://boots.example"
BOOTS = "/v1/collections/boots"
PICTURE = {"image": ("query.jpg", jpeg(1))}


def bearing(key, **headers):
    return {"X-API-Key": key if isinstance(key, str) else key.key, **headers}


@contextmanager
def served(collection, **settings):
    app = create_app(collection, Settings(rerank=False, **settings))
    with TestClient(app, "http://localhost", follow_redirects=False) as client:
        yield client


@pytest.fixture(scope="module")
def site(tmp_path_factory, small_model):
    """Two shops on one server. `home` is open beside it, as another process would have it."""
    folder = tmp_path_factory.mktemp("site")
    root = write(folder / "root", {"boots/a.jpg": 3, "hats/b.jpg": 4})
    options = {"model": small_model, "warn": False, "rerank": False}
    with (
        ticnn.Collection(folder / "c", **options) as home,
        ticnn.Collection(folder / "c", **options) as own,
    ):
        for seed, name in enumerate(("boots", "hats"), start=1):
            home.add_collection(name)
            with home.sibling(name) as shop:
                shop.add(jpeg(seed), name=f"{name}.jpg")
        with served(own, roots=[root], api_key="owner", read_key="reader") as client:
            yield SimpleNamespace(home=home, client=client, root=root)


def routes_of(client):
    """Every route of the schema, with values that name nothing, so that nothing is changed."""
    paths = client.get("/openapi.json").json()["paths"]
    return [
        (method.upper(), re.sub("{.*?}", "987654", path))
        for path in paths
        for method in paths[path]
        if path.startswith("/v1/") and not path.startswith("/v1/pictures/")
    ]


def may_use(role, method, path):
    """Written apart from the server's own table."""
    shopping = (method, path) in (("POST", "/v1/query"), ("GET", "/v1/search"))
    if shopping or (method, path) == ("POST", "/v1/feedback") or role == "write":
        return True
    if role == "search" or re.match("/v1/(keys|searches|feedback|excluded)", path):
        return False
    return method == "GET" or bool(re.match("/v1/(query/|detect|preview)", path))


def ask(client, method, path, key):
    """The body fits no route, so a request that is let in starts no work."""
    return client.request(method, path, headers=bearing(key) if key else {}, json=[])


@pytest.mark.parametrize("role", ["search", "read", "write"])
def test_every_route_with_a_key_for_one_collection(site, role):
    key = site.home.add_key(role, collections="boots", rate_limit=0)
    routes = routes_of(site.client)
    assert len(routes) > 45
    for method, path in routes:
        tail = path.removeprefix("/v1")
        manages_server = path.startswith("/v1/collections") and method != "GET"
        own = ask(site.client, method, BOOTS + tail, key).status_code
        assert own < 500 or own == 503, (method, path)
        assert (own not in (401, 403)) == (may_use(role, method, path) and not manages_server), path

        other, absent = (
            ask(site.client, method, f"/v1/collections/{name}{tail}", key)
            for name in ("hats", "coats")
        )
        assert other.status_code == 403, (method, path)
        assert other.text.replace("hats", "coats") == absent.text
        if not re.match("/v1/(keys|collections)", path):
            assert ask(site.client, method, path, key).status_code == 403, (method, path)
    assert site.client.get("/metrics", headers=bearing(key)).status_code == 403


def test_every_route_without_a_key_and_with_those_of_the_settings(site):
    for method, path in routes_of(site.client):
        for route in path, path.replace("/v1", "/v1/collections/hats"):
            assert ask(site.client, method, route, None).status_code == 401, route
            is_refused = ask(site.client, method, route, "reader").status_code in (401, 403)
            assert is_refused != may_use("read", method, path), route
        assert ask(site.client, method, path, "owner").status_code not in (401, 403), path


@pytest.mark.parametrize(
    "path", ["/v1/keys%0A", "/v1/keys/", f"{BOOTS}/keys%0A", f"{BOOTS}/collections/hats/images"]
)
def test_a_respelt_route_opens_nothing(site, path):
    key = site.home.add_key("read", collections="boots")
    assert site.client.get(path, headers=bearing(key)).status_code in (403, 404)


def test_a_scoped_key_learns_of_nothing_else_and_makes_nothing_wider(site):
    client = site.client
    theirs = site.home.add_key("search", collections=["boots", "hats"])
    mine = site.home.add_key("write", collections="boots", origins=SHOP, rate_limit=100)
    headers = bearing(mine)
    listed = client.get("/v1/collections", headers=headers).json()["collections"]
    assert listed == [{"name": "boots", "images": 1}]
    assert "hats" not in client.get("/v1/keys", headers=headers).text
    assert refused(client.delete(f"/v1/keys/{theirs.id}", headers=headers), 404, "no key")
    for wider, cause in (
        ({"collections": ["boots", "hats"]}, "collections"),
        ({"collections": ["coats"]}, "collections"),
        ({"origins": ["*"]}, "origins"),
        ({"rate_limit": 0}, "rate limit"),
        ({"rate_limit": 101}, "rate limit"),
    ):
        answer = client.post("/v1/keys", json={"role": "read", **wider}, headers=headers)
        assert refused(answer, 403, cause)
    made = client.post("/v1/keys", json={"role": "search"}, headers=headers).json()
    assert (made["collections"], made["origins"], made["rate_limit"]) == (["boots"], [SHOP], 100)
    assert client.delete(f"/v1/keys/{made['id']}", headers=headers).status_code == 204


def test_a_scoped_key_reads_only_its_own_folder_and_adds_only_known_models(site):
    headers = bearing(site.home.add_key("write", collections="boots"))
    roots = site.client.get(f"{BOOTS}/access", headers=headers).json()["roots"]
    assert roots == [str(site.root / "boots")]
    for path in site.root, site.root / "hats", "../hats":
        answer = site.client.post(f"{BOOTS}/jobs", json={"path": str(path)}, headers=headers)
        assert refused(answer, 403, "roots")
    started = site.client.post(
        f"{BOOTS}/jobs", json={"path": ".", "dry_run": True}, headers=headers
    )
    assert started.status_code == 202
    answer = site.client.post(f"{BOOTS}/models", json={"name": "a.jpg"}, headers=headers)
    assert refused(answer, 403, "only these models")


def test_cors_follows_each_keys_origins(site):
    key = site.home.add_key("search", collections="boots", origins="HTTPS://Boots.example:443/")
    site.home.add_key("search", collections="hats", origins="https://hats.example")
    asked = {"Access-Control-Request-Method": "POST", "Access-Control-Request-Headers": "x-api-key"}
    for origin, allowed in (SHOP, True), ("https://hats.example", False), ("null", False):
        preflight = site.client.options(f"{BOOTS}/query", headers={"Origin": origin, **asked})
        answer = site.client.post(
            f"{BOOTS}/query", files=PICTURE, headers=bearing(key, Origin=origin)
        )
        assert (preflight.is_success, answer.status_code) == (allowed, 200 if allowed else 403)
        for each in preflight, answer:
            assert each.headers.get("access-control-allow-origin") == (origin if allowed else None)
    own_page = bearing(key, Origin="http://localhost")
    assert site.client.post(f"{BOOTS}/query", files=PICTURE, headers=own_page).is_success
    wrong = site.client.post(f"{BOOTS}/query", headers=bearing("mistyped", Origin=SHOP))
    assert (wrong.status_code, wrong.headers["access-control-allow-origin"]) == (401, SHOP)


def test_a_rate_limit_holds_for_a_key_and_for_each_of_its_visitors(site):
    key = site.home.add_key("search", collections="boots", origins=SHOP, rate_limit=30)

    def answers(address, count):
        visitor = TestClient(site.client.app, "http://localhost", client=(address, 1))
        headers = bearing(key, Origin=SHOP)
        return [visitor.get(f"{BOOTS}/images", headers=headers) for _ in range(count)]

    greedy = answers("2001:db8::1", 15) + answers("2001:db8::2", 15)
    assert [each.status_code for each in greedy] == [403] * 20 + [429] * 10
    *within, past = answers("192.0.2.1", 11)
    assert {each.status_code for each in within} == {403}
    assert refused(past, 429, "This key may make 30")
    assert 1 <= int(past.headers["retry-after"]) <= 60
    assert past.headers["access-control-allow-origin"] == SHOP
    assert "Retry-After" in past.headers["access-control-expose-headers"]


def test_a_search_key_cannot_send_a_huge_body(site):
    key = site.home.add_key("search", collections="boots")
    headers = bearing(key, **{"Content-Length": str(30 << 20)})
    assert refused(site.client.post(f"{BOOTS}/query", headers=headers), 413, "search key")


def test_the_first_key_closes_a_running_server_and_revoking_it_opens_none(place, small_model):
    with (
        ticnn.Collection(place, model=small_model, warn=False) as collection,
        ticnn.Collection(place, warn=False) as other,
    ):
        with served(collection) as client:
            assert client.get("/v1/images").is_success
            key = other.add_key("search")
            assert "ticnn keys add --role write" in key.warning
            assert (key.collections, key.rate_limit) == (["default"], 600)
            assert refused(client.get("/v1/images"), 401, "ticnn keys add --role write")
            assert client.get("/", headers={"Host": "search.example"}).is_success
            assert client.post("/v1/query", files=PICTURE, headers=bearing(key)).is_success
            with other._engine.store.database.read() as db:
                assert key.key[-20:] not in str(db.execute("SELECT * FROM api_keys").fetchall())
            other.revoke_key(key.id)
            assert refused(client.post("/v1/query", headers=bearing(key)), 401, "revoked")
            assert Keyring(other, Settings()).is_needed()  # as after a restart
            other.reset_keys()
            assert client.get("/v1/images").status_code == 401
        assert not Keyring(other, Settings()).is_needed()


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"role": "admin"}, "search, read, write"),
        ({"origins": "boots.example"}, "https://shop.example"),
        ({"origins": f"{SHOP}/shop"}, "without a path"),
        ({"collections": []}, "needs a collection"),
        ({"collections": "coats"}, "no collection named"),
        ({"rate_limit": -1}, "0 for none"),
        ({"label": "a\x1b[2J"}, "one line"),
    ],
)
def test_a_wrong_key_is_not_made(site, options, cause):
    before = site.home.keys()
    with pytest.raises(ticnn.TicnnError, match=cause):
        site.home.add_key(**{"role": "search"} | options)
    assert site.home.keys() == before


def test_a_client_manages_collections_and_keys(tmp_path, small_model):
    with hosted(tmp_path / "c", model=small_model, api_key="owner", rerank=False) as server:
        url = str(server.base_url)
        with ticnn.Client(url, "owner") as owner:
            assert owner.add_collection("boots").images == 0
            with owner.sibling("boots") as boots:
                boots.add(jpeg(1), name="boot.jpg")
                key = boots.add_key("read", origins=SHOP, rate_limit=3, label="Agency")
            (listed,) = owner.keys()
            assert (listed.id, listed.collections, key.warning) == (key.id, ["boots"], None)
            with ticnn.Client(url, key.key, collection="boots", retries=0) as reader:
                (found,) = reader.search(jpeg(1))
                assert server.get(found.file_url).content == jpeg(1)
                assert [each.name for each in reader.collections()] == ["boots"]
                assert reader.access().collections == ["boots"]
                with pytest.raises(ticnn.Busy, match="3 requests a minute"):
                    reader.access()
                owner.revoke_key(key.id)
                with pytest.raises(ticnn.Unauthorized):
                    reader.access()
            owner.remove_collection("boots")
            assert len(owner.collections()) == 1
